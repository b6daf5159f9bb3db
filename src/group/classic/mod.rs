//! The classic rebalance protocol: all members join, one of them assigns, all collect their share.
//!
//! ```text
//! Empty -> Preparing -> Completing -> Stable
//!   ^         |  ^__________|___________|      a member comes, goes or changes
//!   |_________|                                nobody is left
//! ```
//!
//! What members send is opaque here, so eager and cooperative consumers and Connect's workers all
//! take the same path. The group is saved when it becomes stable or empty. A restart in between
//! brings back the generation before, and the members rejoin.

mod join;
mod rebalance;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::consumer_protocol;
use super::error::GroupError;
use super::record::{ClassicMember, ClassicState, Item, Protocol, Value};
use super::request::{Joined, Leaver, MemberIdentity, Synced};
use super::step::{Now, Reply, Step, Usage, reply};
use super::view::{ClassicDescription, ClassicMemberDescription};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Empty,
    /// The first rebalance of an empty group, which waits a little for more members to arrive.
    Gathering {
        deadline: i64,
        latest: i64,
    },
    /// Waiting for every member to join again.
    Preparing {
        deadline: i64,
    },
    /// Waiting for the leader's assignment.
    Completing,
    Stable,
}

#[derive(Debug, Default)]
pub struct ClassicGroup {
    phase: Phase,
    generation: i32,
    protocol_type: String,
    protocol: String,
    leader: String,
    empty_since_ms: i64,
    members: BTreeMap<String, Member>,
    /// The member id that each instance id has now.
    instances: HashMap<String, String>,
    /// Ids that were handed out and not yet joined with, and when each lapses.
    invited: BTreeMap<String, i64>,
    /// The topics of this generation, if its members are consumers whose bytes we can read.
    subscribed: Option<BTreeSet<String>>,
}

#[derive(Debug)]
struct Member {
    stored: ClassicMember,
    session_deadline: i64,
    /// Set from the end of the joining until the member asks for its assignment.
    sync_deadline: Option<i64>,
    joining: Option<Reply<Joined>>,
    syncing: Option<Reply<Synced>>,
}

impl Member {
    fn new(stored: ClassicMember) -> Self {
        Self {
            stored,
            session_deadline: i64::MAX,
            sync_deadline: None,
            joining: None,
            syncing: None,
        }
    }

    fn keep_alive(&mut self, now: Now) {
        self.session_deadline = now.after(self.stored.session_timeout_ms);
    }

    /// A member that waits for the group cannot send heartbeats, and is not expected to.
    fn deadline(&self) -> Option<i64> {
        let waiting = self.joining.is_some() || self.syncing.is_some();
        let sync_deadline = self.sync_deadline.unwrap_or(i64::MAX);
        (!waiting).then(|| self.session_deadline.min(sync_deadline))
    }

    fn dismiss(&mut self, error: &GroupError) {
        reply(&mut self.joining, Err(error.clone()));
        reply(&mut self.syncing, Err(error.clone()));
    }
}

impl Protocol {
    pub(super) fn find<'a>(protocols: &'a [Self], name: &str) -> Option<&'a Self> {
        protocols.iter().find(|protocol| protocol.name == name)
    }

    pub(super) fn bytes(protocols: &[Self]) -> usize {
        let bytes = |it: &Self| Usage::STRING_BYTES + it.name.len() + it.metadata.len();
        protocols.iter().map(bytes).sum()
    }
}

impl ClassicMember {
    fn metadata(&self, protocol: &str) -> Arc<[u8]> {
        Protocol::find(&self.protocols, protocol)
            .map_or_else(Arc::default, |it| it.metadata.clone())
    }

    fn usage(&self, id: &str) -> Usage {
        let names = id.len() + self.instance_id.as_ref().map_or(0, String::len);
        let payload = Protocol::bytes(&self.protocols) + self.assignment.len();
        Usage::member(names + self.client.bytes() + payload)
    }
}

impl ClassicGroup {
    /// Sessions do not run until [`Self::resume`].
    pub fn restore(state: ClassicState) -> Self {
        let mut group = Self {
            generation: state.generation,
            protocol_type: state.protocol_type,
            protocol: state.protocol,
            leader: state.leader,
            empty_since_ms: state.empty_since_ms,

            ..Self::default()
        };
        for (id, member) in state.members {
            group.insert(id, Member::new(member));
            group.phase = Phase::Stable;
        }
        group.read_subscriptions();
        group
    }

