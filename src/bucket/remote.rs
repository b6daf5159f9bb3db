//! Reading segments that are only in the bucket, as if they were files.
//!
//! Blocks are cached in memory alone, and for a few seconds, so no file has to be erased.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::blocks::get_blocks;
use super::client::Client;
use super::names;
use crate::format::bucket::{BLOCK_BYTES, SegmentCopy};
use crate::fs::File;
use crate::log::names::{SEGMENT_EXTENSIONS, SegmentId};
use crate::log::{Remote, StorageError};

/// A read holds a thread, and perhaps a pass.
const PATIENCE: Duration = Duration::from_secs(3);
const CACHED_BLOCKS_MAX: usize = 96;
/// All readers together are about this many blocks ahead at most.
const BLOCKS_AHEAD_MAX: usize = 48;
/// A read ahead takes this many in one request, which a store serves faster and for less.
const BLOCKS_PER_GET: usize = 5;
const KEPT: Duration = Duration::from_secs(5);

pub struct Reader {
    client: Client,
    runtime: Handle,
    /// Oldest first.
    cache: Mutex<VecDeque<Arc<Block>>>,
    segments: Mutex<Vec<Weak<RemoteSegment>>>,
    /// A segment has gone that may have kept its objects from a sweep.
    has_let_go: AtomicBool,
}

struct Block {
    file: Weak<RemoteFile>,
    position: u64,
    asked: Instant,
    bytes: OnceLock<Result<Bytes, StorageError>>,
}

/// While it exists its objects are kept, as an open file outlives its name.
struct RemoteSegment {
    reader: Arc<Reader>,
    files: Vec<(&'static str, Arc<RemoteFile>)>,
}

struct RemoteFile {
    this: Weak<Self>,
    reader: Arc<Reader>,
    /// Each piece's name, and where it ends in the file.
    pieces: Vec<(String, u64)>,
    /// Where the block that was read last ends.
    read_to: AtomicU64,
}

impl Reader {
    pub fn new(client: &Client) -> Arc<Self> {
        Arc::new(Self {
            client: client.lane(Some(PATIENCE)),
            runtime: Handle::current(),
            cache: Mutex::default(),
            segments: Mutex::default(),
            has_let_go: AtomicBool::new(false),
        })
    }

    pub fn segment(
        self: &Arc<Self>,
        log: &str,
        id: SegmentId,
        copy: &SegmentCopy,
    ) -> Arc<dyn Remote> {
        let file = |extension| {
            let pieces = names::pieces(log, id, copy, extension).scan(0, |end, (name, piece)| {
                *end += piece.bytes;
                Some((name, *end))
            });
            let file = Arc::new_cyclic(|this| RemoteFile {
                this: this.clone(),
                reader: self.clone(),
                pieces: pieces.collect(),
                read_to: AtomicU64::new(0),
            });
            (extension, file)
        };
        let segment = Arc::new(RemoteSegment {
            reader: self.clone(),
            files: SEGMENT_EXTENSIONS.map(file).into(),
        });
        self.segments.lock().push(Arc::downgrade(&segment));
        segment
    }

    /// The objects that may still be read.
    pub fn objects_in_use(&self) -> Vec<String> {
        self.has_let_go.store(false, Ordering::SeqCst);
        let mut segments = self.segments.lock();
        segments.retain(|it| it.strong_count() > 0);
        let segments = Vec::from_iter(segments.iter().filter_map(Weak::upgrade));
        let files = segments.iter().flat_map(|it| &it.files);
        let pieces = files.flat_map(|(_, file)| &file.pieces);
        pieces.map(|(name, _)| name.clone()).collect()
    }

    /// Whether fewer are in use than that last said.
    pub fn has_let_go(&self) -> bool {
        self.has_let_go.load(Ordering::SeqCst)
    }

