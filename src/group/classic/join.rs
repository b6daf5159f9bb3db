//! Who may join a classic group, and whether their joining needs a rebalance.

use std::sync::Arc;

use super::{ClassicGroup, Member, Phase};
use crate::group::consumer_protocol;
use crate::group::error::GroupError;
use crate::group::record::{ClassicMember, Protocol};
use crate::group::request::{Join, Joined};
use crate::group::step::{Answer, NAME_BYTES_MAX, Step, Usage, at_once, park};

/// Clients offer a handful. Choosing among them takes time in the square of their number.
const PROTOCOLS_MAX: usize = 64;

impl Join {
    pub(in crate::group) fn offers_protocols(&self) -> bool {
        (1..=NAME_BYTES_MAX).contains(&self.protocol_type.len())
            && (1..=PROTOCOLS_MAX).contains(&self.protocols.len())
    }

    fn to_member(&self) -> ClassicMember {
        ClassicMember {
            instance_id: self.instance_id.clone(),
            client: self.client.clone(),
            session_timeout_ms: self.session_timeout_ms,
            rebalance_timeout_ms: self.rebalance_timeout_ms,
            protocols: self.protocols.clone(),
            assignment: Arc::default(),
        }
    }
}

impl ClassicGroup {
    pub fn join(&mut self, join: Join, step: &mut Step) -> Result<Answer<Joined>, GroupError> {
        let instance_id = join.instance_id.as_deref();
        let predecessor = instance_id
            .and_then(|it| self.static_member(it))
            .map(str::to_owned);
        self.check_room(&join, predecessor.as_deref(), step)?;
        if !self.shares_protocol(&join) {
            return Err(GroupError::InconsistentProtocol);
        }
        if !join.member_id.is_empty() {
            return match instance_id.is_none() && self.invited.remove(&join.member_id).is_some() {
                true => Ok(self.add(join.member_id.clone(), &join, step)),
                false => self.rejoin(join, step),
            };
        }
        let id = join.client.new_member_id(instance_id);
        if let Some(predecessor) = predecessor {
            return self.take_over(&predecessor, id, join, step);
        }
        if join.takes_id_first && instance_id.is_none() {
            self.invited
                .insert(id.clone(), step.now.after(join.session_timeout_ms));
            return Err(GroupError::MemberIdRequired(id));
        }
        Ok(self.add(id, &join, step))
    }

    fn check_room(
        &self,
        join: &Join,
        predecessor: Option<&str>,
        step: &Step,
    ) -> Result<(), GroupError> {
        let id = predecessor.unwrap_or(&join.member_id);
        let held = match self.members.get(id) {
            Some(member) => member.stored.usage(id),
            None if self.contenders() >= step.config.members_max => {
                return Err(GroupError::LimitReached("group.max.size"));
            }
            None if self.invited.contains_key(id) => Usage::member(id.len()),
            None => Usage::default(),
        };
        step.room.admit(join.to_member().usage(id).less(held))
    }

    /// Members that hold a place. While joins are collected, places go to those who come first.
    fn contenders(&self) -> usize {
        let holds_place = |member: &&Member| !self.is_joining() || member.joining.is_some();
        self.members.values().filter(holds_place).count()
    }

    fn shares_protocol(&self, join: &Join) -> bool {
        let mut offered = join.protocols.iter();
        join.offers_protocols()
            && (self.members.is_empty()
                || join.protocol_type == self.protocol_type
                    && offered.any(|protocol| self.all_offer(&protocol.name)))
    }

    pub(super) fn all_offer(&self, name: &str) -> bool {
        let offers = |member: &Member| Protocol::find(&member.stored.protocols, name).is_some();
        self.members.values().all(offers)
    }

    fn add(&mut self, id: String, join: &Join, step: &mut Step) -> Answer<Joined> {
        if self.members.is_empty() {
            self.protocol_type.clone_from(&join.protocol_type);
            self.leader.clone_from(&id);
        }
        let mut member = Member::new(join.to_member());
        let answer = park(&mut member.joining);
        self.insert(id, member);
        if let Phase::Gathering { deadline, latest } = &mut self.phase {
            *deadline = step
                .now
                .after(step.config.initial_rebalance_delay_ms)
                .min(*latest);
        }
        self.rebalance("a member joined", step);
        answer
    }

    fn rejoin(&mut self, join: Join, step: &mut Step) -> Result<Answer<Joined>, GroupError> {
        // A follower that asks again with nothing new has only missed the answer. The leader
        // asks again when it has seen the topics change.
        let answer_stands = match self.phase {
            Phase::Completing => true,
            Phase::Stable => self.leader != join.member_id,
            Phase::Empty | Phase::Gathering { .. } | Phase::Preparing { .. } => false,
        };
        let member = self.member(&join.member_id, join.instance_id.as_deref())?;
        if answer_stands && member.stored.protocols == join.protocols {
            member.keep_alive(step.now);
            return Ok(at_once(self.joined(&join.member_id)));
        }
        member.stored.protocols = join.protocols;
        member.stored.session_timeout_ms = join.session_timeout_ms;
        member.stored.rebalance_timeout_ms = join.rebalance_timeout_ms;
        let answer = park(&mut member.joining);
        self.rebalance("a member rejoined", step);
        Ok(answer)
    }

    /// A static member that has restarted takes its old place under a new id.
    fn take_over(
        &mut self,
        old_id: &str,
        id: String,
        join: Join,
        step: &mut Step,
    ) -> Result<Answer<Joined>, GroupError> {
        let old = self.remove(old_id, &GroupError::FencedInstance);
        let old = old.ok_or(GroupError::UnknownMember)?;
        let mut member = Member::new(join.to_member());
        member.stored.assignment = Arc::clone(&old.assignment);
        member.keep_alive(step.now);
        let same_topics = self.has_same_topics(&old, &member.stored);
        self.insert(id.clone(), member);
        if self.leader == old_id {
            self.leader.clone_from(&id);
        }
        if self.phase != Phase::Stable || self.elect_protocol() != self.protocol || !same_topics {
            let answer = park(&mut self.member(&id, None)?.joining);
            self.rebalance("a static member came back", step);
            return Ok(answer);
        }
        self.save(step);
        let mut joined = self.joined(&id);
        if self.leader == id && join.can_skip_assignment {
            joined.skip_assignment = true;
        } else if self.leader == id {
            // Were it told that it leads, it would make an assignment that nobody will collect.
            old_id.clone_into(&mut joined.leader);
            joined.members.clear();
        }
        Ok(at_once(joined))
    }

    /// A consumer that comes back with other topics cannot use its old assignment.
    fn has_same_topics(&self, old: &ClassicMember, new: &ClassicMember) -> bool {
        let topics = |member: &ClassicMember| {
            consumer_protocol::subscribed_topics(&member.metadata(&self.protocol))
        };
        self.subscribed.is_none() || topics(old) == topics(new)
    }
}
