//! EndTxn, versions 0 to 5.
//!
//! 2 adds PRODUCER_FENCED. 5 raises the producer's epoch, and answers with the new one.

use kafka_protocol::messages::{EndTxnRequest, EndTxnResponse};

use super::codes::{error_code, result_code};
use super::producer;
use crate::api::Context;

const RENEWING_VERSION: i16 = 5;

pub(super) async fn handle(context: &Context, request: EndTxnRequest) -> EndTxnResponse {
    let producer = producer(request.producer_id, request.producer_epoch);
    let (id, commit) = (&request.transactional_id, request.committed);
    let (transactions, response) = (&context.broker.transactions, EndTxnResponse::default());
    if context.version < RENEWING_VERSION {
        let ended = transactions.end(id, producer, commit).await;
        return response.with_error_code(result_code(ended, context.version >= 2));
    }
    match transactions.end_and_renew(id, producer, commit).await {
        Ok(next) => response
            .with_producer_id(next.id.into())
            .with_producer_epoch(next.epoch),
        Err(error) => response.with_error_code(error_code(error, true)),
    }
}
