//! How far an import has come, for another thread to show.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// Each offset counts twice: when it is copied, and when it is compared.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    copied_bytes: AtomicU64,
    obstacle: Mutex<Option<String>>,
}

/// One look at it.
pub struct Glance {
    /// Nothing until the work is known.
    pub percent: Option<u64>,
    pub copied_bytes: u64,
    /// What has been waited for since the last look.
    pub obstacle: Option<String>,
}

impl Progress {
    pub(super) fn expect(&self, offsets: i64) {
        (self.total).fetch_add(offsets.max(0).unsigned_abs(), Ordering::Relaxed);
    }

    pub(super) fn advance(&self, offsets: i64) {
        (self.done).fetch_add(offsets.max(0).unsigned_abs(), Ordering::Relaxed);
    }

    pub(super) fn count_copied(&self, bytes: usize) {
        self.copied_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    pub(super) fn wait_for(&self, obstacle: String) {
        *self.obstacle.lock() = Some(obstacle);
    }

    pub fn glance(&self) -> Glance {
        let [done, total] = [&self.done, &self.total].map(|it| it.load(Ordering::Relaxed));
        let percent = (u128::from(done.min(total)) * 100).checked_div(total.into());
        Glance {
            percent: percent.map(|it| it as u64),
            copied_bytes: self.copied_bytes.load(Ordering::Relaxed),
            obstacle: self.obstacle.lock().take(),
        }
    }
}
