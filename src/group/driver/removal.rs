//! Removing offsets and groups: on request, with their topic, and by age.

use std::collections::BTreeSet;
use std::sync::Arc;

use uuid::Uuid;

use super::Groups;
use super::runtime::Records;
use crate::group::coordinator::Coordinator;
use crate::group::error::GroupError;
use crate::group::record::{Record, TopicPartition};
use crate::group::step::Now;
use crate::store::StorageError;

/// This many groups share a sync in a sweep, and commits wait for no more than that.
const GROUPS_PER_SYNC: usize = 64;

impl Groups {
    pub async fn delete_offsets(
        &self,
        group: &str,
        partitions: &[(&str, i32)],
    ) -> Result<Vec<Result<(), GroupError>>, GroupError> {
        let group = group.to_owned();
        let owned = Vec::from_iter(
            partitions
                .iter()
                .map(|&(topic, index)| (topic.to_owned(), index)),
        );
        self.remove(move |coordinator, _| {
            let partitions = Vec::from_iter(owned.iter().map(|(topic, index)| (&**topic, *index)));
            coordinator.plan_offset_deletion(&group, &partitions)
        })
        .await
    }

    /// Deletes empty groups with their offsets and their missed deletes. A group whose offsets
    /// have expired can still be deleted for the sake of the latter.
    pub async fn delete_groups(&self, groups: &[&str]) -> Vec<Result<(), GroupError>> {
        let mut results = Vec::new();
        for some in groups.chunks(GROUPS_PER_SYNC) {
            let queue = |&group: &&str| {
                let group = group.to_owned();
                self.remove(move |it, _| Ok(((), it.plan_group_deletion(&group)?)))
            };
            for removal in Vec::from_iter(some.iter().map(queue)) {
                results.push(removal.await);
            }
        }
        let gone = groups.iter().zip(&results);
        let gone =
            gone.filter(|(_, result)| matches!(result, Ok(()) | Err(GroupError::GroupNotFound)));
        let gone = BTreeSet::from_iter(gone.map(|(group, _)| *group));
        let (mut cleared, mut failed) = (BTreeSet::new(), BTreeSet::new());
        for topic in self.runtime.catalog.topics() {
            for partition in &topic.partitions {
                let listed = partition.missed(|listed| {
                    Vec::from_iter(listed.keys().filter(|it| gone.contains(&***it)).cloned())
                });
                // A partition that cannot be opened reports nothing, and must not keep a group alive.
                let listed = listed.await.unwrap_or_default();
                match partition.forget_missed(&listed).await {
                    Ok(()) | Err(StorageError::Removed) => cleared.extend(listed),
                    Err(_) => failed.extend(listed),
                }
            }
        }
        for (&group, result) in groups.iter().zip(&mut results) {
            if failed.contains(group) {
                *result = Err(GroupError::Unavailable);
            } else if cleared.contains(group) {
                *result = Ok(());
            }
        }
        results
    }

    /// Removes the offsets of a topic that has been deleted. They are out of sight already, and
    /// the next sweep takes any that this leaves.
    pub async fn forget_topic(&self, topic_id: Uuid) {
        let plan = |it: &Coordinator, group: &Arc<str>, _| it.plan_orphan_removal(group);
        let _swept_later = self.sweep(Some(topic_id), plan).await;
    }

    /// Removes offsets past their retention or their topic, and empty groups that have none left.
    pub async fn expire_offsets(&self) {
        let expired = async {
            self.sweep(None, Coordinator::plan_expiry).await?;
            self.forget_expired().await?;
            self.forget_old_misses().await
        };
        if let Err(error) = expired.await {
            tracing::warn!("expired offsets stay until the next check: {error}");
        }
    }

    /// Removes what `plan` gives for each group, or for each that has offsets in a topic.
    async fn sweep(
        &self,
        topic_id: Option<Uuid>,
        plan: fn(&Coordinator, &Arc<str>, Now) -> Vec<Record>,
    ) -> Result<(), GroupError> {
        for groups in self.sizes(topic_id).chunks(GROUPS_PER_SYNC) {
            let mut removals = Vec::new();
            for (group, _) in groups {
                tokio::task::coop::consume_budget().await;
                if !self
                    .read(|it| plan(it, group, self.runtime.now()))
                    .is_empty()
                {
                    let group = group.clone();
                    removals.push(self.remove(move |it, now| Ok(((), plan(it, &group, now)))));
                }
            }
            for removal in removals {
                removal.await?;
            }
        }
        Ok(())
    }

    /// Removes the positions that expired offsets left, once they have served.
    async fn forget_expired(&self) -> Result<(), GroupError> {
        for at in self.read(|it| it.expired.partitions()) {
            let mut listed = BTreeSet::new();
            if let Some(partition) = self.runtime.partition(at) {
                listed =
                    (partition.missed(|it| it.keys().cloned().collect()).await).unwrap_or_default();
            }
            (self.remove(move |it, _| Ok(((), it.plan_expired_removal(at, &listed))))).await?;
        }
        let overflow = self.remove(|coordinator, _| {
            let records = coordinator.plan_expired_overflow();
            Ok((records.len(), records))
        });
        if let count @ 1.. = overflow.await? {
            tracing::warn!(
                "forgot the {count} oldest expired offsets on compacted topics, to stay within \
                 max.groups and max.group.state.bytes. Deletes that their groups miss will not be reported"
            );
        }
        Ok(())
    }

    /// Takes abandoned groups off the lists of missed deletes. An offset expires within one
    /// retention of the miss, and the entry is shown for at least another.
    async fn forget_old_misses(&self) -> Result<(), GroupError> {
        let kept_ms = self.read(Coordinator::retention_ms).saturating_mul(2);
        let cutoff_ms = self.runtime.now().wall_ms.saturating_sub(kept_ms);
        for topic in self.runtime.catalog.topics() {
            for partition in &topic.partitions {
                let old = partition.missed(|listed| {
                    let old = listed.values().filter(|missed| missed.wall_ms <= cutoff_ms);
                    Vec::from_iter(old.map(|missed| missed.group.clone()))
                });
                let mut old = old.await.unwrap_or_default();
                let at = TopicPartition::new(topic.id, partition.id().index);
                old.retain(|group| self.read(|it| it.offset_of(group, at)).is_none());
                (partition.forget_missed(&old).await).map_err(|_| GroupError::Unavailable)?;
            }
        }
        Ok(())
    }

    /// Queues the removals that `plan` gives.
    fn remove<T: Send + 'static, P>(
        &self,
        plan: P,
    ) -> impl Future<Output = Result<T, GroupError>> + use<T, P>
    where
        P: FnOnce(&Coordinator, Now) -> Result<(T, Vec<Record>), GroupError> + Send + 'static,
    {
        let ticket = self.runtime.write(|it, now| match plan(it, now) {
            Ok((planned, records)) => (Ok(planned), Records::Removals(records)),
            Err(error) => (Err(error), Records::Removals(Vec::new())),
        });
        async {
            let done = ticket.await.map_err(|_| GroupError::Unavailable)?;
            let planned = done.planned?;
            done.written
                .map(|()| planned)
                .map_err(|_| GroupError::Unavailable)
        }
    }
}
