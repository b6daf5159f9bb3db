//! Heartbeat, of the classic protocol. v3 adds static members.

use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use super::{identity, result_code};
use crate::api::Context;

pub(super) async fn handle(context: &Context, request: HeartbeatRequest) -> HeartbeatResponse {
    let from = identity(
        &request.member_id,
        &request.group_instance_id,
        request.generation_id,
    );
    let result = context.broker.groups.heartbeat(&request.group_id, &from);
    HeartbeatResponse::default().with_error_code(result_code(&result))
}
