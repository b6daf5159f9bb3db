//! Moving the start of a log: retention by time and size, and deletion on request. It does no I/O.

use crate::clock::Clock;
use crate::config::TopicConfig;
use crate::log::{Edit, SegmentMeta, Version};

/// Where retention would have the log start. It takes whole segments, oldest first.
pub fn start_offset(
    version: &Version,
    high_watermark: i64,
    config: &TopicConfig,
    clock: &Clock,
) -> i64 {
    let too_old = |meta: &SegmentMeta| {
        let age_ms = match meta.max_timestamp {
            timestamp if timestamp >= 0 => clock.wall_ms().saturating_sub(timestamp),
            _ => clock.monotonic_ms().saturating_sub(meta.arrivals.last_ms),
        };
        config.retention_ms >= 0 && age_ms > config.retention_ms
    };
    let (mut start, mut bytes_after) = (version.start_offset, version.bytes());
    for meta in (version.segments.iter()).filter(|_| config.delete && !config.cleanup_paused) {
        bytes_after -= meta.bytes();
        let too_large = u64::try_from(config.retention_bytes).is_ok_and(|max| bytes_after >= max);
        if meta.next_offset() > high_watermark || !(too_large || too_old(meta)) {
            break;
        }
        start = start.max(meta.next_offset());
    }
    start
}

/// The edits that hide the records below `start`, and remove the sealed segments that hold no others.
pub fn edits(version: &Version, start: i64) -> Vec<Edit> {
    let gone = (version.sealed()).partition_point(|meta| meta.next_offset() <= start);
    let (gone, kept) = version.segments.split_at(gone);
    // The cleaner still meets hidden records in the first segment, and must know the aborted ones.
    let first_stored = kept
        .first()
        .map_or(start, |first| first.base_offset().min(start));
    let removals = gone.iter().map(|meta| Edit::RemoveSegment(meta.id));
    removals
        .chain([Edit::Start(start), Edit::ForgetAbortsBelow(first_stored)])
        .collect()
}
