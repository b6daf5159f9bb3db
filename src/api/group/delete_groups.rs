//! DeleteGroups. It also clears the groups' missed deletes.

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};

use super::{distinct, result_code};
use crate::api::Context;

pub(super) async fn handle(
    context: &Context,
    request: DeleteGroupsRequest,
) -> DeleteGroupsResponse {
    let groups = distinct(request.groups_names);
    let names: Vec<_> = groups.iter().map(|group| group.as_str()).collect();
    let admin = context.broker.admin(&context.caller);
    let results = admin.delete_groups(&names).await;
    let results = groups.into_iter().zip(results).map(|(group, result)| {
        DeletableGroupResult::default()
            .with_group_id(group)
            .with_error_code(result_code(&result))
    });
    DeleteGroupsResponse::default().with_results(results.collect())
}
