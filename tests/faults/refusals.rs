//! A batch that is refused and sent again is stored once, and in its place.

use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceRequest;
use rdkafka::producer::{Producer as _, PurgeConfig};
use uuid::Uuid;

use crate::STORAGE_ERROR;
use crate::support::{BatchBuilder, Broker, Client, PATIENCE, rd, wait_until};

const COMPACTED: [(&str, &str); 1] = [("cleanup.policy", "compact")];

/// The error code and the offset for a record of an idempotent producer.
fn send(client: &mut Client, producer: i64, sequence: i32, value: &str) -> (i16, i64) {
    let batch = BatchBuilder::new()
        .producer(producer, 0, sequence)
        .put("k", value);
    let answer = client.try_produce("users", 0, batch.build()).unwrap();
    (answer.error_code, answer.base_offset)
}

#[test]
fn on_a_full_disk_librdkafka_reports_as_delivered_only_what_is_stored() {
    for transactional_id in [None, Some("writer")] {
        let mut broker = Broker::start();
        broker.client().create_topic("users", 1, &COMPACTED);
        // Values are refused, and tombstones may use half of the reserve.
        let disk = rustix::fs::statvfs(broker.data_dir()).unwrap();
        broker.set(
            "log.disk.reserve.bytes",
            disk.f_bavail * disk.f_frsize / 2 * 3,
        );
        broker.restart();
        let mut settings = vec![("enable.idempotence", "true"), ("batch.num.messages", "1")];
        settings.extend(transactional_id.map(|id| ("transactional.id", id)));
        let producer = rd::Producer::new(&broker.address(), &settings);
        if transactional_id.is_some() {
            producer.0.init_transactions(PATIENCE).unwrap();
            producer.0.begin_transaction().unwrap();
        }
        producer.send("users", "a", Some("1"));
        producer.send("users", "b", None);
        broker.wait_for_log("writes are refused");
        assert!(producer.0.flush(Duration::from_secs(2)).is_err());
        assert_eq!(broker.client().end_offset("users", 0), 0);

        broker.set("log.disk.reserve.bytes", 0);
        broker.restart();
        assert_eq!(producer.flush(), [0, 1]);
        if transactional_id.is_some() {
            producer.0.commit_transaction(PATIENCE).unwrap();
        }
        assert_eq!(broker.client().contents("users"), ["a=1", "b deleted"]);
    }
}

#[test]
fn a_failed_write_is_not_overtaken_and_degrades_health_until_one_succeeds() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("users", 1, &[]);
    let large = "v".repeat(100_000);
    broker.limit_file_size(Some(50_000));
    assert_eq!(send(&mut client, 1, 40, &large).0, STORAGE_ERROR);
    assert_eq!(send(&mut broker.client(), 1, 41, "small").0, STORAGE_ERROR);
    assert!(
        broker
            .cli(&["health"])
            .failure()
            .contains("users partition 0: writes fail")
    );

    broker.limit_file_size(None);
    assert_eq!(send(&mut client, 1, 40, &large), (0, 0));
    assert_eq!(send(&mut client, 1, 41, "small"), (0, 1));
    broker.cli(&["health"]).success();
}

#[test]
fn a_batch_that_came_before_its_topic_or_arrived_garbled_is_not_overtaken() {
    let broker = Broker::start();
    let mut client = broker.client();
    let unknown = ResponseError::UnknownTopicOrPartition.code();
    assert_eq!(send(&mut client, 1, 0, "first").0, unknown);
    client.create_topic("users", 1, &[]);
    let batch = BatchBuilder::new().producer(2, 0, 0).put("k", "first");
    let mut garbled = batch.build().to_vec();
    *garbled.last_mut().unwrap() ^= 1;
    let answer = client.try_produce("users", 0, garbled.into()).unwrap();
    assert_eq!(answer.error_code, ResponseError::CorruptMessage.code());

    for (producer, offset) in [(1, 0), (2, 2)] {
        assert_eq!(send(&mut client, producer, 1, "second").0, STORAGE_ERROR);
        assert_eq!(send(&mut client, producer, 0, "first"), (0, offset));
        assert_eq!(send(&mut client, producer, 1, "second"), (0, offset + 1));
    }
}

#[test]
fn a_refusal_that_cannot_be_remembered_is_answered_and_closes_the_connection() {
    let broker = Broker::start();
    let batch = BatchBuilder::new().producer(1, 0, 0).put("k", "v").build();
    let mut by_id = Client::produce_request("", 0, batch.clone());
    by_id.topic_data[0].topic_id = Uuid::from_u128(7);
    let mut too_many = Client::produce_request("users", 0, batch);
    let data = &mut too_many.topic_data[0].partition_data;
    *data = Vec::from_iter((0..70_000).map(|index| data[0].clone().with_index(index)));
    for (version, request) in [(13, by_id), (9, too_many)] {
        let mut client = broker.client();
        let answer = client.call(version, &request);
        assert_ne!(answer.responses[0].partition_responses[0].error_code, 0);
        assert!(client.is_closed_by_broker());
    }
}

#[test]
fn a_producer_is_remembered_however_many_others_write() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("users", 1, &[]);
    assert_eq!(send(&mut client, 0, 0, "once"), (0, 0));
    for first in (1..=10_000).step_by(100) {
        for producer in first..first + 100 {
            let batch = BatchBuilder::new().producer(producer, 0, 0).put("k", "v");
            (client.send(9, &Client::produce_request("users", 0, batch.build()))).unwrap();
        }
        (0..100).for_each(|_| _ = client.receive::<ProduceRequest>(9).unwrap());
    }
    assert_eq!(client.end_offset("users", 0), 10_001);
    assert_eq!(send(&mut client, 0, 0, "once"), (0, 0));
}

#[test]
fn at_the_limit_of_producers_it_is_the_newcomer_that_waits() {
    let broker = Broker::with(&["max.producers.per.partition=1"]);
    let mut client = broker.client();
    client.create_topic("users", 1, &[]);
    assert_eq!(send(&mut client, 1, 0, "once"), (0, 0));
    assert_eq!(send(&mut client, 2, 0, "later").0, STORAGE_ERROR);
    assert_eq!(send(&mut client, 1, 0, "once"), (0, 0));
    assert!(
        broker
            .cli(&["health"])
            .failure()
            .contains("max.producers.per.partition")
    );
}

#[test]
fn librdkafka_goes_on_after_it_has_given_up_a_refused_batch() {
    let mut broker = Broker::start();
    broker.client().create_topic("users", 1, &[]);
    let producer = rd::Producer::new(&broker.address(), &[("enable.idempotence", "true")]);
    broker.limit_file_size(Some(50_000));
    producer.send("users", "given up", Some(&"v".repeat(100_000)));
    broker.wait_for_log("File too large");
    wait_until("the purge", || {
        producer.0.purge(PurgeConfig::default().queue());
        producer.0.flush(Duration::from_millis(10)).is_ok()
    });
    assert!(producer.try_flush()[0].is_err());

    producer.send("users", "next", Some("v"));
    assert_eq!(producer.flush(), [0]);
}
