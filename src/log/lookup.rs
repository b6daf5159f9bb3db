//! Finding records by time.

use std::ops::Range;

use super::Log;
use super::error::{StorageError, Wait};
use super::read::View;
use super::segment::Segment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOffset {
    pub offset: i64,
    pub timestamp: i64,
}

impl Log {
    /// The first record, in offset order, whose timestamp is at least `timestamp`.
    pub fn offset_for_time(
        &self,
        timestamp: i64,
        committed_only: bool,
    ) -> Result<Option<TimedOffset>, StorageError> {
        let ledger = self.ledger();
        // Skipping by the summaries spares loading the index of each older segment.
        let mut older = ledger
            .sealed()
            .iter()
            .take_while(|stored| stored.summary.max_timestamp < timestamp);
        let from = older
            .by_ref()
            .last()
            .map_or(0, |stored| stored.next_offset());
        drop(ledger);
        self.with_view(StorageError::is_not_found, |view| {
            let visible = from.max(view.offsets.start)..view.offsets.limit(committed_only);
            view.first_from_time(timestamp, &visible)
        })
    }

    /// The first of the records with the largest timestamp.
    pub fn max_timestamp(&self, committed_only: bool) -> Result<Option<TimedOffset>, StorageError> {
        self.with_view(StorageError::is_not_found, |view| {
            view.latest_in_time(&(view.offsets.start..view.offsets.limit(committed_only)))
        })
    }
}

impl View {
    fn first_from_time(
        &self,
        timestamp: i64,
        visible: &Range<i64>,
    ) -> Result<Option<TimedOffset>, StorageError> {
        for segment in self.segments_between(visible.start, visible.end) {
            let index = segment.index(Wait::Yes)?;
            let mut from = index.read().chunk_of_offset(visible.start);
            while let Some(chunk) = { index.read().chunk_of_time(from, timestamp) } {
                let mut found = None;
                visit_chunk(segment, chunk, visible, |record| {
                    if record.timestamp >= timestamp {
                        found.get_or_insert(record);
                    }
                })?;
                if found.is_some() {
                    return Ok(found);
                }
                from = chunk + 1;
            }
        }
        Ok(None)
    }

    fn latest_in_time(&self, visible: &Range<i64>) -> Result<Option<TimedOffset>, StorageError> {
        let mut chunks = Vec::new();
        for segment in self.segments_between(visible.start, visible.end) {
            let index = segment.index(Wait::Yes)?.read();
            let in_view = (index.chunk_of_offset(visible.start)..).take_while(|&chunk| {
                index
                    .span(chunk)
                    .is_some_and(|span| span.start.next_offset < visible.end)
            });
            chunks.extend(in_view.map(|chunk| (index.max_timestamp(chunk), segment, chunk)));
        }
        // The sort is stable, so equal timestamps stay in offset order.
        chunks.sort_by_key(|&(max_timestamp, ..)| std::cmp::Reverse(max_timestamp));
        let rank = |record: &TimedOffset| (record.timestamp, std::cmp::Reverse(record.offset));
        let mut best: Option<TimedOffset> = None;
        for (max_timestamp, segment, chunk) in chunks {
            if best.is_some_and(|best| best.timestamp >= max_timestamp) {
                break;
            }
            visit_chunk(segment, chunk, visible, |record| {
                best = best.into_iter().chain([record]).max_by_key(rank);
            })?;
        }
        Ok(best.filter(|best| best.timestamp >= 0))
    }
}

fn visit_chunk(
    segment: &Segment,
    chunk: usize,
    visible: &Range<i64>,
    mut visit: impl FnMut(TimedOffset),
) -> Result<(), StorageError> {
    let Some(span) = segment.index(Wait::Yes)?.read().span(chunk) else {
        return Ok(());
    };
    let mut scratch = Vec::new();
    segment.scan(span)?.for_each(|batch| {
        for record in batch.records(&mut scratch)? {
            let record = record?;
            if visible.contains(&record.offset) {
                visit(TimedOffset {
                    offset: record.offset,
                    timestamp: record.timestamp,
                });
            }
        }
        Ok(())
    })
}
