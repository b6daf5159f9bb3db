//! Putting batches together from records that are already encoded.

use super::header::NO_TIMESTAMP;
use super::{Batch, BatchError, Codec, HEADER_BYTES, Header};

/// Appends to `out` what is left of `original` when only some of its records are kept.
///
/// `kept_raw_records` is their [`Record::raw`](super::Record::raw), joined in order, and
/// `max_timestamp` is the largest of their times. The offsets and sequences covered, the base
/// timestamp, the leader epoch, the producer and the codec stay as they were, so the records need
/// no change. With no records the result is a bare header that keeps the old `max_timestamp` and
/// names no codec: librdkafka stops at an empty batch that claims to be compressed.
pub fn rebuild(
    original: &Batch,
    kept_raw_records: &[u8],
    count: i32,
    max_timestamp: i64,
    out: &mut Vec<u8>,
) -> Result<(), BatchError> {
    let mut header = Header {
        record_count: count,
        ..*original.header()
    };
    if count == 0 {
        header.set_codec(Codec::None);
        header.base_timestamp = NO_TIMESTAMP;
    } else if !header.is_log_append_time() {
        header.max_timestamp = max_timestamp;
    }
    assemble(header, kept_raw_records, None, out).map(drop)
}

/// A batch with no records that covers one offset.
pub fn empty(offset: i64, leader_epoch: i32) -> [u8; HEADER_BYTES] {
    let mut batch = [0; HEADER_BYTES];
    Header {
        base_offset: offset,
        leader_epoch,
        ..Header::BLANK
    }
    .seal(&mut batch);
    batch
}

/// Appends a batch, compressed as `header` says, at `level` or else the codec's default.
pub(super) fn assemble(
    header: Header,
    plain: &[u8],
    level: Option<i32>,
    out: &mut Vec<u8>,
) -> Result<Header, BatchError> {
    let start = out.len();
    out.resize(start + HEADER_BYTES, 0);
    header
        .codec()
        .compress(plain, level, out)
        .inspect_err(|_| out.truncate(start))?;
    Ok(header.seal(&mut out[start..]))
}
