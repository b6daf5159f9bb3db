//! Tells which batches belong to aborted transactions.

use std::collections::HashMap;

use super::ledger::AbortedRange;
use crate::batch::Header;

pub struct AbortedSet(HashMap<i64, Vec<AbortedRange>>);

impl AbortedSet {
    /// The ranges must be in the order of their markers.
    pub fn new(ranges: &[AbortedRange]) -> Self {
        let mut by_producer: HashMap<i64, Vec<AbortedRange>> = HashMap::new();
        for range in ranges {
            by_producer
                .entry(range.producer_id)
                .or_default()
                .push(*range);
        }
        Self(by_producer)
    }

    pub fn contains(&self, header: &Header) -> bool {
        let Some(ranges) = self
            .0
            .get(&header.producer_id)
            .filter(|_| header.is_transactional())
        else {
            return false;
        };
        let next = ranges.partition_point(|range| range.last_offset < header.base_offset);
        ranges
            .get(next)
            .is_some_and(|range| range.first_offset <= header.base_offset)
    }
}
