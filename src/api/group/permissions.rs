//! How permissions apply to this family's requests.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::offset_commit_request::OffsetCommitRequestTopic;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
};
use kafka_protocol::messages::*;

use super::find_coordinator::{KEYS_VERSION, TRANSACTION_KEY};
use super::offset_fetch::{GROUPS_VERSION, in_old_type};
use crate::api::permission::{
    self, EachGroup, EachResource, EachTopic, Listed, Permission, Refuse, Verdict, amend, denial,
    names, refused_by_code, require, withhold,
};
use crate::api::{Context, text};
use crate::auth::Caller;
use crate::auth::acl::Operation;
use crate::auth::acl::ResourceType::{Group, Topic, TransactionalId};
use crate::group::named_topics;

const GROUP_DENIED: i16 = ResponseError::GroupAuthorizationFailed.code();
const TOPIC_DENIED: i16 = ResponseError::TopicAuthorizationFailed.code();

names!(permission::Group, group_id:
    ConsumerGroupHeartbeatRequest, HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest,
    OffsetCommitRequest, OffsetDeleteRequest, SyncGroupRequest
);

refused_by_code!(
    ConsumerGroupHeartbeatRequest,
    HeartbeatRequest,
    LeaveGroupRequest,
    OffsetDeleteRequest,
    SyncGroupRequest
);

impl Refuse for JoinGroupRequest {
    fn refuse(&self, error: ResponseError, version: i16) -> JoinGroupResponse {
        JoinGroupResponse::default()
            .with_error_code(error.code())
            .with_protocol_name((version < 7).then(|| text("")))
    }
}

impl Permission<ConsumerGroupHeartbeatRequest> for EachTopic {
    /// One forbidden name fails the request. A pattern just does not match such a topic.
    fn check(
        &self,
        context: &mut Context,
        request: &mut ConsumerGroupHeartbeatRequest,
    ) -> Verdict<ConsumerGroupHeartbeatRequest> {
        for name in request.subscribed_topic_names.iter().flatten() {
            require(context, request, (self.0, Topic), name)?;
        }
        Ok(None)
    }
}

fn uncommitted(topic: &OffsetCommitRequestTopic, code: i16) -> OffsetCommitResponseTopic {
    let partitions = topic.partitions.iter().map(|partition| {
        OffsetCommitResponsePartition::default()
            .with_partition_index(partition.partition_index)
            .with_error_code(code)
    });
    OffsetCommitResponseTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(partitions.collect())
}

impl Refuse for OffsetCommitRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> OffsetCommitResponse {
        let topics = self.topics.iter().map(|it| uncommitted(it, error.code()));
        OffsetCommitResponse::default().with_topics(topics.collect())
    }
}

impl Permission<OffsetCommitRequest> for EachTopic {
    fn check(
        &self,
        context: &mut Context,
        request: &mut OffsetCommitRequest,
    ) -> Verdict<OffsetCommitRequest> {
        let denied = withhold(context, (self.0, Topic), &mut request.topics, |it| &it.name);
        amend(move |_, response: &mut OffsetCommitResponse| {
            let denied = denied.iter().map(|it| uncommitted(it, TOPIC_DENIED));
            response.topics.extend(denied);
        })
    }
}

impl Permission<OffsetDeleteRequest> for EachTopic {
    fn check(
        &self,
        context: &mut Context,
        request: &mut OffsetDeleteRequest,
    ) -> Verdict<OffsetDeleteRequest> {
        let denied = withhold(context, (self.0, Topic), &mut request.topics, |it| &it.name);
        let denied = denied.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|partition| {
                OffsetDeleteResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(TOPIC_DENIED)
            });
            OffsetDeleteResponseTopic::default()
                .with_partitions(partitions.collect())
                .with_name(topic.name)
        });
        amend(|_, response: &mut OffsetDeleteResponse| {
            if response.error_code == 0 {
                response.topics.extend(denied);
            }
        })
    }
}

