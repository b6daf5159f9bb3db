//! Background work. Each partition that holds data has two tasks, which sleep until their next
//! deadline: upkeep and cleaning. They are apart so that a long pass never holds up a flush or the
//! recovery point.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};

use super::Store;
use super::health::Activity;
use super::partition::Partition;
use crate::log::{Log, StorageError};

/// The recovery point follows a write within this time, which leaves a second for the commit itself.
const RECOVERY_POINT_MS: i64 = 4000;
const RETRY_MS: i64 = 1000;
/// A wall clock that moves by more than this against the monotonic one has jumped.
const CLOCK_JUMP_MS: i64 = 500;
/// Well under what counts as a pause.
const TICK: Duration = Duration::from_millis(250);
const REMOVAL_RETRY: Duration = Duration::from_secs(5);
/// Kafka too leaves the logs alone for this long after a start.
const FIRST_RETENTION_CHECK_MS: i64 = 30_000;
const PRODUCER_CHECK_MS_MAX: i64 = 600_000;
/// The timer wheel holds about two years. Waking early costs nothing.
const SLEEP_MS_MAX: i64 = 24 * 3_600_000;

#[derive(Default)]
pub struct Chores {
    started: AtomicBool,
    upkeep: Notify,
    cleaning: Notify,
    upkeep_retry_ms: AtomicI64,
}

#[derive(Clone, Copy)]
enum Chore {
    Upkeep,
    Cleaning,
}

impl Chores {
    /// Has both tasks work out their next deadline again.
    pub fn wake(&self) {
        self.upkeep.notify_one();
        self.cleaning.notify_one();
    }
}

impl Partition {
    pub(super) fn start_chores(self: &Arc<Self>) {
        if let Some(runtime) = self.shared.runtime.get()
            && !self.chores.started.swap(true, Ordering::Relaxed)
        {
            runtime.spawn(self.clone().tend(Chore::Upkeep));
            runtime.spawn(self.clone().tend(Chore::Cleaning));
        }
        self.chores.wake();
    }

    async fn tend(self: Arc<Self>, chore: Chore) {
        let _fatal = self
            .shared
            .disk
            .stop_on_panic("a partition's background work");
        while self.check_active().is_ok() {
            let (due_ms, woken) = match chore {
                Chore::Upkeep => (self.upkeep_due_ms(), &self.chores.upkeep),
                Chore::Cleaning => (self.cleaning_due_ms(), &self.chores.cleaning),
            };
            match due_ms.map(|due_ms| due_ms.saturating_sub(self.shared.disk.clock.monotonic_ms()))
            {
                None => woken.notified().await,
                Some(wait_ms @ 1..) => {
                    let wait = Duration::from_millis(wait_ms.min(SLEEP_MS_MAX).unsigned_abs());
                    let _woken_or_due = tokio::time::timeout(wait, woken.notified()).await;
                }
                Some(_) => self.run_chore(chore).await,
            }
        }
    }

    async fn run_chore(self: &Arc<Self>, chore: Chore) {
        let _logged_by_the_step = match chore {
            Chore::Upkeep => {
                let _slot = self.shared.upkeep_slots.acquire().await;
                self.off_worker(|partition| partition.upkeep_step()).await
            }
            Chore::Cleaning => {
                let lane = self.lane();
                let _slot = self.shared.lanes.enter(lane).await;
                self.off_worker(move |partition| partition.cleaning_step(lane))
                    .await
            }
        };
    }

    fn upkeep_due_ms(&self) -> Option<i64> {
        let retry_ms = self.chores.upkeep_retry_ms.load(Ordering::Relaxed);
        let Some(log) = self.log_if_open() else {
            return self.damage.get().is_none().then_some(retry_ms);
        };
        let sweep_ms = log.has_lingering_files().then_some(retry_ms);
        let due_ms = [self.flush_due_ms(log), self.commit_due_ms(log), sweep_ms]
            .into_iter()
            .flatten()
            .min()?;
        Some(due_ms.max(retry_ms))
    }

    fn flush_due_ms(&self, log: &Log) -> Option<i64> {
        Some(
            log.backlog()
                .unsynced_since_ms?
                .saturating_add(self.config().flush_ms),
        )
    }

    /// After a jump of the wall clock the manifest is written again, or a restart would take the
    /// jump for time that has passed.
    pub(super) fn commit_due_ms(&self, log: &Log) -> Option<i64> {
        let backlog = log.backlog();
        let has_jumped =
            (self.shared.disk.clock.gap_ms() - backlog.clock_gap_ms).abs() > CLOCK_JUMP_MS;
        if has_jumped && log.offsets().high_watermark > 0 {
            return Some(0);
        }
        let due_ms = backlog
            .uncommitted_since_ms
            .map(|since_ms| since_ms + RECOVERY_POINT_MS);
        due_ms.or(self.needs_listing(log).then_some(0))
    }

    fn needs_listing(&self, log: &Log) -> bool {
        self.is_internal()
            && !self.is_listed.load(Ordering::Relaxed)
            && log.offsets().high_watermark > 0
    }

