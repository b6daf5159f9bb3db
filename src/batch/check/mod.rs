//! The rules for a batch that a producer sends, applied in Kafka's order so that a batch with
//! several faults gets Kafka's error: framing, size, checksum, header, then each record.
//!
//! A batch is stored as it came unless something must change: its largest timestamp, the
//! timestamp type, a delete horizon that a client set, its codec, or its records' numbering.

mod frame;
mod scan;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use bytes::Bytes;

use self::scan::Scan;
use super::header::bit;
use super::record::Fields;
use super::view::PLAIN_BYTES_MAX;
use super::write::assemble;
use super::{BatchError, Checked, Codec, HEADER_BYTES, Header, Rejection, RejectionKind};
use crate::config::{Compression, TopicConfig};

/// Decompressing this much takes about a millisecond.
const QUICK_BYTES_MAX: usize = 1 << 20;
/// Compressing is some ten times slower.
const QUICK_RECOMPRESSED_BYTES_MAX: usize = 64 << 10;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Judges all that a Produce request holds for one partition, at the time `wall_ms`.
pub fn check(bytes: Bytes, config: &TopicConfig, wall_ms: i64) -> Result<Checked, Rejection> {
    check_within(&bytes, config, wall_ms, usize::MAX).expect("no work exceeds an unlimited budget")
}

/// Like [`check`], but gives up with `None` rather than work for more than about a millisecond.
/// The size of a compressed batch says little about that.
pub fn check_if_quick(
    bytes: &Bytes,
    config: &TopicConfig,
    wall_ms: i64,
) -> Option<Result<Checked, Rejection>> {
    let budget = match config.compression {
        Compression::Producer | Compression::Uncompressed => QUICK_BYTES_MAX,
        _ => QUICK_RECOMPRESSED_BYTES_MAX,
    };
    if bytes.len() > 2 * budget {
        return None;
    }
    check_within(bytes, config, wall_ms, budget)
}

fn check_within(
    bytes: &Bytes,
    config: &TopicConfig,
    wall_ms: i64,
    budget: usize,
) -> Option<Result<Checked, Rejection>> {
    let header = match frame::check(bytes, config) {
        Ok(header) => header,
        Err(rejection) => return Some(Err(rejection)),
    };
    let batch = bytes.slice(..header.size);
    let allowed = config.max_decompressed_batch_bytes.min(PLAIN_BYTES_MAX);
    SCRATCH.with_borrow_mut(|scratch| {
        let payload = &bytes[HEADER_BYTES..header.size];
        let result = match header
            .codec()
            .decompress(payload, allowed.min(budget), scratch)
        {
            Ok(plain) => Some(check_records(batch, header, plain, config, wall_ms)),
            Err(BatchError::TooLarge { limit }) if limit < allowed => None,
            Err(error) => Some(Err(error.into())),
        };
        if scratch.capacity() > 2 * QUICK_BYTES_MAX {
            *scratch = Vec::new();
        }
        result
    })
}

fn check_records(
    sent: Bytes,
    sent_header: Header,
    plain: &[u8],
    config: &TopicConfig,
    wall_ms: i64,
) -> Result<Checked, Rejection> {
    let scan = Scan::of(&sent_header, plain, config, wall_ms)?;
    let (codec, level) = stored_codec(config, sent_header.codec());

    let mut header = sent_header;
    // Left set, a client's horizon would tell Kafka's tools that the tombstones have expired.
    header.attributes &= !(bit::DELETE_HORIZON | bit::LOG_APPEND_TIME);
    header.set_codec(codec);
    header.max_timestamp = scan.max_timestamp;
    if config.log_append_time {
        header.attributes |= bit::LOG_APPEND_TIME;
        header.max_timestamp = wall_ms;
    }

    let mut bytes = sent;
    if scan.is_misnumbered || codec != sent_header.codec() {
        let renumbered = scan.is_misnumbered.then(|| renumber(plain));
        let mut out = Vec::new();
        header = assemble(
            header,
            renumbered.as_deref().unwrap_or(plain),
            level,
            &mut out,
        )?;
        frame::check_size(header.size, config)?;
        bytes = out.into();
    } else if header != sent_header {
        let mut out = bytes.to_vec();
        header = header.seal(&mut out);
        bytes = out.into();
    }
    if header.size as u64 > config.segment_bytes {
        return Err(RejectionKind::RecordListTooLarge.because(format!(
            "The batch is {} bytes, and the topic's segment.bytes is {}",
            header.size, config.segment_bytes
        )));
    }
    Ok(Checked {
        bytes,
        header,
        tombstones: scan.tombstones,
        marker: None,
        has_null_text: scan.has_null_text && config.compact,
        log_append_time: config.log_append_time.then_some(wall_ms),
    })
}

fn stored_codec(config: &TopicConfig, sent: Codec) -> (Codec, Option<i32>) {
    match config.compression {
        Compression::Producer => (sent, None),
        Compression::Uncompressed => (Codec::None, None),
        Compression::Gzip => (Codec::Gzip, Some(config.gzip_level)),
        Compression::Snappy => (Codec::Snappy, None),
        Compression::Lz4 => (Codec::Lz4, None),
        Compression::Zstd => (Codec::Zstd, Some(config.zstd_level)),
    }
}

/// Some old clients give every record the offset delta 0, and Kafka puts that right too.
fn renumber(mut plain: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(plain.len());
    for (offset_delta, fields) in (0..).zip(std::iter::from_fn(|| Fields::take(&mut plain))) {
        Fields {
            offset_delta,
            ..fields
        }
        .put(&mut out);
    }
    out
}
