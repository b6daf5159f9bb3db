//! DescribeProducers, version 0.

use std::collections::HashSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};

use crate::api::codes::storage_error;
use crate::api::{Context, topics};
use crate::catalog::{CatalogError, check_topic_name};
use crate::store::ProducerInfo;

pub(super) async fn handle(
    context: &Context,
    request: DescribeProducersRequest,
) -> DescribeProducersResponse {
    // A partition can have thousands of producers, so one that is named twice is answered once.
    let mut seen = HashSet::new();
    let mut topics = Vec::new();
    for topic in &request.topics {
        let mut partitions = Vec::new();
        for &index in &topic.partition_indexes {
            if seen.insert((&topic.name, index)) {
                let answer = PartitionResponse::default().with_partition_index(index);
                partitions.push(match describe(context, &topic.name, index).await {
                    Ok(producers) => answer.with_active_producers(producers),
                    Err(error) => answer.with_error_code(error.code()),
                });
            }
        }
        topics.push(
            TopicResponse::default()
                .with_name(topic.name.clone())
                .with_partitions(partitions),
        );
    }
    DescribeProducersResponse::default().with_topics(topics)
}

async fn describe(
    context: &Context,
    name: &str,
    index: i32,
) -> Result<Vec<ProducerState>, ResponseError> {
    if let Err(CatalogError::InvalidName(_)) = check_topic_name(name) {
        return Err(ResponseError::InvalidTopicException);
    }
    let topic = topics::by_name(context, name);
    let producers = topics::partition_of(&topic, index)?.producers().await;
    Ok(producers
        .map_err(|error| storage_error(&error))?
        .iter()
        .map(present)
        .collect())
}

fn present(producer: &ProducerInfo) -> ProducerState {
    ProducerState::default()
        .with_producer_id(producer.producer_id.into())
        .with_producer_epoch(producer.epoch.into())
        .with_last_sequence(producer.last_sequence)
        .with_last_timestamp(producer.last_timestamp)
        .with_coordinator_epoch(producer.coordinator_epoch)
        .with_current_txn_start_offset(producer.transaction_start.unwrap_or(-1))
}
