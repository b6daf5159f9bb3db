//! ListOffsets and OffsetForLeaderEpoch.

use kafka_protocol::ResponseError::{InvalidRequest, UnknownTopicOrPartition, UnsupportedVersion};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::{ListOffsetsRequest, OffsetForLeaderEpochRequest};

use crate::support::{BatchBuilder, Broker, Client, Codec, topic_name};

/// The error code, offset and timestamp for the first of `asked`, each a partition and a time.
fn list(client: &mut Client, version: i16, asked: &[(i32, i64)]) -> (i16, i64, i64) {
    let partition = |&(index, time): &(i32, i64)| {
        ListOffsetsPartition::default()
            .with_partition_index(index)
            .with_timestamp(time)
    };
    let topic = ListOffsetsTopic::default()
        .with_name(topic_name("t"))
        .with_partitions(asked.iter().map(partition).collect());
    let response = client.call(
        version,
        &ListOffsetsRequest::default().with_topics(vec![topic]),
    );
    let answer = &response.topics[0].partitions[0];
    (answer.error_code, answer.offset, answer.timestamp)
}

#[test]
fn offsets_are_found_by_time_and_by_each_special_timestamp() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[("retention.ms", "-1")]);
    let batch = [100, 300, 200]
        .into_iter()
        .fold(BatchBuilder::new(), |batch, time| {
            batch.timestamp(time).put("k", "v")
        });
    client.produce("t", 0, batch.codec(Codec::Gzip).build());
    for version in 1..=10 {
        let mut at = |time| list(&mut client, version, &[(0, time)]);
        let since = |first, found| {
            if version >= first {
                found
            } else {
                (UnsupportedVersion.code(), -1, -1)
            }
        };
        assert_eq!([at(-1), at(-2)], [(0, 3, -1), (0, 0, -1)]);
        assert_eq!(
            [at(0), at(101), at(301)],
            [(0, 0, 100), (0, 1, 300), (0, -1, -1)]
        );
        assert_eq!(
            [at(-3), at(-4), at(-5)],
            [
                since(7, (0, 1, 300)),
                since(8, (0, 0, -1)),
                since(9, (0, -1, -1))
            ]
        );
    }
    assert_eq!(
        list(&mut client, 7, &[(1, -1)]).0,
        UnknownTopicOrPartition.code()
    );
    assert_eq!(
        list(&mut client, 7, &[(0, -1), (0, -2)]).0,
        InvalidRequest.code()
    );
}

#[test]
fn the_one_leader_epoch_ends_where_the_log_does() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    client.put("t", "k", "v");
    let epochs = [0, 1].map(|epoch| OffsetForLeaderPartition::default().with_leader_epoch(epoch));
    let topic = OffsetForLeaderTopic::default()
        .with_topic(topic_name("t"))
        .with_partitions(epochs.into());
    for version in 2..=4 {
        let response = client.call(
            version,
            &OffsetForLeaderEpochRequest::default().with_topics(vec![topic.clone()]),
        );
        let ends = response.topics[0]
            .partitions
            .iter()
            .map(|end| (end.error_code, end.leader_epoch, end.end_offset));
        assert_eq!(ends.collect::<Vec<_>>(), [(0, 0, 1), (0, -1, -1)]);
    }
}
