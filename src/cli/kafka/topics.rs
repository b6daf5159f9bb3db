//! `kafka-topics`: list, describe, create, grow and delete topics.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::{ArgGroup, Parser};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_partitions_request::{
    CreatePartitionsAssignment, CreatePartitionsTopic,
};
use kafka_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{
    BrokerId, CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest, TopicName,
};

use super::Failure;
use super::client::{Client, Target, is_not_default};
use crate::cli::key_and_value;
use crate::client::{TOPIC_RESOURCE, check, text};
use crate::pattern::name_pattern;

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
    /// With --describe, the topic's id
    #[arg(long, conflicts_with_all = ["list", "create", "alter", "delete"])]
    topic_id: Option<String>,
    /// How many partitions it is to have
    #[arg(long, alias = "partition")]
    partitions: Option<i32>,
    /// How many copies are asked for; there will be one
    #[arg(long)]
    replication_factor: Option<i16>,
    /// Each partition's brokers, as in 1,1,1
    #[arg(long, value_name = "BROKERS", value_delimiter = ',', value_parser = brokers)]
    #[arg(conflicts_with = "replication_factor")]
    replica_assignment: Vec<Brokers>,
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
    #[command(flatten)]
    only: Only,
    /// Every partition comes in one answer, with or without it
    #[arg(long, value_name = "COUNT")]
    partition_size_limit_per_response: Option<u32>,
    /// Kafka ignores it too: kafka-configs deletes settings
    #[arg(long, value_name = "KEY", conflicts_with = "alter")]
    delete_config: Vec<String>,
}

/// What narrows `--describe`.
#[derive(clap::Args)]
#[group(conflicts_with_all = ["list", "create", "alter", "delete"])]
struct Only {
    /// Only topics with settings that are not the default, and not their partitions
    #[arg(long)]
    topics_with_overrides: bool,
    /// Only partitions with no leader
    #[arg(long)]
    unavailable_partitions: bool,
    /// Only partitions with a replica out of sync
    #[arg(long)]
    under_replicated_partitions: bool,
    /// Only partitions with fewer replicas in sync than min.insync.replicas
    #[arg(long)]
    under_min_isr_partitions: bool,
    /// Only partitions with just that many
    #[arg(long)]
    at_min_isr_partitions: bool,
}

impl Only {
    /// Whether any option that is given picks the partition. `None` if there is no such option.
    fn picks(&self, partition: &MetadataResponsePartition, min_isr: usize) -> Option<bool> {
        let (in_sync, is_led) = (partition.isr_nodes.len(), partition.leader_id.0 >= 0);
        let tests = [
            (self.unavailable_partitions, !is_led),
            (
                self.under_replicated_partitions,
                in_sync < partition.replica_nodes.len(),
            ),
            (self.under_min_isr_partitions, !is_led || in_sync < min_isr),
            (self.at_min_isr_partitions, in_sync == min_isr),
        ];
        let given = tests.into_iter().filter(|(is_given, _)| *is_given);
        given.map(|(_, holds)| holds).reduce(|a, b| a || b)
    }
}

type Brokers = Vec<BrokerId>;

fn brokers(text: &str) -> Result<Brokers, std::num::ParseIntError> {
    text.split(':')
        .map(|id| id.trim().parse().map(BrokerId))
        .collect()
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
                printed += &describe(&mut client, &name, &topic, &self.only)?;
            } else if self.delete {
                delete(&mut client, name)?;
            } else if let Some(count) = self.partitions {
                let added = self.replica_assignment.get(topic.partitions.len()..);
                grow(&mut client, name, count, added.filter(|it| !it.is_empty()))?;
            }
        }
        Ok(printed)
    }

    fn matching_topics(
        &self,
        client: &mut Client,
    ) -> Result<Vec<(TopicName, MetadataResponseTopic)>, Failure> {
        let wanted = self.topic.as_deref().unwrap_or(".*");
        let pattern = wanted.replace(',', "|").replace(' ', "");
        let pattern = name_pattern(pattern.trim_matches(['"', '\'']))
            .map_err(|reason| format!("{wanted} is an invalid regex: {reason}"))?;
        let has_id = |topic: &MetadataResponseTopic| {
            (self.topic_id.as_ref()).map(|id| *id == URL_SAFE_NO_PAD.encode(topic.topic_id))
        };
        // The broker refuses to change an internal topic, which would stop a pattern half way.
        let skips_internal =
            |name: &str| self.exclude_internal || ((self.delete || self.alter) && name != wanted);
        let mut topics: Vec<_> = (client.metadata()?.topics.into_iter())
            .filter_map(|topic| Some((topic.name.clone()?, topic)))
            .filter(|(name, topic)| {
                has_id(topic).unwrap_or_else(|| pattern.is_match(name))
                    && !(topic.is_internal && skips_internal(name))
            })
            .collect();
        if let Some(wanted) = self.topic_id.as_ref().or(self.topic.as_ref())
            && topics.is_empty()
            && !self.list
            && !self.if_exists
        {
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
        let assignments = (0..).zip(&self.replica_assignment).map(|(index, brokers)| {
            CreatableReplicaAssignment::default()
                .with_partition_index(index)
                .with_broker_ids(brokers.clone())
        });
        let topic = CreatableTopic::default()
            .with_assignments(assignments.collect())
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
    only: &Only,
) -> Result<String, Failure> {
    let settings = client.settings(TOPIC_RESOURCE, name, is_not_default)?;
    let min_isr =
        (settings.iter()).find_map(|it| it.strip_prefix("min.insync.replicas=")?.parse().ok());
    let picks = |partition| only.picks(partition, min_isr.unwrap_or(1));
    let mut lines = format!(
        "Topic: {name}\tTopicId: {}\tPartitionCount: {}\tReplicationFactor: {}\tConfigs: {}\n",
        URL_SAFE_NO_PAD.encode(topic.topic_id),
        topic.partitions.len(),
        topic
            .partitions
            .first()
            .map_or(0, |it| it.replica_nodes.len()),
        settings.join(","),
    );
    if only.topics_with_overrides {
        return Ok(if settings.is_empty() {
            String::new()
        } else {
            lines
        });
    }
    if topic.partitions.first().and_then(picks).is_some() {
        lines.clear();
    }
    let listed = |ids: &[BrokerId]| Vec::from_iter(ids.iter().map(|id| id.0.to_string())).join(",");
    for partition in topic
        .partitions
        .iter()
        .filter(|it| picks(it) != Some(false))
    {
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

fn grow(
    client: &mut Client,
    name: TopicName,
    count: i32,
    added: Option<&[Brokers]>,
) -> Result<(), Failure> {
    let assignment =
        |it: &Brokers| CreatePartitionsAssignment::default().with_broker_ids(it.clone());
    let topic = CreatePartitionsTopic::default()
        .with_name(name)
        .with_count(count)
        .with_assignments(added.map(|it| it.iter().map(assignment).collect()));
    let request = CreatePartitionsRequest::default()
        .with_topics(vec![topic])
        .with_timeout_ms(TIMEOUT_MS);
    let results = client.call(3, &request)?.results;
    results
        .iter()
        .try_for_each(|it| check(it.error_code, &it.error_message))
}
