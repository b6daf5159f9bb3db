//! InitProducerId, versions 0 to 5.
//!
//! 3 lets a producer name itself and ask for its next epoch. 4 adds PRODUCER_FENCED.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::codes::error_code;
use super::producer;
use crate::api::Context;
use crate::txn::Producer;

const NO_PRODUCER: Producer = Producer { id: -1, epoch: -1 };

pub(super) async fn handle(
    context: &Context,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let (producer, error_code) = match start(context, &request).await {
        Ok(producer) => (producer, 0),
        Err(code) => (NO_PRODUCER, code),
    };
    InitProducerIdResponse::default()
        .with_error_code(error_code)
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.epoch)
}

async fn start(context: &Context, request: &InitProducerIdRequest) -> Result<Producer, i16> {
    let claimed = match producer(request.producer_id, request.producer_epoch) {
        NO_PRODUCER => None,
        Producer { id: -1, .. } | Producer { epoch: -1, .. } => {
            return Err(ResponseError::InvalidRequest.code());
        }
        claimed => Some(claimed),
    };
    let transactions = &context.broker.transactions;
    match &request.transactional_id {
        Some(id) => {
            transactions
                .start_producer(id, request.transaction_timeout_ms, claimed)
                .await
        }
        // A producer that is only idempotent gets a new id each time, whatever it was before.
        None => transactions.new_producer().await,
    }
    .map_err(|error| error_code(error, context.version >= 4))
}
