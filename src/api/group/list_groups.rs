//! ListGroups. v4 adds the state and a filter on it, v5 the same for the type.

use std::collections::HashSet;

use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{ListGroupsRequest, ListGroupsResponse};
use kafka_protocol::protocol::StrBytes;

use crate::api::{Context, text};

pub(super) async fn handle(context: &Context, request: ListGroupsRequest) -> ListGroupsResponse {
    let (wants_state, wants_kind) = (
        filter(&request.states_filter),
        filter(&request.types_filter),
    );
    let groups = context.broker.groups.list().into_iter();
    let groups = groups.filter(|group| wants_state(group.state) && wants_kind(group.kind));
    let groups = groups.map(|group| {
        ListedGroup::default()
            .with_group_id(text(group.name).into())
            .with_protocol_type(text(group.protocol_type))
            .with_group_state(text(group.state))
            .with_group_type(text(group.kind))
    });
    ListGroupsResponse::default().with_groups(groups.collect())
}

/// Ignores case. An empty filter passes everything.
fn filter(names: &[StrBytes]) -> impl Fn(&str) -> bool {
    let names: HashSet<_> = names
        .iter()
        .map(|name| name.trim().to_lowercase())
        .collect();
    move |name| names.is_empty() || names.contains(&name.to_lowercase())
}
