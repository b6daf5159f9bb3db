//! Copying one partition, and comparing it.

use std::ops::Range;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::compare::{Comparison, Difference, Findings};
use super::fault::Fault;
use super::progress::Progress;
use super::reader::{Place, Reader};
use super::source::Source;
use crate::batch::{BatchError, Tombstones};
use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::store::{Contents, Importer, Partition};

/// How often to follow a source that replaces its last records faster than they are read.
const ROUNDS_MAX: usize = 10;
/// Producer ids are reserved this far ahead, so that those which the source issues later do not
/// meet those that a trial of the copy has issued.
const PRODUCER_IDS_AHEAD: i64 = 1 << 20;
/// Kafka lets a client make up its id. No broker counts this far.
const PRODUCER_ID_MAX: i64 = i64::MAX / 2;

pub const START_OVER: &str = "Copy it afresh with --drop";

/// One partition's share of a run.
pub struct Job<'a> {
    pub place: Place<'a>,
    pub partition: &'a Partition,
    /// What the source has.
    pub offsets: Range<i64>,
    /// An earlier run has compared all below this.
    pub compared: i64,
    pub was_cut: bool,
    /// During these times, the source still has each marker that the copy lacks.
    pub markers_kept_ms: Range<i64>,
}

#[derive(Default)]
pub struct Copied {
    pub end: i64,
    pub records: u64,
    pub bytes: u64,
    /// The first offset of its oldest open transaction.
    pub open_since: Option<i64>,
}

/// Does jobs, on one thread.
pub struct Copier<'a> {
    pub source: Source<'a>,
    pub progress: &'a Progress,
    pub catalog: &'a Arc<Catalog>,
    pub runtime: &'a Handle,
    pub clock: &'a Clock,
    /// Those below this are known to be reserved.
    pub producer_ids_end: i64,
}

impl Job<'_> {
    /// The offsets that it copies or compares, unless it meets a hole.
    pub fn fresh(&self) -> Range<i64> {
        self.compared.max(self.offsets.start)..self.offsets.end
    }
}

