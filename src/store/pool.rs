//! The flusher's threads.
//!
//! Most of their work is short: a small write to the page cache. One thread gets through that
//! faster than several that take turns at the cores. So a second joins in only while the others
//! wait for the disk, or once some work has waited too long.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// More than this gained nothing on 100 files.
const THREADS_MAX: usize = 16;
const IDLE_TIME: Duration = Duration::from_secs(30);
/// Short work that stalls holds up the rest for this long.
const PATIENCE: Duration = Duration::from_millis(1);

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Pool {
    /// It is never held through work.
    state: Mutex<State>,
    idle: Condvar,
    standby: Condvar,
}

#[derive(Default)]
struct State {
    ready: VecDeque<(Instant, Work)>,
    threads: usize,
    /// Threads that are at work, and have not said that they will wait.
    busy: usize,
    /// A thread has been woken or started, and has yet to look at `ready`.
    is_thread_coming: bool,
    /// A thread watches that the busy ones keep up.
    has_standby: bool,
    is_stopped: bool,
}

impl Pool {
    /// It fails if there is no thread, and none can be started.
    pub fn push(self: &Arc<Self>, work: Work) -> io::Result<()> {
        let mut state = self.state.lock();
        state.ready.push_back((Instant::now(), work));
        self.call_thread(&mut state)
    }

    /// Runs a part of some work that takes long, while other threads see to the rest.
    pub fn waiting<T>(self: &Arc<Self>, wait: impl FnOnce() -> T) -> T {
        let mut state = self.state.lock();
        state.busy -= 1;
        let _this_thread_remains = self.call_thread(&mut state);
        let done = MutexGuard::unlocked(&mut state, || catch_unwind(AssertUnwindSafe(wait)));
        state.busy += 1;
        drop(state);
        done.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Lets the threads go as soon as they are idle.
    pub fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.idle.notify_all();
    }

    fn call_thread(self: &Arc<Self>, state: &mut State) -> io::Result<()> {
        if state.ready.is_empty() || state.is_thread_coming {
            return Ok(());
        }
        if state.has_standby {
            state.is_thread_coming = state.busy == 0 && self.standby.notify_one();
            return Ok(());
        }
        state.is_thread_coming = self.idle.notify_one();
        if state.is_thread_coming || state.threads == THREADS_MAX {
            return Ok(());
        }
        let (pool, thread) = (self.clone(), std::thread::Builder::new());
        match thread.name("flusher".into()).spawn(move || pool.run()) {
            Ok(_) => (state.threads, state.is_thread_coming) = (state.threads + 1, true),
            Err(error) if state.threads == 0 => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    fn run(self: Arc<Self>) {
        let (mut state, mut has_idled) = (self.state.lock(), false);
        state.is_thread_coming = false;
        loop {
            let is_unattended = state.busy == 0;
            let may_take = |it: &mut (Instant, _)| is_unattended || it.0.elapsed() >= PATIENCE;
            if let Some((_, work)) = state.ready.pop_front_if(may_take) {
                (state.busy, has_idled) = (state.busy + 1, false);
                let _this_thread_remains = self.call_thread(&mut state);
                MutexGuard::unlocked(&mut state, work);
                state.busy -= 1;
                continue;
            }
            if !state.ready.is_empty() && !state.has_standby {
                state.has_standby = true;
                self.standby.wait_for(&mut state, PATIENCE);
                state.has_standby = false;
            } else if state.is_stopped || has_idled {
                break;
            } else {
                has_idled = self.idle.wait_for(&mut state, IDLE_TIME).timed_out();
            }
            state.is_thread_coming = false;
        }
        state.threads -= 1;
    }
}
