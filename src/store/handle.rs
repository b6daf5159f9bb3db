//! A log that opens on first use, with its settings and what is known to be wrong with it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use super::directory::PartitionId;
use super::env::{Env, blocking};
use super::failures::{Activity, Failures};
use super::flusher::Round;
use super::schedule::TaskId;
use super::watchers::Watchers;
use crate::bucket::Confirmation;
use crate::config::TopicConfig;
use crate::log::{
    Fetched, Journaled, Log, Offsets, ReadError, ReadRequest, StorageError, Wait, names,
};

const IO_ERROR_QUIET_MS: i64 = 10_000;

pub struct LogHandle {
    pub env: Arc<Env>,
    pub id: PartitionId,
    pub dir: PathBuf,
    /// Of that directory.
    pub name: Arc<str>,
    pub config: ArcSwap<TopicConfig>,
    /// Held from the look at the settings to the end of the commit that they allow.
    pub removing: tokio::sync::Mutex<()>,
    pub upkeep_task: TaskId,
    pub cleaning_task: TaskId,
    /// The end of a transaction, or a confirmation, must wake the cleaning task.
    pub awaits_marker: AtomicBool,
    /// No pass may begin, because passes have kept a checkpoint from copying the log.
    pub is_held: AtomicBool,
    pub watchers: Arc<Watchers>,
    pub failures: Failures,
    /// The first damage found. A log that did not open because of it is not tried again.
    pub damage: OnceLock<StorageError>,
    log: OnceLock<Log>,
    /// Held while the log opens.
    opening: Mutex<()>,
    removed: AtomicBool,
    /// Until then no I/O error is logged: clients retry many times a second.
    quiet_until_ms: AtomicI64,
}

impl LogHandle {
    pub fn new(
        env: Arc<Env>,
        id: PartitionId,
        dir: PathBuf,
        config: Arc<TopicConfig>,
        is_on_disk: bool,
    ) -> Self {
        let empty =
            (!is_on_disk).then(|| Log::empty(env.journal.clone(), dir.clone(), env.leader_epoch));
        Self {
            id,
            name: names::of_log(&dir),
            dir,
            config: ArcSwap::new(config),
            removing: tokio::sync::Mutex::new(()),
            upkeep_task: env.scheduler.new_id(),
            cleaning_task: env.scheduler.new_id(),
            awaits_marker: AtomicBool::new(false),
            is_held: AtomicBool::new(false),
            watchers: Arc::default(),
            failures: Failures::default(),
            damage: OnceLock::new(),
            log: empty.map_or_else(OnceLock::new, OnceLock::from),
            opening: Mutex::new(()),
            removed: AtomicBool::new(false),
            quiet_until_ms: AtomicI64::new(i64::MIN),
            env,
        }
    }

    pub fn config(&self) -> Arc<TopicConfig> {
        self.config.load_full()
    }

    pub fn is_internal(&self) -> bool {
        self.id.topic_id.is_nil()
    }

    /// Has both background tasks work out again what is due.
    pub fn wake_tasks(&self) {
        self.env.scheduler.wake(self.upkeep_task);
        self.env.scheduler.wake(self.cleaning_task);
    }

    pub fn log_if_open(&self) -> Option<&Log> {
        self.log.get()
    }

    pub fn log(&self, wait: Wait) -> Result<&Log, StorageError> {
        self.check_present()?;
        if let Some(log) = self.log.get() {
            return Ok(log);
        }
        self.damage.get().cloned().map_or(Ok(()), Err)?;
        wait.allow()?;
        let _opening = self.opening.lock();
        if let Some(log) = self.log.get() {
            return Ok(log);
        }
        self.check_active()?;
        let log = self.retry_if_full(|| {
            Log::open(
                self.env.journal.clone(),
                self.dir.clone(),
                self.env.leader_epoch,
            )
            .inspect_err(|error| self.note(error))
        })?;
        let log = self.log.get_or_init(|| log);
        self.wake_tasks();
        Ok(log)
    }

    pub async fn opened(self: &Arc<Self>) -> Result<&Log, StorageError> {
        if let Err(StorageError::WouldBlock) = self.log(Wait::No) {
            self.with_log(|_, _| Ok(())).await?;
        }
        self.log(Wait::No)
    }

