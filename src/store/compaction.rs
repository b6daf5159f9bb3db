//! Running passes over one log: the one that is due, or all that a request needs.

use std::thread::available_parallelism;

use super::assessor::{Assessor, Obstacle, standing_obstacle};
use super::schedule::Lane;
use super::supervisor::{PassSupervisor, Progress};
use crate::cleaner::deadlines::{self, CleaningPlan};
use crate::cleaner::{Outcome, PassContext, pass};
use crate::config::TopicConfig;
use crate::log::{Log, StorageError};

/// The one thread that fills the key map keeps up with no more.
const THREADS_MAX: usize = 4;
const THREAD_ROOM_BYTES: u64 = 32 * 1024 * 1024;

/// What a requested compaction did.
#[derive(Clone, Debug, Default)]
pub struct PassReport {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// Why some records were left uncleaned.
    pub obstacle: Option<Obstacle>,
}

/// Its maker keeps all other passes and retention off the log.
pub struct Compaction<'a> {
    pub assessor: &'a Assessor,
    pub log: &'a Log,
    pub config: &'a TopicConfig,
    pub lane: Lane,
    pub progress: &'a Progress,
}

impl Compaction<'_> {
    /// A pass that has no deadline ends early once `is_wanted` says that others wait for the log.
    pub fn run_if_due(&self, is_wanted: impl Fn() -> bool + Sync) -> Result<(), StorageError> {
        let handle = &self.assessor.handle;
        if standing_obstacle(handle, self.config).is_some() {
            return Ok(());
        }
        let (plan, now_ms) = self.plan();
        let is_urgent = plan.due_deadline(now_ms).is_some();
        let erases = plan.due_erasure(now_ms).is_some();
        // In a large log a purge does not wait for the work that only the dirty ratio asks for.
        let cleans = plan.cleans(now_ms) && (erases || !is_urgent || self.lane == Lane::Small);
        if cleans || is_urgent {
            let clean_end = if cleans { plan.cleanable_end } else { 0 };
            self.run_pass(&plan, clean_end, &|| !is_urgent && is_wanted())?;
        }
        Ok(())
    }

    /// Compacts all that is written, the active segment too. It cuts no tombstone's retention short.
    pub fn run_all(&self) -> Result<PassReport, StorageError> {
        let (handle, log) = (&self.assessor.handle, self.log);
        let (bytes, end_offset) = log.inspect(|it| (it.version.bytes(), it.version.end_offset));
        let mut report = PassReport {
            bytes_before: bytes,
            bytes_after: bytes,
            obstacle: standing_obstacle(handle, self.config),
            ..PassReport::default()
        };
        if report.obstacle.is_some() || end_offset == 0 {
            return Ok(report);
        }
        log.seal_if(|_| true);
        // What is sealed now is confirmed in a moment, and can then be cleaned whole.
        if let Some(confirmation) = handle.confirmation(false) {
            let _else_an_obstacle = confirmation.blocking_recv();
        }
        let clean_end = self.plan().0.cleanable_end;
        loop {
            let outcome = self.run_pass(&self.plan().0, clean_end, &|| false)?;
            report.records_removed += outcome.records_removed;
            report.tombstones_purged += outcome.tombstones_purged;
            if !outcome.map_was_full {
                break;
            }
        }
        self.assessor.assess(log, self.config, |deadlines| {
            report.bytes_after = deadlines.version.sealed().iter().map(|it| it.bytes()).sum();
            report.obstacle = (deadlines.version.cleaned.clean_offset < end_offset)
                .then(|| Obstacle::of(deadlines.delay_below(end_offset), &handle.env));
        });
        Ok(report)
    }

    /// One more than the cores, since each waits for its syncs. Each needs room for what it writes.
    fn threads(&self) -> usize {
        let reserve = &self.assessor.handle.env.reserve;
        match self.lane == Lane::Large && reserve.can_spare(THREAD_ROOM_BYTES) {
            true => available_parallelism().map_or(1, |it| THREADS_MAX.min(it.get() + 1)),
            false => 1,
        }
    }

    fn plan(&self) -> (CleaningPlan, i64) {
        (self.assessor).assess(self.log, self.config, |it| (it.plan(), it.now_ms))
    }

    fn run_pass(
        &self,
        plan: &CleaningPlan,
        clean_end: i64,
        must_yield: &(dyn Fn() -> bool + Sync),
    ) -> Result<Outcome, StorageError> {
        let Self {
            assessor,
            log,
            config,
            lane,
            progress,
        } = *self;
        let (handle, env) = (&assessor.handle, &assessor.handle.env);
        let began_ms = env.now_ms();
        let erase_ms = plan.erase_ms.filter(|_| clean_end > 0 && plan.can_erase);
        let purge_ms = plan.due_purge(began_ms);
        let purge_deadline_ms = purge_ms.map(|at_ms| deadlines::purge_deadline(at_ms, config));
        let deadline_ms = erase_ms.into_iter().chain(purge_deadline_ms).min();
        let supervisor = &PassSupervisor {
            assessor,
            log,
            lane,
            deadline_ms,
            must_yield,
            progress,
            usage: Default::default(),
        };
        let context = PassContext {
            log,
            config,
            hasher: env.hasher,
            threads: self.threads(),
            supervisor,
        };
        let outcome = pass::run(context, clean_end, plan.purge_end)?;

        let ended_ms = env.now_ms();
        let (last_purge_ms, last_clean_ms) = &mut *assessor.last_passes.lock();
        if purge_ms.is_some() {
            *last_purge_ms = Some(began_ms);
        }
        if clean_end > 0 && !outcome.map_was_full {
            *last_clean_ms = ended_ms;
        }
        if !handle.is_internal() {
            let (mut stats, took_ms) = (env.stats.lock(), ended_ms - began_ms);
            stats.passes += 1;
            stats.records_removed += outcome.records_removed;
            stats.tombstones_purged += outcome.tombstones_purged;
            stats.longest_pass_ms = stats.longest_pass_ms.max(took_ms);
            let overrun_ms = erase_ms.map_or(0, |erase_ms| ended_ms.saturating_sub(erase_ms));
            stats.longest_overrun_ms = stats.longest_overrun_ms.max(overrun_ms);
            tracing::debug!(
                "partition {}: a pass took {took_ms} ms: {outcome:?}",
                handle.id
            );
        }
        Ok(outcome)
    }
}
