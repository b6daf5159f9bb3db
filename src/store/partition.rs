//! One partition as the rest of the broker sees it. No call blocks: those that need the disk hand
//! their work to the flusher, the scheduler or the blocking pool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::append;
use super::assessor::Obstacle;
use super::cleaning::Cleaning;
use super::compaction::PassReport;
use super::directory::PartitionId;
use super::distant::DistantReads;
use super::env::blocking;
use super::flusher::{Ticket, WriteQueue};
use super::handle::LogHandle;
use super::read_ahead::ReadAhead;
use super::refusals::Pipeline;
use super::schedule::Priority;
use super::status::{self, Estimate, PartitionStatus};
use super::translation::{self, Translation};
use super::upkeep::Upkeep;
use super::watchers::{WatchGuard, Watcher};
use crate::batch::Checked;
use crate::config::TopicConfig;
use crate::log::{
    self, AppendError, Edit, EpochHistory, Fetched, Log, MissedDelete, Offsets, ProducerInfo,
    ReadError, ReadRequest, StorageError, TimedOffset, Wait, Written, names,
};
use crate::search::{self, KeySearch, Search, SimilarKey};
use crate::selector::Schemas;

pub struct Partition {
    pub(super) handle: Arc<LogHandle>,
    pub(super) queue: Arc<WriteQueue>,
    pub(super) upkeep: Arc<Upkeep>,
    pub(super) cleaning: Arc<Cleaning>,
    read_ahead: ReadAhead,
    distant: DistantReads,
    saw_null_text: AtomicBool,
    /// What clients see, if this is an internal log that they read as a topic.
    shown_as: Option<(PartitionId, Arc<dyn Translation>)>,
}

impl std::fmt::Debug for Partition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Partition({})", self.id())
    }
}

impl Partition {
    pub(super) fn new(handle: LogHandle) -> Self {
        let handle = Arc::new(handle);
        let (env, flushed) = (&handle.env, handle.clone());
        let upkeep = Arc::new(Upkeep::new(handle.clone()));
        let cleaning = Arc::new(Cleaning::new(handle.clone()));
        (env.scheduler).add(handle.upkeep_task, Arc::<Upkeep>::downgrade(&upkeep));
        (env.scheduler).add(handle.cleaning_task, Arc::<Cleaning>::downgrade(&cleaning));
        let confirmed = handle.clone();
        let confirmation = move || confirmed.confirmation(confirmed.is_internal());
        let queue = (env.flusher).queue(move |round| flushed.flush(round), confirmation);
        Self {
            handle,
            queue,
            upkeep,
            cleaning,
            read_ahead: ReadAhead::default(),
            distant: DistantReads::default(),
            saw_null_text: AtomicBool::new(false),
            shown_as: None,
        }
    }

    pub(super) fn translated(&self, id: PartitionId, translation: Arc<dyn Translation>) -> Self {
        Self {
            handle: self.handle.clone(),
            queue: self.queue.clone(),
            upkeep: self.upkeep.clone(),
            cleaning: self.cleaning.clone(),
            read_ahead: ReadAhead::default(),
            distant: DistantReads::default(),
            saw_null_text: AtomicBool::new(false),
            shown_as: Some((id, translation)),
        }
    }

    pub fn id(&self) -> &PartitionId {
        self.shown_as.as_ref().map_or(&self.handle.id, |it| &it.0)
    }

    /// Whether the log is known never to have had a record.
    pub fn is_blank(&self) -> bool {
        (self.handle.log_if_open()).is_some_and(|log| log.offsets().high_watermark == 0)
    }

    pub fn config(&self) -> Arc<TopicConfig> {
        self.handle.config()
    }

    /// New deadlines and a new retention apply at once, to what is already stored too.
    pub fn set_config(&self, config: Arc<TopicConfig>) {
        let retention = |config: &TopicConfig| {
            let applies = config.delete && !config.cleanup_paused;
            (applies, config.retention_ms, config.retention_bytes)
        };
        if retention(&self.handle.config.swap(config.clone())) != retention(&config) {
            self.cleaning.check_retention();
        }
        self.handle.wake_tasks();
    }

    /// Resolves once nothing that earlier settings allowed is still being removed.
    pub async fn config_applied(&self) {
        drop(self.handle.removing.lock().await);
    }

    /// Queues a batch. Batches are written in the order of these calls.
    pub fn append(&self, batch: Checked) -> Ticket<Written, AppendError> {
        self.append_in(Pipeline::default(), batch)
    }

