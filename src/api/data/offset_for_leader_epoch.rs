//! OffsetForLeaderEpoch, 2 to 4. A consumer asks where an epoch ends, to learn whether the log was
//! cut behind it. That happens when a broker starts from a copy that lacks the last writes.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_for_leader_epoch_request::OffsetForLeaderPartition;
use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::{Found, partition_in_epoch};
use crate::api::{Context, storage_error, topics};
use crate::store::EpochEnd;

pub(super) async fn handle(
    context: &Context,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let mut response = OffsetForLeaderEpochResponse::default();
    for topic in request.topics {
        let found = topics::by_name(context, &topic.topic);
        let mut answers = OffsetForLeaderTopicResult::default().with_topic(topic.topic);
        for asked in &topic.partitions {
            let unknown = EpochEndOffset::default().with_partition(asked.partition);
            answers
                .partitions
                .push(match end_of_epoch(context, &found, asked).await {
                    Ok(Some(end)) => unknown
                        .with_leader_epoch(end.epoch)
                        .with_end_offset(end.offset),
                    Ok(None) => unknown,
                    Err(error) => unknown.with_error_code(error.code()),
                });
        }
        response.topics.push(answers);
    }
    response
}

async fn end_of_epoch(
    context: &Context,
    topic: &Found,
    asked: &OffsetForLeaderPartition,
) -> Result<Option<EpochEnd>, ResponseError> {
    let partition =
        partition_in_epoch(context, topic, asked.partition, asked.current_leader_epoch)?;
    let epochs = partition
        .epochs()
        .await
        .map_err(|error| storage_error(&error))?;
    Ok(epochs.end_of(asked.leader_epoch))
}
