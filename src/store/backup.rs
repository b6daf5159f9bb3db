//! Copying a running store as it stood at one moment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directory::{CATALOG_LOG, unusable};
use super::env::Env;
use super::handle::LogHandle;
use super::identity::Identity;
use super::table::LogTable;
use crate::fs;
use crate::log::{AtPath, Copied, Cut, StorageError, Wait, copy_files};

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

/// Appends pause only while each log's extent is noted, so the copy is what a crash at that moment
/// would have left. Its identity file comes last: an unfinished copy cannot be served.
pub fn backup(env: &Env, table: &LogTable, target: &Path) -> Result<BackupReport, StorageError> {
    let fs = &*env.disk.fs;
    if target.starts_with(&env.config.data_dir) {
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
    let handles = || Vec::from_iter(table.all().iter().map(|log| log.handle.clone()));
    loop {
        let logs = handles();
        let opened = Vec::from_iter(logs.iter().map(|log| log.log(Wait::Yes)));
        let no_appends = env.pause_appends();
        if (handles().iter().map(Arc::as_ptr)).eq(logs.iter().map(Arc::as_ptr)) {
            let sources = opened.into_iter().map(|log| log.map(Cut::of)).collect();
            drop(no_appends);
            return copy_all(env, table, &logs, sources, target);
        }
    }
}

fn copy_all(
    env: &Env,
    table: &LogTable,
    logs: &[Arc<LogHandle>],
    sources: Vec<Source<'_>>,
    target: &Path,
) -> Result<BackupReport, StorageError> {
    let fs = &*env.disk.fs;
    let copies = logs
        .iter()
        .zip(sources)
        .map(|(log, source)| copy(log, source, target));
    let mut copies = copies.collect::<Result<Vec<_>, _>>()?;
    let mut report = BackupReport::default();
    // Some of a deleted topic's files may have gone before they were copied. With the catalog as
    // it is now, the copy has none of the topic rather than a part.
    let deleted = logs.iter().filter(|log| log.check_present().is_err());
    let deleted = BTreeSet::from_iter(deleted.map(|log| log.id.topic_id));
    for (log, copied) in logs.iter().zip(&mut copies).filter(|_| !deleted.is_empty()) {
        let is_catalog = log.is_internal() && *log.id.topic == *CATALOG_LOG;
        if is_catalog || deleted.contains(&log.id.topic_id) {
            let old = within(target, &log.dir);
            fs::remove_dir_all(fs, &old).at(&old)?;
            let again = is_catalog.then(|| copy(log, log.log(Wait::Yes).map(Cut::of), target));
            *copied = again.transpose()?.flatten();
            (report.deleted_topics).extend((!is_catalog).then(|| log.id.topic.to_string()));
        }
    }
    let internal = (logs.iter().zip(&copies)).filter(|(log, it)| log.is_internal() && it.is_some());
    let identity = Identity {
        internal_logs: internal.map(|(log, _)| log.id.topic.to_string()).collect(),
        is_behind: true,
        ..env.identity.lock().clone()
    };
    for (dir, _) in table.unclaimed() {
        copies.push(Some(copy_files(&env.journal, &dir, &within(target, &dir))?));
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

fn copy(
    log: &LogHandle,
    source: Source<'_>,
    target: &Path,
) -> Result<Option<Copied>, StorageError> {
    let target = within(target, &log.dir);
    let copied = match source {
        Ok(cut) => cut.copy_to(&target)?,
        Err(StorageError::Removed) => None,
        Err(StorageError::Stopped) => return Err(StorageError::Stopped),
        Err(error) => Some(Copied {
            damage: Some(error),
            ..copy_files(&log.env.journal, &log.dir, &target)?
        }),
    };
    if let Some(error) = copied.as_ref().and_then(|copied| copied.damage.as_ref())
        && log.check_present().is_ok()
    {
        log.note(error);
    }
    Ok(copied)
}

/// Where a log's directory goes in the backup.
fn within(target: &Path, dir: &Path) -> PathBuf {
    target.join(dir.file_name().expect("a log's directory has a name"))
}
