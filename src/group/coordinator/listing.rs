//! Lists and descriptions of groups.

use std::sync::Arc;

use uuid::Uuid;

use super::Coordinator;
use super::group::{Group, Membership};
use super::membership::check_name;
use crate::group::error::Refusal;
use crate::group::record::{Committed, TopicPartition};
use crate::group::view::{ClassicDescription, ConsumerDescription, GroupListing};

impl Coordinator {
    pub fn list(&self) -> Vec<GroupListing> {
        let listing = |(name, Group { membership, .. }): (&Arc<str>, &Group)| GroupListing {
            name: Arc::clone(name),
            kind: membership.kind(),
            protocol_type: membership.protocol_type().to_owned(),
            state: membership.state(),
        };
        self.groups.iter().map(listing).collect()
    }

    pub fn sizes(&self, topic_id: Option<Uuid>) -> Vec<(Arc<str>, usize)> {
        let size = |(name, group): (&Arc<str>, &Group)| (name.clone(), group.membership.size());
        let Some(topic_id) = topic_id else {
            return self.groups.iter().map(size).collect();
        };
        let readers = self.readers_of(topic_id);
        (readers
            .filter_map(|name| self.groups.get_key_value(name))
            .map(size))
        .collect()
    }

    /// In the order of their topics' ids and their indexes.
    pub fn offsets_of(&self, name: &str, topic_id: Option<Uuid>) -> Vec<(TopicPartition, i64)> {
        let (first, last) = topic_id.map_or((Uuid::nil(), Uuid::max()), |id| (id, id));
        let range = TopicPartition::new(first, 0)..=TopicPartition::new(last, i32::MAX);
        let offsets = self
            .groups
            .get(name)
            .map(|it| it.offsets.committed.range(range));
        let offsets = offsets
            .into_iter()
            .flatten()
            .map(|(at, it)| (*at, it.offset));
        offsets.filter(|&(_, offset)| offset >= 0).collect()
    }

    pub fn session_timeout_ms(&self, name: &str, member_id: &str) -> Option<i64> {
        match &self.groups.get(name)?.membership {
            Membership::Classic(group) => group.session_timeout_ms(member_id),
            Membership::Consumer(group) => group.session_timeout_ms(member_id, &self.config),
        }
    }

    /// Each group's committed offset on a partition, or the one that it had when that expired.
    pub fn positions(&self, partition: TopicPartition) -> Vec<(Arc<str>, i64)> {
        let readers = self.readers_of(partition.topic_id);
        let present = readers.filter_map(|name| Some((name, self.offset_of(name, partition)?)));
        let expired = self.expired.on(partition);
        let expired = expired.filter(|(name, _)| self.offset_of(name, partition).is_none());
        let all = present.chain(expired);
        all.map(|(name, offset)| (name.clone(), offset)).collect()
    }

    /// A negative offset stands for none.
    pub fn offset_of(&self, name: &str, partition: TopicPartition) -> Option<i64> {
        Some(self.committed(name, partition)?.offset).filter(|&offset| offset >= 0)
    }

    pub fn committed(&self, name: &str, partition: TopicPartition) -> Option<&Committed> {
        self.groups.get(name)?.offsets.get(None, &partition)
    }

    pub fn describe_classic(&self, name: &str) -> Result<ClassicDescription, Refusal> {
        match self.membership(name)? {
            Membership::Classic(group) => Ok(group.describe()),
            Membership::Consumer(_) => Err(Refusal::wrong_kind(name, "classic")),
        }
    }

    pub fn describe_consumer(&self, name: &str) -> Result<ConsumerDescription, Refusal> {
        check_name(name)?;
        match self.membership(name)? {
            Membership::Consumer(group) => Ok(group.describe(&self.config, &*self.topics)),
            Membership::Classic(_) => Err(Refusal::wrong_kind(name, "consumer")),
        }
    }

    fn membership(&self, name: &str) -> Result<&Membership, Refusal> {
        let group = self
            .groups
            .get(name)
            .ok_or_else(|| Refusal::group_not_found(name))?;
        Ok(&group.membership)
    }
}
