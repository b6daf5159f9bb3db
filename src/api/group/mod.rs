//! Consumer groups and their offsets.

mod consumer_group_describe;
mod consumer_group_heartbeat;
mod delete_groups;
mod describe_groups;
mod find_coordinator;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod permissions;
mod sync_group;

use std::collections::HashSet;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;

use super::permission::{ClusterOr, EachGroup, EachResource, EachTopic, Group, Listed};
use super::{Api, Context, api};
use crate::auth::acl::Operation::{Delete, Describe, Read};
use crate::auth::acl::ResourceType;
use crate::group::{Client, GroupError, MemberIdentity, Sight};

#[rustfmt::skip]
pub(super) const APIS: &[Api] = &[
    api!(HeartbeatRequest, 0..=4, [Group(Read)], heartbeat::handle),
    api!(OffsetCommitRequest, 2..=9, [Group(Read), EachTopic(Read)], offset_commit::handle),
    api!(ConsumerGroupHeartbeatRequest, 0..=1, [Group(Read), EachTopic(Describe)], consumer_group_heartbeat::handle),
    api!(OffsetFetchRequest, 1..=9, [EachGroup(Describe), Listed(Describe)], offset_fetch::handle),
    api!(FindCoordinatorRequest, 0..=6, [EachResource(Describe)], find_coordinator::handle),
    api!(JoinGroupRequest, 0..=9, [Group(Read)], join_group::handle).cancellable(),
    api!(SyncGroupRequest, 0..=5, [Group(Read)], sync_group::handle).cancellable(),
    api!(LeaveGroupRequest, 0..=5, [Group(Read)], leave_group::handle),
    api!(DescribeGroupsRequest, 0..=6, [EachGroup(Describe)], describe_groups::handle),
    api!(ConsumerGroupDescribeRequest, 0..=1, [EachGroup(Describe)], consumer_group_describe::handle),
    api!(ListGroupsRequest, 0..=5, [ClusterOr(Describe, Listed(Describe))], list_groups::handle),
    api!(DeleteGroupsRequest, 0..=2, [EachGroup(Delete)], delete_groups::handle),
    api!(OffsetDeleteRequest, 0..=0, [Group(Delete), EachTopic(Read)], offset_delete::handle),
];

pub(super) fn error_code(error: &GroupError) -> i16 {
    let error = match error {
        GroupError::InvalidGroupId => ResponseError::InvalidGroupId,
        GroupError::InvalidRequest => ResponseError::InvalidRequest,
        GroupError::InvalidRegex => ResponseError::InvalidRegularExpression,
        GroupError::InvalidSessionTimeout => ResponseError::InvalidSessionTimeout,
        GroupError::InconsistentProtocol => ResponseError::InconsistentGroupProtocol,
        GroupError::UnsupportedAssignor => ResponseError::UnsupportedAssignor,
        GroupError::UnsupportedVersion => ResponseError::UnsupportedVersion,
        GroupError::MemberIdRequired(_) => ResponseError::MemberIdRequired,
        GroupError::UnknownMember => ResponseError::UnknownMemberId,
        GroupError::IllegalGeneration => ResponseError::IllegalGeneration,
        GroupError::StaleMemberEpoch => ResponseError::StaleMemberEpoch,
        GroupError::FencedMemberEpoch => ResponseError::FencedMemberEpoch,
        GroupError::FencedInstance => ResponseError::FencedInstanceId,
        GroupError::UnreleasedInstance => ResponseError::UnreleasedInstanceId,
        GroupError::RebalanceInProgress => ResponseError::RebalanceInProgress,
        GroupError::LimitReached(_) => ResponseError::GroupMaxSizeReached,
        GroupError::GroupNotFound => ResponseError::GroupIdNotFound,
        GroupError::NonEmptyGroup => ResponseError::NonEmptyGroup,
        GroupError::SubscribedToTopic => ResponseError::GroupSubscribedToTopic,
        GroupError::UnknownPartition => ResponseError::UnknownTopicOrPartition,
        GroupError::MetadataTooLarge => ResponseError::OffsetMetadataTooLarge,
        GroupError::CommitTooLarge => ResponseError::InvalidCommitOffsetSize,
        GroupError::UnstableOffset => ResponseError::UnstableOffsetCommit,
        GroupError::Unavailable => ResponseError::CoordinatorNotAvailable,
        // Clients retry this one on the same connection, and go on with their heartbeats.
        GroupError::TimedOut => ResponseError::CoordinatorLoadInProgress,
    };
    error.code()
}

pub(super) fn result_code<T>(result: &Result<T, GroupError>) -> i16 {
    result.as_ref().err().map_or(0, error_code)
}

/// The operations that the client may perform on a group, or the protocol's "not asked for".
fn operations(context: &Context, group: &str, is_asked: bool) -> i32 {
    match is_asked {
        true => context.caller.operations(ResourceType::Group, group),
        false => i32::MIN,
    }
}

/// A copy that does not keep the request's frame alive.
pub(super) fn owned(text: &Option<StrBytes>) -> Option<String> {
    text.as_ref().map(|text| text.to_string())
}

pub(super) fn identity(
    member_id: &StrBytes,
    instance_id: &Option<StrBytes>,
    generation: i32,
) -> MemberIdentity {
    MemberIdentity {
        member_id: member_id.to_string(),
        instance_id: owned(instance_id),
        generation,
    }
}

fn client(context: &Context) -> Client {
    Client {
        id: context.client_id.clone(),
        // Java's way of printing an address, which the tools show as it comes.
        host: format!("/{}", context.peer.ip().to_canonical()),
    }
}

fn sight(context: &Context) -> Option<Sight> {
    let authorizer = context.broker.access.authorizer.as_ref()?;
    let caller = context.caller.clone();
    Some(Sight {
        stamp: caller.stamp(),
        acls_version: authorizer.version(),
        sees: Arc::new(move |topic| caller.sees(topic)),
    })
}

/// Drops repeats, so that a small request cannot draw a huge answer.
fn distinct(mut groups: Vec<GroupId>) -> Vec<GroupId> {
    let mut seen = HashSet::new();
    groups.retain(|group| seen.insert(group.clone()));
    groups
}
