//! Follows one pass: it pauses and throttles it, counts its work, and judges each of its commits.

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
    pub must_yield: &'a (dyn Fn() -> bool + Sync),
    pub progress: &'a Progress,
    pub usage: Mutex<Usage>,
}

#[derive(Default)]
pub struct Usage {
    map_bytes: usize,
    bytes_read: u64,
    bytes_written: u64,
}

impl Supervisor for PassSupervisor<'_> {
    fn reserve_map(&self, wanted: usize) -> usize {
        let bytes = self
            .assessor
            .handle
            .env
            .map_memory
            .reserve(wanted, self.lane);
        self.usage.lock().map_bytes += bytes;
        bytes
    }

    fn progress(&self, done: u64, found: u64) {
        let mut progress = self.progress.lock();
        let (done_before, total) = progress.unwrap_or_default();
        *progress = Some((done_before + done, total + found));
    }

    fn throttle(&self, read: usize, written: usize) -> Result<(), StorageError> {
        let mut usage = self.usage.lock();
        usage.bytes_read += read as u64;
        usage.bytes_written += written as u64;
        drop(usage);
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
        let (handle, usage) = (&self.assessor.handle, self.usage.get_mut());
        *self.progress.lock() = None;
        handle.env.map_memory.release(usage.map_bytes);
        if !handle.is_internal() {
            let mut stats = handle.env.stats.lock();
            stats.bytes_read += usage.bytes_read;
            stats.bytes_written += usage.bytes_written;
            let map_share = usage.map_bytes as f64 / handle.env.config.dedupe_buffer_bytes as f64;
            stats.largest_map_share = stats.largest_map_share.max(map_share);
        }
    }
}
