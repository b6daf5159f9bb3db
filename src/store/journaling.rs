//! The background task that keeps the journal supplied with empty files, and its size bounded.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;

use super::env::Env;
use super::schedule::{Due, Lane, Priority};
use super::scheduler::Task;
use super::table::LogTable;
use crate::log::StorageError;

/// Meanwhile each log syncs its own segment, so nothing is lost but time.
const RETRY_MS: i64 = 10_000;

pub struct Journaling {
    env: Arc<Env>,
    logs: Arc<LogTable>,
    retry_ms: AtomicI64,
    /// Held while a file is made.
    growing: Mutex<()>,
}

impl Journaling {
    pub fn start(env: Arc<Env>, logs: Arc<LogTable>) -> Arc<Self> {
        let task = Arc::new(Self {
            env,
            logs,
            retry_ms: AtomicI64::new(i64::MIN),
            growing: Mutex::new(()),
        });
        (task.env.scheduler).add(task.env.journal_task, Arc::<Self>::downgrade(&task));
        task
    }

    /// The last act of a clean stop. It blocks.
    pub fn finish(&self) {
        let _growing = self.growing.lock();
        let _left_for_the_next_start = self.env.journal.close();
    }

    fn grow(&self) -> Result<(), StorageError> {
        let (env, _growing) = (&self.env, self.growing.lock());
        if env.is_stopping() {
            return Err(StorageError::Stopped);
        }
        env.journal.sweep()?;
        if !env.reserve.can_spare(env.config.journal_bytes.into()) {
            return Err(StorageError::DiskFull);
        }
        env.journal.grow(env.journal_file_bytes())
    }
}

impl Task for Journaling {
    fn due(&self, now_ms: i64) -> Due {
        let is_due = self.env.wants_journal_file.load(Ordering::Relaxed)
            && self.retry_ms.load(Ordering::Relaxed) <= now_ms;
        Due {
            ready: is_due.then_some((Lane::Upkeep, Priority::Deadline(now_ms))),
            recheck_ms: Some(self.retry_ms.load(Ordering::Relaxed)).filter(|&it| it > now_ms),
        }
    }

    fn run(&self, _: Lane) {
        let env = &self.env;
        if env.is_short_of_journal()
            && let Err(error) = self.grow()
        {
            tracing::debug!("the journal got no new file: {error}");
            (self.retry_ms).store(env.now_ms() + RETRY_MS, Ordering::Relaxed);
        }
        env.wants_journal_file.store(false, Ordering::Relaxed);
        for log in (env.journal.laggards().iter()).filter_map(|name| self.logs.named(name)) {
            env.scheduler.wake(log.handle.upkeep_task);
        }
    }
}
