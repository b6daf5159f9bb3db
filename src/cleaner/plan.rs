//! The third stage: grouping segments into jobs. It is a pure function.
//!
//! A segment with nothing to drop is copied all the same, to merge it with its neighbours, if it
//! joins a file at least as large as itself. Each copy of a byte then doubles the file that it is
//! in, so merging costs a few writes of each byte in all.

use std::ops::Range;

use crate::log::SegmentMeta;

/// A segment this small joins any neighbour: copying it costs less than a file of its own.
const TRIVIAL_BYTES: u64 = 64 * 1024;
/// Tombstones stay out of a file above this share of a full segment, which their purge would
/// have to write again.
const PURGE_CHEAP_SHARE: u64 = 8;
/// This many small segments in a row merge even in a pass that drops nothing from them.
const CROWD: usize = 8;

/// The runs of `segments` that are rewritten together, in order. `drops` says which must be.
pub fn jobs(
    segments: &[SegmentMeta],
    drops: impl Fn(usize) -> bool,
    segment_bytes: u64,
) -> Vec<Range<usize>> {
    let joins = |meta: &SegmentMeta, bytes: u64| {
        let total = bytes + meta.bytes();
        let purge_is_cheap = total <= TRIVIAL_BYTES.max(segment_bytes / PURGE_CHEAP_SHARE);
        meta.bytes() <= bytes.max(TRIVIAL_BYTES)
            && total <= segment_bytes
            && (meta.first_expirable().is_none() || purge_is_cheap)
    };
    let mut jobs: Vec<Range<usize>> = Vec::new();
    // What the last job reads. It writes no more than that.
    let mut job_bytes = 0;
    for (place, meta) in segments.iter().enumerate() {
        let free = jobs.last().map_or(0, |job| job.end);
        let (mut first, mut bytes) = (place, meta.bytes());
        while first > free && joins(&segments[first - 1], bytes) {
            first -= 1;
            bytes += segments[first].bytes();
        }
        let follows_job = free > 0 && free == place;
        if !(drops(place) || (follows_job && joins(meta, job_bytes)) || place - first + 1 >= CROWD)
        {
            continue;
        }
        match jobs.last_mut().filter(|job| job.end == first) {
            Some(job) => (job.end, job_bytes) = (place + 1, job_bytes + bytes),
            None => {
                jobs.push(first..place + 1);
                job_bytes = bytes;
            }
        }
    }
    jobs
}

/// Cuts jobs that read more than `bytes_max` into several, which threads can share.
pub fn split(segments: &[SegmentMeta], jobs: &[Range<usize>], bytes_max: u64) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    for job in jobs {
        let (mut start, mut bytes) = (job.start, 0);
        for place in job.clone() {
            bytes += segments[place].bytes();
            if bytes > bytes_max && place > start {
                parts.push(start..place);
                (start, bytes) = (place, segments[place].bytes());
            }
        }
        parts.push(start..job.end);
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Arrivals;
    use crate::log::names::SegmentId;

    fn of_mib(sizes: &[u64]) -> Vec<SegmentMeta> {
        let meta = |&size: &u64| {
            let mut meta = SegmentMeta::empty(SegmentId::appended(0), Arrivals::at(0));
            meta.extent.bytes = size << 20;
            meta
        };
        sizes.iter().map(meta).collect()
    }

    /// The first and last place of each job, over segments of these sizes in MiB.
    fn plan(sizes: &[u64], dropping: &[usize]) -> Vec<(usize, usize)> {
        let segments = of_mib(sizes);
        let jobs = jobs(&segments, |place| dropping.contains(&place), 64 << 20);
        jobs.iter().map(|job| (job.start, job.end - 1)).collect()
    }

    #[test]
    fn a_job_takes_what_drops_and_the_neighbours_that_are_no_larger_than_itself() {
        assert_eq!(plan(&[64, 64, 64, 64], &[0, 2, 3]), [(0, 0), (2, 3)]);
        assert_eq!(plan(&[40, 8, 2, 4, 10, 40], &[3]), [(2, 3)]);
        assert_eq!(plan(&[40, 6, 2, 4, 10, 40], &[3]), [(1, 4)]);
        assert_eq!(plan(&[1; 7], &[]), []);
        assert_eq!(plan(&[1; 9], &[]), [(0, 8)]);
    }

    #[test]
    fn a_long_job_is_split_between_segments() {
        let parts = split(&of_mib(&[8, 8, 8, 1, 40, 2, 2, 2]), &[0..6, 7..8], 16 << 20);
        assert_eq!(parts, [0..2, 2..4, 4..5, 5..6, 7..8]);
    }
}
