//! One partition as the rest of the broker sees it: a log that opens on first use, behind calls
//! that keep the disk off the runtime's workers.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::chores::Chores;
use super::cleaning::Cleaning;
use super::directory::PartitionId;
use super::health::{Activity, Failures};
use super::{Shared, blocking};
use crate::cleaner::{self, FilterCache, KeySearch, Search, SimilarKey};
use crate::config::TopicConfig;
use crate::log::{
    Fetched, Log, Offsets, ProducerInfo, ReadError, ReadRequest, StorageError, TimedOffset, Wait,
};

const IO_ERROR_QUIET_MS: i64 = 10_000;

pub struct Partition {
    id: PartitionId,
    pub(super) shared: Arc<Shared>,
    pub(super) dir: PathBuf,
    config: ArcSwap<TopicConfig>,
    log: OnceLock<Log>,
    /// Held while the log opens.
    opening: Mutex<()>,
    /// The first damage found. A log that did not open because of it is not tried again.
    pub(super) damage: OnceLock<StorageError>,
    /// Held by a pass, by retention and by whatever else replaces or removes segments.
    pub(super) work: Mutex<()>,
    pub(super) cleaning: Cleaning,
    pub(super) chores: Chores,
    pub(super) queued_round: AtomicU64,
    pub(super) filters: FilterCache,
    pub(super) failures: Failures,
    /// It is an internal log, and the identity file says that it exists.
    pub(super) is_listed: AtomicBool,
    watchers: Mutex<Vec<Arc<Notify>>>,
    removed: AtomicBool,
    saw_null_text: AtomicBool,
    /// Until then no I/O error is logged: clients retry many times a second.
    quiet_until_ms: AtomicI64,
}

/// Wakes its watcher until it is dropped.
pub struct WatchGuard {
    partition: Arc<Partition>,
    watcher: Arc<Notify>,
}

impl Drop for WatchGuard {
    fn drop(&mut self) {
        let mut watchers = self.partition.watchers.lock();
        if let Some(place) = watchers
            .iter()
            .position(|watcher| Arc::ptr_eq(watcher, &self.watcher))
        {
            watchers.swap_remove(place);
        }
    }
}

impl std::fmt::Debug for Partition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Partition({})", self.id)
    }
}

impl Partition {
    pub(super) fn new(
        shared: Arc<Shared>,
        id: PartitionId,
        dir: PathBuf,
        config: Arc<TopicConfig>,
        is_on_disk: bool,
    ) -> Self {
        let log = if is_on_disk {
            OnceLock::new()
        } else {
            Log::empty(shared.disk.clone(), dir.clone()).into()
        };
        Self {
            id,
            cleaning: Cleaning::new(shared.disk.clock.monotonic_ms()),
            shared,
            dir,
            config: ArcSwap::new(config),
            log,
            opening: Mutex::new(()),
            damage: OnceLock::new(),
            work: Mutex::new(()),
            chores: Chores::default(),
            queued_round: AtomicU64::new(0),
            filters: FilterCache::default(),
            failures: Failures::default(),
            is_listed: AtomicBool::new(false),
            watchers: Mutex::default(),
            removed: AtomicBool::new(false),
            saw_null_text: AtomicBool::new(false),
            quiet_until_ms: AtomicI64::new(i64::MIN),
        }
    }

    pub fn id(&self) -> &PartitionId {
        &self.id
    }

    pub fn config(&self) -> Arc<TopicConfig> {
        self.config.load_full()
    }

    /// New deadlines and a new retention apply at once, to what is already stored too.
    pub fn set_config(self: &Arc<Self>, config: Arc<TopicConfig>) {
        let retention = |config: &TopicConfig| {
            let applies = config.delete && !config.cleanup_paused;
            (applies, config.retention_ms, config.retention_bytes)
        };
        let previous = self.config.swap(config.clone());
        if retention(&previous) != retention(&config) {
            self.check_retention();
        }
        self.chores.wake();
    }

    pub async fn offsets(self: &Arc<Self>) -> Result<Offsets, StorageError> {
        Ok(self.opened().await?.offsets())
    }

    pub async fn read(self: &Arc<Self>, request: ReadRequest) -> Result<Fetched, ReadError> {
        let read = move |partition: &Arc<Self>, wait| {
            let fetched = partition.log(wait)?.read(request, wait);
            // A deleted topic's log looks empty.
            partition.check_present()?;
            fetched.inspect_err(|error| {
                if let ReadError::Storage(error) = error {
                    partition.note_failure(Activity::Read, error);
                }
            })
        };
        match read(self, Wait::No) {
            Err(ReadError::Storage(StorageError::WouldBlock)) => {
                self.off_worker(move |partition| read(partition, Wait::Yes))
                    .await
            }
            fetched => fetched,
        }
    }

