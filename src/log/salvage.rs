//! Reading what can still be read of a damaged segment.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::error::{AtPath, StorageError};
use super::index::Extent;
use super::scan::{Scanner, VisitError};
use crate::batch::{Batch, HEADER_BYTES, Header};
use crate::fs::File;

const SEARCH_BYTES: u64 = 256 * 1024;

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
    /// How many bytes the segment has.
    pub size: u64,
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
        let mut reached = Extent::starting_at(self.offsets.start);
        while reached.bytes < self.size {
            let mut scanner = Scanner::until(self.file.clone(), self.path, reached, self.size);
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
        let size = self.size.min(self.file.size().at(self.path)?);
        let is_plausible = |bytes: &[u8]| {
            Header::parse(bytes)
                .is_ok_and(|header| (offset_min..self.offsets.end).contains(&header.base_offset))
        };
        for start in (from..size).step_by(SEARCH_BYTES as usize) {
            let mut window =
                vec![0; (size - start).min(SEARCH_BYTES + HEADER_BYTES as u64) as usize];
            self.file.read_at(&mut window, start).at(self.path)?;
            if let Some(found) = window.windows(HEADER_BYTES).position(is_plausible) {
                return Ok(start + found as u64);
            }
        }
        Ok(self.size)
    }
}
