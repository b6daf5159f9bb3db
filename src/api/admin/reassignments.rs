//! ListPartitionReassignments, 0, and AlterPartitionReassignments, 0 and 1. A partition can only be
//! assigned to the broker that has it, so no move is ever under way.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_partition_reassignments_request::ReassignablePartition;
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};

use super::failure::Failure;
use super::replicas;
use crate::api::Context;
use crate::api::topics::{self, Found, partition_of};

pub(super) async fn list(
    _: &Context,
    _: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    ListPartitionReassignmentsResponse::default().with_error_message(None)
}

pub(super) async fn alter(
    context: &Context,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    let responses = request.topics.into_iter().map(|asked| {
        let topic = topics::by_name(context, &asked.name);
        let partitions = asked.partitions.iter().map(|partition| {
            let failure = Failure::of(reassign(context, &topic, partition));
            ReassignablePartitionResponse::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(failure.code)
                .with_error_message(failure.message)
        });
        ReassignableTopicResponse::default()
            .with_partitions(partitions.collect())
            .with_name(asked.name)
    });
    AlterPartitionReassignmentsResponse::default()
        .with_allow_replication_factor_change(request.allow_replication_factor_change)
        .with_error_message(None)
        .with_responses(responses.collect())
}

fn reassign(
    context: &Context,
    topic: &Found,
    asked: &ReassignablePartition,
) -> Result<(), Failure> {
    partition_of(topic, asked.partition_index)?;
    match &asked.replicas {
        Some(replicas) => replicas::check(context, replicas),
        // A null list cancels a move.
        None => Err(ResponseError::NoReassignmentInProgress.into()),
    }
}
