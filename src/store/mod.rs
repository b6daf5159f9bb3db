//! The data directory and everything in it: the table of logs, the flusher that writes them, and
//! the scheduler that keeps their deadlines. `docs/architecture.md` has the threads and the locks.

mod append;
mod assessor;
mod backup;
mod browsing;
mod cleaning;
mod compaction;
mod control;
mod directory;
mod distant;
mod env;
mod expiry;
mod failures;
mod flusher;
mod forgetting;
mod handle;
mod health;
mod identity;
#[cfg(feature = "cli")]
mod importer;
mod internal;
mod journaling;
mod ledger;
mod linger;
mod missed;
pub mod offline;
mod partition;
mod pauses;
mod pool;
mod read_ahead;
mod redactor;
mod refusals;
mod replica;
mod reserve;
mod retention;
mod schedule;
mod scheduler;
mod status;
mod supervisor;
mod table;
#[cfg(test)]
mod tests;
mod throttle;
mod ticker;
mod translation;
mod upkeep;
mod watchers;

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ring::hmac;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

pub use self::assessor::Obstacle;
pub use self::browsing::{Browsing, Page};
pub use self::control::Control;
pub use self::directory::{CATALOG_LOG, PartitionId};
pub use self::env::{CleanerStats, GroupPositions};
pub use self::flusher::Ticket;
pub use self::forgetting::Forgetting;
pub use self::identity::{IDENTITY_NAME, epoch_began_by_ms, random_cluster_id};
#[cfg(feature = "cli")]
pub use self::importer::{Contents, Importer};
pub use self::internal::{Appender, InternalLog};
pub use self::ledger::{ImportedTopic, Ledger};
pub use self::partition::Partition;
pub use self::refusals::Pipeline;
pub use self::replica::summary::BucketStatus;
pub use self::reserve::DiskUsage;
pub use self::status::{Estimate, PartitionStatus, SegmentState, SegmentStatus};
pub use self::translation::Translation;
pub use self::watchers::{WatchGuard, Watcher};
pub use crate::log::{
    AbortedRange, AppendError, EpochEnd, Fetched, FetchedRecords, FileRange, Holder, Offsets,
    PanicGuard, ProducerInfo, ReadError, ReadRequest, StorageError, TimedOffset, Written,
};
pub use crate::search::{
    End, Findings, Hit, KeyVersion, Listing, Place, Presence, Query, Search, Searched, Standing,
    Survey,
};

use self::backup::BackupReport;
use self::env::Env;
use self::identity::Identity;
use self::journaling::Journaling;
use self::refusals::Refusals;
use self::replica::attach::{START_PATIENCE, attach};
use self::replica::claim;
use self::replica::start::{Starting, unless_fenced};
use self::replica::tasks::Replication;
use self::table::LogTable;
use crate::bucket::Client;
use crate::clock::Clock;
use crate::config::{Config, StorageConfig};
use crate::fs::Fs;
use crate::log::{AtPath, Disk, Journal};
use crate::metrics::Latency;

pub struct Store {
    pub logs: Arc<LogTable>,
    env: Arc<Env>,
    journaling: Arc<Journaling>,
    cluster_id: String,
    secret: hmac::Key,
    is_new: bool,
    lock: Mutex<Option<directory::Lock>>,
    background: OnceLock<AbortHandle>,
    failed: Arc<Notify>,
    replication: Option<Arc<Replication>>,
    starting: Mutex<Option<Starting>>,
}

impl Store {
    /// Locks the data directory, making it if it is new. No log is opened yet.
    pub fn open(
        fs: Arc<dyn Fs>,
        clock: Clock,
        config: &StorageConfig,
    ) -> Result<Arc<Self>, StorageError> {
        let config = absolute(config)?;
        let (dir, cluster_id) = (&config.data_dir, config.cluster_id.as_deref());
        let lock = directory::make_and_lock(&*fs, dir)?;
        claim::refuse_if_claimed(&*fs, dir)?;
        let opened = directory::open(&*fs, dir, cluster_id, clock.wall_ms())?;
        let (disk, failed) = new_disk(fs, clock, &config);
        let journal = directory::open_journal(disk, dir)?;
        Ok(Self::new(config, (lock, opened), journal, failed, None))
    }

    /// The same as the owner of a bucket, for which a standby waits. Nothing may be served before
    /// [`Store::begin_copying`].
    pub async fn open_on(
        client: &Client,
        fs: Arc<dyn Fs>,
        clock: Clock,
        config: &Config,
    ) -> Result<Arc<Self>, StorageError> {
        let (client, bucket) = (client.lane(Some(START_PATIENCE)), &config.bucket);
        let config = absolute(&config.storage)?;
        let (lock, attached) = attach(&client, &*fs, &clock, &config, bucket).await?;
        let (disk, failed) = new_disk(fs, clock, &config);
        let restored = Starting::restore(client, attached, &disk, config.data_dir.clone(), bucket);
        let (starting, opened, journal) = restored.await?;
        Ok(Self::new(
            config,
            (lock, opened),
            journal,
            failed,
            Some(starting),
        ))
    }

