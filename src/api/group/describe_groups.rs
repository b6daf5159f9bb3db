//! DescribeGroups, for classic groups.
//!
//! v3 adds the authorized operations; v4 instance ids. An unknown group is merely "Dead" until
//! v6, which makes it an error too.

use bytes::Bytes;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};

use super::{distinct, error_code, operations};
use crate::api::{Context, text};
use crate::group::ClassicDescription;

pub(super) async fn handle(
    context: &Context,
    request: DescribeGroupsRequest,
) -> DescribeGroupsResponse {
    let groups = distinct(request.groups).into_iter().map(|name| {
        let operations = operations(context, &name, request.include_authorized_operations);
        let dead = DescribedGroup::default().with_group_state(text("Dead"));
        let group = match context.broker.groups.describe_classic(&name) {
            Ok(group) => described(group).with_authorized_operations(operations),
            Err(_) if context.version < 6 => dead.with_authorized_operations(operations),
            Err(refusal) => dead
                .with_error_code(error_code(&refusal.error))
                .with_error_message(Some(text(refusal.message))),
        };
        group.with_group_id(name)
    });
    DescribeGroupsResponse::default().with_groups(groups.collect())
}

fn described(group: ClassicDescription) -> DescribedGroup {
    let members = group.members.into_iter().map(|member| {
        DescribedGroupMember::default()
            .with_member_id(text(member.member_id))
            .with_group_instance_id(member.instance_id.map(text))
            .with_client_id(text(member.client.id))
            .with_client_host(text(member.client.host))
            .with_member_metadata(Bytes::from_owner(member.metadata))
            .with_member_assignment(Bytes::from_owner(member.assignment))
    });
    DescribedGroup::default()
        .with_group_state(text(group.state))
        .with_protocol_type(text(group.protocol_type))
        .with_protocol_data(text(group.protocol))
        .with_members(members.collect())
}
