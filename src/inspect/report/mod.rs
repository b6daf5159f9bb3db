//! The questions and answers of the HTTP port, as plain data.
//!
//! Field names are the JSON that users' scripts read, so they only ever grow. Times are
//! milliseconds since the Unix epoch, on the broker's clock.

mod clients;
mod forget;
mod groups;
mod key;
mod records;
mod status;
mod topics;
mod write;

use serde::{Deserialize, Serialize};

pub use self::clients::*;
pub use self::forget::*;
pub use self::groups::*;
pub use self::key::*;
pub use self::records::*;
pub use self::status::*;
pub use self::topics::*;
pub use self::write::*;

/// Which broker answered. A command that reached the wrong one shows it by this.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Identity {
    pub cluster_id: String,
    pub data_dir: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Health {
    pub state: HealthState,
    pub ready: bool,
    pub reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HealthState {
    Ready,
    /// Serving, but a promise is not being kept.
    Degraded,
    NotReady,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct TopicRequest {
    pub topic: String,
}

/// What a forced pass over every partition of a topic did.
#[derive(Debug, Deserialize, Serialize)]
pub struct Compaction {
    #[serde(flatten)]
    pub broker: Identity,
    pub topic: String,
    pub done: bool,
    /// Why it is not done.
    pub reasons: Vec<String>,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub bytes_freed: u64,
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// Tombstones whose retention is not over, or that are held for a group.
    pub tombstones_kept: u64,
    pub elapsed_ms: i64,
}

/// How far the forced pass over a topic has come. Both are 0 when none runs.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Progress {
    pub done_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct BackupRequest {
    /// An absolute path on the broker's machine.
    pub directory: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Backup {
    #[serde(flatten)]
    pub broker: Identity,
    pub directory: String,
    /// Partitions and internal logs that hold data.
    pub logs: u64,
    pub bytes: u64,
    /// Topics that were deleted while it ran. The copy does not have them.
    #[serde(default)]
    pub deleted_topics: Vec<String>,
    pub at_ms: i64,
    pub elapsed_ms: i64,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ClockRequest {
    pub by_ms: u64,
}

/// The broker's time, after a move of its clock.
#[derive(Debug, Deserialize, Serialize)]
pub struct ClockMoved {
    pub now_ms: i64,
}

/// The body of every refusal and error.
#[derive(Debug, Deserialize, Serialize)]
pub struct Failure {
    pub error: String,
}
