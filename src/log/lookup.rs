//! Finding records by time.

use std::ops::Range;

use super::error::{StorageError, Wait};
use super::local::Log;
use super::segment::Segment;
use super::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOffset {
    pub offset: i64,
    pub timestamp: i64,
}

/// The first record, in offset order, whose timestamp is at least `timestamp`.
pub fn offset_for_time(
    log: &Log,
    timestamp: i64,
    committed_only: bool,
) -> Result<Option<TimedOffset>, StorageError> {
    // Skipping by the metadata spares loading the index of each older segment.
    let from = log.inspect(|state| {
        let sealed = state.version.sealed().iter();
        let older = sealed.take_while(|meta| meta.max_timestamp < timestamp);
        older.last().map_or(0, |meta| meta.next_offset())
    });
    log.with_view(StorageError::is_not_found, |view| {
        let visible = from.max(view.offsets.start)..view.offsets.limit(committed_only);
        first_from_time(view, timestamp, &visible)
    })
}

/// The first of the records with the largest timestamp.
pub fn max_timestamp(log: &Log, committed_only: bool) -> Result<Option<TimedOffset>, StorageError> {
    log.with_view(StorageError::is_not_found, |view| {
        latest_in_time(
            view,
            &(view.offsets.start..view.offsets.limit(committed_only)),
        )
    })
}

fn first_from_time(
    view: &View,
    timestamp: i64,
    visible: &Range<i64>,
) -> Result<Option<TimedOffset>, StorageError> {
    for segment in view.segments_between(visible.start, visible.end) {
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

fn latest_in_time(view: &View, visible: &Range<i64>) -> Result<Option<TimedOffset>, StorageError> {
    let mut chunks = Vec::new();
    for segment in view.segments_between(visible.start, visible.end) {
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

fn visit_chunk(
    segment: &Segment,
    chunk: usize,
    visible: &Range<i64>,
    mut visit: impl FnMut(TimedOffset),
) -> Result<(), StorageError> {
    let Some(span) = segment.index(Wait::Yes)?.read().span(chunk) else {
        return Ok(());
    };
    segment.scan(span)?.for_each_record(|_, record| {
        if visible.contains(&record.offset) {
            visit(TimedOffset {
                offset: record.offset,
                timestamp: record.timestamp,
            });
        }
    })
}
