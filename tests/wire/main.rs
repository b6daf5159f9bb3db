//! The server and the data APIs, on the wire: good requests, bad ones, limits and security.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod fetch;
mod limits;
mod listeners;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod memory;
mod metadata;
mod offsets;
mod produce;
mod samples;
mod security;
mod sessions;
mod versions;

use kafka_protocol::messages::ApiVersionsRequest;

use support::{Broker, Client};

/// Fails unless the broker still answers a new connection, and has not panicked on the way.
#[track_caller]
fn assert_serves(broker: &Broker) {
    assert!(answers(&mut broker.client()));
    assert!(!broker.log().contains("panicked"), "{}", broker.log());
}

fn answers<S: std::io::Read + std::io::Write>(client: &mut Client<S>) -> bool {
    client.try_call(0, &ApiVersionsRequest::default()).is_ok()
}
