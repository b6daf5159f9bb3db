//! ElectLeaders, 0 to 2. Version 1 adds unclean elections. This broker already leads everything.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};

use super::failure::Failure;
use crate::api::{Context, text, topics};

pub(super) async fn handle(
    context: &Context,
    request: ElectLeadersRequest,
) -> ElectLeadersResponse {
    let results =
        match request.topic_partitions {
            Some(topics) => Vec::from_iter(topics.into_iter().map(|topic| elect(context, topic))),
            // Asked about all partitions, Kafka leaves out those that need no election.
            None => Vec::from_iter(topics::all(context).iter().map(|topic| {
                ReplicaElectionResult::default().with_topic(text(&topic.name).into())
            })),
        };
    ElectLeadersResponse::default().with_replica_election_results(results)
}

fn elect(context: &Context, asked: TopicPartitions) -> ReplicaElectionResult {
    let topic = topics::by_name(context, &asked.topic);
    // No message quotes the topic's name: it may be long, and a request names it only once.
    let results = asked.partitions.into_iter().map(|index| {
        let error = topics::partition_of(&topic, index).err();
        let failure = Failure::from(error.unwrap_or(ResponseError::ElectionNotNeeded));
        PartitionResult::default()
            .with_partition_id(index)
            .with_error_code(failure.code)
            .with_error_message(failure.message)
    });
    ReplicaElectionResult::default()
        .with_topic(asked.topic)
        .with_partition_result(results.collect())
}