    /// After a retriable error, no later batch of the producer is stored before this one.
    pub fn append_in(&self, pipeline: Pipeline, batch: Checked) -> Ticket<Written, AppendError> {
        let (handle, header) = (self.handle.clone(), batch.header);
        let expects_sync = log::always_syncs(&header, handle.config.load().flush_messages);
        self.queue.submit(header.size, expects_sync, move || {
            let written = append::write_in_order(&handle, &batch, &pipeline);
            let needs_sync = written.as_ref().is_ok_and(|it| it.needs_sync);
            (written, needs_sync)
        })
    }

    /// Lets a producer write transactional batches here until its next marker. With `from_zero`,
    /// one that is new here must begin at sequence 0.
    pub async fn admit_transaction(
        &self,
        producer_id: i64,
        epoch: i16,
        from_zero: bool,
    ) -> Result<(), StorageError> {
        let log = self.handle.opened().await?;
        log.update_producers(|producers| producers.admit(producer_id, epoch, from_zero));
        Ok(())
    }

    /// True at the first call only, for a warning that is given once.
    pub fn first_null_text(&self) -> bool {
        !self.saw_null_text.swap(true, Ordering::Relaxed)
    }

    /// Whether the log is open, or soon will be: it does not wait through a stall of the disk.
    pub async fn opens_promptly(&self) -> bool {
        let (handle, env) = (&self.handle, &self.handle.env);
        !matches!(handle.log(Wait::No), Err(StorageError::WouldBlock))
            || env.unless_stalled(handle.opened()).await.is_some()
    }

    pub async fn offsets(&self) -> Result<Offsets, StorageError> {
        Ok(self.handle.opened().await?.offsets())
    }

    /// The offset from which all is on the disk, if some records before it are only in the bucket.
    pub async fn local_start(&self) -> Result<Option<i64>, StorageError> {
        let log = self.handle.opened().await?;
        Ok(log.remote_end().filter(|&it| it > log.offsets().start))
    }

    pub async fn epochs(&self) -> Result<EpochHistory, StorageError> {
        Ok(self.handle.opened().await?.epochs())
    }

    pub async fn read(&self, request: ReadRequest) -> Result<Fetched, ReadError> {
        let Some((_, translation)) = &self.shown_as else {
            return self.read_stored(request).await;
        };
        let stored = |request| self.read_stored(request);
        Box::pin(translation::read(
            translation,
            &self.handle.dir,
            request,
            stored,
        ))
        .await
    }

    /// It stays on the worker if all that it needs is in memory or in the page cache.
    async fn read_stored(&self, request: ReadRequest) -> Result<Fetched, ReadError> {
        let would_block = |it: &_| matches!(it, Err(ReadError::Storage(StorageError::WouldBlock)));
        let mut fetched = self.handle.read(request, Wait::No);
        if would_block(&fetched)
            && self.handle.env.replica.is_some()
            && let Some(log) = self.handle.log_if_open()
            && log.is_remote_at(request.offset)
        {
            let fetched = self.distant.read(&self.handle, request).await?;
            return Ok(fetched.unwrap_or_else(|| Fetched {
                is_pending: true,
                ..Fetched::nothing(log.offsets(), request.offset)
            }));
        }
        if would_block(&fetched) && self.read_ahead.catch_up(request.offset).await {
            fetched = self.handle.read(request, Wait::No);
        }
        let is_cold = would_block(&fetched);
        if is_cold {
            let handle = self.handle.clone();
            fetched = blocking(move || handle.read(request, Wait::Yes)).await?;
        }
        fetched.inspect(|it| self.read_ahead.follow(&self.handle, request, it, is_cold))
    }

    /// Wakes `watcher` when there is more to read, the start has moved, or the topic is deleted.
    pub fn watch(&self, watcher: &Arc<impl Watcher + 'static>) -> WatchGuard {
        self.handle.watchers.add(watcher.clone())
    }

    pub async fn offset_for_time(
        &self,
        timestamp: i64,
        committed_only: bool,
    ) -> Result<Option<TimedOffset>, StorageError> {
        (self.with_log(move |_, log| log::offset_for_time(log, timestamp, committed_only))).await
    }

    pub async fn max_timestamp(
        &self,
        committed_only: bool,
    ) -> Result<Option<TimedOffset>, StorageError> {
        (self.with_log(move |_, log| log::max_timestamp(log, committed_only))).await
    }

    pub async fn producers(&self) -> Result<Vec<ProducerInfo>, StorageError> {
        Ok((self.handle.opened().await?).inspect(|state| state.producers.describe()))
    }

    /// Deletes the records below `offset`, and gives the log's start.
    pub async fn delete_before(&self, offset: i64) -> Result<i64, ReadError> {
        let offsets = self.offsets().await?;
        if !(0..=offsets.high_watermark).contains(&offset) {
            return Err(ReadError::OutOfRange(offsets));
        }
        (self.with_log(move |cleaning, log| cleaning.advance_start(log, offset))).await?;
        Ok(self.offsets().await?.start)
    }

