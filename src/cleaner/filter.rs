//! Key filters: which parts of a sealed segment may hold a key.
//!
//! A segment is cut into parts with a 16-bit binary fuse filter each, which bounds both the memory
//! to build one and the bytes to read after a hit. A filter that wrongly said "no" would bring a
//! deleted key back, so the file names its segment's exact contents and the hash secret, and any
//! doubt means "may hold".

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xorf::{BinaryFuse16, Descriptor, Filter as _};

use super::keymap::{KeyHash, KeyHasher};
use crate::fs::Fs;
use crate::log::names::{FILTER_EXTENSION, SegmentId};
use crate::log::{Envelope, Extent, SMALL_SEGMENT_BYTES, Stored};

pub const FILTER_FILE: Envelope = Envelope {
    magic: *b"LWKF",
    version: 1,
};

/// A part ends at whichever comes first. Either takes about a millisecond to search.
const PART_KEYS: usize = 16 * 1024;
const PART_RECORD_BYTES: usize = 2 * 1024 * 1024;

#[derive(Serialize, Deserialize)]
pub struct KeyFilter {
    segment: SegmentId,
    secret_identity: u64,
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
struct Part {
    end: Extent,
    /// `None` if no filter could be built: the part may hold anything.
    keys: Option<Fuse>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "StoredFuse", try_from = "StoredFuse")]
struct Fuse(BinaryFuse16);

#[derive(Serialize, Deserialize)]
struct StoredFuse {
    seed: u64,
    segment_length: u32,
    segment_count_length: u32,
    /// Little-endian pairs.
    fingerprints: Vec<u8>,
}

impl From<Fuse> for StoredFuse {
    fn from(Fuse(fuse): Fuse) -> Self {
        Self {
            seed: fuse.descriptor.seed,
            segment_length: fuse.descriptor.segment_length,
            segment_count_length: fuse.descriptor.segment_count_length,
            fingerprints: fuse
                .fingerprints
                .iter()
                .flat_map(|print| print.to_le_bytes())
                .collect(),
        }
    }
}

impl TryFrom<StoredFuse> for Fuse {
    type Error = &'static str;

    fn try_from(stored: StoredFuse) -> Result<Self, Self::Error> {
        let (pairs, _) = stored.fingerprints.as_chunks();
        let (length, count_length) = (stored.segment_length, stored.segment_count_length);
        let needed = u64::from(count_length) + 2 * u64::from(length);
        if !length.is_power_of_two()
            || count_length == 0
            || count_length % length != 0
            || needed > pairs.len() as u64
        {
            return Err("the filter's sizes disagree");
        }
        Ok(Self(BinaryFuse16 {
            descriptor: Descriptor {
                seed: stored.seed,
                segment_length: length,
                segment_length_mask: length - 1,
                segment_count_length: count_length,
            },
            fingerprints: pairs.iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
        }))
    }
}

impl KeyFilter {
    /// The segment's filter, if it has one that is certainly its own.
    pub fn load(fs: &dyn Fs, stored: &Stored, hasher: &KeyHasher) -> Option<Self> {
        if stored.bytes() < SMALL_SEGMENT_BYTES {
            return None;
        }
        let filter: Self = FILTER_FILE
            .read(fs, &stored.segment.sibling(FILTER_EXTENSION))
            .ok()?;
        let covers = filter
            .parts
            .last()
            .is_some_and(|last| last.end == stored.summary.extent);
        (covers && filter.segment == stored.id() && filter.secret_identity == hasher.identity())
            .then_some(filter)
    }
}

/// The stretches of a segment that may hold one of the keys: all of it, if there is no filter.
pub fn spans_to_read(
    stored: &Stored,
    filter: Option<&KeyFilter>,
    keys: &[KeyHash],
) -> Vec<Range<Extent>> {
    let mut start = Extent::starting_at(stored.id().base_offset);
    let mut spans = Vec::new();
    let Some(filter) = filter else {
        spans.push(start..stored.summary.extent);
        return spans;
    };
    for part in &filter.parts {
        let may_hold = |Fuse(fuse): &Fuse| keys.iter().any(|key| fuse.contains(&key.short()));
        if part.keys.as_ref().is_none_or(may_hold) {
            spans.push(start..part.end);
        }
        start = part.end;
    }
    spans
}

/// Builds a segment's filter as its batches go by.
#[derive(Default)]
pub struct FilterBuilder {
    parts: Vec<Part>,
    keys: Vec<u64>,
    record_bytes: usize,
}

impl FilterBuilder {
    /// Adds the keys of a batch that ends at `end` and holds `record_bytes` once decompressed.
    pub fn push(&mut self, keys: &[KeyHash], record_bytes: usize, end: Extent) {
        self.keys.extend(keys.iter().map(|key| key.short()));
        self.record_bytes += record_bytes;
        if self.keys.len() >= PART_KEYS || self.record_bytes >= PART_RECORD_BYTES {
            self.end_part(end);
        }
    }

    fn end_part(&mut self, end: Extent) {
        self.keys.sort_unstable();
        self.keys.dedup();
        let keys = BinaryFuse16::try_from(&self.keys).ok().map(Fuse);
        self.parts.push(Part { end, keys });
        self.keys.clear();
        self.record_bytes = 0;
    }

    pub fn save(mut self, fs: &dyn Fs, stored: &Stored, hasher: &KeyHasher) {
        if stored.bytes() < SMALL_SEGMENT_BYTES {
            return;
        }
        if self
            .parts
            .last()
            .is_none_or(|last| last.end != stored.summary.extent)
        {
            self.end_part(stored.summary.extent);
        }
        let filter = KeyFilter {
            segment: stored.id(),
            secret_identity: hasher.identity(),
            parts: self.parts,
        };
        FILTER_FILE.write_hint(fs, &stored.segment.sibling(FILTER_EXTENSION), &filter);
    }
}
