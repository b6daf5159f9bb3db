//! Key filters: which parts of a sealed segment may hold a key.
//!
//! A segment is cut into parts with a 16-bit binary fuse filter each, which bounds both the memory
//! to build one and the bytes to read after a hit. A filter that wrongly said "no" would bring a
//! deleted key back, so the file names its segment's exact contents and the hash secret, and any
//! doubt means "may hold".

use std::ops::Range;
use std::path::PathBuf;

use xorf::{BinaryFuse16, Descriptor, Filter as _};

use super::keymap::{KeyHash, KeyHasher};
use crate::format::Mirror;
use crate::format::segment::{self as stored, FILTER_FILE};
use crate::log::names::{FILTER_EXTENSION, SegmentId};
use crate::log::{Extent, Log, SMALL_SEGMENT_BYTES, SegmentMeta, files};

/// A part ends at whichever comes first. Either takes about a millisecond to search.
const PART_KEYS: usize = 16 * 1024;
const PART_RECORD_BYTES: usize = 2 * 1024 * 1024;

/// Where each part ends, and its keys. A part with no filter may hold anything.
pub struct KeyFilter(Vec<(Extent, Option<BinaryFuse16>)>);

impl KeyFilter {
    /// The segment's filter, if it has one that is certainly its own.
    pub fn load(log: &Log, meta: &SegmentMeta, hasher: &KeyHasher) -> Option<Self> {
        let decode = |bytes: &[u8]| FILTER_FILE.decode::<stored::KeyFilter>(bytes);
        let saved = files::read(&*log.disk().fs, &path(log, meta)?, decode).ok()?;
        let parts = saved.parts.into_iter();
        let parts =
            Vec::from_iter(parts.map(|(end, fuse)| (Extent::thaw(end), fuse.and_then(thaw))));
        (parts.last().is_some_and(|(end, _)| *end == meta.extent)
            && SegmentId::thaw(saved.segment) == meta.id
            && saved.secret_identity == hasher.identity())
        .then_some(Self(parts))
    }
}

/// `None` for a segment that is too small to have a filter.
fn path(log: &Log, meta: &SegmentMeta) -> Option<PathBuf> {
    (meta.bytes() >= SMALL_SEGMENT_BYTES)
        .then(|| log.dir().join(meta.id.file_name(FILTER_EXTENSION)))
}

fn freeze(fuse: BinaryFuse16) -> stored::Fuse {
    stored::Fuse {
        seed: fuse.descriptor.seed,
        segment_length: fuse.descriptor.segment_length,
        segment_count_length: fuse.descriptor.segment_count_length,
        fingerprints: fuse
            .fingerprints
            .iter()
            .flat_map(|it| it.to_le_bytes())
            .collect(),
    }
}

/// `None` if its sizes disagree, which would make a lookup panic.
fn thaw(fuse: stored::Fuse) -> Option<BinaryFuse16> {
    let (pairs, _) = fuse.fingerprints.as_chunks();
    let (length, count_length) = (fuse.segment_length, fuse.segment_count_length);
    let is_sound = length.is_power_of_two()
        && count_length > 0
        && count_length % length == 0
        && u64::from(count_length) + 2 * u64::from(length) <= pairs.len() as u64;
    is_sound.then(|| BinaryFuse16 {
        descriptor: Descriptor {
            seed: fuse.seed,
            segment_length: length,
            segment_length_mask: length - 1,
            segment_count_length: count_length,
        },
        fingerprints: pairs.iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
    })
}

/// The stretches of a segment that may hold one of the keys: all of it, if there is no filter.
pub fn spans_to_read(
    meta: &SegmentMeta,
    filter: Option<&KeyFilter>,
    keys: &[KeyHash],
) -> Vec<Range<Extent>> {
    let (mut start, mut spans) = (Extent::starting_at(meta.base_offset()), Vec::new());
    let whole = [(meta.extent, None)];
    for (end, fuse) in filter.map_or(&whole[..], |filter| &filter.0) {
        let may_hold = |fuse: &BinaryFuse16| keys.iter().any(|key| fuse.contains(&key.short()));
        if fuse.as_ref().is_none_or(may_hold) {
            spans.push(start..*end);
        }
        start = *end;
    }
    spans
}

/// Builds a segment's filter as its batches go by.
#[derive(Default)]
pub struct FilterBuilder {
    parts: Vec<(stored::Extent, Option<stored::Fuse>)>,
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
        let keys = BinaryFuse16::try_from(&self.keys).ok();
        self.parts.push((end.freeze(), keys.map(freeze)));
        self.keys.clear();
        self.record_bytes = 0;
    }

    pub fn save(mut self, log: &Log, meta: &SegmentMeta, hasher: &KeyHasher) {
        let Some(path) = path(log, meta) else {
            return;
        };
        if self
            .parts
            .last()
            .is_none_or(|(end, _)| end.bytes != meta.bytes())
        {
            self.end_part(meta.extent);
        }
        let filter = stored::KeyFilter {
            segment: meta.id.freeze(),
            secret_identity: hasher.identity(),
            parts: self.parts,
        };
        files::write_derived(&*log.disk().fs, &path, &FILTER_FILE.encode(&filter));
    }
}
