//! ConsumerGroupDescribe. v1 says which protocol each member speaks.
//!
//! A classic group is "not found" here, which is what sends the tools on to DescribeGroups.

use kafka_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};

use super::{distinct, error_code, operations};
use crate::api::{Context, text};
use crate::group::{AssignedTopic, ConsumerDescription, GroupError};

pub(super) async fn handle(
    context: &Context,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    let groups = distinct(request.group_ids).into_iter().map(|name| {
        let operations = operations(context, &name, request.include_authorized_operations);
        let group = match context.broker.groups.describe_consumer(&name) {
            Ok(group) => described(group).with_authorized_operations(operations),
            Err(refusal) => DescribedGroup::default()
                .with_error_code(error_code(&refusal.error))
                .with_error_message(
                    (refusal.error == GroupError::GroupNotFound).then(|| text(refusal.message)),
                ),
        };
        group.with_group_id(name)
    });
    ConsumerGroupDescribeResponse::default().with_groups(groups.collect())
}

fn described(group: ConsumerDescription) -> DescribedGroup {
    let members = group.members.into_iter().map(|member| {
        let names = member
            .subscription
            .names
            .iter()
            .map(|name| text(name).into());
        Member::default()
            .with_member_id(text(member.member_id))
            .with_instance_id(member.instance_id.map(text))
            .with_rack_id(member.rack_id.map(text))
            .with_member_epoch(member.epoch)
            .with_client_id(text(member.client.id))
            .with_client_host(text(member.client.host))
            .with_subscribed_topic_names(names.collect())
            .with_subscribed_topic_regex(Some(text(member.subscription.regex)))
            .with_assignment(assignment(member.assigned))
            .with_target_assignment(assignment(member.target))
            .with_member_type(if member.is_classic { 0 } else { 1 })
    });
    DescribedGroup::default()
        .with_group_state(text(group.state))
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.assignment_epoch)
        .with_assignor_name(text(group.assignor.name()))
        .with_members(members.collect())
}

fn assignment(topics: Vec<AssignedTopic>) -> Assignment {
    let topics = topics.into_iter().map(|topic| {
        TopicPartitions::default()
            .with_topic_id(topic.id)
            .with_topic_name(text(topic.name).into())
            .with_partitions(topic.partitions)
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
