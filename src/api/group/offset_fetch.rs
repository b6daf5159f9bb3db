//! OffsetFetch.
//!
//! From v2 no topics means all; v5 adds the leader epoch; v7 can wait out transactions; v8 asks
//! for several groups, in types of its own; v9 names the member of a consumer-protocol group.

use std::collections::HashSet;

use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};

use super::{error_code, owned, result_code};
use crate::api::{Context, text};
use crate::group::{FetchRequest, FetchedOffset, TopicOffsets};

pub(super) const GROUPS_VERSION: i16 = 8;

pub(super) async fn handle(context: &Context, request: OffsetFetchRequest) -> OffsetFetchResponse {
    if context.version < GROUPS_VERSION {
        return fetch_single(context, request).await;
    }
    let mut answered = HashSet::new();
    let mut groups = Vec::new();
    for group in request.groups {
        if answered.insert(group.group_id.clone()) {
            groups.push(fetch_group(context, group, request.require_stable).await);
        }
    }
    OffsetFetchResponse::default().with_groups(groups)
}

async fn fetch_group(
    context: &Context,
    group: OffsetFetchRequestGroup,
    require_stable: bool,
) -> OffsetFetchResponseGroup {
    let request = FetchRequest {
        group_id: group.group_id.to_string(),
        member_id: owned(&group.member_id),
        member_epoch: group.member_epoch,
        topics: group.topics.map(|topics| {
            topics
                .into_iter()
                .map(|it| (it.name.to_string(), it.partition_indexes))
                .collect()
        }),
        require_stable,
    };
    let fetched = context.broker.groups.fetch_offsets(&request).await;
    let topic = |topic: TopicOffsets| {
        OffsetFetchResponseTopics::default()
            .with_name(text(topic.topic).into())
            .with_partitions(topic.partitions.into_iter().map(partition).collect())
    };
    OffsetFetchResponseGroup::default()
        .with_group_id(group.group_id)
        .with_error_code(result_code(&fetched))
        .with_topics(fetched.unwrap_or_default().into_iter().map(topic).collect())
}

async fn fetch_single(context: &Context, request: OffsetFetchRequest) -> OffsetFetchResponse {
    let request = FetchRequest {
        group_id: request.group_id.to_string(),
        member_id: None,
        member_epoch: -1,
        topics: request.topics.map(|topics| {
            topics
                .into_iter()
                .map(|it| (it.name.to_string(), it.partition_indexes))
                .collect()
        }),
        require_stable: request.require_stable,
    };
    let topics = match context.broker.groups.fetch_offsets(&request).await {
        Ok(topics) => topics,
        Err(error) if context.version >= 2 => {
            return OffsetFetchResponse::default().with_error_code(error_code(&error));
        }
        // With no place for the error, an empty answer would read as "no offsets".
        Err(error) => {
            let fail = |(topic, indexes): (String, Vec<i32>)| TopicOffsets {
                topic: topic.into(),
                partitions: indexes
                    .into_iter()
                    .map(|index| (index, Err(error.clone())))
                    .collect(),
            };
            request.topics.into_iter().flatten().map(fail).collect()
        }
    };
    let topic = |topic: TopicOffsets| {
        let partitions = topic.partitions.into_iter().map(partition).map(in_old_type);
        OffsetFetchResponseTopic::default()
            .with_name(text(topic.topic).into())
            .with_partitions(partitions.collect())
    };
    OffsetFetchResponse::default().with_topics(topics.into_iter().map(topic).collect())
}

fn partition((index, fetched): (i32, FetchedOffset)) -> OffsetFetchResponsePartitions {
    let partition = OffsetFetchResponsePartitions::default()
        .with_partition_index(index)
        .with_error_code(result_code(&fetched));
    match fetched {
        Ok(Some(committed)) => partition
            .with_committed_offset(committed.offset)
            .with_committed_leader_epoch(committed.leader_epoch)
            .with_metadata(Some(text(committed.metadata))),
        Ok(None) | Err(_) => partition.with_committed_offset(-1),
    }
}

pub(super) fn in_old_type(
    partition: OffsetFetchResponsePartitions,
) -> OffsetFetchResponsePartition {
    OffsetFetchResponsePartition::default()
        .with_partition_index(partition.partition_index)
        .with_committed_offset(partition.committed_offset)
        .with_committed_leader_epoch(partition.committed_leader_epoch)
        .with_metadata(partition.metadata)
        .with_error_code(partition.error_code)
}
