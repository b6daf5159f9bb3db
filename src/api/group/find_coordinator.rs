//! FindCoordinator. The answer is always this broker, at the address that the client used.
//!
//! v1 adds the key type and an error message; v4 asks for several keys; v6 adds share groups.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};

use crate::api::{Context, text};

const GROUP_KEY: i8 = 0;
pub(super) const TRANSACTION_KEY: i8 = 1;
pub(super) const KEYS_VERSION: i16 = 4;

pub(super) async fn handle(
    context: &Context,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    if request.key_type == GROUP_KEY {
        context.broker.groups.offsets_topic.list_from_now();
    }
    let found = find(context, request.key_type);
    if context.version >= KEYS_VERSION {
        let keys = request.coordinator_keys.into_iter();
        let coordinators = keys.map(|key| found.clone().with_key(key));
        return FindCoordinatorResponse::default().with_coordinators(coordinators.collect());
    }
    // The single form spells out even the lack of an error.
    let message = if found.error_code == 0 {
        Some(text("NONE"))
    } else {
        found.error_message
    };
    FindCoordinatorResponse::default()
        .with_error_code(found.error_code)
        .with_error_message(message)
        .with_node_id(found.node_id)
        .with_host(found.host)
        .with_port(found.port)
}

fn find(context: &Context, key_type: i8) -> Coordinator {
    let listener = &context.listener;
    match key_type {
        GROUP_KEY | TRANSACTION_KEY => Coordinator::default()
            .with_node_id(listener.node_id)
            .with_host(listener.host.clone())
            .with_port(listener.port),
        _ => Coordinator::default()
            .with_error_code(ResponseError::InvalidRequest.code())
            .with_error_message(Some(text(
                "Only groups and transactions have coordinators.",
            )))
            .with_node_id(BrokerId(-1))
            .with_port(-1),
    }
}
