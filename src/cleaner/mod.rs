//! One compaction pass over one log, and the rules for when one is due.
//!
//! A pass maps each dirty key to its latest offset. Then it goes through the sealed segments,
//! oldest first, and rewrites only those that hold something to drop, with small neighbours merged
//! in. Its last commit moves the clean offset and leaves a mark: the time from which the tombstones
//! below that offset count their retention. A later pass purges them.

pub mod deadlines;
mod filter;
mod keymap;
mod mapping;
mod merge;
mod rewrite;
mod search;
mod sieve;
mod survey;

pub use filter::FILTER_FILE;
pub use keymap::KeyHasher;
pub use search::{
    FilterCache, KeySearch, KeyVersion, Search, SimilarKey, Standing, find_key, keys_containing,
    live_among, sample_tombstones,
};

use self::rewrite::Rewriter;
use self::sieve::Rules;
use self::survey::Survey;
use crate::config::TopicConfig;
use crate::log::{
    AbortedSet, LastPass, Ledger, Log, MissedDelete, Positions, StorageError, Stored,
};

/// How a pass reports to whoever runs it. An error from it ends the pass, safely.
pub trait Pace {
    /// The pass has this many bytes of segments to get through.
    fn begin(&self, total_bytes: u64);
    /// It has got through this many more of them.
    fn finished(&self, bytes: u64);
    fn read(&self, bytes: usize) -> Result<(), StorageError>;
    fn wrote(&self, bytes: usize) -> Result<(), StorageError>;
    /// It is about to commit the cleaning of records below `clean_end`, and a purge up to
    /// `last_purged_offset`. The settings or the groups may have changed since it began.
    fn may_commit(
        &self,
        clean_end: i64,
        last_purged_offset: Option<i64>,
    ) -> Result<(), StorageError>;
    /// It has committed a purge that these groups had not reached.
    fn passed_by(&self, missed: &[MissedDelete]);
}

/// One pass. No other pass and no retention may run on the log meanwhile.
pub struct Pass<'a> {
    pub log: &'a Log,
    pub config: &'a TopicConfig,
    pub hasher: KeyHasher,
    pub map_bytes_max: usize,
    /// Dirty records below this offset are cleaned. It must lie within the sealed segments.
    pub clean_end: i64,
    /// Tombstones below this offset are purged.
    pub purge_end: i64,
    pub positions: Positions<'a>,
    pub pace: &'a dyn Pace,
}

/// What a pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PassOutcome {
    pub records_removed: u64,
    pub tombstones_purged: u64,
    pub map_bytes: usize,
    /// The key map filled, and another pass has to do the rest.
    pub map_was_full: bool,
}

impl Pass<'_> {
    pub fn run(&self) -> Result<PassOutcome, StorageError> {
        // Only what is synced and stable may supersede: a power cut or an abort could undo the rest.
        let stable_end = self.log.sync()?.last_stable;
        let ledger = self.log.ledger();
        let clean_offset = ledger.progress.clean_offset;
        let dirty = clean_offset..self.clean_end.min(stable_end).max(clean_offset);
        let mut segments = ledger.sealed().to_vec();
        segments.retain(|stored| stored.id().base_offset < dirty.end);
        let passes_over =
            |stored: &Stored| 1 + u64::from(!dirty.is_empty() && ledger.is_dirty(stored));
        self.pace.begin(
            segments
                .iter()
                .map(|stored| stored.bytes() * passes_over(stored))
                .sum(),
        );

        let aborted = AbortedSet::new(&ledger.aborted);
        let (map, map_end) = mapping::map_keys(self, &segments, dirty.clone(), &aborted)?;
        let rules = Rules {
            hasher: self.hasher,
            map,
            map_end,
            purge_end: self.purge_end.min(clean_offset),
            aborted,
        };
        // Holding a segment past its swap would count as a reader that pins it.
        drop(ledger);
        segments.retain(|stored| stored.id().base_offset < map_end);
        let mut rewriter = Rewriter::new(self, &rules, clean_offset);
        self.sweep(
            segments,
            &Survey::new(self, &rules, clean_offset),
            &mut rewriter,
        )?;

        rewriter.finish_segment()?;
        rewriter.commit(|ledger| self.record_progress(ledger, &rules))?;
        Ok(PassOutcome {
            map_bytes: rules.map.bytes(),
            map_was_full: map_end < dirty.end,
            ..rewriter.outcome
        })
    }

    fn sweep(
        &self,
        segments: Vec<Stored>,
        survey: &Survey<'_>,
        rewriter: &mut Rewriter<'_>,
    ) -> Result<(), StorageError> {
        let segment_bytes = deadlines::segment_bytes(self.config);
        // The latest run of segments that stay as they are, and the producers open before and after it.
        let mut staying: Vec<Stored> = Vec::new();
        let (mut open_before, mut open) = (Vec::new(), Vec::new());
        for stored in segments {
            let bytes = stored.bytes();
            let joining = merge::joining_count(&staying, bytes, segment_bytes);
            let is_wanted = |stored: &Stored| match rewriter.open_bytes() {
                Some(open_bytes) => merge::joins(stored, open_bytes, segment_bytes),
                None => joining + 1 >= merge::CROWD,
            };
            match survey
                .unchanged(&stored, &open)?
                .filter(|stored| !is_wanted(stored))
            {
                Some(unchanged) => {
                    rewriter.keep(&unchanged)?;
                    open = unchanged.summary.open_producers.clone();
                    staying.push(unchanged);
                }
                None => {
                    let mut sources = staying.split_off(staying.len() - joining);
                    sources.push(stored);
                    open = staying
                        .pop()
                        .map_or(open_before, |last| last.summary.open_producers);
                    staying.clear();
                    for source in sources {
                        open = rewriter.copy(&source, &open)?;
                    }
                    open_before = open.clone();
                }
            }
            self.pace.finished(bytes);
        }
        Ok(())
    }

    /// It reads the clock itself, so that a slow commit does not shorten a tombstone's retention.
    fn record_progress(&self, ledger: &mut Ledger, rules: &Rules) {
        let clock = &self.log.disk().clock;
        let (now_ms, wall_ms) = (clock.monotonic_ms(), clock.wall_ms());
        let progress = &mut ledger.progress;
        if rules.map_end > progress.clean_offset {
            progress.clean_offset = rules.map_end;
            deadlines::add_mark(&mut progress.marks, rules.map_end, now_ms, self.config);
        }
        progress.purged_offset = progress.purged_offset.max(rules.purge_end);
        progress.marks.retain(|mark| mark.offset > rules.purge_end);
        ledger.forget_aborted_below(rules.map_end);
        let cleaned = || {
            ledger
                .sealed()
                .iter()
                .filter(|stored| stored.id().base_offset < rules.map_end)
        };
        let tombstones: u64 = cleaned().map(|stored| stored.summary.tombstones).sum();
        let records: u64 = cleaned().map(|stored| stored.summary.records).sum();
        ledger.progress.last_pass = Some(LastPass {
            wall_ms,
            live_keys: records - tombstones,
            tombstones,
        });
    }
}
