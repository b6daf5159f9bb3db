//! One segment file and its index. Readers, the appender and the cleaner share it.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use super::disk::{CachedFile, Disk};
use super::error::{AtPath, StorageError, Wait};
use super::files;
use super::follower::Remote;
use super::index::{CHUNK_BYTES, Extent, Index};
use super::names::{INDEX_EXTENSION, SEGMENT_EXTENSION, SEGMENT_EXTENSIONS, SegmentId};
use super::scan::{Scanner, damage_at};
use crate::batch::{HEADER_BYTES, Header};
use crate::format::segment::INDEX_FILE;
use crate::fs::{self, File};

const SIBLING_STEP_BYTES: usize = 4 << 20;

/// A smaller segment gets no index file and no key filter: reading it costs no more than they do.
pub const SMALL_SEGMENT_BYTES: u64 = 256 * 1024;

/// The stride at which a range is probed for, and read into, the page cache.
const CACHE_STRIDE_BYTES: usize = 256 * 1024;

pub struct Segment {
    pub id: SegmentId,
    disk: Arc<Disk>,
    file: Arc<CachedFile>,
    /// Stands in for the file while that is not on the disk.
    remote: Mutex<Option<Arc<dyn Remote>>>,
    /// What the file held when this value was made. Appends load the index first, and grow that.
    stored: Extent,
    index: OnceLock<RwLock<Index>>,
    index_loading: Mutex<()>,
    /// How many of the segment's bytes the index file covers.
    index_saved_bytes: AtomicU64,
    retired: AtomicBool,
    /// How many backups have yet to copy it.
    pub(super) pins: AtomicUsize,
}

impl std::fmt::Debug for Segment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path().fmt(formatter)
    }
}

