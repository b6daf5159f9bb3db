//! One look at every partition, from memory. Status, health and metrics are all views of it.

use std::sync::Arc;

use super::Inspector;
use super::compact::tombstones;
use super::report::{
    Deadline, DeadlineKind, Overdue, PartitionReport, SegmentKind, SegmentReport, TopicStatus,
};
use super::text::time;
use crate::catalog::Topic;
use crate::cleaner::deadlines;
use crate::store::{
    Holder, Obstacle, Partition, PartitionId, PartitionStatus, SegmentState, SegmentStatus,
    StorageError,
};

/// A pass starts at its deadline and takes a while. With nothing in its way it has this long.
const PASS_GRACE_MS: i64 = 30_000;
/// A partition names this many of the groups that hold its tombstones.
const HOLDERS_NAMED_MAX: usize = 100;

#[derive(Default)]
pub struct Overview {
    pub topics: Vec<TopicStatus>,
    pub overdue: Vec<Overdue>,
    /// What degrades the broker.
    pub troubles: Vec<String>,
    pub promises_off: Vec<String>,
}

impl Inspector {
    /// Every partition's troubles, and the reports of `topics`, which are in the order of their names.
    pub(super) async fn overview(
        &self,
        topics: &[Arc<Topic>],
        with_reports: impl Fn(&Topic) -> bool,
    ) -> Overview {
        let mut overview = Overview::default();
        for topic in topics {
            let (is_wanted, mut partitions) = (with_reports(topic), Vec::new());
            for partition in &topic.partitions {
                // Thousands of partitions answer without waiting, and clients share this thread.
                tokio::task::coop::consume_budget().await;
                // Health must not wait for a log that is still opening, and reports the stall itself.
                if !is_wanted && !partition.opens_promptly().await {
                    continue;
                }
                let index = partition.id().index;
                partitions.push(match partition.status().await {
                    Ok(status) => {
                        self.look_closer(partition, &status, is_wanted, &mut overview)
                            .await;
                        self.overview_partition(topic, index, &status, &mut overview)
                    }
                    Err(error) => unreadable(topic, index, &error, &mut overview),
                });
            }
            (overview.topics).extend(is_wanted.then(|| summarize(topic, partitions)));
        }
        overview
    }

    /// Follows up what the status hints at: a transaction that nothing will end, or files that no
    /// pass will touch.
    async fn look_closer(
        &self,
        partition: &Arc<Partition>,
        status: &PartitionStatus,
        may_read_disk: bool,
        overview: &mut Overview,
    ) {
        let PartitionId { topic, index, .. } = partition.id();
        // The coordinator lets go only after the marker, so the second look rules out a race.
        if let Some(open @ (offset, producer_id)) = status.open_transaction
            && !self.broker.transactions.will_end(producer_id, partition)
            && (partition.status().await).is_ok_and(|now| now.open_transaction == Some(open))
        {
            overview.troubles.push(format!(
                "{topic} partition {index}: read_committed consumers cannot pass offset {offset}, \
                 where a transaction is open that the coordinator has no record of. To end it, \
                 which discards its records: kafka-transactions.sh --bootstrap-server HOST:PORT \
                 abort --topic {topic} --partition {index} --start-offset {offset}"
            ));
        }
        if status.had_set_aside && may_read_disk {
            let files = partition.damaged_files().await.unwrap_or_default();
            overview.promises_off.extend(files.iter().map(|path| {
                format!(
                    "erasure does not reach {}, which was set aside as damaged",
                    path.display()
                )
            }));
        }
    }

