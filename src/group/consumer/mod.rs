//! The consumer protocol (KIP-848): the broker assigns, and members converge one at a time.
//!
//! 1. A change of members, subscriptions or topics raises the group's epoch.
//! 2. The next heartbeat has the assignor compute every member's *target* for that epoch.
//! 3. At each of its own heartbeats a member moves toward its target: first it gives up what it
//!    must, and only when it has said so does it enter the new epoch and receive those of its new
//!    partitions that nobody holds any more.
//!
//! Requests and replay both change the group through [`ConsumerGroup::set_state`] and
//! [`ConsumerGroup::set_member`], so a restart loses nothing but the timers.

mod assignor;
mod heartbeat;
mod migration;
mod reconcile;
mod target;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::error::{GroupError, Refusal};
use super::record::{ConsumerMember, ConsumerState, Item, Protocol, TopicPartition, Value};
use super::request::{MemberIdentity, Sight};
use super::step::{Step, Topics, Usage};
use super::view::{ConsumerDescription, ConsumerMemberDescription};
use crate::config::GroupConfig;

/// The epoch of a static member that has left and whose partitions wait for it.
const AWAY_EPOCH: i32 = -2;

#[derive(Debug)]
pub struct ConsumerGroup {
    state: ConsumerState,
    members: BTreeMap<String, Member>,
    /// The member id that each instance id has now.
    instances: HashMap<String, String>,
    /// How many members hold each partition. It exceeds one only in the middle of a replay, or
    /// when a classic member came with a stale claim.
    holders: HashMap<TopicPartition, u32>,
    /// The subscribed topics, with the version of the catalog that they were looked up in.
    resolved: Option<(u64, BTreeSet<Arc<str>>)>,
    /// The newest that a member's request has told of.
    acls_version: u64,
    usage: Usage,
}

#[derive(Debug)]
struct Member {
    stored: ConsumerMember,
    session_deadline: i64,
    /// When the member is removed unless it has done what it was asked to.
    rebalance_deadline: Option<i64>,
    /// As of its last request. It is not stored.
    sight: Option<Sight>,
}

impl Member {
    fn deadline(&self) -> i64 {
        self.session_deadline
            .min(self.rebalance_deadline.unwrap_or(i64::MAX))
    }

    fn keep_alive(&mut self, step: &Step) {
        self.session_deadline = step.now.after(self.session_timeout_ms(step.config));
    }

    fn session_timeout_ms(&self, config: &GroupConfig) -> i64 {
        let classic = self.stored.classic.as_ref();
        classic.map_or(config.consumer_session_timeout_ms, |it| {
            it.session_timeout_ms.into()
        })
    }

    /// Starts the rebalance timeout unless it is running.
    fn expect_progress(&mut self, step: &Step) {
        let deadline = step.now.after(self.stored.rebalance_timeout_ms);
        self.rebalance_deadline.get_or_insert(deadline);
    }
}

impl ConsumerMember {
    /// A partition in the target, among those held, and in the count of holders.
    const PARTITION_BYTES: usize = 128;

    fn held(&self) -> impl Iterator<Item = &TopicPartition> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    fn usage(&self, id: &str) -> Usage {
        let texts = self
            .subscription
            .names
            .iter()
            .chain(&self.instance_id)
            .chain(&self.rack_id);
        let texts: usize = texts.map(|text| Usage::STRING_BYTES + text.len()).sum();
        let classic = self
            .classic
            .as_ref()
            .map_or(0, |it| Protocol::bytes(&it.protocols));
        let partitions = self.target.len() * Self::PARTITION_BYTES;
        let names = id.len() + self.client.bytes() + self.subscription.regex.len();
        Usage::member(names + texts + classic + partitions)
    }
}

impl Default for ConsumerGroup {
    fn default() -> Self {
        Self {
            // Epoch 0 means "joining", so even a member with nothing to read must be given 1.
            state: ConsumerState {
                epoch: 1,
                assignment_epoch: 1,
                topics_hash: 0,
                empty_since_ms: 0,
            },
            members: BTreeMap::new(),
            instances: HashMap::new(),
            holders: HashMap::new(),
            resolved: None,
            acls_version: 0,
            usage: Usage::default(),
        }
    }
}

impl ConsumerGroup {
    pub fn set_state(&mut self, state: ConsumerState) {
        self.state = state;
    }