    /// Runs `work` on the blocking pool.
    pub async fn with_log<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Log) -> Result<T, StorageError> + Send + 'static,
    ) -> Result<T, StorageError> {
        let handle = self.clone();
        blocking(move || work(&handle, handle.log(Wait::Yes)?).inspect_err(|it| handle.note(it)))
            .await?
    }

    pub fn read(&self, request: ReadRequest, wait: Wait) -> Result<Fetched, ReadError> {
        let fetched = self.log(wait)?.read(request, wait);
        // A deleted topic's log looks empty.
        self.check_present()?;
        if let Err(ReadError::Storage(error)) = &fetched {
            self.note_failure(Activity::Read, error);
        }
        fetched
    }

    /// Noting that the disk is full frees the ballast, so a second try may succeed.
    pub fn retry_if_full<T>(
        &self,
        action: impl Fn() -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        match action() {
            Err(StorageError::DiskFull) => action(),
            done => done,
        }
    }

    /// Syncs all that is written, and shows it to readers.
    pub fn sync(&self) -> Result<(), StorageError> {
        let synced = self.log(Wait::Yes).and_then(|log| {
            let had_unjournaled = log.backlog().has_unjournaled;
            log.sync()?;
            if !had_unjournaled {
                self.env.scheduler.wake(self.upkeep_task);
            }
            Ok(None)
        });
        self.publish(synced)
    }

    /// The same for a round of the write queue. If the journal takes it, the round ends with the
    /// journal's.
    pub fn flush(self: &Arc<Self>, round: Round) {
        match self.log(Wait::Yes).and_then(Log::journal) {
            Ok(Journaled::Copied(reach, file)) => {
                let handle = self.clone();
                self.env
                    .journal_queue
                    .after_sync(move || match file.has_failed() {
                        true => round.end_apart(move || handle.sync()),
                        false => round.end(handle.publish(Ok(Some(reach)))),
                    });
                self.env.note_small_write();
            }
            Ok(Journaled::NoRoom) => {
                self.env.note_small_write();
                round.end_after(|| self.sync());
            }
            Ok(Journaled::Unsuited) => round.end_after(|| self.sync()),
            done => round.end(self.publish(done.map(|_| None))),
        }
    }

    fn publish(&self, synced: Result<Option<Offsets>, StorageError>) -> Result<(), StorageError> {
        match synced.and_then(|reach| self.log(Wait::No).map(|log| log.publish(reach))) {
            Ok(()) | Err(StorageError::Removed) => {
                self.watchers.wake();
                Ok(())
            }
            failed => failed,
        }
    }

    /// What an acknowledgement of all that the log holds must wait for, beside the disk.
    pub fn confirmation(&self, outlasts_outages: bool) -> Option<Confirmation> {
        (self.env.replica.as_ref()?.journal).confirmation(&self.name, outlasts_outages)
    }

    /// The bucket has the log up to here.
    pub fn confirm(&self, end_offset: i64) {
        self.log_if_open().inspect(|log| log.confirm(end_offset));
        self.watchers.wake();
        if self.awaits_marker.load(Ordering::SeqCst) {
            self.env.scheduler.wake(self.cleaning_task);
        }
    }

    /// Ends a pass that is under way, and refuses all further use.
    pub fn mark_removed(&self) {
        self.removed.store(true, Ordering::Release);
        self.watchers.wake();
        self.env.scheduler.remove(self.upkeep_task);
        self.env.scheduler.remove(self.cleaning_task);
    }

    /// The log, if it was opened. Once it is removed or the store is stopping, it never will be.
    pub fn settled(&self) -> Option<&Log> {
        let _opening = self.opening.lock();
        self.log.get()
    }

    pub fn check_present(&self) -> Result<(), StorageError> {
        match self.removed.load(Ordering::Acquire) {
            true => Err(StorageError::Removed),
            false => Ok(()),
        }
    }

    /// Whether background work may go on.
    pub fn check_active(&self) -> Result<(), StorageError> {
        self.check_present()?;
        (!self.env.is_stopping())
            .then_some(())
            .ok_or(StorageError::Stopped)
    }

    /// Remembers what a failure says about the disk or about this log, and logs it.
    pub fn note(&self, error: &StorageError) {
        match error {
            StorageError::DiskFull => self.env.reserve.ran_out(),
            StorageError::Damaged { .. } | StorageError::NewerFormat { .. }
                if self.damage.set(error.clone()).is_ok() =>
            {
                let id = &self.id;
                tracing::error!(
                    "partition {id}: {error}. Stop the broker and run `lastword verify`"
                );
            }
            StorageError::Io { .. } | StorageError::OutOfDescriptors => self.warn(error),
            _ => {}
        }
    }

    /// Notes a storage error that an activity met. Damage and a full disk are reported apart.
    pub fn note_failure(&self, activity: Activity, error: &StorageError) {
        self.note(error);
        let is_news = match error {
            StorageError::Io { .. } | StorageError::OutOfDescriptors => true,
            StorageError::DiskFull => !self.env.reserve.is_full(),
            _ => false,
        };
        if is_news {
            (self.failures).add(activity, error, self.env.disk.clock.liveness_ms());
        }
    }

    pub fn warn(&self, error: &dyn std::error::Error) {
        let now_ms = self.env.now_ms();
        if now_ms >= self.quiet_until_ms.load(Ordering::Relaxed) {
            (self.quiet_until_ms).store(now_ms + IO_ERROR_QUIET_MS, Ordering::Relaxed);
            tracing::warn!("partition {}: {error}", self.id);
        }
    }
}
