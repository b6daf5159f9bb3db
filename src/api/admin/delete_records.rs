//! DeleteRecords, 0 to 2: moves the start of a log. The versions differ only in their encoding.

use std::ops::Range;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_records_request::DeleteRecordsPartition;
use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};

use crate::api::topics::{self, Found, partition_of};
use crate::api::{Context, storage_error};
use crate::store::ReadError;

/// The offset that stands for the high watermark.
const EVERYTHING: i64 = -1;

pub(super) async fn handle(
    context: &Context,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let mut topics = Vec::with_capacity(request.topics.len());
    for asked in request.topics {
        let topic = topics::by_name(context, &asked.name);
        let mut partitions = Vec::with_capacity(asked.partitions.len());
        for partition in &asked.partitions {
            let result = delete(&topic, partition).await;
            if let Ok(Range {
                start: old,
                end: start,
            }) = result
                && old < start
            {
                let (name, index) = (asked.name.as_str(), partition.partition_index);
                let change = format_args!("deleted the records of {name}-{index} before {start}");
                context.caller.audit(change);
            }
            partitions.push(
                DeleteRecordsPartitionResult::default()
                    .with_partition_index(partition.partition_index)
                    .with_low_watermark(result.as_ref().map_or(-1, |it| it.end))
                    .with_error_code(result.err().map_or(0, |error| error.code())),
            );
        }
        topics.push(
            DeleteRecordsTopicResult::default()
                .with_name(asked.name)
                .with_partitions(partitions),
        );
    }
    // Only a checkpoint tells the bucket where a log starts.
    let is_done = |it: &DeleteRecordsPartitionResult| it.error_code == 0;
    if context.broker.config.bucket.holds_acks
        && topics.iter().any(|it| it.partitions.iter().any(is_done))
        && context.broker.store.settle_bucket().await.is_err()
    {
        let results = topics.iter_mut().flat_map(|it| &mut it.partitions);
        for result in results.filter(|it| is_done(it)) {
            (result.low_watermark, result.error_code) = (-1, ResponseError::RequestTimedOut.code());
        }
    }
    DeleteRecordsResponse::default().with_topics(topics)
}

/// Gives the offsets that went. They end at the new start of the log.
async fn delete(
    topic: &Found,
    asked: &DeleteRecordsPartition,
) -> Result<Range<i64>, ResponseError> {
    let partition = partition_of(topic, asked.partition_index)?;
    let config = partition.config();
    if config.compact && !config.delete {
        return Err(ResponseError::PolicyViolation);
    }
    let before = partition.offsets().await.map_err(|it| storage_error(&it))?;
    let offset = match asked.offset {
        EVERYTHING => before.high_watermark,
        ..0 => return Err(ResponseError::OffsetOutOfRange),
        offset => offset,
    };
    let start = partition.delete_before(offset).await;
    start
        .map(|start| before.start..start)
        .map_err(|error| match error {
            ReadError::OutOfRange(_) => ResponseError::OffsetOutOfRange,
            ReadError::Storage(error) => storage_error(&error),
        })
}
