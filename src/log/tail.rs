//! Replaying the batches that were appended after the manifest's last commit.
//!
//! A start and `verify` share this, so they agree on where a log ends. It changes no file.

use std::collections::BTreeSet;
use std::path::Path;

use super::error::{AtPath, StorageError};
use super::meta::{Arrivals, SegmentMeta};
use super::names::SegmentId;
use super::scan::Scanner;
use super::state::LogState;
use crate::batch::{Header, Tombstones};
use crate::fs::Fs;

/// Why a segment that holds the only copy of its records is not in the log.
pub const UNLISTED: &str = "the manifest does not list it";

/// The last segment goes on past its last whole batch.
pub struct Torn {
    pub bytes: u64,
    pub reason: String,
}

/// Takes the rest of the active segment into `state`, then each segment that continues the log.
/// `visit` sees each batch, beside its segment as that was before the replay.
///
/// No checksum covers a batch's leader epoch. One above the broker's `leader_epoch` is damaged, and
/// would hide the start of every later epoch.
pub fn replay(
    fs: &dyn Fs,
    dir: &Path,
    on_disk: &BTreeSet<SegmentId>,
    state: &mut LogState,
    arrived: Arrivals,
    leader_epoch: i32,
    mut visit: impl FnMut(&SegmentMeta, &Header) -> Result<(), StorageError>,
) -> Result<Option<Torn>, StorageError> {
    let mut scratch = Vec::new();
    loop {
        let active = state.version.active().cloned();
        if let Some(known) = active.as_ref().filter(|it| on_disk.contains(&it.id)) {
            let path = known.id.path_in(dir);
            let file = fs.open(&path).at(&path)?;
            let size = file.size().at(&path)?;
            let mut reached = known.bytes();
            let stopped = Scanner::until(file, &path, known.extent, size).find(|batch| {
                let header = &Header {
                    leader_epoch: batch.header().leader_epoch.min(leader_epoch),
                    ..*batch.header()
                };
                if header.base_offset != state.version.end_offset {
                    return Ok(Some(Ok("its offset does not follow".to_owned())));
                }
                let (tombstones, marker) = (Tombstones::of(&batch, &mut scratch)?, batch.marker()?);
                // Not for the scanner to take for a torn write.
                if let Err(error) = visit(known, header) {
                    return Ok(Some(Err(error)));
                }
                state.take_in(header, tombstones, marker, arrived);
                reached += header.size as u64;
                Ok(None)
            });
            match stopped {
                Ok(None) => {}
                Ok(Some(Ok(reason))) | Err(StorageError::Damaged { reason, .. }) => {
                    return Ok(Some(Torn {
                        bytes: size - reached,
                        reason,
                    }));
                }
                Ok(Some(Err(error))) | Err(error) => return Err(error),
            }
        }
        let next = SegmentId::appended(state.version.end_offset);
        if !on_disk.contains(&next) || active.is_some_and(|active| active.id == next) {
            return Ok(None);
        }
        state.roll(arrived);
    }
}
