//! Copying a log as it stood at one moment, while appends and passes go on.

use std::path::Path;

use super::Log;
use super::error::{AtPath, StorageError};
use super::ledger::{Ledger, Stored};
use super::manifest::Manifest;
use super::names::SEGMENT_EXTENSION;
use super::producers::Producers;
use super::writer::BufferedFile;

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

impl Cut<'_> {
    /// Writes the log, checked and synced, into the new directory `target`. Gives its size, or
    /// `None` for a log that was never written.
    pub fn copy_to(self, target: &Path) -> Result<Option<u64>, StorageError> {
        if self.ledger.progress.end_offset == 0 {
            return Ok(None);
        }
        let disk = &self.hold.0.disk;
        disk.fs.create_dir(target).at(target)?;
        for stored in &self.ledger.segments {
            self.copy_segment(
                stored,
                &target.join(stored.id().file_name(SEGMENT_EXTENSION)),
            )?;
        }
        let bytes = self.ledger.bytes();
        Manifest::new(self.ledger, self.producers, &disk.clock).write(&*disk.fs, target)?;
        disk.fs.sync_dir(target).at(target)?;
        Ok(Some(bytes))
    }

    fn copy_segment(&self, stored: &Stored, path: &Path) -> Result<(), StorageError> {
        let file = self.hold.0.disk.fs.create(path).at(path)?;
        let mut writer = BufferedFile::new(file, path);
        (stored.segment.scan_to(stored.summary.extent)?)
            .for_each(|batch| Ok(writer.write(batch.bytes())?))?;
        writer.finish()
    }
}
