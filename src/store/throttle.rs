//! What passes and searches share: a limit on their I/O, and the memory for their key maps.

use std::time::Duration;

use parking_lot::Mutex;

use super::schedule::Lane;
use crate::clock::Clock;
use crate::config::StorageConfig;
use crate::log::StorageError;

/// How often work that waits looks whether it may go on, or must end.
const WAIT_STEP_MS: f64 = 20.0;

/// A pass leaves this share of the free memory, for a more urgent one that may pause it. It is
/// also the most of the whole that a pass in the small lane takes.
const SHARE: usize = 16;
/// However many have come before it, a pass gets this share.
const SHARE_MIN: usize = 1024;

pub struct IoLimit {
    bytes_per_ms: Option<f64>,
    /// When the I/O done so far will have been paid for.
    paid_at_ms: Mutex<f64>,
}

impl IoLimit {
    pub fn new(config: &StorageConfig) -> Self {
        let limit = config.cleaner_io_bytes_per_second;
        Self {
            bytes_per_ms: (limit < f64::MAX).then_some(limit / 1000.0),
            paid_at_ms: Mutex::new(0.0),
        }
    }

    /// Waits until `bytes` of I/O are paid for, and for as long as `is_paused`, whose error ends it.
    pub fn pay(
        &self,
        bytes: usize,
        clock: &Clock,
        is_paused: impl Fn() -> Result<bool, StorageError>,
    ) -> Result<(), StorageError> {
        let mut debt_ms = self.debt_ms(bytes, clock);
        while is_paused()? || debt_ms >= WAIT_STEP_MS {
            std::thread::sleep(Duration::from_secs_f64(WAIT_STEP_MS / 1000.0));
            debt_ms -= WAIT_STEP_MS;
        }
        Ok(())
    }

    fn debt_ms(&self, bytes: usize, clock: &Clock) -> f64 {
        self.bytes_per_ms.map_or(0.0, |bytes_per_ms| {
            let (now_ms, mut paid_at_ms) = (clock.liveness_ms() as f64, self.paid_at_ms.lock());
            *paid_at_ms = paid_at_ms.max(now_ms) + bytes as f64 / bytes_per_ms;
            *paid_at_ms - now_ms
        })
    }
}

pub struct MapMemory {
    total: usize,
    large_passes: usize,
    used: Mutex<usize>,
}

impl MapMemory {
    pub fn new(config: &StorageConfig) -> Self {
        Self {
            total: config.dedupe_buffer_bytes,
            large_passes: config.cleaner_threads.max(1),
            used: Mutex::new(0),
        }
    }

    /// Takes up to `wanted` bytes, and says how many. With fewer, a pass takes several rounds.
    pub fn reserve(&self, wanted: usize, lane: Lane) -> usize {
        let mut used = self.used.lock();
        let free = self.total.saturating_sub(*used);
        let share = self.total
            / if lane == Lane::Large {
                self.large_passes
            } else {
                SHARE
            };
        let bytes = wanted.min(share.min(free - free / SHARE).max(self.total / SHARE_MIN));
        *used += bytes;
        bytes
    }

    pub fn release(&self, bytes: usize) {
        *self.used.lock() -= bytes;
    }
}