impl Segment {
    /// A segment that is already on disk. Nothing is read until it is used.
    pub(super) fn existing(
        disk: &Arc<Disk>,
        dir: &Path,
        id: SegmentId,
        stored: Extent,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            disk: disk.clone(),
            file: CachedFile::new(id.path_in(dir)),
            remote: Mutex::new(None),
            stored,
            index: OnceLock::new(),
            index_loading: Mutex::new(()),
            index_saved_bytes: AtomicU64::new(0),
            retired: AtomicBool::new(false),
            pins: AtomicUsize::new(0),
        })
    }

    pub(super) fn create(
        disk: &Arc<Disk>,
        dir: &Path,
        id: SegmentId,
    ) -> Result<Arc<Self>, StorageError> {
        let segment = Self::existing(disk, dir, id, Extent::starting_at(id.base_offset));
        disk.with_descriptors(|| disk.create(&segment.file))?;
        segment.index(Wait::Yes)?;
        Ok(segment)
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// The path of a file that is derived from this segment.
    pub fn sibling(&self, extension: &str) -> PathBuf {
        self.path().with_extension(extension)
    }

    pub(super) fn file(&self, wait: Wait) -> Result<Arc<dyn File>, StorageError> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        if let Some(file) = self.remote_file(SEGMENT_EXTENSION) {
            return Ok(file);
        }
        wait.allow()?;
        let opened = self.disk.with_descriptors(|| self.disk.open(&self.file));
        // It may have left the disk just now.
        opened.or_else(|error| self.remote_file(SEGMENT_EXTENSION).ok_or(error))
    }

    fn remote_file(&self, extension: &str) -> Option<Arc<dyn File>> {
        self.remote.lock().as_ref()?.open(extension)
    }

    /// Whether its batches are read from the second copy.
    pub fn is_remote(&self) -> bool {
        self.remote.lock().is_some()
    }

    pub(super) fn set_remote(&self, remote: Option<Arc<dyn Remote>>) {
        let _dropped_unlocked = std::mem::replace(&mut *self.remote.lock(), remote);
        self.file.replace(None);
    }

    /// A file that is derived from this segment. One that only the second copy has is kept here too.
    pub fn read_sibling(&self, extension: &str) -> Option<Vec<u8>> {
        let (fs, path) = (&*self.disk.fs, self.sibling(extension));
        fs::read_file(fs, &path).ok().or_else(|| {
            let remote = self.remote_file(extension)?;
            // In steps, since the size is only what a checkpoint claims.
            let (size, mut bytes) = (remote.size().ok()? as usize, Vec::new());
            for start in (0..size).step_by(SIBLING_STEP_BYTES) {
                bytes.resize(size.min(start + SIBLING_STEP_BYTES), 0);
                remote.read_at(&mut bytes[start..], start as u64).ok()?;
            }
            files::write_derived(fs, &path, &bytes);
            if self.is_retired() {
                let _else_at_the_next_start = files::remove(fs, &path);
            }
            Some(bytes)
        })
    }

    /// An index file for its first `bytes`.
    pub fn encode_index(&self, bytes: u64) -> Result<Vec<u8>, StorageError> {
        let index = self.index(Wait::Yes)?.read().up_to(bytes);
        Ok(index.encode())
    }

    /// Whether the log has let go of this segment.
    pub fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }

    pub(super) fn retire(&self) {
        self.retired.store(true, Ordering::Release);
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.pins.load(Ordering::Acquire) > 0
    }

    /// Removes its file and those that are derived from it.
    pub(super) fn unlink(&self) -> Result<(), StorageError> {
        let remove = |extension| files::remove(&*self.disk.fs, &self.sibling(extension));
        SEGMENT_EXTENSIONS.into_iter().try_for_each(remove)
    }

    /// Scans the batches between two known points.
    pub fn scan(&self, span: Range<Extent>) -> Result<Scanner, StorageError> {
        Ok(Scanner::between(self.file(Wait::Yes)?, self.path(), span))
    }

    /// Scans from the start of the segment to `end`.
    pub fn scan_to(&self, end: Extent) -> Result<Scanner, StorageError> {
        self.scan(Extent::starting_at(self.id.base_offset)..end)
    }

    /// Scans to `end`, starting at or shortly before `offset`.
    pub fn scan_from(&self, offset: i64, end: Extent) -> Result<Scanner, StorageError> {
        if offset <= self.id.base_offset {
            return self.scan_to(end);
        }
        let index = self.index(Wait::Yes)?.read();
        let start = index
            .span(index.chunk_of_offset(offset))
            .map(|span| span.start);
        drop(index);
        self.scan(start.filter(|start| start.bytes < end.bytes).unwrap_or(end)..end)
    }

    pub(super) fn index(&self, wait: Wait) -> Result<&RwLock<Index>, StorageError> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        wait.allow()?;
        let _loading = self.index_loading.lock();
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let index = self.load_index()?;
        Ok(self.index.get_or_init(|| RwLock::new(index)))
    }

    fn load_index(&self) -> Result<Index, StorageError> {
        let saved = (self.stored.bytes >= SMALL_SEGMENT_BYTES)
            .then(|| INDEX_FILE.decode(&self.read_sibling(INDEX_EXTENSION)?).ok())
            .flatten()
            .and_then(|index| Index::adopt(index, self.id.base_offset, self.stored));
        if let Some(saved) = saved {
            let saved_bytes = saved.extent().bytes;
            if let Ok(index) = self.complete_index(saved) {
                self.index_saved_bytes.store(saved_bytes, Ordering::Relaxed);
                return Ok(index);
            }
        }
        let rebuilt = self.complete_index(Index::new(self.id.base_offset))?;
        if rebuilt.extent().bytes >= SMALL_SEGMENT_BYTES {
            self.save_index(&rebuilt);
        }
        Ok(rebuilt)
    }

    fn complete_index(&self, mut index: Index) -> Result<Index, StorageError> {
        self.scan(index.extent()..self.stored)?.for_each(|batch| {
            index.push(batch.header());
            Ok(())
        })?;
        Ok(index)
    }

    /// A copy of the index, if its file is missing or well behind.
    pub(super) fn unsaved_index(&self) -> Option<Index> {
        let index = self.index.get()?.read();
        let saved_bytes = self.index_saved_bytes.load(Ordering::Relaxed);
        (index.extent().bytes >= saved_bytes + SMALL_SEGMENT_BYTES).then(|| index.clone())
    }

    pub(super) fn save_index(&self, index: &Index) {
        files::write_derived(
            &*self.disk.fs,
            &self.sibling(INDEX_EXTENSION),
            &index.encode(),
        );
        self.index_saved_bytes
            .store(index.extent().bytes, Ordering::Relaxed);
    }

    /// Checks the CRC of whatever this process has neither written nor checked among `chunks`.
    pub(super) fn verify(&self, chunks: Range<usize>, wait: Wait) -> Result<(), StorageError> {
        let index = self.index(wait)?;
        loop {
            let known = index.read();
            let Some(run) = known.first_unverified(chunks.clone()) else {
                return Ok(());
            };
            let span = known.run_span(&run);
            drop(known);
            wait.allow()?;
            self.scan(span)?.for_each(|_| Ok(()))?;
            index.write().mark_verified(run);
        }
    }

    /// The first batch of a chunk for which `wanted(position, header)` holds.
    pub(super) fn find_in_chunk(
        &self,
        chunk: usize,
        wait: Wait,
        wanted: impl Fn(u64, &Header) -> bool,
    ) -> Result<Option<(u64, Header)>, StorageError> {
        let Some(span) = self.index(wait)?.read().span(chunk) else {
            return Ok(None);
        };
        self.verify(chunk..chunk + 1, wait)?;
        let bytes = match span.end.bytes - span.start.bytes {
            single_batch if single_batch > CHUNK_BYTES => HEADER_BYTES,
            several => several as usize,
        };
        let buffer = self.read(span.start.bytes, bytes, wait)?;
        let mut skipped = 0;
        while skipped < buffer.len() {
            let header = Header::parse(&buffer[skipped..])
                .map_err(|error| damage_at(self.path(), span.start, error))?;
            let position = span.start.bytes + skipped as u64;
            if wanted(position, &header) {
                return Ok(Some((position, header)));
            }
            skipped += header.size;
        }
        Ok(None)
    }

    pub(super) fn read(
        &self,
        position: u64,
        len: usize,
        wait: Wait,
    ) -> Result<Vec<u8>, StorageError> {
        let mut buffer = vec![0; len];
        let file = self.file(wait)?;
        let read = match wait {
            Wait::No => file.read_cached_at(&mut buffer, position),
            Wait::Yes => file.read_at(&mut buffer, position),
        };
        self.judge_read(read, position)?;
        Ok(buffer)
    }

    /// Only indexed bytes are read, so a file that ends before them has been cut.
    fn judge_read(&self, read: io::Result<()>, position: u64) -> Result<(), StorageError> {
        match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                let size = self.file(Wait::Yes)?.size().at(self.path())?;
                let index = self.index(Wait::Yes)?.read();
                let chunk = index.span(index.chunk_of_position(size.max(position)));
                let at = chunk.map_or(index.extent(), |span| span.start);
                Err(damage_at(self.path(), at, "the file is cut short"))
            }
            read => read.at(self.path()),
        }
    }

    /// Reads `range` from the first stride that is not in the page cache. Its start is known to be.
    pub(super) fn bring_into_cache(
        &self,
        range: Range<u64>,
        wait: Wait,
    ) -> Result<(), StorageError> {
        let file = self.file(wait)?;
        let stride_end = |start: u64| range.end.min(start + CACHE_STRIDE_BYTES as u64);
        let is_cached = |&start: &u64| file.read_cached_at(&mut [0], stride_end(start) - 1).is_ok();
        let mut buffer = Vec::new();
        for start in range
            .clone()
            .step_by(CACHE_STRIDE_BYTES)
            .skip_while(is_cached)
        {
            wait.allow()?;
            buffer.resize((stride_end(start) - start) as usize, 0);
            self.judge_read(file.read_at(&mut buffer, start), start)?;
        }
        Ok(())
    }

    /// Writes a batch at the end, which is `position`, with the offset and the leader epoch that
    /// `header` has. After an error the file ends there again.
    pub(super) fn write(
        &self,
        header: &Header,
        batch: &[u8],
        position: u64,
    ) -> Result<(), StorageError> {
        let file = self.file(Wait::Yes)?;
        let stamp = header.stamp();
        let written = file.write_at(&[&stamp, &batch[stamp.len()..]], position);
        if written.is_err() {
            // If the next batch goes to a new segment, no later sync covers this one. A part that
            // a power cut brought back would then end the log here.
            (self.disk).or_stop(|| file.truncate(position).at(self.path()))?;
            self.sync()?;
        }
        written.at(self.path())
    }

    /// Makes the file's contents durable. A failure stops the broker.
    pub(super) fn sync(&self) -> Result<(), StorageError> {
        self.disk
            .or_stop(|| self.file(Wait::Yes)?.sync().at(self.path()))
    }
}
