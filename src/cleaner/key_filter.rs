//! Key filters: which parts of a sealed segment may hold a key.
//!
//! A segment is cut into parts, each with the sorted prefixes of its keys' hashes. That bounds both
//! the memory to build one and the bytes to read after a hit. Unlike a Bloom filter it can be listed,
//! so a pass checks a part against millions of keys as cheaply as against one.
//!
//! A filter that wrongly said "no" would bring a deleted key back, so the file names its segment's
//! exact contents and the hash secret, and any doubt means "may hold".

use std::ops::Range;

use super::keymap::{KeyHash, KeyHasher, Prefix};
use crate::format::segment::{self as stored, FILTER_FILE};
use crate::format::{FormatError, Mirror};
use crate::log::names::{FILTER_EXTENSION, SegmentId};
use crate::log::{Extent, Log, SMALL_SEGMENT_BYTES, SegmentMeta, files};

/// A part ends at whichever comes first. Either takes about a millisecond to search.
const PART_KEYS: usize = 16 * 1024;
const PART_RECORD_BYTES: usize = 2 * 1024 * 1024;

/// Where each part ends, and its keys.
pub struct KeyFilter(Vec<(Extent, Vec<Prefix>)>);

impl KeyFilter {
    /// The segment's filter, if it has one that is certainly its own.
    pub fn load(log: &Log, meta: &SegmentMeta, hasher: &KeyHasher) -> Option<Self> {
        let decode = |bytes: &[u8]| {
            let saved = FILTER_FILE.decode::<stored::KeyFilter<'_>>(bytes)?;
            let thaw = |(end, keys): (_, &[u8])| (Extent::thaw(end), keys.as_chunks().0.to_vec());
            let parts = Vec::from_iter(saved.parts.into_iter().map(thaw));
            let is_own = parts.last().is_some_and(|(end, _)| *end == meta.extent)
                && SegmentId::thaw(saved.segment) == meta.id
                && saved.secret_identity == hasher.identity();
            Ok(is_own.then_some(Self(parts)))
        };
        if !has_filter(meta) {
            return None;
        }
        let segment = log.find_segment(meta.id)?;
        let loaded: Result<_, FormatError> = decode(&segment.read_sibling(FILTER_EXTENSION)?);
        loaded.ok()?
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(|it| it.1.as_flattened().len()).sum()
    }
}

/// A small segment has none.
fn has_filter(meta: &SegmentMeta) -> bool {
    meta.bytes() >= SMALL_SEGMENT_BYTES
}

/// The stretches of a segment that may hold one of the keys: all of it, if there is no filter.
pub fn spans_to_read(
    meta: &SegmentMeta,
    filter: Option<&KeyFilter>,
    keys: &[KeyHash],
) -> Vec<Range<Extent>> {
    spans_where(meta, filter, |part| {
        (keys.iter()).any(|key| part.binary_search(&key.prefix()).is_ok())
    })
}

pub(super) fn spans_where(
    meta: &SegmentMeta,
    filter: Option<&KeyFilter>,
    is_wanted: impl Fn(&[Prefix]) -> bool,
) -> Vec<Range<Extent>> {
    let first = Extent::starting_at(meta.base_offset());
    let Some(KeyFilter(parts)) = filter else {
        return Vec::from([first..meta.extent]);
    };
    let starts = [first].into_iter().chain(parts.iter().map(|it| it.0));
    let wanted = starts.zip(parts).filter(|(_, (_, keys))| is_wanted(keys));
    wanted.map(|(start, (end, _))| start..*end).collect()
}

/// Builds a segment's filter as its batches go by.
#[derive(Default)]
pub struct FilterBuilder {
    parts: Vec<(Extent, Vec<Prefix>)>,
    keys: Vec<KeyHash>,
    record_bytes: usize,
}

impl FilterBuilder {
    /// Adds the keys of a batch that ends at `end` and holds `record_bytes` once decompressed.
    pub fn push(&mut self, keys: &[KeyHash], record_bytes: usize, end: Extent) {
        self.keys.extend(keys);
        self.record_bytes += record_bytes;
        if self.keys.len() >= PART_KEYS || self.record_bytes >= PART_RECORD_BYTES {
            self.end_part(end);
        }
    }

    fn end_part(&mut self, end: Extent) {
        self.keys.sort_unstable_by_key(|key| key.short());
        (self.parts).push((end, self.keys.drain(..).map(KeyHash::prefix).collect()));
        self.record_bytes = 0;
    }

    pub fn save(mut self, log: &Log, meta: &SegmentMeta, hasher: &KeyHasher) {
        if !has_filter(meta) {
            return;
        }
        let path = log.dir().join(meta.id.file_name(FILTER_EXTENSION));
        if (self.parts.last()).is_none_or(|(end, _)| end.bytes != meta.bytes()) {
            self.end_part(meta.extent);
        }
        let parts = self.parts.iter();
        let filter = stored::KeyFilter {
            segment: meta.id.freeze(),
            secret_identity: hasher.identity(),
            parts: Vec::from_iter(parts.map(|(end, keys)| (end.freeze(), keys.as_flattened()))),
        };
        files::write_derived(&*log.disk().fs, &path, &FILTER_FILE.encode(&filter));
    }
}
