//! Checking, repairing and describing a data directory that no broker is using.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directory::{self, CATALOG_LOG, Lock, PartitionId};
use super::identity::{IDENTITY_NAME, Identity};
use super::ledger::Ledger;
use super::replica::claim;
use crate::batch::Entry;
use crate::clock::Clock;
use crate::format::segment::{FILTER_FILE, INDEX_FILE};
use crate::fs::{Fs, PatchedFs, Patches};
use crate::log::names::{self, FILTER_EXTENSION, INDEX_EXTENSION};
use crate::log::{AtPath, Disk, Journal, StorageError, files};
pub use crate::repair::{Loss, Problem};
use crate::repair::{VerifiedLog, rebuild};

const OPEN_FILES_MAX: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Verification {
    pub logs: u64,
    pub segments: u64,
    pub bytes: u64,
    /// The bucket that the directory belongs to, and how many segments are only there.
    pub bucket: Option<String>,
    pub remote_segments: u64,
    pub problems: Vec<Problem>,
    /// Logs that end in an unfinished write, and its length. The next start cuts it: that is no damage.
    pub torn_tails: Vec<(PathBuf, u64)>,
    /// The directories of the logs whose last writes the next start restores from the journal, and
    /// whether each exists.
    pub journaled: Vec<(PathBuf, bool)>,
    /// Damaged bytes that a repair or a recovery has kept.
    pub set_aside: Vec<PathBuf>,
    /// Why no broker starts, if an import is unfinished. That is no damage.
    pub unfinished_import: Option<String>,
    /// What else a repair would change, in sentences.
    pub consequences: Vec<String>,
}

/// A locked data directory, with every byte of its logs read.
pub struct Offline {
    disk: Arc<Disk>,
    journal: Journal,
    /// The files as they are once the journal is restored, which a start or a repair does first.
    restored: Arc<dyn Fs>,
    data_dir: PathBuf,
    _lock: Lock,
    /// `None` if it is damaged or missing.
    identity: Option<Identity>,
    /// By directory. An internal log that is missing has one too.
    logs: BTreeMap<PathBuf, VerifiedLog>,
    pub found: Verification,
}

/// What a repair does beside mending each log, so that what was lost causes no further loss.
#[derive(Default)]
pub struct Amendments {
    /// Partition directories that take another name.
    pub renames: Vec<(PathBuf, PartitionId)>,
    /// Records for the internal logs, by the log's name.
    pub records: BTreeMap<&'static str, Vec<Entry>>,
}

impl Offline {
    /// Changes nothing.
    pub fn read(fs: Arc<dyn Fs>, clock: Clock, data_dir: &Path) -> Result<Self, StorageError> {
        let disk = Disk::new(fs.clone(), clock.clone(), OPEN_FILES_MAX, || {});
        let (fs, mut found) = (&*fs, Verification::default());
        // Once before the lock too, so that what is not ours to check is refused untouched.
        read_identity(fs, data_dir, &mut Vec::new())?;
        let lock = directory::lock(fs, data_dir)?;
        let identity = read_identity(fs, data_dir, &mut found.problems)?;
        found.bucket = claim::bucket_of(fs, data_dir)?;
        match Ledger::read(fs, data_dir) {
            Ok(ledger) => found.unfinished_import = ledger.and_then(|it| it.unfinished()),
            Err(error) => (found.problems).push(Problem::from_damage(error, Loss::Import)?),
        }
        let journal = Journal::open(disk.clone(), data_dir)?;
        let mut patches = Patches::new();
        for dir in journal.logs().iter().map(|log| data_dir.join(log)) {
            patches.extend(journal.patches(&dir)?);
            found.journaled.push((dir.clone(), fs.list(&dir).is_ok()));
        }
        for damage in journal.damage() {
            (found.problems).push(Problem::from_damage(damage, Loss::RecentWrites)?);
        }
        let restored = Arc::new(PatchedFs {
            fs: disk.fs.clone(),
            patches,
        });
        let view = Disk::new(restored.clone(), clock, OPEN_FILES_MAX, || {});
        let mut logs = BTreeMap::new();
        for dir in log_dirs(fs, data_dir)? {
            let verified = VerifiedLog::of(&view, &dir, found.bucket.is_some())?;
            found.remote_segments += verified.remote_segments;
            found.logs += 1;
            logs.insert(dir, verified);
        }
        let names = fs.list(data_dir).at(data_dir)?;
        let listed = identity.iter().flat_map(|identity| &identity.internal_logs);
        for log in listed.map(String::as_str).chain([CATALOG_LOG]) {
            let dir = data_dir.join(directory::internal_dir_name(log));
            if logs.get(&dir).is_none_or(VerifiedLog::is_absent)
                && let Err(error) =
                    directory::check_not_lost(data_dir, log, identity.as_ref(), names.iter())
            {
                let problem = Problem::from_damage(error, Loss::Records(0..i64::MAX))?;
                logs.entry(dir).or_default().problems.push(problem);
            }
        }
        for (dir, verified) in &logs {
            let files = verified.segment_files(dir);
            found.segments += files.len() as u64;
            found.bytes += verified.bytes();
            found.problems.extend(verified.problems.iter().cloned());
            found.problems.extend(check_derived_files(fs, &files)?);
            found.set_aside.extend(names::damaged_files(fs, dir)?);
            (found.torn_tails)
                .extend((verified.torn_bytes > 0).then(|| (dir.clone(), verified.torn_bytes)));
        }
        Ok(Self {
            disk,
            journal,
            restored,
            data_dir: data_dir.to_owned(),
            _lock: lock,
            identity,
            logs,
            found,
        })
    }

