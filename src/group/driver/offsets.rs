//! Writing, reading and removing offsets, and telling the store when a group starts afresh.

use std::collections::HashSet;
use std::sync::Arc;

use uuid::Uuid;

use super::{Groups, durable, now};
use crate::group::error::GroupError;
use crate::group::record::TopicPartition;
use crate::group::request::{CommitOptions, CommitRequest, FetchRequest};
use crate::group::view::TopicOffsets;
use crate::store::{Partition, StorageError, Ticket};

/// A commit that has been written, and may not be on disk yet.
#[must_use]
pub struct Commit {
    group: String,
    results: Vec<Result<(), GroupError>>,
    ticket: Option<Ticket>,
    resets: Vec<(Arc<Partition>, i64)>,
}

impl Commit {
    /// One result for each offset of the request, in its order.
    pub async fn durable(mut self) -> Vec<Result<(), GroupError>> {
        if let Err(error) = durable(self.ticket).await {
            let accepted = self.results.iter_mut().filter(|result| result.is_ok());
            accepted.for_each(|result| *result = Err(error.clone()));
            return self.results;
        }
        for (partition, offset) in &self.resets {
            if let Err(error) = forget_missed_if_at_start(partition, &self.group, *offset).await {
                tracing::warn!(group = ?self.group, "could not clear missed deletes: {error}");
            }
        }
        self.results
    }
}

/// A group that is sent back to the start builds its copy anew, so what it missed is history. An
/// offset between 0 and the start is only a stale one.
async fn forget_missed_if_at_start(
    partition: &Arc<Partition>,
    group: &str,
    offset: i64,
) -> Result<(), StorageError> {
    if partition
        .missed_by()
        .await?
        .iter()
        .any(|name| name == group)
        && [0, partition.offsets().await?.start].contains(&offset)
    {
        partition.forget_missed(group).await?;
    }
    Ok(())
}

impl Groups {
    /// Checks and writes a commit without waiting, so that a caller can hold its own lock.
    pub fn commit_offsets(&self, request: CommitRequest) -> Commit {
        self.commit_offsets_with(request, CommitOptions::default())
    }

    pub fn commit_offsets_with(&self, request: CommitRequest, options: CommitOptions) -> Commit {
        let mut journal = self.journal.lock();
        let mut plan = journal
            .coordinator
            .plan_commit(&request, options, now(&self.clock));
        if journal.write(std::mem::take(&mut plan.records)).is_err() {
            plan.fail(&GroupError::Unavailable);
        }
        let ticket = journal.ticket();
        drop(journal);
        for error in plan
            .results
            .iter()
            .filter_map(|result| result.as_ref().err())
        {
            self.note(&request.group_id, error);
        }
        let resets = plan.resets.into_iter();
        let resets = resets.filter_map(|(at, offset)| Some((self.partition(at)?, offset)));
        Commit {
            resets: resets.collect(),
            group: request.group_id,
            results: plan.results,
            ticket,
        }
    }

    /// Commits or drops a producer's pending offsets in every group, all at once. Doing it again
    /// changes nothing. It is on disk when the ticket is, or already if there is none.
    pub fn end_transaction(
        &self,
        producer_id: i64,
        commit: bool,
    ) -> Result<Option<Ticket>, StorageError> {
        let mut journal = self.journal.lock();
        let records = journal
            .coordinator
            .plan_transaction_end(producer_id, commit);
        journal.write(records)?;
        Ok(journal.ticket())
    }

    /// The producers whose open transactions hold offsets.
    pub fn pending_producers(&self) -> Vec<i64> {
        self.read(|it| it.pending_producers())
    }

    pub async fn fetch_offsets(
        &self,
        request: &FetchRequest,
    ) -> Result<Vec<TopicOffsets>, GroupError> {
        let offsets = self.read(|it| it.fetch(request))?;
        self.settled().await?;
        Ok(offsets)
    }

    pub async fn delete_offsets(
        &self,
        group: &str,
        partitions: &[(&str, i32)],
    ) -> Result<Vec<Result<(), GroupError>>, GroupError> {
        let results = {
            let mut journal = self.journal.lock();
            let (results, records) = journal
                .coordinator
                .plan_offset_deletion(group, partitions)?;
            journal
                .erase(&records)
                .map_err(|_| GroupError::Unavailable)?;
            results
        };
        self.settled().await?;
        Ok(results)
    }