    fn new(
        config: StorageConfig,
        (lock, opened): (directory::Lock, directory::Opened),
        journal: Arc<Journal>,
        failed: Arc<Notify>,
        starting: Option<Starting>,
    ) -> Arc<Self> {
        let replica = starting.as_ref().map(|it| it.replica.clone());
        let env = Arc::new(Env::new(
            journal,
            config,
            opened.identity.clone(),
            replica.clone(),
        ));
        let logs = Arc::new(LogTable::new(env.clone(), opened.log_dirs));
        Arc::new(Self {
            replication: replica.map(|it| Replication::new(env.clone(), logs.clone(), it)),
            starting: Mutex::new(starting),
            journaling: Journaling::start(env.clone(), logs.clone()),
            logs,
            env,
            cluster_id: opened.identity.cluster_id,
            secret: hmac::Key::new(hmac::HMAC_SHA256, &opened.identity.secret),
            is_new: opened.is_new,
            lock: Mutex::new(Some(lock)),
            background: OnceLock::new(),
            failed,
        })
    }

    /// With a bucket, checks that no log is behind it. Call it once every topic has been added.
    pub async fn check_logs(&self) -> Result<(), StorageError> {
        let starting = self.starting.lock().take();
        if let Some(starting) = starting {
            starting.check_logs(&self.logs).await?;
            *self.starting.lock() = Some(starting);
        }
        Ok(())
    }

    /// With a bucket, publishes the first checkpoint. Every write from then on is copied.
    pub async fn begin_copying(&self) -> Result<(), StorageError> {
        let starting = self.starting.lock().take();
        let (Some(mut starting), Some(replication)) = (starting, &self.replication) else {
            return Ok(());
        };
        let tasks = std::mem::take(&mut starting.tasks);
        let begun = replication.begin(&starting.client, tasks).await;
        unless_fenced(&starting.replica, &starting.client, begun).await?;
        starting.finish(&self.env)
    }

    /// Waits until the bucket, if there is one, has all that is written and nothing that is removed.
    pub async fn settle_bucket(&self) -> Result<(), StorageError> {
        match &self.replication {
            Some(replication) => replication.settle().await,
            None => Ok(()),
        }
    }

