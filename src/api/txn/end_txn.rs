//! EndTxn, versions 0 to 4.
//!
//! 2 adds PRODUCER_FENCED. 5 belongs to version 2 of the transaction protocol.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};

use super::codes::result_code;
use super::producer;
use crate::api::Context;

pub(super) async fn handle(context: &Context, request: EndTxnRequest) -> EndTxnResponse {
    let producer = producer(request.producer_id, request.producer_epoch);
    let transactions = &context.broker.transactions;
    let ended = transactions
        .end(&request.transactional_id, producer, request.committed)
        .await;
    EndTxnResponse::default().with_error_code(result_code(ended, context.version >= 2))
}