    /// Compacts all that is written, after the passes that have a deadline and before routine ones.
    pub async fn compact_now(&self) -> Result<PassReport, StorageError> {
        self.handle.opened().await?;
        self.cleaning.request(Priority::Requested).await
    }

    /// Like [`Partition::compact_now`], with a deadline of now.
    pub async fn erase_now(&self) -> Result<PassReport, StorageError> {
        self.handle.opened().await?;
        (self
            .cleaning
            .request(Priority::Deadline(self.handle.env.now_ms())))
        .await
    }

    pub async fn find_key(&self, key: &[u8], search: Search) -> Result<KeySearch, StorageError> {
        let key = key.to_vec();
        (self.with_log(move |it, log| search::find_key(log, &it.filters, &key, search))).await
    }

    /// Adds what this partition of a schema registry's topic holds.
    pub async fn read_schemas(&self, schemas: &Arc<Mutex<Schemas>>) -> Result<(), StorageError> {
        let schemas = schemas.clone();
        (self.with_log(move |_, log| search::read_schemas(log, &mut schemas.lock()))).await
    }

    /// Up to `count` keys that have a stored value and contain `text`, the likeliest first.
    pub async fn keys_containing(
        &self,
        text: &[u8],
        count: usize,
    ) -> Result<BTreeSet<SimilarKey>, StorageError> {
        let text = text.to_vec();
        (self.with_log(move |_, log| search::keys_containing(log, &text, count))).await
    }

    /// The keys of up to `count` committed tombstones.
    pub async fn sample_tombstones(&self, count: usize) -> Result<Vec<Vec<u8>>, StorageError> {
        (self.with_log(move |_, log| search::sample_tombstones(log, count))).await
    }

    /// It does no I/O once the log is open, and the broker opens every log soon after it starts.
    pub async fn status(&self) -> Result<PartitionStatus, StorageError> {
        Ok(status::status(&self.cleaning, self.handle.opened().await?))
    }

    pub async fn estimate(&self, offset: i64) -> Result<Estimate, StorageError> {
        Ok(status::estimate(
            &self.cleaning,
            self.handle.opened().await?,
            offset,
        ))
    }

    /// What still keeps replaced segments in existence. They may hold any key's values.
    pub async fn retired_files(&self) -> Result<Vec<Obstacle>, StorageError> {
        self.with_log(|_, log| {
            log.sweep();
            Ok(status::retired_obstacles(&log.retired_files()))
        })
        .await
    }

    /// The files that a repair or a recovery set aside. They may hold any key's values too.
    pub async fn damaged_files(&self) -> Result<Vec<PathBuf>, StorageError> {
        (self.with_log(|_, log| names::damaged_files(&*log.disk().fs, log.dir()))).await
    }

    /// A group's committed offset has changed, which may end its hold on a tombstone.
    pub fn group_moved(&self, from: Option<i64>, to: Option<i64>) {
        if self.cleaning.assessor.is_released_by(from, to) {
            self.handle.env.scheduler.wake(self.handle.cleaning_task);
        }
    }

    /// Looks at the groups that are listed as having missed a delete. Appends wait for `look`.
    pub async fn missed<T>(
        &self,
        look: impl FnOnce(&BTreeMap<Arc<str>, MissedDelete>) -> T,
    ) -> Result<T, StorageError> {
        Ok((self.handle.opened().await?).inspect(|state| look(&state.missed)))
    }

    /// Takes groups off that list.
    pub async fn forget_missed(&self, groups: &[Arc<str>]) -> Result<(), StorageError> {
        let edits = Vec::from_iter(groups.iter().cloned().map(Edit::ForgetMiss));
        match edits.is_empty() {
            true => Ok(()),
            false => self.with_log(|_, log| log.commit(edits, &[], None)).await,
        }
    }

    /// Refuses every later change with `reason`. It blocks until those under way have ended.
    pub(super) fn close(&self, reason: StorageError) {
        self.cleaning.close();
        self.cleaning.between_passes(|| {
            if let Some(log) = self.handle.settled() {
                if let StorageError::Stopped = reason {
                    self.upkeep.finish(log);
                }
                log.close(reason);
            }
        });
    }

    async fn with_log<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cleaning, &Log) -> Result<T, StorageError> + Send + 'static,
    ) -> Result<T, StorageError> {
        let cleaning = self.cleaning.clone();
        self.handle
            .with_log(move |_, log| work(&cleaning, log))
            .await
    }
}
