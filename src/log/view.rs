//! Reading: an immutable view of the log, and the batches that answer a fetch.
//!
//! No empty batch is stored. Where compaction has left nothing between an offset and the end, the
//! answer is one empty batch made on the spot, so that the reader still reaches the end.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::aborted::{AbortedIndex, AbortedRange};
use super::epochs::LeaderEpochs;
use super::error::{Offsets, ReadError, StorageError, Wait};
use super::index::Extent;
use super::scan::damage_at;
use super::segment::Segment;
use crate::batch::{self, Batch, BatchError, Header};
use crate::fs::File;

/// Below this, copying into the reply is cheaper than a `sendfile` call of its own.
const COPY_BYTES_MAX: usize = 32 * 1024;

/// The log as readers see it at one moment.
#[derive(Debug)]
pub struct View {
    pub offsets: Offsets,
    pub(super) segments: Arc<[Arc<Segment>]>,
    pub(super) aborted: AbortedIndex,
    pub(super) epochs: LeaderEpochs,
}

#[derive(Clone, Copy, Debug)]
pub struct ReadRequest {
    pub offset: i64,
    pub max_bytes: usize,
    /// Give the first batch even if it is larger than `max_bytes`.
    pub at_least_one: bool,
    pub committed_only: bool,
    /// Give bytes, never a file range.
    pub copy: bool,
}

#[derive(Debug)]
pub struct Fetched {
    pub offsets: Offsets,
    /// Whole batches, checked.
    pub records: FetchedRecords,
    /// For a `committed_only` read, the aborted transactions among them, by first offset.
    pub aborted: Vec<AbortedRange>,
    /// `records` is just the empty batch that covers the end of the log.
    pub only_cover: bool,
    /// Where the next read goes on.
    pub next_offset: i64,
    /// There is more to read past this answer.
    pub more: bool,
    /// The records are on their way from the bucket. The log's watchers hear when they have come.
    pub is_pending: bool,
}

#[derive(Debug)]
pub enum FetchedRecords {
    Bytes(Bytes),
    File(FileRange),
}

/// Part of a segment, with the file held open.
#[derive(Debug)]
pub struct FileRange {
    pub position: u64,
    pub len: usize,
    file: Arc<dyn File>,
    segment: Arc<Segment>,
}

impl Fetched {
    /// An answer with no records, for a read at `offset`.
    pub fn nothing(offsets: Offsets, offset: i64) -> Self {
        Self {
            offsets,
            records: FetchedRecords::Bytes(Bytes::new()),
            aborted: Vec::new(),
            only_cover: false,
            next_offset: offset,
            more: false,
            is_pending: false,
        }
    }
}

impl FetchedRecords {
    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::File(range) => range.len,
        }
    }
}

/// A batch: its segment, its position there, and its header.
type Located<'a> = (&'a Arc<Segment>, u64, Header);

impl FileRange {
    pub fn file(&self) -> &dyn File {
        &*self.file
    }

    /// The segment has been replaced or deleted, and this range keeps its bytes in existence.
    pub fn is_retired(&self) -> bool {
        self.segment.is_retired()
    }
}

impl View {
    /// The segments that may hold offsets from `from` up to `limit`.
    pub(super) fn segments_between(&self, from: i64, limit: i64) -> &[Arc<Segment>] {
        let after = self
            .segments
            .partition_point(|segment| segment.id.base_offset <= from);
        let end = self
            .segments
            .partition_point(|segment| segment.id.base_offset < limit);
        self.segments
            .get(after.saturating_sub(1)..end)
            .unwrap_or_default()
    }

    pub(super) fn read(&self, request: ReadRequest, wait: Wait) -> Result<Fetched, ReadError> {
        if !(self.offsets.start..=self.offsets.high_watermark).contains(&request.offset) {
            return Err(ReadError::OutOfRange(self.offsets));
        }
        let limit = self.offsets.limit(request.committed_only);
        let mut fetched = Fetched::nothing(self.offsets, request.offset);
        if request.offset >= limit {
            return Ok(fetched);
        }
        let fits = |bytes: usize| request.at_least_one || bytes <= request.max_bytes;
        let Some((segment, start, first)) = self.first_batch(request.offset, limit, wait)? else {
            // With an earlier epoch, its reader would seem to be past that epoch's end.
            let cover = batch::empty(limit - 1, self.epochs.at(limit - 1));
            fetched.only_cover = fits(cover.len());
            fetched.more = !fetched.only_cover;
            if fetched.only_cover {
                fetched.records = FetchedRecords::Bytes(Bytes::copy_from_slice(&cover));
            }
            return Ok(fetched);
        };
        if !fits(first.size) {
            fetched.more = true;
            return Ok(fetched);
        }
        let position_max = start.saturating_add(request.max_bytes.max(first.size) as u64);
        let (end, next_offset) = end_of_answer(segment, start..position_max, limit, wait)?;
        fetched.records = load(segment, start, (end - start) as usize, request.copy, wait)?;
        (fetched.next_offset, fetched.more) = (next_offset, next_offset < limit);
        if request.committed_only {
            fetched.aborted = self.aborted.between(request.offset..next_offset);
            fetched
                .aborted
                .sort_unstable_by_key(|range| range.first_offset);
        }
        Ok(fetched)
    }

