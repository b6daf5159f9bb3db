//! Comparing a stretch of a copy with what the source has now. It does no I/O.
//!
//! The copy must have all that the source has. It may have more, since the source goes on
//! compacting, but only what a pass here would remove too. A value that the source has dropped, and
//! that no later record replaces, was deleted by a tombstone that the copy never got.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::orphans::Orphans;
use crate::batch::{Batch, BatchError, Header, Record};
use crate::log::AbortedSet;
use crate::store::Contents;

/// The first offset at which the copy is not true.
#[derive(Debug, PartialEq, Eq)]
pub enum Difference {
    Records(i64),
    MissedDelete(i64),
    MissedMarker(i64),
}

pub struct Comparison<'a> {
    /// What was copied since the last comparison. Before it, a broker may have compacted the copy.
    fresh: Range<i64>,
    aborted: &'a AbortedSet,
    /// The first offset of each open transaction, by its producer.
    open: &'a BTreeMap<i64, i64>,
    /// Earlier runs have copied all below this.
    inherited: i64,
    orphans: Orphans,
    /// Producers whose present transaction has a tombstone, or an earlier run's record, that the
    /// source has dropped. A hole may then hide its abort, and the next commit would revive it.
    doubtful: HashSet<i64>,
    /// The first hole that may hide such an abort.
    doubt: Option<i64>,
    /// The offset after the copy's last batch so far.
    reached: i64,
    has_hole: bool,
    difference: Option<Difference>,
    scratch: [Vec<u8>; 2],
}

/// What a comparison has found, unless it has found other records.
pub struct Findings {
    pub orphans: Orphans,
    /// The first hole in which the abort of a transaction may have been.
    pub doubt: Option<i64>,
    /// Whether the fresh part has a hole, in which a tombstone may have been.
    pub has_hole: bool,
}

impl Findings {
    /// What is not explained, given that the source has deleted all below `start`.
    pub fn difference(&self, start: i64) -> Option<Difference> {
        let missed_marker = self.orphans.first_undecided(start);
        (missed_marker.map(Difference::MissedMarker))
            .or_else(|| self.orphans.first(start).map(Difference::MissedDelete))
    }
}

impl<'a> Comparison<'a> {
    pub fn new(fresh: Range<i64>, inherited: i64, ours: &'a Contents) -> Self {
        Self {
            reached: fresh.start,
            fresh,
            inherited,
            aborted: &ours.aborted,
            open: &ours.open,
            orphans: Orphans::new(),
            doubtful: HashSet::new(),
            doubt: None,
            has_hole: false,
            difference: None,
            scratch: Default::default(),
        }
    }

    /// Takes a batch of the source where the copy has none.
    pub fn only_theirs(&mut self, theirs: &Header) {
        if theirs.last_offset() >= self.fresh.start {
            self.note(Difference::Records(theirs.base_offset));
        }
    }

    /// Takes the copy's next batch, and the one that the source has in its place.
    pub fn ours(&mut self, ours: &Batch, theirs: Option<&Batch>) -> Result<(), BatchError> {
        let header = ours.header();
        self.pass_over(header.base_offset);
        self.reached = self.reached.max(header.last_offset() + 1);
        let is_fresh = header.last_offset() >= self.fresh.start;
        self.has_hole |= is_fresh && header.record_count <= header.last_offset_delta;
        if header.is_control() {
            self.doubtful.remove(&header.producer_id);
        }
        let mark = |it: &Header| (it.base_offset, it.size, it.crc);
        if self.orphans.is_empty() && theirs.is_some_and(|it| mark(it.header()) == mark(header)) {
            return Ok(());
        }
        let mut scratch = std::mem::take(&mut self.scratch);
        let compared = self.records(ours, theirs, is_fresh, &mut scratch);
        self.scratch = scratch;
        compared
    }

    fn records(
        &mut self,
        ours: &Batch,
        theirs: Option<&Batch>,
        is_fresh: bool,
        [our_scratch, their_scratch]: &mut [Vec<u8>; 2],
    ) -> Result<(), BatchError> {
        let theirs = theirs.map(|it| it.records(their_scratch)?.collect::<Result<Vec<_>, _>>());
        let mut theirs = theirs
            .transpose()?
            .unwrap_or_default()
            .into_iter()
            .peekable();
        let mut only_theirs = None;
        for record in ours.records(our_scratch)? {
            let record = record?;
            while let Some(earlier) = theirs.next_if(|it| it.offset < record.offset) {
                only_theirs.get_or_insert(earlier.offset);
            }
            let twin = theirs.next_if(|it| it.offset == record.offset);
            if twin.is_some_and(|twin| !is_same(&record, &twin, is_fresh)) {
                self.note(Difference::Records(record.offset));
            }
            self.account(ours.header(), &record, twin.is_none());
        }
        if let Some(offset) = only_theirs
            .or(theirs.next().map(|it| it.offset))
            .filter(|_| is_fresh)
        {
            self.note(Difference::Records(offset));
        }
        Ok(())
    }

    fn account(&mut self, batch: &Header, record: &Record, is_only_ours: bool) {
        let first_open = self.open.get(&batch.producer_id);
        let is_undecided =
            batch.is_transactional() && first_open.is_some_and(|&it| it <= record.offset);
        if batch.is_control() || self.aborted.contains(batch) {
            return;
        }
        if is_undecided {
            return (self.orphans).take_undecided(batch.producer_id, record, is_only_ours);
        }
        self.orphans.take(record, is_only_ours);
        let is_risky = record.is_tombstone() || record.offset < self.inherited;
        if is_only_ours && is_risky && batch.is_transactional() {
            self.doubtful.insert(batch.producer_id);
        }
    }

    fn pass_over(&mut self, to: i64) {
        if to > self.reached {
            self.has_hole = true;
            if !self.doubtful.is_empty() {
                self.doubt.get_or_insert(self.reached);
            }
        }
    }

    fn note(&mut self, difference: Difference) {
        self.difference.get_or_insert(difference);
    }

    pub fn finish(mut self) -> Result<Findings, Difference> {
        self.pass_over(self.fresh.end);
        let findings = Findings {
            orphans: self.orphans,
            doubt: self.doubt,
            has_hole: self.has_hole,
        };
        self.difference.map_or(Ok(findings), Err)
    }
}

/// `forget` takes headers off the tombstones that it leaves.
fn is_same(ours: &Record, theirs: &Record, is_fresh: bool) -> bool {
    (ours.timestamp, ours.key, ours.value) == (theirs.timestamp, theirs.key, theirs.value)
        && (!is_fresh || ours.headers().eq(theirs.headers()))
}
