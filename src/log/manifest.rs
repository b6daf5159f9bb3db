//! The manifest file: a log's one commit point, and its recovery point.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::disk::Disk;
use super::envelope::Envelope;
use super::error::StorageError;
use super::ledger::{AbortedRange, Ledger, Progress, Stored};
use super::names::{MANIFEST, SegmentId};
use super::producers::Producers;
use super::segment::Segment;
use super::summary::Summary;
use crate::clock::Clock;
use crate::fs::Fs;

pub const MANIFEST_FILE: Envelope = Envelope {
    magic: *b"LWMF",
    version: 1,
};

/// Everything that it names was synced before it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Both clocks as it was written. Its other times are monotonic, and this pair carries them
    /// over a restart.
    pub written_wall_ms: i64,
    pub written_monotonic_ms: i64,
    pub progress: Progress,
    pub segments: Vec<(SegmentId, Summary)>,
    pub aborted: Arc<Vec<AbortedRange>>,
    pub producers: Producers,
}

impl Manifest {
    pub fn new(ledger: Ledger, producers: Producers, clock: &Clock) -> Self {
        let segments = ledger
            .segments
            .into_iter()
            .map(|stored| (stored.id(), stored.summary));
        Self {
            written_wall_ms: clock.wall_ms(),
            written_monotonic_ms: clock.monotonic_ms(),
            progress: ledger.progress,
            segments: segments.collect(),
            aborted: ledger.aborted,
            producers,
        }
    }

    pub fn read(fs: &dyn Fs, dir: &Path) -> Result<Self, StorageError> {
        let path = dir.join(MANIFEST);
        let manifest: Self = MANIFEST_FILE.read(fs, &path)?;
        if manifest.progress.has_active && manifest.segments.is_empty() {
            return Err(StorageError::damaged_file(
                &path,
                "it names no active segment",
            ));
        }
        Ok(manifest)
    }

    /// Replaces the manifest. The caller syncs the directory.
    pub fn write(&self, fs: &dyn Fs, dir: &Path) -> Result<(), StorageError> {
        MANIFEST_FILE.replace(fs, &dir.join(MANIFEST), self)
    }

    /// Moves its times onto this run's monotonic clock. If the wall clock went back, no time passed.
    pub(super) fn rebase(&mut self, disk: &Disk) {
        let elapsed_ms = disk
            .started_wall_ms
            .saturating_sub(self.written_wall_ms)
            .max(0);
        let written_ms = disk.started_ms.saturating_sub(elapsed_ms);
        let by_ms = written_ms.saturating_sub(self.written_monotonic_ms);
        self.written_monotonic_ms = written_ms;
        for (_, summary) in &mut self.segments {
            summary.arrivals.shift(by_ms);
        }
        for mark in &mut self.progress.marks {
            mark.first_ms = mark.first_ms.saturating_add(by_ms);
            mark.last_ms = mark.last_ms.saturating_add(by_ms);
        }
        self.producers.shift(by_ms);
    }

    pub(super) fn into_parts(self, disk: &Arc<Disk>, dir: &Path) -> (Ledger, Producers) {
        let segments = self.segments.into_iter().map(|(id, summary)| Stored {
            segment: Segment::existing(disk, dir, id, summary.extent),
            summary,
        });
        let ledger = Ledger {
            segments: segments.collect(),
            progress: self.progress,
            aborted: self.aborted,
        };
        (ledger, self.producers)
    }
}