    /// Each partition's directory, and what its name says.
    pub fn partitions(&self) -> impl Iterator<Item = (&Path, PartitionId)> {
        self.logs.keys().filter_map(|dir| {
            Some((
                dir.as_path(),
                PartitionId::parse(dir.file_name()?.to_str()?)?,
            ))
        })
    }

    /// The records of an internal log that a repair keeps, oldest first.
    pub fn records_of(&self, log: &str) -> Result<Vec<Entry>, StorageError> {
        let dir = self.internal_dir(log);
        (self.logs.get(&dir)).map_or(Ok(Vec::new()), |verified| {
            verified.entries(&*self.restored, &dir, 0)
        })
    }

    /// Those of them that no lost record can have replaced.
    pub fn records_after_losses_of(&self, log: &str) -> Result<Vec<Entry>, StorageError> {
        let dir = self.internal_dir(log);
        let verified = self.logs.get(&dir).filter(|_| !self.loses_recent_writes());
        verified.map_or(Ok(Vec::new()), |it| {
            it.entries(&*self.restored, &dir, it.losses_end())
        })
    }

    /// Whether any log may lack its last records.
    fn loses_recent_writes(&self) -> bool {
        (self.found.problems.iter()).any(|it| it.loss == Loss::RecentWrites)
    }

    /// Whether it is certain that a partition got no marker for the producer at or after that time.
    pub fn lacks_marker_since(&self, dir: &Path, producer_id: i64, wall_ms: i64) -> bool {
        self.logs[dir].lacks_marker_since(producer_id, wall_ms)
    }

    /// At most how many records a repair loses of an internal log, if that or the journal is damaged.
    pub fn records_lost_of(&self, log: &str) -> Option<u64> {
        let verified = self.logs.get(&self.internal_dir(log))?;
        // A segment's first write never relies on the journal.
        if self.loses_recent_writes() && verified.bytes() > 0 {
            return Some(u64::MAX);
        }
        let lost = |problem: &Problem| match &problem.loss {
            // Only the manifest could say that the log was empty.
            Loss::Bookkeeping if verified.bytes() == 0 => u64::MAX,
            Loss::Records(offsets) => (offsets.end - offsets.start).max(0).unsigned_abs(),
            _ => 0,
        };
        verified
            .problems
            .iter()
            .map(lost)
            .reduce(u64::saturating_add)
    }

