//! Keeps clients' writes from filling the disk, so that cleaning and deletion can still make room.
//!
//! Writes stop short of a reserve. Other programs do not, so a small ballast file is given up when
//! the disk does fill: enough to delete a topic, apply retention or commit an offset.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::Mutex;

use crate::fs::{Fs, Space};
use crate::log::StorageError;

/// A pass needs room for the segments that it has written and not yet committed.
const RESERVE_BYTES_MAX: u64 = 160 * 1024 * 1024;
/// The file system is asked again after this many bytes, since others write to it too.
const CREDIT_BYTES_MAX: u64 = 4 * 1024 * 1024;

/// What only makes the broker faster takes no more than this share of the clients' room.
const SPARED_SHARE: u64 = 4;

pub const BALLAST_NAME: &str = "lastword.ballast";
const BALLAST_BYTES: usize = 128 * 1024;

pub struct DiskReserve {
    fs: Arc<dyn Fs>,
    dir: PathBuf,
    reserve_bytes: Option<u64>,
    /// What may be written before the next look.
    credit_bytes: AtomicI64,
    /// The last thing learned was that there is no room.
    refusing: AtomicBool,
    /// What the file system said last.
    space: Mutex<Option<Space>>,
}

#[derive(Clone, Copy, Debug)]
pub struct DiskUsage {
    /// `None` if the file system will not say.
    pub space: Option<Space>,
    /// Clients' writes are being refused for lack of room.
    pub is_full: bool,
}

impl DiskReserve {
    pub fn new(fs: Arc<dyn Fs>, dir: PathBuf, reserve_bytes: Option<u64>) -> Self {
        let reserve = Self {
            fs,
            dir,
            reserve_bytes,
            credit_bytes: AtomicI64::new(0),
            refusing: AtomicBool::new(false),
            space: Mutex::new(None),
        };
        reserve.take_on_ballast();
        reserve
    }

    /// Admits a write. One that only deletes may use half of the reserve, as it is a way out.
    pub fn claim(&self, bytes: usize, only_deletes: bool) -> Result<(), StorageError> {
        let bytes = bytes as u64;
        if self.credit_bytes.fetch_sub(bytes as i64, Ordering::Relaxed) >= bytes as i64 {
            return Ok(());
        }
        let (available, reserve) = self.bounds(self.look());
        let spare = available.checked_sub(reserve + bytes);
        self.credit_bytes.store(
            spare.map_or(0, |spare| (spare / 2).min(CREDIT_BYTES_MAX)) as i64,
            Ordering::Relaxed,
        );
        self.set_refusing(spare.is_none());
        if spare.is_some() || (only_deletes && available >= reserve / 2 + bytes) {
            Ok(())
        } else {
            Err(StorageError::DiskFull)
        }
    }

    /// Whether the broker may take this much for its own speed. It asks the file system.
    pub fn can_spare(&self, bytes: u64) -> bool {
        let (available, reserve) = self.bounds(self.look());
        available.saturating_sub(reserve) / SPARED_SHARE >= bytes
    }

    /// Takes note of a write that the file system refused.
    pub fn ran_out(&self) {
        self.credit_bytes.store(0, Ordering::Relaxed);
        self.set_refusing(true);
        let _already_given_up = self.fs.remove_file(&self.dir.join(BALLAST_NAME));
    }

    fn take_on_ballast(&self) {
        let path = self.dir.join(BALLAST_NAME);
        if self.fs.open(&path).is_err() && !self.is_full() {
            // Random, so that a compressing file system has to store it.
            let mut bytes = vec![0; BALLAST_BYTES];
            let _zeros_will_do = getrandom::fill(&mut bytes);
            let _best_effort = self
                .fs
                .create(&path)
                .and_then(|file| file.write_at(&[&bytes], 0));
        }
    }

    /// It asks the file system.
    pub fn is_full(&self) -> bool {
        self.look();
        self.last_usage().is_full
    }

    /// It does no I/O.
    pub fn last_usage(&self) -> DiskUsage {
        let space = *self.space.lock();
        let (available, reserve) = self.bounds(space);
        // The write that was refused may have left a little above the reserve.
        let margin = match self.refusing.load(Ordering::Relaxed) {
            true => (reserve / 8).min(CREDIT_BYTES_MAX),
            false => 0,
        };
        DiskUsage {
            space,
            is_full: available <= reserve + margin,
        }
    }

    pub fn look(&self) -> Option<Space> {
        // Some network and FUSE file systems give zeros for what they do not know.
        let space = (self.fs.space(&self.dir).ok()).filter(|it| it.total_bytes > 0);
        *self.space.lock() = space;
        space
    }

    /// The free bytes and the reserve. If the file system will not say, the write finds out.
    fn bounds(&self, space: Option<Space>) -> (u64, u64) {
        space.map_or((u64::MAX, 0), |space| {
            let automatic = (space.total_bytes / 4).min(RESERVE_BYTES_MAX);
            (
                space.available_bytes,
                self.reserve_bytes.unwrap_or(automatic),
            )
        })
    }

    fn set_refusing(&self, refusing: bool) {
        match (self.refusing.swap(refusing, Ordering::Relaxed), refusing) {
            (false, true) => tracing::error!(
                "the disk of {} is full, or down to log.disk.reserve.bytes: writes are refused until there is room",
                self.dir.display()
            ),
            (true, false) => {
                tracing::info!("the disk has room again");
                self.take_on_ballast();
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fs::sim::SimFs;

    #[test]
    fn a_file_system_that_reports_no_size_is_not_full() {
        for (capacity, is_full) in [(0, false), (1, true)] {
            let fs = SimFs::new(0);
            fs.set_capacity(Some(capacity));
            let reserve = DiskReserve::new(Arc::new(fs), "/".into(), Some(1000));
            assert_eq!(reserve.claim(100, false).is_err(), is_full);
            assert_eq!(reserve.is_full(), is_full);
        }
    }
}
