//! The two barriers of a classic rebalance: everyone joins, then everyone syncs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::{ClassicGroup, Member, Phase};
use crate::group::error::GroupError;
use crate::group::request::{Joined, JoinedMember, SyncRequest, Synced};
use crate::group::step::{Answer, Step, Usage, at_once, park, reply};

impl ClassicGroup {
    /// Starts collecting joins, unless that is under way, and goes on if they are all in.
    pub fn rebalance(&mut self, reason: &str, step: &mut Step) {
        if !self.is_joining() {
            tracing::debug!(group = ?step.group, "rebalancing because {reason}");
            for member in self.members.values_mut() {
                member.sync_deadline = None;
                if member.syncing.is_some() {
                    member.keep_alive(step.now);
                }
                reply(&mut member.syncing, Err(GroupError::RebalanceInProgress));
            }
            let latest = step.now.after(self.rebalance_timeout_ms());
            self.phase = if self.is_empty() {
                let deadline = step
                    .now
                    .after(step.config.initial_rebalance_delay_ms)
                    .min(latest);
                Phase::Gathering { deadline, latest }
            } else {
                Phase::Preparing { deadline: latest }
            };
        }
        self.finish_joining_if_ready(step);
    }

    pub(super) fn finish_joining_if_ready(&mut self, step: &mut Step) {
        let ready = match self.phase {
            Phase::Gathering { deadline, .. } => deadline <= step.now.liveness_ms,
            Phase::Preparing { .. } => {
                self.invited.is_empty() && self.members.values().all(|it| it.joining.is_some())
            }
            Phase::Empty | Phase::Completing | Phase::Stable => false,
        };
        if ready {
            self.finish_joining(step);
        }
    }

    /// Starts the next generation with those who have joined. A static member that has not
    /// keeps its place until its session ends.
    pub(super) fn finish_joining(&mut self, step: &mut Step) {
        self.remove_where(|it| it.joining.is_none() && it.stored.instance_id.is_none());
        if self.members.is_empty() {
            return self.become_empty(step);
        }
        let deadline = step.now.after(self.rebalance_timeout_ms().max(1));
        let Some(leader) = self.elect_leader() else {
            self.phase = Phase::Preparing { deadline };
            return;
        };
        self.leader = leader;
        self.protocol = self.elect_protocol();
        self.start_generation(Phase::Completing);
        let answers: Vec<_> = self.members.keys().map(|id| self.joined(id)).collect();
        for (member, joined) in self.members.values_mut().zip(answers) {
            if member.joining.is_some() {
                member.keep_alive(step.now);
                member.sync_deadline = Some(deadline);
            }
            reply(&mut member.joining, Ok(joined));
        }
    }

    fn become_empty(&mut self, step: &mut Step) {
        self.leader.clear();
        self.protocol.clear();
        self.empty_since_ms = step.now.wall_ms;
        self.start_generation(Phase::Empty);
        self.save(step);
        tracing::info!(group = ?step.group, generation = self.generation, "group is empty");
    }

    fn start_generation(&mut self, phase: Phase) {
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.phase = phase;
        self.read_subscriptions();
    }

    fn rebalance_timeout_ms(&self) -> i32 {
        let timeouts = self
            .members
            .values()
            .map(|it| it.stored.rebalance_timeout_ms);
        timeouts.max().unwrap_or(0)
    }

    /// The last leader if it has joined, or else anyone who has.
    fn elect_leader(&self) -> Option<String> {
        let last = self.members.get_key_value(&self.leader);
        let mut candidates = last.into_iter().chain(&self.members);
        let (id, _) = candidates.find(|(_, member)| member.joining.is_some())?;
        Some(id.clone())
    }

    /// Each member votes for its favourite among the protocols that all offer.
    pub(super) fn elect_protocol(&self) -> String {
        let offered = self
            .members
            .values()
            .take(1)
            .flat_map(|it| &it.stored.protocols);
        let common = offered
            .map(|it| it.name.as_str())
            .filter(|name| self.all_offer(name));
        let mut votes: BTreeMap<&str, usize> = common.map(|name| (name, 0)).collect();
        for member in self.members.values() {
            let mut names = member.stored.protocols.iter().map(|it| it.name.as_str());
            if let Some(favourite) = names.find(|name| votes.contains_key(name)) {
                *votes.entry(favourite).or_default() += 1;
            }
        }
        let winner = votes.into_iter().min_by_key(|&(_, count)| Reverse(count));
        winner.map_or_else(String::new, |(name, _)| name.to_owned())
    }

    pub(super) fn joined(&self, id: &str) -> Joined {
        let listed = |(id, member): (&String, &Member)| JoinedMember {
            member_id: id.clone(),
            instance_id: member.stored.instance_id.clone(),
            metadata: member.stored.metadata(&self.protocol),
        };
        Joined {
            member_id: id.to_owned(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            skip_assignment: false,
            members: match id == self.leader {
                true => self.members.iter().map(listed).collect(),
                false => Vec::new(),
            },
        }
    }

    pub fn sync(
        &mut self,
        sync: SyncRequest,
        step: &mut Step,
    ) -> Result<Answer<Synced>, GroupError> {
        self.current_member(&sync.member)?;
        if sync.contradicts(&self.protocol_type, &self.protocol) {
            return Err(GroupError::InconsistentProtocol);
        }
        if self.is_joining() {
            return Err(GroupError::RebalanceInProgress);
        }
        let stable = self.phase == Phase::Stable;
        let assigns = !stable && sync.member.member_id == self.leader;
        if assigns {
            let new = sync
                .assignments
                .iter()
                .map(|(_, bytes)| Usage::bytes(bytes.len()));
            let old = self
                .members
                .values()
                .map(|it| Usage::bytes(it.stored.assignment.len()));
            step.room.admit(new.sum::<Usage>().less(old.sum()))?;
        }
        let member = self.current_member(&sync.member)?;
        member.sync_deadline = None;
        member.keep_alive(step.now);
        if stable {
            let assignment = Arc::clone(&member.stored.assignment);
            return Ok(at_once(self.synced(assignment)));
        }
        let answer = park(&mut member.syncing);
        if assigns {
            self.hand_out(sync.assignments.into_iter().collect(), step);
        }
        Ok(answer)
    }

    fn hand_out(&mut self, mut assignments: BTreeMap<String, Arc<[u8]>>, step: &mut Step) {
        let common = self.synced(Arc::default());
        for (id, member) in &mut self.members {
            let assignment = assignments.remove(id).unwrap_or_default();
            member.stored.assignment = Arc::clone(&assignment);
            if member.syncing.is_some() {
                member.keep_alive(step.now);
            }
            reply(
                &mut member.syncing,
                Ok(Synced {
                    assignment,
                    ..common.clone()
                }),
            );
        }
        self.phase = Phase::Stable;
        self.save(step);
        tracing::info!(
            group = ?step.group,
            generation = self.generation,
            members = self.members.len(),
            "group is stable"
        );
    }

    fn synced(&self, assignment: Arc<[u8]>) -> Synced {
        Synced {
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone(),
            assignment,
        }
    }
}