    /// The first batch below `limit` that holds a record at or after `offset`.
    fn first_batch(
        &self,
        mut offset: i64,
        limit: i64,
        wait: Wait,
    ) -> Result<Option<Located<'_>>, StorageError> {
        for segment in self.segments_between(offset, limit) {
            loop {
                let chunk = segment.index(wait)?.read().chunk_of_offset(offset);
                let reaches = |_, header: &Header| header.last_offset() >= offset;
                let Some((position, header)) = segment.find_in_chunk(chunk, wait, reaches)? else {
                    break;
                };
                if header.base_offset >= limit {
                    return Ok(None);
                }
                if has_record_from(segment, position, &header, offset, wait)? {
                    return Ok(Some((segment, position, header)));
                }
                offset = header.last_offset() + 1;
            }
        }
        Ok(None)
    }
}

/// Some clients never get past a batch whose records all lie before the offset that they asked for.
fn has_record_from(
    segment: &Segment,
    position: u64,
    header: &Header,
    offset: i64,
    wait: Wait,
) -> Result<bool, StorageError> {
    if offset < header.base_offset + i64::from(header.record_count) {
        return Ok(true);
    }
    wait.allow()?;
    let bytes = segment.read(position, header.size, wait)?;
    let search = || -> Result<bool, BatchError> {
        let mut scratch = Vec::new();
        let last = Batch::parse(&bytes)?
            .records(&mut scratch)?
            .last()
            .transpose()?;
        Ok(last.is_some_and(|record| record.offset >= offset))
    };
    search().map_err(|error| {
        let at = Extent {
            bytes: position,
            ..Extent::starting_at(header.base_offset)
        };
        damage_at(segment.path(), at, error)
    })
}

/// Where the whole batches end that stay within `allowed` and below `limit`, and the offset
/// that follows them. It leaves them in the page cache: `sendfile` of cold pages would stall a worker.
fn end_of_answer(
    segment: &Segment,
    allowed: Range<u64>,
    limit: i64,
    wait: Wait,
) -> Result<(u64, i64), StorageError> {
    let index = segment.index(wait)?.read();
    let chunk = index
        .chunk_of_position(allowed.end)
        .min(index.chunk_of_offset(limit));
    let (whole, cut) = (index.extent(), index.span(chunk));
    let certain_chunks = index.chunk_of_position(allowed.start)..chunk;
    drop(index);
    // Front to back, and before the look at the last chunk, or the kernel stops reading ahead.
    let certain_end = cut.as_ref().map_or(whole.bytes, |span| span.start.bytes);
    if certain_end > allowed.start + COPY_BYTES_MAX as u64 {
        segment.verify(certain_chunks, wait)?;
        segment.bring_into_cache(allowed.start..certain_end, wait)?;
    }
    let left_out = |position: u64, header: &Header| {
        position + header.size as u64 > allowed.end || header.base_offset >= limit
    };
    let first_left_out = if cut.is_some() {
        segment.find_in_chunk(chunk, wait, left_out)?
    } else {
        None
    };
    Ok(
        first_left_out.map_or((whole.bytes, whole.next_offset), |(position, header)| {
            (position, header.base_offset)
        }),
    )
}

fn load(
    segment: &Arc<Segment>,
    position: u64,
    len: usize,
    copy: bool,
    wait: Wait,
) -> Result<FetchedRecords, StorageError> {
    let index = segment.index(wait)?.read();
    let chunks =
        index.chunk_of_position(position)..index.chunk_of_position(position + len as u64 - 1) + 1;
    drop(index);
    segment.verify(chunks, wait)?;
    let file = segment.file(wait)?;
    if copy || len <= COPY_BYTES_MAX || file.descriptor().is_none() {
        return Ok(FetchedRecords::Bytes(
            segment.read(position, len, wait)?.into(),
        ));
    }
    Ok(FetchedRecords::File(FileRange {
        position,
        len,
        file,
        segment: segment.clone(),
    }))
}
