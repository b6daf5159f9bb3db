//! DescribeTransactions, version 0.

use std::collections::HashSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionalId,
};

use super::state_name;
use crate::api::{Context, text, topics};
use crate::txn::Transaction;

pub(super) async fn handle(
    context: &Context,
    request: DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    // A transaction can have thousands of partitions, so one that is named twice is answered once.
    let mut seen = HashSet::new();
    let ids = request
        .transactional_ids
        .iter()
        .filter(|id| seen.insert(*id));
    DescribeTransactionsResponse::default()
        .with_transaction_states(ids.map(|id| describe(context, id)).collect())
}

fn describe(context: &Context, id: &TransactionalId) -> TransactionState {
    let answer = TransactionState::default().with_transactional_id(id.clone());
    match context.broker.transactions.describe(id) {
        None if id.is_empty() => answer.with_error_code(ResponseError::InvalidRequest.code()),
        None => answer.with_error_code(ResponseError::TransactionalIdNotFound.code()),
        Some(transaction) => answer
            .with_transaction_state(text(state_name(transaction.phase)))
            .with_transaction_timeout_ms(transaction.timeout_ms)
            .with_transaction_start_time_ms(transaction.started_ms.unwrap_or(-1))
            .with_producer_id(transaction.producer.id.into())
            .with_producer_epoch(transaction.producer.epoch)
            .with_topics(topics(context, &transaction)),
    }
}

fn topics(context: &Context, transaction: &Transaction) -> Vec<TopicData> {
    let keys: Vec<_> = transaction.partitions.iter().collect();
    let by_topic = keys.chunk_by(|(one, _), (other, _)| one == other);
    let mut topics: Vec<_> = by_topic
        .filter_map(|keys| {
            let topic = topics::by_id(context, keys[0].0).ok()?;
            let indexes = keys.iter().map(|(_, index)| *index).collect();
            Some(
                TopicData::default()
                    .with_topic(text(&topic.name).into())
                    .with_partitions(indexes),
            )
        })
        .collect();
    topics.sort_unstable_by(|one, other| one.topic.cmp(&other.topic));
    topics
}
