//! Parsing the batches of a fetch or a segment. Anything malformed fails the test.

use std::fmt;

use bytes::Buf;

use super::{CONTROL, CRC, Codec, HEADER_BYTES, LENGTH_END, LOG_APPEND_TIME, TRANSACTIONAL};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub offset: i64,
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// `key=value`, or `key deleted` for a tombstone.
impl fmt::Display for Record {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let key = String::from_utf8_lossy(self.key.as_deref().unwrap_or_default());
        match &self.value {
            Some(value) => write!(formatter, "{key}={}", String::from_utf8_lossy(value)),
            None => write!(formatter, "{key} deleted"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub base_offset: i64,
    pub last_offset: i64,
    pub leader_epoch: i32,
    pub codec: Codec,
    pub log_append_time: bool,
    pub transactional: bool,
    pub control: bool,
    pub max_timestamp: i64,
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub records: Vec<Record>,
}

impl Batch {
    /// Parses whole batches. A fetch may end in part of one, which is left out.
    pub fn parse_all(mut bytes: &[u8]) -> Vec<Batch> {
        let mut batches = Vec::new();
        while bytes.len() >= HEADER_BYTES {
            let size = LENGTH_END + (&bytes[LENGTH_END - 4..]).get_u32() as usize;
            let Some((batch, rest)) = bytes.split_at_checked(size) else {
                break;
            };
            batches.push(Batch::parse(batch));
            bytes = rest;
        }
        batches
    }

    fn parse(mut bytes: &[u8]) -> Batch {
        let crc = crc32c::crc32c(&bytes[CRC.end..]);
        let base_offset = bytes.get_i64();
        let _length = bytes.get_i32();
        let leader_epoch = bytes.get_i32();
        assert_eq!(bytes.get_i8(), 2, "the magic of batch {base_offset}");
        assert_eq!(bytes.get_u32(), crc, "the checksum of batch {base_offset}");
        let attributes = bytes.get_i16();
        let last_offset = base_offset + i64::from(bytes.get_i32());
        let base_timestamp = bytes.get_i64();
        let mut batch = Batch {
            base_offset,
            last_offset,
            leader_epoch,
            codec: Codec::ALL[attributes as usize & 7],
            log_append_time: attributes & LOG_APPEND_TIME != 0,
            transactional: attributes & TRANSACTIONAL != 0,
            control: attributes & CONTROL != 0,
            max_timestamp: bytes.get_i64(),
            producer_id: bytes.get_i64(),
            producer_epoch: bytes.get_i16(),
            base_sequence: bytes.get_i32(),
            records: Vec::new(),
        };
        let count = bytes.get_i32();
        let plain = batch.codec.decompress(bytes);
        let mut rest = plain.as_slice();
        for _ in 0..count {
            let mut record =
                parse_record(&get_bytes(&mut rest).unwrap(), base_offset, base_timestamp);
            if batch.log_append_time {
                record.timestamp = batch.max_timestamp;
            }
            batch.records.push(record);
        }
        assert!(
            rest.is_empty(),
            "bytes follow the records of batch {base_offset}"
        );
        batch
    }

    /// For a transaction marker, whether it commits.
    pub fn commits(&self) -> Option<bool> {
        let marker = self.records.first().filter(|_| self.control)?;
        Some(marker.key.as_deref() == Some(&[0, 0, 0, 1]))
    }
}

fn parse_record(mut bytes: &[u8], base_offset: i64, base_timestamp: i64) -> Record {
    let bytes = &mut bytes;
    let _attributes = bytes.get_i8();
    Record {
        timestamp: base_timestamp + get_varint(bytes),
        offset: base_offset + get_varint(bytes),
        key: get_bytes(bytes),
        value: get_bytes(bytes),
        headers: (0..get_varint(bytes))
            .map(|_| {
                (
                    String::from_utf8(get_bytes(bytes).unwrap()).unwrap(),
                    get_bytes(bytes),
                )
            })
            .collect(),
    }
}

fn get_bytes(bytes: &mut &[u8]) -> Option<Vec<u8>> {
    let length = usize::try_from(get_varint(bytes)).ok()?;
    let (taken, rest) = bytes.split_at(length);
    *bytes = rest;
    Some(taken.to_vec())
}

fn get_varint(bytes: &mut &[u8]) -> i64 {
    let mut zigzag = 0u64;
    for shift in (0..64).step_by(7) {
        let byte = bytes.get_u8();
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}
