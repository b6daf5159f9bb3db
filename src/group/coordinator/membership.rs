//! Takes each member's request to its group, making the group or changing its protocol on the way.

use uuid::Uuid;

use super::Coordinator;
use super::group::Membership;
use crate::group::classic::ClassicGroup;
use crate::group::consumer::ConsumerGroup;
use crate::group::error::{GroupError, Refusal};
use crate::group::record::Item;
use crate::group::request::{
    ConsumerHeartbeat, HeartbeatAnswer, Join, Joined, Leaver, MemberIdentity, SyncRequest, Synced,
};
use crate::group::step::{Answer, Now, Step, at_once};

pub(super) fn check_name(name: &str) -> Result<(), GroupError> {
    if name.is_empty() {
        return Err(GroupError::InvalidGroupId);
    }
    Ok(())
}

impl Coordinator {
    pub fn join(&mut self, name: &str, join: Join, now: Now) -> Result<Answer<Joined>, GroupError> {
        check_name(name)?;
        let sessions = self.config.session_timeout_ms_min..=self.config.session_timeout_ms_max;
        if !sessions.contains(&join.session_timeout_ms.into()) {
            return Err(GroupError::InvalidSessionTimeout);
        }
        if join.member_id.is_empty() {
            self.admit_group(name)?;
            self.create(name);
        }
        let event = |membership: &mut Membership, step: &mut Step| match membership {
            Membership::Classic(group) => group.join(join, step),
            Membership::Consumer(group) if group.size() > 0 => {
                group.classic_join(join, step).map(at_once)
            }
            Membership::Consumer(_) => {
                let mut group = ClassicGroup::default();
                let answer = group.join(join, step);
                if let Ok(_) | Err(GroupError::MemberIdRequired(_)) = answer {
                    group.save_as_empty(step);
                    *membership = Membership::Classic(group);
                }
                answer
            }
        };
        self.step(name, now, event)
            .ok_or(GroupError::UnknownMember)?
    }

    pub fn sync(
        &mut self,
        name: &str,
        sync: SyncRequest,
        now: Now,
    ) -> Result<Answer<Synced>, GroupError> {
        check_name(name)?;
        let event = |membership: &mut Membership, step: &mut Step| match membership {
            Membership::Classic(group) => group.sync(sync, step),
            Membership::Consumer(group) => group.classic_sync(&sync, step).map(at_once),
        };
        self.step(name, now, event)
            .ok_or(GroupError::UnknownMember)?
    }

    pub fn heartbeat(
        &mut self,
        name: &str,
        from: &MemberIdentity,
        now: Now,
    ) -> Result<(), GroupError> {
        check_name(name)?;
        let event = |membership: &mut Membership, step: &mut Step| match membership {
            Membership::Classic(group) => group.heartbeat(from, step.now),
            Membership::Consumer(group) => group.classic_heartbeat(from, step),
        };
        let answer = match self.groups.get(name).map(|group| &group.membership) {
            Some(Membership::Consumer(_)) => self.step(name, now, event),
            _ => self.touch(name, now, event),
        };
        answer.ok_or(GroupError::UnknownMember)?
    }

    pub fn leave(
        &mut self,
        name: &str,
        leavers: &[Leaver],
        now: Now,
    ) -> Result<Vec<Result<(), GroupError>>, GroupError> {
        check_name(name)?;
        let results = self.step(name, now, |membership, step| match membership {
            Membership::Classic(group) => group.leave(leavers, step),
            Membership::Consumer(group) => group.classic_leave(leavers, step),
        });
        Ok(results.unwrap_or_else(|| vec![Err(GroupError::UnknownMember); leavers.len()]))
    }

    /// The request has passed [`ConsumerHeartbeat::validate`].
    pub fn consumer_heartbeat(
        &mut self,
        name: &str,
        mut request: ConsumerHeartbeat,
        now: Now,
    ) -> Result<HeartbeatAnswer, Refusal> {
        if request.is_joining() {
            self.admit_group(name)?;
            self.create(name);
            if request.member_id.is_empty() {
                request.member_id = Uuid::new_v4().to_string();
            }
        }
        let membership = self.groups.get(name).map(|group| &group.membership);
        if self.is_restarted
            && !request.is_joining()
            && !matches!(membership, Some(Membership::Consumer(_)))
        {
            return Err(GroupError::UnknownMember.into());
        }
        let event = |membership: &mut Membership, step: &mut Step| match membership {
            Membership::Consumer(group) => group.heartbeat(&request, step),
            Membership::Classic(classic) if request.is_joining() => {
                let mut group = ConsumerGroup::upgrade(classic.snapshot(), step)?;
                let answer = group.heartbeat(&request, step)?;
                group.save(step);
                if !classic.protocol_type().is_empty() {
                    step.save(Item::CLASSIC_MEMBERS, None);
                }
                classic.dismiss_parked();
                *membership = Membership::Consumer(group);
                Ok(answer)
            }
            Membership::Classic(_) => Err(Refusal::wrong_kind(name, "consumer")),
        };
        self.step(name, now, event).unwrap_or_else(|| {
            Err(match request.is_leaving() {
                true => Refusal::group_not_found(name),
                false => {
                    GroupError::GroupNotFound.because(format!("Consumer group {name} not found."))
                }
            })
        })
    }
}