    /// Deletes empty groups with their offsets and their missed deletes. A group whose offsets
    /// have expired can still be deleted for the sake of the latter.
    pub async fn delete_groups(&self, groups: &[&str]) -> Vec<Result<(), GroupError>> {
        let delete = |group: &&str| {
            let mut journal = self.journal.lock();
            let records = journal.coordinator.plan_group_deletion(group)?;
            journal.erase(&records).map_err(|_| GroupError::Unavailable)
        };
        let mut results: Vec<_> = groups.iter().map(delete).collect();
        if let Err(error) = self.settled().await {
            return vec![Err(error); groups.len()];
        }
        let gone = groups.iter().zip(&results);
        let gone =
            gone.filter(|(_, result)| matches!(result, Ok(()) | Err(GroupError::GroupNotFound)));
        let (cleared, failed) = self
            .forget_missed(gone.map(|(group, _)| *group).collect())
            .await;
        for (group, result) in groups.iter().zip(&mut results) {
            if failed.contains(*group) {
                *result = Err(GroupError::Unavailable);
            } else if cleared.contains(*group) {
                *result = Ok(());
            }
        }
        results
    }

    /// Returns the groups that had missed deletes, and those that still have some.
    async fn forget_missed(&self, groups: HashSet<&str>) -> (HashSet<String>, HashSet<String>) {
        let (mut cleared, mut failed) = (HashSet::new(), HashSet::new());
        for topic in self.catalog.topics() {
            for partition in &topic.partitions {
                // A partition that cannot be opened reports nothing, and must not keep a group alive.
                let listed = partition.missed_by().await.unwrap_or_default();
                for group in listed
                    .into_iter()
                    .filter(|group| groups.contains(group.as_str()))
                {
                    match partition.forget_missed(&group).await {
                        Ok(()) | Err(StorageError::Removed) => cleared.insert(group),
                        Err(_) => failed.insert(group),
                    };
                }
            }
        }
        (cleared, failed)
    }

    /// Removes the offsets of a topic that has been deleted. They are out of sight already, and
    /// the next sweep takes any that this leaves.
    pub async fn forget_topic(&self, topic_id: Uuid) {
        let readers: Vec<_> = self.read(|it| it.readers_of(topic_id).cloned().collect());
        for group in readers {
            let mut journal = self.journal.lock();
            let records = journal.coordinator.plan_orphan_removal(&group);
            if journal.erase(&records).is_err() {
                return;
            }
        }
        let _swept_later = self.settled().await;
    }

    /// Removes offsets past their retention or their topic, and empty groups that have none left.
    pub async fn expire_offsets(&self) {
        let mut last: Option<Arc<str>> = None;
        while let Some(group) = self.read(|it| it.group_after(last.as_deref())) {
            if let Err(error) = self.expire_offsets_of(&group) {
                tracing::warn!("expired offsets stay until the next check: {error}");
                return;
            }
            last = Some(group);
            tokio::task::coop::consume_budget().await;
        }
        if let Err(error) = self.forget_expired().await {
            tracing::warn!("expired offsets stay until the next check: {error}");
        }
        let _swept_later = self.settled().await;
    }

    /// Removes the positions that expired offsets left, once they have served.
    async fn forget_expired(&self) -> Result<(), StorageError> {
        for at in self.read(|it| it.expired.partitions()) {
            let listed = match self.partition(at) {
                Some(partition) => partition.missed_by().await.unwrap_or_default(),
                None => Vec::new(),
            };
            let mut journal = self.journal.lock();
            let records = journal.coordinator.plan_expired_removal(at, &listed);
            journal.erase(&records)?;
        }
        let mut journal = self.journal.lock();
        let records = journal.coordinator.plan_expired_overflow();
        if !records.is_empty() {
            tracing::warn!(
                "forgetting the {} oldest expired offsets on compacted topics, to stay within \
                 max.groups and max.group.state.bytes. Deletes that their groups miss will not be reported",
                records.len()
            );
        }
        journal.erase(&records)
    }

    fn partition(&self, at: TopicPartition) -> Option<Arc<Partition>> {
        let topic = self.catalog.topic_by_id(at.topic_id)?;
        topic.partition(at.index).cloned()
    }

    fn expire_offsets_of(&self, group: &Arc<str>) -> Result<(), StorageError> {
        let mut journal = self.journal.lock();
        let records = journal.coordinator.plan_expiry(group, now(&self.clock));
        if !records.is_empty() {
            tracing::debug!(
                ?group,
                records = records.len(),
                "expiring a group's offsets"
            );
        }
        journal.erase(&records)
    }
}
