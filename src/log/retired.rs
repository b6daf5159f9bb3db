//! The account of segments that have left the log and whose bytes still exist.
//!
//! It needs no file of its own. Readers and backups end with the process, and what they kept is
//! then a segment that the manifest does not name, which recovery removes before the log opens.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::StorageError;
use super::holder::{Holder, RetiredFile};
use super::names::SegmentId;
use super::segment::Segment;

/// Holding each segment to the last keeps the close that frees its blocks off the readers' threads.
#[derive(Default)]
pub(super) struct Retired(Mutex<BTreeMap<SegmentId, (Arc<Segment>, RetiredFile)>>);

impl Retired {
    pub fn add(&self, segment: Arc<Segment>, retired_ms: i64, deadline_ms: Option<i64>) {
        segment.retire();
        let file = RetiredFile {
            holder: Holder::Unlinking,
            retired_ms,
            deadline_ms,
        };
        self.0.lock().insert(segment.id, (segment, file));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn files(&self) -> Vec<RetiredFile> {
        self.0
            .lock()
            .values()
            .map(|(_, file)| file.clone())
            .collect()
    }

    /// Unlinks what no backup needs, and closes what no reader has. It needs no sync: if a power
    /// cut brings a name back, recovery removes it again.
    pub fn sweep(&self, remove: impl Fn(&Segment) -> Result<(), StorageError>) {
        let linked = Vec::from_iter(
            (self.0.lock().values())
                .filter(|(_, file)| file.holder != Holder::Reader)
                .map(|(segment, _)| segment.clone()),
        );
        for segment in linked {
            let holder = match segment.is_pinned() {
                true => Holder::Backup,
                false => remove(&segment).map_or_else(
                    |error| Holder::Failure(error.to_string()),
                    |()| Holder::Reader,
                ),
            };
            let mut files = self.0.lock();
            // Another sweep may have got further.
            let entry = files.get_mut(&segment.id);
            if let Some((_, file)) = entry.filter(|(_, file)| file.holder != Holder::Reader) {
                file.holder = holder;
            }
        }
        let is_unused = |_: &SegmentId, (segment, file): &mut (Arc<Segment>, RetiredFile)| {
            file.holder == Holder::Reader && Arc::strong_count(segment) == 1
        };
        let closed_unlocked = Vec::from_iter(self.0.lock().extract_if(.., is_unused));
        drop(closed_unlocked);
    }
}
