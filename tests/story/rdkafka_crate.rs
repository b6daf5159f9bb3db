//! The story with the rdkafka crate: on the clock alone, and for a consumer that was away.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::stages::{self, COMPACTED, PURGED, TOPIC, WRITTEN};
use crate::support::{Broker, Codec, Record, rd, repository, wait_until};

/// Long enough for a reader on a busy machine to catch each stage.
const RETENTION: Duration = Duration::from_secs(4);

/// Goes in a header of each record, as librdkafka compresses only what gets smaller.
const PADDING: [u8; 500] = [b'.'; 500];

/// A stretch of time in which reads of a topic gave the same records.
struct Stage {
    records: Vec<Record>,
    first_read_ended: Instant,
    last_read_began: Instant,
}

#[test]
fn an_idle_topic_goes_through_the_stages_unaided_in_every_codec() {
    let broker = Broker::builder()
        .file(repository("config/demo.toml"))
        .set("log.cleaner.delete.retention.ms", RETENTION.as_millis())
        .start();
    thread::scope(|scope| {
        for codec in Codec::ALL {
            let broker = &broker;
            scope.spawn(move || play_on_the_clock(broker, codec));
        }
    });
}

fn play_on_the_clock(broker: &Broker, codec: Codec) {
    let topic = codec.name();
    stages::create_topic(broker, topic);
    write_story(broker, topic, codec);
    let seen = watch_until_purged(broker, topic);

    let contents: Vec<Vec<String>> = seen.iter().map(|stage| notation(&stage.records)).collect();
    assert_eq!(contents, [WRITTEN, COMPACTED, PURGED], "{topic}");
    // Survivors keep their offsets, timestamps and headers.
    assert_eq!(seen[1].records, seen[0].records[1..]);
    assert_eq!(seen[2].records, seen[0].records[1..2]);
    assert_eq!(broker.client().read_batches(topic, 0)[0].codec, codec);
    let outlived_alice_by_at_most = seen[2].first_read_ended - seen[0].last_read_began;
    assert!(
        outlived_alice_by_at_most >= RETENTION,
        "the tombstone went early"
    );
}

fn write_story(broker: &Broker, topic: &str, codec: Codec) {
    let settings = [
        ("compression.type", codec.name()),
        ("enable.idempotence", "true"),
    ];
    let producer = rd::Producer::new(&broker.address(), &settings);
    for (key, value) in [
        ("user1", Some("Alice")),
        ("user2", Some("Bob")),
        ("user1", None),
    ] {
        let padding = OwnedHeaders::new().insert(Header {
            key: "padding",
            value: Some(&PADDING[..]),
        });
        let mut record = BaseRecord::<str, str>::to(topic).key(key).headers(padding);
        record.payload = value;
        producer.0.send(record).unwrap();
    }
    assert_eq!(producer.flush(), [0, 1, 2]);
}

fn watch_until_purged(broker: &Broker, topic: &str) -> Vec<Stage> {
    let mut seen: Vec<Stage> = Vec::new();
    wait_until("the tombstone to go", || {
        let began = Instant::now();
        let records = rd::read_all(&broker.address(), topic, 0, &[]);
        let purged = records.len() <= PURGED.len();
        match seen.last_mut().filter(|stage| stage.records == records) {
            Some(stage) => stage.last_read_began = began,
            None => seen.push(Stage {
                records,
                first_read_ended: Instant::now(),
                last_read_began: began,
            }),
        }
        purged
    });
    seen
}

#[test]
fn a_group_that_was_stopped_gets_the_tombstone_when_it_returns() {
    let mut broker = Broker::start();
    stages::create_topic(&broker, TOPIC);
    let address = broker.address();
    let read_and_stop = |count| {
        let consumer = rd::subscribe(&address, "cache", TOPIC, &[]);
        let records = rd::take(&consumer, count);
        consumer.commit_consumer_state(CommitMode::Sync).unwrap();
        notation(&records)
    };
    let producer = rd::Producer::new(&address, &[]);
    producer.send(TOPIC, "user2", Some("Bob"));
    producer.send(TOPIC, "user1", Some("Alice"));
    producer.flush();
    assert_eq!(read_and_stop(2), ["user2=Bob", "user1=Alice"]);

    producer.send(TOPIC, "user1", None);
    producer.flush();
    stages::compact(&broker, TOPIC, COMPACTED);
    assert!(broker.stop().success());
    broker.restart();

    assert_eq!(read_and_stop(1), ["user1 deleted"]);
}

fn notation(records: &[Record]) -> Vec<String> {
    records.iter().map(Record::to_string).collect()
}
