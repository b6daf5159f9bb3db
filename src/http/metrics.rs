//! The names of the metrics. Those that begin `kafka_` are the ones that kafka_exporter and the
//! JMX exporter give, so that existing dashboards work.

use crate::inspect::Measurements;
use crate::inspect::report::{
    HealthState, PartitionReport, Position, SegmentKind, Status, TopicStatus, TopicTotal,
};
use crate::inspect::text::printable;
use crate::metrics::Exposition;
use crate::store::CleanerStats;

pub fn render(measured: &Measurements) -> String {
    let mut out = Exposition::default();
    broker(&mut out, measured);
    partitions(&mut out, &measured.status.topics, measured.node_id);
    groups(&mut out, &measured.status);
    topics(&mut out, &measured.status);
    backlog(&mut out, &measured.status);
    cleaner(&mut out, &measured.cleaner);
    bucket(&mut out, &measured.status);
    out.finish()
}

fn seconds(ms: i64) -> f64 {
    ms as f64 / 1000.0
}

fn broker(out: &mut Exposition, measured: &Measurements) {
    let status = &measured.status;
    let address = measured
        .address
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    out.single("kafka_brokers", "Brokers in the cluster.", 1);
    out.family("kafka_broker_info", "The broker's address and id.")
        .sample(
            &[("address", &address), ("id", &measured.node_id.to_string())],
            1,
        );
    out.family("lastword_info", "The release and the cluster id.")
        .sample(
            &[
                ("version", &status.version),
                ("cluster_id", &status.broker.cluster_id),
            ],
            1,
        );
    let is_degraded = status.health.state != HealthState::Ready;
    out.single(
        "lastword_degraded",
        "1 if `lastword health` says degraded.",
        u8::from(is_degraded),
    );
    out.single(
        "lastword_disk_full",
        "1 if writes are refused for lack of disk space.",
        u8::from(measured.disk.is_full),
    );
    if let Some(disk) = measured.disk.space {
        out.single(
            "lastword_disk_available_bytes",
            "Free space on the file system of the data directory.",
            disk.available_bytes,
        );
        out.single(
            "lastword_disk_size_bytes",
            "The size of that file system.",
            disk.total_bytes,
        );
    }
}

fn partitions(out: &mut Exposition, topics: &[TopicStatus], node_id: i32) {
    let mut add = |name: &str, help: &str, value: &dyn Fn(&PartitionReport) -> i64| {
        let name = format!("kafka_topic_partition_{name}");
        let mut family = out.family(&name, help);
        for topic in topics {
            for partition in &topic.partitions {
                family.sample(
                    &[
                        ("topic", &topic.topic),
                        ("partition", &partition.partition.to_string()),
                    ],
                    value(partition),
                );
            }
        }
    };
    add(
        "current_offset",
        "The offset that follows the last record.",
        &|partition| partition.end_offset,
    );
    add("oldest_offset", "The start of the log.", &|partition| {
        partition.start_offset
    });
    add("replicas", "Replicas. There is one.", &|_| 1);
    add("in_sync_replica", "Replicas in sync. There is one.", &|_| 1);
    add("leader", "The id of the leader.", &|_| node_id.into());
    add("leader_is_preferred", "Always 1.", &|_| 1);
    add("under_replicated_partition", "Always 0.", &|_| 0);
}

fn groups(out: &mut Exposition, status: &Status) {
    // Prometheus would take control characters, but what prints its labels may not.
    let groups: Vec<_> = status
        .groups
        .iter()
        .map(|group| (printable(&group.group), group))
        .collect();
    let mut members = out.family("kafka_consumergroup_members", "Members of the group.");
    for (name, group) in &groups {
        members.sample(&[("consumergroup", name)], group.members);
    }
    let mut add =
        |metric: &str, help: &str, value: fn(&Position) -> i64, sum: fn(&TopicTotal) -> i64| {
            let mut family = out.family(metric, help);
            for (name, group) in &groups {
                for at in &group.positions {
                    let partition = at.partition.to_string();
                    family.sample(
                        &[
                            ("consumergroup", name),
                            ("topic", &at.topic),
                            ("partition", &partition),
                        ],
                        value(at),
                    );
                }
            }
            let metric = format!("{metric}_sum");
            let mut family = out.family(&metric, "The same, summed over the topic's partitions.");
            for (name, group) in &groups {
                for total in &group.totals {
                    family.sample(
                        &[("consumergroup", name), ("topic", &total.topic)],
                        sum(total),
                    );
                }
            }
        };
    add(
        "kafka_consumergroup_current_offset",
        "The committed offset.",
        |at| at.offset,
        |total| total.offset,
    );
    add(
        "kafka_consumergroup_lag",
        "Offsets that the group has yet to pass.",
        |at| at.lag,
        |total| total.lag,
    );
    let mut family = out.family(
        "lastword_omitted_entries",
        "What these metrics leave out, for http.max.listed.offsets.",
    );
    family.sample(&[("kind", "groups")], status.omitted.groups);
    family.sample(&[("kind", "positions")], status.omitted.positions);
    family.sample(&[("kind", "missed_deletes")], status.omitted.missed_deletes);

    let mut family = out.family(
        "lastword_group_missed_deletes",
        "1 while the group is listed as having missed a delete.",
    );
    for missed in &status.missed_deletes {
        let (group, partition) = (printable(&missed.group), missed.partition.to_string());
        family.sample(
            &[
                ("consumergroup", &group),
                ("topic", &missed.topic),
                ("partition", &partition),
            ],
            1,
        );
    }
}

