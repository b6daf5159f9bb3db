//! The questions and answers of `put`, `delete` and `load`.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::WholeHeader;
use super::records::is_text;
use crate::inspect::text::Encoding;

/// The most that a request to write may hold.
pub const WRITE_BODY_BYTES_MAX: usize = 16 * 1024 * 1024;

/// A record to write, and a line of `load`. Every line of `export` or `tail --json` is one.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct NewRecord {
    #[serde(default, deserialize_with = "text_or_json")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "is_text")]
    pub key_encoding: Encoding,
    /// It must be there, so that a forgotten value deletes no key.
    #[serde(deserialize_with = "text_or_json")]
    pub value: Option<String>,
    #[serde(default, skip_serializing_if = "is_text")]
    pub value_encoding: Encoding,
    /// It only has to agree with `value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstone: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<WholeHeader>,
    /// By default wherever the key lives, and else where Java's producer would put it.
    #[serde(default, deserialize_with = "partition")]
    pub partition: Option<i32>,
    /// Ignored: the record gets a new one.
    #[serde(default, rename = "offset", skip_serializing)]
    pub _offset: serde::de::IgnoredAny,
    /// By default now.
    #[serde(default, deserialize_with = "timestamp")]
    pub timestamp_ms: Option<i64>,
}

/// A string stands for its text, and any other JSON but null for itself, as it is written.
fn text_or_json<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match Option::<Box<RawValue>>::deserialize(input)? {
        Some(json) if json.get().starts_with('"') => serde_json::from_str(json.get())
            .map_err(|_| serde::de::Error::custom("a string has half of a surrogate pair")),
        json => Ok(json.map(|it| it.get().to_owned())),
    }
}

fn partition<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    whole(input, "partition must be a whole number, without quotes")
}

fn timestamp<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i64>, D::Error> {
    whole(
        input,
        "timestamp_ms must be a whole number of milliseconds since 1970, without quotes",
    )
}

/// Data frames write 3 as `3.0`.
fn whole<'de, D: Deserializer<'de>, T: FromStr>(
    input: D,
    rule: &str,
) -> Result<Option<T>, D::Error> {
    let json = Option::<Box<RawValue>>::deserialize(input)?;
    let number = json.map(|it| it.get().strip_suffix(".0").unwrap_or(it.get()).parse());
    number
        .transpose()
        .map_err(|_| serde::de::Error::custom(rule))
}

/// The body of `POST /api/put`. It takes Write on the topic, as do `/api/delete` and `/api/load`.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PutRequest {
    pub topic: String,
    pub record: NewRecord,
}

/// The answer of `put` and of `delete`.
#[derive(Debug, Deserialize, Serialize)]
pub struct Wrote {
    pub topic: String,
    /// It is empty if `delete` found the key live nowhere.
    pub written: Vec<WrittenAt>,
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct WrittenAt {
    pub partition: i32,
    pub offset: i64,
}

/// The body of `POST /api/load`. One bad record keeps all from being written.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LoadRequest {
    pub topic: String,
    pub records: Vec<NewRecord>,
    /// The line that an error names for each record. By default they count from 1.
    #[serde(default)]
    pub lines: Vec<u64>,
    /// Store them compressed with zstd.
    #[serde(default)]
    pub compress: bool,
    /// Check them, say where they would go, and write nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Loaded {
    pub topic: String,
    pub dry_run: bool,
    /// With the tombstones. One that went to two partitions counts twice.
    pub records: u64,
    pub tombstones: u64,
    /// After a dry run, the partitions of each record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<Vec<i32>>,
    pub notes: Vec<String>,
}
