//! Copying a log as it stood at one moment, while appends and passes go on.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::error::{AtPath, StorageError};
use super::files::BufferedFile;
use super::index::Extent;
use super::journal::Journal;
use super::local::Log;
use super::manifest::Manifest;
use super::meta::SegmentMeta;
use super::scan::READ_BYTES;
use super::segment::Segment;
use super::state::Edit;
use crate::fs::{Fs, PatchedFs};

/// A log's state at one moment, and its segments as they were then.
pub struct Cut<'a> {
    log: &'a Log,
    /// `None` if it was never written.
    state: Option<Vec<Edit>>,
    segments: Vec<Pinned<'a>>,
}

/// Keeps a segment in its directory until it is dropped, should the log let go of it.
struct Pinned<'a> {
    log: &'a Log,
    segment: Option<Arc<Segment>>,
    extent: Extent,
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        let was_retired = self.segment.take().is_some_and(|segment| {
            segment.pins.fetch_sub(1, Ordering::AcqRel);
            segment.is_retired()
        });
        if was_retired {
            self.log.sweep();
        }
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

impl<'a> Cut<'a> {
    /// It does no I/O.
    pub fn of(log: &'a Log) -> Self {
        let (_, cut) = log.snapshot(|snapshot, state| {
            let pin = |(meta, segment): (&SegmentMeta, &Arc<Segment>)| {
                segment.pins.fetch_add(1, Ordering::AcqRel);
                Pinned {
                    log,
                    segment: Some(segment.clone()),
                    extent: meta.extent,
                }
            };
            Self {
                log,
                state: (state.version.end_offset > 0).then(|| state.to_edits()),
                segments: snapshot.segments().map(pin).collect(),
            }
        });
        cut
    }

    /// Writes the log, checked and synced, into the new directory `target`, unless it was never
    /// written. Each segment is let go as soon as it is copied. An error is one of the target's, or of
    /// the bucket's.
    pub fn copy_to(self, target: &Path) -> Result<Option<Copied>, StorageError> {
        let Some(state) = self.state else {
            return Ok(None);
        };
        let (fs, mut copied) = (&*self.log.disk().fs, Copied::default());
        fs.create_dir(target).at(target)?;
        for pinned in self.segments {
            let segment = pinned.segment.as_deref().expect("only the drop takes it");
            let path = segment.id.path_in(target);
            if let Some(error) = copy_checked(fs, segment, pinned.extent, &path)? {
                copy_unchecked(fs, (fs, segment.path()), pinned.extent.bytes, &path)?;
                copied.damage.get_or_insert(error);
            }
            copied.bytes += pinned.extent.bytes;
        }
        Manifest::create(self.log.disk(), target, &state)?;
        fs.sync_dir(target).at(target)?;
        Ok(Some(copied))
    }
}

/// Copies the files of a log that is not open into the new directory `target`, with what the
/// journal has yet to restore to them.
pub fn copy_files(journal: &Journal, dir: &Path, target: &Path) -> Result<Copied, StorageError> {
    let (fs, patches) = (journal.disk().fs.clone(), journal.patches(dir)?);
    let (source, fs) = (PatchedFs { fs, patches }, &*journal.disk().fs);
    fs.create_dir(target).at(target)?;
    let mut copied = Copied::default();
    let names = fs.list(dir).at(dir).unwrap_or_else(|error| {
        copied.damage = Some(error);
        Vec::new()
    });
    for name in names {
        let file = copy_unchecked(
            fs,
            (&source, &dir.join(&name)),
            u64::MAX,
            &target.join(&name),
        )?;
        copied.bytes += file.bytes;
        copied.damage = copied.damage.or(file.damage);
    }
    fs.sync_dir(target).at(target)?;
    Ok(copied)
}

/// Gives the fault in the segment that ended the copy early, if one did.
fn copy_checked(
    fs: &dyn Fs,
    segment: &Segment,
    extent: Extent,
    target: &Path,
) -> Result<Option<StorageError>, StorageError> {
    let mut writer = BufferedFile::create(fs, target)?;
    let scanned = (segment.scan_to(extent))
        .and_then(|mut scanner| scanner.find(|batch| Ok(writer.write(batch.bytes()).err())));
    match scanned {
        Ok(None) => writer.finish().map(|()| None),
        Ok(Some(unwritten)) => Err(unwritten),
        // There is no file to copy as it is, and the bucket may just be down.
        Err(unread) if segment.is_remote() => Err(unread),
        Err(unread) => Ok(Some(unread)),
    }
}

/// Copies up to `bytes_max` of a file. Zeros stand in for what cannot be read.
fn copy_unchecked(
    fs: &dyn Fs,
    (source_fs, source): (&dyn Fs, &Path),
    bytes_max: u64,
    target: &Path,
) -> Result<Copied, StorageError> {
    let mut writer = BufferedFile::create(fs, target)?;
    let mut copied = Copied::default();
    let opened = source_fs
        .open(source)
        .and_then(|file| Ok((file.size()?, file)));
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
