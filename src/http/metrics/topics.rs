//! Topics and their partitions.

use super::{oldest_age, seconds};
use crate::inspect::Measurements;
use crate::inspect::report::{PartitionReport, Status, TopicStatus};
use crate::metrics::{Exposition, TopicTraffic};

pub fn partitions(out: &mut Exposition, topics: &[TopicStatus], node_id: i32) {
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

pub fn topics(out: &mut Exposition, status: &Status) {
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

/// A topic that nobody has written or read adds nothing to the scrape.
pub fn traffic(out: &mut Exposition, measured: &Measurements) {
    let mut add = |name: &str, help: &str, value: fn(&TopicTraffic) -> u64| {
        let mut family = out.family(name, help);
        // The status says which topics the caller may see.
        for TopicStatus { topic, .. } in &measured.status.topics {
            if let Some(traffic) = measured.used_topics.get(topic.as_str()) {
                family.sample(&[("topic", topic)], value(traffic));
            }
        }
    };
    add(
        "lastword_topic_produced_bytes_total",
        "Bytes of record batches that producers wrote.",
        |it| it.produced_bytes.get(),
    );
    add(
        "lastword_topic_produced_records_total",
        "Records that producers wrote.",
        |it| it.produced_records.get(),
    );
    add(
        "lastword_topic_fetched_bytes_total",
        "Bytes of record batches that consumers fetched.",
        |it| it.fetched_bytes.get(),
    );
}
