//! Bringing a log's directory in line with its manifest, after a stop, a crash or a power cut.
//!
//! First the segments get back what the journal has of them. What the manifest names was synced,
//! so a fault there is damage and nothing is cut. Past it, a bad batch is taken for a write that
//! was never acknowledged, and the log ends before it. Sound batches beyond that end could be
//! either, so they are set aside.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::disk::Disk;
use super::error::{AtPath, StorageError, Wait};
use super::files::{self, BufferedFile};
use super::index::Extent;
use super::journal::Journal;
use super::manifest::Manifest;
use super::meta::{Arrivals, SegmentMeta};
use super::names::{self, MANIFEST, SegmentId};
use super::salvage::{free_name, holds_batch, move_aside, set_aside};
use super::scan::damage_at;
use super::segment::Segment;
use super::state::LogState;
use super::tail::{self, Torn, UNLISTED};
use crate::fs;

#[derive(Default)]
pub(super) struct Recovered {
    /// `None` if the log was never written.
    pub manifest: Option<Manifest>,
    /// Where the manifest ends. `state` has the tail too.
    pub checkpointed_offset: i64,
    pub state: LogState,
    pub segments: BTreeMap<SegmentId, Arc<Segment>>,
    pub has_set_aside: bool,
}

pub(super) fn recover(
    journal: &Journal,
    dir: &Path,
    leader_epoch: i32,
) -> Result<Recovered, StorageError> {
    journal.restore(dir)?;
    let mut recovered = recover_files(journal.disk(), dir, leader_epoch);
    match &mut recovered {
        Ok(found) => {
            let version = &found.state.version;
            // A missing segment that starts within the log was replaced or deleted.
            let end = SegmentId::appended(version.end_offset).path_in(dir);
            found.has_set_aside |= set_aside_entries(journal, dir, |path| *path >= *end)?;
            journal.trim(dir, |id| {
                let place = version.place_of(id);
                place.map_or(0, |place| version.segments[place].bytes())
            })?;
        }
        // It is not tried again, and must not keep the journal's files for ever.
        Err(StorageError::Damaged { path, .. }) => {
            set_aside_entries(journal, dir, |it| it == path)?;
        }
        Err(_) => return recovered,
    }
    journal.release(dir);
    recovered
}

/// Saves the entries of the segments that `are_lost`, and says whether there were any.
fn set_aside_entries(
    journal: &Journal,
    dir: &Path,
    are_lost: impl Fn(&Path) -> bool,
) -> Result<bool, StorageError> {
    let (disk, mut patches) = (journal.disk(), journal.patches(dir)?);
    patches.retain(|path, _| are_lost(path) && disk.fs.open(path).is_err());
    for (path, patches) in &patches {
        fs::create_dir_all(&*disk.fs, dir).at(dir)?;
        let kept = free_name(&*disk.fs, path);
        let in_order = BTreeMap::from_iter(patches.iter().map(|(at, bytes)| (at, bytes)));
        let mut file = BufferedFile::create(&*disk.fs, &kept)?;
        in_order.values().try_for_each(|bytes| file.write(bytes))?;
        file.finish()?;
        disk.sync_dir(dir)?;
        tracing::warn!(
            "{} is missing. The journal had its last batches, which are kept in {}",
            path.display(),
            kept.display()
        );
    }
    Ok(!patches.is_empty())
}

fn recover_files(
    disk: &Arc<Disk>,
    dir: &Path,
    leader_epoch: i32,
) -> Result<Recovered, StorageError> {
    let names = match disk.with_descriptors(|| disk.fs.list(dir).at(dir)) {
        Err(error) if error.is_not_found() => Vec::new(),
        names => names?,
    };
    let path = dir.join(MANIFEST);
    let has_set_aside = names.iter().any(|name| names::is_set_aside(name));
    if !names.iter().any(|name| name == MANIFEST) {
        return match names.iter().any(|name| SegmentId::parse(name).is_some()) {
            true => Err(StorageError::damaged_file(&path, "the file is missing")),
            false => Ok(Recovered {
                has_set_aside,
                ..Recovered::default()
            }),
        };
    }
    let (manifest, state) = Manifest::read(disk, dir)?;
    // Files are about to be removed on its word.
    if manifest.may_be_unsynced {
        disk.or_stop(|| disk.fs.open(&path).and_then(|file| file.sync()).at(&path))?;
    }
    // Knowing no more than this spares each first append a commit of its own.
    let arrived = Arrivals::between(manifest.written_ms, disk.clock.monotonic_ms());
    let found = Recovered {
        manifest: Some(manifest),
        checkpointed_offset: state.version.end_offset,
        state,
        segments: BTreeMap::new(),
        has_set_aside,
    };
    let mut recovery = Recovery {
        disk,
        dir,
        on_disk: names::segment_ids(&names),
        found,
    };
    recovery.check_listed()?;
    recovery.adopt_tail(arrived, leader_epoch)?;
    recovery.remove_strays(&names)?;
    Ok(recovery.found)
}

struct Recovery<'a> {
    disk: &'a Arc<Disk>,
    dir: &'a Path,
    on_disk: BTreeSet<SegmentId>,
    found: Recovered,
}

