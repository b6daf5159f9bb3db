//! ListOffsets, 1 to 10. Version 2 adds the isolation level and 4 leader epochs. Versions 7, 8 and
//! 9 each add a special timestamp.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};

use super::{READ_COMMITTED, partition_in_epoch};
use crate::api::{Context, storage_error, topics};
use crate::store::{Partition, StorageError, TimedOffset};

const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const LEADER_EPOCH_VERSION: i16 = 4;

pub(super) async fn handle(context: &Context, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let committed_only = request.isolation_level == READ_COMMITTED;
    let mut mentions = HashMap::<_, usize>::new();
    for topic in &request.topics {
        for asked in &topic.partitions {
            *mentions
                .entry((&topic.name, asked.partition_index))
                .or_default() += 1;
        }
    }
    let mut response = ListOffsetsResponse::default();
    for topic in &request.topics {
        let found = topics::by_name(context, &topic.name);
        let mut answers = ListOffsetsTopicResponse::default().with_name(topic.name.clone());
        for asked in &topic.partitions {
            let index = asked.partition_index;
            let Some(times_named) = mentions.remove(&(&topic.name, index)) else {
                continue;
            };
            let result =
                match partition_in_epoch(context, &found, index, asked.current_leader_epoch) {
                    Err(denied @ ResponseError::TopicAuthorizationFailed) => Err(denied),
                    _ if times_named > 1 => Err(ResponseError::InvalidRequest),
                    _ if !is_known(asked.timestamp, context.version) => {
                        Err(ResponseError::UnsupportedVersion)
                    }
                    Ok(partition) => look_up(partition, asked.timestamp, committed_only)
                        .await
                        .map_err(|error| storage_error(&error)),
                    Err(error) => Err(error),
                };
            answers
                .partitions
                .push(answer(index, result, context.version));
        }
        response.topics.push(answers);
    }
    response
}

fn is_known(timestamp: i64, version: i16) -> bool {
    match timestamp {
        EARLIEST.. => true,
        MAX_TIMESTAMP => version >= 7,
        EARLIEST_LOCAL => version >= 8,
        LATEST_TIERED => version >= 9,
        _ => false,
    }
}

/// The offset, and its leader epoch.
async fn look_up(
    partition: &Arc<Partition>,
    timestamp: i64,
    committed_only: bool,
) -> Result<Option<(TimedOffset, i32)>, StorageError> {
    let untimed = |offset| {
        Some(TimedOffset {
            offset,
            timestamp: -1,
        })
    };
    let found = match timestamp {
        LATEST => (partition.offsets().await).map(|offsets| untimed(offsets.limit(committed_only))),
        EARLIEST => (partition.offsets().await).map(|offsets| untimed(offsets.start)),
        EARLIEST_LOCAL => match partition.local_start().await? {
            Some(offset) => Ok(untimed(offset)),
            None => (partition.offsets().await).map(|offsets| untimed(offsets.start)),
        },
        MAX_TIMESTAMP => partition.max_timestamp(committed_only).await,
        LATEST_TIERED => (partition.local_start().await).map(|start| untimed(start? - 1)),
        _ => partition.offset_for_time(timestamp, committed_only).await,
    }?;
    let epochs = partition.epochs().await?;
    Ok(found.map(|found| (found, epochs.at(found.offset))))
}

fn answer(
    index: i32,
    result: Result<Option<(TimedOffset, i32)>, ResponseError>,
    version: i16,
) -> ListOffsetsPartitionResponse {
    let unknown = ListOffsetsPartitionResponse::default().with_partition_index(index);
    match result {
        Ok(None) => unknown,
        Err(error) => unknown.with_error_code(error.code()),
        Ok(Some((found, leader_epoch))) => unknown
            .with_offset(found.offset)
            .with_timestamp(found.timestamp)
            .with_leader_epoch(if version >= LEADER_EPOCH_VERSION {
                leader_epoch
            } else {
                -1
            }),
    }
}
