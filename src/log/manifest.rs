//! The manifest file: a log's one commit point.
//!
//! A commit appends one frame of edits, so its cost follows the change and not the log's history.
//! Once the frames outweigh the first, the file is replaced by a single frame of the whole state.

use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::error::{AtPath, StorageError};
use super::files;
use super::names::MANIFEST;
use super::state::{Edit, LogState};
use crate::format::manifest::{self, v2};
use crate::format::{FormatError, Mirror};

/// A file this small is never replaced: reading it costs no more than reading a smaller one.
const REPLACED_BYTES_MIN: u64 = 16 * 1024;

pub struct Manifest {
    path: PathBuf,
    /// `None` if the file has an older format, which the next commit replaces.
    end: Option<v2::End>,
    /// Takes the file's monotonic times to this run's.
    shift_ms: i64,
    /// Both clocks at the last commit.
    pub written_wall_ms: i64,
    pub written_ms: i64,
    /// A killed process may have left its last frame in the page cache alone.
    pub(super) may_be_unsynced: bool,
}

impl Manifest {
    /// Replays the file. If the wall clock has gone back since it was written, no time has passed.
    pub fn read(disk: &Disk, dir: &Path) -> Result<(Self, LogState), StorageError> {
        let path = dir.join(MANIFEST);
        let contents = disk.with_descriptors(|| files::read(&*disk.fs, &path, manifest::decode))?;
        let last = contents.frames.last().expect("a manifest has a frame");
        let elapsed_ms = disk.started_wall_ms.saturating_sub(last.wall_ms).max(0);
        let written_ms = disk.started_ms.saturating_sub(elapsed_ms);
        let manifest = Self {
            path,
            end: contents.end,
            shift_ms: written_ms.saturating_sub(last.monotonic_ms),
            written_wall_ms: last.wall_ms,
            written_ms,
            may_be_unsynced: contents.may_be_unsynced,
        };
        let edits = contents.frames.into_iter().flat_map(|frame| frame.edits);
        let mut state = LogState::default();
        state.apply(edits.map(|it| Edit::thaw(it).shifted(manifest.shift_ms)));
        let checked = state.version.check();
        checked.map_err(|fault| StorageError::damaged_file(&manifest.path, fault))?;
        Ok((manifest, state))
    }

    /// Replaces the file by one whose `edits` build the whole state. The caller syncs the directory.
    pub fn create(disk: &Disk, dir: &Path, edits: &[Edit]) -> Result<Self, StorageError> {
        let (path, frame) = (dir.join(MANIFEST), frame(disk, edits, 0));
        let (bytes, end) = v2::encode(&frame);
        disk.with_descriptors(|| files::replace(&*disk.fs, &path, &bytes))?;
        Ok(Self {
            path,
            end: Some(end),
            shift_ms: 0,
            written_wall_ms: frame.wall_ms,
            written_ms: frame.monotonic_ms,
            may_be_unsynced: false,
        })
    }

    /// The bytes of such a file.
    pub(super) fn encode(disk: &Disk, edits: &[Edit]) -> Vec<u8> {
        v2::encode(&frame(disk, edits, 0)).0
    }

    /// Those of a log that had no records yet at `wall_ms`.
    pub fn encode_empty(wall_ms: i64) -> Vec<u8> {
        let frame = v2::Frame {
            wall_ms,
            monotonic_ms: 0,
            edits: Vec::new(),
        };
        v2::encode(&frame).0
    }

    /// The state in a file's bytes. Its times are on its writer's clock.
    pub fn decode(bytes: &[u8]) -> Result<LogState, FormatError> {
        let (frames, mut state) = (manifest::decode(bytes)?.frames, LogState::default());
        state.apply(frames.into_iter().flat_map(|it| it.edits).map(Edit::thaw));
        state.version.check()?;
        Ok(state)
    }

    /// Encodes `edits` for [`Manifest::append`], unless the file has an older format.
    pub(super) fn prepare(&self, disk: &Disk, edits: &[Edit]) -> Option<Prepared> {
        let frame = frame(disk, edits, self.shift_ms.saturating_neg());
        let (bytes, end) = self.end?.encode(&frame);
        Some(Prepared {
            bytes,
            end,
            wall_ms: frame.wall_ms,
            monotonic_ms: frame.monotonic_ms.saturating_add(self.shift_ms),
        })
    }

    /// Appends `frame`, or replaces the file by `whole` if that is given and the disk has room.
    pub(super) fn store(
        &mut self,
        disk: &Disk,
        dir: &Path,
        frame: Option<Prepared>,
        whole: Option<Vec<Edit>>,
    ) -> Result<(), StorageError> {
        match (whole.map(|whole| Self::create(disk, dir, &whole)), frame) {
            (None | Some(Err(StorageError::DiskFull)), Some(frame)) => self.append(disk, frame),
            (created, _) => {
                *self = created.expect("an older format is replaced")?;
                disk.sync_dir(dir)
            }
        }
    }

    /// What a failed write leaves is a torn frame, which the next one overwrites.
    fn append(&mut self, disk: &Disk, frame: Prepared) -> Result<(), StorageError> {
        let path = &self.path;
        let file = disk.with_descriptors(|| disk.fs.open(path).at(path))?;
        let position = frame.end.bytes - frame.bytes.len() as u64;
        file.write_at(&[&frame.bytes], position).at(path)?;
        disk.or_stop(|| file.sync().at(path))?;
        let _else_the_next_commit = file.write_at(&[&frame.end.header()], 0);
        self.end = Some(frame.end);
        (self.written_wall_ms, self.written_ms) = (frame.wall_ms, frame.monotonic_ms);
        Ok(())
    }

    /// Wall time minus monotonic time, as the file has it.
    pub fn clock_gap_ms(&self) -> i64 {
        self.written_wall_ms.saturating_sub(self.written_ms)
    }
}

pub(super) struct Prepared {
    bytes: Vec<u8>,
    end: v2::End,
    wall_ms: i64,
    monotonic_ms: i64,
}

impl Prepared {
    /// Whether the file may grow by it, and need not be replaced.
    pub fn fits(&self) -> bool {
        self.end.bytes <= REPLACED_BYTES_MIN.max(2 * self.end.first_frame_bytes)
    }
}

fn frame(disk: &Disk, edits: &[Edit], shift_ms: i64) -> v2::Frame {
    let stored = |edit: &Edit| edit.clone().shifted(shift_ms).freeze();
    v2::Frame {
        wall_ms: disk.clock.wall_ms(),
        monotonic_ms: disk.clock.monotonic_ms().saturating_add(shift_ms),
        edits: edits.iter().map(stored).collect(),
    }
}
