//! Lets the syncs that clients wait for go ahead of a pass's writes.
//!
//! A disk serves its queue in order, so a client's sync waits for all that a pass has sent before
//! it. While clients sync, passes therefore send little at a time, in turns, and rest after each.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::clock::Clock;

/// How much a pass sends in one turn.
pub const TURN_BYTES: u64 = 1024 * 1024;
/// Clients that have not synced for this long are not in the way.
const CLAIM_MS: i64 = 100;
/// No pass waits longer for its turn, or rests longer, so that a stalled one holds up no other.
const WAIT_MAX: Duration = Duration::from_millis(50);

pub struct RightOfWay {
    clock: Clock,
    claimed_until_ms: AtomicI64,
    turn: Mutex<()>,
}

impl RightOfWay {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            clock,
            claimed_until_ms: AtomicI64::new(i64::MIN),
            turn: Mutex::new(()),
        }
    }

    /// Notes a sync that a client waits for.
    pub fn claim(&self) {
        (self.claimed_until_ms).store(self.clock.liveness_ms() + CLAIM_MS, Ordering::Relaxed);
    }

    pub(super) fn is_claimed(&self) -> bool {
        self.clock.liveness_ms() < self.claimed_until_ms.load(Ordering::Relaxed)
    }

    /// Runs a pass's sync, and then leaves the disk alone for as long as that took.
    pub(super) fn in_turn<T>(&self, sync: impl FnOnce() -> T) -> T {
        let _turn = self.turn.try_lock_for(WAIT_MAX);
        let (began, synced) = (Instant::now(), sync());
        std::thread::sleep(began.elapsed().min(WAIT_MAX));
        synced
    }
}
