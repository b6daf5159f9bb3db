//! What producers ask of the coordinator.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::warn;

use super::id_lock::IdLock;
use super::transaction::{PartitionKey, Start, Starting};
use super::{Producer, Transaction, TransactionError, Transactions, key_of};
use crate::store::Partition;

/// The longest string that every version of the protocol can carry back.
const ID_BYTES_MAX: usize = i16::MAX as usize;

impl Transactions {
    /// A producer id that has never been used, at its first epoch.
    pub async fn new_producer(&self) -> Result<Producer, TransactionError> {
        let id = self.catalog.next_producer_id().await;
        Ok(Producer {
            id: id.map_err(|_| TransactionError::Unavailable)?,
            epoch: 0,
        })
    }

    /// Gives `id` to a new producer, or a new epoch to the one `claimed`. An open transaction of
    /// the old one is aborted first.
    pub async fn start_producer(
        &self,
        id: &str,
        timeout_ms: i32,
        claimed: Option<Producer>,
    ) -> Result<Producer, TransactionError> {
        let lock = self.lock_id(id).await?;
        if !(1..=self.config.timeout_ms_max).contains(&timeout_ms.into()) {
            return Err(TransactionError::InvalidTimeout);
        }
        let producer = loop {
            let Some(current) = self.describe(id) else {
                let count = self.table.lock().id_count_with(id);
                check_limit(&lock, count, self.config.ids_max, "max.transactional.ids")?;
                break self.new_producer().await?;
            };
            match current.start(claimed, self.clock.wall_ms())? {
                Starting::AbortFirst(aborted) => self.decide(&lock, aborted).await?,
                Starting::NeedsProducerId => break self.new_producer().await?,
                Starting::Ready(producer) => break producer,
            }
        };
        let started = Start {
            claimed,
            timeout_ms,
        }
        .with(producer, self.clock.wall_ms());
        self.save(&lock, started).await?;
        Ok(producer)
    }

    /// Lets the producer write to these partitions until its transaction ends.
    pub async fn add_partitions(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[Arc<Partition>],
    ) -> Result<(), TransactionError> {
        self.add_and_admit(id, producer, partitions, false).await
    }

    /// The same for the partitions that a Produce names, in version 2 of the protocol. Sequences
    /// then start again with each transaction, so one that does not start at 0 has lost a batch.
    pub async fn enrol(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[Arc<Partition>],
    ) -> Result<(), TransactionError> {
        self.add_and_admit(id, producer, partitions, true).await
    }

    /// Lets the producer commit offsets until its transaction ends.
    pub async fn add_offsets(&self, id: &str, producer: Producer) -> Result<(), TransactionError> {
        let lock = self.lock_id(id).await?;
        self.add(&lock, producer, &BTreeSet::new(), true).await
    }

    async fn add_and_admit(
        &self,
        id: &str,
        producer: Producer,
        partitions: &[Arc<Partition>],
        from_zero: bool,
    ) -> Result<(), TransactionError> {
        let keys = partitions.iter().map(|it| key_of(it)).collect();
        let lock = self.lock_id(id).await?;
        self.add(&lock, producer, &keys, false).await?;
        self.admit(producer, &keys, from_zero).await;
        Ok(())
    }

    async fn add(
        &self,
        lock: &IdLock<'_>,
        producer: Producer,
        partitions: &BTreeSet<PartitionKey>,
        offsets: bool,
    ) -> Result<(), TransactionError> {
        let current = self.known(lock.id())?;
        if let Some(next) = current.add(producer, partitions, offsets, self.clock.wall_ms())? {
            let count = self.table.lock().partition_count() - current.partitions.len()
                + next.partitions.len();
            check_limit(
                lock,
                count,
                self.config.partitions_max,
                "max.transaction.partitions",
            )?;
            self.save(lock, next).await?;
        }
        Ok(())
    }

    /// Runs `commit`, which hands offsets to a group, if the producer's open transaction takes
    /// offsets. The transaction cannot end meanwhile, so they are never left pending.
    pub async fn with_offsets<T>(
        &self,
        id: &str,
        producer: Producer,
        commit: impl FnOnce() -> T,
    ) -> Result<T, TransactionError> {
        let _lock = self.lock_id(id).await?;
        let current = self.known(id)?;
        current.check_open(producer)?;
        current
            .has_offsets
            .then(commit)
            .ok_or(TransactionError::NotAdded)
    }

    /// Commits or aborts. Once this succeeds, the outcome holds whatever happens.
    pub async fn end(
        &self,
        id: &str,
        producer: Producer,
        commit: bool,
    ) -> Result<(), TransactionError> {
        let lock = self.lock_id(id).await?;
        if let Some(decided) = self
            .known(id)?
            .end(producer, commit, self.clock.wall_ms())?
        {
            self.decide(&lock, decided).await?;
        }
        Ok(())
    }

    /// The same in version 2 of the protocol. It gives who the producer is in its next transaction.
    pub async fn end_and_renew(
        &self,
        id: &str,
        producer: Producer,
        commit: bool,
    ) -> Result<Producer, TransactionError> {
        let (lock, wall_ms) = (self.lock_id(id).await?, self.clock.wall_ms());
        if let Some(decided) = self.known(id)?.end_and_renew(producer, commit, wall_ms)? {
            self.decide(&lock, decided).await?;
        }
        let ended = self.known(id)?;
        if let Some(producer) = ended.renewed()? {
            return Ok(producer);
        }
        let producer = self.new_producer().await?;
        let next = Transaction {
            producer,
            ..Transaction::clone(&ended)
        };
        self.save(&lock, next).await?;
        Ok(producer)
    }

    /// Why a partition did not admit a transactional batch. The partition cannot tell a producer
    /// that was fenced from one that never added it.
    pub fn why_not_admitted(&self, id: &str, producer: Producer) -> TransactionError {
        let open = self
            .known(id)
            .and_then(|current| current.check_open(producer));
        open.err().unwrap_or(TransactionError::NotAdded)
    }

    /// Waits for the id, and first finishes what a crash or a fault left of its last transaction.
    async fn lock_id(&self, id: &str) -> Result<IdLock<'_>, TransactionError> {
        if !(1..=ID_BYTES_MAX).contains(&id.len()) {
            return Err(TransactionError::InvalidId);
        }
        let lock = self.locks.take(id).await;
        // If this fails, the rules refuse the request as one that came too early.
        let _ = self.finish(&lock).await;
        Ok(lock)
    }

    fn known(&self, id: &str) -> Result<Arc<Transaction>, TransactionError> {
        self.describe(id).ok_or(TransactionError::UnknownProducer)
    }
}

/// The answer has no room for a message, so the broker's log names the setting.
fn check_limit(
    lock: &IdLock<'_>,
    count: usize,
    limit: usize,
    setting: &'static str,
) -> Result<(), TransactionError> {
    if count <= limit {
        return Ok(());
    }
    let id: String = lock.id().chars().take(100).collect();
    warn!("refused the transactional id {id:?}: {setting} is {limit}");
    Err(TransactionError::LimitReached(setting))
}
