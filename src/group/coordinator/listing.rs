//! Lists and descriptions of groups.

use std::sync::Arc;

use super::Coordinator;
use super::group::{Group, Membership};
use super::membership::check_name;
use crate::group::error::Refusal;
use crate::group::record::TopicPartition;
use crate::group::view::{
    ClassicDescription, ConsumerDescription, GroupListing, GroupOffset, GroupSummary,
};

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

    pub fn summaries(&self) -> Vec<GroupSummary> {
        let summary = |(name, group): (&Arc<str>, &Group)| {
            let offsets = group
                .offsets
                .committed
                .iter()
                .filter_map(|(partition, committed)| {
                    Some(GroupOffset {
                        topic: self.topics.by_id(partition.topic_id)?.name,
                        partition: partition.index,
                        offset: committed.offset,
                    })
                });
            GroupSummary {
                name: Arc::clone(name),
                members: group.membership.size(),
                offsets: offsets.collect(),
            }
        };
        self.groups.iter().map(summary).collect()
    }

    /// Each group's committed offset on a partition, or the one that it had when that expired.
    pub fn positions(&self, partition: TopicPartition) -> Vec<(String, i64)> {
        let readers = self.readers_of(partition.topic_id);
        let present = readers.filter_map(|name| Some((name, self.offset_of(name, partition)?)));
        let expired = self.expired.on(partition);
        let expired = expired.filter(|(name, _)| self.offset_of(name, partition).is_none());
        let all = present.chain(expired);
        all.map(|(name, offset)| (name.to_string(), offset))
            .collect()
    }

    /// A negative offset stands for none.
    pub(super) fn offset_of(&self, name: &str, partition: TopicPartition) -> Option<i64> {
        let offset = self.groups.get(name)?.offsets.get(None, &partition)?.offset;
        (offset >= 0).then_some(offset)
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
