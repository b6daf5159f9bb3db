//! What has lately failed on one log, for health to report.

use std::fmt::Display;

use parking_lot::Mutex;

/// Clients retry many times in this, so a failure that has not recurred by then is over.
const SHOWN_MS: i64 = 15_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Write,
    /// The first write of a producer.
    Admission,
    Read,
    Checkpoint,
}

/// The latest failure in each activity: the reason, and when it came on the liveness clock.
#[derive(Default)]
pub struct Failures(Mutex<Vec<(Activity, String, i64)>>);

impl Failures {
    pub fn add(&self, activity: Activity, reason: &dyn Display, now_ms: i64) {
        let mut failures = self.0.lock();
        failures.retain(|failure| failure.0 != activity);
        failures.push((activity, reason.to_string(), now_ms));
    }

    pub fn clear(&self, activity: Activity) {
        self.0.lock().retain(|failure| failure.0 != activity);
    }

    pub fn describe(&self, now_ms: i64) -> Vec<String> {
        let describe = |(activity, reason, _): &(Activity, String, i64)| match activity {
            Activity::Write => format!("writes fail: {reason}"),
            Activity::Admission => format!("new producers are refused: {reason}"),
            Activity::Read => format!("reads fail: {reason}"),
            Activity::Checkpoint => format!("its manifest cannot be written: {reason}"),
        };
        let failures = self.0.lock();
        let recent = failures
            .iter()
            .filter(|(.., at_ms)| now_ms - at_ms < SHOWN_MS);
        recent.map(describe).collect()
    }
}