    /// Gives every member a whole session to find the broker again.
    pub fn resume(&mut self, now: Now) {
        for member in self.members.values_mut() {
            member.keep_alive(now);
        }
    }

    pub fn snapshot(&self) -> ClassicState {
        let stored = |(id, member): (&String, &Member)| (id.clone(), member.stored.clone());
        ClassicState {
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            empty_since_ms: self.empty_since_ms,
            members: self.members.iter().map(stored).collect(),
        }
    }

    pub fn save(&self, step: &mut Step) {
        step.save(Item::Group, Some(Value::Classic(self.snapshot())));
    }

    /// Saves that the group is now a classic one, before it has a generation to save.
    pub fn save_as_empty(&self, step: &mut Step) {
        let state = ClassicState {
            protocol_type: self.protocol_type.clone(),
            empty_since_ms: step.now.wall_ms,
            ..ClassicState::default()
        };
        step.save(Item::Group, Some(Value::Classic(state)));
    }

    pub fn heartbeat(&mut self, from: &MemberIdentity, now: Now) -> Result<(), GroupError> {
        self.current_member(from)?.keep_alive(now);
        if self.is_joining() {
            return Err(GroupError::RebalanceInProgress);
        }
        Ok(())
    }

    pub fn session_timeout_ms(&self, member_id: &str) -> Option<i64> {
        Some(
            self.members
                .get(member_id)?
                .stored
                .session_timeout_ms
                .into(),
        )
    }

    /// Members may commit while the group gathers, since that is when they give up partitions.
    pub fn admit_commit(
        &mut self,
        from: &MemberIdentity,
        transactional: bool,
        now: Now,
    ) -> Result<(), GroupError> {
        if from.generation < 0 && self.is_empty() {
            return Ok(());
        }
        // Producers from before KIP-447 do not say which member they work for.
        let anonymous = from.member_id.is_empty() && from.instance_id.is_none();
        if transactional && anonymous && from.generation < 0 {
            return Ok(());
        }
        let completing = self.phase == Phase::Completing;
        let member = self.current_member(from)?;
        match (transactional, completing) {
            (true, _) => {}
            (false, true) => return Err(GroupError::RebalanceInProgress),
            (false, false) => member.keep_alive(now),
        }
        Ok(())
    }

    pub fn leave(&mut self, leavers: &[Leaver], step: &mut Step) -> Vec<Result<(), GroupError>> {
        let before = self.members.len();
        let results = leavers.iter().map(|it| self.remove_leaver(it)).collect();
        if self.members.len() < before {
            self.rebalance("a member left", step);
        } else {
            self.finish_joining_if_ready(step);
        }
        results
    }

    fn remove_leaver(&mut self, leaver: &Leaver) -> Result<(), GroupError> {
        if self.invited.remove(&leaver.member_id).is_some() {
            return Ok(());
        }
        let instance_id = leaver.instance_id.as_deref();
        let id = match instance_id.and_then(|instance| self.static_member(instance)) {
            Some(id) if leaver.member_id.is_empty() => id.to_owned(),
            _ => leaver.member_id.clone(),
        };
        self.member(&id, instance_id)?;
        self.remove(&id, &GroupError::UnknownMember);
        Ok(())
    }

    /// Acts on every deadline that has passed.
    pub fn expire(&mut self, step: &mut Step) {
        let now = step.now.liveness_ms;
        self.invited.retain(|_, deadline| *deadline > now);
        if self.remove_where(|member| member.deadline().is_some_and(|at| at <= now)) {
            self.rebalance("a member timed out", step);
        }
        if self.join_deadline().is_some_and(|at| at <= now) {
            self.finish_joining(step);
        } else {
            self.finish_joining_if_ready(step);
        }
    }

    pub fn next_deadline(&self) -> Option<i64> {
        let members = self.members.values().filter_map(Member::deadline);
        let invited = self.invited.values().copied();
        members.chain(invited).chain(self.join_deadline()).min()
    }

    fn join_deadline(&self) -> Option<i64> {
        match self.phase {
            Phase::Gathering { deadline, .. } | Phase::Preparing { deadline } => Some(deadline),
            Phase::Empty | Phase::Completing | Phase::Stable => None,
        }
    }

    fn is_joining(&self) -> bool {
        self.join_deadline().is_some()
    }

