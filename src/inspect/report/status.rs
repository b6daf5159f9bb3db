//! The answer of `status`.

use serde::{Deserialize, Serialize};

use super::{Health, Identity};
use crate::inspect::text::Encoding;
use crate::store::BucketStatus;

#[derive(Debug, Deserialize, Serialize)]
pub struct Status {
    #[serde(flatten)]
    pub broker: Identity,
    pub version: String,
    pub now_ms: i64,
    pub health: Health,
    /// A sentence for each promise that a setting or a file turns off.
    #[serde(default)]
    pub promises_off: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<BucketStatus>,
    pub topics: Vec<TopicStatus>,
    pub groups: Vec<GroupStatus>,
    pub overdue: Vec<Overdue>,
    pub missed_deletes: Vec<MissedDelete>,
    #[serde(default)]
    pub omitted: Omitted,
    /// Present when one topic was asked for.
    #[serde(flatten)]
    pub strays: Option<Strays>,
}

/// How many entries the lists leave out, for `http.max.listed.offsets`.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Omitted {
    pub groups: usize,
    /// Of the groups that are listed.
    pub positions: usize,
    pub missed_deletes: usize,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct TopicStatus {
    pub topic: String,
    pub cleanup_policy: String,
    pub compacted: bool,
    pub delete_retention_ms: i64,
    pub max_compaction_lag_ms: Option<i64>,
    pub tombstone_hold_max_ms: i64,
    pub partition_count: usize,
    pub size_bytes: u64,
    /// How much of that is only in the bucket.
    #[serde(default)]
    pub remote_bytes: u64,
    /// As of each partition's last pass. `None` unless every partition has a count.
    pub live_keys: Option<u64>,
    /// Those stored now, whether or not a pass has met them.
    pub tombstones: u64,
    pub next_deadline: Option<Deadline>,
    /// Present when one topic was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<PartitionReport>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Deadline {
    pub kind: DeadlineKind,
    pub at_ms: i64,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeadlineKind {
    /// Overwritten and deleted values leave the disk.
    Erase,
    /// Tombstones leave the disk.
    Purge,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct PartitionReport {
    pub partition: i32,
    pub start_offset: i64,
    pub end_offset: i64,
    pub size_bytes: u64,
    /// How much of that is only in the bucket.
    #[serde(default)]
    pub remote_bytes: u64,
    pub live_keys: Option<u64>,
    pub tombstones: u64,
    pub last_pass_ms: Option<i64>,
    pub erase_due_ms: Option<i64>,
    pub purge_due_ms: Option<i64>,
    /// When the oldest write that still waits for its erasing pass arrived.
    pub unerased_since_ms: Option<i64>,
    pub overdue_since_ms: Option<i64>,
    /// What stands in the way of cleaning, whether or not a deadline has passed yet.
    pub waits_for: Vec<String>,
    /// The groups for which tombstones are kept past their retention: the first 100, and how many.
    pub held_for: Vec<String>,
    #[serde(default)]
    pub holders: usize,
    /// Why the partition cannot be read or cleaned.
    pub failure: Option<String>,
    pub cleaning: bool,
    pub segments: Vec<SegmentReport>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct SegmentReport {
    pub base_offset: i64,
    pub end_offset: i64,
    pub size_bytes: u64,
    pub state: SegmentKind,
    pub tombstones: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SegmentKind {
    Clean,
    Dirty,
    Active,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Overdue {
    pub topic: String,
    pub partition: i32,
    pub since_ms: i64,
    pub reason: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct GroupStatus {
    pub group: String,
    pub members: usize,
    pub lag: i64,
    pub positions: Vec<Position>,
    /// For the metrics, which give these even where the positions are left out.
    #[serde(skip)]
    pub totals: Vec<TopicTotal>,
}

/// The sums of a group's positions in one topic.
#[derive(Debug)]
pub struct TopicTotal {
    pub topic: String,
    pub offset: i64,
    pub lag: i64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Position {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    /// In offsets. On a compacted topic fewer records than this may be left to read.
    pub lag: i64,
}

/// A tombstone was removed before this group had read it.
#[derive(Debug, Deserialize, Serialize)]
pub struct MissedDelete {
    pub group: String,
    pub topic: String,
    pub partition: i32,
    pub at_ms: i64,
    pub cure: String,
}

/// Sampled tombstones whose key is live in another partition.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Strays {
    pub stray_tombstones: u64,
    pub sampled_tombstones: u64,
    pub stray_examples: Vec<Stray>,
    pub stray_cure: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Stray {
    pub key: String,
    pub key_encoding: Encoding,
    pub tombstone_partition: i32,
    pub live_partition: i32,
}

/// The last records of a partition, for the page to draw.
#[derive(Debug, Serialize)]
pub struct Tail {
    pub first_offset: i64,
    pub end_offset: i64,
    pub records: Vec<TailRecord>,
}

/// Key and value are cut short and escaped.
#[derive(Debug, Serialize)]
pub struct TailRecord {
    pub offset: i64,
    pub key: Option<String>,
    pub value: Option<String>,
    pub role: Role,
}

/// What a stored record means for its key.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The key's last word, and a value.
    Live,
    /// The key's last word, and a delete.
    Tombstone,
    /// A later record has the same key.
    Superseded,
    Aborted,
    /// In a transaction that is still open.
    Uncommitted,
    /// Before the partition's start offset, in a file that has yet to go.
    Expired,
    /// The end of a transaction. It has no key.
    Marker,
}
