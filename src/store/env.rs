//! What all the logs of a store share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use tokio::sync::Semaphore;

use super::directory::PartitionId;
use super::flusher::{Flusher, WriteQueue};
use super::identity::Identity;
use super::pauses::Pauses;
use super::refusals::Refusals;
use super::replica::follower::Replica;
use super::reserve::DiskReserve;
use super::schedule::TaskId;
use super::scheduler::Scheduler;
use super::throttle::{IoLimit, MapMemory};
use crate::cleaner::KeyHasher;
use crate::config::StorageConfig;
use crate::log::{Disk, JOURNAL_FILES, Journal, StorageError};

/// One write or sync that has taken this long is a stall.
const STALL_MS: i64 = 500;
const STALL_POLL: Duration = Duration::from_millis(100);
/// Each holds a thread.
const READ_AHEADS_MAX: usize = 4;
const DISTANT_READS_MAX: usize = 16;
const APPEND_WAIT: Duration = Duration::from_millis(50);

/// Where consumer groups stand, for holding tombstones and for reporting missed deletes.
pub trait GroupPositions: Send + Sync {
    /// Each group that has committed an offset on the partition, and that offset.
    fn committed(&self, partition: &PartitionId) -> Vec<(Arc<str>, i64)>;
}

/// What the cleaner has done since the start.
#[derive(Clone, Copy, Debug, Default)]
pub struct CleanerStats {
    pub passes: u64,
    pub failures: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// How often a group has been listed as having missed a delete.
    pub missed_deletes: u64,
    pub longest_pass_ms: i64,
    /// The largest key map, as a share of `log.cleaner.dedupe.buffer.size`.
    pub largest_map_share: f64,
    /// The furthest that an erasure has ended after its deadline.
    pub longest_overrun_ms: i64,
}

pub struct Env {
    pub disk: Arc<Disk>,
    pub config: StorageConfig,
    /// Held while its file is written.
    pub identity: Mutex<Identity>,
    /// The identity's, which stays the same while the store is open.
    pub leader_epoch: i32,
    pub hasher: KeyHasher,
    pub refusals: Refusals,
    pub pauses: Pauses,
    pub flusher: Arc<Flusher>,
    pub scheduler: Arc<Scheduler>,
    pub journal: Arc<Journal>,
    /// Its rounds sync the journal.
    pub journal_queue: Arc<WriteQueue>,
    pub journal_task: TaskId,
    /// Small writes have come since that task last ran, and the journal is short of room.
    pub wants_journal_file: AtomicBool,
    pub reserve: DiskReserve,
    pub read_aheads: Arc<Semaphore>,
    pub distant_reads: Arc<Semaphore>,
    pub io_limit: IoLimit,
    pub map_memory: MapMemory,
    pub stats: Mutex<CleanerStats>,
    /// Appends share it. See [`Env::pause_appends`].
    pub append_gate: RwLock<()>,
    pub groups: Mutex<Option<Arc<dyn GroupPositions>>>,
    pub replica: Option<Arc<Replica>>,
    pub stopping: AtomicBool,
}

impl Env {
    pub fn new(
        journal: Arc<Journal>,
        config: StorageConfig,
        identity: Identity,
        replica: Option<Arc<Replica>>,
    ) -> Self {
        let (disk, synced) = (journal.disk().clone(), journal.clone());
        let flusher = Flusher::new(disk.clone());
        let scheduler = Scheduler::new(disk.clone(), config.cleaner_threads);
        Self {
            hasher: KeyHasher::new(&identity.secret),
            leader_epoch: identity.leader_epoch,
            identity: Mutex::new(identity),
            refusals: Refusals::new(disk.clock.clone()),
            pauses: Pauses::new(disk.clock.clone()),
            journal,
            journal_queue: flusher.queue(move |round| round.end_after(|| synced.sync()), || None),
            journal_task: scheduler.new_id(),
            wants_journal_file: AtomicBool::new(false),
            flusher,
            scheduler,
            reserve: DiskReserve::new(
                disk.fs.clone(),
                config.data_dir.clone(),
                config.disk_reserve_bytes,
            ),
            read_aheads: Arc::new(Semaphore::new(READ_AHEADS_MAX)),
            distant_reads: Arc::new(Semaphore::new(DISTANT_READS_MAX)),
            io_limit: IoLimit::new(&config),
            map_memory: MapMemory::new(&config),
            stats: Mutex::default(),
            append_gate: RwLock::new(()),
            groups: Mutex::new(None),
            replica,
            stopping: AtomicBool::new(false),
            disk,
            config,
        }
    }

    pub fn journal_file_bytes(&self) -> u32 {
        self.config.journal_bytes / JOURNAL_FILES as u32
    }

    pub fn is_short_of_journal(&self) -> bool {
        (self.journal).is_short_of(self.journal_file_bytes() as usize / 2)
    }

    /// Has the next journal file made before it is needed. A broker with no small writes has none.
    pub fn note_small_write(&self) {
        if self.is_short_of_journal() && !self.wants_journal_file.swap(true, Ordering::Relaxed) {
            self.scheduler.wake(self.journal_task);
        }
    }

    /// For noting every log's end at once. Appends queue behind a caller that waits, so it does not
    /// wait long for one that has stalled. It blocks.
    pub fn pause_appends(&self) -> RwLockWriteGuard<'_, ()> {
        loop {
            match self.append_gate.try_write_for(APPEND_WAIT) {
                Some(paused) => return paused,
                None => std::thread::sleep(4 * APPEND_WAIT),
            }
        }
    }

    pub fn now_ms(&self) -> i64 {
        self.disk.clock.monotonic_ms()
    }

    pub fn wall_ms(&self, monotonic_ms: i64) -> i64 {
        monotonic_ms.saturating_add(self.disk.clock.gap_ms())
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    /// Waits for work that needs the disk, but not through a stall.
    pub async fn unless_stalled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        while self.disk.stalled_ms() < STALL_MS {
            if let Ok(done) = tokio::time::timeout(STALL_POLL, &mut work).await {
                return Some(done);
            }
        }
        None
    }
}

/// Runs `work` on the blocking pool.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, StorageError> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => StorageError::Stopped,
    })
}
