//! The question about one key, and the answers of `get`, `explain` and `erase`.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Identity, Role};
use crate::inspect::text::Encoding;

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    pub topic: String,
    pub key: String,
    #[serde(default)]
    pub key_encoding: Encoding,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyState {
    /// Some partition's last word for the key is a value.
    Live,
    /// Every last word is a tombstone.
    Deleted,
    /// Never written, or deleted and purged.
    Absent,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Lookup {
    pub state: KeyState,
    pub value: Option<String>,
    pub value_encoding: Option<Encoding>,
    pub partition: Option<i32>,
    pub offset: Option<i64>,
    pub timestamp_ms: Option<i64>,
    #[serde(flatten)]
    pub headers: HeaderList,
    /// The key's last word in each other partition that has one.
    pub elsewhere: Vec<Elsewhere>,
}

/// A record's headers, in order. Names can repeat.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct HeaderList {
    pub headers: Vec<HeaderReport>,
    /// Those that are too many or too large to list.
    pub headers_omitted: usize,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct HeaderReport {
    pub name: String,
    pub name_encoding: Encoding,
    /// `None` for a null value. `explain` gives only its start.
    pub value: Option<String>,
    pub value_encoding: Option<Encoding>,
    pub value_bytes: Option<usize>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Elsewhere {
    pub state: KeyState,
    pub partition: i32,
    pub offset: i64,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Explanation {
    pub topic: String,
    pub state: KeyState,
    pub summary: String,
    pub now_ms: i64,
    /// By partition, then oldest first.
    pub versions: Vec<VersionReport>,
    /// Older versions that are stored but too many to list.
    pub versions_omitted: u64,
    pub mistakes: Vec<Mistake>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct VersionReport {
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: i64,
    pub role: Role,
    /// The start of the value. `None` for a tombstone.
    pub value: Option<String>,
    pub value_encoding: Option<Encoding>,
    pub value_bytes: Option<usize>,
    #[serde(flatten)]
    pub headers: HeaderList,
    /// When it leaves the disk, if a time is set.
    pub goes_at_ms: Option<i64>,
    /// When it goes or what it waits for, in a sentence.
    pub fate: String,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Mistake {
    pub kind: MistakeKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MistakeKind {
    NotCompacted,
    NullText,
    EmptyValue,
    StrayTombstone,
    SeveralPartitions,
}

/// What `erase` did, and what it found afterwards. But for `similar_keys` it holds no key and no
/// value, so that it can be filed.
#[derive(Debug, Deserialize, Serialize)]
pub struct Erased {
    /// Of the signed receipt that the broker keeps.
    #[serde(default)]
    pub id: Option<Uuid>,
    #[serde(flatten)]
    pub broker: Identity,
    pub topic: String,
    pub key_sha256: String,
    /// The topic held a record of exactly this key. A broker that does not say is taken to mean so.
    #[serde(default = "yes")]
    pub found: bool,
    /// If it held no value of it, some keys that contain the given one. They were left alone.
    #[serde(default)]
    pub similar_keys: Vec<Key>,
    /// There are more of those than are listed.
    #[serde(default)]
    pub more_similar_keys: bool,
    /// No value of exactly this key is left.
    pub erased: bool,
    /// Why one is, or may be.
    pub reasons: Vec<String>,
    pub at_ms: i64,
    pub time: String,
    pub tombstones: Vec<Tombstone>,
    pub values_removed: u64,
    pub values_left: u64,
    /// The search made after cleaning.
    pub searched: Searched,
    pub groups_yet_to_read: Vec<Unread>,
    /// When the last tombstone, and so the key itself, goes.
    pub key_goes_at_ms: Option<i64>,
    /// The same in a sentence, with what could delay it.
    pub key_fate: String,
    pub cannot_reach: Vec<String>,
}

fn yes() -> bool {
    true
}

/// A key in the form that a request takes.
#[derive(Debug, Deserialize, Serialize)]
pub struct Key {
    pub key: String,
    pub key_encoding: Encoding,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Tombstone {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Searched {
    pub partitions: u64,
    pub files: u64,
    pub bytes: u64,
    pub records: u64,
    pub compressed_batches: u64,
}

/// A group that has not passed a tombstone.
#[derive(Debug, Deserialize, Serialize)]
pub struct Unread {
    pub group: String,
    pub partition: i32,
    pub offset: i64,
}
