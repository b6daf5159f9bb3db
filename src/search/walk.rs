//! Reading every stored batch of a log, however long that takes.

use super::corpus::{Corpus, Standings};
use crate::batch::{BatchError, Codec, Header, Records};
use crate::log::names::SegmentId;
use crate::log::{Log, Snapshot, StorageError};

/// Is told of each batch's size before it is read. It may wait, and an error ends the search.
pub type Pace<'a> = &'a dyn Fn(usize) -> Result<(), StorageError>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Searched {
    pub files: u64,
    pub bytes: u64,
    pub records: u64,
    pub compressed_batches: u64,
}

impl Searched {
    pub(super) fn add(&mut self, batch: &Header) {
        self.bytes += batch.size as u64;
        if !batch.is_control() {
            self.records += u64::from(batch.record_count.unsigned_abs());
            self.compressed_batches += u64::from(batch.codec() != Codec::None);
        }
    }
}

/// A place in a log. It holds one segment at a time, so passes go on meanwhile: they may remove
/// records ahead of it, but never move one.
#[derive(Default)]
pub(super) struct Walk {
    next_offset: i64,
    segment: Option<SegmentId>,
    pub searched: Searched,
}

impl Walk {
    pub fn starting_at(next_offset: i64) -> Self {
        Self {
            next_offset,
            ..Self::default()
        }
    }

    pub fn next_offset(&self) -> i64 {
        self.next_offset
    }

    /// Visits the batches of data up to `end`, or to where the log ends now.
    pub fn advance(
        &mut self,
        log: &Log,
        end: i64,
        pace: Pace<'_>,
        mut visit: impl FnMut(&Standings, &Header, Records<'_>) -> Result<(), BatchError>,
    ) -> Result<(), StorageError> {
        let end = end.min(log.inspect(|state| state.version.end_offset));
        let mut scratch = Vec::new();
        while self.next_offset < end {
            let from = self.next_offset;
            let next = |snapshot: &Snapshot| {
                let mut segments = snapshot.segments();
                let (meta, segment) = segments.find(|(it, _)| it.next_offset() > from)?;
                Some((meta.extent, meta.id, segment.clone()))
            };
            let Corpus {
                snapshot,
                standings,
            } = Corpus::of(log, |it| from..next(it).map_or(from, |it| it.0.next_offset));
            let Some((extent, id, segment)) = next(&snapshot) else {
                break;
            };
            drop(snapshot);
            let mut scanner = match segment.scan_from(from, extent) {
                Err(error) if error.is_not_found() && segment.is_retired() => continue,
                scanner => scanner?,
            };
            if self.segment.replace(id) != Some(id) {
                self.searched.files += 1;
            }
            let stopped = scanner.find(|batch| {
                let header = batch.header();
                if header.last_offset() < from {
                    return Ok(None);
                }
                pace(header.size)?;
                self.searched.add(header);
                if !header.is_control() {
                    visit(&standings, header, batch.records(&mut scratch)?)?;
                }
                self.next_offset = header.last_offset() + 1;
                // Reading on in a replaced file would keep erased bytes in existence.
                Ok((segment.is_retired() || self.next_offset >= end).then_some(()))
            })?;
            if stopped.is_none() {
                self.next_offset = extent.next_offset;
            }
        }
        Ok(())
    }
}
