//! Runs the store's background tasks as the [`Schedule`] says, on the blocking pool.
//!
//! Nothing polls. A task is asked what it has to do when it is woken, and when its timer comes.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::schedule::{Due, Lane, Schedule, TaskId};
use crate::log::Disk;

/// The timer wheel holds about two years. Waking early costs nothing.
const SLEEP_MS_MAX: i64 = 24 * 3_600_000;

pub trait Task: Send + Sync {
    /// It runs on a worker, so it does no I/O and waits for none.
    fn due(&self, now_ms: i64) -> Due;
    /// Does what is due, which may be nothing by now.
    fn run(&self, lane: Lane);
}

pub struct Scheduler {
    disk: Arc<Disk>,
    /// No other lock is taken under it, so a task may be woken from anywhere.
    state: Mutex<State>,
    /// Held while tasks are asked, so that an older answer never replaces a newer one.
    asking: tokio::sync::Mutex<()>,
    woken: Notify,
    finished: Notify,
    ids: AtomicU64,
}

struct State {
    schedule: Schedule,
    tasks: HashMap<TaskId, Weak<dyn Task>>,
    /// Those that must be asked again.
    stale: BTreeSet<TaskId>,
}

/// A task that has been started. It is finished when this is dropped.
struct Started {
    scheduler: Arc<Scheduler>,
    task: Option<Arc<dyn Task>>,
    id: TaskId,
    lane: Lane,
}

impl Scheduler {
    pub fn new(disk: Arc<Disk>, large_slots: usize) -> Arc<Self> {
        let state = State {
            schedule: Schedule::new(large_slots),
            tasks: HashMap::new(),
            stale: BTreeSet::new(),
        };
        Arc::new(Self {
            disk,
            state: Mutex::new(state),
            asking: tokio::sync::Mutex::new(()),
            woken: Notify::new(),
            finished: Notify::new(),
            ids: AtomicU64::new(0),
        })
    }

    pub fn new_id(&self) -> TaskId {
        TaskId(self.ids.fetch_add(1, Ordering::Relaxed))
    }

    pub fn add(&self, id: TaskId, task: Weak<dyn Task>) {
        self.state.lock().tasks.insert(id, task);
        self.wake(id);
    }

    pub fn remove(&self, id: TaskId) {
        self.state.lock().tasks.remove(&id);
        self.wake(id);
    }

    /// Has a task asked again what it has to do.
    pub fn wake(&self, id: TaskId) {
        self.state.lock().stale.insert(id);
        self.woken.notify_one();
    }

    pub fn wake_all(&self) {
        let state = &mut *self.state.lock();
        state.stale.extend(state.tasks.keys());
        self.woken.notify_one();
    }

    pub fn is_paused(&self, id: TaskId) -> bool {
        self.state.lock().schedule.is_paused(id)
    }

    /// Starts each task when its turn comes. It never returns.
    pub async fn run(self: &Arc<Self>) {
        loop {
            while let Some(started) = self.next().await {
                tokio::task::spawn_blocking(|| started.run());
            }
            let timer_ms = self.state.lock().schedule.next_timer().unwrap_or(i64::MAX);
            let wait_ms = timer_ms.saturating_sub(self.disk.clock.monotonic_ms());
            let wait = Duration::from_millis(wait_ms.clamp(0, SLEEP_MS_MAX).unsigned_abs());
            let _woken_or_due = tokio::time::timeout(wait, self.woken.notified()).await;
        }
    }

    /// Runs tasks, one at a time, until none is due and none is running.
    pub async fn drain(self: &Arc<Self>) {
        loop {
            let finished = self.finished.notified();
            if let Some(started) = self.next().await {
                // A panic has stopped the broker, which says so.
                let _ended = tokio::task::spawn_blocking(|| started.run()).await;
                continue;
            }
            let (is_idle, is_current) = {
                let state = self.state.lock();
                (state.schedule.is_idle(), state.stale.is_empty())
            };
            match (is_idle, is_current) {
                (true, true) => return,
                (false, true) => finished.await,
                (_, false) => {}
            }
        }
    }

    async fn next(self: &Arc<Self>) -> Option<Started> {
        let _asking = self.asking.lock().await;
        let stale = {
            let (state, now_ms) = (&mut *self.state.lock(), self.disk.clock.monotonic_ms());
            (state.stale).extend(std::iter::from_fn(|| state.schedule.expire(now_ms)));
            Vec::from_iter(state.stale.iter().copied())
        };
        for id in stale {
            tokio::task::coop::consume_budget().await;
            self.state.lock().stale.remove(&id);
            let ask = |task: Arc<dyn Task>| task.due(self.disk.clock.monotonic_ms());
            let due = self
                .task(id)
                .filter(|_| self.disk.failure().is_none())
                .map(ask);
            (self.state.lock().schedule).update(id, due.unwrap_or_default());
        }
        let (id, lane) = self.state.lock().schedule.start()?;
        Some(Started {
            scheduler: self.clone(),
            task: self.task(id),
            id,
            lane,
        })
    }

    fn task(&self, id: TaskId) -> Option<Arc<dyn Task>> {
        self.state.lock().tasks.get(&id)?.upgrade()
    }
}

impl Started {
    fn run(self) {
        let _fatal = (self.scheduler.disk).stop_on_panic("a partition's background work");
        self.task.iter().for_each(|task| task.run(self.lane));
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let mut state = self.scheduler.state.lock();
        state.schedule.finish(self.id);
        state.stale.insert(self.id);
        drop(state);
        self.scheduler.woken.notify_one();
        self.scheduler.finished.notify_waiters();
    }
}
