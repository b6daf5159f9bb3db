//! The ways that offsets and groups go: by request, by age, and with their topic.

use std::collections::BTreeSet;
use std::sync::Arc;

use uuid::Uuid;

use super::Coordinator;
use super::group::Group;
use super::membership::check_name;
use crate::group::consumer_protocol;
use crate::group::error::GroupError;
use crate::group::record::{Item, Record, TopicPartition, Value};
use crate::group::step::Now;

fn tombstones(name: &Arc<str>, items: Vec<Item>) -> Vec<Record> {
    items
        .into_iter()
        .map(|item| (item.of(name), None))
        .collect()
}

/// One result for each partition of the request, provided that the records are written.
type DeletionPlan = (Vec<Result<(), GroupError>>, Vec<Record>);

impl Coordinator {
    /// A group whose offsets have expired can still be deleted, for the positions that it left.
    pub fn plan_group_deletion(&self, name: &str) -> Result<Vec<Record>, GroupError> {
        let mut items = self.expired.items(name, |_| true);
        match self.groups.get(name) {
            None if items.is_empty() => return Err(GroupError::GroupNotFound),
            None => {}
            Some(group) if !group.membership.is_empty() => return Err(GroupError::NonEmptyGroup),
            Some(group) => {
                items.extend(group.offsets.items(|_| true));
                items.push(Item::Group);
            }
        }
        Ok(tombstones(&name.into(), items))
    }

    pub fn plan_offset_deletion(
        &self,
        name: &str,
        partitions: &[(&str, i32)],
    ) -> Result<DeletionPlan, GroupError> {
        check_name(name)?;
        let (name, group) = self
            .groups
            .get_key_value(name)
            .ok_or(GroupError::GroupNotFound)?;
        let membership = &group.membership;
        if !membership.is_empty() && membership.protocol_type() != consumer_protocol::PROTOCOL_TYPE
        {
            return Err(GroupError::NonEmptyGroup);
        }
        let mut chosen = BTreeSet::new();
        let choose = |&(topic, index): &(&str, i32)| {
            let partition = self
                .topics
                .partition(topic, index)
                .ok_or(GroupError::UnknownPartition)?;
            if membership.may_read(topic) {
                return Err(GroupError::SubscribedToTopic);
            }
            chosen.insert(partition);
            Ok(())
        };
        let results = partitions.iter().map(choose).collect();
        let mut items = self.expired.items(name, |it| chosen.contains(it));
        items.extend(group.offsets.items(|it| chosen.contains(it)));
        Ok((results, tombstones(name, items)))
    }

    pub fn has_members(&self, name: &str) -> bool {
        (self.groups.get(name)).is_some_and(|group| !group.membership.is_empty())
    }

    /// The groups that have committed offsets for a topic.
    pub fn readers_of(&self, topic_id: Uuid) -> impl Iterator<Item = &Arc<str>> {
        self.by_topic.get(&topic_id).into_iter().flatten()
    }

    /// Removes the offsets of topics that are gone.
    pub fn plan_orphan_removal(&self, name: &Arc<str>) -> Vec<Record> {
        let group = self.groups.get(name);
        let orphans = group.map(|group| group.offsets.items(|it| self.is_orphan(it)));
        tombstones(name, orphans.unwrap_or_default())
    }

    /// Removes orphaned and expired offsets, and the group if that leaves nothing of it.
    pub fn plan_expiry(&self, name: &Arc<str>, now: Now) -> Vec<Record> {
        let Some(group) = self.groups.get(name) else {
            return Vec::new();
        };
        let goes = |it: &TopicPartition| self.is_orphan(it) || self.has_expired(group, *it, now);
        let mut items = group.offsets.items(goes);
        // First, since the removals may stop half way.
        let mut records = Vec::new();
        for (partition, committed) in &group.offsets.committed {
            let topic = || self.topics.by_id(partition.topic_id);
            if committed.offset > 0 && goes(partition) && topic().is_some_and(|it| it.is_compacted)
            {
                let value = Value::Offset(committed.clone());
                records.push((Item::ExpiredOffset(*partition).of(name), Some(value)));
            }
        }
        // An empty group with a timer has handed out an id, and expects its first member.
        if items.len() == group.offsets.len() && !self.has_members(name) && group.timer.is_none() {
            items.push(Item::Group);
        }
        records.extend(tombstones(name, items));
        records
    }

    pub fn retention_ms(&self) -> i64 {
        self.config.offsets_retention_minutes.saturating_mul(60_000)
    }

    fn is_orphan(&self, partition: &TopicPartition) -> bool {
        self.topics.is_deleted(partition.topic_id)
    }

    /// The retention runs from the last commit or from when the group became empty, whichever
    /// is later, and never for a topic that the group is reading.
    fn has_expired(&self, group: &Group, partition: TopicPartition, now: Now) -> bool {
        let Some(committed) = group.offsets.get(None, &partition) else {
            return false;
        };
        let since_ms = committed
            .committed_ms
            .max(group.membership.empty_since_ms().unwrap_or(0));

        committed
            .expires_ms
            .unwrap_or(since_ms.saturating_add(self.retention_ms()))
            <= now.wall_ms
            && !group.offsets.is_pending(partition)
            && !self.may_read(group, partition)
    }
}
