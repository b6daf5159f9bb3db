//! Reading what can still be read of a damaged segment, and keeping what cannot.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::files::{self, BufferedFile};
use super::index::Extent;
use super::manifest::Manifest;
use super::names::{DAMAGED_EXTENSION, SegmentId};
use super::scan::{READ_BYTES, Scanner, VisitError};
use crate::batch::{Batch, HEADER_BYTES, Header};
use crate::fs::{File, Fs};

/// A stretch of a segment that holds no sound batch.
#[derive(Clone, Debug)]
pub struct Gap {
    pub bytes: Range<u64>,
    /// The offsets that it may have held. The end is `i64::MAX` if nothing bounds it.
    pub offsets: Range<i64>,
    pub reason: String,
}

pub struct Salvage<'a> {
    pub file: Arc<dyn File>,
    pub path: &'a Path,
    pub bytes: Range<u64>,
    /// The offsets that its batches may have.
    pub offsets: Range<i64>,
    /// Appends wrote it, so it has no holes.
    pub is_dense: bool,
}

impl Salvage<'_> {
    /// Visits every sound batch, and gives the gaps between them.
    pub fn run(
        &self,
        mut visit: impl FnMut(Batch<'_>) -> Result<(), VisitError>,
    ) -> Result<Vec<Gap>, StorageError> {
        let mut gaps: Vec<Gap> = Vec::new();
        let mut reached = Extent {
            bytes: self.bytes.start,
            ..Extent::starting_at(self.offsets.start)
        };
        while reached.bytes < self.bytes.end {
            let mut scanner = Scanner::until(self.file.clone(), self.path, reached, self.bytes.end);
            let stopped = scanner.find(|batch| {
                let header = batch.header();
                let gap_before = gaps.last_mut().filter(|gap| gap.bytes.end == reached.bytes);
                let skips = self.is_dense
                    && gap_before.is_none()
                    && header.base_offset != reached.next_offset;
                if skips || header.last_offset() >= self.offsets.end {
                    return Ok(Some("the batch's offset is out of order".to_owned()));
                }
                visit(batch)?;
                if let Some(gap) = gap_before {
                    gap.offsets.end = header.base_offset;
                }
                reached.push(header);
                Ok(None)
            });
            let reason = match stopped {
                Ok(None) => break,
                Ok(Some(reason)) | Err(StorageError::Damaged { reason, .. }) => reason,
                Err(error) => return Err(error),
            };
            let resume = self.next_header(reached.bytes + 1, reached.next_offset)?;
            match gaps.last_mut().filter(|gap| gap.bytes.end == reached.bytes) {
                Some(gap) => gap.bytes.end = resume,
                None => gaps.push(Gap {
                    bytes: reached.bytes..resume,
                    offsets: reached.next_offset..self.offsets.end,
                    reason,
                }),
            }
            reached.bytes = resume;
        }
        Ok(gaps)
    }

    /// The first position from `from` on where a batch could start, or else the end.
    fn next_header(&self, from: u64, offset_min: i64) -> Result<u64, StorageError> {
        let size = self.bytes.end.min(self.file.size().at(self.path)?);
        let is_plausible = |bytes: &[u8]| {
            Header::parse(bytes)
                .is_ok_and(|header| (offset_min..self.offsets.end).contains(&header.base_offset))
        };
        for start in (from..size).step_by(READ_BYTES as usize) {
            let mut window = vec![0; (size - start).min(READ_BYTES + HEADER_BYTES as u64) as usize];
            self.file.read_at(&mut window, start).at(self.path)?;
            if let Some(found) = window.windows(HEADER_BYTES).position(is_plausible) {
                return Ok(start + found as u64);
            }
        }
        Ok(self.bytes.end)
    }
}

/// Whether a segment holds a sound batch at or after `position`.
pub fn holds_batch(fs: &dyn Fs, path: &Path, position: u64) -> Result<bool, StorageError> {
    let file = fs.open(path).at(path)?;
    let salvage = Salvage {
        bytes: position..file.size().at(path)?,
        file,
        path,
        offsets: 0..i64::MAX,
        is_dense: false,
    };
    let mut found = false;
    salvage.run(|_| {
        found = true;
        Ok(())
    })?;
    Ok(found)
}

/// Copies parts of a segment into a new file beside it, and gives its path. The caller syncs the
/// directory.
pub fn set_aside(
    fs: &dyn Fs,
    source: &Path,
    parts: impl IntoIterator<Item = Range<u64>>,
) -> Result<PathBuf, StorageError> {
    let path = free_name(fs, source);
    let copy = || {
        let file = fs.open(source).at(source)?;
        let size = file.size().at(source)?;
        let mut aside = BufferedFile::create(fs, &path)?;
        for part in parts {
            let end = part.end.min(size);
            for start in (part.start..end).step_by(READ_BYTES as usize) {
                let mut bytes = vec![0; (end - start).min(READ_BYTES) as usize];
                file.read_at(&mut bytes, start).at(source)?;
                aside.write(&bytes)?;
            }
        }
        aside.finish()
    };
    // The caller tries again, and each try would leave another part of a copy.
    copy().inspect_err(|_| drop(fs.remove_file(&path)))?;
    Ok(path)
}

/// Sets a whole segment aside, which takes no room. The caller syncs the directory.
pub fn move_aside(fs: &dyn Fs, source: &Path) -> Result<PathBuf, StorageError> {
    let path = free_name(fs, source);
    fs.rename(source, &path).at(source).map(|()| path)
}

pub(super) fn free_name(fs: &dyn Fs, source: &Path) -> PathBuf {
    let mut path = source.with_extension(DAMAGED_EXTENSION);
    let mut copies = 1;
    while fs.open(&path).is_ok() {
        copies += 1;
        path = source.with_extension(format!("{copies}.{DAMAGED_EXTENSION}"));
    }
    path
}

/// Removes the segments that an import wrote after its last commit. Recovery would take them for
/// a sign that the manifest is an old one.
pub fn discard_unlisted(disk: &Disk, dir: &Path) -> Result<(), StorageError> {
    let version = match Manifest::read(disk, dir) {
        Err(error) if error.is_not_found() => return Ok(()),
        read => read?.1.version,
    };
    for name in disk.fs.list(dir).at(dir)? {
        if SegmentId::parse(&name).is_some_and(|(id, _)| id.generation > version.generation) {
            files::remove(&*disk.fs, &dir.join(name))?;
        }
    }
    disk.sync_dir(dir)
}
