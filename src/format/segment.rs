//! The files that are derived from a segment: its index and its key filter.

use serde::{Deserialize, Serialize};

use super::envelope::Envelope;

pub const INDEX_FILE: Envelope = Envelope {
    magic: *b"LWIX",
    version: 1,
};
pub const FILTER_FILE: Envelope = Envelope {
    magic: *b"LWKF",
    version: 2,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SegmentId {
    pub base_offset: i64,
    pub generation: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    pub bytes: u64,
    pub next_offset: i64,
    pub fingerprint: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub base_offset: i64,
    pub chunks: Vec<Chunk>,
}

#[derive(Serialize, Deserialize)]
pub struct Chunk {
    pub next_offset: i64,
    pub max_timestamp: i64,
    pub end_position: u32,
    pub fingerprint: u32,
}

#[derive(Serialize, Deserialize)]
pub struct KeyFilter<'a> {
    pub segment: SegmentId,
    pub secret_identity: u64,
    /// Where each part ends, and the first five bytes of each of its keys' hashes, sorted.
    #[serde(borrow)]
    pub parts: Vec<(Extent, &'a [u8])>,
}
