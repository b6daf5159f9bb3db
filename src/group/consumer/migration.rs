//! Changing a group's protocol while it runs, by restarting its consumers one at a time.
//!
//! The first member of the consumer protocol turns a classic group into a consumer group. The
//! classic members that remain are served here: a join stands for a heartbeat that reports what
//! they own, a sync fetches their assignment, and "rebalance in progress" sends them round again.
//! When only classic members are left, the group turns back.

use std::collections::BTreeMap;

use super::{ConsumerGroup, Member};
use crate::group::consumer_protocol;
use crate::group::error::{GroupError, Refusal};
use crate::group::record::{
    ClassicMember, ClassicSession, ClassicState, ConsumerMember, Item, Protocol, Subscription,
};
use crate::group::request::{Join, Joined, Leaver, MemberIdentity, SyncRequest, Synced};
use crate::group::step::{Step, Topics};

impl ClassicSession {
    /// The protocol that the member is told the group has chosen.
    fn favourite(&self) -> Result<&Protocol, GroupError> {
        self.protocols
            .first()
            .ok_or(GroupError::InconsistentProtocol)
    }
}

fn upgraded(member: ClassicMember, epoch: i32, topics: &dyn Topics) -> Option<ConsumerMember> {
    let subscription =
        consumer_protocol::subscription(&member.protocols.first()?.metadata, topics)?;
    let target = consumer_protocol::assignment(&member.assignment, topics)?;
    // A cooperative member may still hold what it owned when it joined and was not given again.
    let revoking = subscription.owned.difference(&target);
    let revoking = revoking.map(|partition| (*partition, epoch)).collect();
    Some(ConsumerMember {
        instance_id: member.instance_id,
        rack_id: subscription.rack_id,
        client: member.client,
        rebalance_timeout_ms: member.rebalance_timeout_ms,
        subscription: Subscription {
            names: subscription.topics,
            regex: String::new(),
        },
        classic: Some(ClassicSession {
            session_timeout_ms: member.session_timeout_ms,
            protocols: member.protocols,
        }),
        epoch,
        previous_epoch: epoch,
        assigned: target.iter().map(|partition| (*partition, epoch)).collect(),
        target,
        revoking,
        ..ConsumerMember::default()
    })
}

fn downgraded(member: &ConsumerMember, topics: &dyn Topics) -> Option<ClassicMember> {
    let classic = member.classic.as_ref()?;
    let metadata = &classic.protocols.first()?.metadata;
    Some(ClassicMember {
        instance_id: member.instance_id.clone(),
        client: member.client.clone(),
        session_timeout_ms: classic.session_timeout_ms,
        rebalance_timeout_ms: member.rebalance_timeout_ms,
        protocols: classic.protocols.clone(),
        assignment: consumer_protocol::encode_assignment(member.assigned.keys(), metadata, topics),
    })
}

impl ConsumerGroup {
    /// A group in which the classic group's members have what they had.
    pub fn upgrade(classic: ClassicState, step: &Step) -> Result<Self, Refusal> {
        let refuse = |reason: &str| {
            GroupError::GroupNotFound.because(format!(
                "Cannot upgrade classic group {} to consumer group because {reason}.",
                step.group
            ))
        };
        let mut group = Self::default();
        if classic.members.is_empty() {
            return Ok(group);
        }
        if classic.protocol_type != consumer_protocol::PROTOCOL_TYPE {
            return Err(refuse(
                "the group does not use the consumer embedded protocol",
            ));
        }
        let epoch = classic.generation.max(1);
        (group.state.epoch, group.state.assignment_epoch) = (epoch, epoch);
        for (id, member) in classic.members {
            let member = upgraded(member, epoch, step.topics).ok_or_else(|| {
                refuse("its members' metadata is malformed or comes from a custom assignor")
            })?;
            group.set_member(&id, Some(member));
        }
        group.resume(step);
        Ok(group)
    }

    /// If only classic members are left, erases them here and returns their classic group.
    pub fn downgrade(&self, step: &mut Step) -> Option<ClassicState> {
        let leader = self.members.keys().next()?.clone();
        if self
            .members
            .values()
            .any(|member| member.stored.classic.is_none())
        {
            return None;
        }
        let members = self.members.iter();
        let members =
            members.map(|(id, it)| Some((id.clone(), downgraded(&it.stored, step.topics)?)));
        let members: BTreeMap<_, _> = members.collect::<Option<_>>()?;
        let mut offered = members.get(&leader)?.protocols.iter();
        let protocol = offered
            .find(|it| self.all_classic_offer(&it.name))?
            .name
            .clone();
        for id in members.keys() {
            step.save(Item::Member(id.clone()), None);
        }
        Some(ClassicState {
            generation: self.state.assignment_epoch,
            protocol_type: consumer_protocol::PROTOCOL_TYPE.to_owned(),
            protocol,
            leader,
            empty_since_ms: 0,
            members,
        })
    }

    fn all_classic_offer(&self, name: &str) -> bool {
        let mut sessions = self
            .members
            .values()
            .filter_map(|it| it.stored.classic.as_ref());
        sessions.all(|classic| Protocol::find(&classic.protocols, name).is_some())
    }

