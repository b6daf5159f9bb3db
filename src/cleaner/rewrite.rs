//! The fourth stage: one job, which writes the survivors of a run of segments into new ones.
//!
//! A job needs nothing from the jobs before it, and changes nothing in the log.

use super::builder::{Described, SegmentBuilder};
use super::context::PassContext;
use super::deadlines::segment_bytes;
use super::record_filter::{Criteria, RecordFilter, Verdict};
use crate::batch::Batch;
use crate::log::names::SegmentId;
use crate::log::{NewSegment, SegmentMeta, SegmentWriter, StorageError};

pub struct Job<'a> {
    pass: PassContext<'a>,
    criteria: &'a Criteria<'a>,
    filter: RecordFilter<'a>,
    /// Those that it has yet to read.
    sources: &'a [SegmentMeta],
    open: Option<Output<'a>>,
    done: Replacement<'a>,
}

/// Synced segments that can take the place of others.
#[derive(Default)]
pub struct Replacement<'a> {
    pub sources: Vec<SegmentId>,
    pub outputs: Vec<(NewSegment<'a>, Described)>,
    pub written_bytes: u64,
    pub records_removed: u64,
    pub tombstones_purged: u64,
    pub last_purged_offset: Option<i64>,
}

struct Output<'a> {
    writer: SegmentWriter<'a>,
    builder: SegmentBuilder,
    has_dirty_source: bool,
}

impl<'a> Job<'a> {
    /// `open_producers` are those that may have records before `sources`, and a marker in them.
    pub fn new(
        pass: PassContext<'a>,
        criteria: &'a Criteria<'a>,
        sources: &'a [SegmentMeta],
        open_producers: &[i64],
    ) -> Self {
        Self {
            pass,
            criteria,
            filter: RecordFilter::new(criteria, open_producers),
            sources,
            open: None,
            done: Replacement::default(),
        }
    }

    /// Writes about one segment, so that a pass needs little room on the disk. `None` at the end.
    pub fn next_replacement(&mut self) -> Result<Option<Replacement<'a>>, StorageError> {
        let bytes_max = segment_bytes(self.pass.config);
        while let Some((source, rest)) = self.sources.split_first() {
            let written = self.done.written_bytes;
            if written > 0 && written >= bytes_max / 2 && written + source.bytes() > bytes_max {
                break;
            }
            self.copy(source)?;
            self.sources = rest;
        }
        self.done.finish(self.open.take(), self.pass)?;
        Ok(Some(std::mem::take(&mut self.done)).filter(|done| !done.sources.is_empty()))
    }

    fn copy(&mut self, source: &SegmentMeta) -> Result<(), StorageError> {
        let (pass, open, done) = (self.pass, &mut self.open, &mut self.done);
        let is_dirty = source.next_offset() > self.criteria.clean_offset;
        // Deadlines follow the dirty sources. A clean one has met its own.
        if let Some(output) = open {
            let merged = &mut output.builder.described.meta.arrivals;
            *merged = match output.has_dirty_source {
                true => merged.followed_by(source.arrivals),
                false => source.arrivals,
            };
            output.has_dirty_source |= is_dirty;
        }
        let segment = pass.log.segment(source.id)?;
        segment.scan_to(source.extent)?.for_each(|batch| {
            let read_bytes = batch.header().size;
            let (survivor, verdict) = self.filter.filter(batch)?;
            done.records_removed += u64::from(verdict.removed);
            done.tombstones_purged += u64::from(verdict.purged);
            done.last_purged_offset = verdict.last_purged_offset.or(done.last_purged_offset);
            let Some(survivor) = survivor else {
                return Ok(pass.supervisor.throttle(read_bytes, 0)?);
            };
            let header = *survivor.header();
            let is_full = |it: &mut Output| {
                it.builder.described.meta.bytes() + header.size as u64 > segment_bytes(pass.config)
            };
            done.finish(open.take_if(is_full), pass)?;
            let output = match open {
                Some(output) => output,
                None => {
                    let writer = SegmentWriter::create(pass.log, header.base_offset)?;
                    let builder = SegmentBuilder::new(writer.segment().id, source.arrivals);
                    open.insert(Output {
                        writer,
                        builder,
                        has_dirty_source: is_dirty,
                    })
                }
            };
            output.push(&survivor, verdict)?;
            done.written_bytes += header.size as u64;
            Ok(pass.supervisor.throttle(read_bytes, header.size)?)
        })?;
        done.sources.push(source.id);
        pass.supervisor.progress(source.bytes(), 0);
        Ok(())
    }
}

impl Output<'_> {
    fn push(&mut self, batch: &Batch<'_>, verdict: &Verdict) -> Result<(), StorageError> {
        self.builder.push(batch.header(), verdict);
        self.writer.push(batch)
    }
}

impl<'a> Replacement<'a> {
    fn finish(
        &mut self,
        output: Option<Output<'a>>,
        pass: PassContext<'_>,
    ) -> Result<(), StorageError> {
        if let Some(Output {
            writer, builder, ..
        }) = output
        {
            self.outputs.push((writer.finish()?, builder.finish(pass)));
        }
        Ok(())
    }
}