    /// Notifies `watcher` when there is more to read, or when the topic is deleted.
    pub fn watch(self: &Arc<Self>, watcher: &Arc<Notify>) -> WatchGuard {
        self.watchers.lock().push(watcher.clone());
        WatchGuard {
            partition: self.clone(),
            watcher: watcher.clone(),
        }
    }

    pub async fn offset_for_time(
        self: &Arc<Self>,
        timestamp: i64,
        committed_only: bool,
    ) -> Result<Option<TimedOffset>, StorageError> {
        self.with_log(move |_, log| log.offset_for_time(timestamp, committed_only))
            .await
    }

    pub async fn max_timestamp(
        self: &Arc<Self>,
        committed_only: bool,
    ) -> Result<Option<TimedOffset>, StorageError> {
        self.with_log(move |_, log| log.max_timestamp(committed_only))
            .await
    }

    /// Deletes the records below `offset`, and gives the log's start.
    pub async fn delete_before(self: &Arc<Self>, offset: i64) -> Result<i64, ReadError> {
        let offsets = self.offsets().await?;
        if !(0..=offsets.high_watermark).contains(&offset) {
            return Err(ReadError::OutOfRange(offsets));
        }
        let start = self.with_log(move |partition, log| {
            let _work = partition.work.lock();
            partition.advance_start(log, offset)?;
            Ok(log.offsets().start)
        });
        Ok(start.await?)
    }

    /// Lets a producer write transactional batches here until its next marker.
    pub async fn admit_transaction(
        self: &Arc<Self>,
        producer_id: i64,
        epoch: i16,
    ) -> Result<(), StorageError> {
        self.opened()
            .await?
            .update_producers(|producers| producers.admit(producer_id, epoch));
        Ok(())
    }

    pub async fn producers(self: &Arc<Self>) -> Result<Vec<ProducerInfo>, StorageError> {
        Ok(self
            .opened()
            .await?
            .inspect(|_, producers| producers.describe()))
    }

    pub async fn find_key(
        self: &Arc<Self>,
        key: &[u8],
        search: Search,
    ) -> Result<KeySearch, StorageError> {
        let key = key.to_vec();
        self.with_log(move |partition, log| {
            // A pass under way has files of its own, which this search would not see.
            let _work = (search == Search::Exhaustive).then(|| partition.work.lock());
            cleaner::find_key(
                log,
                &partition.shared.hasher,
                &partition.filters,
                &key,
                search,
            )
        })
        .await
    }

    /// For each key, whether its newest committed record is a value.
    pub async fn live_among(
        self: &Arc<Self>,
        keys: Arc<[Vec<u8>]>,
    ) -> Result<Vec<bool>, StorageError> {
        self.with_log(move |partition, log| {
            cleaner::live_among(log, &partition.shared.hasher, &partition.filters, &keys)
        })
        .await
    }

    /// Up to `count` keys that have a stored value and contain `text`, the likeliest first.
    pub async fn keys_containing(
        self: &Arc<Self>,
        text: &[u8],
        count: usize,
    ) -> Result<BTreeSet<SimilarKey>, StorageError> {
        let text = text.to_vec();
        self.with_log(move |_, log| cleaner::keys_containing(log, &text, count))
            .await
    }

    /// Up to `count` committed tombstones, as key and offset.
    pub async fn sample_tombstones(
        self: &Arc<Self>,
        count: usize,
    ) -> Result<Vec<(Vec<u8>, i64)>, StorageError> {
        self.with_log(move |_, log| cleaner::sample_tombstones(log, count))
            .await
    }

    /// How many replaced segments a stalled reader or a backup still keeps in existence.
    pub fn pinned_files(&self) -> usize {
        self.log_if_open().map_or(0, Log::pinned_files)
    }

    /// The groups that are listed as having missed a delete here.
    pub async fn missed_by(self: &Arc<Self>) -> Result<Vec<String>, StorageError> {
        Ok(self.opened().await?.inspect(|ledger, _| {
            ledger
                .progress
                .missed_deletes
                .iter()
                .map(|missed| missed.group.clone())
                .collect()
        }))
    }

