//! What the receipts' log holds.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::batch::Entry;
use crate::format::record::Record as _;
use crate::format::{mirror, receipt as stored};
use crate::selector::Fingerprint;

/// What it takes to remove the same records from a copy of the data directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Erasure {
    pub fingerprints: Vec<Fingerprint>,
    pub partial: bool,
    /// A pattern for the topics that it also applies to in an older copy: those deleted since.
    pub topics: Option<String>,
    /// By topic id and partition. It applies to the records below them.
    pub end_offsets: BTreeMap<(Uuid, i32), i64>,
}

impl Erasure {
    /// In place of an end offset: the job had to leave that partition as it was.
    pub const SPARED: i64 = -1;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Receipt { job: Uuid },
    Erasure { job: Uuid, part: u32 },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The receipt that the job gets if the broker stops before it ends.
    Draft(String),
    Signed(String),
    Erasure(Erasure),
}

mirror!(struct Erasure = stored::Erasure { fingerprints, partial, topics, end_offsets });
mirror!(enum Key = stored::Key { Receipt { job }, Erasure { job, part } });
mirror!(enum Value = stored::Value { Draft(json), Signed(json), Erasure(erasure) });

pub fn entry(key: &Key, value: &Value) -> Entry {
    Entry {
        key: stored::Key::encode(key),
        value: Some(stored::Value::encode(value)),
    }
}

pub fn decode(key: &[u8], value: Option<&[u8]>) -> Result<(Key, Value), String> {
    let value = value.ok_or("a receipt has been deleted")?;
    Ok((stored::Key::decode(key)?, stored::Value::decode(value)?))
}
