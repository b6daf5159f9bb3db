//! The files that are derived from a segment: its index and its key filter.

use serde::{Deserialize, Serialize};

use super::envelope::Envelope;

pub const INDEX_FILE: Envelope = Envelope {
    magic: *b"LWIX",
    version: 1,
};
pub const FILTER_FILE: Envelope = Envelope {
    magic: *b"LWKF",
    version: 1,
};

#[derive(Serialize, Deserialize)]
pub struct SegmentId {
    pub base_offset: i64,
    pub generation: u64,
}

#[derive(Serialize, Deserialize)]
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
pub struct KeyFilter {
    pub segment: SegmentId,
    pub secret_identity: u64,
    pub parts: Vec<(Extent, Option<Fuse>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Fuse {
    pub seed: u64,
    pub segment_length: u32,
    pub segment_count_length: u32,
    /// Little-endian pairs.
    pub fingerprints: Vec<u8>,
}
