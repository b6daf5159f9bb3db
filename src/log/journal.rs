//! The journal: a copy of all logs' small appends, so that one sync makes them all durable.
//!
//! An append goes to its segment as always, and readers never look here. The copy matters only
//! until that segment is synced itself, and is put back if the power fails before. An entry repeats
//! bytes that never change, so entries may be restored in any order, and any number of times.
//!
//! Files are filled with zeros before use, so that their syncs have no metadata to write. Entries
//! hold values: those of a segment are zeroed when the segment is removed.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::files;
use super::names::SegmentId;
use crate::format::journal::{self as stored, Entry};
use crate::fs::{self, File, Patches};

/// The journal's size is shared among this many files.
pub const JOURNAL_FILES: usize = 8;
/// Logs must let go of the files before these. That leaves them two files' time to do so.
const YOUNG_FILES: usize = JOURNAL_FILES - 3;
/// Larger writes make larger pages in the cache, each of which an entry would dirty whole.
static ZEROS: [u8; 64 * 1024] = [0; _];

pub struct Journal {
    disk: Arc<Disk>,
    data_dir: PathBuf,
    /// Oldest first. It is never held through I/O.
    files: Mutex<Vec<Contents>>,
}

struct JournalFile {
    path: PathBuf,
    marker: u64,
    file: Arc<dyn File>,
    has_unsynced_entry: AtomicBool,
}

struct Contents {
    file: Arc<JournalFile>,
    /// Where new entries go. It is empty once the file is full.
    free: Range<u32>,
    /// By the name of the log's directory.
    places: HashMap<Box<str>, Vec<Place>>,
    /// The logs whose segments have not been synced since their last entry here.
    needed_by: BTreeSet<Box<str>>,
}

/// Where an entry lies, and where its bytes end in their segment.
#[derive(Clone, Copy)]
struct Place {
    start: u32,
    end: u32,
    base_offset: i64,
    segment_end: u32,
}

impl Journal {
    /// Takes up the files that the last process left. It changes nothing.
    pub fn open(disk: Arc<Disk>, data_dir: &Path) -> Result<Self, StorageError> {
        let (fs, mut files) = (&*disk.fs, Vec::new());
        let names = fs.list(data_dir).at(data_dir)?;
        for marker in names.iter().filter_map(|name| stored::marker_of(name)) {
            let path = data_dir.join(stored::file_name(marker));
            let bytes = fs::read_file(fs, &path).at(&path)?;
            let mut contents = Contents::new(fs.open(&path).at(&path)?, path, marker, 0);
            for (place, entry) in stored::entries(&bytes, marker) {
                contents.add(&entry, place.start as u32);
            }
            files.push(contents);
        }
        Ok(Self {
            files: Mutex::new(files),
            ..Self::empty(disk, data_dir)
        })
    }

    pub fn empty(disk: Arc<Disk>, data_dir: &Path) -> Self {
        Self {
            disk,
            data_dir: data_dir.to_owned(),
            files: Mutex::default(),
        }
    }

    pub fn disk(&self) -> &Arc<Disk> {
        &self.disk
    }

    /// Whether it may have another file, and has less than `bytes` left for entries.
    pub fn is_short_of(&self, bytes: usize) -> bool {
        let files = self.files.lock();
        files.len() < JOURNAL_FILES && files.iter().map(|it| it.free.len()).sum::<usize>() < bytes
    }

    /// Adds an empty file.
    pub fn grow(&self, bytes: u32) -> Result<(), StorageError> {
        let marker = getrandom::u64().expect("the operating system gives random bytes");
        let (fs, path) = (
            &*self.disk.fs,
            self.data_dir.join(stored::file_name(marker)),
        );
        let created = fs.create(&path).and_then(|file| {
            zero(&*file, 0..bytes)?;
            file.sync().map(|()| file)
        });
        let file = (created.at(&path)).inspect_err(|_| drop(fs.remove_file(&path)))?;
        self.disk.sync_dir(&self.data_dir)?;
        (self.files.lock()).push(Contents::new(file, path, marker, bytes));
        Ok(())
    }