    /// Frees the blocks that have been kept for long enough.
    pub fn expire(&self) {
        (self.cache.lock()).retain(|it| it.asked.elapsed() < KEPT || it.bytes.get().is_none());
    }
}

impl Remote for RemoteSegment {
    fn open(&self, extension: &str) -> Option<Arc<dyn File>> {
        let (_, file) = self.files.iter().find(|it| it.0 == extension)?;
        (!file.pieces.is_empty()).then(|| file.clone() as _)
    }
}

impl Drop for RemoteSegment {
    fn drop(&mut self) {
        let is_own = |block: &Block| self.files.iter().any(|it| it.1.this.ptr_eq(&block.file));
        self.reader.cache.lock().retain(|it| !is_own(it));
        self.reader.has_let_go.store(true, Ordering::SeqCst);
    }
}

impl RemoteFile {
    /// The block that holds `position`, fetched or on its way, and where it ends. A request for it
    /// takes up to `count` blocks of its piece.
    fn block(&self, position: u64, count: usize) -> Option<(Arc<Block>, u64)> {
        let place = self.pieces.partition_point(|it| it.1 <= position);
        let (name, piece_end) = self.pieces.get(place)?;
        let piece_start = place.checked_sub(1).map_or(0, |it| self.pieces[it].1);
        let number = (position - piece_start) / BLOCK_BYTES;
        let start = piece_start + number * BLOCK_BYTES;
        let end = (start + BLOCK_BYTES).min(*piece_end);

        let mut cache = self.reader.cache.lock();
        let find = |at| (cache.iter()).rfind(|it| it.position == at && it.file.ptr_eq(&self.this));
        if let Some(block) = find(start) {
            return Some((block.clone(), end));
        }
        let starts = (start..*piece_end).step_by(BLOCK_BYTES as usize);
        let lacking = starts.take(count).take_while(|&at| find(at).is_none());
        let blocks = Vec::from_iter(lacking.map(|position| {
            Arc::new(Block {
                file: self.this.clone(),
                position,
                asked: Instant::now(),
                bytes: OnceLock::new(),
            })
        }));
        let surplus = (cache.len() + blocks.len()).saturating_sub(CACHED_BLOCKS_MAX);
        cache.drain(..surplus);
        cache.extend(blocks.iter().cloned());
        drop(cache);
        let (client, name) = (self.reader.client.clone(), name.clone());
        let (first, numbers) = (blocks[0].clone(), number..number + blocks.len() as u64);
        let (filling, piece_bytes) = (Filling(blocks), piece_end - piece_start);
        self.reader.runtime.spawn(async move {
            let read = get_blocks(&client, &name, piece_bytes, numbers).await;
            for (block, bytes) in filling.0.iter().zip(read) {
                block.bytes.get_or_init(|| bytes);
            }
            drop(filling);
        });
        Some((first, end))
    }

    /// Readers share the lead, so that none pushes another's blocks out of the cache unread.
    fn read_ahead(&self, mut position: u64) {
        let cache = self.reader.cache.lock();
        let recent = cache.iter().rev().take(BLOCKS_AHEAD_MAX);
        let mut readers = Vec::from_iter(recent.filter_map(|it| it.file.upgrade()));
        drop(cache);
        readers.retain(|it| it.read_to.load(Ordering::Relaxed) < it.bytes());
        let readers = HashSet::<_>::from_iter(readers.iter().map(Arc::as_ptr)).len();
        let lead = BLOCKS_AHEAD_MAX / readers.max(1);
        for _ in 0..lead {
            match self.block(position, lead.min(BLOCKS_PER_GET)) {
                Some((_, end)) => position = end,
                None => break,
            }
        }
    }

    fn bytes(&self) -> u64 {
        self.pieces.last().map_or(0, |it| it.1)
    }

    fn read(&self, mut buffer: &mut [u8], mut position: u64, may_wait: bool) -> io::Result<()> {
        while !buffer.is_empty() {
            let (block, end) = self
                .block(position, 1)
                .ok_or(io::ErrorKind::UnexpectedEof)?;
            if self.read_to.swap(end, Ordering::Relaxed) == block.position {
                self.read_ahead(end);
            }
            let bytes = match may_wait {
                true => block.bytes.wait(),
                false => block.bytes.get().ok_or(io::ErrorKind::WouldBlock)?,
            };
            let bytes = bytes.as_ref().map_err(|error| {
                (self.reader.cache.lock()).retain(|it| !Arc::ptr_eq(it, &block));
                io::Error::other(error.clone())
            })?;
            let rest = &bytes[(position - block.position) as usize..];
            let filled;
            (filled, buffer) = buffer.split_at_mut(rest.len().min(buffer.len()));
            filled.copy_from_slice(&rest[..filled.len()]);
            position += filled.len() as u64;
        }
        Ok(())
    }
}

/// Frees the blocks' readers even if the runtime drops their task.
struct Filling(Vec<Arc<Block>>);

impl Drop for Filling {
    fn drop(&mut self) {
        for block in &self.0 {
            block.bytes.get_or_init(|| Err(StorageError::Stopped));
        }
    }
}

impl std::fmt::Debug for RemoteFile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.pieces.fmt(formatter)
    }
}

impl File for RemoteFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read(buffer, position, true)
    }

    fn read_cached_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        self.read(buffer, position, false)
    }

    fn write_at(&self, _: &[&[u8]], _: u64) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
