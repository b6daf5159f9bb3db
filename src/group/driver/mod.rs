//! Runs the coordinator: one mutex, one internal log, one timer loop.
//!
//! A response waits until what it reveals of its own group is on the disk. So no client learns of
//! an offset that a power cut could take back, nor of an assignment, while the disk takes writes.

mod metadata;
mod offsets;
mod offsets_topic;
mod removal;
mod runtime;
#[cfg(test)]
mod tests;
mod topics;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use uuid::Uuid;

use super::LOG_NAME;
use super::coordinator::Coordinator;
use super::error::{GroupError, Refusal};
use super::record::TopicPartition;
use super::request::{
    ConsumerHeartbeat, HeartbeatAnswer, Join, Joined, Leaver, MemberIdentity, SyncRequest, Synced,
};
use super::step::{Answer, Now};
use super::view::{ClassicDescription, ConsumerDescription, GroupListing};
use crate::catalog::Catalog;
use crate::config::{Config, GroupConfig};
use crate::store::{GroupPositions, PartitionId, StorageError, Store};
pub use metadata::MetadataFilter;
pub use offsets_topic::OffsetsTopic;
use runtime::{Part, Runtime};

/// Members can rebuild their group, so they wait no longer than this for it to be saved. A longer
/// wait would keep them from their heartbeats.
const MEMBERSHIP_WAIT: Duration = Duration::from_secs(1);

/// Every consumer group of the broker.
pub struct Groups {
    pub offsets_topic: OffsetsTopic,
    runtime: Arc<Runtime>,
    config: GroupConfig,
    /// Wakes the timer loop when there is a deadline before the one that it sleeps for.
    earlier_deadline: Notify,
}

impl Groups {
    /// Replays the groups' log. Members' sessions start now.
    pub fn open(
        store: Arc<Store>,
        catalog: Arc<Catalog>,
        config: &Config,
    ) -> Result<Arc<Self>, StorageError> {
        let mut coordinator = Coordinator::new(config.groups.clone(), catalog.clone());
        coordinator.is_restarted = !store.is_new();
        let log = store.logs.open_internal(LOG_NAME)?;
        let runtime = Runtime::replay(log, coordinator, catalog, store.clock().clone())?;
        Ok(Arc::new(Self {
            offsets_topic: OffsetsTopic::new(&runtime),
            runtime,
            config: config.groups.clone(),
            earlier_deadline: Notify::new(),
        }))
    }

    /// Ends sessions, rebalances and offsets as their times come. It never returns.
    pub async fn run(self: Arc<Self>) {
        let sweeps = async {
            let interval_ms = self.config.offsets_retention_check_interval_ms;
            loop {
                tokio::time::sleep(duration(interval_ms)).await;
                self.expire_offsets().await;
            }
        };
        tokio::join!(self.run_timers(), sweeps);
    }

    async fn run_timers(&self) {
        loop {
            while self.change(Coordinator::expire_next) {
                tokio::task::yield_now().await;
            }
            let deadline = self.read(Coordinator::next_deadline);
            let earlier = self.earlier_deadline.notified();
            match deadline {
                Some(at) => {
                    let wait = duration(at.saturating_sub(self.runtime.clock.liveness_ms()));
                    let _woken_or_due = tokio::time::timeout(wait, earlier).await;
                }
                None => earlier.await,
            }
        }
    }

    /// Waits for the rebalance that the member is part of. It is safe to drop.
    pub async fn join(&self, group: &str, join: Join) -> Result<Joined, GroupError> {
        let answer = self.change(|it, now| it.join(group, join, now));
        self.answered(group, answer).await
    }

    /// Waits for the leader's assignment. It is safe to drop.
    pub async fn sync(&self, group: &str, sync: SyncRequest) -> Result<Synced, GroupError> {
        let answer = self.change(|it, now| it.sync(group, sync, now));
        self.answered(group, answer).await
    }

    pub fn heartbeat(&self, group: &str, from: &MemberIdentity) -> Result<(), GroupError> {
        self.change(|it, now| it.heartbeat(group, from, now))
    }

    pub async fn leave(
        &self,
        group: &str,
        leavers: &[Leaver],
    ) -> Result<Vec<Result<(), GroupError>>, GroupError> {
        let results = self.change(|it, now| it.leave(group, leavers, now))?;
        self.saved(group).await?;
        Ok(results)
    }

    pub async fn consumer_heartbeat(
        &self,
        group: &str,
        request: ConsumerHeartbeat,
    ) -> Result<HeartbeatAnswer, Refusal> {
        request.validate(group, &self.config)?;
        let answer = self.change(|it, now| it.consumer_heartbeat(group, request, now));
        let answer = answer.inspect_err(|refusal| self.note(group, &refusal.error))?;
        self.saved(group).await?;
        Ok(answer)
    }

    /// Every group, in the order of their names.
    pub fn list(&self) -> Vec<GroupListing> {
        self.read(Coordinator::list)
    }

    /// Each group's name and number of members: all, or those with offsets in a topic.
    pub fn sizes(&self, topic_id: Option<Uuid>) -> Vec<(Arc<str>, usize)> {
        self.read(|it| it.sizes(topic_id))
    }

    /// A group's committed offsets: all, or those in a topic.
    pub fn offsets_of(&self, group: &str, topic_id: Option<Uuid>) -> Vec<(TopicPartition, i64)> {
        self.read(|it| it.offsets_of(group, topic_id))
    }

    pub fn describe_classic(&self, group: &str) -> Result<ClassicDescription, Refusal> {
        self.read(|it| it.describe_classic(group))
    }

    pub fn describe_consumer(&self, group: &str) -> Result<ConsumerDescription, Refusal> {
        self.read(|it| it.describe_consumer(group))
    }

    fn read<T>(&self, look: impl FnOnce(&Coordinator) -> T) -> T {
        self.runtime.read(look)
    }

    fn change<T>(&self, event: impl FnOnce(&mut Coordinator, Now) -> T) -> T {
        self.runtime.change(|coordinator, now| {
            let deadline_before = coordinator.next_deadline().unwrap_or(i64::MAX);
            let outcome = event(coordinator, now);
            if (coordinator.next_deadline()).is_some_and(|at| at < deadline_before) {
                self.earlier_deadline.notify_one();
            }
            outcome
        })
    }

    async fn answered<T>(
        &self,
        group: &str,
        answer: Result<Answer<T>, GroupError>,
    ) -> Result<T, GroupError> {
        let answer = answer.inspect_err(|error| self.note(group, error))?;
        let answer = answer.await.map_err(|_| GroupError::Unavailable)??;
        self.saved(group).await?;
        Ok(answer)
    }

    async fn saved(&self, group: &str) -> Result<(), GroupError> {
        match (self
            .runtime
            .settled(group, Part::Membership, MEMBERSHIP_WAIT))
        .await
        {
            Err(GroupError::TimedOut) => Ok(()),
            settled => settled,
        }
    }

    /// The answer's code cannot say which limit a client has met, so the log does.
    fn note(&self, group: &str, error: &GroupError) {
        if let GroupError::LimitReached(_) = error
            && self.runtime.may_warn()
        {
            tracing::warn!(?group, "refused a group's request: {error}");
        }
    }
}

impl GroupPositions for Groups {
    fn committed(&self, partition: &PartitionId) -> Vec<(Arc<str>, i64)> {
        self.read(|it| it.positions(TopicPartition::new(partition.topic_id, partition.index)))
    }
}

fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}
