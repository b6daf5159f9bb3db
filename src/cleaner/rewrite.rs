//! The second half of a pass: writing the survivors into new segments, and swapping those in.
//!
//! Swaps go oldest first, and each is one commit. So at any crash point a key's older values have
//! gone no later than its newer ones, tombstones included.

use std::collections::{HashMap, HashSet};

use super::deadlines::segment_bytes;
use super::sieve::{Rules, Sieve, Tally};
use super::{Pass, PassOutcome};
use crate::log::names::SegmentId;
use crate::log::{Arrivals, Ledger, MissedDelete, SegmentWriter, StorageError, Stored, Summary};

pub struct Rewriter<'a> {
    pass: &'a Pass<'a>,
    rules: &'a Rules,
    sieve: Sieve<'a>,
    files: Files<'a>,
    /// Where the log was clean up to when the pass began.
    clean_offset: i64,
    /// What the next commit changes.
    replaced: HashSet<SegmentId>,
    resummarised: HashMap<SegmentId, Summary>,
    last_purged_offset: Option<i64>,
    pub outcome: PassOutcome,
}

/// The new segments since the last commit. They are removed unless it takes them.
struct Files<'a> {
    pass: &'a Pass<'a>,
    open: Option<Output>,
    finished: Vec<Stored>,
    uncommitted: Vec<SegmentId>,
}

struct Output {
    writer: SegmentWriter,
    tally: Tally,
    has_dirty_source: bool,
}

impl<'a> Rewriter<'a> {
    pub fn new(pass: &'a Pass<'a>, rules: &'a Rules, clean_offset: i64) -> Self {
        Self {
            pass,
            rules,
            sieve: Sieve::new(rules),
            files: Files {
                pass,
                open: None,
                finished: Vec::new(),
                uncommitted: Vec::new(),
            },
            clean_offset,
            replaced: HashSet::new(),
            resummarised: HashMap::new(),
            last_purged_offset: None,
            outcome: PassOutcome::default(),
        }
    }

    /// The size of the segment being written, if there is one.
    pub fn open_bytes(&self) -> Option<u64> {
        self.files
            .open
            .as_ref()
            .map(|output| output.tally.summary.extent.bytes)
    }

    /// Ends the segment being written, and syncs it.
    pub fn finish_segment(&mut self) -> Result<(), StorageError> {
        self.files.finish_open()
    }

    /// Leaves a segment as it is, but for what a survey learned of it.
    pub fn keep(&mut self, stored: &Stored) -> Result<(), StorageError> {
        self.files.finish_open()?;
        self.resummarised
            .insert(stored.id(), stored.summary.clone());
        Ok(())
    }

    /// Replaces `source` by its survivors. Takes and gives the producers open before and after it.
    pub fn copy(
        &mut self,
        source: &Stored,
        open_producers: &[i64],
    ) -> Result<Vec<i64>, StorageError> {
        let bytes_max = segment_bytes(self.pass.config);
        // Committing about once a segment bounds the room that a pass needs on the disk.
        let finished_bytes: u64 = self.files.finished.iter().map(Stored::bytes).sum();
        let unswapped_bytes = finished_bytes + self.open_bytes().unwrap_or(0);
        if unswapped_bytes >= bytes_max / 2 && unswapped_bytes + source.bytes() > bytes_max {
            self.commit(|_| {})?;
        }
        let is_dirty = source.next_offset() > self.clean_offset;
        if let Some(output) = &mut self.files.open {
            output.add_source(source.summary.arrivals, is_dirty);
        }
        self.sieve.resume(open_producers);
        source
            .segment
            .scan_to(source.summary.extent)?
            .for_each(|batch| {
                self.pass.pace.read(batch.header().size)?;
                let (survivor, sifted) = self.sieve.sift(batch)?;
                self.outcome.records_removed += u64::from(sifted.removed);
                self.outcome.tombstones_purged += u64::from(sifted.purged);
                self.last_purged_offset = sifted.last_purged_offset.or(self.last_purged_offset);
                if let Some(survivor) = survivor {
                    let header = *survivor.header();
                    let output =
                        self.files
                            .output_for(header.base_offset, header.size, source, is_dirty)?;
                    let is_first = output.tally.summary.extent.bytes == 0;
                    output.writer.push(&survivor)?;
                    output.tally.push(&header, sifted);
                    self.pass.pace.wrote(header.size)?;
                    if is_first || header.is_transactional() {
                        output.tally.summary.open_producers = self.sieve.open_producers();
                    }
                }
                Ok(())
            })?;
        self.replaced.insert(source.id());
        Ok(self.sieve.open_producers())
    }

