//! Moving the start of a log: retention by time and size, and deletion on request. It does no I/O.

use crate::clock::Clock;
use crate::config::TopicConfig;
use crate::log::{Edit, SegmentMeta, Version};

/// However short the retention, a segment takes writes for this long, or files would pile up.
const ROLL_MS_MIN: i64 = 60_000;

fn applies(config: &TopicConfig) -> bool {
    config.delete && config.retention_ms >= 0
}

/// How long a segment takes writes. An expired record waits for the newest one in its segment.
pub fn segment_ms(config: &TopicConfig) -> i64 {
    config.segment_ms.min(span_ms(config).unwrap_or(i64::MAX))
}

/// How much time a segment may span for the sake of retention.
pub fn span_ms(config: &TopicConfig) -> Option<i64> {
    applies(config).then(|| (config.retention_ms / 10).max(ROLL_MS_MIN))
}

/// Records older than the first timestamp have expired. Those older than the second are late.
pub fn cutoffs(config: &TopicConfig, clock: &Clock) -> Option<(i64, i64)> {
    let expired_ms = clock.wall_ms().saturating_sub(config.retention_ms);
    let late_ms = expired_ms.saturating_sub(config.retention_ms / 10);
    (applies(config) && !config.cleanup_paused).then_some((expired_ms, late_ms))
}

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
