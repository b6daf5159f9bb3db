//! Reading and writing whole files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{AtPath, StorageError};
use crate::format::FormatError;
use crate::fs::{self, File, Fs};

const WRITE_BYTES: usize = 256 * 1024;
/// Syncing as it goes keeps a rewrite's dirty pages from stalling the producers' syncs behind them.
const SYNC_BYTES: u64 = 8 * 1024 * 1024;

pub fn read<T>(
    fs: &dyn Fs,
    path: &Path,
    decode: impl FnOnce(&[u8]) -> Result<T, FormatError>,
) -> Result<T, StorageError> {
    decode(&fs::read_file(fs, path).at(path)?).map_err(|error| match error {
        FormatError::Damaged(reason) => StorageError::damaged_file(path, reason),
        FormatError::Newer { found, known } => StorageError::NewerFormat {
            path: path.to_owned(),
            found,
            known,
        },
    })
}

/// Writes a file that can be rebuilt, so it is not synced and a failure only costs time later.
pub fn write_derived(fs: &dyn Fs, path: &Path, bytes: &[u8]) {
    if let Err(error) = fs.create(path).and_then(|file| file.write_at(&[bytes], 0)) {
        tracing::debug!("{} was not written: {error}", path.display());
    }
}

/// Replaces a file whole or not at all. The caller syncs the directory.
pub fn replace(fs: &dyn Fs, path: &Path, bytes: &[u8]) -> Result<(), StorageError> {
    let temporary = path.with_extension("tmp");
    let replaced = fs.create(&temporary).and_then(|file| {
        file.write_at(&[bytes], 0)?;
        file.sync()?;
        fs.rename(&temporary, path)
    });
    if replaced.is_err() {
        let _removed_at_next_start = fs.remove_file(&temporary);
    }
    replaced.at(path)
}

/// Unlinks a file. One that is not there counts as unlinked.
pub fn remove(fs: &dyn Fs, path: &Path) -> Result<(), StorageError> {
    match fs.remove_file(path).at(path) {
        Err(error) if error.is_not_found() => Ok(()),
        removed => removed,
    }
}

/// A new file that is written from front to back. A failed sync here need not stop the broker: the
/// file is given up, never synced again.
pub struct BufferedFile {
    file: Arc<dyn File>,
    path: PathBuf,
    buffer: Vec<u8>,
    written_bytes: u64,
    synced_bytes: u64,
}

impl BufferedFile {
    pub fn create(fs: &dyn Fs, path: &Path) -> Result<Self, StorageError> {
        Ok(Self::new(fs.create(path).at(path)?, path))
    }

    pub fn new(file: Arc<dyn File>, path: &Path) -> Self {
        Self {
            file,
            path: path.to_owned(),
            buffer: Vec::new(),
            written_bytes: 0,
            synced_bytes: 0,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), StorageError> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        if self.unsynced_bytes() >= SYNC_BYTES {
            self.sync()?;
        }
        Ok(())
    }

    pub(super) fn unsynced_bytes(&self) -> u64 {
        self.written_bytes - self.synced_bytes
    }

    pub(super) fn sync(&mut self) -> Result<(), StorageError> {
        self.flush()?;
        self.synced_bytes = self.written_bytes;
        self.file.sync().at(&self.path)
    }

    pub fn finish(mut self) -> Result<(), StorageError> {
        self.sync()
    }

    fn flush(&mut self) -> Result<(), StorageError> {
        self.file
            .write_at(&[&self.buffer], self.written_bytes)
            .at(&self.path)?;
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
