//! Finding and creating topics for a handler, with the rights that its row names.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use uuid::Uuid;

use super::Context;
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::{CatalogError, Created, Mode, NewTopic, Topic};
use crate::store::Partition;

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
    let topic = context.broker.catalog.topic(name);
    topic.ok_or(ResponseError::UnknownTopicOrPartition)
}

pub(super) fn by_id(context: &Context, id: Uuid) -> Found {
    let topic = context.broker.catalog.topic_by_id(id);
    let topic = topic.ok_or(ResponseError::UnknownTopicId)?;
    check(context, &topic.name).map(|()| topic)
}

/// Those that the caller may describe.
pub(super) fn all(context: &Context) -> Vec<Arc<Topic>> {
    context.broker.topics_seen_by(&context.caller)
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

fn check(context: &Context, name: &str) -> Result<(), ResponseError> {
    match context.lookups {
        Lookups::Need(operation) if !context.caller.check(operation, ResourceType::Topic, name) => {
            Err(ResponseError::TopicAuthorizationFailed)
        }
        Lookups::Need(_) | Lookups::Granted => Ok(()),
        Lookups::Refused(error) => Err(error),
    }
}