    /// Moves the recovery point to the end of the log, and has the identity file list a new
    /// internal log.
    pub(super) fn checkpoint(&self, log: &Log) -> Result<(), StorageError> {
        log.commit(|_| {})?;
        if self.needs_listing(log) {
            let mut identity = self.shared.identity.lock();
            identity.internal_logs.insert(self.id().topic.to_string());
            identity.replace(&*self.shared.disk.fs, &self.shared.config.data_dir)?;
            self.is_listed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Opens the log, flushes it, moves its recovery point and unlinks what is left, as far as due.
    pub(super) fn upkeep_step(&self) -> Result<(), StorageError> {
        let now_ms = self.shared.disk.clock.monotonic_ms();
        let is_due = |due_ms: Option<i64>| due_ms.is_some_and(|due_ms| due_ms <= now_ms);
        let done = self.open_log().and_then(|log| {
            if is_due(self.commit_due_ms(log)) {
                self.checkpoint(log)
                    .inspect_err(|error| self.note_failure(Activity::Checkpoint, error))?;
                self.succeeded(Activity::Checkpoint);
            } else if is_due(self.flush_due_ms(log)) {
                log.sync()?;
            }
            if log.has_lingering_files() {
                log.sweep();
            }
            Ok(log.has_lingering_files())
        });
        if !matches!(done, Ok(false)) {
            self.chores
                .upkeep_retry_ms
                .store(now_ms + RETRY_MS, Ordering::Relaxed);
        }
        done.map(drop).inspect_err(|error| self.note(error))
    }
}

/// How many partitions may be opened or committed in the background at once.
pub fn upkeep_slots() -> Semaphore {
    Semaphore::new(4)
}

impl Store {
    /// The work that goes by interval and not by deadline.
    pub(super) async fn tick(self: &Arc<Self>) {
        let removals = async {
            loop {
                tokio::time::sleep(REMOVAL_RETRY).await;
                self.remove_deleted().await;
            }
        };
        tokio::join!(self.watch_clock(), removals);
    }

    /// It does no I/O, so a long silence here means that the whole broker stood still.
    async fn watch_clock(&self) {
        let (config, clock) = (&self.shared.config, &self.shared.disk.clock);
        let mut retention_ms = clock.monotonic_ms()
            + config
                .retention_check_interval_ms
                .min(FIRST_RETENTION_CHECK_MS);
        let (mut producers_ms, mut clock_gap_ms) = (0, clock.gap_ms());
        let mut resumed_ms = self.shared.pauses.last_end_ms(0);
        let pause = TICK.min(Duration::from_millis(
            config.retention_check_interval_ms.unsigned_abs(),
        ));
        loop {
            tokio::time::sleep(pause).await;
            let now_ms = clock.monotonic_ms();
            if now_ms >= retention_ms {
                retention_ms = now_ms.saturating_add(config.retention_check_interval_ms);
                self.logs()
                    .iter()
                    .for_each(|partition| partition.check_retention());
            }
            if now_ms >= producers_ms {
                producers_ms =
                    now_ms + (config.producer_id_expiration_ms / 10).min(PRODUCER_CHECK_MS_MAX);
                self.expire_producers();
            }
            // The tasks' timers stand still while the machine is suspended.
            let before_ms = std::mem::replace(&mut resumed_ms, self.shared.pauses.last_end_ms(0));
            if resumed_ms != before_ms || (clock.gap_ms() - clock_gap_ms).abs() > CLOCK_JUMP_MS {
                clock_gap_ms = clock.gap_ms();
                self.logs()
                    .iter()
                    .for_each(|partition| partition.chores.wake());
            }
        }
    }

    fn expire_producers(&self) {
        self.shared.refusals.expire();
        let (now_ms, kept_ms) = (
            self.clock().monotonic_ms(),
            self.shared.config.producer_id_expiration_ms,
        );
        if now_ms < self.shared.pauses.grace_end_ms(kept_ms) {
            return;
        }
        let cutoff_ms = now_ms - kept_ms;
        for log in self
            .logs()
            .iter()
            .filter_map(|partition| partition.log_if_open())
        {
            log.update_producers(|producers| producers.expire(cutoff_ms));
        }
    }

    /// Does all the background work that is due, and returns when it is done. Failures are logged
    /// and retried as ever.
    pub async fn run_due(&self) {
        self.expire_producers();
        for partition in self.logs() {
            let is_due = |due_ms: Option<i64>| {
                due_ms.is_some_and(|due_ms| due_ms <= self.clock().monotonic_ms())
            };
            if is_due(partition.upkeep_due_ms()) {
                partition.run_chore(Chore::Upkeep).await;
            }
            partition.check_retention();
            while partition.check_active().is_ok() && is_due(partition.cleaning_due_ms()) {
                partition.run_chore(Chore::Cleaning).await;
            }
            // A pass that the partition's own task began may still be unlinking.
            let _stopping = partition
                .with_log(|partition, _| {
                    drop(partition.work.lock());
                    Ok(())
                })
                .await;
            partition.chores.wake();
        }
    }
}
