//! The threads that copy partitions.

use std::collections::BTreeMap;
use std::thread;

use parking_lot::Mutex;

use super::fault::{Fault, apart};
use super::partition::{Copied, Copier, Job};

/// Each waits in turn for the source and for the disk, so there are more than there are cores.
const THREADS: usize = 8;

/// Gives each job's copy or refusal, in their order. After a failure no more are begun.
pub fn run<'a>(
    jobs: Vec<Job>,
    copier: impl Fn() -> Copier<'a>,
) -> Result<Vec<Result<Copied, String>>, Fault> {
    let jobs = &Mutex::new(jobs.into_iter().enumerate());
    let outcomes = Mutex::new(BTreeMap::new());
    let next_job = || jobs.lock().next();
    thread::scope(|scope| {
        for _ in 0..THREADS {
            let (mut copier, outcomes) = (copier(), &outcomes);
            scope.spawn(move || {
                while let Some((place, job)) = next_job() {
                    let outcome = apart(copier.run(job));
                    if outcome.is_err() {
                        jobs.lock().by_ref().for_each(drop);
                    }
                    outcomes.lock().insert(place, outcome);
                }
            });
        }
    });
    outcomes.into_inner().into_values().collect()
}
