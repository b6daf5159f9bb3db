//! Fetch: limits, long polls, errors and compacted logs.

use std::time::{Duration, Instant};

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{DeleteTopicsRequest, FetchRequest};

use crate::support::{Batch, BatchBuilder, Broker, Client, topic_name, wait_until};

/// Longer than a client waits for an answer, so a test that needs the timeout fails.
pub const FOR_EVER_MS: i32 = 3_600_000;

pub fn long_poll(topic: &str, offset: i64, max_wait_ms: i32) -> FetchRequest {
    Client::fetch_request(topic, 0, offset)
        .with_min_bytes(1)
        .with_max_wait_ms(max_wait_ms)
}

pub fn all_partitions(count: i32, partition_max_bytes: i32) -> FetchRequest {
    let mut request = Client::fetch_request("t", 0, 0);
    let first = request.topics[0].partitions[0]
        .clone()
        .with_partition_max_bytes(partition_max_bytes);
    request.topics[0].partitions = (0..count)
        .map(|index| first.clone().with_partition(index))
        .collect();
    request
}

fn receive(client: &mut Client) -> PartitionData {
    client
        .receive::<FetchRequest>(12)
        .unwrap()
        .1
        .responses
        .remove(0)
        .partitions
        .remove(0)
}

fn call(client: &mut Client, request: &FetchRequest) -> PartitionData {
    client.send(12, request).unwrap();
    receive(client)
}

fn batches(data: &PartitionData) -> Vec<Batch> {
    Batch::parse_all(data.records.as_ref().unwrap())
}

#[test]
fn every_version_serves_copied_and_file_ranges_side_by_side() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 40, &[]);
    let value =
        |partition: usize| vec![partition as u8; [10, 5_000, 50_000, 50_001][partition % 4]];
    for partition in 0..40 {
        client.produce(
            "t",
            partition as i32,
            BatchBuilder::new().put("k", value(partition)).build(),
        );
    }
    let mut request = all_partitions(40, 1 << 20);
    request.topics[0].topic_id = crate::metadata::topic_id(&mut client, "t");
    for version in 4..=18 {
        let answers = client
            .call(version, &request)
            .responses
            .remove(0)
            .partitions;
        assert_eq!(answers.len(), 40);
        for (partition, data) in answers.iter().enumerate() {
            assert_eq!((data.high_watermark, data.last_stable_offset), (1, 1));
            assert!(batches(data)[0].records[0].value == Some(value(partition)));
        }
    }
}

#[test]
fn only_the_first_batch_of_an_answer_may_pass_the_limits() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 3, &[]);
    let batch = BatchBuilder::new().put("k", [0; 1000]).build();
    for partition in [1, 1, 1, 2, 2, 2] {
        client.produce("t", partition, batch.clone());
    }
    let size = batch.len() as i32;
    let mut counts = |max_bytes, partition_max_bytes| -> Vec<usize> {
        let request = all_partitions(3, partition_max_bytes).with_max_bytes(max_bytes);
        let answers = client.call(12, &request).responses.remove(0).partitions;
        answers.iter().map(|data| batches(data).len()).collect()
    };
    assert_eq!(counts(i32::MAX, 1), [0, 1, 0]);
    assert_eq!(counts(-5, i32::MAX), [0, 1, 0]);
    assert_eq!(counts(i32::MAX, 2 * size), [0, 2, 2]);
    assert_eq!(counts(5 * size - 1, i32::MAX), [0, 3, 1]);
}

#[test]
fn a_long_poll_ends_with_enough_data_or_at_its_time() {
    let broker = Broker::start();
    let (mut reader, mut writer) = (broker.client(), broker.client());
    writer.create_topic("t", 1, &[]);
    let started = Instant::now();
    assert!(batches(&call(&mut reader, &long_poll("t", 0, 200))).is_empty());
    assert!(started.elapsed() >= Duration::from_millis(200));

    reader
        .send(12, &long_poll("t", 0, FOR_EVER_MS).with_min_bytes(1000))
        .unwrap();
    writer.put("t", "small", "v");
    writer.put("t", "large", &"v".repeat(1000));
    assert_eq!(batches(&receive(&mut reader)).len(), 2);
}

#[test]
fn a_long_poll_ends_when_its_topic_is_deleted() {
    let broker = Broker::start();
    let (mut reader, mut admin) = (broker.client(), broker.client());
    admin.create_topic("t", 1, &[]);
    reader.send(12, &long_poll("t", 0, FOR_EVER_MS)).unwrap();
    admin.call(
        5,
        &DeleteTopicsRequest::default().with_topic_names(vec![topic_name("t")]),
    );
    assert_eq!(
        receive(&mut reader).error_code,
        UnknownTopicOrPartition.code()
    );
}

#[test]
fn errors_are_answered_without_waiting() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let in_epoch = |epoch| {
        let mut request = long_poll("t", 0, FOR_EVER_MS);
        request.topics[0].partitions[0].current_leader_epoch = epoch;
        request
    };
    let cases = [
        (12, long_poll("t", 1, FOR_EVER_MS), OffsetOutOfRange),
        (12, long_poll("t", -1, FOR_EVER_MS), OffsetOutOfRange),
        (
            12,
            long_poll("other", 0, FOR_EVER_MS),
            UnknownTopicOrPartition,
        ),
        (13, long_poll("t", 0, FOR_EVER_MS), UnknownTopicId),
        (12, in_epoch(1), UnknownLeaderEpoch),
        (12, in_epoch(-2), FencedLeaderEpoch),
    ];
    for (version, request, error) in cases {
        assert_eq!(
            client.call(version, &request).responses[0].partitions[0].error_code,
            error.code()
        );
    }
    let incremental = in_epoch(0).with_session_id(5).with_session_epoch(1);
    assert_eq!(
        client.call(12, &incremental).error_code,
        FetchSessionIdNotFound.code()
    );
    assert!(
        client
            .call(12, &in_epoch(0).with_topics(Vec::new()))
            .responses
            .is_empty()
    );
}

#[test]
fn every_offset_of_a_compacted_log_leads_on_to_its_end() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic(
        "t",
        1,
        &[("cleanup.policy", "compact"), ("delete.retention.ms", "0")],
    );
    client.put("t", "gone", "0");
    client.produce(
        "t",
        0,
        BatchBuilder::new()
            .put("kept", "1")
            .put("gone", "2")
            .build(),
    );
    client.put("t", "also", "3");
    client.put("t", "gone", "4");
    client.delete("t", "gone");
    wait_until("the tombstone to go", || {
        client.contents("t") == ["kept=1", "also=3"]
    });

    let first_batches: Vec<_> = (0..6)
        .map(|offset| batches(&client.fetch("t", 0, offset)).remove(0))
        .collect();
    let shapes: Vec<_> = first_batches
        .iter()
        .map(|batch| (batch.last_offset, batch.records.len()))
        .collect();
    assert_eq!(shapes, [(2, 1), (2, 1), (3, 1), (3, 1), (5, 0), (5, 0)]);

    // kafka-go, which stops at version 10, loses its place if the empty batch comes early.
    let started = Instant::now();
    broker.client().call(10, &long_poll("t", 4, 200));
    assert!(started.elapsed() >= Duration::from_millis(200));

    // kafkajs asks for the empty batch at the end again and again, and must not spin.
    assert_eq!(
        batches(&call(&mut client, &long_poll("t", 4, FOR_EVER_MS))).len(),
        1
    );
    let started = Instant::now();
    assert_eq!(
        batches(&call(&mut client, &long_poll("t", 4, 200))).len(),
        1
    );
    assert!(started.elapsed() >= Duration::from_millis(200));
}
