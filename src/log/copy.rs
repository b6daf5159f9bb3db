//! Copying a log as it stood at one moment, while appends and passes go on.

use std::path::Path;

use super::Log;
use super::error::{AtPath, StorageError};
use super::ledger::{Ledger, Stored};
use super::manifest::Manifest;
use super::producers::Producers;
use super::scan::READ_BYTES;
use super::writer::BufferedFile;
use crate::fs::Fs;

/// Keeps a log's retired files in its directory until it is dropped.
pub struct Hold<'a>(&'a Log);

/// A log's state at one moment.
pub struct Cut<'a> {
    hold: Hold<'a>,
    ledger: Ledger,
    producers: Producers,
}

impl Log {
    /// May wait for a commit, so take it before stopping the appends for a [`Hold::cut`].
    pub fn hold(&self) -> Hold<'_> {
        self.committing.lock().backups += 1;
        Hold(self)
    }
}

impl<'a> Hold<'a> {
    pub fn cut(self) -> Cut<'a> {
        let (ledger, producers) = self
            .0
            .inspect(|ledger, producers| (ledger.clone(), producers.clone()));
        Cut {
            hold: self,
            ledger,
            producers,
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut retired = self.0.committing.lock();
        retired.backups -= 1;
        self.0.unlink(&mut retired);
    }
}

/// What became of one log in a backup.
#[derive(Debug, Default)]
pub struct Copied {
    pub bytes: u64,
    /// Why the log could not be read in full. What could be read is copied as it is, so the copy
    /// is damaged in the same way, and a repair can save as much of it.
    pub damage: Option<StorageError>,
}

impl Cut<'_> {
    /// Writes the log, checked and synced, into the new directory `target`, unless it was never
    /// written. An error is one of the target's.
    pub fn copy_to(self, target: &Path) -> Result<Option<Copied>, StorageError> {
        if self.ledger.progress.end_offset == 0 {
            return Ok(None);
        }
        let disk = &self.hold.0.disk;
        let (fs, mut damage) = (&*disk.fs, None);
        fs.create_dir(target).at(target)?;
        for stored in &self.ledger.segments {
            let path = stored.id().path_in(target);
            if let Some(error) = copy_checked(fs, stored, &path)? {
                copy_unchecked(fs, stored.segment.path(), stored.bytes(), &path)?;
                damage.get_or_insert(error);
            }
        }
        let bytes = self.ledger.bytes();
        Manifest::new(self.ledger, self.producers, &disk.clock).write(fs, target)?;
        fs.sync_dir(target).at(target)?;
        Ok(Some(Copied { bytes, damage }))
    }
}

/// Copies the files of a log that is not open into the new directory `target`.
pub fn copy_files(fs: &dyn Fs, dir: &Path, target: &Path) -> Result<Copied, StorageError> {
    fs.create_dir(target).at(target)?;
    let mut copied = Copied::default();
    let names = fs.list(dir).at(dir).unwrap_or_else(|error| {
        copied.damage = Some(error);
        Vec::new()
    });
    for name in names {
        let file = copy_unchecked(fs, &dir.join(&name), u64::MAX, &target.join(&name))?;
        copied.bytes += file.bytes;
        copied.damage = copied.damage.or(file.damage);
    }
    fs.sync_dir(target).at(target)?;
    Ok(copied)
}

/// Gives the fault in the segment that ended the copy early, if one did.
fn copy_checked(
    fs: &dyn Fs,
    stored: &Stored,
    target: &Path,
) -> Result<Option<StorageError>, StorageError> {
    let mut writer = BufferedFile::new(fs.create(target).at(target)?, target);
    let scanned = (stored.segment.scan_to(stored.summary.extent))
        .and_then(|mut scanner| scanner.find(|batch| Ok(writer.write(batch.bytes()).err())));
    match scanned {
        Ok(None) => writer.finish().map(|()| None),
        Ok(Some(unwritten)) => Err(unwritten),
        Err(unread) => Ok(Some(unread)),
    }
}

/// Copies up to `bytes_max` of a file. Zeros stand in for what cannot be read.
fn copy_unchecked(
    fs: &dyn Fs,
    source: &Path,
    bytes_max: u64,
    target: &Path,
) -> Result<Copied, StorageError> {
    let mut writer = BufferedFile::new(fs.create(target).at(target)?, target);
    let mut copied = Copied::default();
    let opened = fs.open(source).and_then(|file| Ok((file.size()?, file)));
    match opened.at(source) {
        Err(error) => copied.damage = Some(error),
        Ok((size, file)) => {
            copied.bytes = size.min(bytes_max);
            for start in (0..copied.bytes).step_by(READ_BYTES as usize) {
                let mut bytes = vec![0; (copied.bytes - start).min(READ_BYTES) as usize];
                let unread = file.read_at(&mut bytes, start).at(source).err();
                copied.damage = copied.damage.or(unread);
                writer.write(&bytes)?;
            }
        }
    }
    writer.finish().map(|()| copied)
}
