//! One compaction pass, in five stages:
//!
//! 1. `mapping` notes the latest offset of each dirty key.
//! 2. `selection` finds the sealed segments that hold something to drop.
//! 3. `plan` groups those, and their small neighbours, into jobs.
//! 4. `rewrite` runs each job, which writes new segments beside the old.
//! 5. `commits` commits them, oldest first. So at any crash point a key's older values have gone
//!    no later than its newer ones, tombstones included.
//!
//! In a large log, threads share the reading, the hashing and the writing, while this one fills
//! the map and commits.
//!
//! The last commit moves the clean offset and adds a delete horizon: the time from which the
//! tombstones below that offset count their retention. A later pass purges them.

use std::ops::Range;

use super::commits::{Commits, Outcome};
use super::context::PassContext;
use super::deadlines::{self, segment_bytes};
use super::parallel::{Sink, in_order};
use super::record_filter::Criteria;
use super::rewrite::{Job, Replacement};
use super::selection::{self, Finding};
use super::{mapping, plan};
use crate::log::{CleanerCheckpoint, Edit, SegmentMeta, StorageError};

/// Where threads share the jobs, each reads this many full segments.
const JOB_SEGMENTS: usize = 2;
/// A larger segment, from an older release or another policy, needs the disk's free room to itself.
const SHARED_SOURCE_BYTES_MAX: u64 = 16 * 1024 * 1024;

/// Cleans the dirty records below `clean_end`, which must lie within the sealed segments, and
/// purges the tombstones below `purge_end`.
pub fn run(pass: PassContext<'_>, clean_end: i64, purge_end: i64) -> Result<Outcome, StorageError> {
    // Only what is durable and stable may supersede: a power cut or an abort could undo the rest.
    let stable_end = pass.log.sync()?.last_stable;
    pass.log.publish(None);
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
        redaction: None,
    };
    let segments = below(map_end);
    let findings = selection::select(pass, &criteria, segments)?;
    let commits = rewrite(pass, &criteria, segments, findings)?;

    let checkpoint = || checkpoint(pass, &version.cleaned, &criteria);
    let outcome = commits.finish([
        Edit::Cleaned(checkpoint()),
        Edit::ForgetAbortsBelow(map_end),
    ])?;
    // Readers saw the older values until now, however long that commit took.
    pass.log.amend(checkpoint());
    Ok(Outcome {
        map_was_full: map_end < dirty.end,
        ..outcome
    })
}

/// Plans and runs the jobs, and commits all but the last of what they write.
fn rewrite<'a>(
    pass: PassContext<'a>,
    criteria: &'a Criteria<'a>,
    segments: &'a [SegmentMeta],
    findings: Vec<Finding>,
) -> Result<Commits<'a>, StorageError> {
    let drops = |place: usize| matches!(findings[place], Finding::Drops);
    let mut jobs = plan::jobs(segments, drops, segment_bytes(pass.config));
    let is_huge = |it: &SegmentMeta| it.bytes() > SHARED_SOURCE_BYTES_MAX;
    let mut threads = 1;
    if pass.threads > 1
        && !jobs
            .iter()
            .any(|job| segments[job.clone()].iter().any(is_huge))
    {
        threads = pass.threads;
        jobs = plan::split(
            segments,
            &jobs,
            JOB_SEGMENTS as u64 * segment_bytes(pass.config),
        );
    }
    let run = |sources: &Range<usize>, emit: Sink<'_, _>| {
        let before = segments[..sources.start].last();
        let open_before = before.map_or(&[][..], |it| &it.open_producers);
        let mut job = Job::new(pass, criteria, &segments[sources.clone()], open_before);
        while let Some(replacement) = job.next_replacement()? {
            emit(replacement)?;
        }
        Ok(())
    };
    let mut commits = Commits::new(pass, criteria.map_end, Vec::new());
    let mut rest = segments.iter().zip(findings).peekable();
    in_order(
        &jobs,
        threads,
        JOB_SEGMENTS,
        run,
        &mut |done: Replacement<'a>| {
            while let Some((meta, finding)) = rest.next_if(|(it, _)| it.id != done.sources[0]) {
                commits.keep(meta, finding);
            }
            rest.nth(done.sources.len() - 1);
            commits.replace(done)
        },
    )?;
    rest.for_each(|(meta, finding)| commits.keep(meta, finding));
    Ok(commits)
}

/// The cleaner's checkpoint after a pass that ends now.
fn checkpoint(
    pass: PassContext<'_>,
    before: &CleanerCheckpoint,
    criteria: &Criteria<'_>,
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
