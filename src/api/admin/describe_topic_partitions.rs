//! DescribeTopicPartitions, 0: Metadata in pages, in the order of topic names. It creates nothing.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as PartitionAnswer,
    DescribeTopicPartitionsResponseTopic as TopicAnswer,
};
use kafka_protocol::messages::{
    DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, TopicName,
};

use crate::api::{Context, text, topics};
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::check_topic_name;

pub(super) async fn handle(
    context: &Context,
    request: DescribeTopicPartitionsRequest,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let mut names: BTreeSet<&str> = request.topics.iter().map(|it| it.name.as_str()).collect();
    let (first_name, first_index) = match &request.cursor {
        Some(cursor) => (cursor.topic_name.as_str(), cursor.partition_index),
        None => ("", 0),
    };
    let is_astray = request.cursor.is_some() && !names.is_empty() && !names.contains(first_name);
    if is_astray || first_index < 0 {
        let refuse = |name| failed(name, ResponseError::InvalidRequest);
        return response.with_topics(names.into_iter().map(refuse).collect());
    }
    let all = names.is_empty().then(|| topics::all(context));
    // These take no room, and cannot be where the next page begins.
    let is_denied =
        |name: &&str| !(context.caller).check(Operation::Describe, ResourceType::Topic, name);
    let denied = names.extract_if(first_name.., is_denied);
    (response.topics)
        .extend(denied.map(|name| failed(name, ResponseError::TopicAuthorizationFailed)));
    names.extend(all.iter().flatten().map(|topic| &*topic.name));

    let limit = context.broker.config.topics.describe_partitions_max;
    let mut room = request.response_partition_limit.clamp(1, limit);
    for &name in names.range(first_name..) {
        let start = if name == first_name { first_index } else { 0 };
        if room == 0 {
            return response.with_next_cursor(Some(cursor(name, start)));
        }
        let topic = match topics::by_name(context, name) {
            Ok(topic) => topic,
            Err(error) => {
                (response.topics).extend(all.is_none().then(|| missing(context, name, error)));
                continue;
            }
        };
        let page = start..topic.partition_count().min(start.saturating_add(room));
        room -= (page.end - page.start).max(0);
        let partitions = page.clone().map(|index| partition(context, index));
        response.topics.push(
            answer(context, name)
                .with_topic_id(topic.id)
                .with_is_internal(topics::is_internal(&topic))
                .with_partitions(partitions.collect()),
        );
        if page.end < topic.partition_count() {
            return response.with_next_cursor(Some(cursor(name, page.end)));
        }
    }
    response
}

fn partition(context: &Context, index: i32) -> PartitionAnswer {
    let us = context.listener.node_id;
    PartitionAnswer::default()
        .with_partition_index(index)
        .with_leader_id(us)
        .with_leader_epoch(context.broker.store.leader_epoch())
        .with_replica_nodes(vec![us])
        .with_isr_nodes(vec![us])
        .with_eligible_leader_replicas(Some(Vec::new()))
        .with_last_known_elr(Some(Vec::new()))
}

fn cursor(name: &str, index: i32) -> Cursor {
    Cursor::default()
        .with_topic_name(TopicName(text(name)))
        .with_partition_index(index)
}

fn answer(context: &Context, name: &str) -> TopicAnswer {
    TopicAnswer::default()
        .with_name(Some(TopicName(text(name))))
        .with_topic_authorized_operations(context.caller.operations(ResourceType::Topic, name))
}

fn missing(context: &Context, name: &str, error: ResponseError) -> TopicAnswer {
    let error = match check_topic_name(name) {
        _ if error == ResponseError::TopicAuthorizationFailed => return failed(name, error),
        Ok(()) => error,
        Err(_) => ResponseError::InvalidTopicException,
    };
    answer(context, name).with_error_code(error.code())
}

fn failed(name: &str, error: ResponseError) -> TopicAnswer {
    TopicAnswer::default()
        .with_name(Some(TopicName(text(name))))
        .with_error_code(error.code())
}
