//! Follows one pass: it pauses and throttles it, counts its work, and judges each of its commits.

use std::cell::Cell;

use parking_lot::Mutex;

use super::assessor::{Assessor, standing_obstacle};
use super::missed;
use super::schedule::Lane;
use crate::cleaner::{Supervisor, Swap};
use crate::log::{Log, StorageError};

/// The bytes that a running pass has got through, and their total.
pub type Progress = Mutex<Option<(u64, u64)>>;

pub struct PassSupervisor<'a> {
    pub assessor: &'a Assessor,
    pub log: &'a Log,
    pub lane: Lane,
    /// By when what the pass removes must be gone.
    pub deadline_ms: Option<i64>,
    /// Whether more urgent work needs this very log.
    pub must_yield: &'a dyn Fn() -> bool,
    pub progress: &'a Progress,
    pub usage: Usage,
}

#[derive(Default)]
pub struct Usage {
    map_bytes: Cell<usize>,
    bytes_read: Cell<u64>,
    bytes_written: Cell<u64>,
}

impl Supervisor for PassSupervisor<'_> {
    fn reserve_map(&self, wanted: usize) -> usize {
        let bytes = self
            .assessor
            .handle
            .env
            .map_memory
            .reserve(wanted, self.lane);
        self.usage.map_bytes.update(|it| it + bytes);
        bytes
    }

    fn progress(&self, done: u64, found: u64) {
        let mut progress = self.progress.lock();
        let (done_before, total) = progress.unwrap_or_default();
        *progress = Some((done_before + done, total + found));
    }

    fn throttle(&self, read: usize, written: usize) -> Result<(), StorageError> {
        self.usage.bytes_read.update(|it| it + read as u64);
        self.usage.bytes_written.update(|it| it + written as u64);
        let (handle, env) = (&self.assessor.handle, &self.assessor.handle.env);
        env.io_limit.pay(read + written, &env.disk.clock, || {
            handle.check_active()?;
            match !handle.config.load().compact || (self.must_yield)() {
                true => Err(StorageError::Cancelled),
                false => Ok(env.scheduler.is_paused(handle.cleaning_task)),
            }
        })
    }

    fn commit(&self, swap: Swap) -> Result<(), StorageError> {
        let handle = &self.assessor.handle;
        let (_removing, config) = (handle.removing.blocking_lock(), handle.config());
        let is_allowed = standing_obstacle(handle, &config).is_none()
            && (self.assessor).assess(self.log, &config, |deadlines| {
                deadlines.allows(swap.clean_end, swap.last_purged_offset)
            });
        is_allowed.then_some(()).ok_or(StorageError::Cancelled)?;
        let commit = |edits| self.log.commit(edits, &swap.added, self.deadline_ms);
        missed::commit_removal(
            handle,
            self.log,
            swap.edits,
            swap.last_purged_offset,
            commit,
        )?;
        // A reader or a backup may keep a file, and the rest of the pass may take long.
        handle.wake_tasks();
        Ok(())
    }
}

impl Drop for PassSupervisor<'_> {
    fn drop(&mut self) {
        let (handle, map_bytes) = (&self.assessor.handle, self.usage.map_bytes.get());
        *self.progress.lock() = None;
        handle.env.map_memory.release(map_bytes);
        if !handle.is_internal() {
            let mut stats = handle.env.stats.lock();
            stats.bytes_read += self.usage.bytes_read.get();
            stats.bytes_written += self.usage.bytes_written.get();
            let map_share = map_bytes as f64 / handle.env.config.dedupe_buffer_bytes as f64;
            stats.largest_map_share = stats.largest_map_share.max(map_share);
        }
    }
}
