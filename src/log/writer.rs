//! Writing a replacement segment. It is part of the log only once a manifest names it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Log;
use super::error::{AtPath, StorageError, Wait};
use super::names::SegmentId;
use super::segment::Segment;
use crate::batch::Batch;
use crate::fs::File;

const WRITE_BYTES: usize = 256 * 1024;
/// Syncing as it goes keeps a rewrite's dirty pages from stalling the producers' syncs behind them.
const SYNC_BYTES: u64 = 8 * 1024 * 1024;

pub struct SegmentWriter {
    segment: Arc<Segment>,
    file: BufferedFile,
}

/// A new file that is written from front to back.
pub(super) struct BufferedFile {
    file: Arc<dyn File>,
    path: PathBuf,
    buffer: Vec<u8>,
    written_bytes: u64,
    synced_bytes: u64,
}

impl Log {
    /// A name that no segment of this log has had.
    pub fn next_segment_id(&self, base_offset: i64) -> SegmentId {
        let progress = &mut self.state.lock().ledger.progress;
        progress.generation += 1;
        SegmentId {
            base_offset,
            generation: progress.generation,
        }
    }

    pub fn write_segment(&self, id: SegmentId) -> Result<SegmentWriter, StorageError> {
        self.state.lock().check_open()?;
        let segment = Segment::create(&self.disk, &self.dir, id)?;
        Ok(SegmentWriter {
            file: BufferedFile::new(segment.file()?, segment.path()),
            segment,
        })
    }
}

impl SegmentWriter {
    pub fn push(&mut self, batch: &Batch<'_>) -> Result<(), StorageError> {
        self.segment.index(Wait::Yes)?.write().push(batch.header());
        self.file.write(batch.bytes())
    }

    /// Syncs the contents. The caller syncs the directory.
    pub fn finish(self) -> Result<Arc<Segment>, StorageError> {
        self.file.finish()?;
        if let Some(index) = self.segment.unsaved_index() {
            self.segment.save_index(&index);
        }
        Ok(self.segment)
    }
}

/// A failed sync here need not stop the broker: the file is given up, never synced again.
impl BufferedFile {
    pub(super) fn new(file: Arc<dyn File>, path: &Path) -> Self {
        Self {
            file,
            path: path.to_owned(),
            buffer: Vec::new(),
            written_bytes: 0,
            synced_bytes: 0,
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), StorageError> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        if self.written_bytes - self.synced_bytes >= SYNC_BYTES {
            self.synced_bytes = self.written_bytes;
            self.file.sync().at(&self.path)?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<(), StorageError> {
        self.flush()?;
        self.file.sync().at(&self.path)
    }

    fn flush(&mut self) -> Result<(), StorageError> {
        self.file
            .write_at(&[&self.buffer], self.written_bytes)
            .at(&self.path)?;
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}
