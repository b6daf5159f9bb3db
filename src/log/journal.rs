//! The journal: a copy of all logs' small appends, so that one sync makes them all durable.
//!
//! An append goes to its segment as always, and readers never look here. The copy matters only
//! until that segment is synced itself, and is put back if the power fails before. An entry repeats
//! bytes that never change, so entries may be restored in any order, and any number of times.
//!
//! Files are filled with zeros before use, so that their syncs have no metadata to write. Entries
//! hold values: those of a segment are zeroed when the segment is removed.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::files;
use super::journal_file::{Contents, JournalFile, Place, REMNANTS};
use super::names::SegmentId;
use crate::format::journal::{Entry, marker_of};
use crate::fs::{File, Patches};

/// The journal's size is shared among this many files.
pub const JOURNAL_FILES: usize = 8;
/// Logs must let go of the files before these. That leaves them two files' time to do so.
const YOUNG_FILES: usize = JOURNAL_FILES - 3;

pub struct Journal {
    disk: Arc<Disk>,
    data_dir: PathBuf,
    /// Held while entries are written, so that none lands after it has been zeroed.
    writing: Mutex<()>,
    /// Oldest first. It is never held through I/O.
    files: Mutex<Vec<Contents>>,
}

impl Journal {
    /// Takes up the files that the last process left. It changes nothing.
    pub fn open(disk: Arc<Disk>, data_dir: &Path) -> Result<Self, StorageError> {
        let names = disk.fs.list(data_dir).at(data_dir)?;
        let markers = names.iter().filter_map(|name| marker_of(name));
        let files = markers.map(|marker| Contents::read(&*disk.fs, data_dir, marker));
        Ok(Self {
            files: Mutex::new(files.collect::<Result<_, _>>()?),
            ..Self::empty(disk, data_dir)
        })
    }

    pub fn is_file_name(name: &str) -> bool {
        marker_of(name).is_some()
    }

    pub fn empty(disk: Arc<Disk>, data_dir: &Path) -> Self {
        Self {
            disk,
            data_dir: data_dir.to_owned(),
            writing: Mutex::new(()),
            files: Mutex::default(),
        }
    }

    pub fn disk(&self) -> &Arc<Disk> {
        &self.disk
    }

    /// The files that could not be read in full.
    pub fn damage(&self) -> Vec<StorageError> {
        let files = self.files.lock();
        files.iter().filter_map(|it| it.damage.clone()).collect()
    }

    /// Whether it may have another file, and has less than `bytes` left for entries.
    pub fn is_short_of(&self, bytes: usize) -> bool {
        let files = self.files.lock();
        files.len() < JOURNAL_FILES && files.iter().map(Contents::free_bytes).sum::<usize>() < bytes
    }

    /// Adds an empty file.
    pub fn grow(&self, bytes: u32) -> Result<(), StorageError> {
        let contents = Contents::create(&*self.disk.fs, &self.data_dir, bytes)?;
        self.disk.sync_dir(&self.data_dir)?;
        self.files.lock().push(contents);
        Ok(())
    }

    /// Copies bytes that follow a segment's durable ones, if there is room, and says into which
    /// file. They are durable after the next [`Journal::sync`], unless that file has failed.
    pub(super) fn record(
        &self,
        dir: &Path,
        id: SegmentId,
        position: u64,
        bytes: &[u8],
    ) -> Option<Arc<JournalFile>> {
        let entry = Entry {
            log: name_of(dir),
            base_offset: id.base_offset,
            position: position as u32,
            bytes,
        };
        (self.files.lock().iter_mut()).find_map(|it| it.add(&entry).then(|| it.file.clone()))
    }

    /// One thread at a time may call it. A failure stops the broker.
    pub fn sync(&self) -> Result<(), StorageError> {
        self.write();
        let unsynced = self.select(|it| it.file.take_unsynced().then_some(()));
        (unsynced.iter()).try_for_each(|(file, ())| file.sync(&self.disk))
    }

    fn write(&self) {
        let _writing = self.writing.lock();
        for (file, (position, entries)) in self.select(Contents::take_unwritten) {
            self.disk.timed(|| file.write(position, &entries));
        }
    }

    /// The logs that need it, by the names of their directories.
    pub fn logs(&self) -> BTreeSet<String> {
        self.needers(0)
    }

    /// Those of them that keep old files in existence.
    pub fn laggards(&self) -> BTreeSet<String> {
        self.needers(YOUNG_FILES)
    }

    fn needers(&self, newest_skipped: usize) -> BTreeSet<String> {
        let files = self.files.lock();
        let files = files.iter().rev().skip(newest_skipped);
        files
            .flat_map(Contents::needers)
            .map(str::to_owned)
            .collect()
    }

    pub fn waits_for(&self, dir: &Path) -> bool {
        let files = self.files.lock();
        (files.iter().rev().skip(YOUNG_FILES)).any(|it| it.is_needed_by(name_of(dir)))
    }

    /// Notes that a log's segments are synced.
    pub fn release(&self, dir: &Path) {
        for contents in self.files.lock().iter_mut() {
            (contents.logs.get_mut(name_of(dir)).into_iter()).for_each(|it| it.are_needed = false);
        }
        let _tried_again_at_the_next = self.sweep();
    }

