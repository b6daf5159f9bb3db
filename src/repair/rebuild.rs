//! Making a damaged log whole again, from its sound batches.
//!
//! The unreadable bytes are copied aside, each damaged segment is replaced by its sound batches,
//! and a new manifest is the one commit point, so a repair that is interrupted can be run again.
//! A lost abort marker is written again: without it a consumer skips all that its producer sent later.
//! The result counts as never cleaned, and keeps the deadlines that were running.

use std::collections::VecDeque;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use super::verify::{VerifiedLog, VerifiedSegment};
use crate::batch::{Checked, Entry, Marker, Tombstones};
use crate::fs;
use crate::log::files::BufferedFile;
use crate::log::names::{self, SegmentId};
use crate::log::salvage::{holds_batch, set_aside};
use crate::log::{
    Arrivals, AtPath, Disk, Edit, Journal, Log, LogState, Manifest, SegmentMeta, StorageError,
    Version,
};

struct Rebuild<'a> {
    disk: &'a Disk,
    dir: &'a Path,
    leader_epoch: i32,
    /// As the old manifest had it. What that knew of producers and aborts holds up to its end.
    old: Version,
    /// When the records beyond that end came.
    tail_arrived: Arrivals,
    state: LogState,
}

/// Repairs the log that was verified, and appends `additions` in the same step. No batch has a
/// leader epoch above `leader_epoch`, unless by damage.
pub fn rebuild(
    log: &VerifiedLog,
    disk: &Arc<Disk>,
    dir: &Path,
    leader_epoch: i32,
    additions: &[Entry],
) -> Result<(), StorageError> {
    let mut tail_arrived = Arrivals::at(disk.clock.monotonic_ms());
    let mut state = LogState::default();
    if log.has_manifest {
        let manifest;
        (manifest, state) = Manifest::read(disk, dir)?;
        tail_arrived.first_ms = manifest.written_ms;
    }
    fs::create_dir_all(&*disk.fs, dir).at(dir)?;
    let on_disk = names::segment_ids(&disk.fs.list(dir).at(dir)?);
    let old = mem::take(&mut state.version);
    state.version = Version {
        start_offset: old.start_offset,
        end_offset: old.end_offset,
        generation: (on_disk.iter().map(|id| id.generation)).fold(old.generation, u64::max),
        ..Version::default()
    };
    let mut rebuild = Rebuild {
        disk,
        dir,
        leader_epoch,
        old,
        tail_arrived,
        state,
    };
    for (place, segment) in log.segments.iter().enumerate() {
        let next = log.segments.get(place + 1);
        rebuild.take_segment(segment, next.map_or(i64::MAX, |it| it.offsets.start))?;
    }
    if !additions.is_empty() {
        rebuild.append(Checked::from_entries(additions, disk.clock.wall_ms()))?;
    }
    let mut state = rebuild.state;
    if !log.has_manifest {
        // Compaction may have removed a producer's last batch, and a stale sequence would lock it out.
        state.producers.expire(i64::MAX);
    }
    assert_eq!(state.version.check(), Ok(()));
    disk.sync_dir(dir)?;
    Manifest::create(disk, dir, &state.to_edits())?;
    disk.sync_dir(dir)?;
    // Recovery removes the files that were replaced.
    let journal = Journal::empty(disk.clone(), dir).into();
    Log::open(journal, dir.to_owned(), leader_epoch).map(drop)
}

