//! JoinGroup. It is answered when the whole group has joined.
//!
//! v1 adds the rebalance timeout; from v4 a new member takes its id first; v5 adds static members;
//! v7 echoes the protocol type; from v9 a returning static leader may skip the assignment.

use bytes::Bytes;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};

use super::{client, error_code, owned, sight};
use crate::api::{Context, text};
use crate::group::{GroupError, Join, Joined, Protocol};

pub(super) async fn handle(context: &Context, request: JoinGroupRequest) -> JoinGroupResponse {
    let (group, member_id) = (request.group_id.to_string(), request.member_id.to_string());
    let join = to_join(context, request);
    match context.broker.groups.join(&group, join).await {
        Ok(joined) => response(joined),
        Err(error) => {
            let member_id = match &error {
                GroupError::MemberIdRequired(id) => id,
                GroupError::LimitReached(_) => "",
                _ => &member_id,
            };
            JoinGroupResponse::default()
                .with_error_code(error_code(&error))
                .with_protocol_name((context.version < 7).then(|| text("")))
                .with_member_id(text(member_id))
        }
    }
}

/// Takes the request, so that its frame is let go of before the long wait.
fn to_join(context: &Context, request: JoinGroupRequest) -> Join {
    let protocols = request.protocols.iter().map(|protocol| Protocol {
        name: protocol.name.to_string(),
        metadata: protocol.metadata[..].into(),
    });
    Join {
        member_id: request.member_id.to_string(),
        instance_id: owned(&request.group_instance_id),
        client: client(context),
        sight: sight(context),
        session_timeout_ms: request.session_timeout_ms,
        rebalance_timeout_ms: match context.version {
            0 => request.session_timeout_ms,
            _ => request.rebalance_timeout_ms,
        },
        protocol_type: request.protocol_type.to_string(),
        protocols: protocols.collect(),
        takes_id_first: context.version >= 4,
        can_skip_assignment: context.version >= 9,
    }
}

fn response(joined: Joined) -> JoinGroupResponse {
    let members = joined.members.into_iter().map(|member| {
        JoinGroupResponseMember::default()
            .with_member_id(text(member.member_id))
            .with_group_instance_id(member.instance_id.map(text))
            .with_metadata(Bytes::from_owner(member.metadata))
    });
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type(Some(text(joined.protocol_type)))
        .with_protocol_name(Some(text(joined.protocol)))
        .with_leader(text(joined.leader))
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(text(joined.member_id))
        .with_members(members.collect())
}
