//! Finding, writing and reading partitions.

mod api_versions;
mod fetch;
mod list_offsets;
mod metadata;
mod offset_for_leader_epoch;
mod produce;

use std::cmp::Ordering;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    FetchRequest, ListOffsetsRequest, MetadataRequest, OffsetForLeaderEpochRequest,
};
use uuid::Uuid;

pub(super) use self::fetch::Covers;
use super::{Api, Context, api};
use crate::catalog::Topic;
use crate::store::Partition;

pub(super) const APIS: &[Api] = &[
    produce::API,
    api!(FetchRequest, raw fetch::handle).cancellable(),
    api!(ListOffsetsRequest, list_offsets::handle),
    api!(MetadataRequest, metadata::handle),
    api!(OffsetForLeaderEpochRequest, offset_for_leader_epoch::handle),
    api_versions::API,
];

/// Produce and Fetch both name topics by id from this version on.
const TOPIC_ID_VERSION: i16 = 13;
/// The `isolation_level` that hides open and aborted transactions.
const READ_COMMITTED: i8 = 1;

/// A topic that a request names, or the error for each of its partitions.
type Found = Result<Arc<Topic>, ResponseError>;

fn topic_by_name(context: &Context, name: &str) -> Found {
    let topic = context.broker.catalog.topic(name);
    topic.ok_or(ResponseError::UnknownTopicOrPartition)
}

fn topic_by_name_or_id(context: &Context, name: &str, id: Uuid) -> Found {
    if context.version < TOPIC_ID_VERSION {
        return topic_by_name(context, name);
    }
    let topic = context.broker.catalog.topic_by_id(id);
    topic.ok_or(ResponseError::UnknownTopicId)
}

fn partition_of(topic: &Found, index: i32) -> Result<&Arc<Partition>, ResponseError> {
    let topic = topic.as_ref().map_err(|error| *error)?;
    topic
        .partition(index)
        .ok_or(ResponseError::UnknownTopicOrPartition)
}

/// The partition, if the leader epoch that the client knows is ours, or is -1 for none.
fn partition_in_epoch<'a>(
    context: &Context,
    topic: &'a Found,
    index: i32,
    epoch: i32,
) -> Result<&'a Arc<Partition>, ResponseError> {
    let partition = partition_of(topic, index)?;
    match epoch.cmp(&context.broker.store.leader_epoch()) {
        Ordering::Less if epoch != -1 => Err(ResponseError::FencedLeaderEpoch),
        Ordering::Greater => Err(ResponseError::UnknownLeaderEpoch),
        _ => Ok(partition),
    }
}
