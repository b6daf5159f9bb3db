//! The heartbeat, by which a member joins, stays, reports what it owns, and leaves.

use super::{AWAY_EPOCH, ConsumerGroup};
use crate::config::GroupConfig;
use crate::group::error::{GroupError, Refusal};
use crate::group::record::{Assignor, ConsumerMember};
use crate::group::request::{ConsumerHeartbeat, HeartbeatAnswer};
use crate::group::step::Step;
use crate::pattern::name_pattern;

const LEAVE_EPOCH: i32 = -1;

impl ConsumerHeartbeat {
    /// Checks what can be checked without the group. The messages are the ones Kafka sends.
    pub(in crate::group) fn validate(
        &self,
        group: &str,
        config: &GroupConfig,
    ) -> Result<(), Refusal> {
        let blank = |text: &str| text.trim().is_empty();
        let joins = self.is_joining();
        let needs_id = !self.may_lack_id || self.epoch > 0 || self.epoch == LEAVE_EPOCH;
        let faults = [
            (
                needs_id && blank(&self.member_id),
                "MemberId can't be empty.",
            ),
            (blank(group), "GroupId can't be empty."),
            (
                self.instance_id.as_deref().is_some_and(blank),
                "InstanceId can't be empty.",
            ),
            (
                self.rack_id.as_deref().is_some_and(blank),
                "RackId can't be empty.",
            ),
            (
                joins && self.rebalance_timeout_ms.is_none(),
                "RebalanceTimeoutMs must be provided in first request.",
            ),
            (
                joins && self.owned.as_ref().is_none_or(|owned| !owned.is_empty()),
                "TopicPartitions must be empty when (re-)joining.",
            ),
            (
                joins && self.topic_names.is_none() && self.topic_regex.is_none(),
                "Either SubscribedTopicNames or SubscribedTopicRegex must be non-null when (re-)joining.",
            ),
            (
                self.epoch == AWAY_EPOCH && self.instance_id.is_none(),
                "InstanceId can't be null.",
            ),
            (self.epoch < AWAY_EPOCH, "MemberEpoch is invalid."),
        ];
        if let Some((_, message)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(GroupError::InvalidRequest.because(message));
        }
        self.validate_assignor(config)?;
        self.validate_regex()
    }

    fn validate_assignor(&self, config: &GroupConfig) -> Result<(), Refusal> {
        match &self.assignor {
            Some(name) if !config.consumer_assignors.contains(name) => {
                let supported = config.consumer_assignors.join(", ");
                Err(GroupError::UnsupportedAssignor.because(format!(
                    "ServerAssignor {name} is not supported. Supported assignors: {supported}."
                )))
            }
            _ => Ok(()),
        }
    }

    fn validate_regex(&self) -> Result<(), Refusal> {
        let Some(pattern) = &self.topic_regex else {
            return Ok(());
        };
        name_pattern(pattern).map(drop).map_err(|error| {
            GroupError::InvalidRegex.because(format!(
                "SubscribedTopicRegex `{pattern}` is not a valid regular expression: {error}."
            ))
        })
    }

    pub(in crate::group) fn is_joining(&self) -> bool {
        self.epoch == 0
    }

    pub(in crate::group) fn is_leaving(&self) -> bool {
        self.epoch < 0
    }

    /// Clients send every field after an error, when they cannot be sure what they missed.
    fn is_full(&self) -> bool {
        let subscribes = self.topic_names.is_some() || self.topic_regex.is_some();
        self.rebalance_timeout_ms.is_some() && subscribes && self.owned.is_some()
    }

    /// Whether it says anything about the member itself. Most heartbeats do not.
    fn has_news_for(&self, member: &ConsumerMember) -> bool {
        self.is_joining()
            || self.rack_id.is_some()
            || self.rebalance_timeout_ms.is_some()
            || self.topic_names.is_some()
            || self.topic_regex.is_some()
            || self.assignor.is_some()
            || self.client != member.client
    }

    fn update(&self, member: &mut ConsumerMember) {
        member.client.clone_from(&self.client);
        member.classic = None;
        member.instance_id = self.instance_id.clone().or(member.instance_id.take());
        member.rack_id = self.rack_id.clone().or(member.rack_id.take());
        member.assignor = self
            .assignor
            .as_deref()
            .and_then(Assignor::named)
            .or(member.assignor);
        member.rebalance_timeout_ms = self
            .rebalance_timeout_ms
            .unwrap_or(member.rebalance_timeout_ms);
        if let Some(names) = &self.topic_names {
            member.subscription.names.clone_from(names);
        }
        if let Some(regex) = &self.topic_regex {
            member.subscription.regex.clone_from(regex);
        }
    }

    /// The epoch before the member's is let through, in case the answer that raised it was lost.
    fn check_epoch(&self, member: &ConsumerMember) -> Result<(), Refusal> {
        let owns_only_its_own = || {
            let owned = self.owned.as_ref();
            owned.is_some_and(|owned| owned.iter().all(|it| member.assigned.contains_key(it)))
        };
        let missed_answer = self.epoch < member.epoch && self.epoch == member.previous_epoch;
        if self.epoch == member.epoch || missed_answer && owns_only_its_own() {
            return Ok(());
        }
        let relation = if self.epoch > member.epoch {
            "greater"
        } else {
            "smaller"
        };
        Err(GroupError::FencedMemberEpoch.because(format!(
            "The consumer group member has a {relation} member epoch ({}) than the one known by \
             the group coordinator ({}). The member must abandon all its partitions and rejoin.",
            self.epoch, member.epoch
        )))
    }
}