    fn overview_partition(
        &self,
        topic: &Topic,
        index: i32,
        status: &PartitionStatus,
        overview: &mut Overview,
    ) -> PartitionReport {
        let name = &topic.name;
        let waits_for: Vec<_> = status
            .obstacles
            .iter()
            .map(|obstacle| self.describe(obstacle))
            .collect();
        let failed = status.obstacles.iter().find(|obstacle| {
            matches!(
                obstacle,
                Obstacle::Failed(_) | Obstacle::RetiredFiles(_, Holder::Failure(_))
            )
        });
        let failure = status
            .damage
            .clone()
            .or_else(|| failed.map(|obstacle| self.describe(obstacle)));
        if let Some(overdue) = &status.overdue {
            let at_ms = overdue.since_ms;
            let reason = match &overdue.cause {
                Some(obstacle) => self.describe(obstacle),
                None if status.pass_progress.is_some() => "its pass is still running".into(),
                None => "its pass waits for others to end, or for the disk".into(),
            };
            // A stalled reader is cut off by itself, and a checkpoint takes a moment.
            let is_passing = matches!(
                overdue.cause,
                None | Some(Obstacle::RetiredFiles(_, Holder::Reader | Holder::Bucket))
            );
            if overdue.is_past_deadline
                && (!is_passing || self.now_ms().saturating_sub(at_ms) > PASS_GRACE_MS)
            {
                overview.troubles.push(format!(
                    "{name} partition {index} missed its deadline of {}: {reason}",
                    time(at_ms)
                ));
            }
            overview.overdue.push(Overdue {
                topic: name.to_string(),
                partition: index,
                since_ms: at_ms,
                reason,
            });
        }
        overview.troubles.extend(
            failure
                .iter()
                .map(|failure| format!("{name} partition {index}: {failure}")),
        );
        PartitionReport {
            partition: index,
            start_offset: status.offsets.start,
            end_offset: status.offsets.high_watermark,
            size_bytes: status.size_bytes,
            remote_bytes: status.remote_bytes,
            live_keys: status.live_keys,
            tombstones: tombstones(status),
            last_pass_ms: status.last_pass_ms,
            erase_due_ms: status.erase_due_ms,
            purge_due_ms: status.purge_due_ms,
            unerased_since_ms: status.waiting_since_ms,
            overdue_since_ms: (status.overdue.as_ref())
                .and_then(|overdue| overdue.is_past_deadline.then_some(overdue.since_ms)),
            waits_for,
            held_for: (status
                .held_by
                .iter()
                .take(HOLDERS_NAMED_MAX)
                .map(|group| self.group_name(group).to_string()))
            .collect(),
            holders: status.held_by.len(),
            failure,
            cleaning: status.pass_progress.is_some(),
            segments: status.segments.iter().map(segment).collect(),
        }
    }
}

fn unreadable(
    topic: &Topic,
    index: i32,
    error: &StorageError,
    overview: &mut Overview,
) -> PartitionReport {
    let failure = (!matches!(error, StorageError::Removed)).then(|| error.to_string());
    overview.troubles.extend(
        failure
            .iter()
            .map(|failure| format!("{} partition {index}: {failure}", topic.name)),
    );
    PartitionReport {
        partition: index,
        failure,
        ..PartitionReport::default()
    }
}

fn segment(segment: &SegmentStatus) -> SegmentReport {
    SegmentReport {
        base_offset: segment.base_offset,
        end_offset: segment.end_offset,
        size_bytes: segment.bytes,
        state: match segment.state {
            SegmentState::Clean => SegmentKind::Clean,
            SegmentState::Dirty => SegmentKind::Dirty,
            SegmentState::Active => SegmentKind::Active,
        },
        tombstones: segment.tombstones,
    }
}

fn summarize(topic: &Topic, partitions: Vec<PartitionReport>) -> TopicStatus {
    let config = &topic.config;
    let deadlines = partitions.iter().flat_map(|partition| {
        let due = [
            (DeadlineKind::Erase, partition.erase_due_ms),
            (DeadlineKind::Purge, partition.purge_due_ms),
        ];
        due.into_iter().filter_map(|(kind, at_ms)| {
            Some(Deadline {
                kind,
                at_ms: at_ms?,
            })
        })
    });
    let cleanup_policy = match (config.compact, config.delete) {
        (true, true) => "compact,delete",
        (true, false) => "compact",
        (false, true) => "delete",
        (false, false) => "none",
    };
    TopicStatus {
        topic: topic.name.to_string(),
        cleanup_policy: cleanup_policy.into(),
        compacted: config.compact,
        delete_retention_ms: deadlines::retention_ms(config),
        max_compaction_lag_ms: Some(config.max_compaction_lag_ms)
            .filter(|&lag_ms| lag_ms < i64::MAX),
        tombstone_hold_max_ms: config.tombstone_hold_max_ms,
        partition_count: partitions.len(),
        size_bytes: partitions
            .iter()
            .map(|partition| partition.size_bytes)
            .sum(),
        remote_bytes: partitions.iter().map(|it| it.remote_bytes).sum(),
        live_keys: partitions.iter().map(|partition| partition.live_keys).sum(),
        tombstones: partitions
            .iter()
            .map(|partition| partition.tombstones)
            .sum(),
        next_deadline: deadlines.min_by_key(|deadline| deadline.at_ms),
        partitions,
    }
}
