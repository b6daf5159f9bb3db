//! What the page asks every second: `status` without its long lists, and what the caller may do.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;
use uuid::Uuid;

use super::Inspector;
use super::report::{MissedDelete, Omitted, Status, TopicStatus};
use crate::auth::ANONYMOUS;
use crate::auth::acl::Operation;
use crate::catalog::Topic;
use crate::store::SegmentState;

/// Pairs of a group and a topic, and how many of them one group may take.
const MISSES_MAX: usize = 500;
const MISSES_OF_A_GROUP_MAX: usize = 10;

#[derive(Serialize)]
pub struct Outline {
    /// Its lists of topics, groups and missed deletes are empty.
    status: Status,
    topics: Vec<TopicOutline>,
    /// By group, then by topic.
    misses: Vec<Miss>,
    /// Entries of `status` that those do not count.
    misses_omitted: usize,
    /// Whoever has logged in with a password.
    user: Option<String>,
    /// Whether ACLs may be keeping something from the caller.
    is_limited: bool,
    may_list_clients: bool,
    /// Where the first listener is advertised. An empty host is whichever name reached the broker.
    kafka_host: String,
    kafka_port: u16,
}

#[derive(Serialize)]
struct TopicOutline {
    #[serde(flatten)]
    status: TopicStatus,
    id: Uuid,
    /// It changes whenever a record is removed, and not with each write.
    layout: String,
    may_read: bool,
    may_delete: bool,
    produced_bytes: u64,
    produced_records: u64,
    fetched_bytes: u64,
}

/// One group has missed deletes in one topic.
#[derive(Serialize)]
struct Miss {
    group: String,
    topic: String,
    partitions: Vec<i32>,
    cure: String,
}

impl Inspector {
    /// The settings lack a `bound_port` that the system chose.
    pub async fn outline(&self, bound_port: u16) -> Outline {
        let seen = self.broker.topics_seen_by(&self.caller);
        let mut status = self.status(Some(0)).await;
        let by_name = HashMap::<&str, _>::from_iter(seen.iter().map(|it| (&*it.name, it)));
        let mut topics = Vec::new();
        for status in std::mem::take(&mut status.topics) {
            if let Some(topic) = by_name.get(&*status.topic) {
                topics.push(TopicOutline {
                    status,
                    id: topic.id,
                    layout: layout(topic).await,
                    may_read: self.may(Operation::Read, &topic.name),
                    may_delete: self.may(Operation::Delete, &topic.name),
                    produced_bytes: topic.traffic.produced_bytes.get(),
                    produced_records: topic.traffic.produced_records.get(),
                    fetched_bytes: topic.traffic.fetched_bytes.get(),
                });
            }
        }
        let (misses, misses_omitted) = self.misses(&seen).await;
        let listener = &self.broker.config.network.listeners[0];
        Outline {
            status,
            topics,
            misses,
            misses_omitted,
            user: self.user().filter(|user| user != ANONYMOUS),
            is_limited: self.caller.is_bound(),
            may_list_clients: self.caller.may_cluster(Operation::Describe),
            kafka_host: listener.advertised_host.clone().unwrap_or_default(),
            kafka_port: listener.advertised_port.unwrap_or(bound_port),
        }
    }

    /// A group with many partitions or topics does not crowd out the others.
    async fn misses(&self, topics: &[Arc<Topic>]) -> (Vec<Miss>, usize) {
        let (limit, mut omitted) = (self.broker.config.http.listed_max, Omitted::default());
        let all = (self.missed_deletes(&Vec::from_iter(topics), None, limit, &mut omitted)).await;
        let miss = |of_topic: &[MissedDelete]| Miss {
            group: of_topic[0].group.clone(),
            topic: of_topic[0].topic.clone(),
            partitions: of_topic.iter().map(|it| it.partition).collect(),
            cure: of_topic[0].cure.clone(),
        };
        let by_topic = all
            .chunk_by(|a, b| a.group == b.group)
            .flat_map(|of_group| {
                (of_group.chunk_by(|a, b| a.topic == b.topic)).take(MISSES_OF_A_GROUP_MAX)
            });
        let misses = Vec::from_iter(by_topic.take(MISSES_MAX).map(miss));
        let counted: usize = misses.iter().map(|it| it.partitions.len()).sum();
        (misses, omitted.missed_deletes + all.len() - counted)
    }
}

/// A record goes only when its log's start moves, or when a closed segment is rewritten or dropped.
async fn layout(topic: &Topic) -> String {
    let mut hasher = DefaultHasher::new();
    topic.id.hash(&mut hasher);
    for partition in &topic.partitions {
        tokio::task::coop::consume_budget().await;
        if let Ok(status) = partition.status().await {
            (status.offsets.start, status.last_pass_ms).hash(&mut hasher);
            for segment in &status.segments {
                let closed_bytes = (segment.state != SegmentState::Active).then_some(segment.bytes);
                (segment.base_offset, closed_bytes).hash(&mut hasher);
            }
        }
    }
    format!("{:x}", hasher.finish())
}