fn topics(out: &mut Exposition, status: &Status) {
    let mut add = |name: &str, help: &str, value: &dyn Fn(&TopicStatus) -> Option<f64>| {
        let mut family = out.family(name, help);
        for topic in &status.topics {
            if let Some(value) = value(topic) {
                family.sample(&[("topic", &topic.topic)], value);
            }
        }
    };
    let age = |topic: &TopicStatus, since: fn(&PartitionReport) -> Option<i64>| {
        topic
            .compacted
            .then(|| oldest_age(topic.partitions.iter().filter_map(since), status.now_ms))
    };
    add(
        "kafka_topic_partitions",
        "Partitions of the topic.",
        &|topic| Some(topic.partition_count as f64),
    );
    add(
        "lastword_topic_size_bytes",
        "Bytes of stored records.",
        &|topic| Some(topic.size_bytes as f64),
    );
    add(
        "lastword_live_keys",
        "Keys with a value, as of the last pass.",
        &|topic| Some(topic.live_keys? as f64),
    );
    add("lastword_tombstones", "Stored tombstones.", &|topic| {
        topic.compacted.then_some(topic.tombstones as f64)
    });
    add(
        "lastword_tombstone_holds",
        "Groups that hold tombstones past their retention, counted per partition.",
        &|topic| {
            let holds = topic.partitions.iter().map(|partition| partition.holders);
            topic.compacted.then(|| holds.sum::<usize>() as f64)
        },
    );
    add(
        "lastword_next_deadline_timestamp_seconds",
        "When the next erasure or purge is due.",
        &|topic| Some(seconds(topic.next_deadline?.at_ms)),
    );
    add(
        "lastword_deadline_overdue_seconds",
        "How far past its deadline the most overdue erasure or purge is.",
        &|topic| age(topic, |partition| partition.overdue_since_ms),
    );
    add(
        "lastword_oldest_unerased_age_seconds",
        "How long the oldest write with a deadline has waited for its pass.",
        &|topic| age(topic, |partition| partition.unerased_since_ms),
    );
}

fn oldest_age(times_ms: impl Iterator<Item = i64>, now_ms: i64) -> f64 {
    times_ms
        .min()
        .map_or(0.0, |at_ms| seconds(now_ms.saturating_sub(at_ms).max(0)))
}

/// The work that the cleaner has before it.
fn backlog(out: &mut Exposition, status: &Status) {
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

fn cleaner(out: &mut Exposition, stats: &CleanerStats) {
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

fn bucket(out: &mut Exposition, status: &Status) {
    let Some(bucket) = &status.bucket else {
        return;
    };
    let labels = [
        ("url", &*bucket.url),
        ("acks", &bucket.acks),
        ("owner", &bucket.owner),
    ];
    (out.family("lastword_bucket_info", "The bucket, and its owner's host.")).sample(&labels, 1);
    let (requests, flag) = (bucket.requests, |it| f64::from(u8::from(it)));
    let outage_ms = bucket.outage.as_ref().map_or(0, |it| it.for_ms);
    let singles = [
        (
            "lastword_bucket_epoch",
            "It rises with each start and takeover.",
            bucket.epoch as f64,
        ),
        (
            "lastword_bucket_standby",
            "1 if a standby has asked for signs of life lately.",
            flag(bucket.has_standby),
        ),
        (
            "lastword_bucket_lag_seconds",
            "The age of the oldest write that a takeover would not find.",
            seconds(bucket.lag_ms as i64),
        ),
        (
            "lastword_bucket_buffered_bytes",
            "Writes that wait in memory for the bucket.",
            bucket.buffered_bytes as f64,
        ),
        (
            "lastword_bucket_outage_seconds",
            "How long the bucket has been down, or 0.",
            seconds(outage_ms as i64),
        ),
        (
            "lastword_bucket_checkpoint_failing",
            "1 while checkpoints fail, so that nothing is erased in the bucket.",
            flag(bucket.failure.is_some()),
        ),
        (
            "lastword_bucket_checkpoint_timestamp_seconds",
            "When the last checkpoint was published.",
            seconds(bucket.last_checkpoint_ms.unwrap_or(0)),
        ),
        (
            "lastword_bucket_failed_requests_total",
            "Requests that failed or timed out.",
            requests.failed as f64,
        ),
        (
            "lastword_bucket_sent_bytes_total",
            "Bytes of objects sent.",
            requests.bytes_sent as f64,
        ),
        (
            "lastword_bucket_received_bytes_total",
            "Bytes of objects received.",
            requests.bytes_received as f64,
        ),
    ];
    for (name, help, value) in singles {
        out.single(name, help, value);
    }
    let mut family = out.family(
        "lastword_bucket_requests_total",
        "Requests, each try of them.",
    );
    let counts = [requests.get, requests.put, requests.list, requests.delete];
    for (verb, count) in ["get", "put", "list", "delete"].into_iter().zip(counts) {
        family.sample(&[("verb", verb)], count);
    }
    let mut family = out.family(
        "lastword_bucket_only_bytes",
        "Bytes of the topic that are not on the disk.",
    );
    for topic in &status.topics {
        family.sample(&[("topic", &topic.topic)], topic.remote_bytes);
    }
}