    /// Copies bytes that follow a segment's durable ones. They are durable after the next
    /// [`Journal::sync`]. `false` if there is no room, or the write failed.
    pub(super) fn record(&self, dir: &Path, id: SegmentId, position: u64, bytes: &[u8]) -> bool {
        let entry = Entry {
            log: name_of(dir),
            base_offset: id.base_offset,
            position: position as u32,
            bytes,
        };
        let taken = self.files.lock().iter_mut().find_map(|it| it.take(&entry));
        taken.is_some_and(|(it, start)| {
            let written = it.file.write_at(&[&entry.encode(it.marker)], start.into());
            it.has_unsynced_entry.store(true, Ordering::Release);
            written.is_ok()
        })
    }

    /// Makes the entries durable. One thread at a time may call it. A failure stops the broker.
    pub fn sync(&self) -> Result<(), StorageError> {
        let is_unsynced = |it: &&Contents| it.file.has_unsynced_entry.swap(false, Ordering::AcqRel);
        let files = self.files.lock();
        let unsynced = Vec::from_iter(files.iter().filter(is_unsynced).map(|it| it.file.clone()));
        drop(files);
        unsynced.iter().try_for_each(|it| self.sync_file(it))
    }

    fn sync_file(&self, it: &JournalFile) -> Result<(), StorageError> {
        self.disk.or_stop(|| it.file.sync().at(&it.path))
    }

    /// The logs that keep old files in existence, by the names of their directories.
    pub fn laggards(&self) -> BTreeSet<Box<str>> {
        let files = self.files.lock();
        let old = files.iter().rev().skip(YOUNG_FILES);
        old.flat_map(|it| it.needed_by.iter().cloned()).collect()
    }

    pub fn waits_for(&self, dir: &Path) -> bool {
        let (files, log) = (self.files.lock(), name_of(dir));
        (files.iter().rev().skip(YOUNG_FILES)).any(|it| it.needed_by.contains(log))
    }

    /// The directories of the logs that need it.
    pub fn log_dirs(&self) -> BTreeSet<PathBuf> {
        let files = self.files.lock();
        let logs = files.iter().flat_map(|it| &it.needed_by);
        logs.map(|log| self.data_dir.join(&**log)).collect()
    }

    /// Notes that a log's segments are synced.
    pub fn release(&self, dir: &Path) {
        let log = name_of(dir);
        let released = |was, it: &mut Contents| it.needed_by.remove(log) | was;
        if self.files.lock().iter_mut().fold(false, released) {
            let _tried_again_later = self.sweep();
        }
    }

    /// Takes no more entries, and removes the files that no log needs.
    pub fn close(&self) -> Result<(), StorageError> {
        self.files.lock().iter_mut().for_each(|it| it.free = 0..0);
        self.sweep()
    }

    /// Removes the full files that no log needs. One that cannot be removed stays listed, so that
    /// its entries are still erased.
    pub fn sweep(&self) -> Result<(), StorageError> {
        let files = self.files.lock();
        let spent = (files.iter()).filter(|it| it.free.is_empty() && it.needed_by.is_empty());
        let spent = Vec::from_iter(spent.map(|it| it.file.clone()));
        drop(files);
        for file in spent {
            files::remove(&*self.disk.fs, &file.path)?;
            (self.files.lock()).retain(|it| it.file.marker != file.marker);
        }
        Ok(())
    }

    /// Zeroes the entries of one segment, or of a whole log. It needs no sync: what a power cut
    /// brings back, the next start trims.
    pub fn erase(&self, dir: &Path, only: Option<SegmentId>) -> Result<(), StorageError> {
        let is_gone = |it: &Place| only.is_none_or(|id| id == SegmentId::appended(it.base_offset));
        self.zero_entries(dir, is_gone).map(drop)
    }

    /// Zeroes, durably, the entries beyond the lengths that a log's segments have after recovery.
    /// Appends will put other bytes there.
    pub fn trim(&self, dir: &Path, length: impl Fn(SegmentId) -> u64) -> Result<(), StorageError> {
        let is_beyond =
            |it: &Place| u64::from(it.segment_end) > length(SegmentId::appended(it.base_offset));
        (self.zero_entries(dir, is_beyond)?.iter()).try_for_each(|it| self.sync_file(it))
    }

