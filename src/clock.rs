//! The time seam. Every date, deadline and session is measured here.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use rustix::time::{ClockId, clock_gettime};

/// The monotonic clock that goes on while the machine is suspended. That of `Instant` does not.
#[cfg(target_os = "linux")]
const UPTIME: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const UPTIME: ClockId = ClockId::Monotonic;

/// Wall time and monotonic time, in milliseconds. Clones share one time.
#[derive(Clone, Debug)]
pub struct Clock(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    /// `None` for a clock that moves only when it is told to.
    started: Option<Instant>,
    /// The machine's uptime at which real time is 0.
    origin_ms: AtomicI64,
    skipped_ms: AtomicI64,
    wall_shift_ms: AtomicI64,
    gap_ms: AtomicI64,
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
            origin_ms: AtomicI64::new(uptime_ms(started)),
            skipped_ms: AtomicI64::new(0),
            wall_shift_ms: AtomicI64::new(wall_shift_ms),
            gap_ms: AtomicI64::new(wall_shift_ms),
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
        self.real_ms().saturating_add(self.skipped_ms())
    }

    /// Monotonic time less what [`Clock::advance`] has skipped.
    pub fn real_ms(&self) -> i64 {
        uptime_ms(self.0.started) - self.0.origin_ms.load(Ordering::Relaxed)
    }

    /// Monotonic time for sessions and timeouts. On the machine's clock it ignores
    /// [`Clock::advance`], so that skipping a day does not evict clients that are alive.
    pub fn liveness_ms(&self) -> i64 {
        match self.0.started {
            Some(started) => to_millis(started.elapsed()),
            None => self.skipped_ms(),
        }
    }

    /// Wall time minus monotonic time. It changes only when the wall clock jumps.
    pub fn gap_ms(&self) -> i64 {
        let (before_ms, wall_ms, after_ms) =
            (self.monotonic_ms(), self.wall_ms(), self.monotonic_ms());
        // The two clocks tick apart, which must not make one moment show as two dates.
        let known_ms = self.0.gap_ms.load(Ordering::Relaxed);
        if (wall_ms - after_ms - 1..=wall_ms - before_ms + 1).contains(&known_ms) {
            return known_ms;
        }
        self.0.gap_ms.store(wall_ms - after_ms, Ordering::Relaxed);
        wall_ms - after_ms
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

    /// Lets time pass as it does for a machine that is suspended.
    #[cfg(test)]
    pub fn suspend(&self, for_ms: i64) {
        self.0.origin_ms.fetch_sub(for_ms, Ordering::Relaxed);
        self.jump_wall(for_ms);
    }

    fn skipped_ms(&self) -> i64 {
        self.0.skipped_ms.load(Ordering::Relaxed)
    }
}

/// A thousand years: far from overflow, and short of the `i64::MAX` that settings use for "never".
const SKIPPED_MS_MAX: i64 = 1000 * 365 * 24 * 3_600_000;

fn uptime_ms(started: Option<Instant>) -> i64 {
    started.map_or(0, |_| {
        Duration::try_from(clock_gettime(UPTIME)).map_or(0, to_millis)
    })
}

fn to_millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gap_does_not_flicker_as_the_two_clocks_tick() {
        let (clock, mut changes) = (Clock::system(), 0);
        let mut gap_ms = clock.gap_ms();
        while clock.monotonic_ms() < 100 {
            changes += u32::from(std::mem::replace(&mut gap_ms, clock.gap_ms()) != gap_ms);
        }
        assert!(changes < 3, "{changes}");
        clock.jump_wall(1000);
        assert!(clock.gap_ms() - gap_ms > 990);
    }
}
