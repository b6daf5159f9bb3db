//! Reads a stretch of a segment batch by batch, checking each.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{AtPath, StorageError};
use super::index::Extent;
use crate::batch::{Batch, HEADER_BYTES, Header, Record};
use crate::fs::File;

/// Large enough to hide the system call, small enough to stay in the processor's cache.
pub(super) const READ_BYTES: u64 = 256 * 1024;

/// A cursor over stored batches. It yields only batches whose CRC is right and whose offsets ascend.
pub struct Scanner {
    file: Arc<dyn File>,
    path: PathBuf,
    /// What has been yielded so far.
    reached: Extent,
    /// Where the batch that was yielded last starts.
    last_start: Extent,
    end_position: u64,
    /// What `reached` must equal at the end, if that is known.
    expected: Option<Extent>,
    buffer: Vec<u8>,
    buffered: Range<u64>,
}

impl Scanner {
    /// Scans between two known points, and checks at the end that the batches were the known ones.
    pub fn between(file: Arc<dyn File>, path: &Path, span: Range<Extent>) -> Self {
        let mut scanner = Self::until(file, path, span.start, span.end.bytes);
        scanner.expected = Some(span.end);
        scanner
    }

    /// Scans from a known point to a position.
    pub fn until(file: Arc<dyn File>, path: &Path, from: Extent, end_position: u64) -> Self {
        Self {
            file,
            path: path.to_owned(),
            reached: from,
            last_start: from,
            end_position,
            expected: None,
            buffer: Vec::new(),
            buffered: 0..0,
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>, StorageError> {
        let start = self.reached;
        if start.bytes >= self.end_position {
            return match self.expected {
                Some(expected) if expected != start => {
                    Err(self.damage("the batches up to here are not the ones that were written"))
                }
                _ => Ok(None),
            };
        }
        self.last_start = start;
        let head = self.fill(HEADER_BYTES)?;
        let header = Header::parse(&self.buffer[head]).map_err(|error| self.damage(error))?;
        let offset_max = self.expected.map_or(i64::MAX, |end| end.next_offset);
        let last_offset = header
            .base_offset
            .checked_add(header.last_offset_delta.into());
        if header.base_offset < start.next_offset
            || last_offset.is_none_or(|last| last >= offset_max)
        {
            return Err(self.damage("the batch's offset is out of order"));
        }
        let whole = self.fill(header.size)?;
        let batch = Batch::parse(&self.buffer[whole])
            .and_then(|batch| batch.verify_crc().map(|()| batch))
            .map_err(|error| damage_at(&self.path, start, error))?;
        self.reached.push(&header);
        Ok(Some(batch))
    }

    /// Damage in the batch that was read last.
    pub fn damage(&self, reason: impl ToString) -> StorageError {
        damage_at(&self.path, self.last_start, reason)
    }

    /// Makes the next `len` bytes available, and says where they are in the buffer.
    fn fill(&mut self, len: usize) -> Result<Range<usize>, StorageError> {
        let wanted = self.reached.bytes..self.reached.bytes + len as u64;
        if wanted.end > self.end_position {
            return Err(self.damage("the batch is cut short"));
        }
        if wanted.end > self.buffered.end {
            let end = (wanted.start + READ_BYTES).clamp(wanted.end, self.end_position);
            // In a file that was cut, the batches before the cut are still good.
            let is_cut = |error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
            let read = match self.read(wanted.start..end) {
                Err(error) if is_cut(&error) => self.read(wanted.clone()),
                read => read,
            };
            match read {
                Err(error) if is_cut(&error) => return Err(self.damage("the file is cut short")),
                read => read.at(&self.path)?,
            }
        }
        let start = (wanted.start - self.buffered.start) as usize;
        Ok(start..start + len)
    }

    /// Makes the buffer hold `range`, keeping the part of it that is there already.
    fn read(&mut self, range: Range<u64>) -> io::Result<()> {
        let kept = self.buffered.end.saturating_sub(range.start) as usize;
        let held = (self.buffered.end - self.buffered.start) as usize;
        self.buffer.copy_within(held - kept..held, 0);
        self.buffered = range.start..range.start + kept as u64;
        let size = (range.end - range.start) as usize;
        if self.buffer.len() < size {
            self.buffer.resize(size, 0);
        }
        self.file
            .read_at(&mut self.buffer[kept..size], self.buffered.end)?;
        self.buffered.end = range.end;
        Ok(())
    }
}

pub(super) fn damage_at(path: &Path, at: Extent, reason: impl ToString) -> StorageError {
    StorageError::Damaged {
        path: path.to_owned(),
        position: at.bytes,
        offset: Some(at.next_offset),
        reason: reason.to_string(),
    }
}

/// A failure while visiting a batch: in its records, or anywhere else.
#[derive(Debug, thiserror::Error)]
pub enum VisitError {
    #[error(transparent)]
    Records(#[from] crate::batch::BatchError),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Scanner {
    /// Visits batches until `visit` returns something. Records that do not parse count as damage.
    pub fn find<T>(
        &mut self,
        mut visit: impl FnMut(Batch<'_>) -> Result<Option<T>, VisitError>,
    ) -> Result<Option<T>, StorageError> {
        while let Some(batch) = self.next_batch()? {
            match visit(batch) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(VisitError::Records(error)) => return Err(self.damage(error)),
                Err(VisitError::Storage(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Visits records, those of transaction markers too, until `visit` returns something.
    pub fn find_record<T>(
        &mut self,
        mut visit: impl FnMut(&Header, Record<'_>) -> Option<T>,
    ) -> Result<Option<T>, StorageError> {
        let mut scratch = Vec::new();
        self.find(|batch| {
            for record in batch.records(&mut scratch)? {
                if let Some(found) = visit(batch.header(), record?) {
                    return Ok(Some(found));
                }
            }
            Ok(None)
        })
    }

    pub fn for_each_record(
        &mut self,
        mut visit: impl FnMut(&Header, Record<'_>),
    ) -> Result<(), StorageError> {
        let visit = |header: &Header, record: Record<'_>| {
            visit(header, record);
            None::<()>
        };
        self.find_record(visit).map(drop)
    }

    /// Visits every batch.
    pub fn for_each(
        &mut self,
        mut visit: impl FnMut(Batch<'_>) -> Result<(), VisitError>,
    ) -> Result<(), StorageError> {
        self.find(|batch| visit(batch).map(|()| None::<()>))
            .map(drop)
    }
}
