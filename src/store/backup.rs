//! Copying a running store as it stood at one moment.

use std::path::Path;

use super::Store;
use super::directory::unusable;
use crate::fs;
use crate::log::{AtPath, StorageError};

#[derive(Clone, Copy, Debug, Default)]
pub struct BackupReport {
    /// Partitions and internal logs that hold data.
    pub logs: u64,
    pub bytes: u64,
}

impl Store {
    /// Copies every log into `target`, which must be new or empty. It blocks until the copy is synced.
    ///
    /// Appends pause only while each log's extent is noted, so the copy is what a crash at that
    /// moment would have left. Its identity file comes last: an unfinished copy cannot be served.
    pub fn backup(&self, target: &Path) -> Result<BackupReport, StorageError> {
        let fs = &**self.fs();
        if target.starts_with(self.data_dir()) {
            return Err(unusable(
                target,
                "a backup cannot be inside the data directory",
            ));
        }
        fs::create_dir_all(fs, target).at(target)?;
        if fs
            .list(target)
            .at(target)?
            .iter()
            .any(|name| name != "lost+found")
        {
            return Err(unusable(
                target,
                "it is not empty, and a backup overwrites nothing",
            ));
        }
        loop {
            let partitions = self.logs();
            let holds = partitions
                .iter()
                .map(|partition| Ok(partition.open_log()?.hold()));
            let holds = match holds.collect::<Result<Vec<_>, StorageError>>() {
                Err(StorageError::Removed) => continue,
                holds => holds?,
            };
            let gate = self.shared.append_gate.write();
            let same_logs = self
                .logs()
                .iter()
                .map(|partition| &partition.dir)
                .eq(partitions.iter().map(|partition| &partition.dir));
            if !same_logs {
                continue;
            }
            let cuts: Vec<_> = holds.into_iter().map(|hold| hold.cut()).collect();
            drop(gate);

            let mut report = BackupReport::default();
            for (cut, partition) in cuts.into_iter().zip(&partitions) {
                let name = partition
                    .dir
                    .file_name()
                    .expect("a log's directory has a name");
                let copied = cut
                    .copy_to(&target.join(name))
                    .or_else(|error| partition.check_active().and(Err(error)))?;
                report.logs += u64::from(copied.is_some());
                report.bytes += copied.unwrap_or(0);
            }
            fs.sync_dir(target).at(target)?;
            self.identity.write(fs, target)?;
            return Ok(report);
        }
    }
}
