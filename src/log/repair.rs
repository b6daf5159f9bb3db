//! Making a damaged log whole again, from its sound batches.
//!
//! The unreadable bytes are copied aside, each damaged segment is replaced by its sound batches,
//! and a new manifest is the one commit point, so a repair that is interrupted can be run again.
//! The result counts as never cleaned, and keeps the deadlines that were running.

use std::path::Path;
use std::sync::Arc;

use super::Log;
use super::audit::{Audit, Audited, segment_ids};
use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::ledger::{Ledger, Progress, Stored};
use super::manifest::Manifest;
use super::names::SegmentId;
use super::producers::Producers;
use super::salvage::{holds_batch, set_aside};
use super::segment::Segment;
use super::summary::{Arrivals, Summary};
use super::writer::BufferedFile;
use crate::batch::{Checked, Entry, Header, Tombstones};
use crate::fs;

struct Repair<'a> {
    disk: &'a Arc<Disk>,
    dir: &'a Path,
    /// As the old manifest had it. What that knew of producers and aborts holds up to its end.
    old: Ledger,
    /// When the records beyond that end came.
    tail_arrived: Arrivals,
    ledger: Ledger,
    producers: Producers,
}

impl Audit {
    /// Repairs the log that was audited, and appends `additions` in the same step.
    pub fn repair(
        self,
        disk: &Arc<Disk>,
        dir: &Path,
        additions: &[Entry],
    ) -> Result<(), StorageError> {
        let had_manifest = self.manifest.is_some();
        let now_ms = disk.clock.monotonic_ms();
        let mut tail_arrived = Arrivals::at(now_ms);
        let (old, producers) = self.manifest.map_or_else(Default::default, |mut manifest| {
            manifest.rebase(disk);
            tail_arrived.first_ms = manifest.written_monotonic_ms;
            manifest.into_parts(disk, dir)
        });
        fs::create_dir_all(&*disk.fs, dir).at(dir)?;
        let generations = segment_ids(&*disk.fs, dir)?
            .into_iter()
            .map(|id| id.generation);
        let mut repair = Repair {
            disk,
            dir,
            ledger: Ledger {
                segments: Vec::new(),
                progress: Progress {
                    start_offset: old.progress.start_offset,
                    end_offset: old.progress.end_offset,
                    generation: generations.fold(old.progress.generation, u64::max),
                    missed_deletes: old.progress.missed_deletes.clone(),
                    ..Progress::default()
                },
                aborted: old.aborted.clone(),
            },
            old,
            tail_arrived,
            producers,
        };
        self.segments
            .iter()
            .try_for_each(|audited| repair.take_segment(audited))?;
        if !additions.is_empty() {
            repair.append(Checked::from_entries(additions, disk.clock.wall_ms()))?;
        }
        if !had_manifest {
            // Compaction may have removed a producer's last batch, and a stale sequence would lock it out.
            repair.producers.expire(i64::MAX);
        }
        disk.sync_dir(dir)?;
        Manifest::new(repair.ledger, repair.producers, &disk.clock).write(&*disk.fs, dir)?;
        disk.sync_dir(dir)?;
        // Recovery removes the files that were replaced.
        Log::open(disk.clone(), dir.to_owned()).map(drop)
    }
}

impl Repair<'_> {
    fn take_segment(&mut self, audited: &Audited) -> Result<(), StorageError> {
        let fs = &*self.disk.fs;
        let path = audited.id.path_in(self.dir);
        let file = match fs.open(&path).at(&path) {
            Err(error) if error.is_not_found() => return Ok(()),
            file => file?,
        };
        let mut lost = Vec::from_iter(audited.gaps.iter().map(|gap| gap.bytes.clone()));
        if holds_batch(fs, &path, audited.size)? {
            lost.push(audited.size..u64::MAX);
        }
        let is_whole = lost.is_empty()
            && file.size().at(&path)? == audited.size
            && audited.offsets.start == audited.id.base_offset;
        if !lost.is_empty() {
            set_aside(fs, &path, lost)?;
        }
        let (id, mut copy) = if is_whole {
            (audited.id, None)
        } else {
            let (id, file) = self.create_segment(audited.offsets.start)?;
            (id, Some(file))
        };
        let now = Arrivals::at(self.tail_arrived.last_ms);
        let mut summary = Summary::empty(id.base_offset, now);
        let mut scratch = Vec::new();
        audited.salvage(file.clone(), &path).run(|batch| {
            let (header, marker) = (batch.header(), batch.marker()?);
            let is_tail = header.base_offset >= self.old.progress.end_offset;
            let arrived = if is_tail { self.tail_arrived } else { now };
            summary.arrive(
                header,
                Tombstones::of(&batch, &mut scratch)?,
                marker,
                arrived,
            );
            if is_tail && let Some(aborted) = self.producers.apply(header, marker, now.last_ms) {
                Arc::make_mut(&mut self.ledger.aborted).push(aborted);
            }
            Ok(copy
                .as_mut()
                .map_or(Ok(()), |copy| copy.write(batch.bytes()))?)
        })?;
        copy.map_or_else(|| file.sync().at(&path), BufferedFile::finish)?;
        let old = self.old.segments.iter().find(|old| old.id() == audited.id);
        if let Some(old) = old.filter(|old| self.old.is_dirty(old)) {
            summary.arrivals = old.summary.arrivals.followed_by(summary.arrivals);
        }
        self.push(id, summary);
        Ok(())
    }

    fn append(&mut self, batch: Checked) -> Result<(), StorageError> {
        let header = Header {
            base_offset: self.ledger.progress.end_offset,
            ..batch.header
        };
        let (id, mut file) = self.create_segment(header.base_offset)?;
        let base_offset = header.base_offset.to_be_bytes();
        file.write(&base_offset)?;
        file.write(&batch.bytes[base_offset.len()..])?;
        file.finish()?;
        let now = Arrivals::at(self.tail_arrived.last_ms);
        let mut summary = Summary::empty(header.base_offset, now);
        summary.arrive(&header, batch.tombstones, None, now);
        self.push(id, summary);
        Ok(())
    }

    fn create_segment(
        &mut self,
        base_offset: i64,
    ) -> Result<(SegmentId, BufferedFile), StorageError> {
        self.ledger.progress.generation += 1;
        let id = SegmentId {
            base_offset,
            generation: self.ledger.progress.generation,
        };
        let path = id.path_in(self.dir);
        let file = self.disk.fs.create(&path).at(&path)?;
        Ok((id, BufferedFile::new(file, &path)))
    }

    fn push(&mut self, id: SegmentId, summary: Summary) {
        if summary.extent.bytes > 0 {
            let end_offset = &mut self.ledger.progress.end_offset;
            *end_offset = summary.extent.next_offset.max(*end_offset);
            let segment = Segment::existing(self.disk, self.dir, id, summary.extent);
            self.ledger.segments.push(Stored { segment, summary });
        }
    }
}
