//! When the broker last came back: from a stop, or from a pause such as a suspended machine.
//!
//! Clients could not reach it meanwhile. So what waits for them, a tombstone for its readers or a
//! sequence for a resent batch, gets a grace period before it may go.

use parking_lot::Mutex;

use crate::clock::Clock;

/// The broker looks at the clock several times in this, so a longer silence is a pause.
const PAUSE_MS_MIN: i64 = 1000;
/// A shorter pause earns a grace period only for what is kept for less time than it lasted.
const LONG_PAUSE_MS: i64 = 10_000;
const GRACE_MS_MAX: i64 = 5 * 60_000;

pub struct Pauses {
    clock: Clock,
    state: Mutex<State>,
}

struct State {
    /// On the real clock, so that time skipped for a test is no pause.
    looked_ms: i64,
    /// The length and the monotonic end of each pause that no later one has equalled.
    longest_first: Vec<(i64, i64)>,
}

impl Pauses {
    pub fn new(clock: Clock) -> Self {
        let state = State {
            looked_ms: clock.real_ms(),
            longest_first: vec![(LONG_PAUSE_MS, clock.monotonic_ms())],
        };
        Self {
            clock,
            state: Mutex::new(state),
        }
    }

    /// When the last pause of at least `length_ms` ended.
    pub fn last_end_ms(&self, length_ms: i64) -> i64 {
        let mut state = self.state.lock();
        let now_ms = self.clock.real_ms();
        let silence_ms = (now_ms - state.looked_ms).min(LONG_PAUSE_MS);
        state.looked_ms = now_ms;
        let pauses = &mut state.longest_first;
        if silence_ms >= PAUSE_MS_MIN {
            pauses.retain(|&(earlier_ms, _)| earlier_ms > silence_ms);
            pauses.push((silence_ms, self.clock.monotonic_ms()));
        }
        let long_enough = (pauses.iter()).rfind(|&&(paused_ms, _)| paused_ms >= length_ms);
        long_enough.unwrap_or(&pauses[0]).1
    }

    /// The end of the grace period for something that is kept for `kept_ms`.
    pub fn grace_end_ms(&self, kept_ms: i64) -> i64 {
        self.last_end_ms(kept_ms) + kept_ms.min(GRACE_MS_MAX)
    }
}