fn unfetched(indexes: &[i32], code: i16) -> impl Iterator<Item = OffsetFetchResponsePartitions> {
    indexes.iter().map(move |&index| {
        OffsetFetchResponsePartitions::default()
            .with_partition_index(index)
            .with_committed_offset(-1)
            .with_error_code(code)
    })
}

impl Refuse for OffsetFetchRequest {
    /// Version 1 has a place for an error only in each partition.
    fn refuse(&self, error: ResponseError, version: i16) -> OffsetFetchResponse {
        if version >= 2 {
            return OffsetFetchResponse::default().with_error_code(error.code());
        }
        let topics = self.topics.iter().flatten().map(|topic| {
            let partitions = unfetched(&topic.partition_indexes, error.code()).map(in_old_type);
            OffsetFetchResponseTopic::default()
                .with_name(topic.name.clone())
                .with_partitions(partitions.collect())
        });
        OffsetFetchResponse::default().with_topics(topics.collect())
    }
}

impl Permission<OffsetFetchRequest> for EachGroup {
    fn check(
        &self,
        context: &mut Context,
        request: &mut OffsetFetchRequest,
    ) -> Verdict<OffsetFetchRequest> {
        let right = (self.0, Group);
        if context.version < GROUPS_VERSION {
            return require(context, request, right, &request.group_id);
        }
        let denied = withhold(context, right, &mut request.groups, |it| &it.group_id);
        amend(|_, response: &mut OffsetFetchResponse| {
            response.groups.extend(denied.into_iter().map(|group| {
                OffsetFetchResponseGroup::default()
                    .with_group_id(group.group_id)
                    .with_error_code(GROUP_DENIED)
            }));
        })
    }
}

impl Permission<OffsetFetchRequest> for Listed {
    /// A forbidden topic that was asked for by name gets an error, and any other is left out.
    fn check(
        &self,
        context: &mut Context,
        request: &mut OffsetFetchRequest,
    ) -> Verdict<OffsetFetchRequest> {
        let (operation, right) = (self.0, (self.0, Topic));
        let topics = request.topics.as_mut();
        let denied = topics.map(|topics| withhold(context, right, topics, |it| &it.name));
        let mut by_group = std::collections::HashMap::new();
        for group in &mut request.groups {
            let topics = group.topics.as_mut();
            let denied = topics.map(|topics| withhold(context, right, topics, |it| &it.name));
            by_group.entry(group.group_id.clone()).or_insert(denied);
        }
        amend(move |caller, response: &mut OffsetFetchResponse| {
            let is_shown = |name: &str| caller.may(operation, Topic, name);
            response.topics.retain(|it| is_shown(&it.name));
            for topic in denied.into_iter().flatten() {
                let partitions = unfetched(&topic.partition_indexes, TOPIC_DENIED).map(in_old_type);
                let answer = OffsetFetchResponseTopic::default();
                let answer = answer.with_partitions(partitions.collect());
                response.topics.push(answer.with_name(topic.name));
            }
            for group in &mut response.groups {
                group.topics.retain(|it| is_shown(&it.name));
                let denied = by_group.remove(&group.group_id).flatten();
                for topic in denied.into_iter().flatten() {
                    let partitions = unfetched(&topic.partition_indexes, TOPIC_DENIED);
                    let answer = OffsetFetchResponseTopics::default();
                    let answer = answer.with_partitions(partitions.collect());
                    group.topics.push(answer.with_name(topic.name));
                }
            }
        })
    }
}

impl Refuse for FindCoordinatorRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> FindCoordinatorResponse {
        FindCoordinatorResponse::default()
            .with_error_code(error.code())
            .with_error_message(Some(text("Authorization failed.")))
            .with_node_id(BrokerId(-1))
            .with_port(-1)
    }
}