impl Copier<'_> {
    pub fn run(&mut self, mut job: Job) -> Result<Copied, Fault> {
        let mut importer = Importer::open(job.partition, job.was_cut)?;
        let inherited = importer.end();
        if inherited > job.offsets.end {
            let reason = format!(
                "the source ends here, before the copy does, so it has lost records. {START_OVER}"
            );
            return Err(job.place.refusal(job.offsets.end, reason));
        }
        self.progress.advance(inherited - job.fresh().start);
        let mut copied = self.copy(&mut job, &mut importer)?;
        let ours = importer.contents();
        copied.open_since = ours.open.values().copied().min();

        // Only a hole can hide a tombstone. So without one, the rest of the copy need not be read:
        // its last batch shows that the source's log is still the same.
        let (start, last_compared) = (job.offsets.start, job.fresh().start - 1);
        let mut findings = self.compare(last_compared.max(start), &job, inherited, &ours)?;
        if findings.has_hole && last_compared > start {
            self.progress.expect(job.offsets.end - start);
            findings = self.compare(start, &job, inherited, &ours)?;
        }
        self.explain(&job, findings)?;
        Ok(copied)
    }

    fn copy(&mut self, job: &mut Job, importer: &mut Importer) -> Result<Copied, Fault> {
        let (place, mut copied, mut scratch) = (job.place, Copied::default(), Vec::new());
        let wanted = importer.end()..job.offsets.end;
        let mut reader = Reader::new(&mut self.source, place, job.offsets.start, wanted);
        while let Some(fetched) = reader.next_batch()? {
            let (batch, header) = (fetched.batch(), fetched.header);
            if header.base_offset < importer.end() {
                return Err(refusal(place, Difference::Records(header.base_offset)));
            }
            if reader.start > importer.end() {
                importer.delete_before(reader.start)?;
            }
            if (self.producer_ids_end..PRODUCER_ID_MAX).contains(&header.producer_id) {
                self.producer_ids_end = header.producer_id + PRODUCER_IDS_AHEAD;
                let end = self.producer_ids_end + PRODUCER_IDS_AHEAD;
                (self.runtime).block_on(self.catalog.reserve_producer_ids(end))?;
            }
            let unreadable = |error: BatchError| place.refusal(header.base_offset, error);
            let tombstones = Tombstones::of(&batch, &mut scratch).map_err(unreadable)?;
            (self.progress).advance(header.last_offset() + 1 - importer.end().max(reader.start));
            importer.append(&batch, tombstones, batch.marker().map_err(unreadable)?)?;
            self.progress.count_copied(header.size);
            copied.bytes += header.size as u64;
            if !header.is_control() {
                copied.records += u64::from(header.record_count.unsigned_abs());
            }
        }
        job.offsets = reader.start..job.offsets.end.max(reader.start).max(importer.end());
        importer.delete_before(reader.start)?;
        importer.skip_to(job.offsets.end)?;
        importer.delete_before(reader.start)?;
        copied.end = job.offsets.end;
        importer.checkpoint()?;
        Ok(copied)
    }

    fn compare(
        &mut self,
        from: i64,
        job: &Job,
        inherited: i64,
        ours: &Contents,
    ) -> Result<Findings, Fault> {
        let (place, mut reached) = (job.place, from);
        let mut comparison = Comparison::new(job.fresh(), inherited, ours);
        let mut reader = Reader::new(
            &mut self.source,
            place,
            job.offsets.start,
            from..job.offsets.end,
        );
        let mut theirs = reader.next_batch()?;
        for (meta, segment) in ours
            .snapshot
            .segments()
            .filter(|it| it.0.next_offset() > from)
        {
            let mut scanner = segment.scan_from(from, meta.extent)?;
            while let Some(batch) = scanner.next_batch()? {
                let (first, last) = (batch.header().base_offset, batch.header().last_offset());
                if last < from {
                    continue;
                }
                while let Some(earlier) = theirs.take_if(|it| it.header.last_offset() < first) {
                    comparison.only_theirs(&earlier.header);
                    theirs = reader.next_batch()?;
                }
                let twin = theirs.take_if(|it| it.header.base_offset <= last);
                (comparison.ours(&batch, twin.as_ref().map(|it| it.batch()).as_ref()))
                    .map_err(|error| place.refusal(first, error))?;
                if twin.is_some() {
                    theirs = reader.next_batch()?;
                }
                self.progress.advance(last + 1 - reached);
                reached = last + 1;
            }
        }
        while let Some(later) = theirs {
            comparison.only_theirs(&later.header);
            theirs = reader.next_batch()?;
        }
        comparison.finish().map_err(|it| refusal(place, it))
    }

    /// Looks for what replaces the orphans among the records that the source has gained since the
    /// survey. Those are not copied, as that would bring new orphans without end.
    fn explain(&mut self, job: &Job, mut findings: Findings) -> Result<(), Fault> {
        let (place, mut known, mut scratch) = (job.place, job.offsets.clone(), Vec::new());
        let is_kept = job.markers_kept_ms.contains(&self.clock.wall_ms());
        if let Some(hole) = findings.doubt.filter(|_| !is_kept) {
            return Err(refusal(place, Difference::MissedMarker(hole)));
        }
        let mut rounds = 0..ROUNDS_MAX;
        while let Some(difference) = findings.difference(known.start) {
            let now = place.offsets(&mut self.source)?;
            if now == known || rounds.next().is_none() {
                return Err(refusal(place, difference));
            }
            let mut reader = Reader::new(&mut self.source, place, now.start, known.end..now.end);
            while let Some(later) = reader.next_batch()? {
                (findings.orphans.take_later(&later.batch(), &mut scratch))
                    .map_err(|error| place.refusal(later.header.base_offset, error))?;
            }
            known = now;
        }
        Ok(())
    }
}

fn refusal(place: Place, difference: Difference) -> Fault {
    let (offset, reason) = match difference {
        Difference::Records(offset) => (
            offset,
            "the source has other records than the copy, as after an unclean election",
        ),
        Difference::MissedDelete(offset) => (
            offset,
            "the source has deleted this value, and purged the tombstone before it was copied",
        ),
        Difference::MissedMarker(offset) => (
            offset,
            "the source may have purged the end of a transaction before it was copied",
        ),
    };
    place.refusal(offset, format!("{reason}. {START_OVER}"))
}
