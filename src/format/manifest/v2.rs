//! The manifest as a header and frames of edits. The first frame builds the state from nothing.
//!
//! ```text
//! header   "LWMF" | version: u16 | synced length: u64 | CRC-32C
//! frame    body length: u32 | body: postcard `Frame` | CRC-32C of this and all earlier frames
//! ```
//!
//! The header is overwritten after each frame is synced. So a bad frame within the length that it
//! gives is damage, and one beyond it is a write that never finished.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::v1::{self, AbortedRange, DeleteHorizon, MissedDelete, Producer, SegmentMeta};
use crate::format::envelope::{Envelope, FormatError};
use crate::format::segment::SegmentId;

pub const FILE: Envelope = Envelope {
    magic: *b"LWMF",
    version: 2,
};
pub const HEADER_BYTES: usize = 18;

/// One commit. Its edits' times are monotonic, and its two clocks carry them over a restart.
#[derive(Serialize, Deserialize)]
pub struct Frame {
    pub wall_ms: i64,
    pub monotonic_ms: i64,
    pub edits: Vec<Edit>,
}

#[derive(Serialize, Deserialize)]
pub enum Edit {
    PutSegment(SegmentMeta),
    RemoveSegment(SegmentId),
    Start(i64),
    End { offset: i64, has_active: bool },
    Generation(u64),
    Cleaned(CleanerCheckpoint),
    Abort(AbortedRange),
    ForgetAbortsBelow(i64),
    Producer(i64, Option<Producer>),
    Miss(MissedDelete),
    ForgetMiss(Arc<str>),
    Epoch(EpochStart),
}

#[derive(Serialize, Deserialize)]
pub struct EpochStart {
    pub epoch: i32,
    pub offset: i64,
}

#[derive(Serialize, Deserialize)]
pub struct CleanerCheckpoint {
    pub clean_offset: i64,
    pub purged_offset: i64,
    pub horizons: Vec<DeleteHorizon>,
    pub last_pass_wall_ms: Option<i64>,
}

/// Where the sound frames end.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub bytes: u64,
    pub first_frame_bytes: u64,
    crc: u32,
}

pub struct Contents {
    /// Never empty.
    pub frames: Vec<Frame>,
    /// `None` for an older version, which takes no more frames.
    pub end: Option<End>,
    /// The header does not vouch for the last frame.
    pub may_be_unsynced: bool,
}

impl End {
    const EMPTY: Self = Self {
        bytes: HEADER_BYTES as u64,
        first_frame_bytes: 0,
        crc: 0,
    };

    /// The bytes of a frame that goes here, and the end after it.
    pub fn encode(self, frame: &Frame) -> (Vec<u8>, Self) {
        let mut bytes = postcard::to_extend(frame, vec![0; 4]).expect("our own types serialize");
        let length = u32::try_from(bytes.len() - 4).expect("a log's state is far below 4 GiB");
        bytes[..4].copy_from_slice(&length.to_be_bytes());
        let end = self.after(&bytes);
        bytes.extend(end.crc.to_be_bytes());
        (bytes, end)
    }

    pub fn header(self) -> Vec<u8> {
        FILE.encode(&self.bytes.to_be_bytes())
    }

    /// `covered` is a frame without its checksum.
    fn after(self, covered: &[u8]) -> Self {
        let frame_bytes = covered.len() as u64 + 4;
        Self {
            bytes: self.bytes + frame_bytes,
            first_frame_bytes: if self.first_frame_bytes == 0 {
                frame_bytes
            } else {
                self.first_frame_bytes
            },
            crc: crc32c::crc32c_append(self.crc, covered),
        }
    }

    /// The body of the frame that lies here, if it is sound, and the end after it.
    fn next_frame(self, file: &[u8]) -> Option<(&[u8], Self)> {
        let rest = file.get(self.bytes as usize..)?;
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let (covered, rest) = rest.split_at_checked(length.checked_add(4)?)?;
        let end = self.after(covered);
        (end.crc.to_be_bytes() == *rest.first_chunk()?).then_some((&covered[4..], end))
    }
}

/// A whole file of one frame.
pub fn encode(frame: &Frame) -> (Vec<u8>, End) {
    let (bytes, end) = End::EMPTY.encode(frame);
    ([end.header(), bytes].concat(), end)
}

pub(super) fn decode(file: &[u8]) -> Result<Contents, FormatError> {
    let synced_bytes = u64::from_be_bytes(FILE.decode(&file[..file.len().min(HEADER_BYTES)])?);
    let (mut frames, mut end) = (Vec::new(), End::EMPTY);
    while let Some((body, next)) = end.next_frame(file) {
        frames.push(postcard::from_bytes(body)?);
        end = next;
    }
    if (file.len() as u64) < synced_bytes {
        return Err("the file is too short".into());
    } else if end.bytes < synced_bytes || frames.is_empty() {
        return Err("the checksum is wrong".into());
    }
    Ok(Contents {
        frames,
        end: Some(end),
        may_be_unsynced: end.bytes > synced_bytes,
    })
}

impl From<v1::Manifest> for Frame {
    fn from(old: v1::Manifest) -> Self {
        let mut edits = vec![
            Edit::Start(old.start_offset),
            Edit::End {
                offset: old.end_offset,
                has_active: old.has_active,
            },
            Edit::Generation(old.generation),
            Edit::Cleaned(CleanerCheckpoint {
                clean_offset: old.clean_offset,
                purged_offset: old.purged_offset,
                horizons: old.horizons,
                last_pass_wall_ms: old.last_pass.map(|(wall_ms, ..)| wall_ms),
            }),
        ];
        edits.extend(old.segments.into_iter().map(Edit::PutSegment));
        edits.extend(old.aborted.into_iter().map(Edit::Abort));
        edits.extend(old.missed_deletes.into_iter().map(Edit::Miss));
        let producers = old.producers.into_iter();
        edits.extend(producers.map(|(id, producer)| Edit::Producer(id, Some(producer))));
        Self {
            wall_ms: old.written_wall_ms,
            monotonic_ms: old.written_monotonic_ms,
            edits,
        }
    }
}