    /// Takes a group off that list.
    pub async fn forget_missed(self: &Arc<Self>, group: &str) -> Result<(), StorageError> {
        let Some(group) = self
            .missed_by()
            .await?
            .into_iter()
            .find(|listed| listed == group)
        else {
            return Ok(());
        };
        self.with_log(move |_, log| {
            log.commit(|ledger| {
                ledger
                    .progress
                    .missed_deletes
                    .retain(|missed| missed.group != group)
            })
        })
        .await
    }

    /// True at the first call only, for a warning that is given once.
    pub fn first_null_text(&self) -> bool {
        !self.saw_null_text.swap(true, Ordering::Relaxed)
    }

    /// One log's share of a commit round.
    pub(super) fn sync(&self) -> Result<(), StorageError> {
        match self.open_log().and_then(Log::sync) {
            Ok(_) | Err(StorageError::Removed) => {
                self.wake_watchers();
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Ends a pass that is under way, and refuses all further use.
    pub(super) fn mark_removed(&self) {
        self.removed.store(true, Ordering::Release);
        self.wake_watchers();
        self.chores.wake();
    }

    /// Refuses every later change with `reason`. `last_act` gets the log first, if it was opened.
    pub(super) fn close(&self, reason: StorageError, last_act: impl FnOnce(&Log)) {
        let _work = self.work.lock();
        let _opening = self.opening.lock();
        if let Some(log) = self.log_if_open() {
            last_act(log);
            log.close(reason);
        }
    }

    pub(super) fn check_present(&self) -> Result<(), StorageError> {
        if self.removed.load(Ordering::Acquire) {
            Err(StorageError::Removed)
        } else {
            Ok(())
        }
    }

    /// Whether background work may go on.
    pub(super) fn check_active(&self) -> Result<(), StorageError> {
        self.check_present()?;
        if self.shared.stopping.load(Ordering::Acquire) {
            Err(StorageError::Stopped)
        } else {
            Ok(())
        }
    }

    pub(super) fn is_internal(&self) -> bool {
        self.id.topic_id.is_nil()
    }

    pub(super) fn log_if_open(&self) -> Option<&Log> {
        self.log.get()
    }

    pub(super) fn open_log(&self) -> Result<&Log, StorageError> {
        self.log(Wait::Yes)
    }

    pub(super) fn log(&self, wait: Wait) -> Result<&Log, StorageError> {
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
        let open = || {
            Log::open(self.shared.disk.clone(), self.dir.clone())
                .inspect_err(|error| self.note(error))
        };
        let log = match open() {
            // The failure has freed the ballast.
            Err(StorageError::DiskFull) => open(),
            opened => opened,
        }?;
        let log = self.log.get_or_init(|| log);
        self.chores.wake();
        Ok(log)
    }

    pub(super) async fn opened(self: &Arc<Self>) -> Result<&Log, StorageError> {
        if let Err(StorageError::WouldBlock) = self.log(Wait::No) {
            self.with_log(|_, _| Ok(())).await?;
        }
        self.log(Wait::No)
    }

    pub(super) async fn with_log<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, &Log) -> Result<T, StorageError> + Send + 'static,
    ) -> Result<T, StorageError> {
        self.off_worker(|partition| {
            work(partition, partition.open_log()?).inspect_err(|error| partition.note(error))
        })
        .await
    }

    pub(super) async fn off_worker<T: Send + 'static, E: From<StorageError> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let partition = self.clone();
        blocking(move || work(&partition)).await?
    }

    /// Remembers what a failure says about the disk or about this log, and logs it.
    pub(super) fn note(&self, error: &StorageError) {
        match error {
            StorageError::DiskFull => self.shared.room.ran_out(),
            StorageError::Damaged { .. } | StorageError::NewerFormat { .. }
                if self.damage.set(error.clone()).is_ok() =>
            {
                tracing::error!(
                    "partition {}: {error}. Stop the broker and run `lastword verify`",
                    self.id
                );
            }
            StorageError::Io { .. } | StorageError::OutOfDescriptors => self.warn(error),
            _ => {}
        }
    }

    pub(super) fn warn(&self, error: &dyn std::error::Error) {
        let now_ms = self.shared.disk.clock.monotonic_ms();
        if now_ms >= self.quiet_until_ms.load(Ordering::Relaxed) {
            (self.quiet_until_ms).store(now_ms + IO_ERROR_QUIET_MS, Ordering::Relaxed);
            tracing::warn!("partition {}: {error}", self.id);
        }
    }

    pub(super) fn wake_watchers(&self) {
        self.watchers
            .lock()
            .iter()
            .for_each(|watcher| watcher.notify_one());
    }
}
