//! Moving the start of the log: retention by time and size, and deletion on request.

use std::ops::Range;

use super::aborted::AbortedSet;
use super::error::StorageError;
use super::ledger::{Ledger, MissedDelete, Stored};
use super::{Log, Positions};
use crate::config::TopicConfig;

impl Log {
    /// Where retention would have the log start. It takes whole segments, oldest first.
    pub fn retention_start(&self, config: &TopicConfig) -> i64 {
        let (wall_ms, now_ms) = (self.disk.clock.wall_ms(), self.disk.clock.monotonic_ms());
        let high_watermark = self.offsets().high_watermark;
        let too_old = |stored: &Stored| {
            let age_ms = match stored.summary.max_timestamp {
                timestamp if timestamp >= 0 => wall_ms.saturating_sub(timestamp),
                _ => now_ms.saturating_sub(stored.summary.arrivals.last_ms),
            };
            config.retention_ms >= 0 && age_ms > config.retention_ms
        };
        self.inspect(|ledger, _| {
            let mut start = ledger.progress.start_offset;
            let mut bytes_after = ledger.bytes();
            for stored in ledger
                .segments
                .iter()
                .filter(|_| config.delete && !config.cleanup_paused)
            {
                bytes_after -= stored.bytes();
                let too_large =
                    u64::try_from(config.retention_bytes).is_ok_and(|max| bytes_after >= max);
                if stored.next_offset() > high_watermark || !(too_large || too_old(stored)) {
                    break;
                }
                start = start.max(stored.next_offset());
            }
            start
        })
    }

    /// Hides the records below `start`, which must not pass the high watermark, and deletes the
    /// segments that hold nothing else. With `positions`, it lists the groups that lose a tombstone.
    pub fn advance_start(
        &self,
        start: i64,
        positions: Option<Positions<'_>>,
    ) -> Result<Vec<MissedDelete>, StorageError> {
        let mut state = self.state.lock();
        let ledger = &mut state.ledger;
        if start <= ledger.progress.start_offset {
            return Ok(Vec::new());
        }
        // Sealed first, so that it cannot grow between the two runs of the edit.
        if ledger
            .active()
            .is_some_and(|active| active.bytes() > 0 && active.next_offset() <= start)
        {
            ledger.progress.has_active = false;
        }
        drop(state);
        let missed = positions.and_then(|positions| self.missed_below(start, positions()));
        let missed = missed.unwrap_or_default();
        self.commit(|ledger| {
            let gone = ledger
                .sealed()
                .partition_point(|stored| stored.next_offset() <= start);
            ledger.segments.drain(..gone);
            ledger.progress.start_offset = start;
            // The cleaner still meets hidden records in the first segment, and must know the aborted ones.
            let first_stored = ledger
                .segments
                .first()
                .map_or(start, |first| first.id().base_offset);
            ledger.forget_aborted_below(first_stored.min(start));
            ledger.add_missed(&missed);
        })?;
        Ok(missed)
    }

    /// The groups that have yet to read a tombstone between the log's start and `end`.
    fn missed_below(&self, end: i64, positions: Vec<(String, i64)>) -> Option<Vec<MissedDelete>> {
        let ledger = self.ledger();
        let started = positions.iter().map(|&(_, at)| at).filter(|&at| at > 0);
        let unread = started.min()?.max(ledger.progress.start_offset)..end;
        let offset = last_tombstone_in(&ledger, &unread)?;
        let wall_ms = self.disk.clock.wall_ms();
        Some(MissedDelete::among(positions, offset, wall_ms))
    }
}

/// The last tombstone among `offsets` that was not aborted.
fn last_tombstone_in(ledger: &Ledger, offsets: &Range<i64>) -> Option<i64> {
    let aborted = AbortedSet::new(&ledger.aborted);
    ledger.segments.iter().rev().find_map(|stored| {
        let (first, last) = stored.summary.tombstone_offsets?;
        let wanted = first.max(offsets.start)..offsets.end.min(last + 1);
        if wanted.is_empty() {
            return None;
        }
        // Retention must be able to remove a damaged segment, so that counts as holding one.
        scan_for_tombstone(stored, &wanted, &aborted).unwrap_or(Some(wanted.end - 1))
    })
}

fn scan_for_tombstone(
    stored: &Stored,
    offsets: &Range<i64>,
    aborted: &AbortedSet,
) -> Result<Option<i64>, StorageError> {
    let (mut last, mut scratch) = (None, Vec::new());
    let mut scanner = (stored.segment).scan_from(offsets.start, stored.summary.extent)?;
    scanner.find(|batch| {
        let header = batch.header();
        if !header.is_control() && !aborted.contains(header) {
            for record in batch.records(&mut scratch)? {
                let record = record?;
                if record.is_tombstone() && offsets.contains(&record.offset) {
                    last = Some(record.offset);
                }
            }
        }
        Ok((header.last_offset() + 1 >= offsets.end).then_some(()))
    })?;
    Ok(last)
}
