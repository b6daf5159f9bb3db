//! Replica lists that clients choose. On one broker only one list is possible.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::BrokerId;

use super::failure::Failure;
use crate::api::Context;

pub(super) fn invalid_assignment(message: impl AsRef<str>) -> Failure {
    Failure::new(ResponseError::InvalidReplicaAssignment, message)
}

/// Checks that `replicas` is this broker, once.
pub(super) fn check(context: &Context, replicas: &[BrokerId]) -> Result<(), Failure> {
    let us = context.listener.node_id;
    let fault = match replicas.iter().find(|replica| **replica != us) {
        Some(other) => format!("broker {}, but no such broker is registered", other.0),
        None if replicas.is_empty() => "an empty replica list".to_owned(),
        None if replicas.len() > 1 => format!("the broker {} more than once", us.0),
        None => return Ok(()),
    };
    Err(invalid_assignment(format!(
        "The manual partition assignment includes {fault}."
    )))
}