    /// Adds, changes or removes a member. One that stays keeps its timers.
    pub fn set_member(&mut self, id: &str, stored: Option<ConsumerMember>) {
        let old = self.members.remove(id);
        if let Some(old) = &old {
            self.unindex(id, &old.stored);
        }
        let Some(stored) = stored else { return };
        self.index(id, &stored);
        let member = Member {
            stored,
            session_deadline: old.as_ref().map_or(i64::MAX, |it| it.session_deadline),
            rebalance_deadline: old.as_ref().and_then(|it| it.rebalance_deadline),
            sight: old.and_then(|it| it.sight),
        };
        self.members.insert(id.to_owned(), member);
    }

    fn index(&mut self, id: &str, member: &ConsumerMember) {
        self.usage = self.usage + member.usage(id);
        if let Some(instance_id) = &member.instance_id {
            self.instances.insert(instance_id.clone(), id.to_owned());
        }
        for partition in member.held() {
            *self.holders.entry(*partition).or_default() += 1;
        }
    }

    fn unindex(&mut self, id: &str, member: &ConsumerMember) {
        self.usage = self.usage.less(member.usage(id));
        // A replay can meet a static member's successor before its own removal.
        if let Some(instance_id) = &member.instance_id
            && self
                .instances
                .get(instance_id)
                .is_some_and(|owner| owner == id)
        {
            self.instances.remove(instance_id);
        }
        for partition in member.held() {
            if let Some(count @ 2..) = self.holders.remove(partition) {
                self.holders.insert(*partition, count - 1);
            }
        }
    }

    fn write_state(&mut self, state: ConsumerState, step: &mut Step) {
        step.save(Item::Group, Some(Value::Consumer(state)));
        self.set_state(state);
    }

    /// Writes nothing if nothing has changed, so a steady group costs no I/O.
    fn write_member(&mut self, id: &str, stored: Option<ConsumerMember>, step: &mut Step) {
        if self.members.get(id).map(|it| &it.stored) != stored.as_ref() {
            let value = stored.clone().map(|it| Value::Member(Box::new(it)));
            step.save(Item::Member(id.to_owned()), value);
            self.set_member(id, stored);
        }
    }

    /// Saves the whole of a group that has just been made.
    pub fn save(&self, step: &mut Step) {
        step.save(Item::Group, Some(Value::Consumer(self.state)));
        for (id, member) in &self.members {
            let value = Value::Member(Box::new(member.stored.clone()));
            step.save(Item::Member(id.clone()), Some(value));
        }
    }

    /// Gives every member a whole session to find the broker again.
    pub fn resume(&mut self, step: &Step) {
        for member in self.members.values_mut() {
            member.keep_alive(step);
            if !member.stored.revoking.is_empty() {
                member.expect_progress(step);
            }
        }
    }

    fn remove(&mut self, id: &str, reason: &str, step: &mut Step) {
        tracing::debug!(group = ?step.group, member = ?id, "removing a member because {reason}");
        self.write_member(id, None, step);
        let state = ConsumerState {
            epoch: self.next_epoch(),
            empty_since_ms: step.now.wall_ms,
            ..self.state
        };
        self.write_state(state, step);
        if self.members.is_empty() {
            self.resolved = None;
            self.holders.shrink_to_fit();
            tracing::info!(group = ?step.group, epoch = state.epoch, "group is empty");
        }
    }

    fn next_epoch(&self) -> i32 {
        self.state.epoch.checked_add(1).unwrap_or(1)
    }

