//! How long a connection waits for its client.

use std::pin::Pin;
use std::time::Duration;

use tokio::time::{Sleep, sleep};

use super::closed::Closed;
use crate::api::{Budget, Charge};
use crate::clock::Clock;

/// Less than this is not progress, so a byte now and then keeps nothing alive.
const PROGRESS_BYTES: usize = 16 * 1024;

/// Times one transfer after another.
pub(super) struct Timeouts {
    clock: Clock,
    progress_ms: i64,
    bytes_since_progress: usize,
    /// Moving a timer costs more than a small request does. So this one only ever moves earlier,
    /// and whoever it wakes too soon sets it again.
    alarm: Pin<Box<Sleep>>,
    alarm_ms: i64,
}

impl Timeouts {
    pub fn new(clock: Clock) -> Self {
        Self {
            progress_ms: clock.liveness_ms(),
            bytes_since_progress: 0,
            alarm: Box::pin(sleep(Duration::MAX)),
            alarm_ms: i64::MAX,
            clock,
        }
    }

    pub fn now_ms(&self) -> i64 {
        self.clock.liveness_ms()
    }

    /// Starts to time a new transfer.
    pub fn restart(&mut self) {
        self.progress_ms = self.now_ms();
        self.bytes_since_progress = 0;
    }

    /// Notes that the client sent or took `bytes`.
    pub fn advance(&mut self, bytes: usize) {
        self.bytes_since_progress += bytes;
        if self.bytes_since_progress >= PROGRESS_BYTES {
            self.restart();
        }
    }

    /// Resolves, with `why`, after `limit_ms` without progress.
    pub async fn run_out(&mut self, limit_ms: i64, why: Closed) -> Closed {
        let deadline_ms = self.progress_ms.saturating_add(limit_ms);
        while self.now_ms() < deadline_ms {
            self.ring_by(deadline_ms).await;
        }
        why
    }

    /// Waits for up to one step, and returns the time since the last progress.
    pub async fn step(&mut self) -> i64 {
        self.ring_by(self.now_ms() + Budget::RECHECK_MS).await;
        self.stalled_ms()
    }

    pub fn stalled_ms(&self) -> i64 {
        self.now_ms() - self.progress_ms
    }

    /// Whether the connection should give up the memory that it holds.
    pub fn has_outstayed(&self, charge: Option<&Charge>) -> bool {
        charge.is_some_and(|charge| charge.has_outstayed(self.stalled_ms()))
    }

    async fn ring_by(&mut self, at_ms: i64) {
        if at_ms < self.alarm_ms {
            let wait_ms = u64::try_from(at_ms - self.now_ms()).unwrap_or(0);
            self.alarm.set(sleep(Duration::from_millis(wait_ms)));
            self.alarm_ms = at_ms;
        }
        self.alarm.as_mut().await;
        self.alarm.set(sleep(Duration::MAX));
        self.alarm_ms = i64::MAX;
    }
}
