//! The data directory and everything in it: the table of partitions, group commit, and the
//! background work that keeps their deadlines.

mod append;
mod backup;
mod chores;
mod cleaning;
mod committer;
mod directory;
mod gathering;
mod health;
mod identity;
mod internal;
mod leftovers;
pub mod offline;
mod pace;
mod partition;
mod pauses;
mod prepare;
pub mod record;
mod refusals;
mod room;
mod status;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::task::{AbortHandle, JoinSet};
use uuid::Uuid;

pub use self::committer::Ticket;
pub use self::directory::{CATALOG_LOG, PartitionId};
pub use self::identity::{IDENTITY_NAME, random_cluster_id};
pub use self::internal::InternalLog;
pub use self::pace::CleanerStats;
pub use self::partition::{Partition, WatchGuard};
pub use self::status::{Obstacle, PartitionStatus, SegmentState, SegmentStatus};
pub use crate::cleaner::{KeySearch, KeyVersion, Search, Standing};
pub use crate::log::{
    AbortedRange, AppendError, Fetched, FetchedRecords, FileRange, Offsets, PanicGuard,
    ProducerInfo, ReadError, ReadRequest, StorageError, TimedOffset,
};

use self::committer::Committer;
use self::identity::Identity;
use self::pace::Lanes;
use self::pauses::Pauses;
use self::refusals::Refusals;
use self::room::Room;
use crate::cleaner::KeyHasher;
use crate::clock::Clock;
use crate::config::{StorageConfig, TopicConfig};
use crate::fs::{Fs, Space};
use crate::log::{AtPath, Disk};

/// How many logs are closed or removed at once.
const CLOSING_THREADS: usize = 16;

/// Where consumer groups stand, for holding tombstones and for reporting missed deletes.
pub trait GroupPositions: Send + Sync {
    /// Each group that has committed an offset on the partition, and that offset.
    fn committed(&self, partition: &PartitionId) -> Vec<(String, i64)>;
}

pub struct Store {
    shared: Arc<Shared>,
    cluster_id: String,
    is_new: bool,
    table: Mutex<Table>,
    lock: Mutex<Option<directory::Lock>>,
    ticker: OnceLock<AbortHandle>,
    failed: Arc<Notify>,
}

/// Logs by the name of their directory.
struct Table {
    logs: BTreeMap<String, Arc<Partition>>,
    /// Found at the start, and not yet claimed by a topic.
    unclaimed: BTreeSet<String>,
    /// Those of deleted topics that are still there, and why.
    deleted: BTreeMap<String, Option<String>>,
}

/// What every partition needs of the store.
struct Shared {
    disk: Arc<Disk>,
    config: StorageConfig,
    /// Held while its file is written.
    identity: Mutex<Identity>,
    hasher: KeyHasher,
    refusals: Refusals,
    pauses: Pauses,
    committer: Arc<Committer>,
    room: Room,
    lanes: Lanes,
    upkeep_slots: Semaphore,
    stats: Mutex<CleanerStats>,
    /// Appends share it. A backup takes it whole, for a moment, to note every log's end at once.
    append_gate: RwLock<()>,
    groups: Mutex<Option<Arc<dyn GroupPositions>>>,
    /// Set once background work may run.
    runtime: OnceLock<Handle>,
    stopping: AtomicBool,
}

