//! Holds one connection to its quotas.
//!
//! As in Kafka, a request that goes over is still answered at once. The answer says how long to
//! wait, and the connection is muted for that long in case the client takes no notice.

use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use crate::auth::quota::{Quota, Throttle};
use crate::metrics::Client;

pub(super) struct Pace {
    pub throttle: Throttle,
    /// What the last answer told the client to wait.
    wait_ms: i32,
    /// Whether the connection has waited out a fetch quota.
    has_waited: bool,
}

impl Pace {
    pub fn new(throttle: Throttle) -> Self {
        Self {
            throttle,
            wait_ms: 0,
            has_waited: false,
        }
    }

    /// Charges the bytes of a Produce or a Fetch, and gives the throttle time for the answer.
    pub fn settle(&mut self, bytes: Option<(Quota, usize)>, client: &Client) -> i32 {
        let charges = bytes.into_iter().chain([(Quota::Request, 0)]);
        let waits = charges.map(|(quota, amount)| (self.throttle.charge(quota, amount), quota));
        if let Some((wait_ms @ 1.., quota)) = waits.max() {
            client.throttled(quota.label(), wait_ms);
            self.has_waited |= quota == Quota::Fetch;
            self.wait_ms = wait_ms;
        }
        self.wait_ms
    }

    /// How long to read nothing, after the last request.
    pub fn take_mute(&mut self) -> Option<Duration> {
        let wait_ms = std::mem::take(&mut self.wait_ms).unsigned_abs();
        (wait_ms > 0).then(|| Duration::from_millis(wait_ms.into()))
    }

    /// The most records that a fetch may get, if it has a quota. A client that is over it gets none
    /// on a new connection, or it could escape the wait by connecting again.
    pub fn fetch_bytes_max(&self) -> Option<usize> {
        let ration = self.throttle.ration(Quota::Fetch)?;
        let is_due = self.has_waited || self.throttle.charge(Quota::Fetch, 0) == 0;
        Some(if is_due { ration.max(1) } else { 0 })
    }
}

/// Also gives how long `work` kept its thread busy. Waiting does not count.
pub(super) async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let (mut work, mut busy) = (pin!(work), Duration::ZERO);
    let output = poll_fn(|context| {
        let started = Instant::now();
        let poll = work.as_mut().poll(context);
        busy += started.elapsed();
        poll
    });
    (output.await, busy)
}
