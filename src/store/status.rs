//! A partition's state and deadlines as plain data. Times are on the wall clock.

use std::sync::Arc;

use super::assessor::{Obstacle, positions, standing_obstacle};
use super::cleaning::Cleaning;
use super::env::Env;
use super::replica::tiering;
use crate::cleaner::deadlines::{self, Deadlines};
use crate::log::{Holder, Log, Offsets, RetiredFile, SegmentMeta, StorageError};

/// A read or an unlink that is under way keeps a retired file for less than this.
const MOMENT_MS: i64 = 1000;
/// The bucket lets go of one within this, unless something is wrong.
const CHECKPOINT_MS: i64 = 30_000;

#[derive(Clone, Debug, Default)]
pub struct PartitionStatus {
    pub offsets: Offsets,
    pub size_bytes: u64,
    /// How much of that is only in the bucket.
    pub remote_bytes: u64,
    pub segments: Vec<SegmentStatus>,
    pub last_pass_ms: Option<i64>,
    /// Of the part that is clean, if that is known.
    pub live_keys: Option<u64>,
    /// The first offset and the producer of the oldest open transaction.
    pub open_transaction: Option<(i64, i64)>,
    /// It may have files that were set aside as damaged.
    pub had_set_aside: bool,
    /// The earliest deadline by which overwritten or deleted values must be gone.
    pub erase_due_ms: Option<i64>,
    /// When the oldest write with such a deadline arrived.
    pub waiting_since_ms: Option<i64>,
    pub overdue: Option<Overdue>,
    /// What stands in the way of erasure, now or at the deadline.
    pub obstacles: Vec<Obstacle>,
    /// When the next tombstone goes. If it is held, this is the end of the hold.
    pub purge_due_ms: Option<i64>,
    /// The groups that keep a tombstone past its retention.
    pub held_by: Vec<Arc<str>>,
    /// The bytes that a running pass has got through, and their total.
    pub pass_progress: Option<(u64, u64)>,
    /// The first damage that was found in the partition's files.
    pub damage: Option<String>,
}

/// Something that should be gone from the disk is not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overdue {
    pub since_ms: i64,
    /// `None` if only its pass is late.
    pub cause: Option<Obstacle>,
    /// If not, a pass has removed it ahead of any deadline, and a retired file still holds it.
    pub is_past_deadline: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct SegmentStatus {
    pub base_offset: i64,
    pub end_offset: i64,
    pub bytes: u64,
    pub tombstones: u64,
    pub state: SegmentState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentState {
    Clean,
    Dirty,
    Active,
}

/// When the pass over one record comes, and the purge if it is a tombstone.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub is_cleaned: bool,
    /// When that pass starts, if it has a deadline.
    pub erase_ms: Option<i64>,
    pub obstacle: Option<Obstacle>,
    pub purge_ms: i64,
    /// When it is purged even if a group holds it.
    pub hold_end_ms: i64,
}

pub(super) fn estimate(cleaning: &Cleaning, log: &Log, offset: i64) -> Estimate {
    let (handle, env) = (&cleaning.assessor.handle, &cleaning.assessor.handle.env);
    let estimate = (cleaning.assessor).assess(log, &handle.config(), |it| it.estimate(offset));
    let delay = estimate.delay.map(|delay| Obstacle::of(delay, env));
    Estimate {
        is_cleaned: estimate.is_cleaned,
        erase_ms: estimate.erase_ms.map(|at_ms| env.wall_ms(at_ms)),
        obstacle: blocker(cleaning).or(delay),
        purge_ms: env.wall_ms(estimate.purge_ms),
        hold_end_ms: env.wall_ms(estimate.hold_end_ms),
    }
}

