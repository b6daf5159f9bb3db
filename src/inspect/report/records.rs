//! Whole records, and the pages of them that `export` and `tail` read.

use serde::{Deserialize, Serialize};

use crate::inspect::text::Encoding;

/// A stored record, whole. It is one line of `export` and of `tail --json`.
///
/// Bytes that are not plain text are in base64. An encoding is left out where it is `text`.
#[derive(Debug, Deserialize, Serialize)]
pub struct WholeRecord {
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "is_text")]
    pub key_encoding: Encoding,
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "is_text")]
    pub value_encoding: Encoding,
    /// It has a key and a null value. Left out where it is false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tombstone: bool,
    /// In their order. Names may repeat.
    pub headers: Vec<WholeHeader>,
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: i64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct WholeHeader {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_text")]
    pub name_encoding: Encoding,
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "is_text")]
    pub value_encoding: Encoding,
}

pub(super) fn is_text(encoding: &Encoding) -> bool {
    *encoding == Encoding::Text
}

/// The body of `POST /api/keys`. It takes Read on the topic.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct KeysRequest {
    pub topic: String,
    /// The `cursor` of the page before. Without it, the first page.
    pub cursor: Option<String>,
    /// At most this many records.
    pub limit: Option<usize>,
}

/// One page of a topic's live keys: each key's last committed value, by partition and offset.
///
/// A page ends after about 1 MiB or one second. So it may be short, or even empty, and not the
/// last. A key that is written meanwhile may come again, with its newer value.
#[derive(Debug, Deserialize, Serialize)]
pub struct Keys {
    pub records: Vec<WholeRecord>,
    /// How many records were passed over because they have no key.
    pub keyless: u64,
    /// For the next page, and null on the last. It holds no key, and does not expire.
    pub cursor: Option<String>,
}

/// The body of `POST /api/records`. It takes Read on the topic.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RecordsRequest {
    pub topic: String,
    /// Only this one.
    pub partition: Option<i32>,
    /// The `cursor` of the page before.
    pub cursor: Option<String>,
    /// Without a cursor: begin with the oldest records, and not with those yet to come.
    #[serde(default)]
    pub from_start: bool,
    /// Without a cursor: begin with the oldest records, and stop where the topic ends now.
    #[serde(default)]
    pub to_end: bool,
}

/// The next committed records of a topic. If there are none, the answer may wait a few seconds.
#[derive(Debug, Deserialize, Serialize)]
pub struct Records {
    pub records: Vec<WholeRecord>,
    /// What the reader should know, such as that retention has overtaken it.
    pub notes: Vec<String>,
    /// There is more to read at once.
    pub more: bool,
    /// For the next page. It is null once `to_end` is reached.
    pub cursor: Option<String>,
}
