//! Kafka's APIs, one thin file each.
//!
//! A handler is `async fn handle(context: &Context, request: XRequest) -> XResponse`. Its family's
//! `mod.rs` lists it with [`api!`], and [`table`] chains the families. That one table drives
//! dispatch and ApiVersions, so nothing is advertised that is not served.
//!
//! Strings and bytes in a request are slices of its frame: copy what outlives the handler.

mod admin;
mod bounded;
mod budget;
mod codes;
mod context;
mod data;
mod group;
mod header;
mod reader;
mod reply;
mod security;
mod table;
mod txn;

use kafka_protocol::protocol::StrBytes;

pub use budget::{Budget, Charge};
use codes::storage_error;
pub use context::{Context, Endpoint};
pub use header::Request;
pub use reply::{Part, Reply};
pub use table::Api;
use table::api;

/// There are no ACLs, so these list every operation that Kafka defines for the resource, as bits:
/// read 3, write 4, create 5, delete 6, alter 7, describe 8, cluster action 9, describe configs 10,
/// alter configs 11, idempotent write 12.
const TOPIC_OPERATIONS: i32 = 0b0_1101_1111_1000;
const CLUSTER_OPERATIONS: i32 = 0b1_1111_1010_0000;

/// Why a request gets no answer. Its connection is closed, as Kafka would close it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("malformed request: {0}")]
    Malformed(String),
    #[error("API {key} at version {version} is not served")]
    Unsupported { key: i16, version: i16 },
    #[error("a request has more than {} fields", bounded::FIELDS_MAX)]
    TooManyFields,
    #[error("its request waited while holding memory that others need (queued.max.request.bytes)")]
    CrowdedOut,
    #[error("the answer cannot be encoded: {0}")]
    Unencodable(String),
    #[error("{0}")]
    Denied(String),
}

/// A copy of `value` as a protocol string.
fn text(value: impl AsRef<str>) -> StrBytes {
    StrBytes::from_string(value.as_ref().to_owned())
}
