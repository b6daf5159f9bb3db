//! The transaction coordinator, for both versions of Kafka's transaction protocol.
//!
//! The rules are in [`transaction`], which does no I/O. This driver lets one request at a time work
//! on each transactional id, and makes each change durable before it acts on it:
//!
//! 1. A partition is recorded as part of a transaction before it admits the producer's batches, so
//!    no partition holds data that the coordinator could forget to end.
//! 2. The decision to commit or abort is recorded before any marker is written. That record is the
//!    commit point: after a crash, a decided transaction is finished and an open one stays open.
//! 3. The markers and the groups' offsets are synced together, and then the client is answered.
//! 4. That the transaction is complete is recorded last, and nobody waits for it. If that record is
//!    lost the markers are written again, which does no harm: the next transaction cannot have
//!    begun, since its first record comes later in the same log.
//! 5. If the end has used up the epochs, a new producer id is recorded before the client is
//!    answered. After a crash before that, the client's repeated request records it.

mod error;
mod finish;
mod id_lock;
mod record;
pub mod repair;
mod requests;
mod table;
mod takeover;
#[cfg(test)]
mod tests;
mod timer;
mod transaction;

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::warn;

pub use error::TransactionError;
pub use transaction::{Phase, Producer, Transaction};

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::config::{Config, TransactionConfig};
use crate::group::Groups;
use crate::store::{InternalLog, Partition, StorageError, Store, Ticket};
use id_lock::{IdLock, IdLocks};
use table::TransactionTable;
use transaction::PartitionKey;

const LOG_NAME: &str = "transactions";
/// This many ids are served at once, and so share their syncs.
const CONCURRENT_IDS: usize = 256;

/// Every transactional id, and the one way to change them.
pub struct Transactions {
    catalog: Arc<Catalog>,
    groups: Arc<Groups>,
    clock: Clock,
    config: TransactionConfig,
    log: InternalLog,
    table: Mutex<TransactionTable>,
    locks: IdLocks,
    /// Tells the timer that something falls due sooner than it knew.
    deadline_moved: Notify,
}

impl Transactions {
    /// Replays the log. Call [`Transactions::resume`] before serving clients.
    pub fn open(
        store: Arc<Store>,
        catalog: Arc<Catalog>,
        groups: Arc<Groups>,
        config: &Config,
    ) -> Result<Arc<Self>, StorageError> {
        let transactions = Self {
            catalog,
            groups,
            clock: store.clock().clone(),
            config: config.transactions.clone(),
            log: store.logs.open_internal(LOG_NAME)?,
            table: Mutex::default(),
            locks: IdLocks::default(),
            deadline_moved: Notify::new(),
        };
        transactions.log.replay(|key, value| {
            let (id, transaction) = record::decode(key, value)?;
            transactions.apply(id, transaction);
            Ok(())
        })?;
        Ok(Arc::new(transactions))
    }

    /// Finishes the transactions that were decided at the last stop, and lets those that were open
    /// write to their partitions again.
    pub async fn resume(&self) {
        self.abort_lost_offsets().await;
        for (id, transaction) in self.list() {
            match transaction.phase {
                Phase::Ongoing => {
                    self.admit(transaction.producer, &transaction.partitions, false)
                        .await
                }
                Phase::Decided { .. } => self.finish_or_report(&self.locks.take(&id).await).await,
                Phase::Empty | Phase::Complete { .. } => {}
            }
        }
    }

    /// Offsets in a transaction that a repair has lost can never be committed, and would keep their
    /// group from ever fetching the one that is.
    async fn abort_lost_offsets(&self) {
        for producer_id in self.groups.pending_producers() {
            let known = self
                .transactional_id(producer_id)
                .and_then(|id| self.describe(&id));
            if known.is_none_or(|transaction| !transaction.has_offsets) {
                warn!(
                    "the transaction of producer {producer_id} is lost, so its offsets are not committed"
                );
                let _else_at_the_next_start = self.groups.end_transaction(producer_id, false).await;
            }
        }
    }

    pub fn describe(&self, id: &str) -> Option<Arc<Transaction>> {
        self.table.lock().get(id).cloned()
    }

    /// Every id and its state, in no order.
    pub fn list(&self) -> Vec<(Arc<str>, Arc<Transaction>)> {
        self.table.lock().all()
    }

    /// The transactional id that a producer id belongs to.
    pub fn transactional_id(&self, producer_id: i64) -> Option<String> {
        self.table.lock().id_of(producer_id).map(str::to_owned)
    }

    /// Whether the coordinator will end this producer's transaction in the partition.
    pub fn will_end(&self, producer_id: i64, partition: &Partition) -> bool {
        let table = self.table.lock();
        let transaction = table.id_of(producer_id).and_then(|id| table.get(id));
        transaction.is_some_and(|it| it.partitions.contains(&key_of(partition)))
    }

    /// Makes a change durable, and only then lets it be seen.
    async fn save(&self, lock: &IdLock<'_>, next: Transaction) -> Result<(), StorageError> {
        self.append(lock, Some(&next)).await?;
        self.apply(lock.id(), Some(next));
        Ok(())
    }

    /// Makes a change that recovery would make again if it were lost. `None` forgets the id.
    fn save_lazily(&self, lock: &IdLock<'_>, next: Option<Transaction>) {
        drop(self.append(lock, next.as_ref()));
        self.apply(lock.id(), next);
    }

    fn append(&self, lock: &IdLock<'_>, next: Option<&Transaction>) -> Ticket<()> {
        self.log.append(vec![record::encode(lock.id(), next)])
    }

    /// The one path into the table, for requests and for replay.
    fn apply(&self, id: &str, transaction: Option<Transaction>) {
        let mut table = self.table.lock();
        let Some(transaction) = transaction else {
            return table.remove(id);
        };
        // Wall time only bridges restarts: while a transaction stays open, so does its deadline.
        let is_open = |transaction: &Transaction| transaction.phase == Phase::Ongoing;
        let stays_open = is_open(&transaction)
            && table
                .get(id)
                .is_some_and(|old| is_open(old) && old.started_ms == transaction.started_ms);
        let due_ms = table.due_ms(id).filter(|_| stays_open).unwrap_or_else(|| {
            let left_ms =
                transaction.time_left_ms(self.clock.wall_ms(), self.config.id_expiration_ms);
            self.clock.liveness_ms().saturating_add(left_ms)
        });
        if due_ms < table.alarm_ms() {
            self.deadline_moved.notify_one();
        }
        table.insert(id, Arc::new(transaction), due_ms);
    }

    async fn admit(
        &self,
        producer: Producer,
        partitions: &BTreeSet<PartitionKey>,
        from_zero: bool,
    ) {
        let partitions: Vec<_> = partitions
            .iter()
            .filter_map(|key| self.partition(key))
            .collect();
        for partition in partitions {
            // A partition that cannot be opened says so to each Produce request.
            let _ = partition
                .admit_transaction(producer.id, producer.epoch, from_zero)
                .await;
        }
    }

    /// `None` if its topic has been deleted.
    fn partition(&self, &(topic_id, index): &PartitionKey) -> Option<Arc<Partition>> {
        self.catalog
            .topic_by_id(topic_id)?
            .partition(index)
            .cloned()
    }
}

fn key_of(partition: &Partition) -> PartitionKey {
    (partition.id().topic_id, partition.id().index)
}
