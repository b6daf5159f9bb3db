//! Opening a log after a clean stop, a crash or a power cut.
//!
//! What the manifest names was synced, so a fault there is damage and nothing is cut. Past it, a
//! bad batch is taken for a write that was never acknowledged, and the log ends before it. Sound
//! batches beyond that end could be either, so they are set aside.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::append::take_in;
use super::disk::Disk;
use super::error::{AtPath, StorageError, Wait};
use super::index::Extent;
use super::ledger::{Ledger, Stored};
use super::manifest::Manifest;
use super::names::{self, MANIFEST, SegmentId};
use super::producers::Producers;
use super::salvage::{holds_batch, move_aside, set_aside};
use super::scan::{Scanner, damage_at};
use super::segment::Segment;
use super::summary::{Arrivals, Summary};
use super::{Backlog, Log};
use crate::batch::Tombstones;

pub(super) const UNLISTED: &str = "the manifest does not list it";

impl Log {
    /// The files that a repair or a recovery set aside. No pass touches the values in them.
    pub fn damaged_files(&self) -> Result<Vec<PathBuf>, StorageError> {
        names::damaged_files(&*self.disk.fs, &self.dir)
    }

    /// Whether there were such files when the log opened.
    pub fn had_set_aside(&self) -> bool {
        self.had_set_aside
    }

    pub fn open(disk: Arc<Disk>, dir: PathBuf) -> Result<Self, StorageError> {
        let names = match disk.with_descriptors(|| disk.fs.list(&dir).at(&dir)) {
            Err(error) if error.is_not_found() => return Ok(Self::empty(disk, dir)),
            names => names?,
        };
        if !names.iter().any(|name| name == MANIFEST) {
            if names.iter().any(|name| SegmentId::parse(name).is_some()) {
                return Err(StorageError::damaged_file(
                    &dir.join(MANIFEST),
                    "the file is missing",
                ));
            }
            return Ok(Self::empty(disk, dir));
        }
        let mut manifest = disk.with_descriptors(|| Manifest::read(&*disk.fs, &dir))?;
        manifest.rebase(&disk);
        let clock_gap_ms = manifest.written_wall_ms - manifest.written_monotonic_ms;
        let now_ms = disk.clock.monotonic_ms();
        // Knowing no more than this spares each first append a manifest write of its own.
        let tail_arrived = Arrivals::between(manifest.written_monotonic_ms, now_ms);
        let (ledger, producers) = manifest.into_parts(&disk, &dir);
        let mut recovery = Recovery {
            disk: &disk,
            dir: &dir,
            on_disk: names
                .iter()
                .filter_map(|name| SegmentId::of_segment_file(name))
                .collect(),
            ledger,
            producers,
            tail_arrived,
            has_set_aside: names.iter().any(|name| names::is_set_aside(name)),
        };
        recovery.check_nothing_is_missing()?;
        let committed_end = recovery.ledger.progress.end_offset;
        recovery.adopt_tail()?;
        let grew = recovery.ledger.progress.end_offset > committed_end;
        recovery.remove_strays(&names)?;

        let Recovery {
            ledger,
            producers,
            has_set_aside,
            ..
        } = recovery;
        let mut log = Self::with_state(disk, dir, ledger, producers, true);
        log.had_set_aside = has_set_aside;
        log.state.lock().backlog = Backlog {
            unsynced_since_ms: None,
            uncommitted_since_ms: grew.then_some(now_ms),
            clock_gap_ms,
        };
        Ok(log)
    }
}

struct Recovery<'a> {
    disk: &'a Arc<Disk>,
    dir: &'a Path,
    on_disk: HashSet<SegmentId>,
    ledger: Ledger,
    producers: Producers,
    tail_arrived: Arrivals,
    has_set_aside: bool,
}