    /// Mends all that was found, at the losses that it names. If it is cut short, it can be run again.
    pub fn repair(mut self, amendments: Amendments) -> Result<(), StorageError> {
        let (fs, data_dir) = (&*self.disk.fs, &self.data_dir);
        // What is repaired has the newest format, which an older release must not meet half way.
        if let Ok(Some((identity, true))) = Identity::read(fs, data_dir) {
            identity.create(fs, data_dir)?;
        }
        // The journal's entries name segments and directories that are about to change.
        (self.logs.keys()).try_for_each(|dir| self.journal.restore(dir))?;
        for dir in self.journal.logs().iter().map(|log| data_dir.join(log)) {
            self.journal.trim(&dir, |_| 0)?;
            self.journal.release(&dir);
        }
        self.journal.close()?;
        self.disk.sync_dir(data_dir)?;
        for problem in self
            .found
            .problems
            .iter()
            .filter(|it| matches!(it.loss, Loss::Nothing | Loss::Import))
        {
            fs.remove_file(&problem.file).at(&problem.file)?;
        }
        // A lost identity may have been that of a backup, and may have had any epoch until now.
        let is_lost = self.identity.is_none();
        let identity = (self.identity.take()).unwrap_or_else(|| Identity {
            is_behind: true,
            ..Identity::generate(None).in_next_epoch(self.disk.clock.wall_ms())
        });
        let absent = VerifiedLog::default();
        let mend = |dir: &Path, records: &[Entry]| {
            let verified = self.logs.get(dir).unwrap_or(&absent);
            rebuild(verified, &self.disk, dir, identity.leader_epoch, records)
        };
        let amended: BTreeMap<_, _> = (amendments.records.into_iter())
            .map(|(log, records)| (self.internal_dir(log), records))
            .collect();
        let catalog = self.internal_dir(CATALOG_LOG);
        // First, because a second attempt could not derive these once the other damage is mended.
        for (dir, records) in amended.iter().filter(|it| *it.0 != catalog) {
            mend(dir, records)?;
        }
        for (dir, verified) in &self.logs {
            if !verified.problems.is_empty() && !amended.contains_key(dir) {
                mend(dir, &[])?;
            }
        }
        // Before the catalog names them: it would take a directory that is not there for empty.
        for (dir, id) in amendments.renames {
            fs.rename(&dir, &data_dir.join(id.dir_name())).at(&dir)?;
        }
        self.disk.sync_dir(data_dir)?;
        if let Some(records) = amended.get(&catalog) {
            mend(&catalog, records)?;
        }
        // Last, for the same reason: any of the amendments may be due to them.
        self.journal.remove_damaged()?;
        if is_lost {
            identity.create(fs, data_dir)?;
        }
        Ok(())
    }

    pub fn internal_dir(&self, log: &str) -> PathBuf {
        self.data_dir.join(directory::internal_dir_name(log))
    }
}

/// The directories of the partitions and of the internal logs.
pub fn log_dirs(fs: &dyn Fs, data_dir: &Path) -> Result<Vec<PathBuf>, StorageError> {
    let names = fs.list(data_dir).at(data_dir)?;
    Ok(names
        .iter()
        .filter(|name| directory::is_log_dir(name))
        .map(|name| data_dir.join(name))
        .collect())
}

/// Every segment file in a log's directory, in offset order, with those that a crash left behind.
pub fn segment_files(fs: &dyn Fs, log_dir: &Path) -> Result<Vec<PathBuf>, StorageError> {
    let ids = names::segment_ids(&fs.list(log_dir).at(log_dir)?);
    Ok(ids.into_iter().map(|id| id.path_in(log_dir)).collect())
}

/// `None` if it is damaged or missing, which is then among the `problems`.
fn read_identity(
    fs: &dyn Fs,
    data_dir: &Path,
    problems: &mut Vec<Problem>,
) -> Result<Option<Identity>, StorageError> {
    let error = match Identity::read(fs, data_dir) {
        Ok(Some((identity, _))) => return Ok(Some(identity)),
        Ok(None) if log_dirs(fs, data_dir)?.is_empty() => {
            directory::unusable(data_dir, format!("it has no {IDENTITY_NAME} and no logs"))
        }
        Ok(None) => {
            StorageError::damaged_file(&data_dir.join(IDENTITY_NAME), "the file is missing")
        }
        Err(error) => error,
    };
    problems.push(Problem::from_damage(error, Loss::ClusterId)?);
    Ok(None)
}

fn check_derived_files(fs: &dyn Fs, segments: &[PathBuf]) -> Result<Vec<Problem>, StorageError> {
    let mut problems = Vec::new();
    for segment in segments {
        for (envelope, extension) in [
            (INDEX_FILE, INDEX_EXTENSION),
            (FILTER_FILE, FILTER_EXTENSION),
        ] {
            match files::read(fs, &segment.with_extension(extension), |it| {
                envelope.open(it).map(drop)
            }) {
                Err(error) if !error.is_not_found() => {
                    problems.push(Problem::from_damage(error, Loss::Nothing)?)
                }
                _ => {}
            }
        }
    }
    Ok(problems)
}
