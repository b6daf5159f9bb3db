//! The fixed 61 bytes that open a batch. All fields are big-endian.

use super::{BatchError, Codec};

/// The size of a batch with no records.
pub const HEADER_BYTES: usize = 61;
/// The base offset and the length field, which the length does not count.
pub(super) const FRAMING_BYTES: usize = 12;
pub(super) const MAGIC: i8 = 2;

/// Where each field starts.
pub(super) mod at {
    pub const BASE_OFFSET: usize = 0;
    pub const LENGTH: usize = 8;
    pub const LEADER_EPOCH: usize = 12;
    pub const MAGIC: usize = 16;
    pub const CRC: usize = 17;
    /// The checksum covers everything from here on.
    pub const ATTRIBUTES: usize = 21;
    pub const LAST_OFFSET_DELTA: usize = 23;
    pub const BASE_TIMESTAMP: usize = 27;
    pub const MAX_TIMESTAMP: usize = 35;
    pub const PRODUCER_ID: usize = 43;
    pub const PRODUCER_EPOCH: usize = 51;
    pub const BASE_SEQUENCE: usize = 53;
    pub const RECORD_COUNT: usize = 57;
}

/// The bits of `attributes`.
pub(super) mod bit {
    pub const CODEC: i16 = 0x07;
    pub const LOG_APPEND_TIME: i16 = 0x08;
    pub const TRANSACTIONAL: i16 = 0x10;
    pub const CONTROL: i16 = 0x20;
    pub const DELETE_HORIZON: i16 = 0x40;
}

pub(super) const NO_TIMESTAMP: i64 = -1;

/// A batch's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub base_offset: i64,
    /// The size of the whole batch, this header included.
    pub size: usize,
    /// The broker's when it stored the batch. The checksum does not cover it.
    pub leader_epoch: i32,
    pub crc: u32,
    pub attributes: i16,
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    /// Negative if the producer is not idempotent.
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub record_count: i32,
}

impl Header {
    /// One offset, no records, no producer and no time.
    pub(super) const BLANK: Self = Self {
        base_offset: 0,
        size: HEADER_BYTES,
        leader_epoch: 0,
        crc: 0,
        attributes: 0,
        last_offset_delta: 0,
        base_timestamp: NO_TIMESTAMP,
        max_timestamp: NO_TIMESTAMP,
        producer_id: -1,
        producer_epoch: -1,
        base_sequence: -1,
        record_count: 0,
    };

