//! Checking a log that no broker has open. It changes nothing.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::batch::{Entry, Header};
use crate::fs::{File, Fs};
use crate::log::names::{self, MANIFEST, SegmentId};
use crate::log::salvage::{Gap, Salvage, holds_batch};
use crate::log::tail::{self, UNLISTED};
use crate::log::{Arrivals, AtPath, Disk, Extent, LogState, Manifest, SegmentMeta, StorageError};

/// One fault in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: PathBuf,
    pub position: u64,
    /// The first record offset that it affects.
    pub offset: Option<i64>,
    pub what: String,
    pub loss: Loss,
}

/// What a repair gives up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The file is rebuilt from others.
    Nothing,
    /// Whatever records had these offsets. A tombstone among them no longer deletes its key.
    Records(Range<i64>),
    /// Every record stays, but a batch's offsets may not be the ones that it was given.
    Offsets,
    /// Every record stays. Lost are producers' sequences, missed deletes and the start offset, and
    /// offsets past the last stored record are used again.
    Bookkeeping,
    /// Whatever small writes only that part of the journal had.
    RecentWrites,
    /// The directory gets a new cluster id.
    ClusterId,
    /// The record of an import: its source, and which topics it had finished.
    Import,
    /// Nothing: a segment that the manifest does not list becomes part of the log.
    Unlisted,
    /// Nothing: a partition that the catalog does not list becomes part of this topic.
    Unclaimed { topic: String },
    /// No repair helps, and a person must move the directory away.
    Unrepairable,
}

/// A log as its files are.
#[derive(Default)]
pub struct VerifiedLog {
    pub problems: Vec<Problem>,
    /// Bytes past the recovery point that the next start will cut. That is no damage.
    pub torn_bytes: u64,
    /// They are not on the disk, and were not checked.
    pub remote_segments: u64,
    /// The highest offset and time among each producer's markers.
    markers: HashMap<i64, (i64, i64)>,
    /// Below this offset a marker may have been deleted, purged or lost in an earlier repair.
    trimmed_to: i64,
    /// One past the last batch that was read.
    reached: i64,
    pub(super) has_manifest: bool,
    pub(super) segments: Vec<VerifiedSegment>,
}

pub(super) struct VerifiedSegment {
    pub id: SegmentId,
    /// The bytes that count. A torn tail does not.
    pub size: u64,
    pub offsets: Range<i64>,
    pub gaps: Vec<Gap>,
    /// One past its last sound batch.
    pub next_offset: i64,
}

impl Problem {
    /// The problem that a `Damaged` error describes. Any other error stays an error.
    pub fn from_damage(error: StorageError, loss: Loss) -> Result<Self, StorageError> {
        match error {
            StorageError::Damaged {
                path,
                position,
                offset,
                reason,
            } => Ok(Self {
                file: path,
                position,
                offset,
                what: reason,
                loss,
            }),
            other => Err(other),
        }
    }
}

impl VerifiedLog {
    /// If it `has_bucket`, a sealed segment may be only there.
    pub fn of(disk: &Disk, dir: &Path, has_bucket: bool) -> Result<Self, StorageError> {
        let fs = &*disk.fs;
        let on_disk = names::segment_ids(&fs.list(dir).at(dir)?);
        let mut log = Self::default();
        match Manifest::read(disk, dir) {
            Ok((_, mut state)) => {
                let version = &mut state.version;
                log.trimmed_to = version.start_offset.max(version.cleaned.purged_offset);
                let active = version.active().map(|it| it.id);
                let is_remote = |it: &mut SegmentMeta| {
                    has_bucket && !on_disk.contains(&it.id) && Some(it.id) != active
                };
                log.remote_segments = version.segments.extract_if(.., is_remote).count() as u64;
                log.check_named(fs, dir, state, &on_disk)?
            }
            Err(error) if error.is_not_found() && on_disk.is_empty() => {}
            Err(mut error) => {
                if error.is_not_found() {
                    error = StorageError::damaged_file(&dir.join(MANIFEST), "the file is missing");
                }
                log.problems
                    .push(Problem::from_damage(error, Loss::Bookkeeping)?);
                for id in on_disk {
                    log.check_unlisted(fs, dir, id)?;
                }
            }
        }
        Ok(log)
    }