    pub fn classic_join(&mut self, join: Join, step: &mut Step) -> Result<Joined, GroupError> {
        let fits = join.offers_protocols()
            && join.protocol_type == consumer_protocol::PROTOCOL_TYPE
            && join
                .protocols
                .iter()
                .any(|it| self.all_classic_offer(&it.name));
        let favourite = join.protocols.first().filter(|_| fits);
        let favourite = favourite.ok_or(GroupError::InconsistentProtocol)?;
        let subscription = consumer_protocol::subscription(&favourite.metadata, step.topics)
            .ok_or(GroupError::InconsistentProtocol)?;
        let (id, seat) = self.classic_seat(&join, step)?;
        let update = |member: &mut ConsumerMember| {
            member.instance_id.clone_from(&join.instance_id);
            member.rack_id = subscription.rack_id;
            member.client.clone_from(&join.client);
            member.rebalance_timeout_ms = join.rebalance_timeout_ms;
            member.subscription.names = subscription.topics;
            member.subscription.regex.clear();
            member.assignor = None;
            member.classic = Some(ClassicSession {
                session_timeout_ms: join.session_timeout_ms,
                protocols: join.protocols.clone(),
            });
        };
        let wishes_changed = self.enrol(&id, seat.as_deref(), update, step)?;
        self.set_sight(&id, join.sight.as_ref());
        self.update_targets(wishes_changed, step);
        self.reconcile(&id, Some(&subscription.owned), step);
        let member = self.members.get_mut(&id).ok_or(GroupError::UnknownMember)?;
        member.keep_alive(step);
        // It now has one rebalance timeout in which to sync.
        member.rebalance_deadline = Some(step.now.after(join.rebalance_timeout_ms));
        Ok(Joined {
            member_id: id,
            generation: member.stored.epoch,
            protocol_type: consumer_protocol::PROTOCOL_TYPE.to_owned(),
            protocol: favourite.name.clone(),
            ..Joined::default()
        })
    }

    /// The id that a joining classic member will have, and the one that it has had, if any.
    fn classic_seat(
        &self,
        join: &Join,
        step: &Step,
    ) -> Result<(String, Option<String>), GroupError> {
        let instance_id = join.instance_id.as_deref();
        if !join.member_id.is_empty() {
            if instance_id.is_some() {
                self.member(&join.member_id, instance_id, step.group)?;
            }
            let id = &join.member_id;
            return Ok((
                id.clone(),
                self.members.contains_key(id).then(|| id.clone()),
            ));
        }
        let id = join.client.new_member_id(instance_id);
        if join.takes_id_first && instance_id.is_none() {
            return Err(GroupError::MemberIdRequired(id));
        }
        let predecessor = instance_id.and_then(|it| self.static_member(it));
        Ok((id, predecessor.map(|(id, _)| id.clone())))
    }

    fn classic_member(
        &mut self,
        from: &MemberIdentity,
        step: &Step,
    ) -> Result<&mut Member, GroupError> {
        self.member(&from.member_id, from.instance_id.as_deref(), step.group)?;
        let member = self.members.get_mut(&from.member_id);
        let member = member.filter(|member| member.stored.classic.is_some());
        let member = member.ok_or(GroupError::UnknownMember)?;
        if member.stored.epoch != from.generation {
            return Err(GroupError::IllegalGeneration);
        }
        member.keep_alive(step);
        Ok(member)
    }

    pub fn classic_sync(&mut self, sync: &SyncRequest, step: &Step) -> Result<Synced, GroupError> {
        let assignment_epoch = self.state.assignment_epoch;
        let member = self.classic_member(&sync.member, step)?;
        let stored = &member.stored;
        let protocol = stored
            .classic
            .as_ref()
            .ok_or(GroupError::UnknownMember)?
            .favourite()?;
        if sync.contradicts(consumer_protocol::PROTOCOL_TYPE, &protocol.name) {
            return Err(GroupError::InconsistentProtocol);
        }
        // One that has partitions to give up learns which from this answer, so it must get it.
        if stored.epoch != assignment_epoch && stored.revoking.is_empty() {
            return Err(GroupError::RebalanceInProgress);
        }
        member.rebalance_deadline = None;
        Ok(Synced {
            protocol_type: consumer_protocol::PROTOCOL_TYPE.to_owned(),
            protocol: protocol.name.clone(),
            assignment: consumer_protocol::encode_assignment(
                stored.assigned.keys(),
                &protocol.metadata,
                step.topics,
            ),
        })
    }

    pub fn classic_heartbeat(
        &mut self,
        from: &MemberIdentity,
        step: &Step,
    ) -> Result<(), GroupError> {
        // After a start, only a join tells which topics the member may see.
        let is_known =
            self.classic_member(from, step)?.sight.is_some() || !step.config.hides_topics;
        let member = &self.member(&from.member_id, None, step.group)?.stored;
        // Its new partitions are worth a round only once all of them have been released.
        let mut awaited = member
            .target
            .iter()
            .filter(|it| !member.assigned.contains_key(it));
        let can_take_more =
            member.assigned.len() < member.target.len() && awaited.all(|it| self.is_free(it));
        let is_current = member.epoch == self.state.epoch && member.revoking.is_empty();
        if is_known && is_current && !can_take_more {
            return Ok(());
        }
        self.classic_member(from, step)?.expect_progress(step);
        Err(GroupError::RebalanceInProgress)
    }

    /// An operator can remove members of either protocol this way.
    pub fn classic_leave(
        &mut self,
        leavers: &[Leaver],
        step: &mut Step,
    ) -> Vec<Result<(), GroupError>> {
        let leave = |leaver: &Leaver| {
            let instance_id = leaver.instance_id.as_deref();
            let id = match instance_id.and_then(|it| self.static_member(it)) {
                Some((id, _)) if leaver.member_id.is_empty() => id.clone(),
                _ => leaver.member_id.clone(),
            };
            self.member(&id, instance_id, step.group)?;
            self.remove(&id, "it left", step);
            Ok(())
        };
        leavers.iter().map(leave).collect()
    }
}