    /// Reads the first 61 bytes, and refuses values that no stored batch has.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Self, BatchError> {
        let bytes = bytes.first_chunk().ok_or(BatchError::Truncated {
            needed: HEADER_BYTES,
            available: bytes.len(),
        })?;
        match bytes[at::MAGIC].cast_signed() {
            MAGIC => Self::decode(bytes).validate(),
            magic => Err(BatchError::Magic(magic)),
        }
    }

    /// Reads the fields as they are. A negative length reads as no length.
    #[inline]
    pub(super) fn decode(bytes: &[u8; HEADER_BYTES]) -> Self {
        let length = i32::from_be_bytes(field(bytes, at::LENGTH));
        Self {
            base_offset: i64::from_be_bytes(field(bytes, at::BASE_OFFSET)),
            size: usize::try_from(length).unwrap_or(0) + FRAMING_BYTES,
            leader_epoch: i32::from_be_bytes(field(bytes, at::LEADER_EPOCH)),
            crc: u32::from_be_bytes(field(bytes, at::CRC)),
            attributes: i16::from_be_bytes(field(bytes, at::ATTRIBUTES)),
            last_offset_delta: i32::from_be_bytes(field(bytes, at::LAST_OFFSET_DELTA)),
            base_timestamp: i64::from_be_bytes(field(bytes, at::BASE_TIMESTAMP)),
            max_timestamp: i64::from_be_bytes(field(bytes, at::MAX_TIMESTAMP)),
            producer_id: i64::from_be_bytes(field(bytes, at::PRODUCER_ID)),
            producer_epoch: i16::from_be_bytes(field(bytes, at::PRODUCER_EPOCH)),
            base_sequence: i32::from_be_bytes(field(bytes, at::BASE_SEQUENCE)),
            record_count: i32::from_be_bytes(field(bytes, at::RECORD_COUNT)),
        }
    }

    #[inline]
    pub(super) fn validate(self) -> Result<Self, BatchError> {
        let offsets = i64::from(self.last_offset_delta) + 1;
        let impossible = if self.size < HEADER_BYTES {
            "length"
        } else if offsets < 1 {
            "last offset delta"
        } else if self.base_offset < 0 || self.base_offset.checked_add(offsets).is_none() {
            "base offset"
        } else if !(0..=offsets).contains(&i64::from(self.record_count)) {
            "record count"
        } else if Codec::from_bits(self.attributes & bit::CODEC).is_none() {
            "compression codec"
        } else {
            return Ok(self);
        };
        Err(BatchError::Header(impossible))
    }

    /// Writes this header over the start of `batch`, with the length and the checksum of what
    /// follows it, and returns it with those two set.
    pub(super) fn seal(mut self, batch: &mut [u8]) -> Self {
        self.size = batch.len();
        let mut put = |at: usize, field: &[u8]| batch[at..][..field.len()].copy_from_slice(field);
        put(0, &self.stamp());
        put(at::MAGIC, &MAGIC.to_be_bytes());
        put(at::ATTRIBUTES, &self.attributes.to_be_bytes());
        put(at::LAST_OFFSET_DELTA, &self.last_offset_delta.to_be_bytes());
        put(at::BASE_TIMESTAMP, &self.base_timestamp.to_be_bytes());
        put(at::MAX_TIMESTAMP, &self.max_timestamp.to_be_bytes());
        put(at::PRODUCER_ID, &self.producer_id.to_be_bytes());
        put(at::PRODUCER_EPOCH, &self.producer_epoch.to_be_bytes());
        put(at::BASE_SEQUENCE, &self.base_sequence.to_be_bytes());
        put(at::RECORD_COUNT, &self.record_count.to_be_bytes());
        self.crc = checksum(batch);
        batch[at::CRC..at::ATTRIBUTES].copy_from_slice(&self.crc.to_be_bytes());
        self
    }

    /// The batch's first bytes: the offset, the length and the leader epoch. The checksum covers
    /// none of them, so an append sets them without reading the rest.
    pub fn stamp(&self) -> [u8; at::MAGIC] {
        let length = i32::try_from(self.size - FRAMING_BYTES).expect("a batch is under 2 GiB");
        let mut stamp = [0; at::MAGIC];
        stamp[at::BASE_OFFSET..at::LENGTH].copy_from_slice(&self.base_offset.to_be_bytes());
        stamp[at::LENGTH..at::LEADER_EPOCH].copy_from_slice(&length.to_be_bytes());
        stamp[at::LEADER_EPOCH..].copy_from_slice(&self.leader_epoch.to_be_bytes());
        stamp
    }

    /// The last offset that the batch covers, whether or not a record is still there.
    pub fn last_offset(&self) -> i64 {
        self.base_offset + i64::from(self.last_offset_delta)
    }

    /// Sequences wrap from `i32::MAX` to 0. A batch without one gives -1.
    pub fn last_sequence(&self) -> i32 {
        match self.base_sequence {
            ..0 => -1,
            base => base.wrapping_add(self.last_offset_delta) & i32::MAX,
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & bit::TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes & bit::CONTROL != 0
    }

    /// Whether `max_timestamp` is the broker's time, and stands for every record's.
    pub fn is_log_append_time(&self) -> bool {
        self.attributes & bit::LOG_APPEND_TIME != 0
    }

    pub fn codec(&self) -> Codec {
        // Unknown bits never get past `validate`.
        Codec::from_bits(self.attributes & bit::CODEC).unwrap_or(Codec::None)
    }

    pub(super) fn set_codec(&mut self, codec: Codec) {
        self.attributes = self.attributes & !bit::CODEC | codec as i16;
    }
}

/// Sequences wrap, so the half that follows one counts as later.
pub fn is_later_sequence(sequence: i32, than: i32) -> bool {
    (1..=i32::MAX / 2).contains(&(sequence.wrapping_sub(than) & i32::MAX))
}

pub(super) fn checksum(batch: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(&batch[at::ATTRIBUTES..])
}

#[inline]
fn field<const N: usize>(bytes: &[u8; HEADER_BYTES], at: usize) -> [u8; N] {
    *bytes[at..]
        .first_chunk()
        .expect("a field lies inside the header")
}