impl Rebuild<'_> {
    /// The next segment may begin at `end`.
    fn take_segment(&mut self, segment: &VerifiedSegment, end: i64) -> Result<(), StorageError> {
        let (fs, mut markers) = (&*self.disk.fs, self.lost_markers(segment, end));
        let path = segment.id.path_in(self.dir);
        let file = match fs.open(&path).at(&path) {
            Err(error) if error.is_not_found() => return self.add_segment(markers.into()),
            file => file?,
        };
        let mut lost = Vec::from_iter(segment.gaps.iter().map(|gap| gap.bytes.clone()));
        if holds_batch(fs, &path, segment.size)? {
            lost.push(segment.size..u64::MAX);
        }
        let is_whole = lost.is_empty()
            && file.size().at(&path)? == segment.size
            && segment.offsets.start == segment.id.base_offset;
        if !lost.is_empty() {
            set_aside(fs, &path, lost)?;
        }
        let (id, mut copy) = if is_whole {
            (segment.id, None)
        } else {
            let (id, file) = self.create_segment(segment.offsets.start.max(self.reached()))?;
            (id, Some(file))
        };
        let now = Arrivals::at(self.tail_arrived.last_ms);
        let (mut meta, mut scratch) = (SegmentMeta::empty(id, now), Vec::new());
        segment.salvage(file.clone(), &path).run(|batch| {
            let (header, marker) = (batch.header(), batch.marker()?);
            let is_tail = header.base_offset >= self.old.end_offset;
            let arrived = if is_tail { self.tail_arrived } else { now };
            if let Some(copy) = &mut copy {
                let before =
                    markers.partition_point(|it| it.header.base_offset < header.base_offset);
                write(markers.drain(..before), copy, &mut meta, now)?;
            }
            meta.arrive(
                header,
                Tombstones::of(&batch, &mut scratch)?,
                marker,
                arrived,
            );
            if is_tail && header.leader_epoch <= self.leader_epoch {
                (self.state.epochs).note(header.leader_epoch, header.base_offset);
            }
            if is_tail && let Some(range) = self.state.producers.apply(header, marker, now.last_ms)
            {
                self.state.apply([Edit::Abort(range)]);
            }
            Ok(copy
                .as_mut()
                .map_or(Ok(()), |copy| copy.write(batch.bytes()))?)
        })?;
        if let Some(copy) = &mut copy {
            write(markers, copy, &mut meta, now)?;
        }
        copy.map_or_else(|| file.sync().at(&path), BufferedFile::finish)?;
        let old = self.old.segments.iter().find(|old| old.id == segment.id);
        if let Some(old) = old.filter(|old| self.old.is_dirty(old)) {
            meta.arrivals = old.arrivals.followed_by(meta.arrivals);
        }
        self.push(meta);
        Ok(())
    }

    /// The abort markers that the manifest knows of in a segment's gaps, in order. They get the time 0,
    /// which no search by time finds.
    fn lost_markers(&self, segment: &VerifiedSegment, end: i64) -> VecDeque<Checked> {
        let free = self.reached()..end;
        let abort = Marker {
            commit: false,
            coordinator_epoch: 0,
        };
        let lost = segment.gaps.iter().flat_map(|gap| {
            let near = self.state.aborted.between(gap.offsets.clone());
            near.into_iter()
                .filter(|it| gap.offsets.contains(&it.last_offset))
        });
        let markers = lost
            .filter(|it| free.contains(&it.last_offset))
            .map(|range| {
                let mut marker = Checked::marker(range.producer_id, 0, abort, 0);
                marker.header.leader_epoch = self.state.epochs.at(range.last_offset);
                marker.header.base_offset = range.last_offset;
                marker
            });
        markers.collect()
    }

    /// Where the segments that have been taken end.
    fn reached(&self) -> i64 {
        let last = self.state.version.segments.last();
        last.map_or(0, SegmentMeta::next_offset)
    }

    fn append(&mut self, mut batch: Checked) -> Result<(), StorageError> {
        let (offset, epoch) = (self.state.version.end_offset, self.leader_epoch);
        (batch.header.base_offset, batch.header.leader_epoch) = (offset, epoch);
        self.state.epochs.note(epoch, offset);
        self.add_segment(vec![batch])
    }

    fn add_segment(&mut self, batches: Vec<Checked>) -> Result<(), StorageError> {
        let Some(first) = batches.first() else {
            return Ok(());
        };
        let (id, mut file) = self.create_segment(first.header.base_offset)?;
        let now = Arrivals::at(self.tail_arrived.last_ms);
        let mut meta = SegmentMeta::empty(id, now);
        write(batches, &mut file, &mut meta, now)?;
        file.finish()?;
        self.push(meta);
        Ok(())
    }

    fn create_segment(
        &mut self,
        base_offset: i64,
    ) -> Result<(SegmentId, BufferedFile), StorageError> {
        self.state.version.generation += 1;
        let id = SegmentId {
            base_offset,
            generation: self.state.version.generation,
        };
        Ok((
            id,
            BufferedFile::create(&*self.disk.fs, &id.path_in(self.dir))?,
        ))
    }

    fn push(&mut self, meta: SegmentMeta) {
        if meta.bytes() > 0 {
            let version = &mut self.state.version;
            version.end_offset = meta.next_offset().max(version.end_offset);
            version.segments.push(meta);
        }
    }
}

/// Adds batches of our own making, at the offsets in their headers.
fn write(
    batches: impl IntoIterator<Item = Checked>,
    file: &mut BufferedFile,
    meta: &mut SegmentMeta,
    now: Arrivals,
) -> Result<(), StorageError> {
    for batch in batches {
        let stamp = batch.header.stamp();
        file.write(&stamp)?;
        file.write(&batch.bytes[stamp.len()..])?;
        meta.arrive(&batch.header, batch.tombstones, batch.marker, now);
    }
    Ok(())
}
