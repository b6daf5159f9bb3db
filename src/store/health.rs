//! What is wrong with the store right now, in sentences for an operator.

use std::fmt::Display;

use parking_lot::Mutex;

use super::Store;
use super::partition::Partition;
use crate::log::StorageError;

/// Clients retry many times in this, so a failure that has not recurred by then is over.
const FAILURE_SHOWN_MS: i64 = 15_000;
const SLOW_SYNC_MS: i64 = 10_000;
/// A new partition takes three, and a pass as many.
const INODES_MIN: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Write,
    /// The first write of a producer.
    Admission,
    Read,
    Checkpoint,
}

/// A partition's latest failure in each activity: the reason, and when it came.
#[derive(Default)]
pub struct Failures(Mutex<Vec<(Activity, String, i64)>>);

impl Partition {
    /// Notes a storage error that an activity met. Damage and a full disk are reported apart.
    pub(super) fn note_failure(&self, activity: Activity, error: &StorageError) {
        self.note(error);
        let is_news = match error {
            StorageError::Io { .. } | StorageError::OutOfDescriptors => true,
            StorageError::DiskFull => !self.shared.room.is_full(),
            _ => false,
        };
        if is_news {
            self.failed(activity, error);
        }
    }

    pub(super) fn failed(&self, activity: Activity, reason: &dyn Display) {
        let now_ms = self.shared.disk.clock.liveness_ms();
        let mut failures = self.failures.0.lock();
        failures.retain(|failure| failure.0 != activity);
        failures.push((activity, reason.to_string(), now_ms));
    }

    pub(super) fn succeeded(&self, activity: Activity) {
        let mut failures = self.failures.0.lock();
        failures.retain(|failure| failure.0 != activity);
    }

    fn troubles(&self, now_ms: i64) -> Vec<String> {
        let mut troubles = Vec::new();
        for (activity, reason, at_ms) in self.failures.0.lock().iter() {
            let what = match activity {
                Activity::Write => "writes fail",
                Activity::Admission => "new producers are refused",
                Activity::Read => "reads fail",
                Activity::Checkpoint => "its manifest cannot be written",
            };
            if now_ms - at_ms < FAILURE_SHOWN_MS {
                troubles.push(format!("{what}: {reason}"));
            }
        }
        // A topic's partition has these in its status.
        if self.is_internal() {
            let failure = self.cleaning.state.lock().failure.clone();
            let failure = failure.map(|(error, ..)| format!("it cannot be cleaned: {error}"));
            troubles.extend(self.damage.get().map(ToString::to_string).or(failure));
        }
        troubles
    }
}

impl Store {
    /// Why clients fail or wait, and what lies in the directory that should not. It leaves out
    /// what a partition's status shows.
    pub fn troubles(&self) -> Vec<String> {
        let mut troubles = Vec::from_iter(self.shared.disk.failure().map(str::to_owned));
        if self.is_disk_full() {
            troubles.push("the disk is full, so writes are refused until there is room".into());
        }
        let inodes = self.space().ok().and_then(|space| space.available_inodes);
        if inodes.is_some_and(|inodes| inodes < INODES_MIN) {
            troubles.push("the disk has run out of inodes, so new files cannot be made".into());
        }
        if let Some(taken_ms @ SLOW_SYNC_MS..) = self.shared.disk.longest_sync_ms() {
            let seconds = taken_ms / 1000;
            troubles.push(format!(
                "a sync has been waiting for the disk for {seconds} s, and writes wait for it"
            ));
        }
        let now_ms = self.clock().liveness_ms();
        for log in self.logs() {
            let (name, index) = (&log.id().topic, log.id().index);
            let about = |trouble| match log.is_internal() {
                true => format!("the internal log {name}: {trouble}"),
                false => format!("{name} partition {index}: {trouble}"),
            };
            troubles.extend(log.troubles(now_ms).into_iter().map(about));
        }
        troubles.extend(self.leftover_troubles());
        troubles
    }
}
