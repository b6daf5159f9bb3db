//! DescribeCluster, 0 to 2. Version 1 can ask for controllers, and 2 for fenced brokers.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};

use super::failure::Failure;
use crate::api::{Context, text};
use crate::auth::acl::{CLUSTER, Operation, ResourceType};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub(super) async fn handle(
    context: &Context,
    request: DescribeClusterRequest,
) -> DescribeClusterResponse {
    let mut response = DescribeClusterResponse::default();
    if let Err(failure) = check_endpoint_type(request.endpoint_type) {
        return response
            .with_error_code(failure.code)
            .with_error_message(failure.message);
    }
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = cluster_operations(context);
    }
    let listener = &context.listener;
    let us = DescribeClusterBroker::default()
        .with_broker_id(listener.node_id)
        .with_host(listener.host.clone())
        .with_port(listener.port)
        .with_rack(context.broker.config.node.rack.as_ref().map(text));
    response
        .with_cluster_id(text(context.broker.store.cluster_id()))
        .with_controller_id(listener.node_id)
        .with_brokers(vec![us])
}

/// Only one who may describe the cluster is told what else it may do to it.
pub(in crate::api) fn cluster_operations(context: &Context) -> i32 {
    match context.caller.may_cluster(Operation::Describe) {
        true => context.caller.operations(ResourceType::Cluster, CLUSTER),
        false => 0,
    }
}

fn check_endpoint_type(endpoint_type: i8) -> Result<(), Failure> {
    match endpoint_type {
        BROKERS => Ok(()),
        CONTROLLERS => Err(Failure::new(
            ResponseError::MismatchedEndpointType,
            "The request was sent to an endpoint of type BROKER, but we wanted an endpoint of type \
             CONTROLLER",
        )),
        other => Err(Failure::new(
            ResponseError::UnsupportedEndpointType,
            format!("Unsupported endpoint type {other}"),
        )),
    }
}
