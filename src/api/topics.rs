//! Finding and creating topics for a handler, with the rights that its row names.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use uuid::Uuid;

use super::Context;
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::{CatalogError, Created, Mode, NewTopic, Topic};
use crate::group::OffsetsTopic;
use crate::store::Partition;

/// Any other API is refused `__consumer_offsets`, since a write there would damage the groups' log.
const ONLY_LOOKING: [ApiKey; 11] = [
    ApiKey::AlterPartitionReassignments,
    ApiKey::DescribeConfigs,
    ApiKey::DescribeLogDirs,
    ApiKey::DescribeProducers,
    ApiKey::DescribeTopicPartitions,
    ApiKey::DescribeTransactions,
    ApiKey::ElectLeaders,
    ApiKey::Fetch,
    ApiKey::ListOffsets,
    ApiKey::Metadata,
    ApiKey::OffsetForLeaderEpoch,
];

/// A topic that a request names, or the error for each of its partitions.
pub(super) type Found = Result<Arc<Topic>, ResponseError>;

/// What it takes for the request in hand to reach a topic.
#[derive(Clone, Copy)]
pub(super) enum Lookups {
    Need(Operation),
    /// Every topic that it still names has been checked.
    Granted,
    Refused(ResponseError),
}

/// A forbidden name gets the same error whether or not there is such a topic.
pub(super) fn by_name(context: &Context, name: &str) -> Found {
    check(context, name)?;
    let topic = unchecked_by_name(context, name);
    unless_read_only(
        context,
        topic.ok_or(ResponseError::UnknownTopicOrPartition)?,
    )
}

pub(super) fn by_id(context: &Context, id: Uuid) -> Found {
    let topic = unchecked_by_id(context, id);
    let topic = topic.ok_or(ResponseError::UnknownTopicId)?;
    check(context, &topic.name)?;
    unless_read_only(context, topic)
}

/// For permissions, not for handlers.
pub(super) fn unchecked_by_name(context: &Context, name: &str) -> Option<Arc<Topic>> {
    let offsets = || (name == OffsetsTopic::NAME).then(|| offsets_topic(context));
    context.broker.catalog.topic(name).or_else(offsets)
}

pub(super) fn unchecked_by_id(context: &Context, id: Uuid) -> Option<Arc<Topic>> {
    let offsets = || (id == OffsetsTopic::ID).then(|| offsets_topic(context));
    context.broker.catalog.topic_by_id(id).or_else(offsets)
}

pub(super) fn is_internal(topic: &Topic) -> bool {
    topic.id == OffsetsTopic::ID
}

/// Those that the caller may describe.
pub(super) fn all(context: &Context) -> Vec<Arc<Topic>> {
    let mut topics = context.broker.topics_seen_by(&context.caller);
    if context.broker.groups.offsets_topic.is_listed() && context.caller.sees(OffsetsTopic::NAME) {
        topics.push(offsets_topic(context));
    }
    topics
}

pub(super) fn partition_of(topic: &Found, index: i32) -> Result<&Arc<Partition>, ResponseError> {
    let topic = topic.as_ref().map_err(|error| *error)?;
    topic
        .partition(index)
        .ok_or(ResponseError::UnknownTopicOrPartition)
}

/// Creates topics that the caller has been found to have the right to create.
pub(super) async fn create(
    context: &Context,
    topics: &[NewTopic],
    mode: Mode,
) -> Vec<Result<Created, CatalogError>> {
    let admin = context.broker.admin(&context.caller);
    admin.create_topics(topics, mode).await
}

fn offsets_topic(context: &Context) -> Arc<Topic> {
    Arc::clone(&context.broker.groups.offsets_topic.topic)
}

fn unless_read_only(context: &Context, topic: Arc<Topic>) -> Found {
    let only_looks = || ONLY_LOOKING.iter().any(|&it| it as i16 == context.api_key);
    match is_internal(&topic) && !only_looks() {
        true => Err(ResponseError::InvalidTopicException),
        false => Ok(topic),
    }
}

fn check(context: &Context, name: &str) -> Result<(), ResponseError> {
    match context.lookups {
        Lookups::Need(operation) if !context.caller.check(operation, ResourceType::Topic, name) => {
            Err(ResponseError::TopicAuthorizationFailed)
        }
        Lookups::Need(_) | Lookups::Granted => Ok(()),
        Lookups::Refused(error) => Err(error),
    }
}