    /// The log's segment files, in order.
    pub fn segment_files(&self, dir: &Path) -> Vec<PathBuf> {
        self.segments
            .iter()
            .map(|segment| segment.id.path_in(dir))
            .collect()
    }

    /// Whether there is no trace of a log.
    pub fn is_absent(&self) -> bool {
        !self.has_manifest && self.problems.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size).sum()
    }

    /// Where the last of the records that a repair loses ends.
    pub fn losses_end(&self) -> i64 {
        let ends = self.problems.iter().filter_map(|it| match &it.loss {
            Loss::Records(offsets) => Some(offsets.end),
            _ => None,
        });
        ends.fold(0, i64::max)
    }

    /// Every record that a repair would keep, from the offset `from` on.
    pub fn entries(&self, fs: &dyn Fs, dir: &Path, from: i64) -> Result<Vec<Entry>, StorageError> {
        let (mut entries, mut scratch) = (Vec::new(), Vec::new());
        for (segment, path) in self.segments.iter().zip(self.segment_files(dir)) {
            let file = match fs.open(&path).at(&path) {
                Err(error) if error.is_not_found() => continue,
                file => file?,
            };
            segment.salvage(file, &path).run(|batch| {
                for record in batch.records(&mut scratch)? {
                    let record = record?;
                    entries.extend((record.offset >= from).then(|| Entry {
                        key: record.key.unwrap_or_default().to_vec(),
                        value: record.value.map(<[u8]>::to_vec),
                    }));
                }
                Ok(())
            })?;
        }
        Ok(entries)
    }

    /// Whether it is certain that no marker was written for the producer at or after that time.
    pub fn lacks_marker_since(&self, producer_id: i64, wall_ms: i64) -> bool {
        let (offset, marked_ms) = *self.markers.get(&producer_id).unwrap_or(&(0, i64::MIN));
        self.problems.is_empty() && self.trimmed_to <= offset && marked_ms < wall_ms
    }

    fn note(&mut self, batch: &Header) {
        if batch.base_offset > self.reached {
            self.trimmed_to = self.trimmed_to.max(batch.base_offset);
        }
        self.reached = batch.last_offset() + 1;
        if batch.is_control() {
            let last = self.markers.entry(batch.producer_id).or_default();
            *last = (batch.base_offset, batch.max_timestamp.max(last.1));
        }
    }

    /// Checks what the manifest names, then the tail that recovery would adopt.
    fn check_named(
        &mut self,
        fs: &dyn Fs,
        dir: &Path,
        mut state: LogState,
        on_disk: &BTreeSet<SegmentId>,
    ) -> Result<(), StorageError> {
        self.has_manifest = true;
        for meta in &state.version.segments {
            let offsets = meta.base_offset()..meta.next_offset();
            self.check(fs, dir, meta.id, offsets, Some(meta.extent))?;
        }
        let sealed = state.version.sealed().len();
        let torn = tail::replay(
            fs,
            dir,
            on_disk,
            &mut state,
            Arrivals::at(0),
            0,
            |_, header| {
                self.note(header);
                Ok(())
            },
        )?;
        self.torn_bytes = torn.map_or(0, |torn| torn.bytes);
        let gaps = self
            .segments
            .split_off(sealed)
            .pop()
            .map(|active| active.gaps);
        let mut gaps = gaps.into_iter();
        for meta in &state.version.segments[sealed..] {
            self.segments.push(VerifiedSegment {
                id: meta.id,
                size: meta.bytes(),
                offsets: meta.base_offset()..meta.next_offset(),
                gaps: gaps.next().unwrap_or_default(),
                next_offset: if on_disk.contains(&meta.id) {
                    meta.next_offset()
                } else {
                    meta.base_offset()
                },
            });
        }
        self.check_strays(fs, dir, on_disk, state.version.end_offset)
    }

    /// Recovery removes the segments that the log does not include. Beside damage they may hold
    /// the only copy of their records, so a repair takes them in.
    fn check_strays(
        &mut self,
        fs: &dyn Fs,
        dir: &Path,
        on_disk: &BTreeSet<SegmentId>,
        end_offset: i64,
    ) -> Result<(), StorageError> {
        let listed = Vec::from_iter(self.segments.iter().map(|segment| segment.id));
        let is_any_missing = listed.iter().any(|id| !on_disk.contains(id));
        let mut strays = Vec::new();
        for &id in on_disk {
            if listed.binary_search(&id).is_err()
                && (is_any_missing || id.base_offset >= end_offset)
                && holds_batch(fs, &id.path_in(dir), 0)?
            {
                strays.push(id);
            }
        }
        if self.problems.is_empty() && strays.iter().all(|id| id.generation == 0) {
            return Ok(());
        }
        for id in strays {
            self.problems.push(Problem {
                file: id.path_in(dir),
                position: 0,
                offset: Some(id.base_offset),
                what: UNLISTED.to_owned(),
                loss: Loss::Unlisted,
            });
            self.check_unlisted(fs, dir, id)?;
        }
        Ok(())
    }

    /// Checks a segment of unknown extent, which may hold the offsets that its neighbours leave.
    fn check_unlisted(
        &mut self,
        fs: &dyn Fs,
        dir: &Path,
        id: SegmentId,
    ) -> Result<(), StorageError> {
        let place = self.segments.partition_point(|segment| segment.id < id);
        let (before, after) = self.segments.split_at(place);
        let reached = before.iter().map(|segment| segment.next_offset);
        let next = (after.iter()).find(|segment| segment.next_offset > segment.offsets.start);
        let offsets =
            reached.fold(id.base_offset, i64::max)..next.map_or(i64::MAX, |it| it.offsets.start);
        self.check(fs, dir, id, offsets, None)?;
        self.segments[place..].rotate_right(1);
        Ok(())
    }

    fn check(
        &mut self,
        fs: &dyn Fs,
        dir: &Path,
        id: SegmentId,
        offsets: Range<i64>,
        expected: Option<Extent>,
    ) -> Result<(), StorageError> {
        let first_offset = offsets.start;
        let path = id.path_in(dir);
        let mut segment = VerifiedSegment {
            id,
            size: expected.map_or(0, |expected| expected.bytes),
            offsets,
            gaps: Vec::new(),
            next_offset: first_offset,
        };
        let mut found = Extent::starting_at(first_offset);
        segment.gaps = match fs.open(&path).at(&path) {
            Err(error) if error.is_not_found() => vec![Gap {
                bytes: 0..segment.size,
                offsets: segment.offsets.clone(),
                reason: "the file is missing".to_owned(),
            }],
            file => {
                let file = file?;
                if expected.is_none() {
                    segment.size = file.size().at(&path)?;
                }
                let mut scratch = Vec::new();
                segment.salvage(file, &path).run(|batch| {
                    batch
                        .records(&mut scratch)?
                        .try_for_each(|record| record.map(drop))?;
                    found.push(batch.header());
                    self.note(batch.header());
                    Ok(())
                })?
            }
        };
        segment.next_offset = found.next_offset;
        self.problems.extend(segment.gaps.iter().map(|gap| Problem {
            file: path.clone(),
            position: gap.bytes.start,
            offset: Some(gap.offsets.start),
            what: gap.reason.clone(),
            loss: Loss::Records(gap.offsets.clone()),
        }));
        if segment.gaps.is_empty() && expected.is_some_and(|expected| expected != found) {
            self.problems.push(Problem {
                file: path,
                position: 0,
                offset: Some(first_offset),
                what: "its batches are not the ones that the manifest lists".to_owned(),
                loss: Loss::Offsets,
            });
        }
        self.segments.push(segment);
        Ok(())
    }
}

impl VerifiedSegment {
    pub fn salvage<'a>(&self, file: Arc<dyn File>, path: &'a Path) -> Salvage<'a> {
        Salvage {
            file,
            path,
            bytes: 0..self.size,
            offsets: self.offsets.clone(),
            is_dense: self.id.generation == 0,
        }
    }
}
