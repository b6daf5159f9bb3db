//! Batches for unit tests.

use bytes::Bytes;

use super::header::bit;
use super::record::Fields;
use super::write::assemble;
use super::{Batch, Checked, Codec, Header, Tombstones, varint};

/// Builds a batch as a producer would: `BatchBuilder::new().put("k", "v").delete("k").checked()`.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    header: Header,
    next_timestamp: i64,
    next_headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    plain: Vec<u8>,
}

impl Default for BatchBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl BatchBuilder {
    /// No records yet, no compression, no producer, and the time 0.
    pub fn new() -> Self {
        Self {
            header: Header::BLANK,
            next_timestamp: 0,
            next_headers: Vec::new(),
            plain: Vec::new(),
        }
    }

    pub fn codec(mut self, codec: Codec) -> Self {
        self.header.set_codec(codec);
        self
    }

    pub fn producer(mut self, id: i64, epoch: i16, base_sequence: i32) -> Self {
        self.header.producer_id = id;
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    pub fn transactional(mut self) -> Self {
        self.header.attributes |= bit::TRANSACTIONAL;
        self
    }

    #[cfg(test)]
    pub fn base_offset(mut self, offset: i64) -> Self {
        self.header.base_offset = offset;
        self
    }

    /// Dates the records that are added from now on.
    pub fn timestamp(mut self, timestamp: i64) -> Self {
        self.next_timestamp = timestamp;
        self
    }

    /// Gives the next record a header.
    pub fn header(mut self, name: &str, value: Option<&[u8]>) -> Self {
        self.next_headers.push((name.into(), value.map(Vec::from)));
        self
    }

    pub fn put(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.record(Some(key.as_ref()), Some(value.as_ref()))
    }

    pub fn delete(self, key: impl AsRef<[u8]>) -> Self {
        self.record(Some(key.as_ref()), None)
    }

    pub fn record(mut self, key: Option<&[u8]>, value: Option<&[u8]>) -> Self {
        let header = &mut self.header;
        if header.record_count == 0 {
            header.base_timestamp = self.next_timestamp;
        }
        header.max_timestamp = header.max_timestamp.max(self.next_timestamp);
        header.last_offset_delta = header.record_count;
        header.record_count += 1;

        let mut headers = Vec::new();
        varint::put(&mut headers, self.next_headers.len() as i64);
        for (name, value) in self.next_headers.drain(..) {
            varint::put_nullable(&mut headers, Some(&name));
            varint::put_nullable(&mut headers, value.as_deref());
        }
        let fields = Fields {
            timestamp_delta: self.next_timestamp.wrapping_sub(header.base_timestamp),
            offset_delta: header.last_offset_delta,
            key,
            value,
            headers: &headers,
        };
        fields.put(&mut self.plain);
        self
    }

    /// Changes the header or the plain records at will. The checksum will still be right.
    pub fn tamper(mut self, change: impl FnOnce(&mut Header, &mut Vec<u8>)) -> Self {
        change(&mut self.header, &mut self.plain);
        self
    }

    pub fn build(&self) -> Bytes {
        let mut out = Vec::new();
        assemble(self.header, &self.plain, None, &mut out).unwrap();
        out.into()
    }

    /// The batch, ready to append, with no topic's rules applied.
    pub fn checked(&self) -> Checked {
        let bytes = self.build();
        let batch = Batch::parse(&bytes).unwrap();
        let is_null_text =
            |record: Result<super::Record, _>| record.unwrap().value == Some(b"null");
        Checked {
            header: *batch.header(),
            tombstones: Tombstones::of(&batch, &mut Vec::new()).unwrap(),
            marker: None,
            has_null_text: batch.records(&mut Vec::new()).unwrap().any(is_null_text),
            log_append_time: None,
            bytes: bytes.clone(),
        }
    }
}
