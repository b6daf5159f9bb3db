//! Aborted transactions whose records may still be stored.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::batch::Header;
use crate::format::manifest::v1;
use crate::format::mirror;

/// The records of one aborted transaction. `last_offset` is its marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedRange {
    pub producer_id: i64,
    pub first_offset: i64,
    pub last_offset: i64,
}

mirror!(struct AbortedRange = v1::AbortedRange { producer_id, first_offset, last_offset });

/// In the order of their markers, each with the lowest first offset of it and all later ones.
///
/// Clones share what is pushed, which lies beyond the last stable offset of any older view. They
/// do not share what is forgotten, since an older view may still read those records.
#[derive(Clone, Debug, Default)]
pub struct AbortedIndex(Arc<RwLock<Vec<(AbortedRange, i64)>>>);

impl AbortedIndex {
    pub(super) fn push(&mut self, range: AbortedRange) {
        let mut ranges = self.0.write();
        let lowest = ranges.iter_mut().rev().map(|(_, lowest)| lowest);
        for lowest in lowest.take_while(|lowest| **lowest > range.first_offset) {
            *lowest = range.first_offset;
        }
        ranges.push((range, range.first_offset));
    }

    pub(super) fn forget_below(&mut self, offset: i64) {
        let ranges = self.0.read();
        let gone = ranges.partition_point(|(range, _)| range.last_offset < offset);
        let kept = (gone > 0).then(|| ranges[gone..].to_vec());
        drop(ranges);
        if let Some(kept) = kept {
            self.0 = Arc::new(RwLock::new(kept));
        }
    }

    /// Those that overlap `offsets`, in the order of their markers.
    pub fn between(&self, offsets: Range<i64>) -> Vec<AbortedRange> {
        let ranges = self.0.read();
        let first = ranges.partition_point(|(range, _)| range.last_offset < offsets.start);
        let near = (ranges[first..].iter()).take_while(|&&(_, lowest)| lowest < offsets.end);
        let near = near.map(|&(range, _)| range);
        near.filter(|it| it.first_offset < offsets.end).collect()
    }

    /// For telling which batches among `offsets` were aborted.
    pub fn set(&self, offsets: Range<i64>) -> AbortedSet {
        let mut by_producer: HashMap<i64, Vec<AbortedRange>> = HashMap::new();
        for range in self.between(offsets) {
            by_producer
                .entry(range.producer_id)
                .or_default()
                .push(range);
        }
        AbortedSet(by_producer)
    }
}

#[derive(Default)]
pub struct AbortedSet(HashMap<i64, Vec<AbortedRange>>);

impl AbortedSet {
    pub fn contains(&self, header: &Header) -> bool {
        let ranges = self.0.get(&header.producer_id);
        ranges
            .filter(|_| header.is_transactional())
            .is_some_and(|ranges| {
                let next = ranges.partition_point(|range| range.last_offset < header.base_offset);
                (ranges.get(next)).is_some_and(|range| range.first_offset <= header.base_offset)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_finds_a_long_transaction_behind_short_ones_and_old_views_keep_what_is_forgotten() {
        let mut index = AbortedIndex::default();
        for (first_offset, last_offset) in [(0, 1), (10, 11), (20, 21), (5, 30), (40, 41)] {
            index.push(AbortedRange {
                producer_id: 1,
                first_offset,
                last_offset,
            });
        }
        let markers = |index: &AbortedIndex, offsets| {
            Vec::from_iter(index.between(offsets).iter().map(|it| it.last_offset))
        };
        assert_eq!(markers(&index, 2..8), [30]);
        assert_eq!(markers(&index, 1..5), [1]);
        assert_eq!(markers(&index, 21..41), [21, 30, 41]);
        let view = index.clone();
        index.forget_below(31);
        assert_eq!(
            (markers(&index, 0..99), markers(&view, 0..2)),
            (vec![41], vec![1])
        );
    }
}
