//! TxnOffsetCommit, versions 0 to 5. The offsets stay pending until the transaction ends.
//!
//! 2 adds the leader epoch, 3 the member, so that a group can fence it, and 4
//! TRANSACTION_ABORTABLE. 5 needs no AddOffsetsToTxn before it.

use std::sync::Arc;

use kafka_protocol::messages::txn_offset_commit_request::TxnOffsetCommitRequestTopic;
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};

use super::codes::write_error;
use super::producer;
use crate::api::{Context, group};
use crate::group::{CommitOptions, CommitRequest, NewOffset};

const ENROLLING_VERSION: i16 = 5;

pub(super) async fn handle(
    context: &Context,
    request: TxnOffsetCommitRequest,
) -> TxnOffsetCommitResponse {
    let mut codes = commit(context, &request).await.into_iter();
    let topics = request.topics.into_iter().map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut codes)
            .map(|(partition, code)| {
                TxnOffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code)
            });
        TxnOffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    TxnOffsetCommitResponse::default().with_topics(topics.collect())
}

/// An error code for each partition of the request, in order.
async fn commit(context: &Context, request: &TxnOffsetCommitRequest) -> Vec<i16> {
    let producer = producer(request.producer_id, request.producer_epoch);
    let commit = CommitRequest {
        group_id: request.group_id.to_string(),
        identity: group::identity(
            &request.member_id,
            &request.group_instance_id,
            request.generation_id,
        ),
        offsets: request.topics.iter().flat_map(offsets).collect(),
        transaction: Some(producer.id),
    };
    let count = commit.offsets.len();
    let broker = &context.broker;
    let write = || broker.groups.queue_commit(commit, CommitOptions::default());
    let (transactions, id) = (&broker.transactions, &request.transactional_id);
    let queued = async {
        if context.version >= ENROLLING_VERSION {
            transactions.add_offsets(id, producer).await?;
        }
        transactions.with_offsets(id, producer, write).await
    };
    match queued.await {
        Ok(written) => written.await.iter().map(group::result_code).collect(),
        Err(error) => vec![write_error(error, context.version >= 4).code(); count],
    }
}

fn offsets(topic: &TxnOffsetCommitRequestTopic) -> impl Iterator<Item = NewOffset> {
    let name: Arc<str> = topic.name.as_str().into();
    topic.partitions.iter().map(move |partition| NewOffset {
        topic: Arc::clone(&name),
        partition: partition.partition_index,
        offset: partition.committed_offset,
        leader_epoch: partition.committed_leader_epoch,
        metadata: group::owned(&partition.committed_metadata).unwrap_or_default(),
    })
}
