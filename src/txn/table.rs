//! Every transactional id in memory, by name, by producer id and by deadline.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Transaction;

/// An id counts against the limit once for each this many bytes, so that the limit bounds memory.
const ID_UNIT_BYTES: usize = 256;

#[derive(Default)]
pub struct TransactionTable {
    rows: HashMap<Arc<str>, Row>,
    by_producer: HashMap<i64, Arc<str>>,
    /// On the liveness clock.
    deadlines: BTreeSet<(i64, Arc<str>)>,
    alarm_ms: i64,
    id_units: usize,
    partitions: usize,
}

struct Row {
    transaction: Arc<Transaction>,
    due_ms: i64,
}

impl TransactionTable {
    pub fn get(&self, id: &str) -> Option<&Arc<Transaction>> {
        self.rows.get(id).map(|row| &row.transaction)
    }

    pub fn all(&self) -> Vec<(Arc<str>, Arc<Transaction>)> {
        self.rows
            .iter()
            .map(|(id, row)| (id.clone(), row.transaction.clone()))
            .collect()
    }

    pub fn id_of(&self, producer_id: i64) -> Option<&str> {
        self.by_producer.get(&producer_id).map(Arc::as_ref)
    }

    pub fn insert(&mut self, id: &str, transaction: Arc<Transaction>, due_ms: i64) {
        self.remove(id);
        let id = Arc::<str>::from(id);
        self.id_units += units(&id);
        self.partitions += transaction.partitions.len();
        self.by_producer.insert(transaction.producer.id, id.clone());
        self.deadlines.insert((due_ms, id.clone()));
        self.rows.insert(
            id,
            Row {
                transaction,
                due_ms,
            },
        );
    }

    pub fn remove(&mut self, id: &str) {
        if let Some((
            id,
            Row {
                transaction,
                due_ms,
            },
        )) = self.rows.remove_entry(id)
        {
            self.id_units -= units(&id);
            self.partitions -= transaction.partitions.len();
            self.by_producer.remove(&transaction.producer.id);
            self.deadlines.remove(&(due_ms, id));
        }
    }

    /// What the ids would count for with this one added.
    pub fn id_count_with(&self, id: &str) -> usize {
        self.id_units + units(id)
    }

    /// The partitions of all transactions together.
    pub fn partition_count(&self) -> usize {
        self.partitions
    }

    pub fn due_ms(&self, id: &str) -> Option<i64> {
        self.rows.get(id).map(|row| row.due_ms)
    }

    /// When the timer should next wake.
    pub fn set_alarm(&mut self) -> i64 {
        self.alarm_ms = self
            .deadlines
            .first()
            .map_or(i64::MAX, |(due_ms, _)| *due_ms);
        self.alarm_ms
    }

    pub fn alarm_ms(&self) -> i64 {
        self.alarm_ms
    }

    /// The ids whose time has come, the longest overdue first.
    pub fn due(&self, now_ms: i64) -> impl Iterator<Item = Arc<str>> {
        let due = self
            .deadlines
            .iter()
            .take_while(move |(due_ms, _)| *due_ms <= now_ms);
        due.map(|(_, id)| id.clone())
    }

    pub fn postpone(&mut self, id: &str, due_ms: i64) {
        if let Some(transaction) = self.get(id).cloned() {
            self.insert(id, transaction, due_ms);
        }
    }
}

fn units(id: &str) -> usize {
    id.len().div_ceil(ID_UNIT_BYTES)
}
