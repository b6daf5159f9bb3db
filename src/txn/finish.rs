//! Ending a transaction: the decision, then a marker in each partition and the groups' offsets.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::{info, warn};

use super::id_lock::IdLock;
use super::{Phase, Producer, Transaction, TransactionError, Transactions, key_of};
use crate::batch::{Checked, Marker};
use crate::store::{AppendError, Partition, StorageError};

/// The coordinator never moves.
const COORDINATOR_EPOCH: i32 = 0;

impl Transactions {
    /// Records the outcome and carries it out. Only the first can fail: the rest is retried.
    pub(super) async fn decide(
        &self,
        lock: &IdLock<'_>,
        decided: Transaction,
    ) -> Result<(), StorageError> {
        self.save(lock, decided).await?;
        self.finish_or_report(lock).await;
        Ok(())
    }

    pub(super) async fn finish_or_report(&self, lock: &IdLock<'_>) {
        if let Err(error) = self.finish(lock).await {
            let id = lock.id();
            warn!(
                "the transaction of {id:?} is decided, and will be finished when it can: {error}"
            );
        }
    }

    /// Finishes the id's transaction if it is decided. After an error it still is.
    pub(super) async fn finish(&self, lock: &IdLock<'_>) -> Result<(), StorageError> {
        if let Some(current) = self.describe(lock.id())
            && let Phase::Decided { commit } = current.phase
        {
            self.carry_out(lock, &current, commit).await?;
        }
        Ok(())
    }

    async fn carry_out(
        &self,
        lock: &IdLock<'_>,
        decided: &Transaction,
        commit: bool,
    ) -> Result<(), StorageError> {
        // Everything is queued before anything is awaited, so that the logs sync side by side.
        let (mut tickets, mut owed, mut result) = (Vec::new(), BTreeSet::new(), Ok(()));
        let marker = self.marker(decided.producer, commit);
        for key in &decided.partitions {
            if let Some(partition) = self.partition(key) {
                tickets.push((*key, partition.append(marker.clone())));
            } else if self.catalog.is_unclaimed(key.0, key.1) {
                // A repair may yet give the catalog this partition back, with the transaction open.
                owed.insert(*key);
                result = Err(StorageError::Unclaimed);
            }
        }
        if decided.has_offsets {
            result = result.and(
                self.groups
                    .end_transaction(decided.producer.id, commit)
                    .await,
            );
        }
        for (key, ticket) in tickets {
            // Else the topic is gone, or a later epoch has been there and left nothing of ours open.
            // A marker that the bucket has yet to confirm is in its log, ahead of all that follows.
            if let Err(AppendError::Storage(error)) = ticket.await
                && !matches!(error, StorageError::Removed | StorageError::Unconfirmed)
            {
                owed.insert(key);
                result = Err(error);
            }
        }
        match result {
            Ok(()) => self.save_lazily(lock, Some(decided.complete(commit, self.clock.wall_ms()))),
            // Only in memory, so that each retry does not add a marker to the healthy partitions.
            Err(_) => self.apply(
                lock.id(),
                Some(Transaction {
                    partitions: owed,
                    ..decided.clone()
                }),
            ),
        }
        result
    }

    /// Ends a producer's transaction in these partitions, for an operator, with a result for each.
    ///
    /// A transaction that the coordinator knows can only be aborted, and is aborted everywhere: a
    /// lone marker would let its producer commit the rest.
    pub async fn force_markers(
        &self,
        producer: Producer,
        commit: bool,
        partitions: &[Arc<Partition>],
    ) -> Vec<Result<(), TransactionError>> {
        let lock = match self.transactional_id(producer.id) {
            Some(id) => Some(self.locks.take(&id).await),
            None => None,
        };
        let known = lock
            .as_ref()
            .and_then(|lock| Some((lock, self.describe(lock.id())?)));
        let known = known.filter(|(_, current)| current.producer.id == producer.id);
        let mut whole = None;
        let mut results = Vec::new();
        for partition in partitions {
            results.push(match (&known, whole) {
                (Some((lock, current)), None)
                    if current.partitions.contains(&key_of(partition)) =>
                {
                    *whole.insert(self.force_abort(lock, current, producer, commit).await)
                }
                (Some((_, current)), Some(result))
                    if current.partitions.contains(&key_of(partition)) =>
                {
                    result
                }
                _ => self.force_lone_marker(producer, commit, partition).await,
            });
        }
        results
    }

    async fn force_lone_marker(
        &self,
        producer: Producer,
        commit: bool,
        partition: &Arc<Partition>,
    ) -> Result<(), TransactionError> {
        if producer.id < 0 {
            return Err(TransactionError::UnknownProducer);
        }
        match partition.append(self.marker(producer, commit)).await {
            Ok(_) => Ok(()),
            Err(AppendError::Storage(error)) => Err(error.into()),
            Err(_) => Err(TransactionError::Fenced),
        }
    }

    async fn force_abort(
        &self,
        lock: &IdLock<'_>,
        current: &Transaction,
        producer: Producer,
        commit: bool,
    ) -> Result<(), TransactionError> {
        if commit || current.phase != Phase::Ongoing {
            return Err(TransactionError::InvalidState);
        }
        current.check_open(producer)?;
        self.decide(lock, current.fence(self.clock.wall_ms()))
            .await?;
        info!("aborted the transaction of {:?} on request", lock.id());
        Ok(())
    }

    fn marker(&self, producer: Producer, commit: bool) -> Checked {
        let marker = Marker {
            commit,
            coordinator_epoch: COORDINATOR_EPOCH,
        };
        Checked::marker(producer.id, producer.epoch, marker, self.clock.wall_ms())
    }
}
