//! Compaction, over all topics.

use super::{oldest_age, seconds};
use crate::inspect::report::{PartitionReport, SegmentKind, Status};
use crate::metrics::Exposition;
use crate::store::CleanerStats;

/// The work that the cleaner has before it.
pub fn backlog(out: &mut Exposition, status: &Status) {
    let compacted = || {
        status
            .topics
            .iter()
            .filter(|topic| topic.compacted)
            .flat_map(|topic| &topic.partitions)
    };
    let bytes = |partition: &PartitionReport, kind| {
        let segments = partition
            .segments
            .iter()
            .filter(|segment| segment.state == kind);
        segments.map(|segment| segment.size_bytes).sum::<u64>()
    };
    let dirty_percent = |partition| {
        let (clean, dirty) = (
            bytes(partition, SegmentKind::Clean),
            bytes(partition, SegmentKind::Dirty),
        );
        100 * dirty / (clean + dirty).max(1)
    };
    let failing = || compacted().filter(|partition| partition.failure.is_some());
    out.single(
        "kafka_log_logcleanermanager_max_dirty_percent",
        "The dirty share of the dirtiest partition's closed segments.",
        compacted().map(dirty_percent).max().unwrap_or(0),
    );
    out.single(
        "kafka_log_logcleanermanager_uncleanable_partitions_count",
        "Compacted partitions that are damaged, or whose last pass failed.",
        failing().count(),
    );
    out.single(
        "kafka_log_logcleanermanager_uncleanable_bytes",
        "Their dirty bytes.",
        failing()
            .map(|partition| bytes(partition, SegmentKind::Dirty))
            .sum::<u64>(),
    );
    out.single(
        "kafka_log_logcleaner_max_compaction_delay_secs",
        "How far past its deadline the most overdue partition is.",
        oldest_age(
            compacted().filter_map(|partition| partition.overdue_since_ms),
            status.now_ms,
        ),
    );
}

pub fn cleaner(out: &mut Exposition, stats: &CleanerStats) {
    out.single(
        "kafka_log_logcleaner_max_clean_time_secs",
        "The longest pass since the start.",
        seconds(stats.longest_pass_ms),
    );
    out.single(
        "kafka_log_logcleaner_max_buffer_utilization_percent",
        "The largest key map since the start, against log.cleaner.dedupe.buffer.size.",
        100.0 * stats.largest_map_share,
    );
    out.single(
        "kafka_log_logcleaner_deadthreadcount",
        "Always 0: a failed pass is tried again.",
        0,
    );
    out.single(
        "lastword_deadline_longest_overrun_seconds",
        "The furthest that an erasure has ended after its deadline, since the start.",
        seconds(stats.longest_overrun_ms),
    );
    let counters = [
        (
            "lastword_cleaner_passes_total",
            "Compaction passes that succeeded.",
            stats.passes,
        ),
        (
            "lastword_cleaner_failures_total",
            "Passes that failed.",
            stats.failures,
        ),
        (
            "lastword_cleaner_read_bytes_total",
            "Bytes that passes read.",
            stats.bytes_read,
        ),
        (
            "lastword_cleaner_written_bytes_total",
            "Bytes that passes wrote.",
            stats.bytes_written,
        ),
        (
            "lastword_records_removed_total",
            "Records that passes removed.",
            stats.records_removed,
        ),
        (
            "lastword_tombstones_purged_total",
            "Tombstones purged after their retention.",
            stats.tombstones_purged,
        ),
        (
            "lastword_missed_deletes_total",
            "Times that a group was listed because a tombstone was removed before it had read it.",
            stats.missed_deletes,
        ),
    ];
    for (name, help, value) in counters {
        out.single(name, help, value);
    }
}
