//! One file of the journal, and what is known of its entries.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::names::SegmentId;
use crate::format::journal::{self as stored, Entry};
use crate::fs::{File, Fs};

/// Larger writes make larger pages in the cache, each of which an entry would dirty whole.
static ZEROS: [u8; 64 * 1024] = [0; _];

/// What cannot be read is lost in pieces of this size.
const BLOCK_BYTES: usize = 16 * 1024;
/// An eighth of the most that `log.journal.bytes` can be.
const FILE_BYTES_MAX: u64 = 1 << 28;
/// Stands for the log's name where a power cut has torn an entry, or the zeroing of one.
pub(super) const REMNANTS: &str = "";

pub struct JournalFile {
    pub(super) path: PathBuf,
    marker: u64,
    file: Arc<dyn File>,
    is_unsynced: AtomicBool,
    has_failed: AtomicBool,
}

/// Its methods do no I/O, but for the two that make it.
pub(super) struct Contents {
    pub file: Arc<JournalFile>,
    /// Where new entries go. It is empty once the file is full.
    free: Range<u32>,
    /// The entries just before that, which are yet to be written.
    unwritten: Vec<u8>,
    /// By the name of the log's directory.
    pub logs: HashMap<Box<str>, Entries>,
    /// Why a part of it could not be read.
    pub damage: Option<StorageError>,
}

#[derive(Default)]
pub(super) struct Entries {
    pub places: Vec<Place>,
    /// The log's segments have not been synced since the last of them.
    pub are_needed: bool,
}

/// Where an entry lies, and where its bytes end in their segment.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    start: u32,
    end: u32,
    base_offset: i64,
    pub segment_end: u32,
}

impl Place {
    pub fn segment(&self) -> SegmentId {
        SegmentId::appended(self.base_offset)
    }
}

impl JournalFile {
    /// Whether a write has failed, so that its sync proves nothing.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Acquire)
    }

    pub(super) fn write(&self, position: u32, entries: &[u8]) {
        let written = self.file.write_at(&[entries], position.into());
        (self.has_failed).fetch_or(written.is_err(), Ordering::AcqRel);
        self.is_unsynced.store(true, Ordering::Release);
    }

    /// Whether entries have been written since the last call.
    pub(super) fn take_unsynced(&self) -> bool {
        self.is_unsynced.swap(false, Ordering::AcqRel)
    }

    /// A failure stops the broker.
    pub(super) fn sync(&self, disk: &Disk) -> Result<(), StorageError> {
        disk.or_stop(|| self.file.sync().at(&self.path))
    }

    pub(super) fn read(
        &self,
        places: &[Place],
        mut visit: impl FnMut(Entry<'_>),
    ) -> Result<(), StorageError> {
        for run in runs(places) {
            let mut bytes = vec![0; run.len()];
            (self.file.read_at(&mut bytes, run.start.into())).at(&self.path)?;
            stored::entries(&bytes, self.marker).for_each(|(_, entry)| visit(entry));
        }
        Ok(())
    }

    pub(super) fn zero(&self, places: &[Place]) -> Result<(), StorageError> {
        (runs(places).try_for_each(|run| zero(&*self.file, run))).at(&self.path)
    }
}

impl Contents {
    /// Makes a file of zeros. The caller syncs the directory.
    pub fn create(fs: &dyn Fs, dir: &Path, bytes: u32) -> Result<Self, StorageError> {
        let marker = getrandom::u64().expect("the operating system gives random bytes");
        let path = dir.join(stored::file_name(marker));
        let created = fs.create(&path).and_then(|file| {
            zero(&*file, 0..bytes)?;
            file.sync().map(|()| file)
        });
        let file = (created.at(&path)).inspect_err(|_| drop(fs.remove_file(&path)))?;
        Ok(Self::new(file, path, marker, bytes))
    }

