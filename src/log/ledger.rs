//! A log's state as plain data. Every lasting change is an edit to it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::names::SegmentId;
use super::segment::Segment;
use super::summary::Summary;

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// In offset order. Compaction leaves holes between and inside them.
    pub segments: Vec<Stored>,
    pub progress: Progress,
    /// Aborted transactions whose records may still be stored, in the order of their markers.
    pub aborted: Arc<Vec<AbortedRange>>,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub segment: Arc<Segment>,
    pub summary: Summary,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub start_offset: i64,
    /// The offset that the next record gets.
    pub end_offset: i64,
    /// Whether appends continue the last segment. If not, the next one starts a new file.
    pub has_active: bool,
    /// Below this offset each key has one record at most.
    pub clean_offset: i64,
    /// Below this offset tombstones have outlived their retention.
    pub purged_offset: i64,
    /// When each stretch between the last two offsets was cleaned, in offset order.
    pub marks: Vec<Mark>,
    /// The highest generation that a segment has had.
    pub generation: u64,
    pub last_pass: Option<LastPass>,
    pub missed_deletes: Vec<MissedDelete>,
}

/// Passes between two moments of the monotonic clock cleaned the log up to `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: i64,
    pub first_ms: i64,
    pub last_ms: i64,
}

/// The clean part of the log as the last pass left it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPass {
    pub wall_ms: i64,
    /// Only the stored format needs it: [`Ledger::live_keys`] is the count to show.
    pub live_keys: u64,
    pub tombstones: u64,
}

/// A tombstone was removed before this group had read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MissedDelete {
    pub group: String,
    pub committed_offset: i64,
    pub tombstone_offset: i64,
    pub wall_ms: i64,
}

/// The records of one aborted transaction. `last_offset` is its marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AbortedRange {
    pub producer_id: i64,
    pub first_offset: i64,
    pub last_offset: i64,
}

impl Stored {
    pub fn id(&self) -> SegmentId {
        self.segment.id
    }

    pub fn bytes(&self) -> u64 {
        self.summary.extent.bytes
    }

    pub fn next_offset(&self) -> i64 {
        self.summary.extent.next_offset
    }
}

impl Ledger {
    pub fn active(&self) -> Option<&Stored> {
        self.segments.last().filter(|_| self.progress.has_active)
    }

    /// The segments that take no more appends.
    pub fn sealed(&self) -> &[Stored] {
        &self.segments[..self.segments.len() - usize::from(self.progress.has_active)]
    }

    pub fn is_dirty(&self, stored: &Stored) -> bool {
        stored.next_offset() > self.progress.clean_offset && stored.bytes() > 0
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(Stored::bytes).sum()
    }

    /// The keys with a value in the clean part of the log, if the summaries can tell: they cannot
    /// where that part starts or ends inside a segment.
    pub fn live_keys(&self) -> Option<u64> {
        let clean = self.progress.start_offset..self.progress.clean_offset;
        if self.progress.last_pass.is_none() && self.progress.end_offset > 0 {
            return None;
        }
        let count = |stored: &Stored| {
            let is_whole =
                stored.id().base_offset >= clean.start && stored.next_offset() <= clean.end;
            is_whole.then(|| stored.summary.records - stored.summary.tombstones)
        };
        let cleaned = (self.segments.iter()).filter(|stored| stored.id().base_offset < clean.end);
        cleaned.map(count).sum()
    }

    /// Drops aborted ranges that end below `offset`, once their records are gone.
    pub fn forget_aborted_below(&mut self, offset: i64) {
        let gone = self
            .aborted
            .partition_point(|range| range.last_offset < offset);
        if gone > 0 {
            Arc::make_mut(&mut self.aborted).drain(..gone);
        }
    }

    /// Lists groups that missed a delete. A group that is already listed keeps its first entry.
    pub fn add_missed(&mut self, missed: &[MissedDelete]) {
        let listed = &mut self.progress.missed_deletes;
        for entry in missed {
            if listed.iter().all(|known| known.group != entry.group) {
                listed.push(entry.clone());
            }
        }
    }
}

impl MissedDelete {
    /// The groups that the removal of the tombstone at `tombstone_offset` passes by. A group at
    /// offset 0 has read nothing, so it holds no stale key.
    pub fn among(positions: Vec<(String, i64)>, tombstone_offset: i64, wall_ms: i64) -> Vec<Self> {
        positions
            .into_iter()
            .filter(|(_, committed)| (1..=tombstone_offset).contains(committed))
            .map(|(group, committed_offset)| Self {
                group,
                committed_offset,
                tombstone_offset,
                wall_ms,
            })
            .collect()
    }
}
