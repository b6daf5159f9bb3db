//! What all logs share: the two seams, a bounded cache of descriptors, and the verdict that
//! nothing more may be written.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::error::{AtPath, StorageError};
use super::follower::Follower;
use super::right_of_way::RightOfWay;
use crate::clock::Clock;
use crate::fs::{File, Fs};

/// The storage environment of one broker.
pub struct Disk {
    pub fs: Arc<dyn Fs>,
    pub clock: Clock,
    pub right_of_way: RightOfWay,
    /// Both clocks at the start. Logs open later, and date what they find by these.
    pub started_wall_ms: i64,
    pub started_ms: i64,
    /// Oldest first. A file that was used since its last turn gets another.
    open: Mutex<VecDeque<Weak<CachedFile>>>,
    open_max: usize,
    /// When each write or sync under way began, on the liveness clock.
    under_way: Mutex<Vec<i64>>,
    follower: OnceLock<Arc<dyn Follower>>,
    failure: OnceLock<String>,
    on_failure: Box<dyn Fn() + Send + Sync>,
}

/// A file that the cache may close, and that opens again on its next use.
#[derive(Debug)]
pub struct CachedFile {
    pub path: PathBuf,
    file: Mutex<Option<Arc<dyn File>>>,
    used: AtomicBool,
}

impl CachedFile {
    pub fn new(path: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            path,
            file: Mutex::new(None),
            used: AtomicBool::new(false),
        })
    }

    /// The file, if it is open. The lock is never held through I/O.
    pub fn get(&self) -> Option<Arc<dyn File>> {
        self.used.store(true, Ordering::Relaxed);
        self.file.lock().clone()
    }

    pub(super) fn replace(&self, file: Option<Arc<dyn File>>) {
        let closed_unlocked = std::mem::replace(&mut *self.file.lock(), file);
        drop(closed_unlocked);
    }
}

impl Disk {
    pub fn new(
        fs: Arc<dyn Fs>,
        clock: Clock,
        open_max: usize,
        on_failure: impl Fn() + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            started_wall_ms: clock.wall_ms(),
            started_ms: clock.monotonic_ms(),
            right_of_way: RightOfWay::new(clock.clone()),
            fs,
            clock,
            open: Mutex::default(),
            open_max: open_max.max(1),
            under_way: Mutex::default(),
            follower: OnceLock::new(),
            failure: OnceLock::new(),
            on_failure: Box::new(on_failure),
        })
    }

    /// Call it before any log opens.
    pub fn follow(&self, follower: Arc<dyn Follower>) {
        self.follower.get_or_init(|| follower);
    }

    pub(super) fn follower(&self) -> Option<&dyn Follower> {
        self.follower.get().map(Arc::as_ref)
    }

    pub(super) fn open(&self, cached: &Arc<CachedFile>) -> Result<Arc<dyn File>, StorageError> {
        Ok(self.admit(cached, self.fs.open(&cached.path).at(&cached.path)?))
    }

    pub(super) fn create(&self, cached: &Arc<CachedFile>) -> Result<Arc<dyn File>, StorageError> {
        Ok(self.admit(cached, self.fs.create(&cached.path).at(&cached.path)?))
    }

    fn admit(&self, cached: &Arc<CachedFile>, file: Arc<dyn File>) -> Arc<dyn File> {
        cached.replace(Some(file.clone()));
        cached.used.store(false, Ordering::Relaxed);
        let mut open = self.open.lock();
        let mut second_chances = open.len();
        while open.len() >= self.open_max {
            let Some(oldest) = open.pop_front().and_then(|oldest| oldest.upgrade()) else {
                continue;
            };
            if second_chances > 0 && oldest.used.swap(false, Ordering::Relaxed) {
                second_chances -= 1;
                open.push_back(Arc::downgrade(&oldest));
            } else {
                oldest.replace(None);
            }
        }
        open.push_back(Arc::downgrade(cached));
        file
    }

    /// Runs `action`, and once more with the cache emptied if the process is out of descriptors.
    pub(super) fn with_descriptors<T>(
        &self,
        action: impl Fn() -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        match action() {
            Err(StorageError::OutOfDescriptors) => {
                let open = std::mem::take(&mut *self.open.lock());
                open.iter()
                    .filter_map(Weak::upgrade)
                    .for_each(|file| file.replace(None));
                action()
            }
            result => result,
        }
    }

    /// Syncs a directory. A failure stops the broker.
    pub fn sync_dir(&self, path: &Path) -> Result<(), StorageError> {
        self.or_stop(|| self.fs.sync_dir(path).at(path))
    }

    /// Runs a sync. After a failed one the kernel may drop the dirty pages, so that a retry
    /// falsely succeeds: the only safe course is to stop and recover. A sync that could not even
    /// open its file has lost nothing, and is tried again for as long as a client would wait.
    pub(super) fn or_stop(
        &self,
        sync: impl Fn() -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        self.check_running()?;
        let mut result = self.timed(|| self.with_descriptors(&sync));
        for _ in 0..DESCRIPTOR_RETRIES {
            if !matches!(result, Err(StorageError::OutOfDescriptors)) {
                break;
            }
            std::thread::sleep(DESCRIPTOR_RETRY_PAUSE);
            result = self.timed(|| self.with_descriptors(&sync));
        }
        result.inspect_err(|error| self.stop(format!("a sync failed: {error}")))
    }

    /// Runs `io` where [`Disk::stalled_ms`] can see it.
    pub fn timed<T>(&self, io: impl FnOnce() -> T) -> T {
        let began_ms = self.clock.liveness_ms();
        self.under_way.lock().push(began_ms);
        let result = io();
        let mut under_way = self.under_way.lock();
        if let Some(place) = under_way.iter().position(|&at_ms| at_ms == began_ms) {
            under_way.swap_remove(place);
        }
        result
    }

    /// How long the oldest write or sync that is under way has taken.
    pub fn stalled_ms(&self) -> i64 {
        let began_ms = self.under_way.lock().iter().copied().min();
        began_ms.map_or(0, |began_ms| self.clock.liveness_ms() - began_ms)
    }

    /// Refuses all further writes, and has the broker stop. The first reason stands.
    pub fn stop(&self, reason: String) {
        if self.failure.set(reason).is_ok() {
            (self.on_failure)();
        }
    }

    /// Stops the broker if a panic drops the result. Memory may then disagree with the disk, or
    /// work that clients wait for may never be done.
    pub fn stop_on_panic(&self, work: &'static str) -> PanicGuard<'_> {
        PanicGuard { disk: self, work }
    }

    /// Why nothing more may be written.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    pub(super) fn check_running(&self) -> Result<(), StorageError> {
        self.failure()
            .map_or(Ok(()), |_| Err(StorageError::Stopped))
    }
}

#[must_use]
pub struct PanicGuard<'a> {
    disk: &'a Disk,
    work: &'static str,
}

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let work = self.work;
            (self.disk).stop(format!("{work} panicked, which is a bug in lastword"));
        }
    }
}

const DESCRIPTOR_RETRIES: u32 = 6000;
const DESCRIPTOR_RETRY_PAUSE: std::time::Duration = std::time::Duration::from_millis(20);