impl Recovery<'_> {
    fn check_listed(&mut self) -> Result<(), StorageError> {
        let version = &self.found.state.version;
        for meta in (version.segments.iter()).filter(|it| !self.on_disk.contains(&it.id)) {
            let follower = self
                .disk
                .follower()
                .filter(|_| version.active() != Some(meta));
            let Some(remote) = follower.and_then(|it| it.copy_of(&names::of_log(self.dir), meta))
            else {
                let (path, start) = (
                    meta.id.path_in(self.dir),
                    Extent::starting_at(meta.base_offset()),
                );
                return Err(damage_at(&path, start, "the file is missing"));
            };
            let segment = Segment::existing(self.disk, self.dir, meta.id, meta.extent);
            segment.set_remote(Some(remote));
            self.found.segments.insert(meta.id, segment);
        }
        let Some(active) = version.active() else {
            return Ok(());
        };
        let segment = Segment::existing(self.disk, self.dir, active.id, active.extent);
        let size = segment.file(Wait::Yes)?.size().at(segment.path())?;
        if size < active.bytes() {
            segment.scan_to(active.extent)?.for_each(|_| Ok(()))?;
            let reason = format!(
                "the file has {size} bytes and should have {}",
                active.bytes()
            );
            return Err(damage_at(segment.path(), active.extent, reason));
        }
        Ok(())
    }

    fn adopt_tail(&mut self, arrived: Arrivals, leader_epoch: i32) -> Result<(), StorageError> {
        let (disk, dir, checkpointed) = (self.disk, self.dir, self.found.checkpointed_offset);
        let Recovered {
            state, segments, ..
        } = &mut self.found;
        let mut segment_of = |meta: &SegmentMeta| {
            let existing = || Segment::existing(disk, dir, meta.id, meta.extent);
            segments.entry(meta.id).or_insert_with(existing).clone()
        };
        let torn = tail::replay(
            &*disk.fs,
            dir,
            &self.on_disk,
            state,
            arrived,
            leader_epoch,
            |meta, header| {
                segment_of(meta).index(Wait::Yes)?.write().push(header);
                Ok(())
            },
        )?;
        let all = Vec::from_iter(state.version.segments.iter().map(segment_of));
        if all.len() != segments.len() {
            return Err(StorageError::damaged_file(
                &dir.join(MANIFEST),
                "it lists a segment twice",
            ));
        }
        let last = state.version.segments.last().map(|meta| meta.extent);
        let grown = |it: &&SegmentMeta| it.next_offset() > checkpointed;
        let grown = state.version.segments.iter().filter(grown).count();
        // The active segment may have been cut back after a short write, and not synced.
        let unsynced = &all[all.len() - grown.max(state.version.has_active.into())..];
        if let (Some(torn), Some(segment), Some(end)) = (torn, all.last(), last) {
            self.cut(segment, end, torn)?;
        }
        // After `kill -9` the tail may be only in the page cache, and readers are about to see it.
        unsynced.iter().try_for_each(|segment| segment.sync())
    }

    fn cut(&mut self, segment: &Segment, end: Extent, torn: Torn) -> Result<(), StorageError> {
        let (fs, path) = (&*self.disk.fs, segment.path());
        if holds_batch(fs, path, end.bytes)? {
            let kept = set_aside(fs, path, std::iter::once(end.bytes..u64::MAX))?;
            self.note_set_aside(path, &kept)?;
        }
        tracing::warn!(
            "{} ends in an unfinished write ({}): cutting {} bytes, at offset {}",
            path.display(),
            torn.reason,
            torn.bytes,
            end.next_offset,
        );
        segment.file(Wait::Yes)?.truncate(end.bytes).at(path)
    }

    fn note_set_aside(&mut self, source: &Path, kept: &Path) -> Result<(), StorageError> {
        self.found.has_set_aside = true;
        tracing::warn!(
            "{} has sound batches beyond an unfinished or damaged write. They are kept in {}. \
             A power cut alone leaves no acknowledged batch there, but a damaged disk can",
            source.display(),
            kept.display()
        );
        self.disk.sync_dir(self.dir)
    }

    /// A segment that starts within the log was replaced, or is a rewrite that was never swapped
    /// in. One beyond the log's end holds the only copy of its records.
    fn remove_strays(&mut self, names: &[String]) -> Result<(), StorageError> {
        let is_stray = |name: &&String| match SegmentId::parse(name) {
            Some((id, _)) => !self.found.segments.contains_key(&id),
            None => name.strip_suffix(".tmp") == Some(MANIFEST),
        };
        let strays = Vec::from_iter(names.iter().filter(is_stray).cloned());
        let (fs, end_offset) = (&*self.disk.fs, self.found.state.version.end_offset);
        for id in names::segment_ids(&strays).range(SegmentId::appended(end_offset)..) {
            let path = id.path_in(self.dir);
            if !holds_batch(fs, &path, 0)? {
                continue;
            }
            // Only what a manifest has covered is ever rewritten, so this manifest is an old one.
            if id.generation > 0 {
                return Err(StorageError::damaged_file(&path, UNLISTED));
            }
            self.note_set_aside(&path, &move_aside(fs, &path)?)?;
        }
        // After `kill -9` the manifest's name, or an adopted segment's, may not be durable yet.
        self.disk.sync_dir(self.dir)?;
        for name in &strays {
            files::remove(fs, &self.dir.join(name))?;
        }
        // A segment from beyond a torn tail must not come back once the log has reached its offset.
        if !strays.is_empty() {
            self.disk.sync_dir(self.dir)?;
        }
        Ok(())
    }
}
