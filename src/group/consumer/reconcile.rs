//! Moves one member toward its target without ever giving a partition two owners.

use std::collections::BTreeSet;

use super::ConsumerGroup;
use crate::group::record::{ConsumerMember, Held, TopicPartition};
use crate::group::step::Step;

impl ConsumerMember {
    pub(super) fn has_reached(&self, assignment_epoch: i32) -> bool {
        // Within an epoch a member is only ever given partitions of its target.
        self.epoch == assignment_epoch
            && self.revoking.is_empty()
            && self.assigned.len() == self.target.len()
    }
}

/// A member that does not say what it owns may still own anything.
fn owns_any(owned: Option<&BTreeSet<TopicPartition>>, partitions: &Held) -> bool {
    partitions
        .keys()
        .any(|partition| owned.is_none_or(|owned| owned.contains(partition)))
}

impl ConsumerGroup {
    /// Takes the member as far as it can go now, and returns whether its assignment changed.
    pub(super) fn reconcile(
        &mut self,
        id: &str,
        owned: Option<&BTreeSet<TopicPartition>>,
        step: &mut Step,
    ) -> bool {
        let Some(member) = self.members.get_mut(id) else {
            return false;
        };
        if member.stored.has_reached(self.state.assignment_epoch)
            || owns_any(owned, &member.stored.revoking)
        {
            return false;
        }
        member.rebalance_deadline = None;
        let before = member.stored.clone();
        let after = self.advanced(&before, owned);
        let changed = !after.assigned.keys().eq(before.assigned.keys());
        let must_revoke = !after.revoking.is_empty();
        self.write_member(id, Some(after), step);
        if let Some(member) = self.members.get_mut(id).filter(|_| must_revoke) {
            member.expect_progress(step);
        }
        changed
    }

    /// The next state of a member that has given up all that it was asked to.
    fn advanced(
        &self,
        member: &ConsumerMember,
        owned: Option<&BTreeSet<TopicPartition>>,
    ) -> ConsumerMember {
        let mut next = member.clone();
        next.revoking = next
            .assigned
            .extract_if(.., |it, _| !member.target.contains(it))
            .collect();
        if owns_any(owned, &next.revoking) {
            return next;
        }
        next.revoking.clear();
        if next.epoch != self.state.assignment_epoch {
            next.previous_epoch = next.epoch;
            next.epoch = self.state.assignment_epoch;
        }
        for partition in &member.target {
            let own_claim = u32::from(member.revoking.contains_key(partition));
            if self.holders.get(partition).copied().unwrap_or(0) == own_claim {
                next.assigned.entry(*partition).or_insert(next.epoch);
            }
        }
        next
    }

    pub(super) fn is_free(&self, partition: &TopicPartition) -> bool {
        !self.holders.contains_key(partition)
    }
}
