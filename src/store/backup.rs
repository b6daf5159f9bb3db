//! Copying a running store as it stood at one moment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Store;
use super::directory::{CATALOG_LOG, unusable};
use super::identity::Identity;
use super::partition::Partition;
use crate::fs;
use crate::log::{AtPath, Copied, Cut, Hold, StorageError, copy_files};

#[derive(Clone, Debug, Default)]
pub struct BackupReport {
    /// Partitions and internal logs that hold data.
    pub logs: u64,
    pub bytes: u64,
    /// What could not be read. The copy has the same damage.
    pub damage: Vec<StorageError>,
    /// Topics that were deleted while it ran, and that the copy does not have.
    pub deleted_topics: BTreeSet<String>,
}

/// A log at the backup's moment, or why it cannot be opened.
type Source<'a> = Result<Cut<'a>, StorageError>;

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
            let logs = self.logs();
            if let Some(sources) = self.cut(&logs) {
                return self.copy(&logs, sources, target);
            }
        }
    }

    /// `None` if these are no longer the store's logs.
    fn cut<'a>(&self, logs: &'a [Arc<Partition>]) -> Option<Vec<Source<'a>>> {
        let holds = Vec::from_iter(logs.iter().map(|log| Ok(log.open_log()?.hold())));
        let _no_appends = self.shared.append_gate.write();
        let is_same = (self.logs().iter().map(Arc::as_ptr)).eq(logs.iter().map(Arc::as_ptr));
        let cut = |hold: Result<_, _>| hold.map(Hold::cut);
        is_same.then(|| holds.into_iter().map(cut).collect())
    }

    fn copy(
        &self,
        logs: &[Arc<Partition>],
        sources: Vec<Source<'_>>,
        target: &Path,
    ) -> Result<BackupReport, StorageError> {
        let fs = &**self.fs();
        let mut copies = Vec::new();
        for (log, source) in logs.iter().zip(sources) {
            copies.push(log.copy(source, target)?);
        }
        let mut report = BackupReport::default();
        // Some of a deleted topic's files may have gone before they were copied. With the catalog
        // as it is now, the copy has none of the topic rather than a part.
        let deleted = logs.iter().filter(|log| log.check_present().is_err());
        let deleted = BTreeSet::from_iter(deleted.map(|log| log.id().topic_id));
        let is_deleted = |log: &Arc<Partition>| deleted.contains(&log.id().topic_id);
        let is_catalog =
            |log: &Arc<Partition>| log.is_internal() && *log.id().topic == *CATALOG_LOG;
        if !deleted.is_empty()
            && let Some(place) = logs.iter().position(is_catalog)
        {
            let (catalog, source) = (&logs[place], logs[place].open_log()?.hold().cut());
            catalog.remove_copy(target)?;
            copies[place] = catalog.copy(Ok(source), target)?;
            for (log, copy) in logs
                .iter()
                .zip(&mut copies)
                .filter(|(log, _)| is_deleted(log))
            {
                log.remove_copy(target)?;
                *copy = None;
                report.deleted_topics.insert(log.id().topic.to_string());
            }
        }
        let copied = logs
            .iter()
            .zip(&copies)
            .filter(|(log, copy)| log.is_internal() && copy.is_some());
        let identity = Identity {
            internal_logs: copied.map(|(log, _)| log.id().topic.to_string()).collect(),
            ..self.shared.identity.lock().clone()
        };
        for (dir, _) in self.unclaimed() {
            copies.push(Some(copy_files(fs, &dir, &within(target, &dir))?));
        }
        for copied in copies.into_iter().flatten() {
            report.logs += 1;
            report.bytes += copied.bytes;
            report.damage.extend(copied.damage);
        }
        fs.sync_dir(target).at(target)?;
        identity.create(fs, target)?;
        Ok(report)
    }
}

impl Partition {
    fn copy(&self, source: Source<'_>, target: &Path) -> Result<Option<Copied>, StorageError> {
        let target = within(target, &self.dir);
        let copied = match source {
            Ok(cut) => cut.copy_to(&target)?,
            Err(StorageError::Removed) => None,
            Err(StorageError::Stopped) => return Err(StorageError::Stopped),
            Err(error) => Some(Copied {
                damage: Some(error),
                ..copy_files(&*self.shared.disk.fs, &self.dir, &target)?
            }),
        };
        if let Some(error) = copied.as_ref().and_then(|copied| copied.damage.as_ref())
            && self.check_present().is_ok()
        {
            self.note(error);
        }
        Ok(copied)
    }

    fn remove_copy(&self, target: &Path) -> Result<(), StorageError> {
        let copy = within(target, &self.dir);
        fs::remove_dir_all(&*self.shared.disk.fs, &copy).at(&copy)
    }
}

/// Where a log's directory goes in the backup.
fn within(target: &Path, dir: &Path) -> PathBuf {
    target.join(dir.file_name().expect("a log's directory has a name"))
}
