//! ConsumerGroupHeartbeat (KIP-848).
//!
//! From v1 the client makes its own member id, and may subscribe by regular expression.

use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use super::{client, error_code, owned, sight};
use crate::api::{Context, text};
use crate::group::{ConsumerHeartbeat, TopicPartition};

pub(super) async fn handle(
    context: &Context,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let heartbeat = to_heartbeat(context, &request);
    let response = ConsumerGroupHeartbeatResponse::default();
    match context
        .broker
        .groups
        .consumer_heartbeat(&request.group_id, heartbeat)
        .await
    {
        Ok(answer) => response
            .with_member_id(Some(text(answer.member_id)))
            .with_member_epoch(answer.epoch)
            .with_heartbeat_interval_ms(answer.interval_ms)
            .with_assignment(answer.assignment.as_deref().map(assignment)),
        Err(refusal) => response
            .with_error_code(error_code(&refusal.error))
            .with_error_message(Some(text(refusal.message))),
    }
}

fn to_heartbeat(context: &Context, request: &ConsumerGroupHeartbeatRequest) -> ConsumerHeartbeat {
    let owned_partitions = request.topic_partitions.as_ref().map(|topics| {
        let partitions = topics.iter().flat_map(|topic| {
            topic
                .partitions
                .iter()
                .map(|index| TopicPartition::new(topic.topic_id, *index))
        });
        partitions.collect()
    });
    let names = request.subscribed_topic_names.as_ref();
    ConsumerHeartbeat {
        member_id: request.member_id.to_string(),
        epoch: request.member_epoch,
        instance_id: owned(&request.instance_id),
        rack_id: owned(&request.rack_id),
        client: client(context),
        sight: sight(context),
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms).filter(|timeout| *timeout != -1),
        topic_names: names.map(|names| names.iter().map(|name| name.to_string()).collect()),
        topic_regex: owned(&request.subscribed_topic_regex),
        assignor: owned(&request.server_assignor),
        owned: owned_partitions,
        may_lack_id: context.version == 0,
    }
}

fn assignment(partitions: &[TopicPartition]) -> Assignment {
    let topics = partitions
        .chunk_by(|left, right| left.topic_id == right.topic_id)
        .map(|run| {
            TopicPartitions::default()
                .with_topic_id(run[0].topic_id)
                .with_partitions(run.iter().map(|partition| partition.index).collect())
        });
    Assignment::default().with_topic_partitions(topics.collect())
}