    /// Takes no more entries, and removes the files that no log needs.
    pub fn close(&self) -> Result<(), StorageError> {
        self.files.lock().iter_mut().for_each(Contents::close);
        self.sweep()
    }

    /// Gives up what could not be read, once no log needs the rest.
    pub fn remove_damaged(&self) -> Result<(), StorageError> {
        self.files.lock().iter_mut().for_each(|it| it.damage = None);
        self.sweep()?;
        self.disk.sync_dir(&self.data_dir)
    }

    /// Removes the full, sound files that no log needs. One that cannot be removed stays listed, so
    /// that its entries are still erased.
    pub fn sweep(&self) -> Result<(), StorageError> {
        let is_spent = |it: &Contents| {
            it.free_bytes() == 0 && it.damage.is_none() && it.needers().next().is_none()
        };
        for (file, ()) in self.select(|it| is_spent(it).then_some(())) {
            files::remove(&*self.disk.fs, &file.path)?;
            (self.files.lock()).retain(|it| !Arc::ptr_eq(&it.file, &file));
        }
        Ok(())
    }

    /// Zeroes the entries of one segment, or of a whole log. It needs no sync: what a power cut
    /// brings back, the next start trims.
    pub fn erase(&self, dir: &Path, only: Option<SegmentId>) -> Result<(), StorageError> {
        self.zero(
            name_of(dir),
            |it| only.is_none_or(|id| id == it.segment()),
            |_| Ok(()),
        )
    }

    /// Zeroes, durably, the entries beyond the lengths that a log's segments have after recovery.
    /// Appends will put other bytes there.
    pub fn trim(&self, dir: &Path, length: impl Fn(SegmentId) -> u64) -> Result<(), StorageError> {
        let is_beyond = |it: &Place| u64::from(it.segment_end) > length(it.segment());
        self.zero(name_of(dir), is_beyond, |file| file.sync(&self.disk))
    }

    /// Zeroes what a power cut left of entries. It may be a part of a value that was erased.
    pub fn erase_remnants(&self) -> Result<(), StorageError> {
        self.zero(REMNANTS, |_| true, |_| Ok(()))
    }

    fn zero(
        &self,
        log: &str,
        is_gone: impl Fn(&Place) -> bool,
        finish: impl Fn(&JournalFile) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        let gone = |it: &mut Contents| {
            let places = it.logs.get(log)?.places.iter().copied();
            Some(Vec::from_iter(places.filter(&is_gone))).filter(|it| !it.is_empty())
        };
        for (file, places) in self.select(gone) {
            self.write();
            file.zero(&places).and_then(|()| finish(&file))?;
            let mut files = self.files.lock();
            let contents = files.iter_mut().find(|it| Arc::ptr_eq(&it.file, &file));
            if let Some(entries) = contents.and_then(|it| it.logs.get_mut(log)) {
                entries.places.retain(|place| !is_gone(place));
            }
        }
        Ok(())
    }

    /// What a log's segments may lack.
    pub fn patches(&self, dir: &Path) -> Result<Patches, StorageError> {
        let (log, mut patches) = (name_of(dir), Patches::new());
        let needed = |it: &mut Contents| it.is_needed_by(log).then(|| it.logs[log].places.clone());
        for (file, places) in self.select(needed) {
            self.write();
            file.read(&places, |entry| {
                let path = SegmentId::appended(entry.base_offset).path_in(dir);
                let patch = (entry.position.into(), entry.bytes.to_vec());
                patches.entry(path).or_default().push(patch);
            })?;
        }
        Ok(patches)
    }

    /// Writes those into the segments that still exist, and syncs them.
    pub fn restore(&self, dir: &Path) -> Result<(), StorageError> {
        let disk = &self.disk;
        for (path, patches) in self.patches(dir)? {
            let file = match disk.with_descriptors(|| disk.fs.open(&path).at(&path)) {
                Err(error) if error.is_not_found() => continue,
                file => file?,
            };
            for (position, bytes) in patches {
                rewrite(&*file, position, &bytes).at(&path)?;
            }
            disk.or_stop(|| file.sync().at(&path))?;
        }
        Ok(())
    }

    /// The files of which `look` makes something, for I/O outside the lock.
    fn select<T>(&self, look: impl Fn(&mut Contents) -> Option<T>) -> Vec<(Arc<JournalFile>, T)> {
        let select = |it: &mut Contents| look(it).map(|seen| (it.file.clone(), seen));
        self.files.lock().iter_mut().filter_map(select).collect()
    }
}

/// Bytes that read back right are written all the same: after a failed sync, only memory has them.
/// But a file system that copies on write may have no room for that, and a full disk must not stop
/// the start.
fn rewrite(file: &dyn File, position: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_at(&[bytes], position).or_else(|error| {
        let mut stored = vec![0; bytes.len()];
        let is_stored = file.read_at(&mut stored, position).is_ok() && stored == bytes;
        (error.kind() == ErrorKind::StorageFull && is_stored)
            .then_some(())
            .ok_or(error)
    })
}

fn name_of(dir: &Path) -> &str {
    let name = dir.file_name().and_then(|name| name.to_str());
    name.expect("the broker named the log's directory")
}
