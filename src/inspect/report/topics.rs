//! The questions and answers of `topics`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TopicStatus;

/// The answer of `GET /api/topics`. Its topics lack their partitions.
#[derive(Debug, Deserialize, Serialize)]
pub struct TopicList {
    pub now_ms: i64,
    pub topics: Vec<TopicStatus>,
}

/// The answer of `GET /api/topics/describe?topic=NAME`.
#[derive(Debug, Deserialize, Serialize)]
pub struct TopicDescription {
    pub now_ms: i64,
    #[serde(flatten)]
    pub status: TopicStatus,
    /// Null without DescribeConfigs on the topic.
    pub settings: Option<Vec<TopicSetting>>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct TopicSetting {
    pub name: String,
    pub value: Option<String>,
    /// `topic`, `broker` or `default`.
    pub source: String,
}

/// The body of `POST /api/topics/create`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CreateTopicRequest {
    pub topic: String,
    /// By default `num.partitions`.
    pub partitions: Option<i32>,
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
    /// A topic that exists is left as it is, and is no error.
    #[serde(default)]
    pub if_not_exists: bool,
}

/// The body of `POST /api/topics/alter`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct AlterTopicRequest {
    pub topic: String,
    /// The new total.
    pub partitions: Option<i32>,
    /// A null gives the setting back to the broker.
    #[serde(default)]
    pub settings: BTreeMap<String, Option<String>>,
}

/// The answer to a change of a topic or of a group.
#[derive(Debug, Deserialize, Serialize)]
pub struct Changed {
    /// The topic's or the group's.
    pub name: String,
    pub changed: bool,
    pub notes: Vec<String>,
}
