//! Metadata, and the topics that it creates.

use kafka_protocol::ResponseError::{
    InvalidTopicException, UnknownTopicId, UnknownTopicOrPartition,
};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use uuid::Uuid;

use crate::support::{Broker, Client, topic_name};

pub fn request(names: &[&str]) -> MetadataRequest {
    let topic = |name: &&str| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
    MetadataRequest::default().with_topics(Some(names.iter().map(topic).collect()))
}

pub fn topic_id(client: &mut Client, name: &str) -> Uuid {
    client.call(12, &request(&[name])).topics[0].topic_id
}

/// Each topic's error code and number of partitions.
fn outcomes(response: MetadataResponse) -> Vec<(i16, usize)> {
    response
        .topics
        .iter()
        .map(|topic| (topic.error_code, topic.partitions.len()))
        .collect()
}

#[test]
fn a_topic_is_created_only_when_both_sides_allow_it() {
    let unknown = (UnknownTopicOrPartition.code(), 0);
    let mut broker = Broker::with(&["num.partitions=3"]);
    let mut client = broker.client();
    let forbidding = request(&["a"]).with_allow_auto_topic_creation(false);
    assert_eq!(outcomes(client.call(12, &forbidding)), [unknown]);
    let asked = request(&["a", "bad name", "a", "__transaction_state"]);
    assert_eq!(
        outcomes(client.call(12, &asked)),
        [(0, 3), (InvalidTopicException.code(), 0), unknown]
    );

    broker.set("auto.create.topics.enable", false);
    broker.restart();
    assert_eq!(
        outcomes(broker.client().call(1, &request(&["a", "b"]))),
        [(0, 3), unknown]
    );
}

#[test]
fn an_empty_list_means_every_topic_only_in_version_0() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("a", 1, &[]);
    assert_eq!(client.call(0, &request(&[])).topics.len(), 1);
    assert_eq!(client.call(1, &request(&[])).topics.len(), 0);
    let response = client.call(12, &MetadataRequest::default().with_topics(None));
    let node = response.brokers[0].node_id;
    assert_eq!(
        (
            response.controller_id,
            response.topics[0].partitions[0].leader_id
        ),
        (node, node)
    );
}

#[test]
fn topics_are_found_by_id() {
    let broker = Broker::start();
    let mut client = broker.client();
    let ids = [topic_id(&mut client, "a"), Uuid::from_u128(7)];
    let by_id = ids.map(|id| {
        MetadataRequestTopic::default()
            .with_name(None)
            .with_topic_id(id)
    });
    let topics = client
        .call(
            12,
            &MetadataRequest::default().with_topics(Some(by_id.into())),
        )
        .topics;
    assert_eq!(topics[0].name, Some(topic_name("a")));
    assert_eq!(
        (topics[1].error_code, &topics[1].name),
        (UnknownTopicId.code(), &None)
    );
}
