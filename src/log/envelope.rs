//! The frame around every file of our own design: magic number, version, postcard body, CRC-32C.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{AtPath, StorageError};
use crate::fs::{self, Fs};

/// One kind of file.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    pub magic: [u8; 4],
    pub version: u16,
}

impl Envelope {
    pub fn encode(self, body: &impl Serialize) -> Vec<u8> {
        let head = [&self.magic[..], &self.version.to_be_bytes()].concat();
        let mut bytes = postcard::to_extend(body, head).expect("our own types serialize");
        bytes.extend(crc32c::crc32c(&bytes).to_be_bytes());
        bytes
    }

    /// `path` is only for the error.
    fn unwrap<'a>(self, bytes: &'a [u8], path: &Path) -> Result<(u16, &'a [u8]), StorageError> {
        let damaged = |reason: &str| StorageError::damaged_file(path, reason);
        let too_short = || damaged("the file is too short");
        let (covered, crc) = bytes.split_last_chunk().ok_or_else(too_short)?;
        let rest = covered
            .strip_prefix(&self.magic)
            .ok_or_else(|| damaged("the magic number is wrong"))?;
        let (version, body) = rest.split_first_chunk().ok_or_else(too_short)?;
        if crc32c::crc32c(covered) != u32::from_be_bytes(*crc) {
            return Err(damaged("the checksum is wrong"));
        }
        let found = u16::from_be_bytes(*version);
        if found > self.version {
            return Err(StorageError::NewerFormat {
                path: path.to_owned(),
                found,
                known: self.version,
            });
        }
        Ok((found, body))
    }

    /// Reads a kind of file that has only ever had one version.
    pub fn read<T: DeserializeOwned>(self, fs: &dyn Fs, path: &Path) -> Result<T, StorageError> {
        self.read_versioned(fs, path, |_, body| postcard::from_bytes(body))
    }

    /// `decode` gets the file's version and its body.
    pub fn read_versioned<T>(
        self,
        fs: &dyn Fs,
        path: &Path,
        decode: impl FnOnce(u16, &[u8]) -> postcard::Result<T>,
    ) -> Result<T, StorageError> {
        let bytes = fs::read_file(fs, path).at(path)?;
        let (version, body) = self.unwrap(&bytes, path)?;
        decode(version, body).map_err(|error| StorageError::damaged_file(path, error))
    }

    /// Writes a file that can be rebuilt, so it is not synced and a failure only costs time later.
    pub fn write_hint(self, fs: &dyn Fs, path: &Path, body: &impl Serialize) {
        let written = fs
            .create(path)
            .and_then(|file| file.write_at(&[&self.encode(body)], 0));
        if let Err(error) = written {
            tracing::debug!("{} was not written: {error}", path.display());
        }
    }

    /// Replaces the file whole or not at all. The caller syncs the directory.
    pub fn replace(
        self,
        fs: &dyn Fs,
        path: &Path,
        body: &impl Serialize,
    ) -> Result<(), StorageError> {
        let temporary = path.with_extension("tmp");
        let replaced = fs.create(&temporary).and_then(|file| {
            file.write_at(&[&self.encode(body)], 0)?;
            file.sync()?;
            fs.rename(&temporary, path)
        });
        if replaced.is_err() {
            let _removed_at_next_start = fs.remove_file(&temporary);
        }
        replaced.at(path)
    }
}
