//! `compact`: a pass over every partition of a topic, now.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::task::JoinSet;

use super::report::{Compaction, Progress};
use super::{InspectError, Inspector, in_partition};
use crate::auth::acl::Operation;
use crate::store::{Obstacle, Partition, PartitionStatus};

/// A `compact` that is under way, so that another request can ask how far it is.
pub(super) struct ForcedPass {
    topic: Arc<str>,
    parts: Vec<Part>,
}

struct Part {
    partition: Arc<Partition>,
    bytes: u64,
    is_done: AtomicBool,
}

impl Inspector {
    pub async fn compact(&self, topic: &str) -> Result<Compaction, InspectError> {
        let topic = self.topic(topic, Operation::Delete)?;
        (self.caller).audit(format_args!("began to compact topic {}", topic.name));
        let began_ms = self.broker.clock.monotonic_ms();
        let mut report = Compaction {
            broker: self.identity(),
            topic: topic.name.to_string(),
            done: false,
            reasons: Vec::new(),
            bytes_before: 0,
            bytes_after: 0,
            bytes_freed: 0,
            records_removed: 0,
            tombstones_purged: 0,
            tombstones_kept: 0,
            elapsed_ms: 0,
        };
        let pass = self.announce(topic.name.clone(), &topic.partitions).await;
        // The store decides how many run at once.
        let mut running = JoinSet::new();
        for index in 0..pass.parts.len() {
            let pass = pass.clone();
            running.spawn(async move {
                let result = pass.parts[index].partition.compact_now().await;
                pass.parts[index].is_done.store(true, Ordering::Relaxed);
                (index, result)
            });
        }
        let mut results = running.join_all().await;
        results.sort_by_key(|(index, _)| *index);
        for (part, (_, result)) in pass.parts.iter().zip(results) {
            let partition = &part.partition;
            report.tombstones_kept += partition
                .status()
                .await
                .map_or(0, |status| tombstones(&status));
            let (before, after) = result.as_ref().map_or((part.bytes, part.bytes), |pass| {
                (pass.bytes_before, pass.bytes_after)
            });
            report.bytes_before += before;
            report.bytes_after += after;
            let reason = result.map_or_else(
                |error| Some(in_partition(partition, error)),
                |pass| {
                    report.records_removed += pass.records_removed;
                    report.tombstones_purged += pass.tombstones_purged;
                    pass.obstacle
                        .map(|obstacle| self.reason(partition, &obstacle))
                },
            );
            report.reasons.extend(reason);
        }
        report.reasons.dedup();
        report.done = report.reasons.is_empty();
        report.bytes_freed = report.bytes_before.saturating_sub(report.bytes_after);
        report.elapsed_ms = self.broker.clock.monotonic_ms() - began_ms;
        Ok(report)
    }

    pub async fn progress(&self, topic: &str) -> Progress {
        let passes = self.forced_passes.lock().clone();
        let pass = passes
            .iter()
            .filter_map(|pass| pass.upgrade())
            .find(|pass| *pass.topic == *topic && self.caller.sees(topic));
        let mut progress = Progress::default();
        for part in pass.iter().flat_map(|pass| &pass.parts) {
            progress.total_bytes += part.bytes;
            progress.done_bytes += part.done_bytes().await;
        }
        progress
    }

    async fn announce(&self, topic: Arc<str>, partitions: &[Arc<Partition>]) -> Arc<ForcedPass> {
        let mut parts = Vec::new();
        for partition in partitions {
            let bytes = partition
                .status()
                .await
                .map_or(0, |status| status.size_bytes);
            parts.push(Part {
                partition: partition.clone(),
                bytes,
                is_done: AtomicBool::new(false),
            });
        }
        let pass = Arc::new(ForcedPass { topic, parts });
        let mut passes = self.forced_passes.lock();
        passes.retain(|pass| pass.strong_count() > 0);
        passes.push(Arc::downgrade(&pass));
        pass
    }

    /// What holds for every partition is worded the same for each, and so is said once.
    fn reason(&self, partition: &Partition, obstacle: &Obstacle) -> String {
        match obstacle {
            Obstacle::NotCompacted | Obstacle::CleanerOff | Obstacle::Paused => {
                self.describe(obstacle)
            }
            _ => in_partition(partition, self.describe(obstacle)),
        }
    }
}

impl Part {
    async fn done_bytes(&self) -> u64 {
        if self.is_done.load(Ordering::Relaxed) {
            return self.bytes;
        }
        let progress = self
            .partition
            .status()
            .await
            .ok()
            .and_then(|status| status.pass_progress);
        let share = progress.map_or(0.0, |(done, total)| {
            done as f64 / total.max(done).max(1) as f64
        });
        (self.bytes as f64 * share) as u64
    }
}

pub(super) fn tombstones(status: &PartitionStatus) -> u64 {
    status
        .segments
        .iter()
        .map(|segment| segment.tombstones)
        .sum()
}