    fn zero_entries(
        &self,
        dir: &Path,
        is_gone: impl Fn(&Place) -> bool,
    ) -> Result<Vec<Arc<JournalFile>>, StorageError> {
        let (log, mut changed) = (name_of(dir), Vec::new());
        for (it, places) in self.find(log, |_, place| is_gone(place)) {
            for run in places.chunk_by(|one, next| one.end == next.start) {
                zero(&*it.file, run[0].start..run[run.len() - 1].end).at(&it.path)?;
            }
            let mut files = self.files.lock();
            let contents = files.iter_mut().find(|one| one.file.marker == it.marker);
            if let Some(places) = contents.and_then(|it| it.places.get_mut(log)) {
                places.retain(|place| !is_gone(place));
            }
            changed.push(it);
        }
        Ok(changed)
    }

    /// What a log's segments may lack since a crash.
    pub fn patches(&self, dir: &Path) -> Result<Patches, StorageError> {
        let (log, mut patches) = (name_of(dir), Patches::new());
        for (it, places) in self.find(log, |file, _| file.needed_by.contains(log)) {
            for run in places.chunk_by(|one, next| one.end == next.start) {
                let (start, end) = (run[0].start, run[run.len() - 1].end);
                let mut bytes = vec![0; (end - start) as usize];
                it.file.read_at(&mut bytes, start.into()).at(&it.path)?;
                for (_, entry) in stored::entries(&bytes, it.marker) {
                    let path = SegmentId::appended(entry.base_offset).path_in(dir);
                    let patch = (entry.position.into(), entry.bytes.to_vec());
                    patches.entry(path).or_default().push(patch);
                }
            }
        }
        Ok(patches)
    }

    /// Writes those into the segments of a log that is not open, and syncs them.
    pub fn restore(&self, dir: &Path) -> Result<(), StorageError> {
        let disk = &self.disk;
        for (path, patches) in self.patches(dir)? {
            let file = match disk.with_descriptors(|| disk.fs.open(&path).at(&path)) {
                Err(error) if error.is_not_found() => continue,
                file => file?,
            };
            for (position, bytes) in patches {
                file.write_at(&[&bytes], position).at(&path)?;
            }
            disk.or_stop(|| file.sync().at(&path))?;
        }
        Ok(())
    }

    fn find(
        &self,
        log: &str,
        is_wanted: impl Fn(&Contents, &Place) -> bool,
    ) -> Vec<(Arc<JournalFile>, Vec<Place>)> {
        let found = |it: &Contents| {
            let places = it.places.get(log)?.iter().copied();
            let places = Vec::from_iter(places.filter(|place| is_wanted(it, place)));
            (!places.is_empty()).then(|| (it.file.clone(), places))
        };
        self.files.lock().iter().filter_map(found).collect()
    }
}

impl Contents {
    fn new(file: Arc<dyn File>, path: PathBuf, marker: u64, free_bytes: u32) -> Self {
        Self {
            file: Arc::new(JournalFile {
                path,
                marker,
                file,
                has_unsynced_entry: AtomicBool::new(false),
            }),
            free: 0..free_bytes,
            places: HashMap::new(),
            needed_by: BTreeSet::new(),
        }
    }

    /// Gives the entry a place. A used file that has none for it is full.
    fn take(&mut self, entry: &Entry<'_>) -> Option<(Arc<JournalFile>, u32)> {
        let start = self.free.start;
        if entry.size() > self.free.len() {
            self.free.end = if start > 0 { start } else { self.free.end };
            return None;
        }
        self.free.start = self.add(entry, start);
        Some((self.file.clone(), start))
    }

    /// Gives where the entry ends.
    fn add(&mut self, entry: &Entry<'_>, start: u32) -> u32 {
        let place = Place {
            start,
            end: start + entry.size() as u32,
            base_offset: entry.base_offset,
            segment_end: entry.position + entry.bytes.len() as u32,
        };
        match self.places.get_mut(entry.log) {
            Some(places) => places.push(place),
            None => drop(self.places.insert(entry.log.into(), vec![place])),
        }
        if !self.needed_by.contains(entry.log) {
            self.needed_by.insert(entry.log.into());
        }
        place.end
    }
}

fn zero(file: &dyn File, range: Range<u32>) -> std::io::Result<()> {
    (range.clone().step_by(ZEROS.len())).try_for_each(|start| {
        let bytes = ZEROS.len().min((range.end - start) as usize);
        file.write_at(&[&ZEROS[..bytes]], start.into())
    })
}

fn name_of(dir: &Path) -> &str {
    let name = dir.file_name().and_then(|name| name.to_str());
    name.expect("the broker named the log's directory")
}
