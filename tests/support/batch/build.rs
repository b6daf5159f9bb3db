//! Building a batch as a producer would.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::{BufMut, Bytes};

use super::{CRC, Codec, LENGTH_END, Record, TRANSACTIONAL};

pub fn now_ms() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_millis() as i64
}

/// Sets the length and checksum of a batch whose bytes were edited.
pub fn reseal(mut batch: Vec<u8>) -> Bytes {
    let length = (batch.len() - LENGTH_END) as u32;
    batch[LENGTH_END - 4..LENGTH_END].copy_from_slice(&length.to_be_bytes());
    let crc = crc32c::crc32c(&batch[CRC.end..]);
    batch[CRC].copy_from_slice(&crc.to_be_bytes());
    batch.into()
}

/// `BatchBuilder::new().codec(Codec::Lz4).put("a", "1").delete("b").build()`
#[derive(Clone, Default)]
pub struct BatchBuilder {
    codec: Codec,
    producer: Option<(i64, i16, i32)>,
    transactional: bool,
    timestamp: i64,
    records: Vec<Record>,
}

impl BatchBuilder {
    pub fn new() -> Self {
        BatchBuilder::default().timestamp(now_ms())
    }

    pub fn codec(self, codec: Codec) -> Self {
        Self { codec, ..self }
    }

    pub fn producer(self, id: i64, epoch: i16, base_sequence: i32) -> Self {
        Self {
            producer: Some((id, epoch, base_sequence)),
            ..self
        }
    }

    pub fn transactional(self) -> Self {
        Self {
            transactional: true,
            ..self
        }
    }

    /// The timestamp of the records added from here on.
    pub fn timestamp(self, timestamp: i64) -> Self {
        Self { timestamp, ..self }
    }

    pub fn put(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.record(Some(key.as_ref()), Some(value.as_ref()))
    }

    pub fn delete(self, key: impl AsRef<[u8]>) -> Self {
        self.record(Some(key.as_ref()), None)
    }

    pub fn record(mut self, key: Option<&[u8]>, value: Option<&[u8]>) -> Self {
        self.records.push(Record {
            offset: self.records.len() as i64,
            timestamp: self.timestamp,
            key: key.map(<[u8]>::to_vec),
            value: value.map(<[u8]>::to_vec),
            headers: Vec::new(),
        });
        self
    }

    /// Adds a header to the last record.
    pub fn header(mut self, name: &str, value: Option<&[u8]>) -> Self {
        let record = self.records.last_mut().expect("add a record first");
        record
            .headers
            .push((name.to_owned(), value.map(<[u8]>::to_vec)));
        self
    }

    pub fn build(&self) -> Bytes {
        let timestamps = self.records.iter().map(|record| record.timestamp);
        let base_timestamp = timestamps.clone().next().unwrap_or(-1);
        let (producer_id, epoch, base_sequence) = self.producer.unwrap_or((-1, -1, -1));
        let count = self.records.len() as i32;
        let mut records = Vec::new();
        for record in &self.records {
            put_bytes(&mut records, Some(&encode_record(record, base_timestamp)));
        }

        let mut batch = Vec::new();
        batch.put_i64(0); // base offset
        batch.put_i32(0); // length, set by reseal
        batch.put_i32(-1); // leader epoch
        batch.put_i8(2); // magic
        batch.put_u32(0); // checksum, set by reseal
        batch.put_i16(self.codec as i16 | if self.transactional { TRANSACTIONAL } else { 0 });
        batch.put_i32(count - 1);
        batch.put_i64(base_timestamp);
        batch.put_i64(timestamps.max().unwrap_or(-1));
        batch.put_i64(producer_id);
        batch.put_i16(epoch);
        batch.put_i32(base_sequence);
        batch.put_i32(count);
        batch.extend(self.codec.compress(&records));
        reseal(batch)
    }
}

fn encode_record(record: &Record, base_timestamp: i64) -> Vec<u8> {
    let mut out = vec![0]; // attributes
    put_varint(&mut out, record.timestamp - base_timestamp);
    put_varint(&mut out, record.offset);
    put_bytes(&mut out, record.key.as_deref());
    put_bytes(&mut out, record.value.as_deref());
    put_varint(&mut out, record.headers.len() as i64);
    for (name, value) in &record.headers {
        put_bytes(&mut out, Some(name.as_bytes()));
        put_bytes(&mut out, value.as_deref());
    }
    out
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(bytes.unwrap_or_default());
}

fn put_varint(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}
