//! Runs the coordinator: one mutex, one internal log, one timer loop.
//!
//! Records are appended under the mutex, so the log has them in the order that they took effect.
//! An answer then waits, unlocked, for the newest ticket. So no client learns of an offset that a
//! power cut could take back, nor of an assignment, as long as the disk takes writes.

mod journal;
mod offsets;
#[cfg(test)]
mod tests;
mod topics;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::LOG_NAME;
use super::coordinator::Coordinator;
use super::error::{GroupError, Refusal};
use super::record::TopicPartition;
use super::request::{
    Committer, ConsumerHeartbeat, HeartbeatAnswer, Join, Joined, Leaver, SyncRequest, Synced,
};
use super::step::{Answer, Now};
use super::view::{ClassicDescription, ConsumerDescription, GroupListing, GroupSummary};
use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::config::{Config, GroupConfig};
use crate::store::{GroupPositions, PartitionId, StorageError, Store, Ticket};
use journal::Journal;

/// Every consumer group of the broker.
pub struct Groups {
    journal: Mutex<Journal>,
    catalog: Arc<Catalog>,
    clock: Clock,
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
        let clock = store.clock().clone();
        let mut coordinator = Coordinator::new(config.groups.clone(), catalog.clone());
        coordinator.is_restarted = !store.is_new();
        let mut journal = Journal::replay(store.internal_log(LOG_NAME)?, coordinator)?;
        journal.coordinator.resume(now(&clock));
        Ok(Arc::new(Self {
            journal: Mutex::new(journal),
            catalog,
            clock,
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
                    let wait = duration(at.saturating_sub(self.clock.liveness_ms()));
                    let _woken_or_due = tokio::time::timeout(wait, earlier).await;
                }
                None => earlier.await,
            }
        }
    }

    /// Waits for the rebalance that the member is part of. It is safe to drop.
    pub async fn join(&self, group: &str, join: Join) -> Result<Joined, GroupError> {
        let answer = self.change(|it, now| it.join(group, join, now));
        self.answered(answer.inspect_err(|error| self.note(group, error))?)
            .await
    }

    /// Waits for the leader's assignment. It is safe to drop.
    pub async fn sync(&self, group: &str, sync: SyncRequest) -> Result<Synced, GroupError> {
        let answer = self.change(|it, now| it.sync(group, sync, now));
        self.answered(answer.inspect_err(|error| self.note(group, error))?)
            .await
    }

    pub fn heartbeat(&self, group: &str, from: &Committer) -> Result<(), GroupError> {
        self.change(|it, now| it.heartbeat(group, from, now))
    }

    pub async fn leave(
        &self,
        group: &str,
        leavers: &[Leaver],
    ) -> Result<Vec<Result<(), GroupError>>, GroupError> {
        let results = self.change(|it, now| it.leave(group, leavers, now))?;
        self.settled().await?;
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
        self.settled().await?;
        Ok(answer)
    }

    /// Every group, in the order of their names.
    pub fn list(&self) -> Vec<GroupListing> {
        self.read(Coordinator::list)
    }

    /// Every group with its committed offsets, in the order of their names.
    pub fn summaries(&self) -> Vec<GroupSummary> {
        self.read(Coordinator::summaries)
    }

    pub fn describe_classic(&self, group: &str) -> Result<ClassicDescription, Refusal> {
        self.read(|it| it.describe_classic(group))
    }

    pub fn describe_consumer(&self, group: &str) -> Result<ConsumerDescription, Refusal> {
        self.read(|it| it.describe_consumer(group))
    }

    fn read<T>(&self, look: impl FnOnce(&Coordinator) -> T) -> T {
        look(&self.journal.lock().coordinator)
    }

    /// Lets an event change a group's membership, and saves the change if the disk allows.
    fn change<T>(&self, event: impl FnOnce(&mut Coordinator, Now) -> T) -> T {
        let mut journal = self.journal.lock();
        let now = now(&self.clock);
        let next_deadline =
            |journal: &Journal| journal.coordinator.next_deadline().unwrap_or(i64::MAX);
        let deadline_before = next_deadline(&journal);
        let outcome = event(&mut journal.coordinator, now);
        journal.save_membership(now);
        if next_deadline(&journal) < deadline_before {
            self.earlier_deadline.notify_one();
        }
        outcome
    }

    async fn answered<T>(&self, answer: Answer<T>) -> Result<T, GroupError> {
        let answer = answer.await.map_err(|_| GroupError::Unavailable)??;
        self.settled().await?;
        Ok(answer)
    }

    /// Waits until all that has been written is on disk. Taking the lock first also waits out the
    /// step that sent an answer, whose records are written at its end.
    async fn settled(&self) -> Result<(), GroupError> {
        let ticket = self.journal.lock().ticket();
        durable(ticket).await
    }

    /// The answer's code cannot say which limit a client has met, so the log does.
    fn note(&self, group: &str, error: &GroupError) {
        if let GroupError::LimitReached(_) = error
            && self.journal.lock().may_warn(now(&self.clock))
        {
            tracing::warn!(?group, "refused a group's request: {error}");
        }
    }
}

impl GroupPositions for Groups {
    fn committed(&self, partition: &PartitionId) -> Vec<(String, i64)> {
        self.read(|it| it.positions(TopicPartition::new(partition.topic_id, partition.index)))
    }
}

async fn durable(ticket: Option<Ticket>) -> Result<(), GroupError> {
    match ticket {
        Some(ticket) => ticket.durable().await.map_err(|_| GroupError::Unavailable),
        None => Ok(()),
    }
}

fn now(clock: &Clock) -> Now {
    Now {
        liveness_ms: clock.liveness_ms(),
        wall_ms: clock.wall_ms(),
    }
}

fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}
