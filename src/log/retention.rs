//! Moving the start of the log: retention by time and size, and deletion on request.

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
            for stored in ledger.segments.iter().filter(|_| config.delete) {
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
        let last_lost = last_tombstone_below(ledger, start);
        drop(state);
        let missed = positions
            .zip(last_lost)
            .map_or_else(Vec::new, |(positions, offset)| {
                MissedDelete::among(positions(), offset, self.disk.clock.wall_ms())
            });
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
}

/// Inside a segment only the first and last tombstone are known, so there it errs on the high side.
fn last_tombstone_below(ledger: &Ledger, start: i64) -> Option<i64> {
    (ledger.segments.iter())
        .filter_map(|stored| stored.summary.tombstone_offsets)
        .filter(|&(first, last)| first < start && last >= ledger.progress.start_offset)
        .map(|(_, last)| last.min(start - 1))
        .max()
}
