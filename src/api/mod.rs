//! Kafka's APIs, one thin file each.
//!
//! A handler is `async fn handle(context: &Context, request: XRequest) -> XResponse`. Its family's
//! `mod.rs` lists it with [`api!`], and [`table`] chains the families. That one table drives
//! dispatch and ApiVersions, so nothing is advertised that is not served.
//!
//! Every request takes the same steps, so that no handler can forget one. [`Request`] checks the
//! login and starts to measure. The row decodes the body and checks its [`permission`]s. The handler
//! sees only the [`topics`] that those allow. Its answer can leave only in an [`envelope`], which
//! settles the connection's quotas and counts the errors.
//!
//! Strings and bytes in a request are slices of its frame: copy what outlives the handler.

mod admin;
mod budget;
mod codes;
mod context;
mod data;
mod envelope;
mod group;
mod header;
mod pace;
mod permission;
mod reader;
mod reply;
mod security;
mod table;
mod topics;
mod txn;

use kafka_protocol::protocol::StrBytes;

pub use budget::{Budget, Charge};
use codes::storage_error;
pub use context::{Context, Endpoint};
pub use data::FetchSessions;
pub use header::Request;
pub use reply::{Part, Reply};
pub use table::Api;
use table::api;

use crate::wire::DecodeError;

/// True counts inflate too: an empty name is two bytes sent and 72 decoded. This is enough for
/// a fetch of 100,000 topics.
const FIELDS_MAX: usize = 1_200_000;

/// Why a request gets no answer. Its connection is closed, as Kafka would close it.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("malformed request: {0}")]
    Malformed(String),
    #[error("{0}")]
    Unsupported(String),
    #[error("a request has more than {FIELDS_MAX} fields")]
    TooManyFields,
    #[error("its request waited while holding memory that others need (queued.max.request.bytes)")]
    CrowdedOut,
    #[error("the answer cannot be encoded: {0}")]
    Unencodable(String),
    #[error("{0}")]
    Denied(String),
}

impl From<DecodeError> for Refusal {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Malformed(reason) => Self::Malformed(reason),
            DecodeError::TooManyFields => Self::TooManyFields,
        }
    }
}

/// A copy of `value` as a protocol string.
fn text(value: impl AsRef<str>) -> StrBytes {
    StrBytes::from_string(value.as_ref().to_owned())
}