impl Permission<FindCoordinatorRequest> for EachResource {
    fn check(
        &self,
        context: &mut Context,
        request: &mut FindCoordinatorRequest,
    ) -> Verdict<FindCoordinatorRequest> {
        let resource_type = match request.key_type {
            TRANSACTION_KEY => TransactionalId,
            _ => Group,
        };
        let right = (self.0, resource_type);
        if context.version < KEYS_VERSION {
            return require(context, request, right, &request.key);
        }
        let denied = withhold(context, right, &mut request.coordinator_keys, |it| it);
        amend(move |_, response: &mut FindCoordinatorResponse| {
            response.coordinators.extend(denied.into_iter().map(|key| {
                Coordinator::default()
                    .with_key(key)
                    .with_error_code(denial(resource_type).code())
                    .with_node_id(BrokerId(-1))
                    .with_port(-1)
            }));
        })
    }
}

impl Permission<DeleteGroupsRequest> for EachGroup {
    fn check(
        &self,
        context: &mut Context,
        request: &mut DeleteGroupsRequest,
    ) -> Verdict<DeleteGroupsRequest> {
        let denied = withhold(context, (self.0, Group), &mut request.groups_names, |it| it);
        amend(|_, response: &mut DeleteGroupsResponse| {
            response.results.extend(denied.into_iter().map(|name| {
                DeletableGroupResult::default()
                    .with_group_id(name)
                    .with_error_code(GROUP_DENIED)
            }));
        })
    }
}

impl Permission<DescribeGroupsRequest> for EachGroup {
    /// Kafka passes on what classic members wrote, whichever topics it names. We blank that.
    fn check(
        &self,
        context: &mut Context,
        request: &mut DescribeGroupsRequest,
    ) -> Verdict<DescribeGroupsRequest> {
        let denied = withhold(context, (self.0, Group), &mut request.groups, |it| it);
        amend(|caller, response: &mut DescribeGroupsResponse| {
            for group in &mut response.groups {
                for member in &mut group.members {
                    let (metadata, assignment) =
                        (&mut member.member_metadata, &mut member.member_assignment);
                    let named = named_topics(&group.protocol_type, metadata, assignment);
                    if !named.iter().all(|topic| caller.sees(topic)) {
                        metadata.clear();
                        assignment.clear();
                    }
                }
            }
            response.groups.extend(denied.into_iter().map(|name| {
                describe_groups_response::DescribedGroup::default()
                    .with_group_id(name)
                    .with_error_code(GROUP_DENIED)
            }));
        })
    }
}

impl Permission<ConsumerGroupDescribeRequest> for EachGroup {
    fn check(
        &self,
        context: &mut Context,
        request: &mut ConsumerGroupDescribeRequest,
    ) -> Verdict<ConsumerGroupDescribeRequest> {
        use consumer_group_describe_response::DescribedGroup;
        let denied = withhold(context, (self.0, Group), &mut request.group_ids, |it| it);
        let failed = |name, code| {
            let group = DescribedGroup::default().with_group_id(name);
            group.with_error_code(code)
        };
        let is_seen = |caller: &Caller, group: &DescribedGroup| {
            group.members.iter().all(|member| {
                let assignments = [&member.assignment, &member.target_assignment];
                let assigned = assignments.into_iter().flat_map(|it| &it.topic_partitions);
                (assigned.map(|it| &it.topic_name))
                    .chain(&member.subscribed_topic_names)
                    .all(|topic| caller.check(Operation::Describe, Topic, topic))
            })
        };
        amend(
            move |caller, response: &mut ConsumerGroupDescribeResponse| {
                for group in response.groups.iter_mut().filter(|it| !is_seen(caller, it)) {
                    let why = "The group reads a topic that you may not describe.";
                    *group = failed(group.group_id.clone(), TOPIC_DENIED)
                        .with_error_message(Some(text(why)));
                }
                let denied = denied.into_iter().map(|name| failed(name, GROUP_DENIED));
                response.groups.extend(denied);
            },
        )
    }
}

impl Permission<ListGroupsRequest> for Listed {
    fn check(&self, _: &mut Context, _: &mut ListGroupsRequest) -> Verdict<ListGroupsRequest> {
        let operation = self.0;
        amend(move |caller, response: &mut ListGroupsResponse| {
            (response.groups).retain(|it| caller.may(operation, Group, &it.group_id));
        })
    }
}
