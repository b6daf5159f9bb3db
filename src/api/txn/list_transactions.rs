//! ListTransactions, versions 0 to 2.
//!
//! 1 filters by how long ago a transaction began, and 2 by a pattern for its id.

use std::collections::HashSet;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_transactions_response::TransactionState;
use kafka_protocol::messages::{ListTransactionsRequest, ListTransactionsResponse};

use super::state_name;
use crate::api::{Context, text};
use crate::broker::Broker;
use crate::pattern::name_pattern;
use crate::txn::Transaction;

/// Kafka's states. We are never in the last two, but they are not unknown.
const STATES: [&str; 8] = [
    "Empty",
    "Ongoing",
    "PrepareCommit",
    "PrepareAbort",
    "CompleteCommit",
    "CompleteAbort",
    "PrepareEpochFence",
    "Dead",
];

pub(super) async fn handle(
    context: &Context,
    request: ListTransactionsRequest,
) -> ListTransactionsResponse {
    // A pattern against every id can take too long for a thread that serves connections.
    let broker = Arc::clone(&context.broker);
    let listed = tokio::task::spawn_blocking(move || list(&broker, &request)).await;
    listed
        .unwrap_or(Err(ResponseError::CoordinatorNotAvailable))
        .unwrap_or_else(|error| ListTransactionsResponse::default().with_error_code(error.code()))
}

fn list(
    broker: &Broker,
    request: &ListTransactionsRequest,
) -> Result<ListTransactionsResponse, ResponseError> {
    let pattern = request
        .transactional_id_pattern
        .as_deref()
        .filter(|pattern| !pattern.is_empty());
    let pattern = pattern
        .map(|pattern| name_pattern(pattern).map_err(|_| ResponseError::InvalidRegularExpression))
        .transpose()?;
    let states: HashSet<&str> = request
        .state_filters
        .iter()
        .map(|state| state.as_str())
        .collect();
    let producer_ids: HashSet<i64> = request.producer_id_filters.iter().map(|id| id.0).collect();
    let wall_ms = broker.clock.wall_ms();
    let is_wanted = |id: &str, transaction: &Transaction| {
        // As in Kafka, an id that never began a transaction counts as very old.
        let age_ms = wall_ms - transaction.started_ms.unwrap_or(-1);
        (states.is_empty() || states.contains(state_name(transaction.phase)))
            && (producer_ids.is_empty() || producer_ids.contains(&transaction.producer.id))
            && (request.duration_filter < 0 || age_ms > request.duration_filter)
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(id))
    };

    let mut listed = broker.transactions.list();
    listed.retain(|(id, transaction)| is_wanted(id, transaction));
    listed.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    let listed = listed.iter().map(|(id, transaction)| {
        TransactionState::default()
            .with_transactional_id(text(id).into())
            .with_producer_id(transaction.producer.id.into())
            .with_transaction_state(text(state_name(transaction.phase)))
    });
    let mut unknown: Vec<_> = states
        .iter()
        .filter(|state| !STATES.contains(state))
        .map(text)
        .collect();
    unknown.sort_unstable();
    Ok(ListTransactionsResponse::default()
        .with_unknown_state_filters(unknown)
        .with_transaction_states(listed.collect()))
}
