//! AddOffsetsToTxn, versions 0 to 4.
//!
//! 2 adds PRODUCER_FENCED. Kafka needs the group's name to find its partition of the offsets topic.
//! We keep all groups in one log, so the name does not matter.

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};

use super::codes::result_code;
use super::producer;
use crate::api::Context;

pub(super) async fn handle(
    context: &Context,
    request: AddOffsetsToTxnRequest,
) -> AddOffsetsToTxnResponse {
    let producer = producer(request.producer_id, request.producer_epoch);
    let added = context
        .broker
        .transactions
        .add_offsets(&request.transactional_id, producer)
        .await;
    AddOffsetsToTxnResponse::default().with_error_code(result_code(added, context.version >= 2))
}
