//! Group commit: syncing in rounds.
//!
//! A round takes every log that is queued and syncs them in parallel. Writes that arrive meanwhile
//! form the next round. Whichever thread finds a round over starts the next, so a round of one log
//! costs no hand-over, and threads appear only as rounds need them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

use super::gathering::Gathering;
use super::partition::Partition;
use crate::log::{Disk, StorageError};

/// More than this gained nothing on 100 files.
const THREADS_MAX: usize = 16;
const THREAD_IDLE_TIME: Duration = Duration::from_secs(30);

pub struct Committer {
    disk: Arc<Disk>,
    rounds: Mutex<Rounds>,
    work: Condvar,
    gathered: Condvar,
    /// The last round that ended well.
    durable_round: AtomicU64,
    /// No further round will end well.
    stopped: AtomicBool,
    progress: Notify,
}

#[derive(Default)]
struct Rounds {
    /// The number of the round under way, or else of the last one.
    number: u64,
    unclaimed: Vec<Arc<Partition>>,
    in_flight: usize,
    next: Vec<Arc<Partition>>,
    gathering: Gathering,
    /// A thread is holding the next round back for more writes.
    is_gathering: bool,
    began: Option<Instant>,
    threads: usize,
    idle_threads: usize,
}

/// A claim on a sync. Tickets become durable in the order in which they were issued.
#[derive(Clone)]
pub struct Ticket {
    committer: Arc<Committer>,
    round: u64,
}

impl std::fmt::Debug for Ticket {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Ticket({})", self.round)
    }
}

impl Ticket {
    pub fn is_durable(&self) -> bool {
        self.committer.durable_round.load(Ordering::Acquire) >= self.round
    }

    /// Waits until the write may be acknowledged.
    pub async fn durable(&self) -> Result<(), StorageError> {
        while !self.is_durable() {
            let progress = self.committer.progress.notified();
            let stopped = self.committer.stopped.load(Ordering::Acquire);
            if self.is_durable() {
                break;
            } else if stopped {
                return Err(StorageError::Stopped);
            }
            progress.await;
        }
        Ok(())
    }
}

impl Committer {
    pub fn new(disk: Arc<Disk>) -> Arc<Self> {
        Arc::new(Self {
            disk,
            rounds: Mutex::default(),
            work: Condvar::new(),
            gathered: Condvar::new(),
            durable_round: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            progress: Notify::new(),
        })
    }

    /// A ticket for a write that needs no sync.
    pub fn free_ticket(self: &Arc<Self>) -> Ticket {
        Ticket {
            committer: self.clone(),
            round: 0,
        }
    }

    /// A ticket for all that has been written to the partition so far, of which `bytes` are new.
    pub fn enqueue(self: &Arc<Self>, partition: &Arc<Partition>, bytes: usize) -> Ticket {
        let mut rounds = self.rounds.lock();
        if rounds.gathering.add(bytes) {
            self.gathered.notify_one();
        }
        let round = rounds.number + 1;
        let is_queued = partition.queued_round.swap(round, Ordering::Relaxed) == round;
        if !is_queued && !self.stopped.load(Ordering::Acquire) {
            rounds.next.push(partition.clone());
            if rounds.next.len() == 1 && rounds.is_between_rounds() {
                self.call_threads(&mut rounds, 1);
            }
        }
        Ticket {
            committer: self.clone(),
            round,
        }
    }

    /// Fails every ticket that is not durable yet, and lets the threads go.
    pub fn stop(&self) {
        let mut rounds = self.rounds.lock();
        self.stop_locked(&mut rounds);
    }

    fn stop_locked(&self, rounds: &mut Rounds) {
        self.stopped.store(true, Ordering::Release);
        rounds.unclaimed.clear();
        rounds.next.clear();
        self.work.notify_all();
        self.progress.notify_waiters();
    }

    fn call_threads(self: &Arc<Self>, rounds: &mut Rounds, wanted: usize) {
        let woken = wanted.min(rounds.idle_threads);
        for _ in 0..woken {
            self.work.notify_one();
        }
        for _ in 0..(wanted - woken).min(THREADS_MAX - rounds.threads) {
            let committer = self.clone();
            match std::thread::Builder::new()
                .name("committer".into())
                .spawn(move || committer.run())
            {
                Ok(_) => rounds.threads += 1,
                Err(error) if rounds.threads == 0 => {
                    self.disk.stop(format!(
                        "nothing can be synced, since no thread can be started: {error}"
                    ));
                    return self.stop_locked(rounds);
                }
                Err(_) => return,
            }
        }
    }

    fn run(self: Arc<Self>) {
        let served = catch_unwind(AssertUnwindSafe(|| {
            let _fatal = self.disk.stop_on_panic("a sync");
            self.serve();
        }));
        if served.is_err() {
            self.stop();
        }
    }

    fn serve(self: &Arc<Self>) {
        let mut rounds = self.rounds.lock();
        while !self.stopped.load(Ordering::Acquire) {
            if let Some(partition) = rounds.unclaimed.pop() {
                self.sync(&mut rounds, &partition);
            } else if rounds.is_between_rounds() && !rounds.next.is_empty() {
                self.begin_round(&mut rounds);
            } else {
                rounds.idle_threads += 1;
                let waited = self.work.wait_for(&mut rounds, THREAD_IDLE_TIME);
                rounds.idle_threads -= 1;
                if waited.timed_out() && rounds.next.is_empty() && rounds.unclaimed.is_empty() {
                    break;
                }
            }
        }
        rounds.threads -= 1;
    }

    fn begin_round(self: &Arc<Self>, rounds: &mut MutexGuard<'_, Rounds>) {
        if let Some(patience) = rounds.gathering.patience() {
            rounds.is_gathering = true;
            self.gathered.wait_for(rounds, patience);
            rounds.is_gathering = false;
        }
        let rounds = &mut **rounds;
        std::mem::swap(&mut rounds.unclaimed, &mut rounds.next);
        rounds.number += 1;
        rounds.began = Some(Instant::now());
        rounds.gathering.begin_round();
        // A stop during the wait leaves nothing to sync.
        let helpers = rounds.unclaimed.len().saturating_sub(1);
        self.call_threads(rounds, helpers);
    }

    fn sync(&self, rounds: &mut MutexGuard<'_, Rounds>, partition: &Partition) {
        rounds.in_flight += 1;
        let synced = MutexGuard::unlocked(rounds, || partition.sync());
        rounds.in_flight -= 1;
        if synced.is_err() {
            self.stop_locked(rounds);
        } else if rounds.is_between_rounds() && !self.stopped.load(Ordering::Acquire) {
            let took = rounds.began.map(|began| began.elapsed());
            rounds.gathering.end_round(took.unwrap_or_default());
            self.durable_round.store(rounds.number, Ordering::Release);
            MutexGuard::unlocked(rounds, || self.progress.notify_waiters());
        }
    }
}

impl Rounds {
    fn is_between_rounds(&self) -> bool {
        self.unclaimed.is_empty() && self.in_flight == 0 && !self.is_gathering
    }
}
