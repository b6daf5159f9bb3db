//! The questions and answers of `groups`.

use serde::{Deserialize, Serialize};

use super::{MissedDelete, Omitted};

/// The answer of `GET /api/groups`, and with `?group=NAME` of that group alone.
#[derive(Debug, Deserialize, Serialize)]
pub struct GroupList {
    pub now_ms: i64,
    /// In the order of their names.
    pub groups: Vec<GroupReport>,
    /// These may name a group whose offsets have expired, and which `groups` lacks.
    pub missed_deletes: Vec<MissedDelete>,
    pub omitted: Omitted,
}

/// One who may describe only the cluster gets no members and no positions.
#[derive(Debug, Deserialize, Serialize)]
pub struct GroupReport {
    pub group: String,
    /// Kafka's word, such as `Empty`, `Stable` or `PreparingRebalance`.
    pub state: String,
    /// The rebalance protocol: `classic` or `consumer`.
    pub kind: String,
    /// Such as `consumer` or `connect`. It is empty for a group that only commits offsets.
    pub protocol_type: String,
    /// It counts those too that `members` leaves out for `http.max.listed.offsets`.
    pub member_count: Option<usize>,
    pub members: Vec<GroupMember>,
    /// The sum over its positions, listed or not.
    pub lag: Option<i64>,
    /// Each partition with a committed offset or a reader, in topics that the caller may describe.
    pub positions: Vec<GroupPosition>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct GroupPosition {
    pub topic: String,
    pub partition: i32,
    /// Null if the group has committed none.
    pub offset: Option<i64>,
    /// Null if the partition cannot be opened.
    pub end_offset: Option<i64>,
    /// In offsets. On a compacted topic fewer records than this may be left to read.
    pub lag: Option<i64>,
    /// The place in `members` of the one that reads it.
    pub member: Option<usize>,
}

/// The body of `POST /api/groups/delete`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GroupRequest {
    pub group: String,
}

/// The body of `POST /api/groups/reset`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ResetRequest {
    pub group: String,
    /// By default those in which it has offsets, or has missed a delete.
    #[serde(default)]
    pub topics: Vec<String>,
    /// Only this one, of each topic.
    pub partition: Option<i32>,
    #[serde(default)]
    pub to: ResetTarget,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ResetTarget {
    #[default]
    Earliest,
    Latest,
    /// Or the nearest one that the partition has.
    Offset(i64),
    /// The first record at or after this time, or else the end.
    TimeMs(i64),
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Reset {
    pub group: String,
    pub dry_run: bool,
    pub positions: Vec<ResetPosition>,
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct ResetPosition {
    pub topic: String,
    pub partition: i32,
    pub old_offset: Option<i64>,
    pub offset: i64,
    /// The group had missed a delete here, and this takes it off that list.
    pub clears_missed_delete: bool,
}
