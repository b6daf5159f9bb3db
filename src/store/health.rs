//! What is wrong with the store right now, in sentences for an operator.

use super::env::Env;
use super::partition::Partition;
use super::reserve::DiskUsage;
use super::table::LogTable;

const SLOW_DISK_MS: i64 = 10_000;
/// A new partition takes three, and a pass as many.
const INODES_MIN: u64 = 8;

/// These name no topic.
pub fn of_disk(env: &Env, usage: DiskUsage) -> Vec<String> {
    let mut troubles = Vec::new();
    if usage.is_full {
        troubles.push("the disk is full, so writes are refused until there is room".into());
    }
    let inodes = usage.space.and_then(|space| space.available_inodes);
    if inodes.is_some_and(|inodes| inodes < INODES_MIN) {
        troubles.push("the disk has run out of inodes, so new files cannot be made".into());
    }
    if let taken_ms @ SLOW_DISK_MS.. = env.disk.stalled_ms() {
        let seconds = taken_ms / 1000;
        troubles.push(format!(
            "a write or a sync has been waiting for the disk for {seconds} s"
        ));
    }
    troubles
}

pub fn of_logs(env: &Env, logs: &LogTable) -> Vec<String> {
    let mut troubles = Vec::from_iter(env.disk.failure().map(str::to_owned));
    troubles.extend(logs.all().iter().flat_map(|log| of_log(log)));
    troubles.extend(logs.leftovers());
    troubles
}

fn of_log(log: &Partition) -> impl Iterator<Item = String> {
    let (handle, id) = (&log.handle, log.id());
    let mut troubles = handle
        .failures
        .describe(handle.env.disk.clock.liveness_ms());
    // A topic's partition has these in its status.
    if handle.is_internal() {
        let failure = log
            .cleaning
            .failure()
            .map(|it| format!("it cannot be cleaned: {it}"));
        troubles.extend(handle.damage.get().map(ToString::to_string).or(failure));
    }
    troubles
        .into_iter()
        .map(move |trouble| match handle.is_internal() {
            true => format!("the internal log {}: {trouble}", id.topic),
            false => format!("{} partition {}: {trouble}", id.topic, id.index),
        })
}
