//! Where groups stood on compacted topics when their offsets expired.
//!
//! Such a group may come back with its own copy of the table. So tombstones are held for it, and a
//! delete that it misses is reported, as if it still had the offset. No client sees these.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

use super::Coordinator;
use crate::group::record::{Committed, Item, Record, TopicPartition};

/// Its two map nodes, beside the group's name.
const POSITION_BYTES: usize = 128;
/// They may take this fraction of `max.group.state.bytes`, on top of it.
const MEMORY_SHARE: usize = 8;

#[derive(Default)]
pub struct Expired {
    /// Each group's last offset and its time.
    by_partition: BTreeMap<TopicPartition, BTreeMap<Arc<str>, (i64, i64)>>,
    by_group: BTreeSet<(Arc<str>, TopicPartition)>,
}

impl Expired {
    pub fn put(&mut self, group: Arc<str>, partition: TopicPartition, value: Option<Committed>) {
        let groups = self.by_partition.entry(partition).or_default();
        if let Some(last) = value {
            groups.insert(group.clone(), (last.offset, last.committed_ms));
            self.by_group.insert((group, partition));
        } else {
            groups.remove(&group);
            self.by_group.remove(&(group, partition));
        }
        if groups.is_empty() {
            self.by_partition.remove(&partition);
        }
    }

    pub fn on(&self, partition: TopicPartition) -> impl Iterator<Item = (&Arc<str>, i64)> {
        let groups = self.by_partition.get(&partition).into_iter().flatten();
        groups.map(|(group, &(offset, _))| (group, offset))
    }

    /// The keys of a group's positions on the chosen partitions.
    pub fn items(&self, group: &str, chosen: impl Fn(&TopicPartition) -> bool) -> Vec<Item> {
        let first = (group.into(), TopicPartition::new(Uuid::nil(), 0));
        let own = self
            .by_group
            .range(first..)
            .take_while(|(name, _)| **name == *group);
        let partitions = own.map(|&(_, partition)| partition);
        partitions.filter(chosen).map(Item::ExpiredOffset).collect()
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        self.by_partition.keys().copied().collect()
    }
}

impl Coordinator {
    /// All that is remembered of an offset that has expired.
    pub fn expired_offset(&self, group: &str, partition: TopicPartition) -> Option<Committed> {
        let &(offset, committed_ms) = self.expired.by_partition.get(&partition)?.get(group)?;
        Some(Committed {
            offset,
            leader_epoch: -1,
            metadata: String::new(),
            committed_ms,
            expires_ms: None,
        })
    }

    /// Removes the positions on a partition that no promise rests on any more. `listed` are the
    /// groups that have been reported there.
    pub fn plan_expired_removal(
        &self,
        partition: TopicPartition,
        listed: &BTreeSet<Arc<str>>,
    ) -> Vec<Record> {
        // A topic that is not compacted now may be again, as an adopted one will.
        let is_moot = self.topics.is_deleted(partition.topic_id);
        let groups = self.expired.on(partition).map(|(group, _)| group);
        let done = groups.filter(|&group| {
            is_moot || listed.contains(&**group) || self.offset_of(group, partition).is_some()
        });
        done.map(|group| (Item::ExpiredOffset(partition).of(group), None))
            .collect()
    }

    /// Removes the oldest positions, beyond `max.groups` of them or their share of memory.
    pub fn plan_expired_overflow(&self) -> Vec<Record> {
        let mut all = Vec::new();
        for (&partition, groups) in &self.expired.by_partition {
            all.extend(
                groups
                    .iter()
                    .map(|(group, &(_, at_ms))| (at_ms, partition, group)),
            );
        }
        all.sort_unstable();
        let mut bytes = 0;
        let kept = all
            .iter()
            .rev()
            .take(self.config.groups_max)
            .take_while(|(.., group)| {
                bytes += POSITION_BYTES + group.len();
                bytes <= self.config.state_bytes_max / MEMORY_SHARE
            });
        all.truncate(all.len() - kept.count());
        let removal = |(_, partition, group)| (Item::ExpiredOffset(partition).of(group), None);
        all.into_iter().map(removal).collect()
    }
}
