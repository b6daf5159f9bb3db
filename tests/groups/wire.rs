//! Shorthands for the group APIs.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    DeleteGroupsRequest, GroupId, HeartbeatRequest, JoinGroupRequest, JoinGroupResponse,
    ListGroupsRequest, OffsetCommitRequest, SyncGroupRequest,
};

use crate::support::{Client, text, topic_name};

/// Long enough that no session ends by accident on a busy machine.
pub const LONG_MS: i32 = 300_000;

pub fn group_id(name: &str) -> GroupId {
    text(name).into()
}

pub fn error(code: i16) -> Option<ResponseError> {
    ResponseError::try_from_code(code)
}

pub fn join_request(group: &str, member_id: &str) -> JoinGroupRequest {
    let protocol = JoinGroupRequestProtocol::default()
        .with_name(text("by-hand"))
        .with_metadata(Bytes::from_static(b"wishes"));
    JoinGroupRequest::default()
        .with_group_id(group_id(group))
        .with_member_id(text(member_id))
        .with_session_timeout_ms(LONG_MS)
        .with_rebalance_timeout_ms(LONG_MS)
        .with_protocol_type(text("workers"))
        .with_protocols(vec![protocol])
}

/// A leader assigns each member its own id.
pub fn sync_request(group: &str, joined: &JoinGroupResponse) -> SyncGroupRequest {
    let assignments = joined.members.iter().map(|member| {
        SyncGroupRequestAssignment::default()
            .with_member_id(member.member_id.clone())
            .with_assignment(member.member_id.clone().into_bytes())
    });
    SyncGroupRequest::default()
        .with_group_id(group_id(group))
        .with_member_id(joined.member_id.clone())
        .with_generation_id(joined.generation_id)
        .with_protocol_type(Some(text("workers")))
        .with_protocol_name(joined.protocol_name.clone())
        .with_assignments(assignments.collect())
}

/// From outside the group, for partition 0.
pub fn commit_request(group: &str, topic: &str, offset: i64) -> OffsetCommitRequest {
    let partition = OffsetCommitRequestPartition::default()
        .with_committed_offset(offset)
        .with_committed_leader_epoch(0)
        .with_committed_metadata(Some(text("note")));
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic_name(topic))
        .with_partitions(vec![partition]);
    OffsetCommitRequest::default()
        .with_group_id(group_id(group))
        .with_topics(vec![topic])
}

impl Client {
    /// Makes a stable group of one.
    pub fn found_group(&mut self, group: &str) -> JoinGroupResponse {
        let joined = self.call(3, &join_request(group, ""));
        assert_eq!(self.call(5, &sync_request(group, &joined)).error_code, 0);
        joined
    }

    pub fn heartbeat(
        &mut self,
        version: i16,
        group: &str,
        joined: &JoinGroupResponse,
    ) -> Option<ResponseError> {
        let request = HeartbeatRequest::default()
            .with_group_id(group_id(group))
            .with_member_id(joined.member_id.clone())
            .with_generation_id(joined.generation_id);
        error(self.call(version, &request).error_code)
    }

    pub fn delete_group(&mut self, group: &str) -> Option<ResponseError> {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![group_id(group)]);
        error(self.call(2, &request).results[0].error_code)
    }

    /// Each group in one of these states, or in any, as "name type state".
    pub fn list_groups(&mut self, states: &[&str]) -> Vec<String> {
        let states = states.iter().map(|state| text(state)).collect();
        let listed = self.call(5, &ListGroupsRequest::default().with_states_filter(states));
        let groups = listed.groups.iter();
        groups
            .map(|it| format!("{} {} {}", *it.group_id, it.group_type, it.group_state))
            .collect()
    }
}
