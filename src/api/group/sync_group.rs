//! SyncGroup. It is answered when the leader's assignment is on disk.
//!
//! v3 adds static members; v5 has both sides name the protocol.

use bytes::Bytes;
use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};

use super::{error_code, identity, owned};
use crate::api::{Context, text};
use crate::group::{GroupError, SyncRequest};

pub(super) async fn handle(context: &Context, request: SyncGroupRequest) -> SyncGroupResponse {
    let group = request.group_id.to_string();
    let sync = to_sync(request);
    let synced =
        match context.version >= 5 && (sync.protocol_type.is_none() || sync.protocol.is_none()) {
            true => Err(GroupError::InconsistentProtocol),
            false => context.broker.groups.sync(&group, sync).await,
        };
    match synced {
        Ok(synced) => SyncGroupResponse::default()
            .with_protocol_type(Some(text(synced.protocol_type)))
            .with_protocol_name(Some(text(synced.protocol)))
            .with_assignment(Bytes::from_owner(synced.assignment)),
        Err(error) => SyncGroupResponse::default().with_error_code(error_code(&error)),
    }
}

/// Takes the request, so that its frame is let go of before the wait.
fn to_sync(request: SyncGroupRequest) -> SyncRequest {
    let assignments = request.assignments.iter();
    SyncRequest {
        member: identity(
            &request.member_id,
            &request.group_instance_id,
            request.generation_id,
        ),
        protocol_type: owned(&request.protocol_type),
        protocol: owned(&request.protocol_name),
        assignments: assignments
            .map(|it| (it.member_id.to_string(), it.assignment[..].into()))
            .collect(),
    }
}
