//! `kafka-topics`: list, describe, create, grow and delete topics.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::{ArgGroup, Parser};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{
    BrokerId, CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest, TopicName,
};

use super::Failure;
use super::client::{Client, Target, is_not_default};
use crate::cli::key_and_value;
use crate::client::{check, text};

const TIMEOUT_MS: i32 = 30_000;

/// List, describe, create, grow or delete topics. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true, group = ArgGroup::new("action").required(true))]
pub(super) struct Arguments {
    #[command(flatten)]
    target: Target,
    /// Print the names of topics
    #[arg(long, group = "action")]
    list: bool,
    /// Print topics with their partitions and settings
    #[arg(long, group = "action")]
    describe: bool,
    /// Create a topic
    #[arg(long, group = "action", requires = "topic")]
    create: bool,
    /// Give topics more partitions
    #[arg(long, group = "action", requires_all = ["topic", "partitions"], conflicts_with = "config")]
    alter: bool,
    /// Delete topics
    #[arg(long, group = "action", requires = "topic")]
    delete: bool,
    /// The topic; except with --create, a regular expression
    #[arg(long)]
    topic: Option<String>,
    /// How many partitions it is to have
    #[arg(long)]
    partitions: Option<i32>,
    /// How many copies are asked for; there will be one
    #[arg(long)]
    replication_factor: Option<i16>,
    /// A setting of the new topic
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    config: Vec<(String, String)>,
    /// Succeed if the topic to create exists
    #[arg(long)]
    if_not_exists: bool,
    /// Succeed if the topic does not exist
    #[arg(long)]
    if_exists: bool,
    /// Leave out Kafka's internal topics
    #[arg(long)]
    exclude_internal: bool,
}

impl Arguments {
    pub fn run(self) -> Result<String, Failure> {
        let mut client = self.target.connect()?;
        if self.create {
            return self.create(&mut client);
        }
        let mut printed = String::new();
        for (name, topic) in self.matching_topics(&mut client)? {
            if self.list {
                printed += &format!("{}\n", name.0);
            } else if self.describe {
                printed += &describe(&mut client, &name, &topic)?;
            } else if self.delete {
                delete(&mut client, name)?;
            } else if let Some(count) = self.partitions {
                grow(&mut client, name, count)?;
            }
        }
        Ok(printed)
    }

    fn matching_topics(
        &self,
        client: &mut Client,
    ) -> Result<Vec<(TopicName, MetadataResponseTopic)>, Failure> {
        let wanted = self.topic.as_deref().unwrap_or(".*");
        let pattern = regex_lite::Regex::new(&format!("^(?:{})$", wanted.replace(',', "|")))
            .map_err(|_| format!("{wanted} is an invalid regex."))?;
        let mut topics: Vec<_> = (client.metadata()?.topics.into_iter())
            .filter_map(|topic| Some((topic.name.clone()?, topic)))
            .filter(|(name, topic)| {
                pattern.is_match(name) && !(self.exclude_internal && topic.is_internal)
            })
            .collect();
        if topics.is_empty() && self.topic.is_some() && !self.list && !self.if_exists {
            return Err(format!("Topic '{wanted}' does not exist as expected"));
        }
        topics.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(topics)
    }

    fn create(&self, client: &mut Client) -> Result<String, Failure> {
        let name = self.topic.as_deref().unwrap_or_default();
        let setting = |(name, value): &(String, String)| {
            CreatableTopicConfig::default()
                .with_name(text(name))
                .with_value(Some(text(value)))
        };
        let topic = CreatableTopic::default()
            .with_name(TopicName(text(name)))
            .with_num_partitions(self.partitions.unwrap_or(-1))
            .with_replication_factor(self.replication_factor.unwrap_or(-1))
            .with_configs(self.config.iter().map(setting).collect());
        let request = CreateTopicsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(TIMEOUT_MS);
        for result in client.call(7, &request)?.topics {
            if self.if_not_exists && result.error_code == ResponseError::TopicAlreadyExists.code() {
                return Ok(String::new());
            }
            check(result.error_code, &result.error_message)?;
        }
        Ok(format!("Created topic {name}.\n"))
    }
}

fn describe(
    client: &mut Client,
    name: &str,
    topic: &MetadataResponseTopic,
) -> Result<String, Failure> {
    let mut lines = format!(
        "Topic: {name}\tTopicId: {}\tPartitionCount: {}\tReplicationFactor: {}\tConfigs: {}\n",
        URL_SAFE_NO_PAD.encode(topic.topic_id),
        topic.partitions.len(),
        topic
            .partitions
            .first()
            .map_or(0, |it| it.replica_nodes.len()),
        client.topic_settings(name, is_not_default)?.join(","),
    );
    let listed = |ids: &[BrokerId]| Vec::from_iter(ids.iter().map(|id| id.0.to_string())).join(",");
    for partition in &topic.partitions {
        lines += &format!(
            "\tTopic: {name}\tPartition: {}\tLeader: {}\tReplicas: {}\tIsr: {}\n",
            partition.partition_index,
            partition.leader_id.0,
            listed(&partition.replica_nodes),
            listed(&partition.isr_nodes),
        );
    }
    Ok(lines)
}

fn delete(client: &mut Client, name: TopicName) -> Result<(), Failure> {
    let request = DeleteTopicsRequest::default()
        .with_topic_names(vec![name])
        .with_timeout_ms(TIMEOUT_MS);
    let results = client.call(5, &request)?.responses;
    results
        .iter()
        .try_for_each(|it| check(it.error_code, &it.error_message))
}

fn grow(client: &mut Client, name: TopicName, count: i32) -> Result<(), Failure> {
    let topic = CreatePartitionsTopic::default()
        .with_name(name)
        .with_count(count)
        .with_assignments(None);
    let request = CreatePartitionsRequest::default()
        .with_topics(vec![topic])
        .with_timeout_ms(TIMEOUT_MS);
    let results = client.call(3, &request)?.results;
    results
        .iter()
        .try_for_each(|it| check(it.error_code, &it.error_message))
}
