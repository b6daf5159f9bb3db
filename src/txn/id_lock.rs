//! A lock for each transactional id, which exists only while it is held or awaited.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

#[derive(Default)]
pub struct IdLocks(Mutex<HashMap<Arc<str>, Waiting>>);

#[derive(Default)]
struct Waiting {
    queue: Arc<Queue<()>>,
    /// The holder included.
    count: usize,
}

/// The sole right to change one id, kept across waits for the disk.
pub struct IdLock<'a> {
    locks: &'a IdLocks,
    id: Arc<str>,
    held: Option<OwnedMutexGuard<()>>,
}

impl IdLocks {
    pub async fn take(&self, id: &str) -> IdLock<'_> {
        // Made before the wait, so that a caller who gives up is still counted out.
        let mut lock = IdLock {
            locks: self,
            id: id.into(),
            held: None,
        };
        let queue = {
            let mut all = self.0.lock();
            let waiting = all.entry(lock.id.clone()).or_default();
            waiting.count += 1;
            waiting.queue.clone()
        };
        lock.held = Some(queue.lock_owned().await);
        lock
    }
}

impl IdLock<'_> {
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl Drop for IdLock<'_> {
    fn drop(&mut self) {
        let mut all = self.locks.0.lock();
        let waiting = all.get_mut(&self.id).expect("every lock is counted");
        waiting.count -= 1;
        if waiting.count == 0 {
            all.remove(&self.id);
        }
    }
}
