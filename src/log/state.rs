//! All that a log's manifest holds, and the edits that change it. It does no I/O.
//!
//! [`LogState::apply`] is the one function that applies edits, in a commit and in a replay alike.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::aborted::{AbortedIndex, AbortedRange};
use super::epochs::{EpochStart, LeaderEpochs};
use super::meta::{Arrivals, SegmentMeta};
use super::names::SegmentId;
use super::producers::{Producer, Producers};
use super::version::{CleanerCheckpoint, Version};
use crate::batch::{Header, Marker, Tombstones};
use crate::format::manifest::{v1, v2};
use crate::format::mirror;

#[derive(Debug, Default)]
pub struct LogState {
    pub version: Version,
    pub producers: Producers,
    pub aborted: AbortedIndex,
    pub epochs: LeaderEpochs,
    /// By group.
    pub missed: BTreeMap<Arc<str>, MissedDelete>,
}

/// A tombstone was removed before this group had read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissedDelete {
    pub group: Arc<str>,
    pub committed_offset: i64,
    pub tombstone_offset: i64,
    pub wall_ms: i64,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// Adds a segment, or replaces the metadata of one.
    PutSegment(SegmentMeta),
    RemoveSegment(SegmentId),
    Start(i64),
    End {
        offset: i64,
        has_active: bool,
    },
    Generation(u64),
    Cleaned(CleanerCheckpoint),
    Abort(AbortedRange),
    /// Their records are gone.
    ForgetAbortsBelow(i64),
    Producer(i64, Option<Producer>),
    Miss(MissedDelete),
    ForgetMiss(Arc<str>),
    Epoch(EpochStart),
}

mirror!(struct MissedDelete = v1::MissedDelete {
    group, committed_offset, tombstone_offset, wall_ms,
});
mirror!(enum Edit = v2::Edit {
    PutSegment(meta), RemoveSegment(id), Start(offset), End { offset, has_active }, Generation(it),
    Cleaned(it), Abort(range), ForgetAbortsBelow(offset), Producer(id, it), Miss(it),
    ForgetMiss(group), Epoch(start),
});

impl Edit {
    /// Moves its monotonic times onto another clock.
    pub(super) fn shifted(mut self, by_ms: i64) -> Self {
        match &mut self {
            Self::PutSegment(meta) => meta.arrivals.shift(by_ms),
            Self::Producer(_, Some(it)) => it.last_seen_ms = it.last_seen_ms.saturating_add(by_ms),
            Self::Cleaned(cleaned) => {
                for horizon in &mut cleaned.horizons {
                    horizon.first_ms = horizon.first_ms.saturating_add(by_ms);
                    horizon.last_ms = horizon.last_ms.saturating_add(by_ms);
                }
            }
            _ => {}
        }
        self
    }
}

impl LogState {
    /// Segments are moved once for all the edits, however many come and go.
    pub fn apply(&mut self, edits: impl IntoIterator<Item = Edit>) {
        let (version, mut changed) = (&mut self.version, BTreeMap::new());
        for edit in edits {
            match edit {
                Edit::PutSegment(meta) => drop(changed.insert(meta.id, Some(meta))),
                Edit::RemoveSegment(id) => drop(changed.insert(id, None)),
                Edit::Start(offset) => version.start_offset = offset,
                Edit::End { offset, has_active } => {
                    (version.end_offset, version.has_active) = (offset, has_active);
                }
                Edit::Generation(generation) => version.generation = generation,
                Edit::Cleaned(cleaned) => version.cleaned = cleaned,
                Edit::Abort(range) => self.aborted.push(range),
                Edit::ForgetAbortsBelow(offset) => self.aborted.forget_below(offset),
                Edit::Producer(id, producer) => self.producers.restore(id, producer),
                Edit::Miss(missed) => drop(self.missed.insert(missed.group.clone(), missed)),
                Edit::ForgetMiss(group) => drop(self.missed.remove(&group)),
                Edit::Epoch(start) => self.epochs.note(start.epoch, start.offset),
            }
        }
        if !changed.is_empty() {
            version.segments.retain(|it| !changed.contains_key(&it.id));
            version.segments.extend(changed.into_values().flatten());
            version.segments.sort_by_key(|it| it.id);
        }
    }

    /// Panics if `edits` would break an invariant: that is a bug, and must not reach the disk.
    pub(super) fn assert_allows(&self, edits: &[Edit]) {
        let mut trial = Self {
            version: self.version.clone(),
            ..Self::default()
        };
        let mut removed = BTreeSet::new();
        for edit in edits {
            if let Edit::RemoveSegment(id) = edit {
                assert!(
                    self.version.place_of(*id).is_ok() && removed.insert(id),
                    "{id:?} is not in the log"
                );
            }
        }
        trial.apply(edits.iter().cloned());
        if let Err(fault) = trial.version.check_follows(&self.version) {
            panic!("a commit would break the log: {fault}");
        }
    }

    /// Accounts for a batch that now ends the last segment. Appends, recovery and repair share it.
    pub fn take_in(
        &mut self,
        header: &Header,
        tombstones: Tombstones,
        marker: Option<Marker>,
        arrived: Arrivals,
    ) {
        let last = (self.version.segments.last_mut()).expect("the batch is in a segment");
        last.arrive(header, tombstones, marker, arrived);
        self.version.end_offset = last.next_offset();
        self.epochs.note(header.leader_epoch, header.base_offset);
        if let Some(range) = self.producers.apply(header, marker, arrived.last_ms) {
            self.aborted.push(range);
        }
    }

    /// Begins the segment that appends continue in.
    pub(super) fn roll(&mut self, arrived: Arrivals) {
        let id = SegmentId::appended(self.version.end_offset);
        self.version.segments.push(SegmentMeta::empty(id, arrived));
        self.version.has_active = true;
    }

    /// The edits that build this state from nothing.
    pub fn to_edits(&self) -> Vec<Edit> {
        let version = &self.version;
        let mut edits = self.appended_since(0, self.producers.all().keys());
        edits.extend([
            Edit::Start(version.start_offset),
            Edit::Cleaned(version.cleaned.clone()),
        ]);
        edits.extend(self.missed.values().cloned().map(Edit::Miss));
        edits
    }

    /// The edits that bring a manifest that ends at `offset` up to date with the appends.
    pub(super) fn appended_since<'a>(
        &self,
        offset: i64,
        producers: impl IntoIterator<Item = &'a i64>,
    ) -> Vec<Edit> {
        let version = &self.version;
        let mut edits = vec![
            Edit::End {
                offset: version.end_offset,
                has_active: version.has_active,
            },
            Edit::Generation(version.generation),
        ];
        let grown = &version.segments[self.first_reaching(offset)..];
        edits.extend(grown.iter().cloned().map(Edit::PutSegment));
        edits.extend(
            self.aborted
                .between(offset..i64::MAX)
                .into_iter()
                .map(Edit::Abort),
        );
        edits.extend(self.epochs.since(offset).map(Edit::Epoch));
        let producer = |&id: &i64| Edit::Producer(id, self.producers.all().get(&id).cloned());
        edits.extend(producers.into_iter().map(producer));
        edits
    }

    /// The place of the first segment that appends from `offset` on may have touched.
    pub(super) fn first_reaching(&self, offset: i64) -> usize {
        let is_before = |it: &SegmentMeta| it.next_offset() <= offset && it.base_offset() < offset;
        self.version.segments.partition_point(is_before)
    }
}