    /// Removes every member whose deadline has passed.
    pub fn expire(&mut self, step: &mut Step) {
        let late = self
            .members
            .iter()
            .filter(|(_, it)| it.deadline() <= step.now.liveness_ms);
        for id in late.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.remove(&id, "it timed out", step);
        }
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.members.values().map(Member::deadline).min()
    }

    fn static_member(&self, instance_id: &str) -> Option<(&String, &Member)> {
        self.members.get_key_value(self.instances.get(instance_id)?)
    }

    fn member(&self, id: &str, instance_id: Option<&str>, group: &str) -> Result<&Member, Refusal> {
        let member = self.members.get(id);
        if let Some(claimed) = instance_id
            && member.and_then(|it| it.stored.instance_id.as_deref()) != Some(claimed)
        {
            return Err(match self.static_member(claimed) {
                Some((owner, _)) => GroupError::FencedInstance.because(format!(
                    "Static member {id} with instance id {claimed} was fenced by member {owner}."
                )),
                None => {
                    GroupError::UnknownMember.because(format!("Instance id {claimed} is unknown."))
                }
            });
        }
        member.ok_or_else(|| {
            GroupError::UnknownMember
                .because(format!("Member {id} is not a member of group {group}."))
        })
    }

    pub fn session_timeout_ms(&self, member_id: &str, config: &GroupConfig) -> Option<i64> {
        Some(self.members.get(member_id)?.session_timeout_ms(config))
    }

    /// A commit may carry an earlier epoch than the member's, if the member has held each of the
    /// partitions since then (KIP-1251).
    pub fn admit_commit<'a>(
        &self,
        from: &MemberIdentity,
        mut partitions: impl Iterator<Item = &'a TopicPartition>,
        transactional: bool,
        knows_epochs: bool,
    ) -> Result<(), GroupError> {
        let anonymous = from.member_id.is_empty() && from.instance_id.is_none();
        if from.generation < 0 && (self.members.is_empty() || transactional && anonymous) {
            return Ok(());
        }
        let member = &self
            .members
            .get(&from.member_id)
            .ok_or(GroupError::UnknownMember)?
            .stored;
        if !transactional && !knows_epochs && member.classic.is_none() {
            return Err(GroupError::UnsupportedVersion);
        }
        let held_since = |partition: &TopicPartition| {
            let since = member
                .assigned
                .get(partition)
                .or(member.revoking.get(partition));
            since.is_some_and(|since| *since <= from.generation)
        };
        if from.generation == member.epoch
            || from.generation < member.epoch && partitions.all(held_since)
        {
            Ok(())
        } else if transactional {
            Err(GroupError::IllegalGeneration)
        } else {
            Err(member.wrong_epoch())
        }
    }

    pub fn admit_fetch(&self, member_id: Option<&str>, epoch: i32) -> Result<(), GroupError> {
        if member_id.is_none() && epoch < 0 {
            return Ok(());
        }
        let member = member_id.and_then(|id| self.members.get(id));
        let member = &member.ok_or(GroupError::UnknownMember)?.stored;
        if member.epoch != epoch {
            return Err(member.wrong_epoch());
        }
        Ok(())
    }

    /// Whether a member may be reading the topic. In doubt, it may.
    pub fn may_read(&self, topic: &str) -> bool {
        let resolved = self
            .resolved
            .as_ref()
            .map(|(_, topics)| topics.contains(topic));
        let mut subscriptions = self
            .members
            .values()
            .map(|member| &member.stored.subscription);
        resolved == Some(true)
            || subscriptions
                .any(|it| it.names.contains(topic) || resolved.is_none() && !it.regex.is_empty())
    }

    pub fn empty_since_ms(&self) -> Option<i64> {
        self.members.is_empty().then_some(self.state.empty_since_ms)
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn state(&self) -> &'static str {
        let settled = |member: &Member| member.stored.has_reached(self.state.assignment_epoch);
        if self.members.is_empty() {
            "Empty"
        } else if self.state.epoch != self.state.assignment_epoch {
            "Assigning"
        } else if self.members.values().all(settled) {
            "Stable"
        } else {
            "Reconciling"
        }
    }

    pub fn describe(&self, config: &GroupConfig, topics: &dyn Topics) -> ConsumerDescription {
        let describe =
            |(id, Member { stored, .. }): (&String, &Member)| ConsumerMemberDescription {
                member_id: id.clone(),
                instance_id: stored.instance_id.clone(),
                rack_id: stored.rack_id.clone(),
                client: stored.client.clone(),
                epoch: stored.epoch,
                is_classic: stored.classic.is_some(),
                subscription: stored.subscription.clone(),
                assigned: topics.name_all(stored.assigned.keys()),
                target: topics.name_all(&stored.target),
            };
        ConsumerDescription {
            state: self.state(),
            epoch: self.state.epoch,
            // With no members there is nothing left to assign.
            assignment_epoch: match self.members.is_empty() {
                true => self.state.epoch,
                false => self.state.assignment_epoch,
            },
            assignor: self.assignor(config),
            members: self.members.iter().map(describe).collect(),
        }
    }
}

impl ConsumerMember {
    fn wrong_epoch(&self) -> GroupError {
        match self.classic {
            Some(_) => GroupError::IllegalGeneration,
            None => GroupError::StaleMemberEpoch,
        }
    }
}
