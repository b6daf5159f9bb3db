//! LeaveGroup. v3 removes several members at once, by member id or instance id.

use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::{error_code, owned, result_code};
use crate::api::Context;
use crate::group::Leaver;

pub(super) async fn handle(context: &Context, request: LeaveGroupRequest) -> LeaveGroupResponse {
    let is_single = context.version < 3;
    let members = match is_single {
        true => vec![MemberIdentity::default().with_member_id(request.member_id)],
        false => request.members,
    };
    let leaver = |member: &MemberIdentity| Leaver {
        member_id: member.member_id.to_string(),
        instance_id: owned(&member.group_instance_id),
    };
    let leavers: Vec<_> = members.iter().map(leaver).collect();
    let response = LeaveGroupResponse::default();
    let results = match context
        .broker
        .groups
        .leave(&request.group_id, &leavers)
        .await
    {
        Ok(results) => results,
        Err(error) => return response.with_error_code(error_code(&error)),
    };
    if is_single {
        return response.with_error_code(results.first().map_or(0, result_code));
    }
    let members = members.into_iter().zip(results).map(|(member, result)| {
        MemberResponse::default()
            .with_member_id(member.member_id)
            .with_group_instance_id(member.group_instance_id)
            .with_error_code(result_code(&result))
    });
    response.with_members(members.collect())
}
