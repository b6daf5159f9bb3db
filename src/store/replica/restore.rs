//! Filling a data directory from the bucket, with files that ordinary recovery then takes in.
//!
//! A checkpoint gives each log's manifest, whose segments stay in the bucket for now. The journal's
//! batches go into a new segment, as if a crash had come just after they were appended.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::claim;
use crate::batch::Header;
use crate::format::FormatError;
use crate::format::bucket::{Checkpoint, Claim, Entry};
use crate::fs::{self, Fs};
use crate::log::names::{MANIFEST, SegmentId};
use crate::log::{AtPath, Journal, Log, Manifest, StorageError, files};
use crate::store::directory::is_log_dir;
use crate::store::identity::{IDENTITY_NAME, Identity};

const SEGMENT_BYTES_MAX: u64 = 1 << 30;
/// Far above any real one, and low enough that their sums do not overflow.
const PIECE_BYTES_MAX: u64 = 1 << 36;
/// One call writes no more parts than this.
const PARTS_MAX: usize = 512;

fn is_log_name(name: &str) -> bool {
    is_log_dir(name) && !name.contains('/')
}

/// Whether all that a checkpoint carries can be read.
pub fn check(checkpoint: &Checkpoint) -> Result<(), FormatError> {
    Identity::decode(&checkpoint.identity)?;
    for log in &checkpoint.logs {
        if !is_log_name(&log.name) {
            return Err("it names no log's directory".into());
        }
        Manifest::decode(&log.manifest)?;
        let copies = log.segments.iter().map(|it| &it.1);
        let mut pieces = copies.flat_map(|it| it.pieces.iter().chain(&it.index).chain(&it.filter));
        if pieces.any(|it| it.bytes > PIECE_BYTES_MAX) {
            return Err("it has a piece that is larger than any segment".into());
        }
    }
    Ok(())
}

/// Removes all data from a directory that a later epoch has replaced.
pub fn empty(fs: &dyn Fs, dir: &Path, claim: Claim) -> Result<(), StorageError> {
    let is_partial = true;
    claim::write(
        fs,
        dir,
        &Claim {
            is_partial,
            ..claim
        },
    )?;
    remove_data(fs, dir)
}

fn remove_data(fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
    for name in fs.list(dir).at(dir)? {
        let path = dir.join(&name);
        if is_log_dir(&name) {
            fs::remove_dir_all(fs, &path).at(&path)?;
        } else if name == IDENTITY_NAME || Journal::is_file_name(&name) {
            files::remove(fs, &path)?;
        }
    }
    fs.sync_dir(dir).at(dir)
}

/// The claim must say that the directory is partial. Recovery syncs each log's names.
pub fn lay_down(fs: &dyn Fs, dir: &Path, checkpoint: &Checkpoint) -> Result<(), StorageError> {
    remove_data(fs, dir)?;
    for log in &checkpoint.logs {
        create_log(fs, &dir.join(&*log.name), &log.manifest)?;
    }
    let (mut identity, _) = Identity::decode(&checkpoint.identity).expect("it was checked");
    identity.is_behind |= checkpoint.may_trail;
    identity.create(fs, dir)
}

fn create_log(fs: &dyn Fs, dir: &Path, manifest: &[u8]) -> Result<(), StorageError> {
    fs.create_dir(dir).at(dir)?;
    files::replace(fs, &dir.join(MANIFEST), manifest)
}

/// Adds the journal's batches to the logs that lack them.
pub struct Replay<'a> {
    journal: &'a Arc<Journal>,
    data_dir: &'a Path,
    leader_epoch: i32,
    /// In a directory that was kept, a log that is not there was deleted, or is lost.
    creates_logs: bool,
    /// `None` for a log that cannot take its batches.
    tails: BTreeMap<String, Option<Tail>>,
}

struct Tail {
    end_offset: i64,
    /// The segment that the replay has begun, and its length.
    segment: Option<(SegmentId, u64)>,
}

impl<'a> Replay<'a> {
    pub fn new(
        journal: &'a Arc<Journal>,
        data_dir: &'a Path,
        leader_epoch: i32,
        creates_logs: bool,
    ) -> Self {
        Self {
            journal,
            data_dir,
            leader_epoch,
            creates_logs,
            tails: BTreeMap::new(),
        }
    }

    /// Takes one journal object, whose first batch arrived at `wall_ms`.
    pub fn apply(&mut self, wall_ms: i64, entries: &[Entry<'_>]) -> Result<(), StorageError> {
        let mut by_log = BTreeMap::<_, Vec<_>>::new();
        for &(log, batch) in entries {
            by_log.entry(log).or_default().push(batch);
        }
        for (name, batches) in by_log {
            let tail = match self.tails.remove(name) {
                Some(known) => known,
                None => self.open(name, batches[0], wall_ms)?,
            };
            let tail = tail.map(|tail| self.extend(name, tail, &batches));
            self.tails
                .insert(name.to_owned(), tail.transpose()?.flatten());
        }
        Ok(())
    }

    /// The logs that it could not bring up to date. That is no fault if their topic is deleted.
    pub fn finish(self) -> Vec<String> {
        let failed = self.tails.into_iter().filter(|it| it.1.is_none());
        failed.map(|it| it.0).collect()
    }

    fn open(&self, name: &str, first: &[u8], wall_ms: i64) -> Result<Option<Tail>, StorageError> {
        let (fs, dir) = (&*self.journal.disk().fs, self.data_dir.join(name));
        if !is_log_name(name) {
            return Ok(None);
        }
        let log = match Log::open(self.journal.clone(), dir.clone(), self.leader_epoch) {
            Err(StorageError::Damaged { .. }) => return Ok(None),
            log => log?,
        };
        if !log.is_created() {
            if !self.creates_logs || !Header::parse(first).is_ok_and(|it| it.base_offset == 0) {
                return Ok(None);
            }
            create_log(fs, &dir, &Manifest::encode_empty(wall_ms))?;
        }
        Ok(Some(Tail {
            end_offset: log.offsets().high_watermark,
            segment: None,
        }))
    }

    fn extend(
        &self,
        name: &str,
        tail: Tail,
        batches: &[&[u8]],
    ) -> Result<Option<Tail>, StorageError> {
        let (fs, mut end_offset) = (&*self.journal.disk().fs, tail.end_offset);
        let mut lacking = Vec::new();
        for &batch in batches {
            match Header::parse(batch) {
                Ok(header) if header.last_offset() < end_offset => {}
                Ok(header) if header.base_offset == end_offset => {
                    end_offset = header.last_offset() + 1;
                    lacking.push(batch);
                }
                _ => return Ok(None),
            }
        }
        if lacking.is_empty() {
            return Ok(Some(tail));
        }
        let fitting = tail.segment.filter(|it| it.1 < SEGMENT_BYTES_MAX);
        let (id, mut bytes) = fitting.unwrap_or((SegmentId::appended(tail.end_offset), 0));
        let path = id.path_in(&self.data_dir.join(name));
        let file = if bytes == 0 {
            fs.create(&path)
        } else {
            fs.open(&path)
        }
        .at(&path)?;
        for parts in lacking.chunks(PARTS_MAX) {
            file.write_at(parts, bytes).at(&path)?;
            bytes += parts.iter().map(|it| it.len() as u64).sum::<u64>();
        }
        Ok(Some(Tail {
            end_offset,
            segment: Some((id, bytes)),
        }))
    }
}
