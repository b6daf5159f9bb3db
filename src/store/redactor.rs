//! Removing chosen records from one log, a segment at a time.
//!
//! Segments go oldest first, so at any crash point a deleted key's older values have gone no later
//! than its newer ones.

use super::assessor::{Obstacle, standing_obstacle};
use super::control::Control;
use super::handle::LogHandle;
use crate::cleaner::{PassContext, Redaction, Supervisor, Swap, redact};
use crate::config::TopicConfig;
use crate::log::{Log, SegmentMeta, StorageError};

/// A segment with no more than this is rewritten without asking for room first.
const SURELY_FITS_BYTES: u64 = 64 * 1024;

pub struct Redactor<'a> {
    pub handle: &'a LogHandle,
    pub log: &'a Log,
    pub redaction: &'a Redaction,
    /// The cleanup policy that the redaction was made for. Under the other it could be wrong.
    pub is_compacted: bool,
    pub control: &'a Control,
}

/// How far a redaction has come.
#[derive(Debug, Default)]
pub struct Redacted {
    next_offset: i64,
    pub records_removed: u64,
    /// What stopped it.
    pub obstacle: Option<Obstacle>,
}

impl Redactor<'_> {
    /// Deals with the next segment, and says whether to go on. The caller keeps passes off the log.
    pub fn step(&self, done: &mut Redacted) -> Result<bool, StorageError> {
        let (handle, log, config) = (self.handle, self.log, &self.handle.config());
        let next = || {
            log.inspect(|state| {
                let segments = &state.version.segments;
                let place = segments.partition_point(|it| it.next_offset() <= done.next_offset);
                Some((place, segments.get(place)?.clone()))
            })
        };
        let is_reached = |it: &(_, SegmentMeta)| {
            it.1.base_offset().max(done.next_offset) < self.redaction.end_offset()
        };
        let Some((_, meta)) = next().filter(is_reached) else {
            return Ok(false);
        };
        let pass = PassContext {
            log,
            config,
            hasher: handle.env.hasher,
            threads: 1,
            supervisor: self,
        };
        if !redact::changes(pass, self.redaction, &meta)? {
            done.next_offset = meta.next_offset();
            return Ok(true);
        }
        log.seal_if(|state| state.version.active().is_some_and(|it| it.id == meta.id));
        handle.sync()?;
        handle.wake_tasks();
        let (place, meta) = next().expect("only a pass or retention removes a segment");
        done.obstacle = self
            .obstacle(config, &meta)
            .or_else(|| self.lack_of_room(&meta));
        if done.obstacle.is_some() {
            return Ok(false);
        }
        self.control.expect(meta.bytes());
        done.records_removed += redact::rewrite(pass, self.redaction, place)?.records_removed;
        done.next_offset = meta.next_offset();
        Ok(true)
    }

    fn obstacle(&self, config: &TopicConfig, meta: &SegmentMeta) -> Option<Obstacle> {
        let env = &self.handle.env;
        let until_ms = (meta.arrivals.last_ms).saturating_add(config.min_compaction_lag_ms);
        // The settings of compaction protect no record that is before the log's start.
        let is_guarded = config.compact && self.redaction.start_offset == 0;
        match standing_obstacle(self.handle, config) {
            _ if self.redaction.is_repeated => None,
            _ if config.cleanup_paused => Some(Obstacle::Paused),
            _ if !is_guarded => None,
            None if until_ms > env.now_ms() && config.min_compaction_lag_ms > 0 => {
                let until_ms = env.wall_ms(until_ms);
                Some(Obstacle::MinLag { until_ms })
            }
            obstacle => obstacle,
        }
    }

    /// Filling the disk would fail the clients' writes too.
    fn lack_of_room(&self, meta: &SegmentMeta) -> Option<Obstacle> {
        let (bytes, space) = (meta.bytes(), self.handle.env.reserve.look()?);
        (bytes > SURELY_FITS_BYTES && space.available_bytes < bytes)
            .then_some(Obstacle::NoRoom { bytes })
    }
}

impl Supervisor for Redactor<'_> {
    fn reserve_map(&self, _: usize) -> usize {
        0
    }

    fn progress(&self, _: u64, _: u64) {}

    fn throttle(&self, read: usize, written: usize) -> Result<(), StorageError> {
        self.control.pace(self.handle, read, written)
    }

    fn commit(&self, swap: Swap) -> Result<(), StorageError> {
        let handle = self.handle;
        let (_removing, config) = (handle.removing.blocking_lock(), handle.config());
        let is_paused = config.cleanup_paused && !self.redaction.is_repeated;
        if is_paused || config.compact != self.is_compacted {
            return Err(StorageError::Cancelled);
        }
        (self.log).commit(swap.edits, &swap.added, Some(handle.env.now_ms()))?;
        handle.wake_tasks();
        Ok(())
    }
}