    /// Reads a file that an earlier process wrote. It takes no more entries.
    pub fn read(fs: &dyn Fs, dir: &Path, marker: u64) -> Result<Self, StorageError> {
        let path = dir.join(stored::file_name(marker));
        let file = fs.open(&path).at(&path)?;
        let size = file.size().at(&path)?.min(FILE_BYTES_MAX);
        let mut bytes = vec![0; size as usize];
        let mut contents = Self::new(file.clone(), path.clone(), marker, 0);
        for (position, block) in (0..)
            .step_by(BLOCK_BYTES)
            .zip(bytes.chunks_mut(BLOCK_BYTES))
        {
            if let Err(error) = file.read_at(block, position) {
                contents.damage = Some(StorageError::damaged_file(&path, error));
            }
        }
        let (mut gaps, mut reached) = (Vec::new(), 0);
        for (place, entry) in stored::entries(&bytes, marker) {
            gaps.push(reached..place.start);
            reached = reached.max(contents.list(&entry, place.start as u32) as usize);
        }
        gaps.push(reached..bytes.len());
        let is_used = |gap: &Range<usize>| {
            bytes
                .get(gap.clone())
                .is_some_and(|it| it.iter().any(|&it| it != 0))
        };
        let remnants = gaps.into_iter().filter(is_used).map(|gap| Place {
            start: gap.start as u32,
            end: gap.end as u32,
            ..Place::default()
        });
        (contents.logs.entry(REMNANTS.into()).or_default().places).extend(remnants);
        Ok(contents)
    }

    fn new(file: Arc<dyn File>, path: PathBuf, marker: u64, free_bytes: u32) -> Self {
        Self {
            file: Arc::new(JournalFile {
                path,
                marker,
                file,
                is_unsynced: AtomicBool::new(false),
                has_failed: AtomicBool::new(false),
            }),
            free: 0..free_bytes,
            unwritten: Vec::new(),
            logs: HashMap::new(),
            damage: None,
        }
    }

    pub fn free_bytes(&self) -> usize {
        self.free.len()
    }

    pub fn close(&mut self) {
        self.free.end = self.free.start;
    }

    pub fn is_needed_by(&self, log: &str) -> bool {
        self.logs.get(log).is_some_and(|it| it.are_needed)
    }

    pub fn needers(&self) -> impl Iterator<Item = &str> {
        let needed = self.logs.iter().filter(|(_, it)| it.are_needed);
        needed.map(|(log, _)| &**log)
    }

    /// Says whether it has room for the entry. A used file that has none is full.
    pub fn add(&mut self, entry: &Entry<'_>) -> bool {
        let fits = entry.size() <= self.free.len() && !self.file.has_failed();
        if fits {
            entry.put(self.file.marker, &mut self.unwritten);
            self.free.start = self.list(entry, self.free.start);
        } else if self.free.start > 0 {
            self.close();
        }
        fits
    }

    /// The entries that are yet to be written, and their position.
    pub fn take_unwritten(&mut self) -> Option<(u32, Vec<u8>)> {
        let entries = Some(mem::take(&mut self.unwritten)).filter(|it| !it.is_empty())?;
        Some((self.free.start - entries.len() as u32, entries))
    }

    /// Gives where the entry ends.
    fn list(&mut self, entry: &Entry<'_>, start: u32) -> u32 {
        let entries = match self.logs.get_mut(entry.log) {
            Some(entries) => entries,
            None => self.logs.entry(entry.log.into()).or_default(),
        };
        let end = start + entry.size() as u32;
        entries.are_needed = true;
        entries.places.push(Place {
            start,
            end,
            base_offset: entry.base_offset,
            segment_end: entry.position + entry.bytes.len() as u32,
        });
        end
    }
}

/// The stretches of a file that these entries fill.
fn runs(places: &[Place]) -> impl Iterator<Item = Range<u32>> {
    let runs = places.chunk_by(|one, next| one.end == next.start);
    runs.map(|run| run[0].start..run[run.len() - 1].end)
}

fn zero(file: &dyn File, range: Range<u32>) -> std::io::Result<()> {
    (range.clone().step_by(ZEROS.len())).try_for_each(|start| {
        let bytes = ZEROS.len().min((range.end - start) as usize);
        file.write_at(&[&ZEROS[..bytes]], start.into())
    })
}
