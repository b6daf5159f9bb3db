//! Clients that outlive a restore, and so know of writes that the broker has lost.

use std::fs;
use std::time::Duration;

use kafka_protocol::ResponseError::{FencedLeaderEpoch, OffsetOutOfRange, UnknownLeaderEpoch};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{
    DescribeTopicPartitionsRequest, ListOffsetsRequest, MetadataRequest,
};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};

use crate::support::{BatchBuilder, Broker, Client, PATIENCE, rd, topic_name, wait_for};

fn with_topic() -> Broker {
    let broker = Broker::start();
    broker.client().create_topic("t", 1, &[]);
    broker
}

fn back_up(broker: &Broker) {
    let copy = broker.scratch().join("copy");
    broker.cli(&["backup", copy.to_str().unwrap()]).exits(0);
}

/// Serves the backup at the broker's address, after `meanwhile` has used it at another.
fn restore(broker: &mut Broker, meanwhile: impl FnOnce(Client)) {
    broker.kill();
    let copy = broker.scratch().join("copy");
    let mut elsewhere = Broker::builder().data_dir(&copy).start();
    meanwhile(elsewhere.client());
    elsewhere.kill();
    fs::remove_dir_all(broker.data_dir()).unwrap();
    fs::rename(copy, broker.data_dir()).unwrap();
    broker.restart();
}

fn put(client: &mut Client, keys: &[&str]) {
    keys.iter().for_each(|key| _ = client.put("t", key, "v"));
}

fn consumer(broker: &Broker, reset: &str) -> BaseConsumer {
    let settings = [
        ("group.id", "g"),
        ("auto.offset.reset", reset),
        ("enable.auto.commit", "false"),
    ];
    let consumer: BaseConsumer = rd::config(&broker.address(), &settings).create().unwrap();
    let mut start = TopicPartitionList::new();
    start
        .add_partition_offset("t", 0, Offset::Beginning)
        .unwrap();
    consumer.assign(&start).unwrap();
    consumer
}

#[test]
fn a_consumer_finds_the_truncation_though_its_offsets_are_used_again() {
    let mut broker = with_topic();
    put(&mut broker.client(), &["kept"]);
    back_up(&broker);
    put(&mut broker.client(), &["lost-1", "lost-2"]);
    let [rewinding, strict] = ["latest", "error"].map(|reset| consumer(&broker, reset));
    rd::take(&rewinding, 3);
    rd::take(&strict, 3);
    restore(&mut broker, |mut client| {
        put(&mut client, &["new-1", "new-2", "new-3"])
    });

    // Errors of the lost connection come first.
    let poll = |consumer: &BaseConsumer| {
        Some(
            consumer
                .poll(Duration::from_millis(50))?
                .map(|it| rd::record(&it)),
        )
    };
    let next = wait_for("a record", || poll(&rewinding)?.ok());
    assert_eq!((next.offset, &*next.to_string()), (1, "new-1=v"));
    wait_for("the truncation", || {
        let code = poll(&strict)?.unwrap_err().rdkafka_error_code();
        matches!(
            code?,
            RDKafkaErrorCode::LogTruncation | RDKafkaErrorCode::AutoOffsetReset
        )
        .then_some(())
    });
}

