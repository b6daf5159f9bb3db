//! Making a damaged log whole again, from its sound batches.
//!
//! The unreadable bytes are copied aside, each damaged segment is replaced by its sound batches,
//! and a new manifest is the one commit point, so a repair that is interrupted can be run again.
//! The result counts as never cleaned: its deadlines start anew.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Log;
use super::audit::{Audit, Audited, segment_ids};
use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::ledger::{Ledger, Progress, Stored};
use super::manifest::Manifest;
use super::names::{DAMAGED_EXTENSION, SEGMENT_EXTENSION, SegmentId};
use super::producers::Producers;
use super::segment::Segment;
use super::summary::{Arrivals, Summary};
use super::writer::BufferedFile;
use crate::batch::Tombstones;
use crate::fs::File;

const COPY_BYTES: u64 = 256 * 1024;

struct Repair<'a> {
    disk: &'a Arc<Disk>,
    dir: &'a Path,
    ledger: Ledger,
    producers: Producers,
    /// What the old manifest knew of producers and aborts holds up to here.
    known_end: i64,
    set_aside: Vec<PathBuf>,
}

impl Audit {
    /// Repairs the log that was audited, and gives the files that hold its damaged bytes.
    pub fn repair(self, disk: &Arc<Disk>, dir: &Path) -> Result<Vec<PathBuf>, StorageError> {
        let had_manifest = self.manifest.is_some();
        let (old, producers) = self.manifest.map_or_else(Default::default, |mut manifest| {
            manifest.rebase(disk);
            manifest.into_parts(disk, dir)
        });
        let generations = segment_ids(&*disk.fs, dir)?
            .into_iter()
            .map(|id| id.generation);
        let mut repair = Repair {
            disk,
            dir,
            known_end: old.progress.end_offset,
            ledger: Ledger {
                segments: Vec::new(),
                progress: Progress {
                    start_offset: old.progress.start_offset,
                    end_offset: old.progress.end_offset,
                    generation: generations.fold(old.progress.generation, u64::max),
                    missed_deletes: old.progress.missed_deletes,
                    ..Progress::default()
                },
                aborted: old.aborted,
            },
            producers,
            set_aside: Vec::new(),
        };
        self.segments
            .iter()
            .try_for_each(|audited| repair.take_segment(audited))?;
        if !had_manifest {
            // Compaction may have removed a producer's last batch, and a stale sequence would lock it out.
            repair.producers.expire(i64::MAX);
        }
        disk.sync_dir(dir)?;
        Manifest::new(repair.ledger, repair.producers, &disk.clock).write(&*disk.fs, dir)?;
        disk.sync_dir(dir)?;
        // Recovery removes the files that were replaced.
        Log::open(disk.clone(), dir.to_owned())?;
        Ok(repair.set_aside)
    }
}

impl Repair<'_> {
    fn take_segment(&mut self, audited: &Audited) -> Result<(), StorageError> {
        let fs = &*self.disk.fs;
        let path = self.dir.join(audited.id.file_name(SEGMENT_EXTENSION));
        let file = match fs.open(&path).at(&path) {
            Err(error) if error.is_not_found() => return Ok(()),
            file => file?,
        };
        let mut id = audited.id;
        let mut copy = None;
        if !audited.gaps.is_empty()
            || file.size().at(&path)? != audited.size
            || audited.offsets.start != id.base_offset
        {
            self.set_aside(audited, &*file, &path)?;
            self.ledger.progress.generation += 1;
            id = SegmentId {
                base_offset: audited.offsets.start,
                generation: self.ledger.progress.generation,
            };
            let path = self.dir.join(id.file_name(SEGMENT_EXTENSION));
            copy = Some(BufferedFile::new(fs.create(&path).at(&path)?, &path));
        }
        let now_ms = self.disk.clock.monotonic_ms();
        let mut summary = Summary::empty(id.base_offset, Arrivals::at(now_ms));
        let mut scratch = Vec::new();
        audited.salvage(file.clone(), &path).run(|batch| {
            let (header, marker) = (batch.header(), batch.marker()?);
            summary.arrive(
                header,
                Tombstones::of(&batch, &mut scratch)?,
                marker,
                now_ms,
            );
            if header.base_offset >= self.known_end
                && let Some(aborted) = self.producers.apply(header, marker, now_ms)
            {
                Arc::make_mut(&mut self.ledger.aborted).push(aborted);
            }
            Ok(copy
                .as_mut()
                .map_or(Ok(()), |copy| copy.write(batch.bytes()))?)
        })?;
        copy.map_or_else(|| file.sync().at(&path), BufferedFile::finish)?;
        if summary.extent.bytes > 0 {
            self.ledger.progress.end_offset = self
                .ledger
                .progress
                .end_offset
                .max(summary.extent.next_offset);
            let segment = Segment::existing(self.disk, self.dir, id, summary.extent);
            self.ledger.segments.push(Stored { segment, summary });
        }
        Ok(())
    }

    fn set_aside(
        &mut self,
        audited: &Audited,
        file: &dyn File,
        source: &Path,
    ) -> Result<(), StorageError> {
        if audited.gaps.is_empty() {
            return Ok(());
        }
        let path = source.with_extension(DAMAGED_EXTENSION);
        let mut aside = BufferedFile::new(self.disk.fs.create(&path).at(&path)?, &path);
        let size = file.size().at(source)?;
        for gap in &audited.gaps {
            let end = gap.bytes.end.min(size);
            for start in (gap.bytes.start..end).step_by(COPY_BYTES as usize) {
                let mut bytes = vec![0; (end - start).min(COPY_BYTES) as usize];
                file.read_at(&mut bytes, start).at(source)?;
                aside.write(&bytes)?;
            }
        }
        aside.finish()?;
        self.set_aside.push(path);
        Ok(())
    }
}
