//! Checking and repairing a stopped broker's directory: its files, then what they mean together.

use std::path::Path;
use std::sync::Arc;

use crate::clock::Clock;
use crate::fs::Fs;
use crate::store::StorageError;
use crate::store::offline::{Amendments, Loss, Offline, Verification};
use crate::{auth, catalog, group, txn};

/// A data directory that has been checked. It stays locked until this is dropped.
pub struct Examination {
    offline: Offline,
    amendments: Amendments,
}

impl Examination {
    /// Reads every byte of every log, and changes nothing.
    pub fn of(fs: Arc<dyn Fs>, clock: Clock, data_dir: &Path) -> Result<Self, StorageError> {
        let wall_ms = clock.wall_ms();
        let mut offline = Offline::read(fs, clock, data_dir)?;
        let mut amendments = Amendments::default();
        catalog::repair::plan(&mut offline, wall_ms, &mut amendments)?;
        group::repair::plan(&mut offline, wall_ms, &mut amendments);
        txn::repair::plan(&mut offline, wall_ms, &mut amendments)?;
        auth::acl::repair::plan(&mut offline, &mut amendments);
        Ok(Self {
            offline,
            amendments,
        })
    }

    pub fn found(&self) -> &Verification {
        &self.offline.found
    }

    /// With a bucket, the next checkpoint would put a repair's losses in the place of a sound copy.
    pub fn is_repairable(&self) -> bool {
        let problems = &self.found().problems;
        self.found().bucket.is_none() && problems.iter().all(|it| it.loss != Loss::Unrepairable)
    }

    /// Mends what was found, at the losses that it names.
    pub fn repair(self) -> Result<(), StorageError> {
        self.offline.repair(self.amendments)
    }
}
