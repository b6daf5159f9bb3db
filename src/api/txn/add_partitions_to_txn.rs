//! AddPartitionsToTxn, versions 0 to 3.
//!
//! 2 adds PRODUCER_FENCED. Later versions are for brokers, which use them to verify each other.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};

use super::codes::result_code;
use super::producer;
use crate::api::Context;
use crate::api::topics::{self, partition_of};

pub(super) async fn handle(
    context: &Context,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let mut asked = BTreeMap::<_, BTreeSet<i32>>::new();
    for topic in request.v3_and_below_topics {
        asked
            .entry(topic.name)
            .or_default()
            .extend(topic.partitions);
    }
    let topics = Vec::from_iter(asked.keys().map(|name| topics::by_name(context, name)));
    let found: Option<Vec<_>> = (topics.iter().zip(asked.values()))
        .flat_map(|(topic, indexes)| indexes.iter().map(|&index| partition_of(topic, index)))
        .map(|partition| partition.ok().cloned())
        .collect();

    // All are added or none.
    let mut outcome = None;
    if let Some(partitions) = found {
        let id = &request.v3_and_below_transactional_id;
        let producer = producer(
            request.v3_and_below_producer_id,
            request.v3_and_below_producer_epoch,
        );
        let added = context
            .broker
            .transactions
            .add_partitions(id, producer, &partitions)
            .await;
        outcome = Some(result_code(added, context.version >= 2));
    }

    let answer = |topic, index| {
        let error = partition_of(topic, index).err();
        let code = outcome.unwrap_or(error.unwrap_or(ResponseError::OperationNotAttempted).code());
        AddPartitionsToTxnPartitionResult::default()
            .with_partition_index(index)
            .with_partition_error_code(code)
    };
    let topics = asked
        .into_iter()
        .zip(&topics)
        .map(|((name, indexes), topic)| {
            let results = indexes
                .into_iter()
                .map(|index| answer(topic, index))
                .collect();
            AddPartitionsToTxnTopicResult::default()
                .with_name(name)
                .with_results_by_partition(results)
        });
    AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(topics.collect())
}
