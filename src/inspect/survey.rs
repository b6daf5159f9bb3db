//! One look at every partition, from memory. Status, health and metrics are all views of it.

use std::sync::Arc;

use super::Inspector;
use super::compact::tombstones;
use super::report::{
    Deadline, DeadlineKind, MissedDelete, Overdue, PartitionReport, SegmentKind, SegmentReport,
    TopicStatus,
};
use super::text::{shell_word, time};
use crate::catalog::Topic;
use crate::cleaner::deadlines;
use crate::config::TopicConfig;
use crate::group::repair::LOST_GROUPS;
use crate::store::{
    Obstacle, Partition, PartitionId, PartitionStatus, SegmentState, SegmentStatus, StorageError,
};

/// A pass starts at its deadline and takes a while. With nothing in its way it has this long.
const PASS_GRACE_MS: i64 = 30_000;

#[derive(Default)]
pub struct Survey {
    pub topics: Vec<TopicStatus>,
    pub overdue: Vec<Overdue>,
    pub missed_deletes: Vec<MissedDelete>,
    /// What degrades the broker.
    pub troubles: Vec<String>,
    pub promises_off: Vec<String>,
}

impl Inspector {
    pub(super) async fn survey(&self) -> Survey {
        let mut topics = self.broker.catalog.topics();
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        let mut survey = Survey::default();
        for topic in topics {
            let mut partitions = Vec::new();
            for partition in &topic.partitions {
                let index = partition.id().index;
                partitions.push(match partition.status().await {
                    Ok(status) => {
                        self.look_closer(partition, &status, &mut survey).await;
                        self.survey_partition(&topic, index, &status, &mut survey)
                    }
                    Err(error) => unreadable(&topic, index, &error, &mut survey),
                });
                // Thousands of partitions answer without waiting, and clients share this thread.
                tokio::task::coop::consume_budget().await;
            }
            survey.topics.push(summarize(&topic, partitions));
        }
        survey
            .missed_deletes
            .sort_by(|a, b| (&a.group, &a.topic).cmp(&(&b.group, &b.topic)));
        survey
    }

    /// Follows up what the status hints at: a transaction that nothing will end, or files that no
    /// pass will touch.
    async fn look_closer(
        &self,
        partition: &Arc<Partition>,
        status: &PartitionStatus,
        survey: &mut Survey,
    ) {
        let PartitionId { topic, index, .. } = partition.id();
        // The coordinator lets go only after the marker, so the second look rules out a race.
        if let Some(open @ (offset, producer_id)) = status.open_transaction
            && !self.broker.transactions.will_end(producer_id, partition)
            && (partition.status().await).is_ok_and(|now| now.open_transaction == Some(open))
        {
            survey.troubles.push(format!(
                "{topic} partition {index}: read_committed consumers cannot pass offset {offset}, \
                 where a transaction is open that the coordinator has no record of. To end it, \
                 which discards its records: kafka-transactions.sh --bootstrap-server HOST:PORT \
                 abort --topic {topic} --partition {index} --start-offset {offset}"
            ));
        }
        if status.had_set_aside {
            let files = partition.damaged_files().await.unwrap_or_default();
            survey.promises_off.extend(files.iter().map(|path| {
                format!(
                    "erasure does not reach {}, which was set aside as damaged",
                    path.display()
                )
            }));
        }
    }

