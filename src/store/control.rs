//! How a long search or rewrite is watched, slowed and cancelled.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::handle::LogHandle;
use crate::log::StorageError;

#[derive(Debug, Default)]
pub struct Control {
    is_cancelled: AtomicBool,
    done_bytes: AtomicU64,
    total_bytes: AtomicU64,
}

impl Control {
    /// The work ends at its next batch. What it has committed stays.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// There is this much more to read.
    pub fn expect(&self, bytes: u64) {
        self.total_bytes.fetch_add(bytes, Relaxed);
    }

    /// The bytes that have been read, and their total as far as it is known.
    pub fn progress(&self) -> (u64, u64) {
        let done = self.done_bytes.load(Relaxed);
        (done, self.total_bytes.load(Relaxed).max(done))
    }

    pub(super) fn pace(
        &self,
        handle: &LogHandle,
        read: usize,
        written: usize,
    ) -> Result<(), StorageError> {
        self.done_bytes.fetch_add(read as u64, Relaxed);
        let env = &handle.env;
        env.io_limit.pay(read + written, &env.disk.clock, || {
            handle.check_active()?;
            (!self.is_cancelled())
                .then_some(false)
                .ok_or(StorageError::Cancelled)
        })
    }
}
