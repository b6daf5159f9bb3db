//! What passes share: a limit on their I/O, and the memory for their key maps.

use parking_lot::Mutex;

use super::schedule::Lane;
use crate::config::StorageConfig;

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

    /// How long to pause after `bytes` of I/O.
    pub fn debt_ms(&self, bytes: usize, now_ms: impl FnOnce() -> i64) -> f64 {
        self.bytes_per_ms.map_or(0.0, |bytes_per_ms| {
            let (now_ms, mut paid_at_ms) = (now_ms() as f64, self.paid_at_ms.lock());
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
