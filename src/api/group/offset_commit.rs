//! OffsetCommit. It is answered when the offsets are on disk.
//!
//! Up to v4 the client may choose a retention; v6 adds the leader epoch; v7 static members; v9 the
//! member epochs of the consumer protocol.

use std::sync::Arc;

use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestTopic;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};

use super::{identity, owned, result_code};
use crate::api::Context;
use crate::group::{CommitOptions, CommitRequest, NewOffset};

pub(super) async fn handle(
    context: &Context,
    request: OffsetCommitRequest,
) -> OffsetCommitResponse {
    let generation = request.generation_id_or_member_epoch;
    let commit = CommitRequest {
        group_id: request.group_id.to_string(),
        identity: identity(&request.member_id, &request.group_instance_id, generation),
        offsets: request.topics.iter().flat_map(offsets).collect(),
        transaction: None,
    };
    let options = CommitOptions {
        retention_ms: Some(request.retention_time_ms).filter(|retention| *retention != -1),
        knows_epochs: context.version >= 9,
    };
    let commit = context.broker.groups.commit_offsets(commit, options);
    let mut results = commit.await.into_iter();
    let topics = request
        .topics
        .into_iter()
        .filter(|topic| !topic.partitions.is_empty());
    let topics = topics.map(|topic| {
        let partitions = topic
            .partitions
            .iter()
            .zip(&mut results)
            .map(|(partition, result)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(result_code(&result))
            });
        OffsetCommitResponseTopic::default()
            .with_partitions(partitions.collect())
            .with_name(topic.name)
    });
    OffsetCommitResponse::default().with_topics(topics.collect())
}

fn offsets(topic: &OffsetCommitRequestTopic) -> impl Iterator<Item = NewOffset> {
    let name: Arc<str> = topic.name.as_str().into();
    topic.partitions.iter().map(move |partition| NewOffset {
        topic: Arc::clone(&name),
        partition: partition.partition_index,
        offset: partition.committed_offset,
        leader_epoch: partition.committed_leader_epoch,
        metadata: owned(&partition.committed_metadata).unwrap_or_default(),
    })
}
