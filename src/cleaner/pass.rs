//! One compaction pass, in five stages:
//!
//! 1. `mapping` notes the latest offset of each dirty key.
//! 2. `selection` finds the sealed segments that hold something to drop.
//! 3. `plan` groups those, and their small neighbours, into jobs.
//! 4. `rewrite` runs each job, which writes new segments beside the old.
//! 5. This file commits them, oldest first. So at any crash point a key's older values have gone
//!    no later than its newer ones, tombstones included.
//!
//! The last commit moves the clean offset and adds a delete horizon: the time from which the
//! tombstones below that offset count their retention. A later pass purges them.

use std::mem;

use super::builder::Described;
use super::context::{PassContext, Swap};
use super::deadlines::{self, segment_bytes};
use super::record_filter::Criteria;
use super::rewrite::{Job, Replacement};
use super::selection::{self, Finding};
use super::{mapping, plan};
use crate::log::{CleanerCheckpoint, Edit, NewSegment, SegmentMeta, StorageError};

/// What a pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// The key map filled, and another pass has to do the rest.
    pub map_was_full: bool,
}

/// Cleans the dirty records below `clean_end`, which must lie within the sealed segments, and
/// purges the tombstones below `purge_end`.
pub fn run(pass: PassContext<'_>, clean_end: i64, purge_end: i64) -> Result<Outcome, StorageError> {
    // Only what is durable and stable may supersede: a power cut or an abort could undo the rest.
    let stable_end = pass.log.sync()?.last_stable;
    pass.log.publish();
    let (version, aborted) = pass
        .log
        .inspect(|it| (it.version.clone(), it.aborted.clone()));
    let clean_offset = version.cleaned.clean_offset;
    let dirty = clean_offset..clean_end.min(stable_end).max(clean_offset);
    let below = |end: i64| {
        let sealed = version.sealed();
        &sealed[..sealed.partition_point(|meta| meta.base_offset() < end)]
    };
    (pass.supervisor).progress(0, below(dirty.end).iter().map(SegmentMeta::bytes).sum());

    let aborted = aborted.set(0..dirty.end);
    let (map, map_end) = mapping::map_keys(pass, below(dirty.end), dirty.clone(), &aborted)?;
    let purge_end = purge_end.min(clean_offset);
    let criteria = Criteria {
        hasher: pass.hasher,
        map,
        clean_offset,
        map_end,
        purge_end,
        aborted,
    };
    let segments = below(map_end);
    let findings = selection::select(pass, &criteria, segments)?;
    let drops = |place: usize| matches!(findings[place], Finding::Drops);
    let jobs = plan::jobs(segments, drops, segment_bytes(pass.config));

    let mut commits = Commits::new(pass, map_end);
    let mut jobs = jobs.into_iter().peekable();
    let mut places = findings.into_iter().enumerate();
    while let Some((place, finding)) = places.next() {
        let Some(sources) = jobs.next_if(|job| job.start == place) else {
            commits.keep(&segments[place], finding);
            continue;
        };
        places.by_ref().take(sources.len() - 1).for_each(drop);
        let open_before = segments[..place]
            .last()
            .map_or(&[][..], |it| &it.open_producers);
        let mut job = Job::new(pass, &criteria, &segments[sources], open_before);
        while let Some(replacement) = job.next_replacement()? {
            commits.replace(replacement)?;
        }
    }

    let checkpoint = || checkpoint(pass, &version.cleaned, &criteria);
    commits.swap.edits.extend([
        Edit::Cleaned(checkpoint()),
        Edit::ForgetAbortsBelow(map_end),
    ]);
    commits.commit()?;
    // Readers saw the older values until now, however long that commit took.
    pass.log.amend(checkpoint());
    Ok(Outcome {
        map_was_full: map_end < dirty.end,
        ..commits.outcome
    })
}

/// The cleaner's checkpoint after a pass that ends now.
fn checkpoint(
    pass: PassContext<'_>,
    before: &CleanerCheckpoint,
    criteria: &Criteria,
) -> CleanerCheckpoint {
    let (clock, mut horizons) = (&pass.log.disk().clock, before.horizons.clone());
    if criteria.map_end > before.clean_offset {
        deadlines::add_horizon(
            &mut horizons,
            criteria.map_end,
            clock.monotonic_ms(),
            pass.config,
        );
    }
    horizons.retain(|horizon| horizon.offset > criteria.purge_end);
    CleanerCheckpoint {
        clean_offset: criteria.map_end,
        purged_offset: before.purged_offset.max(criteria.purge_end),
        horizons,
        last_pass_wall_ms: Some(clock.wall_ms()),
    }
}

/// Takes what became of each segment, in offset order, and commits about once for each segment written.
struct Commits<'a> {
    pass: PassContext<'a>,
    /// The producers with records so far whose marker is yet to come.
    open_producers: Vec<i64>,
    /// The next commit, the segments that it adds, and their size.
    swap: Swap,
    new_segments: Vec<NewSegment<'a>>,
    new_bytes: u64,
    outcome: Outcome,
}

impl<'a> Commits<'a> {
    fn new(pass: PassContext<'a>, clean_end: i64) -> Self {
        Self {
            pass,
            open_producers: Vec::new(),
            swap: Swap {
                clean_end,
                ..Swap::default()
            },
            new_segments: Vec::new(),
            new_bytes: 0,
            outcome: Outcome::default(),
        }
    }

    fn keep(&mut self, meta: &SegmentMeta, finding: Finding) {
        match finding {
            Finding::Stays(Some(described)) => self.put(*described, Some(meta)),
            _ => self.open_producers.clone_from(&meta.open_producers),
        }
    }

    fn put(&mut self, described: Described, old: Option<&SegmentMeta>) {
        let meta = described.resolve(&self.open_producers);
        self.open_producers.clone_from(&meta.open_producers);
        if old != Some(&meta) {
            self.swap.edits.push(Edit::PutSegment(meta));
        }
    }

    fn replace(&mut self, replacement: Replacement<'a>) -> Result<(), StorageError> {
        let swap = &mut self.swap;
        (swap.edits).extend(replacement.sources.into_iter().map(Edit::RemoveSegment));
        swap.last_purged_offset = replacement.last_purged_offset.or(swap.last_purged_offset);
        for (segment, described) in replacement.outputs {
            self.put(described, None);
            self.new_segments.push(segment);
        }
        self.outcome.records_removed += replacement.records_removed;
        self.outcome.tombstones_purged += replacement.tombstones_purged;
        self.new_bytes += replacement.written_bytes;
        if self.new_bytes >= segment_bytes(self.pass.config) / 2 {
            self.commit()?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), StorageError> {
        let (log, new_segments) = (self.pass.log, mem::take(&mut self.new_segments));
        if !new_segments.is_empty() {
            log.disk().sync_dir(log.dir())?;
        }
        self.new_bytes = 0;
        self.pass.supervisor.commit(Swap {
            edits: mem::take(&mut self.swap.edits),
            added: new_segments.iter().map(|it| it.segment().clone()).collect(),
            clean_end: self.swap.clean_end,
            last_purged_offset: self.swap.last_purged_offset.take(),
        })
    }
}
