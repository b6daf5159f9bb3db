//! A segment's sparse index: where offsets and times lie, and which bytes have been checked.
//!
//! The segment is cut into chunks at batch boundaries. A chunk is either at most
//! [`CHUNK_BYTES`] long or a single batch, so one small read finds any batch in it.

use std::ops::Range;

use crate::batch::Header;
use crate::format::{Mirror, mirror, segment as stored};

/// Costs 25 bytes of memory a chunk, under 1 MiB for each GiB of log that is in use.
pub const CHUNK_BYTES: u64 = 32 * 1024;

/// How far a run of batches reaches, and a digest of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub bytes: u64,
    /// One past the last batch's last offset.
    pub next_offset: i64,
    /// A running CRC of each batch's base offset, size and CRC. A batch's own CRC leaves the
    /// first two out.
    pub fingerprint: u32,
}

impl Extent {
    pub fn starting_at(base_offset: i64) -> Self {
        Self {
            next_offset: base_offset,
            ..Self::default()
        }
    }

    pub fn push(&mut self, header: &Header) {
        let mut bounds = [0; 16];
        bounds[..8].copy_from_slice(&header.base_offset.to_be_bytes());
        bounds[8..12].copy_from_slice(&(header.size as u32).to_be_bytes());
        bounds[12..].copy_from_slice(&header.crc.to_be_bytes());
        self.fingerprint = crc32c::crc32c_append(self.fingerprint, &bounds);
        self.bytes += header.size as u64;
        self.next_offset = header.last_offset().saturating_add(1);
    }
}

#[derive(Clone, Copy, Debug)]
struct Chunk {
    next_offset: i64,
    max_timestamp: i64,
    /// Segments stay under 4 GiB: `segment.bytes` and a batch are each under 2.
    end_position: u32,
    fingerprint: u32,
}

#[derive(Clone, Debug)]
pub struct Index {
    base_offset: i64,
    chunks: Vec<Chunk>,
    /// Whether this process wrote or checked each chunk.
    verified: Vec<bool>,
}

mirror!(struct Extent = stored::Extent { bytes, next_offset, fingerprint });
mirror!(struct Chunk = stored::Chunk { next_offset, max_timestamp, end_position, fingerprint });

impl Index {
    pub fn new(base_offset: i64) -> Self {
        Self {
            base_offset,
            chunks: Vec::new(),
            verified: Vec::new(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        stored::INDEX_FILE.encode(&stored::Index {
            base_offset: self.base_offset,
            chunks: self.chunks.freeze(),
        })
    }

    /// The index of the chunks that end within `bytes`.
    pub fn up_to(&self, bytes: u64) -> Self {
        let chunks = self.chunk_of_position(bytes);
        Self {
            base_offset: self.base_offset,
            chunks: self.chunks[..chunks].to_vec(),
            verified: self.verified[..chunks].to_vec(),
        }
    }

    /// Takes up an index that was read from a file, unless it cannot describe this segment.
    pub fn adopt(saved: stored::Index, base_offset: i64, known: Extent) -> Option<Self> {
        let index = Self {
            base_offset: saved.base_offset,
            verified: vec![false; saved.chunks.len()],
            chunks: Mirror::thaw(saved.chunks),
        };
        let ascends = index.chunks.windows(2).all(|pair| {
            pair[0].end_position < pair[1].end_position && pair[0].next_offset < pair[1].next_offset
        });
        (ascends && index.base_offset == base_offset && index.extent().bytes <= known.bytes)
            .then_some(index)
    }

    /// Adds a batch that this process wrote or checked.
    pub fn push(&mut self, header: &Header) {
        let mut extent = self.extent();
        extent.push(header);
        let mut chunk = Chunk {
            next_offset: extent.next_offset,
            max_timestamp: header.max_timestamp,
            end_position: extent.bytes as u32,
            fingerprint: extent.fingerprint,
        };
        let last_start = self
            .extent_before(self.chunks.len().saturating_sub(1))
            .bytes;
        match self.chunks.last_mut() {
            Some(last) if extent.bytes - last_start <= CHUNK_BYTES => {
                chunk.max_timestamp = chunk.max_timestamp.max(last.max_timestamp);
                *last = chunk;
            }
            _ => {
                self.chunks.push(chunk);
                self.verified.push(true);
            }
        }
    }

    pub fn extent(&self) -> Extent {
        self.extent_before(self.chunks.len())
    }

    fn extent_before(&self, chunk: usize) -> Extent {
        match chunk.checked_sub(1).map(|previous| self.chunks[previous]) {
            None => Extent::starting_at(self.base_offset),
            Some(previous) => Extent {
                bytes: previous.end_position.into(),
                next_offset: previous.next_offset,
                fingerprint: previous.fingerprint,
            },
        }
    }

    /// Where a chunk starts and ends, if there is one of that number.
    pub fn span(&self, chunk: usize) -> Option<Range<Extent>> {
        (chunk < self.chunks.len())
            .then(|| self.extent_before(chunk)..self.extent_before(chunk + 1))
    }

    /// The first chunk that reaches `offset`.
    pub fn chunk_of_offset(&self, offset: i64) -> usize {
        self.chunks
            .partition_point(|chunk| chunk.next_offset <= offset)
    }

    /// The chunk that holds the byte at `position`.
    pub fn chunk_of_position(&self, position: u64) -> usize {
        self.chunks
            .partition_point(|chunk| u64::from(chunk.end_position) <= position)
    }

    /// The first chunk from `from` on that holds a timestamp of at least `timestamp`.
    pub fn chunk_of_time(&self, from: usize, timestamp: i64) -> Option<usize> {
        (from..self.chunks.len()).find(|&chunk| self.chunks[chunk].max_timestamp >= timestamp)
    }

    pub fn max_timestamp(&self, chunk: usize) -> i64 {
        self.chunks[chunk].max_timestamp
    }

    /// The first run of unchecked chunks among `chunks`.
    pub fn first_unverified(&self, chunks: Range<usize>) -> Option<Range<usize>> {
        let first = chunks.clone().find(|&chunk| !self.verified[chunk])?;
        let end = (first..chunks.end).find(|&chunk| self.verified[chunk]);
        Some(first..end.unwrap_or(chunks.end))
    }

    /// Where a run of chunks starts and ends.
    pub fn run_span(&self, chunks: &Range<usize>) -> Range<Extent> {
        self.extent_before(chunks.start)..self.extent_before(chunks.end)
    }

    pub fn mark_verified(&mut self, chunks: Range<usize>) {
        self.verified[chunks].fill(true);
    }
}
