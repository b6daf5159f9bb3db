//! A batch that is ready to append, with what the log needs to know about it.

use bytes::Bytes;

use super::header::bit;
use super::record::{Fields, NO_HEADERS, tombstone_headers};
use super::{Batch, BatchError, HEADER_BYTES, Header, Marker};

/// A sound batch whose base offset is still 0.
#[derive(Clone, Debug)]
pub struct Checked {
    pub bytes: Bytes,
    pub header: Header,
    pub tombstones: Tombstones,
    pub marker: Option<Marker>,
    /// The topic is compacted and some value is the four letters `null`, which delete nothing.
    pub has_null_text: bool,
    /// The time that the broker stamped, on a topic that asks for it.
    pub log_append_time: Option<i64>,
}

/// A record of one of the broker's own logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Vec<u8>,
    /// `None` deletes the key.
    pub value: Option<Vec<u8>>,
}

/// The records of a batch that have a key and a null value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tombstones {
    pub count: u32,
    /// The first one's offset, less the batch's base offset.
    pub first_delta: i32,
    pub last_delta: i32,
}

impl Tombstones {
    /// Finds those of a stored batch. It reads a control batch too, so that what it takes is no damage to
    /// `verify`. Offsets must rise, or a pass could never get past the batch.
    pub fn of(batch: &Batch, scratch: &mut Vec<u8>) -> Result<Self, BatchError> {
        let (mut tombstones, is_data) = (Self::default(), !batch.header().is_control());
        let mut previous = None;
        for record in batch.records(scratch)? {
            let record = record?;
            if previous.replace(record.offset) >= Some(record.offset) {
                return Err(BatchError::Record);
            }
            if is_data && record.is_tombstone() {
                tombstones.add((record.offset - batch.header().base_offset) as i32);
            }
        }
        Ok(tombstones)
    }

    #[inline]
    pub fn add(&mut self, offset_delta: i32) {
        if self.count == 0 {
            self.first_delta = offset_delta;
        }
        self.last_delta = offset_delta;
        self.count += 1;
    }
}

impl Entry {
    fn fields(&self) -> Fields<'_> {
        Fields {
            timestamp_delta: 0,
            offset_delta: 0,
            key: Some(&self.key),
            value: self.value.as_deref(),
            headers: NO_HEADERS,
        }
    }
}

/// A tombstone to write to a topic.
pub struct Delete {
    pub key: Vec<u8>,
    /// That of the value that it deletes.
    pub column_family: Option<Vec<u8>>,
}

impl Checked {
    /// One uncompressed batch of at least one entry, all dated `wall_ms`.
    pub fn from_entries(entries: &[Entry], wall_ms: i64) -> Self {
        Self::encode(Header::BLANK, entries.iter().map(Entry::fields), wall_ms)
    }

    /// The same of tombstones.
    pub fn from_deletes(deletes: &[Delete], wall_ms: i64) -> Self {
        let headers = deletes
            .iter()
            .map(|it| tombstone_headers(it.column_family.as_deref()));
        let headers = Vec::from_iter(headers);
        let records = deletes
            .iter()
            .zip(&headers)
            .map(|(delete, headers)| Fields {
                timestamp_delta: 0,
                offset_delta: 0,
                key: Some(&delete.key),
                value: None,
                headers,
            });
        Self::encode(Header::BLANK, records, wall_ms)
    }

    /// The batch that ends a producer's transaction.
    pub fn marker(producer_id: i64, producer_epoch: i16, marker: Marker, wall_ms: i64) -> Self {
        let header = Header {
            attributes: bit::TRANSACTIONAL | bit::CONTROL,
            producer_id,
            producer_epoch,
            ..Header::BLANK
        };
        Self {
            marker: Some(marker),
            ..Self::encode(header, [marker.encode().fields()], wall_ms)
        }
    }

    fn encode<'a>(
        mut header: Header,
        records: impl IntoIterator<Item = Fields<'a>>,
        wall_ms: i64,
    ) -> Self {
        let mut bytes = vec![0; HEADER_BYTES];
        let mut tombstones = Tombstones::default();
        for (offset_delta, mut fields) in (0..).zip(records) {
            fields.offset_delta = offset_delta;
            fields.put(&mut bytes);
            if fields.value.is_none() {
                tombstones.add(offset_delta);
            }
            header.last_offset_delta = offset_delta;
        }
        assert!(
            bytes.len() > HEADER_BYTES,
            "a new batch has at least one record"
        );
        header.record_count = header.last_offset_delta + 1;
        (header.base_timestamp, header.max_timestamp) = (wall_ms, wall_ms);
        Self {
            header: header.seal(&mut bytes),
            bytes: bytes.into(),
            tombstones,
            marker: None,
            has_null_text: false,
            log_append_time: None,
        }
    }
}
