//! Which segments make up a log at one moment, and how far it is cleaned.

use super::meta::SegmentMeta;
use super::names::SegmentId;
use crate::format::manifest::{v1, v2};
use crate::format::mirror;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// In offset order. Compaction leaves holes between and inside them.
    pub segments: Vec<SegmentMeta>,
    pub start_offset: i64,
    /// The offset that the next record gets.
    pub end_offset: i64,
    /// Whether appends continue the last segment. If not, the next one starts a new file.
    pub has_active: bool,
    /// The highest generation that a segment has had.
    pub generation: u64,
    pub cleaned: CleanerCheckpoint,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CleanerCheckpoint {
    /// Below this offset each key has one record at most.
    pub clean_offset: i64,
    /// Below this offset tombstones have outlived their retention.
    pub purged_offset: i64,
    /// When each stretch between those two offsets was cleaned, in offset order.
    pub horizons: Vec<DeleteHorizon>,
    pub last_pass_wall_ms: Option<i64>,
}

/// Passes between two moments of the monotonic clock cleaned the log up to `offset`. Tombstones
/// below it count their retention from the later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeleteHorizon {
    pub offset: i64,
    pub first_ms: i64,
    pub last_ms: i64,
}

mirror!(struct CleanerCheckpoint = v2::CleanerCheckpoint {
    clean_offset, purged_offset, horizons, last_pass_wall_ms,
});
mirror!(struct DeleteHorizon = v1::DeleteHorizon { offset, first_ms, last_ms });

impl Version {
    pub fn active(&self) -> Option<&SegmentMeta> {
        self.segments.last().filter(|_| self.has_active)
    }

    /// The segments that take no more appends.
    pub fn sealed(&self) -> &[SegmentMeta] {
        &self.segments[..self.segments.len() - usize::from(self.has_active)]
    }

    /// Where a segment is among the others, or where it belongs.
    pub fn place_of(&self, id: SegmentId) -> Result<usize, usize> {
        self.segments.binary_search_by_key(&id, |meta| meta.id)
    }

    pub fn is_dirty(&self, meta: &SegmentMeta) -> bool {
        meta.next_offset() > self.cleaned.clean_offset && meta.bytes() > 0
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(SegmentMeta::bytes).sum()
    }

    /// The first record in the clean part that a purge would remove.
    pub fn first_expirable(&self) -> Option<i64> {
        let first = self.segments.iter().find_map(SegmentMeta::first_expirable);
        first.filter(|&first| first < self.cleaned.clean_offset)
    }

    /// The keys with a value in the clean part of the log, if the metadata can tell: it cannot
    /// where that part starts or ends inside a segment.
    pub fn live_keys(&self) -> Option<u64> {
        let clean = self.start_offset..self.cleaned.clean_offset;
        if self.cleaned.last_pass_wall_ms.is_none() && self.end_offset > 0 {
            return None;
        }
        let count = |meta: &SegmentMeta| {
            let is_whole = meta.base_offset() >= clean.start && meta.next_offset() <= clean.end;
            is_whole.then(|| meta.records - meta.tombstones)
        };
        let cleaned = (self.segments.iter()).filter(|meta| meta.base_offset() < clean.end);
        cleaned.map(count).sum()
    }

    /// Whether `other` has come further in any way: by appends, passes or deletion.
    pub fn lacks(&self, other: &Self) -> bool {
        self.end_offset < other.end_offset
            || self.start_offset < other.start_offset
            || self.cleaned.clean_offset < other.cleaned.clean_offset
            || self.cleaned.purged_offset < other.cleaned.purged_offset
            || (other.segments.iter()).any(|it| it.id.generation > self.generation)
    }

    /// Names the first invariant that does not hold. It runs on the way to the disk and back.
    pub fn check(&self) -> Result<(), &'static str> {
        let (cleaned, end) = (&self.cleaned, self.end_offset);
        let bounds = (self.segments.iter()).flat_map(|it| [it.base_offset(), it.next_offset()]);
        let horizons = cleaned.horizons.iter().map(|horizon| horizon.offset);
        let is_sound =
            |it: &SegmentMeta| it.tombstones <= it.records && it.id.generation <= self.generation;
        let ends_log = |it: &SegmentMeta| it.next_offset() == end;
        require(
            [0].into_iter().chain(bounds).chain([end]).is_sorted(),
            "its segments overlap or pass its end",
        )?;
        require(
            self.segments.iter().all(is_sound),
            "a segment's metadata contradicts itself",
        )?;
        require(
            !self.has_active || self.segments.last().is_some_and(ends_log),
            "its active segment does not end it",
        )?;
        require(
            [0, self.start_offset, end].is_sorted(),
            "it starts after its end",
        )?;
        require(
            ([0, cleaned.purged_offset].into_iter().chain(horizons))
                .chain([cleaned.clean_offset, end])
                .is_sorted(),
            "its cleaner's offsets are out of order",
        )
    }

    /// Like [`Version::check`], for what a commit makes of `before`.
    pub(super) fn check_follows(&self, before: &Self) -> Result<(), &'static str> {
        self.check()?;
        require(
            self.end_offset == before.end_offset && self.active() == before.active(),
            "only appends may change the end of a log",
        )?;
        require(
            self.start_offset >= before.start_offset
                && self.cleaned.clean_offset >= before.cleaned.clean_offset
                && self.cleaned.purged_offset >= before.cleaned.purged_offset,
            "an offset goes back",
        )
    }
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}
