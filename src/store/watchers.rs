//! The fetches that wait for a partition to grow.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// It must not block.
pub trait Watcher: Send + Sync {
    fn wake(&self);
}

impl Watcher for Notify {
    fn wake(&self) {
        self.notify_one();
    }
}

#[derive(Default)]
pub struct Watchers(Mutex<Vec<Arc<dyn Watcher>>>);

/// Wakes its watcher until it is dropped.
pub struct WatchGuard {
    watchers: Arc<Watchers>,
    watcher: Arc<dyn Watcher>,
}

impl Watchers {
    pub fn add(self: &Arc<Self>, watcher: Arc<dyn Watcher>) -> WatchGuard {
        self.0.lock().push(watcher.clone());
        WatchGuard {
            watchers: self.clone(),
            watcher,
        }
    }

    pub fn wake(&self) {
        self.0.lock().iter().for_each(|it| it.wake());
    }
}

impl Drop for WatchGuard {
    fn drop(&mut self) {
        let mut watchers = self.watchers.0.lock();
        if let Some(place) = watchers
            .iter()
            .position(|it| Arc::ptr_eq(it, &self.watcher))
        {
            watchers.swap_remove(place);
        }
    }
}
