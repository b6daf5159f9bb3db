//! The last stage: committing what became of each segment.

use std::mem;

use super::builder::Described;
use super::context::{PassContext, Swap};
use super::deadlines::segment_bytes;
use super::rewrite::Replacement;
use super::selection::Finding;
use crate::log::{Edit, NewSegment, SegmentMeta, StorageError};

/// What a pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// The key map filled, and another pass has to do the rest.
    pub map_was_full: bool,
}

/// Takes what became of each segment, in offset order, and commits about once for each segment written.
pub struct Commits<'a> {
    pass: PassContext<'a>,
    /// The producers with records so far whose marker is yet to come.
    open_producers: Vec<i64>,
    /// The next commit, the segments that it adds, and their size.
    swap: Swap,
    new_segments: Vec<NewSegment<'a>>,
    new_bytes: u64,
    outcome: Outcome,
}

impl<'a> Commits<'a> {
    pub fn new(pass: PassContext<'a>, clean_end: i64, open_producers: Vec<i64>) -> Self {
        Self {
            pass,
            open_producers,
            swap: Swap {
                clean_end,
                ..Swap::default()
            },
            new_segments: Vec::new(),
            new_bytes: 0,
            outcome: Outcome::default(),
        }
    }

    pub fn keep(&mut self, meta: &SegmentMeta, finding: Finding) {
        match finding {
            Finding::Stays(Some(described)) => self.put(*described, Some(meta)),
            _ => self.open_producers.clone_from(&meta.open_producers),
        }
    }

    fn put(&mut self, described: Described, old: Option<&SegmentMeta>) {
        let meta = described.resolve(&self.open_producers);
        self.open_producers.clone_from(&meta.open_producers);
        if old != Some(&meta) {
            self.swap.edits.push(Edit::PutSegment(meta));
        }
    }

    pub fn replace(&mut self, replacement: Replacement<'a>) -> Result<(), StorageError> {
        let swap = &mut self.swap;
        (swap.edits).extend(replacement.sources.into_iter().map(Edit::RemoveSegment));
        swap.last_purged_offset = replacement.last_purged_offset.or(swap.last_purged_offset);
        for (segment, described) in replacement.outputs {
            self.put(described, None);
            self.new_segments.push(segment);
        }
        self.outcome.records_removed += replacement.records_removed;
        self.outcome.tombstones_purged += replacement.tombstones_purged;
        self.new_bytes += replacement.written_bytes;
        if self.new_bytes >= segment_bytes(self.pass.config) / 2 {
            self.commit()?;
        }
        Ok(())
    }

    /// Commits what is left, together with `edits`.
    pub fn finish(
        mut self,
        edits: impl IntoIterator<Item = Edit>,
    ) -> Result<Outcome, StorageError> {
        self.swap.edits.extend(edits);
        if !self.swap.edits.is_empty() {
            self.commit()?;
        }
        Ok(self.outcome)
    }

    fn commit(&mut self) -> Result<(), StorageError> {
        let (log, new_segments) = (self.pass.log, mem::take(&mut self.new_segments));
        if !new_segments.is_empty() {
            log.disk().sync_dir(log.dir())?;
        }
        self.new_bytes = 0;
        self.pass.supervisor.commit(Swap {
            edits: mem::take(&mut self.swap.edits),
            added: new_segments.iter().map(|it| it.segment().clone()).collect(),
            clean_end: self.swap.clean_end,
            last_purged_offset: self.swap.last_purged_offset.take(),
        })
    }
}
