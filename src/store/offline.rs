//! Checking, repairing and describing a data directory that no broker is using.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::CATALOG_LOG;
use super::directory::{self, IDENTITY_NAME, Identity, Lock};
use crate::cleaner::FILTER_FILE;
use crate::clock::Clock;
use crate::fs::Fs;
use crate::log::names::{self, FILTER_EXTENSION, INDEX_EXTENSION, SEGMENT_EXTENSION, SegmentId};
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
    /// Damaged bytes that a repair has kept.
    pub set_aside: Vec<PathBuf>,
}

/// Reads every byte of every log, and changes nothing.
pub fn verify(fs: &dyn Fs, data_dir: &Path) -> Result<Verification, StorageError> {
    let (_lock, mut found) = lock_and_check_identity(fs, data_dir)?;
    for dir in log_dirs(fs, data_dir)? {
        let audit = Audit::of(fs, &dir)?;
        let files = audit.segment_files(&dir);
        found.logs += 1;
        found.segments += files.len() as u64;
        found.bytes += audit.bytes();
        found.problems.extend(audit.problems);
        found.problems.extend(check_derived_files(fs, &files)?);
        found.set_aside.extend(names::damaged_files(fs, &dir)?);
        found
            .torn_tails
            .extend((audit.torn_bytes > 0).then_some((dir, audit.torn_bytes)));
    }
    Ok(found)
}

/// Mends all that [`verify`] finds, at the losses that it names. Gives the files that it set aside.
pub fn repair(
    fs: Arc<dyn Fs>,
    clock: Clock,
    data_dir: &Path,
) -> Result<Vec<PathBuf>, StorageError> {
    let (_lock, found) = lock_and_check_identity(&*fs, data_dir)?;
    if let Some(problem) = found
        .problems
        .iter()
        .find(|problem| problem.loss == Loss::Unrepairable)
    {
        return Err(StorageError::damaged_file(&problem.file, &problem.what));
    }
    let disk = Disk::new(fs.clone(), clock, OPEN_FILES_MAX, || {});
    let mut set_aside = Vec::new();
    for dir in log_dirs(&*fs, data_dir)? {
        let audit = Audit::of(&*fs, &dir)?;
        for problem in check_derived_files(&*fs, &audit.segment_files(&dir))? {
            fs.remove_file(&problem.file).at(&problem.file)?;
        }
        if !audit.problems.is_empty() {
            set_aside.extend(audit.repair(&disk, &dir)?);
        }
    }
    if !found.problems.is_empty() {
        Identity::generate(None).write(&*fs, data_dir)?;
    }
    Ok(set_aside)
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
    let path = |id: SegmentId| log_dir.join(id.file_name(SEGMENT_EXTENSION));
    Ok(segment_ids(fs, log_dir)?.into_iter().map(path).collect())
}

fn lock_and_check_identity(
    fs: &dyn Fs,
    data_dir: &Path,
) -> Result<(Lock, Verification), StorageError> {
    let names = fs.list(data_dir).at(data_dir)?;
    let identity = match Identity::read(fs, data_dir) {
        Ok(None) if !names.iter().any(|name| directory::is_log_dir(name)) => {
            return Err(directory::unusable(
                data_dir,
                format!("it has no {IDENTITY_NAME} and no logs"),
            ));
        }
        Ok(None) => Err(StorageError::damaged_file(
            &data_dir.join(IDENTITY_NAME),
            "the file is missing",
        )),
        read => read,
    };
    let mut found = Verification::default();
    if let Err(error) = identity {
        found
            .problems
            .push(Problem::from_damage(error, Loss::ClusterId)?);
    }
    let catalog = directory::internal_dir_name(CATALOG_LOG);
    if names.iter().any(|name| directory::is_partition_dir(name)) && !names.contains(&catalog) {
        let error = directory::missing_catalog(&data_dir.join(catalog));
        found
            .problems
            .push(Problem::from_damage(error, Loss::Unrepairable)?);
    }
    Ok((directory::lock(fs, data_dir)?, found))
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