    fn survey_partition(
        &self,
        topic: &Topic,
        index: i32,
        status: &PartitionStatus,
        survey: &mut Survey,
    ) -> PartitionReport {
        let name = &topic.name;
        let waits_for: Vec<_> = status
            .obstacles
            .iter()
            .map(|obstacle| self.describe(obstacle))
            .collect();
        let failed = status
            .obstacles
            .iter()
            .find(|obstacle| matches!(obstacle, Obstacle::Failed(_)));
        let failure = status
            .damage
            .clone()
            .or_else(|| failed.map(|obstacle| self.describe(obstacle)));
        let now_ms = self.now_ms();
        let passed = passed_deadline(status, &topic.config, now_ms);
        if let Some(Deadline { kind, at_ms }) = passed {
            let hindrance = status
                .obstacles
                .iter()
                .find(|obstacle| hinders(obstacle, kind));
            let reason = match hindrance {
                Some(obstacle) => self.describe(obstacle),
                None if status.pass_progress.is_some() => "its pass is still running".into(),
                None => "its pass waits for others to end".into(),
            };
            if hindrance.is_some() || now_ms.saturating_sub(at_ms) > PASS_GRACE_MS {
                survey.troubles.push(format!(
                    "{name} partition {index} missed its deadline of {}: {reason}",
                    time(at_ms)
                ));
            }
            survey.overdue.push(Overdue {
                topic: name.to_string(),
                partition: index,
                since_ms: at_ms,
                reason,
            });
        }
        survey.troubles.extend(
            failure
                .iter()
                .map(|failure| format!("{name} partition {index}: {failure}")),
        );
        survey
            .missed_deletes
            .extend(status.missed_deletes.iter().map(|missed| MissedDelete {
                group: missed.group.clone(),
                topic: name.to_string(),
                partition: index,
                at_ms: missed.wall_ms,
                cure: missed_delete_cure(&missed.group, name),
            }));
        PartitionReport {
            partition: index,
            start_offset: status.offsets.start,
            end_offset: status.offsets.high_watermark,
            size_bytes: status.size_bytes,
            live_keys: status.live_keys,
            tombstones: tombstones(status),
            last_pass_ms: status.last_pass.map(|pass| pass.wall_ms),
            erase_due_ms: status.erase_due_ms,
            purge_due_ms: status.purge_due_ms,
            unerased_since_ms: status.waiting_since_ms,
            overdue_since_ms: passed.map(|deadline| deadline.at_ms),
            waits_for,
            held_for: status.held_by.clone(),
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
    survey: &mut Survey,
) -> PartitionReport {
    let failure = (!matches!(error, StorageError::Removed)).then(|| error.to_string());
    survey.troubles.extend(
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

/// The erasure if it is late, or else the purge, which is promised a further tenth of the retention.
fn passed_deadline(
    status: &PartitionStatus,
    config: &TopicConfig,
    now_ms: i64,
) -> Option<Deadline> {
    let erase = status.erase_due_ms.filter(|_| status.overdue);
    let purge = status
        .purge_due_ms
        .map(|at_ms| at_ms.saturating_add(deadlines::retention_ms(config) / 10));
    let purge = purge.filter(|&at_ms| at_ms < now_ms);
    let erase = erase.map(|at_ms| Deadline {
        kind: DeadlineKind::Erase,
        at_ms,
    });
    erase.or(purge.map(|at_ms| Deadline {
        kind: DeadlineKind::Purge,
        at_ms,
    }))
}

fn hinders(obstacle: &Obstacle, kind: DeadlineKind) -> bool {
    match obstacle {
        Obstacle::MinLag { .. } | Obstacle::OpenTransaction { .. } => kind == DeadlineKind::Erase,
        Obstacle::PinnedFiles(_) => false,
        _ => true,
    }
}

fn missed_delete_cure(group: &str, topic: &str) -> String {
    if group == LOST_GROUPS {
        return format!(
            "It stands for the groups whose offsets a repair lost. Have each that was behind empty \
             its own copy of the data and replay. Then: kafka-consumer-groups.sh --bootstrap-server \
             HOST:PORT --delete --group {group}"
        );
    }
    format!(
        "Stop the group and empty its own copy of the data, then replay: a replay alone keeps the \
         deleted key. If it is at the start already, delete the group. To replay: kafka-consumer-groups.sh --bootstrap-server HOST:PORT --group {} \
         --topic {topic} --reset-offsets --to-earliest --execute",
        shell_word(group)
    )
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
        live_keys: partitions.iter().map(|partition| partition.live_keys).sum(),
        tombstones: partitions
            .iter()
            .map(|partition| partition.tombstones)
            .sum(),
        next_deadline: deadlines.min_by_key(|deadline| deadline.at_ms),
        partitions,
    }
}
