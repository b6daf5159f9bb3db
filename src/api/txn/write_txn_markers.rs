//! WriteTxnMarkers, version 1. Between Kafka's brokers it ends every transaction; here only
//! `kafka-transactions abort` sends it.

use std::collections::HashMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::write_txn_markers_request::WritableTxnMarker;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};

use super::codes::write_error;
use super::producer;
use crate::api::{Context, topics};
use crate::txn::TransactionError;

pub(super) async fn handle(
    context: &Context,
    request: WriteTxnMarkersRequest,
) -> WriteTxnMarkersResponse {
    let mut results = Vec::new();
    for marker in &request.markers {
        results.push(write(context, marker).await);
    }
    WriteTxnMarkersResponse::default().with_markers(results)
}

async fn write(context: &Context, marker: &WritableTxnMarker) -> WritableTxnMarkerResult {
    let find = |name: &str, index| {
        topics::by_name(context, name)
            .ok()?
            .partition(index)
            .cloned()
    };
    let mut partitions = Vec::new();
    let mut places = HashMap::new();
    for topic in &marker.topics {
        for &index in &topic.partition_indexes {
            if let Some(partition) = find(&topic.name, index) {
                places.entry((&topic.name, index)).or_insert_with(|| {
                    partitions.push(partition);
                    partitions.len() - 1
                });
            }
        }
    }
    let producer = producer(marker.producer_id, marker.producer_epoch);
    let transactions = &context.broker.transactions;
    let outcomes = transactions
        .force_markers(producer, marker.transaction_result, &partitions)
        .await;
    if outcomes.iter().any(Result::is_ok) {
        let id = producer.id;
        (context.caller).audit(format_args!(
            "ended the transaction of producer {id} by hand"
        ));
    }

    let topics = marker.topics.iter().map(|topic| {
        let answer = |&index: &i32| {
            let outcome = places
                .get(&(&topic.name, index))
                .map(|place| outcomes[*place]);
            WritableTxnMarkerPartitionResult::default()
                .with_partition_index(index)
                .with_error_code(code(
                    outcome.unwrap_or(Err(TransactionError::UnknownPartition)),
                ))
        };
        WritableTxnMarkerTopicResult::default()
            .with_name(topic.name.clone())
            .with_partitions(topic.partition_indexes.iter().map(answer).collect())
    });
    WritableTxnMarkerResult::default()
        .with_producer_id(marker.producer_id)
        .with_topics(topics.collect())
}

fn code(outcome: Result<(), TransactionError>) -> i16 {
    match outcome {
        Ok(()) => 0,
        Err(TransactionError::Unavailable) => ResponseError::KafkaStorageError.code(),
        Err(error) => write_error(error, false).code(),
    }
}
