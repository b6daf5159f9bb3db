//! The fetches that wait for a partition to grow.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Watchers(Mutex<Vec<Arc<Notify>>>);

/// Wakes its watcher until it is dropped.
pub struct WatchGuard {
    watchers: Arc<Watchers>,
    watcher: Arc<Notify>,
}

impl Watchers {
    pub fn add(self: &Arc<Self>, watcher: &Arc<Notify>) -> WatchGuard {
        self.0.lock().push(watcher.clone());
        WatchGuard {
            watchers: self.clone(),
            watcher: watcher.clone(),
        }
    }

    pub fn wake(&self) {
        self.0.lock().iter().for_each(|it| it.notify_one());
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
