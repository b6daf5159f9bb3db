//! Moving the start of one log, for retention or on request.

use super::handle::LogHandle;
use super::missed;
use crate::cleaner::retention;
use crate::log::{Log, StorageError};
use crate::search;

/// Where retention would have the log start.
pub fn start_offset(handle: &LogHandle, log: &Log) -> i64 {
    let (high_watermark, clock) = (log.offsets().high_watermark, &handle.env.disk.clock);
    log.inspect(|it| retention::start_offset(&it.version, high_watermark, &handle.config(), clock))
}

/// Hides the records below `start`, which must not pass the high watermark, and deletes the
/// segments that hold no others. The caller keeps passes off the log.
pub fn advance_start(handle: &LogHandle, log: &Log, start: i64) -> Result<(), StorageError> {
    let old_start = log.offsets().start;
    if start <= old_start {
        return Ok(());
    }
    log.seal_if(|state| state.version.end_offset <= start);
    let groups = handle
        .config()
        .compact
        .then(|| missed::candidates(handle, log));
    let slowest = groups.into_iter().flatten().map(|(_, offset)| offset).min();
    let tombstone = slowest.map(|from| search::last_tombstone_in(log, from.max(old_start)..start));
    let edits = log.inspect(|state| retention::edits(&state.version, start));
    let commit = |edits| log.commit(edits, &[], None);
    missed::commit_removal(handle, log, edits, tombstone.transpose()?.flatten(), commit)?;
    handle.watchers.wake();
    Ok(())
}