impl Store {
    /// Locks the data directory, making it if it is new. No log is opened yet.
    pub fn open(
        fs: Arc<dyn Fs>,
        clock: Clock,
        config: &StorageConfig,
    ) -> Result<Arc<Self>, StorageError> {
        let mut config = config.clone();
        config.data_dir = std::path::absolute(&config.data_dir).at(&config.data_dir)?;
        let opened = directory::open(&*fs, &config.data_dir, config.cluster_id.as_deref())?;
        let failed = Arc::new(Notify::new());
        let on_failure = {
            let failed = failed.clone();
            move || failed.notify_waiters()
        };
        let files_max = config.open_files_max.unwrap_or_else(open_files_max);
        let disk = Disk::new(fs.clone(), clock.clone(), files_max, on_failure);
        let shared = Shared {
            identity: Mutex::new(opened.identity.clone()),
            refusals: Refusals::new(clock.clone()),
            pauses: Pauses::new(clock),
            hasher: KeyHasher::new(&opened.identity.secret),
            committer: Committer::new(disk.clone()),
            room: Room::new(fs, config.data_dir.clone(), config.disk_reserve_bytes),
            lanes: Lanes::new(&config),
            upkeep_slots: chores::upkeep_slots(),
            stats: Mutex::default(),
            append_gate: RwLock::new(()),
            groups: Mutex::new(None),
            runtime: OnceLock::new(),
            stopping: AtomicBool::new(false),
            disk,
            config,
        };
        Ok(Arc::new(Self {
            shared: Arc::new(shared),
            cluster_id: opened.identity.cluster_id,
            is_new: opened.is_new,
            table: Mutex::new(Table {
                logs: BTreeMap::new(),
                unclaimed: opened.log_dirs.into_iter().collect(),
                deleted: BTreeMap::new(),
            }),
            lock: Mutex::new(Some(opened.lock)),
            ticker: OnceLock::new(),
            failed,
        }))
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    /// Whether this process made the data directory.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// An absolute path.
    pub fn data_dir(&self) -> &Path {
        &self.shared.config.data_dir
    }

    pub fn clock(&self) -> &Clock {
        &self.shared.disk.clock
    }

    pub fn fs(&self) -> &Arc<dyn Fs> {
        &self.shared.disk.fs
    }

    pub fn space(&self) -> std::io::Result<Space> {
        self.fs().space(self.data_dir())
    }

    /// Whether clients' writes are being refused for lack of room.
    pub fn is_disk_full(&self) -> bool {
        self.shared.room.is_full()
    }

    pub fn stats(&self) -> CleanerStats {
        *self.shared.stats.lock()
    }

    pub fn refusals(&self) -> &Refusals {
        &self.shared.refusals
    }

    /// For work that the broker cannot do without. See [`Store::failed`].
    pub fn stop_on_panic(&self, work: &'static str) -> PanicGuard<'_> {
        self.shared.disk.stop_on_panic(work)
    }

    /// Opens one of the broker's own logs.
    pub fn internal_log(&self, name: &str) -> Result<InternalLog, StorageError> {
        let id = PartitionId {
            topic: name.into(),
            topic_id: Uuid::nil(),
            index: 0,
        };
        let partition = self.add_log(
            directory::internal_dir_name(name),
            id,
            Arc::new(internal::config()),
        );
        let identity = self.shared.identity.lock().clone();
        if !partition.open_log()?.is_created() {
            let table = self.table.lock();
            directory::check_not_lost(
                self.data_dir(),
                name,
                Some(&identity),
                table.unclaimed.iter(),
            )?;
        }
        (partition.is_listed).store(identity.internal_logs.contains(name), Ordering::Relaxed);
        Ok(InternalLog(partition))
    }

    /// Does no I/O. The topic must be durable in the catalog before anything is appended.
    pub fn add_partition(&self, id: PartitionId, config: Arc<TopicConfig>) -> Arc<Partition> {
        self.add_log(id.dir_name(), id, config)
    }

    fn add_log(&self, name: String, id: PartitionId, config: Arc<TopicConfig>) -> Arc<Partition> {
        let mut table = self.table.lock();
        let is_on_disk = table.unclaimed.remove(&name);
        let dir = self.data_dir().join(&name);
        let new = || {
            Arc::new(Partition::new(
                self.shared.clone(),
                id,
                dir,
                config,
                is_on_disk,
            ))
        };
        table.logs.entry(name).or_insert_with(new).clone()
    }

    /// Every topic's partitions.
    #[cfg(any(test, fuzzing))]
    pub fn partitions(&self) -> Vec<Arc<Partition>> {
        let mut partitions = self.logs();
        partitions.retain(|partition| !partition.is_internal());
        partitions
    }

    fn logs(&self) -> Vec<Arc<Partition>> {
        self.table.lock().logs.values().cloned().collect()
    }

    /// Begins the background work, once every topic has been added.
    pub fn start(self: &Arc<Self>, groups: Arc<dyn GroupPositions>) {
        *self.shared.groups.lock() = Some(groups);
        self.shared.runtime.get_or_init(Handle::current);
        for trouble in self.leftover_troubles() {
            tracing::warn!("{trouble}");
        }
        let store = self.clone();
        self.ticker.get_or_init(|| {
            let background = async move {
                let _fatal = store.stop_on_panic("the store's timer");
                for partition in store.logs() {
                    if partition
                        .log_if_open()
                        .is_none_or(|log| log.inspect(|ledger, _| ledger.progress.end_offset > 0))
                    {
                        partition.start_chores();
                    }
                }
                store.tick().await;
            };
            tokio::spawn(background).abort_handle()
        });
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
        self.shared.disk.failure()
    }

    /// Ends the background work, moves every recovery point to the end of its log, and unlocks.
    pub async fn shutdown(&self) {
        self.shared.stopping.store(true, Ordering::Release);
        if let Some(ticker) = self.ticker.get() {
            ticker.abort();
        }
        in_parallel(self.logs(), |partition| {
            partition.chores.wake();
            partition.close(StorageError::Stopped, |log| {
                if partition.commit_due_ms(log).is_some()
                    && let Err(error) = partition.checkpoint(log)
                {
                    tracing::warn!(
                        "partition {} will be recovered at the next start: {error}",
                        partition.id()
                    );
                }
            });
        })
        .await;
        self.shared.committer.stop();
        self.shared.groups.lock().take();
        self.lock.lock().take();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shared.committer.stop();
    }
}

/// A quarter of the process's descriptors. Connections and replies need the rest.
fn open_files_max() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit
        .map_or(usize::MAX, |limit| (limit / 4) as usize)
        .clamp(8, 4096)
}

/// Runs `work` on the blocking pool.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, StorageError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => StorageError::Stopped,
        })
}

async fn in_parallel<T: Send + 'static>(items: Vec<T>, work: impl Fn(T) + Copy + Send + 'static) {
    let threads = items.len().min(CLOSING_THREADS);
    let queue = Arc::new(Mutex::new(items));
    let mut workers = JoinSet::new();
    for _ in 0..threads {
        let queue = queue.clone();
        workers.spawn_blocking(move || std::iter::from_fn(|| queue.lock().pop()).for_each(work));
    }
    while let Some(ended) = workers.join_next().await {
        if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
            std::panic::resume_unwind(panic);
        }
    }
}