    fn insert(&mut self, id: String, member: Member) {
        if let Some(instance_id) = &member.stored.instance_id {
            self.instances.insert(instance_id.clone(), id.clone());
        }
        self.members.insert(id, member);
    }

    /// If the member is parked, it is answered with `error`.
    fn remove(&mut self, id: &str, error: &GroupError) -> Option<ClassicMember> {
        let mut member = self.members.remove(id)?;
        if let Some(instance_id) = &member.stored.instance_id {
            self.instances.remove(instance_id);
        }
        member.dismiss(error);
        Some(member.stored)
    }

    /// Returns whether anyone was removed.
    fn remove_where(&mut self, goes: impl Fn(&Member) -> bool) -> bool {
        let going = self.members.iter().filter(|(_, member)| goes(member));
        let going: Vec<_> = going.map(|(id, _)| id.clone()).collect();
        for id in &going {
            self.remove(id, &GroupError::UnknownMember);
        }
        !going.is_empty()
    }

    /// Sends every parked member back to join again.
    pub fn dismiss_parked(&mut self) {
        for member in self.members.values_mut() {
            member.dismiss(&GroupError::RebalanceInProgress);
        }
    }

    fn static_member(&self, instance_id: &str) -> Option<&str> {
        self.instances.get(instance_id).map(String::as_str)
    }

    fn member(&mut self, id: &str, instance_id: Option<&str>) -> Result<&mut Member, GroupError> {
        match instance_id.map(|claimed| self.static_member(claimed)) {
            Some(None) => Err(GroupError::UnknownMember),
            Some(Some(owner)) if owner != id => Err(GroupError::FencedInstance),
            _ => self.members.get_mut(id).ok_or(GroupError::UnknownMember),
        }
    }

    fn current_member(&mut self, from: &MemberIdentity) -> Result<&mut Member, GroupError> {
        let generation = self.generation;
        let member = self.member(&from.member_id, from.instance_id.as_deref())?;
        if from.generation != generation {
            return Err(GroupError::IllegalGeneration);
        }
        Ok(member)
    }

    fn read_subscriptions(&mut self) {
        let add = |mut all: BTreeSet<String>, member: &Member| {
            all.extend(consumer_protocol::subscribed_topics(
                &member.stored.metadata(&self.protocol),
            )?);
            Some(all)
        };
        self.subscribed = if self.protocol_type == consumer_protocol::PROTOCOL_TYPE {
            self.members.values().try_fold(BTreeSet::new(), add)
        } else {
            None
        };
    }

    /// Whether a member may be reading the topic. In doubt, it may.
    pub fn may_read(&self, topic: &str) -> bool {
        match (&self.subscribed, self.phase) {
            (_, Phase::Empty) => false,
            (Some(topics), Phase::Stable | Phase::Completing) => topics.contains(topic),
            _ => true,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    pub fn empty_since_ms(&self) -> Option<i64> {
        self.is_empty().then_some(self.empty_since_ms)
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn usage(&self) -> Usage {
        let members = self.members.iter().map(|(id, it)| it.stored.usage(id));
        let invited = self.invited.keys().map(|id| Usage::member(id.len()));
        let topics = self.subscribed.iter().flatten();
        let topics = topics.map(|name| Usage::bytes(Usage::STRING_BYTES + name.len()));
        members.chain(invited).chain(topics).sum::<Usage>() + Usage::bytes(self.protocol_type.len())
    }

    pub fn state(&self) -> &'static str {
        match self.phase {
            Phase::Empty => "Empty",
            Phase::Gathering { .. } | Phase::Preparing { .. } => "PreparingRebalance",
            Phase::Completing => "CompletingRebalance",
            Phase::Stable => "Stable",
        }
    }

    pub fn describe(&self) -> ClassicDescription {
        let stable = self.phase == Phase::Stable;
        let describe = |(id, member): (&String, &Member)| ClassicMemberDescription {
            member_id: id.clone(),
            instance_id: member.stored.instance_id.clone(),
            client: member.stored.client.clone(),
            metadata: match stable {
                true => member.stored.metadata(&self.protocol),
                false => Arc::default(),
            },
            assignment: member.stored.assignment.clone(),
        };
        ClassicDescription {
            state: self.state(),
            protocol_type: self.protocol_type.clone(),
            protocol: if stable { &self.protocol } else { "" }.to_owned(),
            members: self.members.iter().map(describe).collect(),
        }
    }
}
