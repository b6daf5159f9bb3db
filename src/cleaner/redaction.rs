//! Which records a rewrite must remove whatever compaction would keep. It does no I/O.

use std::collections::{BTreeSet, HashMap};

use crate::batch::Record;
use crate::log::SegmentMeta;

#[derive(Debug, Default)]
pub struct Redaction {
    /// Every record below this offset goes.
    pub start_offset: i64,
    pub removed: BTreeSet<i64>,
    /// Tombstones that stay, without their headers.
    pub stripped: BTreeSet<i64>,
    /// The offset of each of these keys' tombstone. The values before it go.
    pub deleted_keys: HashMap<Vec<u8>, i64>,
    /// The records are gone from the original of this log, so no setting protects them here.
    pub is_repeated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    Stripped,
    Removed,
}

impl Redaction {
    pub fn is_empty(&self) -> bool {
        self.end_offset() == 0
    }

    /// It changes no record from this offset on.
    pub fn end_offset(&self) -> i64 {
        let named = self.removed.last().max(self.stripped.last());
        let ends = self.deleted_keys.values().copied();
        (ends.chain(named.map(|last| last + 1))).fold(self.start_offset, i64::max)
    }

    /// Whether it names an offset within the segment.
    pub(super) fn names(&self, meta: &SegmentMeta) -> bool {
        let offsets = meta.base_offset()..meta.next_offset();
        let is_in = |set: &&BTreeSet<i64>| set.range(offsets.clone()).next().is_some();
        [&self.removed, &self.stripped].iter().any(is_in)
    }

    pub(super) fn fate(&self, record: &Record<'_>) -> Fate {
        let tombstone = (record.value.and(record.key)).and_then(|key| self.deleted_keys.get(key));
        if record.offset < tombstone.map_or(self.start_offset, |&it| it.max(self.start_offset))
            || self.removed.contains(&record.offset)
        {
            Fate::Removed
        } else if self.stripped.contains(&record.offset) {
            Fate::Stripped
        } else {
            Fate::Kept
        }
    }
}