impl ConsumerGroup {
    /// The request has been validated and has a member id.
    pub fn heartbeat(
        &mut self,
        request: &ConsumerHeartbeat,
        step: &mut Step,
    ) -> Result<HeartbeatAnswer, Refusal> {
        if request.is_leaving() {
            return self.leave(request, step);
        }
        let id = request.member_id.as_str();
        let seat = self.seat_of(request, step)?;
        let seated = seat.as_deref().and_then(|seat| self.members.get(seat));
        let mut wishes_changed = false;
        if seated.is_none_or(|member| request.has_news_for(&member.stored)) {
            wishes_changed = self.enrol(id, seat.as_deref(), |it| request.update(it), step)?;
        }
        self.set_sight(id, request.sight.as_ref());
        self.update_targets(wishes_changed, step);
        let changed = self.reconcile(id, request.owned.as_ref(), step);
        let member = self.members.get_mut(id).ok_or(GroupError::UnknownMember)?;
        member.keep_alive(step);
        let assignment = || member.stored.assigned.keys().copied().collect();
        Ok(HeartbeatAnswer {
            member_id: id.to_owned(),
            epoch: member.stored.epoch,
            interval_ms: step.config.consumer_heartbeat_interval_ms,
            assignment: (changed || request.is_full()).then(assignment),
        })
    }

    /// The id under which the group knows the sender, or `None` for a newcomer.
    fn seat_of(&self, request: &ConsumerHeartbeat, step: &Step) -> Result<Option<String>, Refusal> {
        let (id, instance_id) = (&request.member_id, request.instance_id.as_deref());
        if !request.is_joining() {
            request.check_epoch(&self.member(id, instance_id, step.group)?.stored)?;
            return Ok(Some(id.clone()));
        }
        let Some((instance_id, (owner, member))) =
            instance_id.and_then(|it| Some((it, self.static_member(it)?)))
        else {
            return Ok(self.members.contains_key(id).then(|| id.clone()));
        };
        // A classic member cannot say that it is away.
        let released = member.stored.epoch == AWAY_EPOCH || member.stored.classic.is_some();
        if owner != id && (!released || self.members.contains_key(id)) {
            return Err(GroupError::UnreleasedInstance.because(format!(
                "Static member {id} with instance id {instance_id} cannot join the group because \
                 the instance id is owned by {owner} member."
            )));
        }
        Ok(Some(owner.clone()))
    }

    /// Stores what a member says of itself. It inherits the partitions of `seat`, which is its
    /// own id or that of the static member it replaces. Returns whether to assign anew.
    pub(super) fn enrol(
        &mut self,
        id: &str,
        seat: Option<&str>,
        update: impl FnOnce(&mut ConsumerMember),
        step: &mut Step,
    ) -> Result<bool, Refusal> {
        let seated = seat.and_then(|seat| self.members.get_key_value(seat));
        let size_max = step.config.consumer_members_max;
        if seated.is_none() && self.members.len() >= size_max {
            return Err(
                GroupError::LimitReached("group.consumer.max.size").because(format!(
                    "The consumer group has reached its maximum capacity of {size_max} members."
                )),
            );
        }
        let before = seated
            .map(|(_, member)| member.stored.clone())
            .unwrap_or_default();
        let mut after = before.clone();
        update(&mut after);
        let held = seated
            .map(|(seat, _)| before.usage(seat))
            .unwrap_or_default();
        step.room.admit(after.usage(id).less(held))?;

        let assignor = self.assignor(step.config);
        if seat != Some(id) || before.epoch == AWAY_EPOCH {
            (after.epoch, after.previous_epoch) = (0, 0);
        }
        if let Some(replaced) = seat.filter(|seat| *seat != id) {
            self.write_member(replaced, None, step);
        }
        let resubscribed = after.subscription != before.subscription;
        self.write_member(id, Some(after), step);
        Ok(resubscribed || self.assignor(step.config) != assignor)
    }

    fn leave(
        &mut self,
        request: &ConsumerHeartbeat,
        step: &mut Step,
    ) -> Result<HeartbeatAnswer, Refusal> {
        let id = request.member_id.as_str();
        let mut member = self
            .member(id, request.instance_id.as_deref(), step.group)?
            .stored
            .clone();
        if request.epoch == AWAY_EPOCH {
            member.epoch = AWAY_EPOCH;
            member.revoking.clear();
            member.assigned.values_mut().for_each(|since| *since = 0);
            self.write_member(id, Some(member), step);
            if let Some(member) = self.members.get_mut(id) {
                member.rebalance_deadline = None;
                member.keep_alive(step);
            }
        } else {
            self.remove(id, "it left", step);
        }
        Ok(HeartbeatAnswer {
            member_id: id.to_owned(),
            epoch: request.epoch,
            interval_ms: 0,
            assignment: None,
        })
    }
}
