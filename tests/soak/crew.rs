//! The threads that load the broker, each repeating one step.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{RwLock, RwLockWriteGuard};

use crate::support::{PATIENCE, wait_until};

/// Between steps. It keeps the load light, and the logs short enough to check after every kill.
const BREATH: Duration = Duration::from_millis(10);

#[derive(Default)]
struct Shared {
    /// Writers hold it for reading during a step.
    gate: RwLock<()>,
    stopped: AtomicBool,
}

#[derive(Default)]
pub struct Crew {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    /// What must move between two kills, and its name.
    progress: Vec<(String, Arc<AtomicUsize>)>,
}

impl Crew {
    /// A counter that [`Crew::wait_for_progress`] watches.
    pub fn counter(&mut self, name: &str) -> Arc<AtomicUsize> {
        let counter = Arc::<AtomicUsize>::default();
        self.progress.push((name.to_owned(), counter.clone()));
        counter
    }

    pub fn add_reader(&mut self, mut step: impl FnMut() + Send + 'static) {
        let shared = self.shared.clone();
        self.threads.push(thread::spawn(move || {
            while !shared.stopped.load(SeqCst) {
                step();
                thread::sleep(BREATH);
            }
        }));
    }

    /// A writer's step returns only once its outcome is known, however often the broker dies.
    pub fn add_writer(&mut self, name: &str, mut step: impl FnMut() + Send + 'static) {
        let (shared, steps) = (self.shared.clone(), self.counter(name));
        self.add_reader(move || {
            let _working = shared.gate.read();
            step();
            steps.fetch_add(1, SeqCst);
        });
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.progress.iter().map(|(name, _)| name.as_str())
    }

    /// Waits until everyone has got somewhere with the broker that is running now, and says how long
    /// each of [`Crew::names`] took.
    pub fn wait_for_progress(&self) -> Vec<Duration> {
        let start = Instant::now();
        let wait = |name: &str, steps: &AtomicUsize| {
            // The first step to end may have had its answer from the broker before.
            let goal = steps.load(SeqCst) + 2;
            wait_until(&format!("{name} to get on"), || {
                assert!(
                    !self.threads.iter().any(JoinHandle::is_finished),
                    "a client failed"
                );
                steps.load(SeqCst) >= goal
            });
            start.elapsed()
        };
        thread::scope(|scope| {
            let waits: Vec<_> = (self.progress.iter())
                .map(|(name, steps)| scope.spawn(|| wait(name, steps)))
                .collect();
            waits.into_iter().map(|it| it.join().unwrap()).collect()
        })
    }

    /// Holds the writers between steps, so that their histories say exactly what the topics hold.
    pub fn pause(&self) -> RwLockWriteGuard<'_, ()> {
        self.shared
            .gate
            .try_write_for(PATIENCE)
            .expect("a writer is stuck")
    }

    pub fn stop(&self) {
        self.shared.stopped.store(true, SeqCst);
    }

    pub fn join(&mut self) {
        self.threads
            .drain(..)
            .for_each(|thread| thread.join().unwrap());
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.stop();
    }
}
