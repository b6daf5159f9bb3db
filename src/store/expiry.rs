//! The deadlines of records that have expired, or been cut off, in a segment that has to stay.
//!
//! Most expired records leave with their segment, since one takes writes for only a tenth of
//! `retention.ms`. This is for the rest: it moves the log's start past them, and then rewrites the
//! first segment without them.

use parking_lot::Mutex;

use super::assessor::Obstacle;
use super::control::Control;
use super::handle::LogHandle;
use super::redactor::{Redacted, Redactor};
use super::retention::advance_start;
use crate::cleaner::{Redaction, deadlines, retention};
use crate::log::{Log, SegmentMeta, StorageError};

/// How long a rewrite that found no room waits.
const NO_ROOM_MS: i64 = 60_000;

/// None of this is stored. After a start it has the log looked at as soon as it can be.
#[derive(Default)]
pub struct Expiry(Mutex<State>);

#[derive(Default)]
struct State {
    /// A start of the log, and the timestamp of the first record from there on.
    oldest: Option<(i64, i64)>,
    /// No record is stored below this offset.
    trimmed_offset: i64,
    /// When the records that are stored below the start were first cut off, if that is known.
    cut_ms: Option<i64>,
    retry_ms: Option<i64>,
}

pub fn first_segment(log: &Log) -> Option<SegmentMeta> {
    log.inspect(|state| state.version.segments.first().cloned())
}

impl Expiry {
    /// Whether the first record may have outlived its retention by a tenth. It does no I/O.
    pub fn may_be_late(&self, handle: &LogHandle, log: &Log) -> bool {
        let (offsets, clock) = (log.offsets(), &handle.env.disk.clock);
        let Some((_, late_ms)) = retention::cutoffs(&handle.config(), clock) else {
            return false;
        };
        let known = self.0.lock().oldest.filter(|it| it.0 == offsets.start);
        offsets.start < offsets.high_watermark && known.is_none_or(|it| it.1 < late_ms)
    }

    /// If it has, moves the start past the expired records. The caller keeps passes off the log.
    pub fn cut_late_records(&self, handle: &LogHandle, log: &Log) -> Result<(), StorageError> {
        let cutoffs = retention::cutoffs(&handle.config(), &handle.env.disk.clock);
        let Some((expired_ms, late_ms)) = cutoffs.filter(|_| self.may_be_late(handle, log)) else {
            return Ok(());
        };
        // Damage is reported once, and then waits to expire with its segment.
        let first_from = |timestamp| match first_from(log, timestamp) {
            Err(error @ StorageError::Damaged { .. }) => {
                handle.note(&error);
                Ok(Some((log.offsets().start, i64::MAX)))
            }
            found => found,
        };
        let Some((_, timestamp)) = first_from(i64::MIN)? else {
            return Ok(());
        };
        self.0.lock().oldest = Some((log.offsets().start, timestamp));
        if timestamp < late_ms
            && let Some((start, timestamp)) = first_from(expired_ms)?
        {
            advance_start(handle, log, start)?;
            let mut state = self.0.lock();
            (state.oldest, state.cut_ms) = (Some((start, timestamp)), None);
        }
        Ok(())
    }

    /// The first record may have gone, though the start has not moved.
    pub fn note_redaction(&self) {
        self.0.lock().oldest = None;
    }

    /// A request is about to move the start.
    pub fn note_cut(&self, handle: &LogHandle, log: &Log) {
        if !self.may_hide_records(log) {
            self.0.lock().cut_ms = Some(handle.env.now_ms());
        }
    }

    /// When to remove the records below the start. Half of the time is left for the work.
    pub fn trim_ms(&self, handle: &LogHandle, log: &Log) -> Option<i64> {
        let config = handle.config();
        if config.cleanup_paused || !self.may_hide_records(log) {
            return None;
        }
        let (state, wait_ms) = (self.0.lock(), deadlines::retention_ms(&config) / 2);
        let due_ms = state
            .cut_ms
            .map_or(i64::MIN, |it| it.saturating_add(wait_ms));
        state.retry_ms.max(Some(due_ms))
    }

    /// The caller keeps passes off the log.
    pub fn trim_if_due(&self, handle: &LogHandle, log: &Log) -> Result<(), StorageError> {
        let now_ms = handle.env.now_ms();
        if self.trim_ms(handle, log).is_none_or(|at_ms| at_ms > now_ms) {
            return Ok(());
        }
        let start_offset = log.offsets().start;
        let redactor = Redactor {
            handle,
            log,
            redaction: &Redaction {
                start_offset,
                ..Redaction::default()
            },
            is_compacted: handle.config().compact,
            control: &Control::default(),
        };
        let mut done = Redacted::default();
        while redactor.step(&mut done)? {}
        match done.obstacle {
            None => self.0.lock().trimmed_offset = start_offset,
            Some(Obstacle::NoRoom { bytes }) => {
                self.0.lock().retry_ms = Some(now_ms + NO_ROOM_MS);
                tracing::warn!(
                    "partition {}: deleted records stay on the disk, which has no room to rewrite \
                     their segment of {bytes} bytes",
                    handle.id
                );
            }
            Some(_) => {}
        }
        Ok(())
    }

    fn may_hide_records(&self, log: &Log) -> bool {
        let (start, first) = (log.offsets().start, first_segment(log));
        self.0.lock().trimmed_offset < start && first.is_some_and(|it| it.base_offset() < start)
    }
}

/// The offset and the timestamp of the first readable record that is no older than `timestamp`, if
/// the first segment has one. A record with no timestamp counts as new for ever.
fn first_from(log: &Log, timestamp: i64) -> Result<Option<(i64, i64)>, StorageError> {
    let (offsets, Some(meta)) = (log.offsets(), first_segment(log)) else {
        return Ok(None);
    };
    let mut scanner = log
        .segment(meta.id)?
        .scan_from(offsets.start, meta.extent)?;
    let found = scanner.find_record(|_, record| {
        let dated = if record.timestamp < 0 {
            i64::MAX
        } else {
            record.timestamp
        };
        (record.offset >= offsets.start && dated >= timestamp).then_some((record.offset, dated))
    })?;
    Ok(found.filter(|&(offset, _)| offset <= offsets.high_watermark))
}
