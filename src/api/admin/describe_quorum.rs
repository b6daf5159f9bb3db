//! DescribeQuorum, 0 to 2. Version 1 adds the replicas' times, and 2 their listeners.
//!
//! This node is the one voter and so the leader, and the catalog is its log of metadata.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_quorum_response::{
    Listener, Node, PartitionData, ReplicaState, TopicData,
};
use kafka_protocol::messages::{DescribeQuorumRequest, DescribeQuorumResponse};

use crate::api::{Context, storage_error, text};
use crate::catalog::METADATA_TOPIC;

const NODES_VERSION: i16 = 2;

pub(super) async fn handle(
    context: &Context,
    request: DescribeQuorumRequest,
) -> DescribeQuorumResponse {
    let described = match &request.topics[..] {
        [topic]
            if topic.topic_name.as_str() == METADATA_TOPIC
                && topic.partitions.iter().map(|it| it.partition_index).eq([0]) =>
        {
            describe(context).await
        }
        _ => Err(ResponseError::UnknownTopicOrPartition),
    };
    let has_nodes = described.is_ok() && context.version >= NODES_VERSION;
    let answer = described.unwrap_or_else(|it| PartitionData::default().with_error_code(it.code()));
    let topics = request.topics.into_iter().map(|topic| {
        let asked = topic.partitions.iter();
        let partitions = asked.map(|it| answer.clone().with_partition_index(it.partition_index));
        TopicData::default()
            .with_partitions(partitions.collect())
            .with_topic_name(topic.topic_name)
    });
    DescribeQuorumResponse::default()
        .with_topics(topics.collect())
        .with_nodes(Vec::from_iter(has_nodes.then(|| node(context))))
}

async fn describe(context: &Context) -> Result<PartitionData, ResponseError> {
    let (broker, us) = (&context.broker, context.listener.node_id);
    let end = broker.catalog.end_offset().await;
    let (end, wall_ms) = (
        end.map_err(|it| storage_error(&it))?,
        broker.clock.wall_ms(),
    );
    let voter = ReplicaState::default()
        .with_replica_id(us)
        .with_log_end_offset(end)
        .with_last_fetch_timestamp(wall_ms)
        .with_last_caught_up_timestamp(wall_ms);
    Ok(PartitionData::default()
        .with_leader_id(us)
        .with_leader_epoch(broker.store.leader_epoch())
        .with_high_watermark(end)
        .with_current_voters(vec![voter]))
}

/// No controller's listener is open, so the node is reached where the client has reached it.
fn node(context: &Context) -> Node {
    let endpoint = &context.listener;
    let listener = Listener::default()
        .with_name(text(&endpoint.name))
        .with_host(endpoint.host.clone())
        .with_port(endpoint.port as u16);
    Node::default()
        .with_node_id(endpoint.node_id)
        .with_listeners(vec![listener])
}
