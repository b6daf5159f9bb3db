//! Group commit: the threads that write and sync, so that the runtime's workers never do.
//!
//! Each log has a [`WriteQueue`]. A thread runs the jobs that are queued, in order, syncs the log
//! once for all of them, and completes their tickets. Jobs that come meanwhile form the next round.
//! Large ones, and those that need no sync, are written at once by a second thread. So a stalled
//! log holds two threads at most, and no other log waits for it.
//!
//! The journal has a queue too. A small round ends with the journal's next one, and holds no thread
//! meanwhile.
//!
//! A queue's `state` is taken before the pool's. Neither is held through a job or a sync.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::linger::Linger;
use super::pool::Pool;
use crate::bucket::Confirmation;
use crate::log::{Disk, StorageError};
use crate::metrics::Latency;

/// Writes, and gives what must wait for the sync.
type Job = Box<dyn FnOnce() -> Option<Completion> + Send>;
type Completion = Box<dyn FnOnce() + Send>;

/// The outcome of a queued write, once it may be acknowledged. The write goes on if this is dropped.
#[derive(Debug)]
pub struct Ticket<T, E = StorageError> {
    on_disk: oneshot::Receiver<(Result<T, E>, Option<Confirmation>)>,
    /// An outcome that is on the disk, and waits for the bucket.
    held: Option<Box<(T, Confirmation)>>,
}

impl<T, E: From<StorageError>> Ticket<T, E> {
    /// The outcome, whether or not the bucket has confirmed it.
    pub(super) async fn on_disk(self) -> Result<T, E> {
        (self.on_disk.await)
            .map_or_else(|_sync_failed| Err(StorageError::Stopped.into()), |it| it.0)
    }
}

impl<T, E: From<StorageError>> Future for Ticket<T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut held = match self.held.take() {
            Some(held) => held,
            None => match ready!(Pin::new(&mut self.on_disk).poll(context)) {
                Ok((Ok(outcome), Some(confirmation))) => Box::new((outcome, confirmation)),
                Ok((outcome, _)) => return Poll::Ready(outcome),
                Err(_sync_failed) => return Poll::Ready(Err(StorageError::Stopped.into())),
            },
        };
        let Poll::Ready(confirmed) = Pin::new(&mut held.1).poll(context) else {
            self.held = Some(held);
            return Poll::Pending;
        };
        let confirmed = confirmed.unwrap_or(Err(StorageError::Stopped));
        Poll::Ready(confirmed.map(|()| held.0).map_err(E::from))
    }
}

pub struct Flusher {
    disk: Arc<Disk>,
    pool: Arc<Pool>,
    /// How long the rounds' syncs take.
    pub syncs: Latency,
}

pub struct WriteQueue {
    flusher: Arc<Flusher>,
    sync: Box<dyn Fn(Round) + Send + Sync>,
    confirmation: Arc<dyn Fn() -> Option<Confirmation> + Send + Sync>,
    state: Mutex<State>,
    /// Ends the linger.
    grown: Condvar,
}

/// Writes that wait for one sync. If it is dropped before its end, their tickets fail.
pub struct Round {
    queue: Arc<WriteQueue>,
    written: Vec<Completion>,
    is_durable: bool,
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    /// One of them expects to need no sync.
    has_unsynced_job: bool,
    linger: Linger,
    written: Vec<Completion>,
    writing_since: Option<Instant>,
    syncing_since: Option<Instant>,
    /// Since when it has been among the pool's ready queues.
    ready_since: Option<Instant>,
}

impl Flusher {
    pub fn new(disk: Arc<Disk>) -> Arc<Self> {
        Arc::new(Self {
            disk,
            pool: Arc::default(),
            syncs: Latency::default(),
        })
    }

    /// The queue of a log. `sync` makes a round durable and visible, and ends it on a flusher's thread.
    /// `confirmation` gives what else the log's writes so far must wait for. No round waits for that.
    pub fn queue(
        self: &Arc<Self>,
        sync: impl Fn(Round) + Send + Sync + 'static,
        confirmation: impl Fn() -> Option<Confirmation> + Send + Sync + 'static,
    ) -> Arc<WriteQueue> {
        Arc::new(WriteQueue {
            flusher: self.clone(),
            sync: Box::new(sync),
            confirmation: Arc::new(confirmation),
            state: Mutex::default(),
            grown: Condvar::new(),
        })
    }

    /// Lets the threads go as soon as they are idle.
    pub fn stop(&self) {
        self.pool.stop();
    }

    fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        if let Err(error) = self.pool.push(Box::new(work)) {
            (self.disk).stop(format!("no thread can be started for writes: {error}"));
        }
    }

    /// After a panic the broker stops, and the thread lives on to fail the tickets that are left.
    fn guarded<T: Default>(&self, work: &'static str, io: impl FnOnce() -> T) -> T {
        let guarded = || {
            let _fatal = self.disk.stop_on_panic(work);
            io()
        };
        catch_unwind(AssertUnwindSafe(guarded)).unwrap_or_default()
    }
}

