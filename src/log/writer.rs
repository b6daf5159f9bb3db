//! Writing a replacement segment. It is part of the log only once the manifest names it.

use std::sync::Arc;

use super::error::{StorageError, Wait};
use super::files::BufferedFile;
use super::local::Log;
use super::right_of_way::TURN_BYTES;
use super::segment::Segment;
use crate::batch::Batch;

pub struct SegmentWriter<'a> {
    /// First, so that it is closed before an unfinished segment is discarded.
    file: BufferedFile,
    new: NewSegment<'a>,
}

/// Its files are removed when it is dropped, unless a commit has taken it in.
pub struct NewSegment<'a> {
    log: &'a Log,
    segment: Option<Arc<Segment>>,
}

impl<'a> SegmentWriter<'a> {
    pub fn create(log: &'a Log, base_offset: i64) -> Result<Self, StorageError> {
        let segment = Segment::create(log.disk(), log.dir(), log.next_segment_id(base_offset)?)?;
        let new = NewSegment {
            log,
            segment: Some(segment),
        };
        let file = BufferedFile::new(new.segment().file(Wait::Yes)?, new.segment().path());
        Ok(Self { file, new })
    }

    pub fn segment(&self) -> &Segment {
        self.new.segment()
    }

    pub fn push(&mut self, batch: &Batch<'_>) -> Result<(), StorageError> {
        self.segment()
            .index(Wait::Yes)?
            .write()
            .push(batch.header());
        self.file.write(batch.bytes())?;
        let way = &self.new.log.disk().right_of_way;
        if self.file.unsynced_bytes() >= TURN_BYTES && way.is_claimed() {
            way.in_turn(|| self.file.sync())?;
        }
        Ok(())
    }

    /// Syncs the contents. The caller syncs the directory.
    pub fn finish(self) -> Result<NewSegment<'a>, StorageError> {
        self.file.finish()?;
        if let Some(index) = self.new.segment().unsaved_index() {
            self.new.segment().save_index(&index);
        }
        Ok(self.new)
    }
}

impl NewSegment<'_> {
    pub fn segment(&self) -> &Arc<Segment> {
        self.segment.as_ref().expect("only the drop takes it")
    }
}

impl Drop for NewSegment<'_> {
    fn drop(&mut self) {
        if let Some(segment) = self.segment.take() {
            self.log.discard(segment);
        }
    }
}
