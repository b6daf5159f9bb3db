//! ListConfigResources, 0 and 1. Version 0 lists only subscriptions to client metrics, of which
//! there are none. Version 1 lists resources of the types asked for, or of all types.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};

use super::resource::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use crate::api::{Context, text, topics};

const TYPES: [i8; 5] = [TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP];

pub(super) async fn handle(
    context: &Context,
    request: ListConfigResourcesRequest,
) -> ListConfigResourcesResponse {
    let response = ListConfigResourcesResponse::default();
    let asked = request.resource_types;
    if context.version == 0 {
        return response;
    }
    if !asked.iter().all(|asked| TYPES.contains(asked)) {
        return response.with_error_code(ResponseError::UnsupportedVersion.code());
    }
    let is_asked = |resource_type: &i8| asked.is_empty() || asked.contains(resource_type);
    let resource = |resource_type, name: &str| {
        ConfigResource::default()
            .with_resource_type(resource_type)
            .with_resource_name(text(name))
    };
    let node = context.listener.node_id.0.to_string();
    let of_node = [BROKER_LOGGER, BROKER].into_iter().filter(is_asked);
    let mut resources = Vec::from_iter(of_node.map(|it| resource(it, &node)));
    if is_asked(&TOPIC) {
        let topics = topics::all(context);
        resources.extend(topics.iter().map(|topic| resource(TOPIC, &topic.name)));
    }
    response.with_config_resources(resources)
}
