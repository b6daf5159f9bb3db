//! What goes into a fixture, and what a broker that opens one must show.
//!
//! Fixtures are opened years after they were written, so nothing checked here may expire.

use kafka_protocol::messages::MetadataRequest;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};

use crate::support::{BatchBuilder, Broker, Client, Codec, PATIENCE, Record, rd, wait_until};

const FOR_EVER: &str = "9223372036854775807";
const TIMESTAMP: i64 = 1_700_000_000_000;

/// Leaves the broker killed in the middle of a transaction.
pub fn write(broker: &mut Broker) {
    let mut client = broker.client();
    write_compacted_topic(&mut client);
    write_groups(broker);
    // What comes before is found through checkpoints, and what comes after by recovery.
    assert!(broker.stop().success());
    broker.restart();
    write_transactions(broker);
}

pub fn check(broker: &Broker) {
    let mut client = broker.client();
    let topics = client
        .call(12, &MetadataRequest::default().with_topics(None))
        .topics;
    let mut topics: Vec<_> = topics
        .iter()
        .filter(|topic| !topic.is_internal)
        .map(|topic| {
            (
                topic.name.as_ref().unwrap().as_str(),
                topic.partitions.len(),
            )
        })
        .collect();
    topics.sort();
    assert_eq!(topics, [("orders", 1), ("users", 3)]);

    check_compacted_topic(&mut client);
    assert_eq!(client.committed("classic", "users", 0), Some(1));
    assert_eq!(client.committed("consumer", "users", 0), Some(1));
    assert_eq!(client.committed("in-transaction", "users", 0), Some(3));
    check_transactions(broker);
    check_that_compaction_goes_on(&mut client);
}

/// Holes, a trimmed batch in each codec, a tombstone that has done its work and one that has not.
fn write_compacted_topic(client: &mut Client) {
    let settings = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", FOR_EVER),
        ("max.compaction.lag.ms", "1000"),
    ];
    client.create_topic("users", 3, &settings);
    // Partition 1 is large enough for an index and a key filter. Partition 2 stays unwritten.
    for key in ["large-0", "large-0", "large-1", "large-2"] {
        let batch = BatchBuilder::new().put(key, "v".repeat(100_000));
        client.produce("users", 1, batch.build());
    }
    let (id, epoch) = client.init_producer();
    for (sequence, codec) in (0..).step_by(2).zip(Codec::ALL) {
        let batch = BatchBuilder::new()
            .timestamp(TIMESTAMP)
            .codec(codec)
            .producer(id, epoch, sequence);
        let batch = batch
            .put(codec.name(), "kept")
            .header("origin", Some(b"fixture"));
        client.produce("users", 0, batch.put("alice", codec.name()).build());
    }
    client.put("users", "alice", "last");
    client.delete("users", "alice");
    wait_until("compaction", || {
        client.contents("users").len() == Codec::ALL.len() + 1 && large_offsets(client) == [1, 2, 3]
    });
    client.alter_topic("users", &[("max.compaction.lag.ms", FOR_EVER)]);
    client.delete("users", "gzip");
}

fn check_compacted_topic(client: &mut Client) {
    let records = client.read_all("users", 0);
    let expected = [
        "0 none=kept",
        "2 gzip=kept",
        "4 snappy=kept",
        "6 lz4=kept",
        "8 zstd=kept",
        "11 alice deleted",
        "12 gzip deleted",
    ];
    assert_eq!(with_offsets(&records), expected);
    assert_eq!(records[4].timestamp, TIMESTAMP);
    assert_eq!(
        records[4].headers,
        [("origin".into(), Some(b"fixture".to_vec()))]
    );
    assert_eq!(large_offsets(client), [1, 2, 3]);
    assert_eq!(client.end_offset("users", 2), 0);
}

fn large_offsets(client: &mut Client) -> Vec<i64> {
    let records = client.read_all("users", 1);
    records.iter().map(|record| record.offset).collect()
}

/// The new build's cleaner relies on the old build's key filters and marks.
fn check_that_compaction_goes_on(client: &mut Client) {
    assert_eq!(client.delete("users", "lz4"), 13);
    client.produce("users", 1, BatchBuilder::new().delete("large-1").build());
    client.alter_topic("users", &[("delete.retention.ms", "1000")]);
    wait_until("the deleted keys to go", || {
        client.contents("users") == ["none=kept", "snappy=kept", "zstd=kept"]
            && large_offsets(client) == [1, 3]
    });
}

fn write_groups(broker: &Broker) {
    for protocol in ["classic", "consumer"] {
        let member = rd::subscribe(
            &broker.address(),
            protocol,
            "users",
            &[("group.protocol", protocol)],
        );
        rd::take(&member, 1);
        member.commit(&position(1), CommitMode::Sync).unwrap();
    }
}

fn write_transactions(broker: &mut Broker) {
    broker
        .client()
        .create_topic("orders", 1, &[("retention.ms", "-1")]);
    let group: BaseConsumer = rd::config(&broker.address(), &[("group.id", "in-transaction")])
        .create()
        .unwrap();
    let group = group.group_metadata().unwrap();
    let producer = rd::Producer::new(&broker.address(), &[("transactional.id", "fixture")]);
    producer.0.init_transactions(PATIENCE).unwrap();
    let begin = |fate, offset| {
        producer.0.begin_transaction().unwrap();
        producer.send("orders", "order", Some(fate));
        producer.flush();
        producer
            .0
            .send_offsets_to_transaction(&position(offset), &group, PATIENCE)
            .unwrap();
    };
    begin("committed", 3);
    producer.0.commit_transaction(PATIENCE).unwrap();
    begin("aborted", 5);
    producer.0.abort_transaction(PATIENCE).unwrap();
    begin("open", 7);
    broker.kill();
}

fn check_transactions(broker: &Broker) {
    let mut client = broker.client();
    let newest_id = client.read_batches("orders", 0)[0].producer_id;
    assert!(
        client.init_producer().0 > newest_id,
        "a producer id was issued again"
    );

    // The producer's successor aborts the open transaction, unless its timeout already has.
    let producer = rd::Producer::new(&broker.address(), &[("transactional.id", "fixture")]);
    producer.0.init_transactions(PATIENCE).unwrap();
    assert_eq!(client.put("orders", "order", "new"), 6);
    let committed = rd::read_all(
        &broker.address(),
        "orders",
        0,
        &[("isolation.level", "read_committed")],
    );
    assert_eq!(
        with_offsets(&committed),
        ["0 order=committed", "6 order=new"]
    );
    assert_eq!(
        client.contents("orders"),
        [
            "order=committed",
            "order=aborted",
            "order=open",
            "order=new"
        ]
    );
    assert_eq!(client.committed("in-transaction", "users", 0), Some(3));
}

fn position(offset: i64) -> TopicPartitionList {
    let mut offsets = TopicPartitionList::new();
    offsets
        .add_partition_offset("users", 0, Offset::Offset(offset))
        .unwrap();
    offsets
}

fn with_offsets(records: &[Record]) -> Vec<String> {
    records
        .iter()
        .map(|record| format!("{} {record}", record.offset))
        .collect()
}
