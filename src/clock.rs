//! The time seam. Nothing else in the broker asks the operating system what time it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// Wall time and monotonic time, in milliseconds. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// `None` for a clock that moves only when it is told to.
    started: Option<Instant>,
    skipped_ms: AtomicI64,
    wall_shift_ms: AtomicI64,
}

impl Clock {
    /// The machine's clock.
    pub fn system() -> Self {
        Self::new(Some(Instant::now()), 0)
    }

    /// A clock that stands still at `wall_ms` until it is advanced.
    #[cfg(any(test, fuzzing))]
    pub fn manual(wall_ms: i64) -> Self {
        Self::new(None, wall_ms)
    }

    fn new(started: Option<Instant>, wall_shift_ms: i64) -> Self {
        Self(Arc::new(Inner {
            started,
            skipped_ms: AtomicI64::new(0),
            wall_shift_ms: AtomicI64::new(wall_shift_ms),
        }))
    }

    /// Milliseconds since the Unix epoch. It can jump either way.
    pub fn wall_ms(&self) -> i64 {
        let system_ms = self
            .0
            .started
            .map_or(0, |_| SystemTime::UNIX_EPOCH.elapsed().map_or(0, to_millis));
        system_ms
            .saturating_add(self.0.wall_shift_ms.load(Ordering::Relaxed))
            .saturating_add(self.skipped_ms())
    }

    /// Milliseconds since the clock was made. It never goes back. Data deadlines run on it.
    pub fn monotonic_ms(&self) -> i64 {
        self.running_ms().saturating_add(self.skipped_ms())
    }

    /// Monotonic time for sessions and timeouts. On the machine's clock it ignores
    /// [`Clock::advance`], so that skipping a day does not evict clients that are alive.
    pub fn liveness_ms(&self) -> i64 {
        match self.0.started {
            Some(_) => self.running_ms(),
            None => self.skipped_ms(),
        }
    }

    /// Wall time minus monotonic time. It changes only when the wall clock jumps.
    pub fn gap_ms(&self) -> i64 {
        self.wall_ms() - self.monotonic_ms()
    }

    /// Moves wall time and monotonic time forward.
    pub fn advance(&self, by: Duration) {
        let add = |skipped: i64| Some(skipped.saturating_add(to_millis(by)).min(SKIPPED_MS_MAX));
        let _always_ok = self
            .0
            .skipped_ms
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add);
    }

    /// Moves wall time alone, as an operator or a time server would.
    #[cfg(test)]
    pub fn jump_wall(&self, by_ms: i64) {
        self.0.wall_shift_ms.fetch_add(by_ms, Ordering::Relaxed);
    }

    fn running_ms(&self) -> i64 {
        self.0.started.map_or(0, |at| to_millis(at.elapsed()))
    }

    fn skipped_ms(&self) -> i64 {
        self.0.skipped_ms.load(Ordering::Relaxed)
    }
}

/// A thousand years: far from overflow, and short of the `i64::MAX` that settings use for "never".
const SKIPPED_MS_MAX: i64 = 1000 * 365 * 24 * 3_600_000;

fn to_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}
