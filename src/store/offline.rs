//! Checking, repairing and describing a data directory that no broker is using.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::directory::{self, CATALOG_LOG, Lock, PartitionId};
use super::identity::{IDENTITY_NAME, Identity};
use crate::batch::Entry;
use crate::cleaner::FILTER_FILE;
use crate::clock::Clock;
use crate::fs::Fs;
use crate::log::names::{self, FILTER_EXTENSION, INDEX_EXTENSION, SegmentId};
use crate::log::{AtPath, Audit, Disk, INDEX_FILE, StorageError, segment_ids};
pub use crate::log::{Loss, Manifest, Problem};

const OPEN_FILES_MAX: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Verification {
    pub logs: u64,
    pub segments: u64,
    pub bytes: u64,
    pub problems: Vec<Problem>,
    /// Logs that end in an unfinished write, and its length. The next start cuts it: that is no damage.
    pub torn_tails: Vec<(PathBuf, u64)>,
    /// Damaged bytes that a repair or a recovery has kept.
    pub set_aside: Vec<PathBuf>,
    /// What else a repair would change, in sentences.
    pub consequences: Vec<String>,
}

/// A locked data directory, with every byte of its logs read.
pub struct Offline {
    disk: Arc<Disk>,
    data_dir: PathBuf,
    _lock: Lock,
    has_identity: bool,
    /// By directory. An internal log that is missing has one too.
    audits: BTreeMap<PathBuf, Audit>,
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
        let disk = Disk::new(fs.clone(), clock, OPEN_FILES_MAX, || {});
        let (fs, mut found) = (&*fs, Verification::default());
        // Once before the lock too, so that what is not ours to check is refused untouched.
        read_identity(fs, data_dir, &mut Vec::new())?;
        let lock = directory::lock(fs, data_dir)?;
        let identity = read_identity(fs, data_dir, &mut found.problems)?;
        let mut audits = BTreeMap::new();
        for dir in log_dirs(fs, data_dir)? {
            let audit = Audit::of(fs, &dir)?;
            found.logs += 1;
            audits.insert(dir, audit);
        }
        let names = fs.list(data_dir).at(data_dir)?;
        let listed = identity.iter().flat_map(|identity| &identity.internal_logs);
        for log in listed.map(String::as_str).chain([CATALOG_LOG]) {
            let dir = data_dir.join(directory::internal_dir_name(log));
            if audits.get(&dir).is_none_or(Audit::is_absent)
                && let Err(error) =
                    directory::check_not_lost(data_dir, log, identity.as_ref(), names.iter())
            {
                let problem = Problem::from_damage(error, Loss::Records(0..i64::MAX))?;
                audits.entry(dir).or_default().problems.push(problem);
            }
        }
        for (dir, audit) in &audits {
            let files = audit.segment_files(dir);
            found.segments += files.len() as u64;
            found.bytes += audit.bytes();
            found.problems.extend(audit.problems.iter().cloned());
            found.problems.extend(check_derived_files(fs, &files)?);
            found.set_aside.extend(names::damaged_files(fs, dir)?);
            (found.torn_tails)
                .extend((audit.torn_bytes > 0).then(|| (dir.clone(), audit.torn_bytes)));
        }
        Ok(Self {
            disk,
            data_dir: data_dir.to_owned(),
            _lock: lock,
            has_identity: identity.is_some(),
            audits,
            found,
        })
    }

    /// Each partition's directory, and what its name says.
    pub fn partitions(&self) -> impl Iterator<Item = (&Path, PartitionId)> {
        self.audits.keys().filter_map(|dir| {
            Some((
                dir.as_path(),
                PartitionId::parse(dir.file_name()?.to_str()?)?,
            ))
        })
    }

    /// The records of an internal log that a repair keeps, oldest first.
    pub fn records_of(&self, log: &str) -> Result<Vec<Entry>, StorageError> {
        let dir = self.internal_dir(log);
        (self.audits.get(&dir)).map_or(Ok(Vec::new()), |audit| audit.entries(&*self.disk.fs, &dir))
    }

    /// At most how many records a repair loses of an internal log, if that is damaged.
    pub fn records_lost_of(&self, log: &str) -> Option<u64> {
        let audit = self.audits.get(&self.internal_dir(log))?;
        let lost = |problem: &Problem| match &problem.loss {
            // Only the manifest could say that the log was empty.
            Loss::Bookkeeping if audit.bytes() == 0 => u64::MAX,
            Loss::Records(offsets) => (offsets.end - offsets.start).max(0).unsigned_abs(),
            _ => 0,
        };
        audit.problems.iter().map(lost).reduce(u64::saturating_add)
    }

    /// Mends all that was found, at the losses that it names.
    pub fn repair(mut self, amendments: Amendments) -> Result<(), StorageError> {
        let (fs, data_dir) = (&*self.disk.fs, &self.data_dir);
        for problem in self
            .found
            .problems
            .iter()
            .filter(|it| it.loss == Loss::Nothing)
        {
            fs.remove_file(&problem.file).at(&problem.file)?;
        }
        let mut amended = Vec::new();
        for (log, records) in amendments.records {
            let dir = self.internal_dir(log);
            amended.push((self.audits.remove(&dir).unwrap_or_default(), dir, records));
        }
        for (dir, audit) in self.audits {
            if !audit.problems.is_empty() {
                audit.repair(&self.disk, &dir, &[])?;
            }
        }
        // Before the catalog names them: it would take a directory that is not there for empty.
        for (dir, id) in amendments.renames {
            fs.rename(&dir, &data_dir.join(id.dir_name())).at(&dir)?;
        }
        self.disk.sync_dir(data_dir)?;
        for (audit, dir, records) in amended {
            audit.repair(&self.disk, &dir, &records)?;
        }
        if !self.has_identity {
            Identity::generate(None).create(fs, data_dir)?;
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
    let path = |id: SegmentId| id.path_in(log_dir);
    Ok(segment_ids(fs, log_dir)?.into_iter().map(path).collect())
}

/// `None` if it is damaged or missing, which is then among the `problems`.
fn read_identity(
    fs: &dyn Fs,
    data_dir: &Path,
    problems: &mut Vec<Problem>,
) -> Result<Option<Identity>, StorageError> {
    let error = match Identity::read(fs, data_dir) {
        Ok(Some(identity)) => return Ok(Some(identity)),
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
            match envelope.read::<()>(fs, &segment.with_extension(extension)) {
                Err(error) if !error.is_not_found() => {
                    problems.push(Problem::from_damage(error, Loss::Nothing)?)
                }
                _ => {}
            }
        }
    }
    Ok(problems)
}
