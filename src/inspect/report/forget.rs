//! The questions and answers of `find`, `forget` and `receipts`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Identity, Role, Searched};
use crate::inspect::text::Encoding;

/// It has no `Debug`, so that no selector can reach a log.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchRequest {
    /// A record matches if any of them does.
    pub selectors: Vec<SelectorRequest>,
    /// A regular expression for whole names.
    pub topics: Option<String>,
    /// Near matches count as matches.
    pub partial: bool,
    /// The client's own name for the job, to follow it and to cancel it by.
    pub job: Option<String>,
    /// For `find`: how many matches to list.
    pub limit: Option<usize>,
    /// These three are for the receipt of `forget`.
    pub reason: Option<String>,
    pub requested_by: Option<String>,
    /// Rows of a CSV file that gave no selector.
    pub skipped_rows: Vec<u64>,
}

/// One of `text`, `field` and `key`.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SelectorRequest {
    pub text: Option<String>,
    /// `PATH=VALUE`.
    pub field: Option<String>,
    pub key: Option<String>,
    pub key_encoding: Encoding,
    /// The row of a CSV file that it came from.
    pub row: Option<u64>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub broker: Identity,
    #[serde(flatten)]
    pub tally: Tally,
    /// The topics that have a match, a near one or a record that was not judged.
    pub topics: Vec<TopicFound>,
    pub matches: Vec<Match>,
    pub matches_omitted: u64,
    pub near_matches: Vec<Match>,
    pub near_matches_omitted: u64,
    /// The records that may or may not match.
    pub unjudged: Vec<Match>,
    pub unjudged_omitted: u64,
    /// The first committed offsets whose metadata matches.
    pub offset_metadata: Vec<OffsetMetadata>,
    /// Why there may be matches that were not found.
    pub doubts: Vec<String>,
}

/// What a search found before anything was changed.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Tally {
    pub matching_records: u64,
    pub near_records: u64,
    /// Records with a part that could not be decoded, and was searched as bytes.
    pub bytes_only_records: u64,
    /// Records of which it could not be told whether they match.
    pub unjudged_records: u64,
    /// Committed offsets whose metadata matches, or did in a record that is still stored.
    pub matching_offset_metadata: u64,
    /// The paths that led to a value in no record. They may be misspelt.
    pub fields_not_seen: Vec<String>,
    pub rows: Vec<Row>,
    pub searched: Searched,
}

/// A row of a CSV file. A record counts once for each of the row's selectors that it matches.
#[derive(Debug, Deserialize, Serialize)]
pub struct Row {
    pub row: u64,
    pub matches: u64,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct TopicFound {
    pub topic: String,
    pub matches: u64,
    pub near_matches: u64,
    /// The keys whose current value matches. `forget` deletes these, with all their values.
    pub keys_to_delete: u64,
    /// The matches that are tombstones with no headers. `forget` leaves these to their retention.
    pub bare_tombstones: u64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Match {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: i64,
    pub key: Option<String>,
    pub key_encoding: Option<Encoding>,
    /// Of a match. On a topic that is not compacted, no record is superseded.
    pub role: Option<Role>,
    /// Any of `key`, `value` and `header`.
    pub found_in: Vec<String>,
    pub row: Option<u64>,
    /// Of a near match: the longer word that was found.
    pub near: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct OffsetMetadata {
    pub group: String,
    pub topic: Option<String>,
    pub partition: i32,
}

/// What one `forget` or `erase` did. It holds no selector, key or value. Signing adds `number`,
/// `previous_sha256`, `public_key` and `signature`.
#[derive(Debug, Deserialize, Serialize)]
pub struct Receipt {
    pub id: Uuid,
    pub command: String,
    #[serde(flatten)]
    pub broker: Identity,
    /// Nothing below the end offsets matches any more, but for the keys of tombstones.
    pub complete: bool,
    pub cancelled: bool,
    /// Why it is not complete.
    pub reasons: Vec<String>,
    pub started_at_ms: i64,
    pub at_ms: i64,
    pub time: String,
    /// What the client says of itself, and where it connected from.
    pub requested_by: Option<String>,
    pub requested_from: String,
    /// The user whose rights the job had, if ACLs are on and it did not have the token.
    #[serde(default)]
    pub user: Option<String>,
    pub reason: Option<String>,
    pub selectors: Vec<SelectorDigest>,
    pub partial: bool,
    pub skipped_rows: Vec<u64>,
    #[serde(flatten)]
    pub tally: Tally,
    /// Every topic that it covers.
    pub topics: Vec<TopicForgotten>,
    /// The topics that it would cover, had the user the right. It may describe these.
    #[serde(default)]
    pub topics_not_searched: Vec<String>,
    /// Whether ACLs bound the user. They then bind `receipts apply` too.
    #[serde(default)]
    pub limited_by_acls: bool,
    pub groups_yet_to_read: Vec<UnreadIn>,
    pub groups_omitted: u64,
    /// When the last tombstone goes whose own key matches.
    pub key_goes_at_ms: Option<i64>,
    /// The same in a sentence, if there is such a tombstone.
    pub key_fate: Option<String>,
    pub cannot_reach: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct SelectorDigest {
    pub kind: String,
    /// The same selector gives the same one in every receipt of this data directory.
    pub keyed_hash: String,
    pub row: Option<u64>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct TopicForgotten {
    pub topic: String,
    /// One for each partition. The records from there on came after the job began.
    pub end_offsets: Vec<i64>,
    pub matches: u64,
    /// With the older values of deleted keys, whether they match or not.
    pub records_removed: u64,
    pub tombstones_written: u64,
    /// Matches that should have gone, and have not.
    pub matches_left: u64,
}

/// A group that has not passed a tombstone.
#[derive(Debug, Deserialize, Serialize)]
pub struct UnreadIn {
    pub group: String,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// A page of receipts, oldest first.
#[derive(Debug, Deserialize, Serialize)]
pub struct ReceiptList {
    pub public_key: String,
    pub receipts: Vec<Value>,
    /// If there are more, ask again with this as `after`.
    pub next_after: Option<u64>,
    pub running: Vec<RunningJob>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct RunningJob {
    pub id: Uuid,
    pub job: Option<String>,
    pub command: String,
    pub done_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct JobRequest {
    /// The job's id, or the client's name for it.
    pub job: String,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ApplyRequest {
    /// An absolute path on the broker's machine.
    pub directory: String,
    #[serde(default)]
    pub job: Option<String>,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Applied {
    pub directory: String,
    pub complete: bool,
    pub reasons: Vec<String>,
    pub receipts_applied: u64,
    /// Receipts of jobs that were cancelled. They are copied, and not repeated.
    pub receipts_cancelled: u64,
    pub records_removed: u64,
    pub tombstones_written: u64,
    pub offset_metadata_cleared: u64,
}

/// What `receipts verify` makes of a file.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Verified {
    pub valid: bool,
    pub reasons: Vec<String>,
    pub receipts: u64,
    /// Above 1 if there are older ones.
    pub first_number: Option<u64>,
    /// How many of them say that their job is not complete.
    pub incomplete: u64,
    pub public_key: Option<String>,
}