#[test]
fn the_apis_agree_on_the_epochs() {
    let mut broker = with_topic();
    put(&mut broker.client(), &["old"]);
    back_up(&broker);
    restore(&mut broker, |mut client| put(&mut client, &["new"]));
    let mut client = broker.client();
    let metadata = client.call(12, &MetadataRequest::default().with_topics(None));
    let epoch = metadata.topics[0].partitions[0].leader_epoch;
    assert!(epoch > 0);
    let described = client.call(0, &DescribeTopicPartitionsRequest::default());
    assert_eq!(described.topics[0].partitions[0].leader_epoch, epoch);
    let stamped = client
        .read_batches("t", 0)
        .into_iter()
        .map(|it| it.leader_epoch);
    assert_eq!(Vec::from_iter(stamped), [0, epoch]);

    for (timestamp, expected) in [(-2, (0, 0)), (0, (0, 0)), (-1, (2, epoch))] {
        let topic = ListOffsetsTopic::default()
            .with_name(topic_name("t"))
            .with_partitions(vec![
                ListOffsetsPartition::default().with_timestamp(timestamp),
            ]);
        let response = client.call(7, &ListOffsetsRequest::default().with_topics(vec![topic]));
        let found = &response.topics[0].partitions[0];
        assert_eq!((found.offset, found.leader_epoch), expected);
    }
    let agrees = (-1, -1);
    for (current, last_fetched, offset, code, diverging) in [
        (0, -1, 0, FencedLeaderEpoch.code(), agrees),
        (epoch + 1, -1, 0, UnknownLeaderEpoch.code(), agrees),
        (epoch, 0, 1, 0, agrees),
        (epoch, epoch, 2, 0, agrees),
        (epoch, 0, 2, 0, (0, 1)),
        (epoch, 0, 9, 0, (0, 1)),
        (epoch, epoch + 1, 1, OffsetOutOfRange.code(), agrees),
    ] {
        let mut request = Client::fetch_request("t", 0, offset);
        let asked = &mut request.topics[0].partitions[0];
        (asked.current_leader_epoch, asked.last_fetched_epoch) = (current, last_fetched);
        let response = client.call(12, &request);
        let answer = &response.responses[0].partitions[0];
        let end = &answer.diverging_epoch;
        assert_eq!(
            (answer.error_code, (end.epoch, end.end_offset)),
            (code, diverging)
        );
    }
}

#[test]
fn a_new_producer_does_not_get_the_id_of_a_lost_one() {
    let mut broker = with_topic();
    back_up(&broker);
    let lost = broker.client().init_producer();
    restore(&mut broker, drop);
    let mut client = broker.client();
    for ((id, epoch), key) in [(lost, "old"), (client.init_producer(), "new")] {
        let batch = BatchBuilder::new().producer(id, epoch, 0).put(key, "v");
        client.produce("t", 0, batch.build());
    }
    assert_eq!(client.contents("t"), ["old=v", "new=v"]);
}

#[test]
fn an_idempotent_producer_carries_on_across_the_gap() {
    let mut broker = with_topic();
    let producer = rd::Producer::new(&broker.address(), &[("enable.idempotence", "true")]);
    let send = |key| {
        producer.send("t", key, Some("v"));
        producer.flush()
    };
    send("kept");
    back_up(&broker);
    send("lost");
    restore(&mut broker, drop);
    assert_eq!([send("next"), send("last")], [[1], [2]]);
    let batches = broker.client().read_batches("t", 0);
    // It did not have to start afresh.
    assert_eq!(
        Vec::from_iter(batches.iter().map(|it| it.base_sequence)),
        [0, 2, 3]
    );
}

#[test]
fn a_transaction_cannot_commit_without_its_lost_records() {
    let mut broker = with_topic();
    let address = broker.address();
    let begin = |key| {
        let producer = rd::Producer::new(&address, &[("transactional.id", "app")]);
        producer.0.init_transactions(PATIENCE).unwrap();
        producer.0.begin_transaction().unwrap();
        producer.send("t", key, Some("v"));
        producer.flush();
        producer
    };
    let old = begin("half");
    back_up(&broker);
    old.send("t", "lost-half", Some("v"));
    old.flush();
    restore(&mut broker, drop);
    let offsets = broker.client().fetch("t", 0, 0);
    assert_eq!((offsets.last_stable_offset, offsets.high_watermark), (2, 2));
    let refusal = old.0.commit_transaction(PATIENCE).unwrap_err();
    assert_eq!(refusal.rdkafka_error_code(), Some(RDKafkaErrorCode::Fenced));

    begin("whole").0.commit_transaction(PATIENCE).unwrap();
    let committed = rd::read_all(&address, "t", 0, &[("isolation.level", "read_committed")]);
    assert_eq!(
        Vec::from_iter(committed.iter().map(ToString::to_string)),
        ["whole=v"]
    );
}
