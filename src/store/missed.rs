//! Listing the groups that had not read a tombstone when it went.

use std::sync::Arc;

use super::assessor::positions;
use super::handle::LogHandle;
use crate::log::{Edit, Log, MissedDelete, StorageError};

/// One line of the log names this many groups, and counts the rest.
const GROUPS_NAMED_MAX: usize = 10;

/// The groups that could newly miss a delete. One at offset 0 has read nothing, so it holds no
/// stale key. One that is listed already keeps its first entry.
pub fn candidates(handle: &LogHandle, log: &Log) -> Vec<(Arc<str>, i64)> {
    let mut groups = positions(handle);
    groups
        .retain(|(group, offset)| *offset > 0 && !log.inspect(|it| it.missed.contains_key(group)));
    groups
}

/// Has `commit` apply `edits`, which remove the tombstone at `tombstone_offset`. The same commit
/// lists the groups that are behind it.
pub fn commit_removal(
    handle: &LogHandle,
    log: &Log,
    mut edits: Vec<Edit>,
    tombstone_offset: Option<i64>,
    commit: impl FnOnce(Vec<Edit>) -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    let Some(tombstone_offset) = tombstone_offset else {
        return commit(edits);
    };
    let (mut behind, wall_ms) = (candidates(handle, log), handle.env.disk.clock.wall_ms());
    behind.retain(|&(_, offset)| offset <= tombstone_offset);
    edits.extend(behind.iter().cloned().map(|(group, committed_offset)| {
        Edit::Miss(MissedDelete {
            group,
            committed_offset,
            tombstone_offset,
            wall_ms,
        })
    }));
    commit(edits)?;
    if !behind.is_empty() {
        handle.env.stats.lock().missed_deletes += behind.len() as u64;
        let named = behind.iter().take(GROUPS_NAMED_MAX);
        let mut names =
            Vec::from_iter(named.map(|(group, at)| format!("group {group:?} (at offset {at})")));
        if behind.len() > names.len() {
            names.push(format!("{} more groups", behind.len() - names.len()));
        }
        tracing::warn!(
            "{} missed a delete on {}: the tombstone at {tombstone_offset} is gone. Empty the \
             group's own copy of the data, then replay the topic from the start, with `lastword \
             groups reset GROUP --topic {}`; a replay alone keeps the deleted key",
            names.join(", "),
            handle.id,
            handle.id.topic,
        );
    }
    Ok(())
}
