//! Filling a partition with another broker's batches, at the offsets that they have there.
//!
//! They go into sealed segments, named as a rewrite's are, since only those may have holes. A
//! checkpoint takes them in. What a crash leaves beyond it is thrown away, and copied again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::partition::Partition;
use super::retention;
use crate::batch::{Batch, Header, Marker, Tombstones};
use crate::cleaner::{self, deadlines};
use crate::log::{AbortedSet, Log, SegmentMeta, Snapshot, StorageError, Wait, salvage};

/// A crash costs each partition no more than this, or than this long.
const SEGMENT_BYTES_MAX: u64 = 128 << 20;
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);

/// It blocks, and is for a store whose background work has not been started.
pub struct Importer<'a> {
    partition: &'a Partition,
    log: &'a Log,
    checkpointed: Instant,
    /// Since then. While there are none, the next batch begins a segment.
    bytes: u64,
}

/// A copy as it is at one moment.
pub struct Contents {
    pub snapshot: Snapshot,
    pub aborted: AbortedSet,
    /// The first offset of each open transaction, by its producer.
    pub open: BTreeMap<i64, i64>,
}

impl<'a> Importer<'a> {
    /// `was_cut` says that an import may have died in this partition, and no broker has run since.
    pub fn open(partition: &'a Partition, was_cut: bool) -> Result<Self, StorageError> {
        let handle = &partition.handle;
        if was_cut && handle.log_if_open().is_none() {
            salvage::discard_unlisted(&handle.env.disk, &handle.dir)?;
        }
        Ok(Self {
            partition,
            log: handle.log(Wait::Yes)?,
            checkpointed: Instant::now(),
            bytes: 0,
        })
    }

    pub fn end(&self) -> i64 {
        self.log.inspect(|state| state.version.end_offset)
    }

    /// The batch has records, and begins at or after the end.
    pub fn append(
        &mut self,
        batch: &Batch,
        tombstones: Tombstones,
        marker: Option<Marker>,
    ) -> Result<(), StorageError> {
        let header = batch.header();
        self.partition
            .handle
            .env
            .reserve
            .claim(header.size, false)?;
        if self.bytes >= SEGMENT_BYTES_MAX || self.checkpointed.elapsed() >= CHECKPOINT_INTERVAL {
            self.checkpoint()?;
        }
        let continues = |last: &SegmentMeta| self.bytes > 0 && self.fits(header, last);
        self.log.append_copy(batch, tombstones, marker, continues)?;
        self.bytes += header.size as u64;
        Ok(())
    }

    /// Retention removes whole segments, so one must span no more time than it would have here.
    fn fits(&self, batch: &Header, segment: &SegmentMeta) -> bool {
        let config = self.partition.config();
        let is_later = |span_ms| batch.max_timestamp / span_ms > segment.max_timestamp / span_ms;
        segment.bytes() + batch.size as u64 <= deadlines::segment_bytes(&config)
            && !cleaner::retention::span_ms(&config).is_some_and(is_later)
    }

    /// Moves the end over offsets that have no records.
    pub fn skip_to(&mut self, end: i64) -> Result<(), StorageError> {
        self.log.skip_to(end)
    }

    /// Deletes all below `start`, which the source has deleted. If that is beyond the end, the
    /// markers of the open transactions may be gone too, so these are forgotten.
    pub fn delete_before(&mut self, start: i64) -> Result<(), StorageError> {
        if start > self.end() {
            self.log.update_producers(|producers| producers.clear());
        }
        if start.min(self.end()) <= self.log.offsets().start {
            return Ok(());
        }
        self.checkpoint()?;
        retention::advance_start(&self.partition.handle, self.log, start.min(self.end()))
    }

    /// Makes all that was appended durable.
    pub fn checkpoint(&mut self) -> Result<(), StorageError> {
        // Clients start afresh on this broker, and the old ones must not fill its table.
        (self.log).update_producers(|producers| producers.expire(i64::MAX));
        if self.log.backlog().uncheckpointed_since_ms.is_some() {
            self.log.checkpoint()?;
            self.log.publish(None);
        }
        (self.checkpointed, self.bytes) = (Instant::now(), 0);
        Ok(())
    }

    pub fn contents(&self) -> Contents {
        let (snapshot, (aborted, open)) = self.log.snapshot(|_, state| {
            let open = state.producers.open_transactions();
            (state.aborted.set(0..i64::MAX), open)
        });
        Contents {
            snapshot,
            aborted,
            open,
        }
    }
}
