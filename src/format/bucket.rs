//! The objects in a bucket, and the file by which a data directory claims one.
//!
//! ```text
//! head, checkpoint   an envelope
//! journal object     an envelope around a `JournalHeader`, then for each batch its log's name and
//!                    its bytes, both with their lengths
//! piece              blocks of 1 MiB, each followed by a CRC-32C of the object's name, the
//!                    block's number and the block
//! ```

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::envelope::{Envelope, FormatError};
use super::segment::{Extent, SegmentId};

const fn envelope(magic: [u8; 4]) -> Envelope {
    Envelope { magic, version: 1 }
}

/// Its version is that of all the objects under its prefix.
pub const HEAD: Envelope = envelope(*b"LWHD");
pub const CHECKPOINT: Envelope = envelope(*b"LWCP");
pub const JOURNAL: Envelope = envelope(*b"LWBJ");
pub const CLAIM: Envelope = envelope(*b"LWCL");

pub const BLOCK_BYTES: u64 = 1024 * 1024;
const CRC_BYTES: u64 = 4;

pub type Nonce = [u8; 16];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// Chosen by the first owner of the prefix.
    pub prefix_id: Nonce,
    pub cluster_id: String,
    pub epoch: u64,
    /// Chosen by the owner for this epoch.
    pub nonce: Nonce,
    /// The owner's host, for people.
    pub owner: String,
    /// Equal bodies have equal ETags, so each write counts.
    pub counter: u64,
    pub checkpoint: Option<Stamp>,
    pub pulse: Pulse,
}

/// Makes an object's name one that is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub epoch: u64,
    pub serial: u64,
}

/// The signs of life that a standby has asked the owner for.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pulse {
    pub interval_ms: u64,
    pub beats_left: u32,
    /// The owner has beaten at this interval.
    pub is_heard: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The file `lastword.meta`.
    pub identity: Vec<u8>,
    /// The first object of its epoch's journal that it does not hold.
    pub next_journal: u64,
    /// Its writer may have acknowledged writes that the bucket never got.
    pub may_trail: bool,
    pub logs: Vec<LogCopy>,
}

#[derive(Serialize, Deserialize)]
pub struct LogCopy {
    /// Of its directory.
    pub name: Arc<str>,
    /// A whole file, in which every segment is sealed.
    pub manifest: Vec<u8>,
    pub segments: Vec<(SegmentId, SegmentCopy)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SegmentCopy {
    /// Its batches, in order.
    pub pieces: Vec<Piece>,
    pub index: Option<Piece>,
    pub filter: Option<Piece>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub stamp: Stamp,
    /// Without the checksums.
    pub bytes: u64,
    /// How far into the segment it reaches.
    pub end: Extent,
}

#[derive(Serialize, Deserialize)]
pub struct JournalHeader {
    pub stamp: Stamp,
    /// When its first batch arrived.
    pub wall_ms: i64,
    /// These objects were stored before it was sent, so one of them that is missing is no gap.
    pub stored: Range<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Claim {
    /// For people.
    pub url: String,
    pub prefix_id: Nonce,
    /// The directory is the owner's if the head has one of these.
    pub nonces: Vec<Nonce>,
    /// The last epoch in which it was served, or 0.
    pub served_epoch: u64,
    /// A takeover has yet to finish filling it.
    pub is_partial: bool,
}

/// Adds a batch, given in parts, to the body of a journal object.
pub fn push_batch(body: &mut Vec<u8>, log: &str, parts: &[&[u8]]) {
    let bytes: usize = parts.iter().map(|it| it.len()).sum();
    postcard::to_io(&(log, bytes), &mut *body).expect("a vector takes any write");
    parts.iter().for_each(|part| body.extend_from_slice(part));
}

/// What goes before that body, and what goes after it.
pub fn frame_journal(header: &JournalHeader, body: &[u8]) -> (Vec<u8>, [u8; 4]) {
    let mut front = JOURNAL.encode(header);
    let crc = front.split_off(front.len() - CRC_BYTES as usize);
    let crc = u32::from_be_bytes(crc.try_into().expect("an envelope ends in its checksum"));
    (front, crc32c::crc32c_append(crc, body).to_be_bytes())
}

/// A log's name, and a batch of that log.
pub type Entry<'a> = (&'a str, &'a [u8]);

pub fn decode_journal(object: &[u8]) -> Result<(JournalHeader, Vec<Entry<'_>>), FormatError> {
    let (header, mut rest) = postcard::take_from_bytes(JOURNAL.open(object)?.1)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let entry;
        (entry, rest) = postcard::take_from_bytes(rest)?;
        entries.push(entry);
    }
    Ok((header, entries))
}

/// What follows a block in its piece.
pub fn block_crc(object: &str, number: u64, block: &[u8]) -> [u8; 4] {
    let place = crc32c::crc32c_append(crc32c::crc32c(object.as_bytes()), &number.to_be_bytes());
    crc32c::crc32c_append(place, block).to_be_bytes()
}

/// Where a block and its checksum lie in a piece of `piece_bytes`.
pub fn block_range(piece_bytes: u64, number: u64) -> Range<u64> {
    let start = number * (BLOCK_BYTES + CRC_BYTES);
    start..start + BLOCK_BYTES.min(piece_bytes - number * BLOCK_BYTES) + CRC_BYTES
}
