//! One group's committed offsets, and those that wait in open transactions.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::record::{Committed, Item, TopicPartition};

pub type Positions = BTreeMap<TopicPartition, Committed>;

#[derive(Debug, Default)]
pub struct Offsets {
    pub committed: Positions,
    /// By producer id.
    pub pending: BTreeMap<i64, Positions>,
    /// The producer ids of each partition's pending offsets, in the order of their records.
    senders: BTreeMap<TopicPartition, Vec<i64>>,
}

impl Committed {
    /// An offset's share of a map node, beside its metadata.
    const BYTES: usize = 128;

    /// What it counts for against the limits. On disk each offset repeats its group's name.
    pub(super) fn bytes(&self, group: &str) -> usize {
        Self::BYTES + group.len() + self.metadata.len()
    }

    /// Whether the two differ in nothing but their time.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let said = |it: &Self| (it.offset, it.leader_epoch, it.expires_ms);
        said(self) == said(other) && self.metadata == other.metadata
    }
}

impl Offsets {
    /// Sets or removes an offset, and returns the one that was there.
    pub fn put(
        &mut self,
        transaction: Option<i64>,
        partition: TopicPartition,
        value: Option<Committed>,
    ) -> Option<Committed> {
        if let Some(producer_id) = transaction {
            let senders = self.senders.entry(partition).or_default();
            senders.retain(|&sender| sender != producer_id);
            senders.extend(value.is_some().then_some(producer_id));
            if senders.is_empty() {
                self.senders.remove(&partition);
            }
        }
        let positions = match transaction {
            Some(producer_id) => self.pending.entry(producer_id).or_default(),
            None => &mut self.committed,
        };
        let old = match value {
            Some(value) => positions.insert(partition, value),
            None => positions.remove(&partition),
        };
        if let Some(producer_id) = transaction
            && positions.is_empty()
        {
            self.pending.remove(&producer_id);
        }
        old
    }

    pub fn get(&self, transaction: Option<i64>, partition: &TopicPartition) -> Option<&Committed> {
        match transaction {
            Some(producer_id) => self.pending.get(&producer_id)?.get(partition),
            None => self.committed.get(partition),
        }
    }

    /// The producer ids whose open transactions hold an offset for the partition, oldest first.
    pub fn transactions_on(&self, partition: TopicPartition) -> impl Iterator<Item = i64> {
        self.senders.get(&partition).into_iter().flatten().copied()
    }

    pub fn is_pending(&self, partition: TopicPartition) -> bool {
        self.transactions_on(partition).next().is_some()
    }

    pub fn has_topic(&self, topic_id: Uuid) -> bool {
        let first = self
            .committed
            .range(TopicPartition::new(topic_id, i32::MIN)..)
            .next();
        first.is_some_and(|(partition, _)| partition.topic_id == topic_id)
    }

    /// The keys of the committed and pending offsets of the chosen partitions.
    pub fn items(&self, chosen: impl Fn(&TopicPartition) -> bool) -> Vec<Item> {
        let committed = self.committed.keys().filter(|it| chosen(it));
        let mut items: Vec<_> = committed.copied().map(Item::Offset).collect();
        for (producer_id, positions) in &self.pending {
            let pending = positions.keys().filter(|it| chosen(it));
            items.extend(pending.map(|it| Item::PendingOffset(*producer_id, *it)));
        }
        items
    }

    pub fn len(&self) -> usize {
        self.committed.len() + self.pending.values().map(BTreeMap::len).sum::<usize>()
    }
}
