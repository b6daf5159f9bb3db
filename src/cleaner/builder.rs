//! Describing a segment from the batches that it keeps: its metadata and its key filter.

use std::collections::{BTreeMap, BTreeSet};

use super::context::PassContext;
use super::key_filter::FilterBuilder;
use super::record_filter::Verdict;
use crate::batch::Header;
use crate::log::names::SegmentId;
use crate::log::{Arrivals, SegmentMeta};

pub struct SegmentBuilder {
    pub described: Described,
    filter: FilterBuilder,
}

/// A segment's metadata, but for what depends on the segments before it. So segments can be
/// described in any order.
pub struct Described {
    pub meta: SegmentMeta,
    /// Each transactional producer here, and the offset of its first batch if that is a marker.
    first_markers: BTreeMap<i64, Option<i64>>,
    /// Producers with records here whose marker is not.
    open: BTreeSet<i64>,
}

impl SegmentBuilder {
    pub fn new(id: SegmentId, arrivals: Arrivals) -> Self {
        let described = Described {
            meta: SegmentMeta::empty(id, arrivals),
            first_markers: BTreeMap::new(),
            open: BTreeSet::new(),
        };
        Self {
            described,
            filter: FilterBuilder::default(),
        }
    }

    pub fn push(&mut self, header: &Header, verdict: &Verdict) {
        let Described {
            meta,
            first_markers,
            open,
        } = &mut self.described;
        meta.push(header, verdict.tombstones);
        (self.filter).push(&verdict.keys, verdict.record_bytes, meta.extent);
        if header.is_control() {
            let marker = Some(header.base_offset);
            let is_first = *first_markers.entry(header.producer_id).or_insert(marker) == marker;
            if !open.remove(&header.producer_id) && !is_first {
                meta.first_spent_marker = meta.first_spent_marker.or(marker);
            }
        } else if header.is_transactional() {
            first_markers.entry(header.producer_id).or_insert(None);
            open.insert(header.producer_id);
        }
    }

    /// Saves the key filter.
    pub fn finish(self, pass: PassContext<'_>) -> Described {
        (self.filter).save(pass.log, &self.described.meta, &pass.hasher);
        self.described
    }
}

impl Described {
    /// The metadata, given the producers that are open before the segment.
    pub fn resolve(mut self, open_before: &[i64]) -> SegmentMeta {
        let passing = open_before
            .iter()
            .filter(|id| !self.first_markers.contains_key(id));
        self.open.extend(passing);
        let spent =
            (self.first_markers.iter()).filter(|(id, _)| open_before.binary_search(id).is_err());
        let spent = spent.filter_map(|(_, &marker)| marker);
        SegmentMeta {
            first_spent_marker: spent.chain(self.meta.first_spent_marker).min(),
            open_producers: self.open.into_iter().collect(),
            ..self.meta
        }
    }
}