    /// Swaps in all that is written, together with `also`.
    pub fn commit(&mut self, also: impl Fn(&mut Ledger)) -> Result<(), StorageError> {
        self.files.finish_open()?;
        let log = self.pass.log;
        if !self.files.finished.is_empty() {
            log.disk().sync_dir(log.dir())?;
        }
        (self.pass.pace).may_commit(self.rules.map_end, self.last_purged_offset)?;
        let missed = self
            .last_purged_offset
            .take()
            .map_or_else(Vec::new, |offset| {
                MissedDelete::among((self.pass.positions)(), offset, log.disk().clock.wall_ms())
            });
        log.commit(|ledger| {
            ledger
                .segments
                .retain(|stored| !self.replaced.contains(&stored.id()));
            for stored in &mut ledger.segments {
                if let Some(summary) = self.resummarised.get(&stored.id()) {
                    stored.summary = summary.clone();
                }
            }
            ledger.segments.extend(self.files.finished.iter().cloned());
            ledger.segments.sort_by_key(Stored::id);
            ledger.add_missed(&missed);
            also(ledger);
        })?;
        self.files.uncommitted.clear();
        self.files.finished.clear();
        self.replaced.clear();
        self.resummarised.clear();
        self.pass.pace.passed_by(&missed);
        Ok(())
    }
}

impl Files<'_> {
    /// The segment that takes a batch of `size` bytes at `base_offset`.
    fn output_for(
        &mut self,
        base_offset: i64,
        size: usize,
        source: &Stored,
        is_dirty: bool,
    ) -> Result<&mut Output, StorageError> {
        let is_full = |output: &Output| {
            output.tally.summary.extent.bytes + size as u64 > segment_bytes(self.pass.config)
        };
        if self.open.as_ref().is_some_and(is_full) {
            self.finish_open()?;
        }
        let output = match self.open.take() {
            Some(output) => output,
            None => {
                let id = self.pass.log.next_segment_id(base_offset);
                self.uncommitted.push(id);
                Output {
                    writer: self.pass.log.write_segment(id)?,
                    tally: Tally::new(base_offset, source.summary.arrivals),
                    has_dirty_source: is_dirty,
                }
            }
        };
        Ok(self.open.insert(output))
    }

    fn finish_open(&mut self) -> Result<(), StorageError> {
        if let Some(Output { writer, tally, .. }) = self.open.take() {
            let stored = Stored {
                segment: writer.finish()?,
                summary: tally.summary,
            };
            tally
                .filter
                .save(&*self.pass.log.disk().fs, &stored, &self.pass.hasher);
            self.finished.push(stored);
        }
        Ok(())
    }
}

impl Drop for Files<'_> {
    fn drop(&mut self) {
        self.uncommitted
            .iter()
            .for_each(|&id| self.pass.log.discard(id));
    }
}

impl Output {
    /// Deadlines follow the dirty sources. A clean one has met its own.
    fn add_source(&mut self, arrivals: Arrivals, is_dirty: bool) {
        let merged = &mut self.tally.summary.arrivals;
        *merged = if self.has_dirty_source {
            merged.followed_by(arrivals)
        } else {
            arrivals
        };
        self.has_dirty_source |= is_dirty;
    }
}