impl WriteQueue {
    /// Queues a job that will write about `bytes`. It gives its outcome, and whether that must wait
    /// for a sync, as `expects_sync` says that it will.
    pub fn submit<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        bytes: usize,
        expects_sync: bool,
        job: impl FnOnce() -> (Result<T, E>, bool) + Send + 'static,
    ) -> Ticket<T, E> {
        let ((sender, on_disk), confirmation) = (oneshot::channel(), self.confirmation.clone());
        let job: Job = Box::new(move || {
            let (outcome, needs_sync) = job();
            let confirmation = outcome.is_ok().then(&*confirmation).flatten();
            let complete = move || drop(sender.send((outcome, confirmation)));
            if needs_sync {
                return Some(Box::new(complete));
            }
            complete();
            None
        });
        let mut state = self.state.lock();
        state.jobs.push(job);
        state.has_unsynced_job |= !expects_sync;
        if state.linger.add(bytes) {
            self.grown.notify_one();
        }
        self.offer(&mut state);
        Ticket {
            on_disk,
            held: None,
        }
    }

    /// Resolves once all that was queued before it is durable.
    pub fn barrier(self: &Arc<Self>) -> Ticket<()> {
        self.submit(0, true, || (Ok(()), true))
    }

    /// Runs `then` after a sync that begins after this call.
    pub fn after_sync(self: &Arc<Self>, then: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.written.push(Box::new(then));
        self.offer(&mut state);
    }

    /// How many writes wait for a sync to begin.
    #[cfg(test)]
    pub fn unsynced(&self) -> usize {
        self.state.lock().written.len()
    }

    /// How long it has waited for a thread, a write or a sync, if there is work at all.
    pub fn busy_for(&self) -> Option<Duration> {
        let state = self.state.lock();
        let since = [state.ready_since, state.writing_since, state.syncing_since];
        Some(since.into_iter().flatten().min()?.elapsed())
    }

    /// Puts the queue among the ready ones, if a thread could do something for it now.
    fn offer(self: &Arc<Self>, state: &mut State) {
        if state.ready_since.is_none() && (state.can_write() || state.can_sync()) {
            state.ready_since = Some(Instant::now());
            let queue = self.clone();
            self.flusher.spawn(move || queue.serve());
        }
    }

    /// One round.
    fn serve(self: Arc<Self>) {
        let (flusher, mut state) = (&self.flusher, self.state.lock());
        state.ready_since = None;
        if state.can_write() {
            state.writing_since = Some(Instant::now());
            if let Some(wait) = state.linger.wait().filter(|_| !state.is_eager()) {
                flusher
                    .pool
                    .waiting(|| self.grown.wait_for(&mut state, wait));
            }
            let is_large = state.linger.is_large();
            state.linger.begin_round();
            state.has_unsynced_job = false;
            let jobs = mem::take(&mut state.jobs).into_iter();
            let write = || {
                flusher
                    .disk
                    .timed(|| Vec::from_iter(jobs.filter_map(|job| job())))
            };
            let write = || flusher.guarded("a write", write);
            let written = MutexGuard::unlocked(&mut state, || match is_large {
                true => flusher.pool.waiting(write),
                false => write(),
            });
            state.written.extend(written);
            state.writing_since = None;
        }
        if !state.can_sync() {
            return self.offer(&mut state);
        }
        let round = Round {
            queue: self.clone(),
            written: mem::take(&mut state.written),
            is_durable: false,
        };
        state.syncing_since = Some(Instant::now());
        self.offer(&mut state);
        drop(state);
        flusher.guarded("a sync", || (self.sync)(round));
    }
}

impl Round {
    /// Other threads see to other logs during `sync`.
    pub fn end_after(self, sync: impl FnOnce() -> Result<(), StorageError>) {
        let flusher = &self.queue.flusher;
        flusher.disk.right_of_way.claim();
        let began = Instant::now();
        let synced = flusher.pool.waiting(sync);
        flusher.syncs.record(began.elapsed());
        self.end(synced);
    }

    /// The same, on another thread.
    pub fn end_apart(self, sync: impl FnOnce() -> Result<(), StorageError> + Send + 'static) {
        let (flusher, guard) = (self.queue.flusher.clone(), self.queue.flusher.clone());
        flusher.spawn(move || guard.guarded("a sync", || self.end_after(sync)));
    }

    pub fn end(mut self, synced: Result<(), StorageError>) {
        self.is_durable = synced.is_ok();
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        let took = state.syncing_since.map(|it| it.elapsed());
        state.linger.end_round(took.unwrap_or_default());
        let completions = self.written.drain(..).filter(|_| self.is_durable);
        MutexGuard::unlocked(&mut state, || completions.for_each(|complete| complete()));
        state.syncing_since = None;
        self.queue.offer(&mut state);
    }
}

impl State {
    fn is_eager(&self) -> bool {
        self.has_unsynced_job || self.linger.is_large()
    }

    fn can_write(&self) -> bool {
        !self.jobs.is_empty()
            && self.writing_since.is_none()
            && (self.syncing_since.is_none() || self.is_eager())
    }

    fn can_sync(&self) -> bool {
        !self.written.is_empty() && self.syncing_since.is_none()
    }
}