pub(super) fn status(cleaning: &Cleaning, log: &Log) -> PartitionStatus {
    let (handle, env) = (&cleaning.assessor.handle, &cleaning.assessor.handle.env);
    let (config, blocker) = (handle.config(), blocker(cleaning));
    let (mut status, held_offset) =
        (cleaning.assessor).assess(log, &config, |it| describe(it, blocker.as_ref(), env));
    status.offsets = log.offsets();
    if env.replica.is_some() {
        status.remote_bytes = tiering::remote(log).iter().map(SegmentMeta::bytes).sum();
    }
    status.had_set_aside = log.had_set_aside();
    status.damage = handle.damage.get().map(ToString::to_string);
    status.pass_progress = *cleaning.progress.lock();
    if let Some(offset) = held_offset {
        let holders = positions(handle).into_iter().filter(|it| it.1 <= offset);
        status.held_by = holders.map(|(group, _)| group).collect();
    }
    status.obstacles.extend(blocker);

    let (mut retired, now_ms) = (log.retired_files(), env.now_ms());
    retired.extend(
        env.replica
            .iter()
            .flat_map(|it| it.agenda.debts(&handle.name)),
    );
    retired.retain(|file| {
        let is_due = file.deadline_ms.is_some_and(|it| it <= now_ms);
        let allowed_ms = match file.holder {
            Holder::Backup | Holder::Failure(_) => 0,
            Holder::Bucket if !is_due => CHECKPOINT_MS,
            Holder::Reader | Holder::Unlinking | Holder::Bucket => MOMENT_MS,
        };
        now_ms - file.retired_ms >= allowed_ms
    });
    status.obstacles.extend(retired_obstacles(&retired));
    let overdue = retired.iter().filter(|_| config.compact).map(|file| {
        let passed_ms = file.deadline_ms.filter(|&at_ms| at_ms <= now_ms);
        let alike = retired.iter().filter(|other| other.holder == file.holder);
        Overdue {
            since_ms: env.wall_ms(passed_ms.unwrap_or(file.retired_ms)),
            cause: Some(Obstacle::RetiredFiles(alike.count(), file.holder.clone())),
            is_past_deadline: passed_ms.is_some(),
        }
    });
    let overdue = status.overdue.take().into_iter().chain(overdue);
    status.overdue = overdue.min_by_key(|it| (!it.is_past_deadline, it.since_ms));
    status
}

/// One for each kind of holder.
pub(super) fn retired_obstacles(files: &[RetiredFile]) -> Vec<Obstacle> {
    let mut holders = Vec::from_iter(files.iter().map(|file| &file.holder));
    holders.sort();
    let obstacle = |alike: &[&Holder]| Obstacle::RetiredFiles(alike.len(), alike[0].clone());
    holders.chunk_by(PartialEq::eq).map(obstacle).collect()
}

/// What keeps every pass off the log, for nobody knows how long.
fn blocker(cleaning: &Cleaning) -> Option<Obstacle> {
    let (handle, config) = (&cleaning.assessor.handle, cleaning.assessor.handle.config());
    let failure = cleaning.failure().map(|error| match error {
        StorageError::DiskFull => Obstacle::DiskFull,
        error => Obstacle::Failed(error.to_string()),
    });
    failure.or(standing_obstacle(handle, &config).filter(|_| config.compact))
}

/// Also gives the offset of the first tombstone, if groups hold it.
fn describe(
    deadlines: &Deadlines<'_>,
    blocker: Option<&Obstacle>,
    env: &Env,
) -> (PartitionStatus, Option<i64>) {
    let Deadlines {
        version,
        config,
        now_ms,
        ..
    } = *deadlines;
    let describe = |(place, meta): (usize, &SegmentMeta)| SegmentStatus {
        base_offset: meta.base_offset(),
        end_offset: meta.next_offset(),
        bytes: meta.bytes(),
        tombstones: meta.tombstones,
        state: match (place < version.sealed().len(), version.is_dirty(meta)) {
            (false, _) => SegmentState::Active,
            (true, true) => SegmentState::Dirty,
            (true, false) => SegmentState::Clean,
        },
    };
    let plan = if config.compact {
        deadlines.plan()
    } else {
        Default::default()
    };
    let delay = plan.delay.map(|delay| Obstacle::of(delay, env));
    let late_erasure = (plan.erase_ms.filter(|&at_ms| at_ms <= now_ms))
        .map(|at_ms| (at_ms, delay.as_ref().or(blocker)));
    let late_purge = (plan
        .purge_ms
        .map(|at_ms| deadlines::purge_deadline(at_ms, config)))
    .filter(|&at_ms| at_ms < now_ms);
    let overdue = late_erasure.or(late_purge.map(|at_ms| (at_ms, blocker)));
    let erase_due_ms = plan.erase_ms.map(|at_ms| env.wall_ms(at_ms));
    let status = PartitionStatus {
        size_bytes: version.bytes(),
        segments: version.segments.iter().enumerate().map(describe).collect(),
        last_pass_ms: version.cleaned.last_pass_wall_ms,
        live_keys: version.live_keys().filter(|_| config.compact),
        open_transaction: deadlines.open_transaction,
        erase_due_ms,
        waiting_since_ms: erase_due_ms
            .map(|at_ms| at_ms.saturating_sub(deadlines::erasure_ms(config))),
        overdue: overdue.map(|(at_ms, cause)| Overdue {
            since_ms: env.wall_ms(at_ms),
            cause: cause.cloned(),
            is_past_deadline: true,
        }),
        obstacles: Vec::from_iter(delay),
        purge_due_ms: plan.purge_ms.map(|at_ms| env.wall_ms(at_ms)),
        ..PartitionStatus::default()
    };
    (status, version.first_expirable().filter(|_| plan.held))
}