impl Recovery<'_> {
    fn check_nothing_is_missing(&self) -> Result<(), StorageError> {
        match self
            .ledger
            .segments
            .iter()
            .find(|stored| !self.on_disk.contains(&stored.id()))
        {
            None => Ok(()),
            Some(missing) => {
                let start = Extent::starting_at(missing.id().base_offset);
                Err(damage_at(
                    missing.segment.path(),
                    start,
                    "the file is missing",
                ))
            }
        }
    }

    /// Takes in the rest of the active segment, then each appended segment that continues the log.
    fn adopt_tail(&mut self) -> Result<(), StorageError> {
        let mut whole = !self.ledger.progress.has_active || self.adopt_rest_of_last()?;
        while whole {
            let id = SegmentId::appended(self.ledger.progress.end_offset);
            if !self.on_disk.contains(&id)
                || self.ledger.active().is_some_and(|active| active.id() == id)
            {
                break;
            }
            let summary = Summary::empty(id.base_offset, self.tail_arrived);
            self.ledger.segments.push(Stored {
                segment: Segment::existing(self.disk, self.dir, id, summary.extent),
                summary,
            });
            self.ledger.progress.has_active = true;
            whole = self.adopt_rest_of_last()?;
        }
        Ok(())
    }

    /// Says whether the file ended with a whole batch.
    fn adopt_rest_of_last(&mut self) -> Result<bool, StorageError> {
        let last = self
            .ledger
            .segments
            .last()
            .expect("the ledger has an active segment");
        let (segment, known) = (last.segment.clone(), last.summary.extent);
        let path = segment.path();
        let file = segment.file()?;
        let size = file.size().at(path)?;
        if size < known.bytes {
            let reason = format!("the file has {size} bytes and should have {}", known.bytes);
            segment.scan_to(known)?.for_each(|_| Ok(()))?;
            return Err(damage_at(path, known, reason));
        }
        if size == known.bytes {
            return Ok(true);
        }
        let index = segment.index(Wait::Yes)?;
        let mut scratch = Vec::new();
        let scanned = Scanner::until(file.clone(), path, known, size).find(|batch| {
            let header = batch.header();
            if header.base_offset != self.ledger.progress.end_offset {
                return Ok(Some("its offset does not follow".to_owned()));
            }
            let (tombstones, marker) = (Tombstones::of(&batch, &mut scratch)?, batch.marker()?);
            index.write().push(header);
            take_in(
                &mut self.ledger,
                &mut self.producers,
                header,
                tombstones,
                marker,
                self.tail_arrived,
            );
            Ok(None)
        });
        let torn = match scanned {
            Err(StorageError::Damaged { reason, .. }) => Some(reason),
            scanned => scanned?,
        };
        let end = index.read().extent();
        if let Some(reason) = &torn {
            if holds_batch(&*self.disk.fs, path, end.bytes)? {
                let kept = set_aside(&*self.disk.fs, path, std::iter::once(end.bytes..size))?;
                self.note_set_aside(path, &kept)?;
            }
            tracing::warn!(
                "{} ends in an unfinished write ({reason}): cutting {} bytes, at offset {}",
                path.display(),
                size - end.bytes,
                end.next_offset,
            );
            file.truncate(end.bytes).at(path)?;
        }
        // After `kill -9` the tail may be only in the page cache, and readers are about to see it.
        segment.sync()?;
        Ok(torn.is_none())
    }

    fn note_set_aside(&mut self, source: &Path, kept: &Path) -> Result<(), StorageError> {
        self.has_set_aside = true;
        tracing::warn!(
            "{} has sound batches beyond an unfinished or damaged write. They are kept in {}. \
             After a power cut none of them was acknowledged; after anything else, check the disk",
            source.display(),
            kept.display()
        );
        self.disk.sync_dir(self.dir)
    }

    /// A segment that starts within the log was replaced, or is a rewrite that was never swapped
    /// in. One beyond the log's end holds the only copy of its records.
    fn remove_strays(&mut self, names: &[String]) -> Result<(), StorageError> {
        let named: HashSet<SegmentId> = self.ledger.segments.iter().map(Stored::id).collect();
        let is_stray = |name: &&String| match SegmentId::parse(name) {
            Some((id, _)) => !named.contains(&id),
            None => name.strip_suffix(".tmp") == Some(MANIFEST),
        };
        let strays: Vec<&String> = names.iter().filter(is_stray).collect();
        let end_offset = self.ledger.progress.end_offset;
        let ids = strays
            .iter()
            .flat_map(|name| SegmentId::of_segment_file(name));
        for id in ids.filter(|id| id.base_offset >= end_offset) {
            let path = id.path_in(self.dir);
            if !holds_batch(&*self.disk.fs, &path, 0)? {
                continue;
            }
            // Only what a manifest has covered is ever rewritten, so this manifest is an old one.
            if id.generation > 0 {
                return Err(StorageError::damaged_file(&path, UNLISTED));
            }
            self.note_set_aside(&path, &move_aside(&*self.disk.fs, &path)?)?;
        }
        // After `kill -9` the manifest's name, or an adopted segment's, may not be durable yet.
        self.disk.sync_dir(self.dir)?;
        for name in &strays {
            let path = self.dir.join(name);
            match self.disk.fs.remove_file(&path).at(&path) {
                Err(error) if error.is_not_found() => {}
                removed => removed?,
            }
        }
        // A segment from beyond a torn tail must not come back once the log has reached its offset.
        if !strays.is_empty() {
            self.disk.sync_dir(self.dir)?;
        }
        Ok(())
    }
}