    pub fn bucket_status(&self) -> Option<BucketStatus> {
        self.replication.as_deref().map(BucketStatus::of)
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    /// That of every partition.
    pub fn leader_epoch(&self) -> i32 {
        self.env.leader_epoch
    }

    /// Whether this is a copy that may lack acknowledged writes, and has yet to be taken over.
    pub fn is_behind(&self) -> bool {
        self.env.identity.lock().is_behind
    }

    /// Ends that, durably unless the disk is full: the next start may then take it over again.
    pub async fn mark_taken_over(&self) -> Result<(), StorageError> {
        let env = self.env.clone();
        env::blocking(move || {
            let (mut identity, dir) = (env.identity.lock(), &env.config.data_dir);
            identity.is_behind = false;
            let fs = &*env.disk.fs;
            match directory::with_ballast(fs, dir, || identity.replace(fs, dir)) {
                Err(StorageError::DiskFull) => Ok(()),
                replaced => replaced.and_then(|()| env.disk.sync_dir(dir)),
            }
        })
        .await?
    }

    /// A secret for one purpose. Every copy of the data directory gives the same.
    pub fn derive_key(&self, purpose: &str) -> [u8; 32] {
        let tag = hmac::sign(&self.secret, purpose.as_bytes());
        tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    pub fn fs(&self) -> &Arc<dyn Fs> {
        &self.env.disk.fs
    }

    /// Whether `dir` is a copy of this data directory. `None` if it is no data directory. It blocks.
    pub fn is_original_of(&self, dir: &Path) -> Result<Option<bool>, StorageError> {
        let secret = self.env.identity.lock().secret;
        Ok(Identity::read(&**self.fs(), dir)?.map(|(other, _)| other.secret == secret))
    }

    /// Whether this process made the data directory.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// An absolute path.
    pub fn data_dir(&self) -> &Path {
        &self.env.config.data_dir
    }

    pub fn clock(&self) -> &Clock {
        &self.env.disk.clock
    }

    pub fn stats(&self) -> CleanerStats {
        *self.env.stats.lock()
    }

    /// How long the syncs take that writes wait for.
    pub fn syncs(&self) -> Latency {
        self.env.flusher.syncs.clone()
    }

    /// The age of the oldest write or sync under way, or 0.
    pub fn stalled_ms(&self) -> i64 {
        self.env.disk.stalled_ms()
    }

    pub fn refusals(&self) -> &Refusals {
        &self.env.refusals
    }

    /// For work that the broker cannot do without. See [`Store::failed`].
    pub fn stop_on_panic(&self, work: &'static str) -> PanicGuard<'_> {
        self.env.disk.stop_on_panic(work)
    }

    /// Through a stall of the disk, it is the last that was known.
    pub async fn disk_usage(&self) -> DiskUsage {
        let env = self.env.clone();
        let look = env::blocking(move || env.disk.timed(|| env.reserve.look()));
        self.env.unless_stalled(look).await;
        self.env.reserve.last_usage()
    }

    /// What is wrong with the disk as a whole, in sentences that name no topic.
    pub async fn disk_troubles(&self) -> Vec<String> {
        health::of_disk(&self.env, self.disk_usage().await)
    }

    /// What is wrong with single logs and with the bucket, beyond what a partition's status tells.
    pub fn log_troubles(&self) -> Vec<String> {
        let mut troubles = health::of_logs(&self.env, &self.logs);
        troubles.extend(self.bucket_status().iter().flat_map(BucketStatus::troubles));
        troubles
    }

    /// Copies every log into `target`, which must be new or empty. It blocks until the copy is synced.
    pub fn backup(&self, target: &Path) -> Result<BackupReport, StorageError> {
        backup::backup(&self.env, &self.logs, target)
    }

    /// Begins the background work, once every topic has been added.
    pub fn start(&self, groups: Arc<dyn GroupPositions>) {
        *self.env.groups.lock() = Some(groups);
        self.logs.settle_journal();
        for trouble in self.logs.leftovers() {
            tracing::warn!("{trouble}");
        }
        let (env, logs) = (self.env.clone(), self.logs.clone());
        let background = async move {
            let _fatal = env.disk.stop_on_panic("the store's scheduler");
            tokio::join!(
                env.scheduler.run(),
                ticker::watch_clock(&env, &logs),
                ticker::retry_removals(&logs)
            );
        };
        (self.background).get_or_init(|| tokio::spawn(background).abort_handle());
    }

    /// For a clock that was moved: has the scheduler do all that is due now, and waits for it.
    pub async fn run_due(&self) {
        ticker::expire_producers(&self.env, &self.logs);
        ticker::check_retention(&self.logs);
        self.env.scheduler.wake_all();
        self.env.scheduler.drain().await;
    }

    /// Resolves, with the reason, when a failed sync or a panic means that the broker must stop.
    pub async fn failed(&self) -> String {
        loop {
            let failed = self.failed.notified();
            if let Some(reason) = self.failure() {
                return reason.to_owned();
            }
            failed.await;
        }
    }

    pub fn failure(&self) -> Option<&str> {
        self.env.disk.failure()
    }

    /// Waits until what is queued is on the disk.
    pub async fn finish_writes(&self) {
        let logs = self.logs.all();
        let busy = logs.iter().filter(|log| log.queue.busy_for().is_some());
        for barrier in Vec::from_iter(busy.map(|log| log.queue.barrier().on_disk())) {
            let _reported_as_a_failure = barrier.await;
        }
    }

    /// Writes what is queued, ends the background work, checkpoints every log, and unlocks.
    pub async fn shutdown(&self) {
        self.finish_writes().await;
        self.env.stopping.store(true, Ordering::Release);
        self.background.get().inspect(|it| it.abort());
        self.logs.close_all().await;
        let journaling = self.journaling.clone();
        let _runtime_is_gone = env::blocking(move || journaling.finish()).await;
        if let Some(replication) = &self.replication {
            replication.finish().await;
        }
        self.starting.lock().take();
        self.env.flusher.stop();
        self.env.groups.lock().take();
        self.lock.lock().take();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.replication.as_ref().inspect(|it| it.abort());
        self.env.flusher.stop();
    }
}

fn absolute(config: &StorageConfig) -> Result<StorageConfig, StorageError> {
    Ok(StorageConfig {
        data_dir: std::path::absolute(&config.data_dir).at(&config.data_dir)?,
        ..config.clone()
    })
}

/// Also gives what is notified when the broker must stop.
fn new_disk(fs: Arc<dyn Fs>, clock: Clock, config: &StorageConfig) -> (Arc<Disk>, Arc<Notify>) {
    let failed = Arc::new(Notify::new());
    let on_failure = {
        let failed = failed.clone();
        move || failed.notify_waiters()
    };
    let files_max = config.open_files_max.unwrap_or_else(open_files_max);
    (Disk::new(fs, clock, files_max, on_failure), failed)
}

/// A quarter of the process's descriptors. Connections and replies need the rest.
fn open_files_max() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit
        .map_or(usize::MAX, |limit| (limit / 4) as usize)
        .clamp(8, 4096)
}
