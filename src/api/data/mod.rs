//! Finding, writing and reading partitions.

mod api_versions;
mod fetch;
mod list_offsets;
mod metadata;
mod offset_for_leader_epoch;
mod permissions;
mod produce;

use std::cmp::Ordering;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiVersionsRequest, FetchRequest, ListOffsetsRequest, MetadataRequest,
    OffsetForLeaderEpochRequest, ProduceRequest,
};
use uuid::Uuid;

pub use self::fetch::FetchSessions;
pub(super) use self::fetch::LastFetch;
use self::permissions::TransactionIfAny;
use super::permission::{Anyone, ClusterOr, Topics};
use super::topics::{self, Found, partition_of};
use super::{Api, Context, api};
use crate::auth::acl::Operation::{ClusterAction, Describe, Read, Write};
use crate::store::Partition;

#[rustfmt::skip]
pub(super) const APIS: &[Api] = &[
    api!(ProduceRequest, 3..=13, [Topics(Write), TransactionIfAny(Write)], raw produce::handle, produce::decode),
    api!(FetchRequest, 4..=18, [Topics(Read)], raw fetch::handle).cancellable(),
    api!(ListOffsetsRequest, 1..=10, [Topics(Describe)], list_offsets::handle),
    api!(MetadataRequest, 0..=13, [Topics(Describe)], metadata::handle),
    api!(OffsetForLeaderEpochRequest, 2..=4, [ClusterOr(ClusterAction, Topics(Describe))], offset_for_leader_epoch::handle),
    api!(ApiVersionsRequest, 0..=4, [Anyone], raw api_versions::handle, api_versions::decode),
];

/// Produce and Fetch both name topics by id from this version on.
const TOPIC_ID_VERSION: i16 = 13;
/// The `isolation_level` that hides open and aborted transactions.
const READ_COMMITTED: i8 = 1;

fn topic_by_name_or_id(context: &Context, name: &str, id: Uuid) -> Found {
    match context.version {
        ..TOPIC_ID_VERSION => topics::by_name(context, name),
        _ => topics::by_id(context, id),
    }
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
