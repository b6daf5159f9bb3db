//! The background task that does one log's short jobs: it opens, seals, flushes, checkpoints and
//! sweeps. It is apart from cleaning so that a long pass never holds these up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use super::assessor::standing_obstacle;
use super::failures::Activity;
use super::handle::LogHandle;
use super::schedule::{Due, Lane, Priority};
use super::scheduler::Task;
use crate::cleaner::deadlines;
use crate::log::{Log, LogState, StorageError, Wait};

/// Until its checkpoint, damage to a write's only copy would pass for an unfinished write.
const CHECKPOINT_MS: i64 = 4000;
/// What the journal has copied waits until the journal needs the room, or at most this long.
const JOURNALED_CHECKPOINT_MS: i64 = 300_000;
const RETRY_MS: i64 = 1000;
/// How often to see whether readers and backups have let go of retired files.
const SWEEP_MS: i64 = 250;
/// A wall clock that moves by more than this against the monotonic one has jumped.
pub const CLOCK_JUMP_MS: i64 = 500;

pub struct Upkeep {
    handle: Arc<LogHandle>,
    /// It is an internal log that the identity file does not list yet.
    pub is_unlisted: AtomicBool,
    /// After a failure, nothing that may fail is tried before this.
    retry_ms: AtomicI64,
    sweep_ms: AtomicI64,
}

impl Upkeep {
    pub fn new(handle: Arc<LogHandle>) -> Self {
        let (is_unlisted, retry_ms, sweep_ms) = Default::default();
        Self {
            handle,
            is_unlisted,
            retry_ms,
            sweep_ms,
        }
    }

    fn seal_ms(&self, state: &LogState) -> Option<i64> {
        let config = self.handle.config();
        let is_cleaned = standing_obstacle(&self.handle, &config).is_none();
        deadlines::seal_ms(&state.version, &config).filter(|_| is_cleaned)
    }

    fn flush_ms(&self, log: &Log) -> Option<i64> {
        let since_ms = log.backlog().unsynced_since_ms?;
        Some(since_ms.saturating_add(self.handle.config().flush_ms))
    }

    /// After a jump of the wall clock the manifest is written again, or a restart would take the
    /// jump for time that has passed.
    fn checkpoint_ms(&self, log: &Log) -> Option<i64> {
        let (backlog, clock) = (log.backlog(), &self.handle.env.disk.clock);
        let has_jumped =
            clock.gap_ms().abs_diff(backlog.clock_gap_ms) > CLOCK_JUMP_MS.unsigned_abs();
        let is_written = log.offsets().high_watermark > 0;
        let wait_ms = match backlog.has_unjournaled {
            _ if self.handle.env.journal.waits_for(log.dir()) => 0,
            true => CHECKPOINT_MS,
            false => JOURNALED_CHECKPOINT_MS,
        };
        let due_ms = (backlog.uncheckpointed_since_ms).map(|since_ms| since_ms + wait_ms);
        let unlisted_ms = (is_written && self.is_unlisted.load(Ordering::Relaxed)).then_some(0);
        (has_jumped && is_written)
            .then_some(0)
            .or(due_ms)
            .or(unlisted_ms)
    }

    /// Moves the checkpoint to the end of the log, and has the identity file list a new internal log.
    fn checkpoint(&self, log: &Log) -> Result<(), StorageError> {
        let env = &self.handle.env;
        log.checkpoint()?;
        if self.is_unlisted.load(Ordering::Relaxed) && log.offsets().high_watermark > 0 {
            let mut identity = env.identity.lock();
            identity
                .internal_logs
                .insert(self.handle.id.topic.to_string());
            identity.replace(&*env.disk.fs, &env.config.data_dir)?;
            self.is_unlisted.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The last act of a clean stop.
    pub fn finish(&self, log: &Log) {
        if let Some(Err(error)) = self.checkpoint_ms(log).map(|_| self.checkpoint(log)) {
            let id = &self.handle.id;
            tracing::warn!("partition {id} will be recovered at the next start: {error}");
        }
    }

    fn do_due(&self, now_ms: i64) -> Result<(), StorageError> {
        let (handle, log) = (&self.handle, self.handle.log(Wait::Yes)?);
        let is_due = |due_ms: Option<i64>| due_ms.is_some_and(|due_ms| due_ms <= now_ms);
        if log.inspect(|state| is_due(self.seal_ms(state))) {
            log.seal_if(|state| is_due(self.seal_ms(state)));
            handle.env.scheduler.wake(handle.cleaning_task);
        }
        log.sweep();
        self.sweep_ms.store(now_ms + SWEEP_MS, Ordering::Relaxed);
        if now_ms < self.retry_ms.load(Ordering::Relaxed) {
            return Ok(());
        }
        if is_due(self.checkpoint_ms(log)) {
            self.checkpoint(log)
                .inspect_err(|error| handle.note_failure(Activity::Checkpoint, error))?;
            handle.failures.clear(Activity::Checkpoint);
        } else if is_due(self.flush_ms(log)) {
            handle.sync()?;
        }
        Ok(())
    }
}

impl Task for Upkeep {
    fn due(&self, now_ms: i64) -> Due {
        let retry_ms = self.retry_ms.load(Ordering::Relaxed);
        let retried = |due_ms: Option<i64>| Some(due_ms?.max(retry_ms));
        let (urgent, routine_ms) = match self.handle.log_if_open() {
            _ if self.handle.check_active().is_err() => return Due::default(),
            None => (
                [None; 3],
                self.handle.damage.get().is_none().then_some(retry_ms),
            ),
            Some(log) => {
                let sweep_ms =
                    (log.has_retired_files()).then(|| self.sweep_ms.load(Ordering::Relaxed));
                let seal_ms = log.inspect(|state| self.seal_ms(state));
                (
                    [seal_ms, retried(self.flush_ms(log)), sweep_ms],
                    retried(self.checkpoint_ms(log)),
                )
            }
        };
        let urgent_ms = urgent.into_iter().flatten().min();
        let is_due = |at_ms: &i64| *at_ms <= now_ms;
        let routine = routine_ms.filter(is_due).map(|_| Priority::Routine);
        let priority = urgent_ms.filter(is_due).map(Priority::Deadline).or(routine);
        Due {
            ready: priority.map(|priority| (Lane::Upkeep, priority)),
            recheck_ms: urgent_ms
                .into_iter()
                .chain(routine_ms)
                .filter(|it| !is_due(it))
                .min(),
        }
    }

    fn run(&self, _: Lane) {
        let env = &self.handle.env;
        if self.do_due(env.now_ms()).is_err() {
            (self.retry_ms).store(env.now_ms() + RETRY_MS, Ordering::Relaxed);
        }
    }
}
