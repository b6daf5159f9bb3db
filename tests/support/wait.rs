//! Waiting for a condition rather than for a length of time.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long a test waits before it gives up. Only a failing test waits it out, so it allows for a
/// JVM on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

const PAUSE_MAX: Duration = Duration::from_millis(50);

/// Returns once `condition` holds. `what` completes the sentence "gave up waiting for ...".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Returns the first value that `probe` yields.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    wait_for_within(PATIENCE, what, probe)
}

/// [`wait_for`] with a limit of the caller's choosing.
#[track_caller]
pub fn wait_for_within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(
            start.elapsed() < limit,
            "gave up waiting for {what} after {limit:?}"
        );
        sleep(pause);
        pause = (pause * 2).min(PAUSE_MAX);
    }
}
