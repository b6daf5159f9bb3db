//! Sharing the machine among passes: lanes, the I/O limit, and the counts that they add to.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::partition::Partition;
use crate::cleaner::Pace;
use crate::clock::Clock;
use crate::config::StorageConfig;
use crate::log::{MissedDelete, StorageError};

/// A pass over a small log mostly waits for syncs, so several run at once.
const QUICK_PASSES: usize = 8;
/// Together they get this share of the key-map memory.
const QUICK_SHARE: usize = 16;
const THROTTLE_SLICE_MS: f64 = 50.0;

/// Small logs have a lane of their own, so that their deadlines do not wait for a long pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Quick,
    Long,
}

pub struct Lanes {
    quick: Semaphore,
    long: Semaphore,
    long_passes: usize,
    map_bytes: usize,
    bytes_per_ms: f64,
    /// When the I/O done so far will have been paid for.
    paid_at_ms: Mutex<f64>,
}

/// What the cleaner has done since the start.
#[derive(Clone, Copy, Debug, Default)]
pub struct CleanerStats {
    pub passes: u64,
    pub failures: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// How often a removed tombstone has passed a group by.
    pub missed_deletes: u64,
    pub longest_pass_ms: i64,
    /// The largest key map, as a share of `log.cleaner.dedupe.buffer.size`.
    pub largest_map_share: f64,
    /// The furthest that an erasure has ended after its deadline.
    pub longest_overrun_ms: i64,
}

impl Lanes {
    pub fn new(config: &StorageConfig) -> Self {
        let long_passes = config.cleaner_threads.max(1);
        Self {
            quick: Semaphore::new(QUICK_PASSES),
            long: Semaphore::new(long_passes),
            long_passes,
            map_bytes: config.dedupe_buffer_bytes,
            bytes_per_ms: config.cleaner_io_bytes_per_second / 1000.0,
            paid_at_ms: Mutex::new(0.0),
        }
    }

    pub async fn enter(&self, lane: Lane) -> SemaphorePermit<'_> {
        let slots = match lane {
            Lane::Quick => &self.quick,
            Lane::Long => &self.long,
        };
        slots.acquire().await.expect("the lanes are never closed")
    }

    pub fn map_bytes(&self, lane: Lane) -> usize {
        let quick_bytes = self.map_bytes / QUICK_SHARE;
        match lane {
            Lane::Quick => quick_bytes / QUICK_PASSES,
            Lane::Long => (self.map_bytes - quick_bytes) / self.long_passes,
        }
    }

    /// How long to pause after `bytes` of I/O.
    fn debt_ms(&self, bytes: usize, clock: &Clock) -> f64 {
        let now_ms = clock.liveness_ms() as f64;
        let mut paid_at_ms = self.paid_at_ms.lock();
        *paid_at_ms = paid_at_ms.max(now_ms) + bytes as f64 / self.bytes_per_ms;
        *paid_at_ms - now_ms
    }
}

/// Follows one pass.
pub struct Pacer<'a> {
    partition: &'a Partition,
    bytes_read: AtomicU64,
    bytes_written: AtomicU64,
}

impl<'a> Pacer<'a> {
    pub fn new(partition: &'a Partition) -> Self {
        Self {
            partition,
            bytes_read: AtomicU64::new(0),
            bytes_written: AtomicU64::new(0),
        }
    }

    fn throttle(&self, bytes: usize) -> Result<(), StorageError> {
        let shared = &self.partition.shared;
        let is_limited = shared.config.cleaner_io_bytes_per_second < f64::MAX;
        let mut debt_ms = if is_limited {
            shared.lanes.debt_ms(bytes, &shared.disk.clock)
        } else {
            0.0
        };
        loop {
            self.partition.check_active()?;
            if !self.partition.is_compacted() {
                return Err(StorageError::Outdated);
            } else if debt_ms < THROTTLE_SLICE_MS {
                return Ok(());
            }
            std::thread::sleep(Duration::from_secs_f64(THROTTLE_SLICE_MS / 1000.0));
            debt_ms -= THROTTLE_SLICE_MS;
        }
    }
}

impl Pace for Pacer<'_> {
    fn begin(&self, total_bytes: u64) {
        self.partition.cleaning.state.lock().progress = Some((0, total_bytes));
    }

    fn finished(&self, bytes: u64) {
        if let Some((done_bytes, _)) = &mut self.partition.cleaning.state.lock().progress {
            *done_bytes += bytes;
        }
    }

    fn read(&self, bytes: usize) -> Result<(), StorageError> {
        self.bytes_read.fetch_add(bytes as u64, Ordering::Relaxed);
        self.throttle(bytes)
    }

    fn wrote(&self, bytes: usize) -> Result<(), StorageError> {
        self.bytes_written
            .fetch_add(bytes as u64, Ordering::Relaxed);
        self.throttle(bytes)
    }

    fn may_commit(
        &self,
        clean_end: i64,
        last_purged_offset: Option<i64>,
    ) -> Result<(), StorageError> {
        let (partition, config) = (self.partition, self.partition.config());
        let is_allowed = partition.standing_obstacle(&config).is_none()
            && partition.assess(partition.open_log()?, &config, |circumstances, ledger| {
                circumstances.allows(ledger, clean_end, last_purged_offset)
            });
        is_allowed.then_some(()).ok_or(StorageError::Outdated)
    }

    fn passed_by(&self, missed: &[MissedDelete]) {
        self.partition.report_missed(missed);
    }
}

impl Drop for Pacer<'_> {
    fn drop(&mut self) {
        self.partition.cleaning.state.lock().progress = None;
        let mut stats = self.partition.shared.stats.lock();
        if !self.partition.is_internal() {
            stats.bytes_read += *self.bytes_read.get_mut();
            stats.bytes_written += *self.bytes_written.get_mut();
        }
    }
}
