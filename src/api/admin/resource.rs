//! The things that have settings, as the config APIs name them.

use super::failure::Failure;
use crate::api::Context;

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
pub(super) const BROKER_LOGGER: i8 = 8;
pub(super) const CLIENT_METRICS: i8 = 16;
pub(super) const GROUP: i8 = 32;

/// A resource of a known type. A topic may still not exist.
pub(super) enum Target<'a> {
    Topic(&'a str),
    ThisBroker,
    /// The broker resource with the empty name: defaults for every broker of a cluster.
    ClusterDefault,
    Logger,
    ClientMetrics,
    Group,
}

impl<'a> Target<'a> {
    pub fn parse(context: &Context, resource_type: i8, name: &'a str) -> Result<Self, Failure> {
        match resource_type {
            TOPIC => Ok(Self::Topic(name)),
            BROKER if name.is_empty() => Ok(Self::ClusterDefault),
            BROKER => check_broker_id(context, name).map(|()| Self::ThisBroker),
            BROKER_LOGGER => check_broker_id(context, name).map(|()| Self::Logger),
            CLIENT_METRICS | GROUP if name.is_empty() => Err(Failure::invalid_request(
                "The name of a group or of a client metrics subscription must not be empty",
            )),
            CLIENT_METRICS => Ok(Self::ClientMetrics),
            GROUP => Ok(Self::Group),
            other => Err(Failure::invalid_request(format!(
                "Unknown resource type {other}"
            ))),
        }
    }
}

fn check_broker_id(context: &Context, name: &str) -> Result<(), Failure> {
    let us = context.listener.node_id.0;
    match name.parse::<i32>() {
        Ok(id) if id == us => Ok(()),
        Ok(id) => Err(format!(
            "Unexpected broker id, expected {us} or empty string, but received {id}"
        )),
        Err(_) => Err(format!("Broker id must be an integer, but it is: {name}")),
    }
    .map_err(Failure::invalid_request)
}
