//! What `export` and `tail` share: a bounded page of whole records, and the cursor for the next.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::InspectError;
use super::report::{WholeHeader, WholeRecord};
use super::text::{Encoding, count};
use crate::batch::Record;
use crate::catalog::Topic;
use crate::store::Page;

const PAGE_BYTES: usize = 1024 * 1024;
const PAGE_TIME: Duration = Duration::from_secs(1);
/// About what a record or a header takes in memory and in JSON, beside its bytes.
const ITEM_BYTES: usize = 100;
/// A few kilobytes of a compressed batch can hold thirty times as many, which would take gigabytes.
const HEADERS_MAX: usize = 1_000_000;

pub(super) struct RecordPage {
    pub records: Vec<WholeRecord>,
    /// `Some` if records without a key are counted, and not listed.
    pub keyless: Option<u64>,
    pub deadline: Option<Instant>,
    limit: usize,
    bytes: usize,
    /// The partition and offset of a record that no page can hold.
    oversized: Option<(i32, i64)>,
}

impl RecordPage {
    pub fn new(limit: Option<usize>) -> Self {
        Self {
            records: Vec::new(),
            keyless: None,
            deadline: Some(Instant::now() + PAGE_TIME),
            limit: limit.unwrap_or(usize::MAX).max(1),
            bytes: 0,
            oversized: None,
        }
    }

    fn is_full(&self) -> bool {
        self.bytes >= PAGE_BYTES || self.records.len() >= self.limit || self.oversized.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.is_full() || self.deadline.is_some_and(|it| Instant::now() >= it)
    }

    pub fn finish(self) -> Result<Vec<WholeRecord>, InspectError> {
        match self.oversized {
            None => Ok(self.records),
            Some((partition, offset)) => Err(InspectError::Failed(format!(
                "partition {partition}: the record at offset {offset} has more than {}, so only \
                 a Kafka client can read it",
                count(HEADERS_MAX as u64, "header")
            ))),
        }
    }
}

impl Page for RecordPage {
    fn take(&mut self, partition: i32, record: &Record<'_>) -> bool {
        if self.is_full() {
            return false;
        }
        if let (None, Some(keyless)) = (record.key, &mut self.keyless) {
            *keyless += 1;
            return true;
        }
        if record.headers().nth(HEADERS_MAX).is_some() {
            self.oversized = Some((partition, record.offset));
            return false;
        }
        let whole = whole(partition, record);
        self.bytes += record.raw.len() + (1 + whole.headers.len()) * ITEM_BYTES;
        self.records.push(whole);
        true
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}

fn whole(partition: i32, record: &Record<'_>) -> WholeRecord {
    let ((key, key_encoding), (value, value_encoding)) = (spell(record.key), spell(record.value));
    WholeRecord {
        key,
        key_encoding,
        value,
        value_encoding,
        tombstone: record.is_tombstone(),
        headers: Vec::from_iter(record.headers().map(|(name, value)| header(name, value))),
        partition,
        offset: record.offset,
        timestamp_ms: record.timestamp,
    }
}

pub fn header(name: &[u8], value: Option<&[u8]>) -> WholeHeader {
    let ((name, name_encoding), (value, value_encoding)) = (spell(Some(name)), spell(value));
    WholeHeader {
        name: name.unwrap_or_default(),
        name_encoding,
        value,
        value_encoding,
    }
}

/// Numbers and Avro are often valid UTF-8 by chance. As text, each zero would take six bytes.
pub fn spell(bytes: Option<&[u8]>) -> (Option<String>, Encoding) {
    let is_binary = |byte: &u8| *byte < b' ' && !b"\t\n\r".contains(byte);
    let spelled = bytes.map(|bytes| match bytes.iter().any(is_binary) {
        true => (BASE64_STANDARD.encode(bytes), Encoding::Base64),
        false => Encoding::spell(bytes),
    });
    let (spelled, encoding) = spelled.unzip();
    (spelled, encoding.unwrap_or_default())
}

/// A place in a topic, as text for the client to bring back.
pub(super) fn seal(topic: &Topic, place: &impl Serialize) -> String {
    let bytes = postcard::to_stdvec(&(topic.id, place)).expect("a place is plain numbers");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub(super) fn unseal<T: DeserializeOwned>(topic: &Topic, cursor: &str) -> Result<T, InspectError> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    match postcard::from_bytes::<(Uuid, T)>(&bytes) {
        Ok((id, place)) if id == topic.id => Ok(place),
        Ok(_) => Err(InspectError::NotFound(format!(
            "the topic that was being read is gone: {} is another one now",
            topic.name
        ))),
        Err(_) => Err(InspectError::Invalid(
            "the cursor is not one that this route gave".into(),
        )),
    }
}
