//! A source that is written to and compacted while it is copied, or whose answers are wrong.

use std::fs;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};

use crate::scenarios::{COMPACT, begin, transactional};
use crate::support::proxy::Proxy;
use crate::support::{Broker, PATIENCE, Port, lastword, rd, run, wait_until};
use crate::target::Target;

pub fn behind_a_proxy() -> (Broker, Proxy) {
    let port = Port::reserve();
    let advertised = format!("advertised.listeners=PLAINTEXT://{}", port.address());
    let source = Broker::with(&[&advertised]);
    let proxy = Proxy::start(port, source.address());
    (source, proxy)
}

fn compactor(source: &Broker) -> impl FnMut() + Send + 'static {
    let http = source.http_address();
    move || drop(run(lastword().args(["compact", "users", "--http", &http])))
}

#[test]
fn values_that_the_source_replaces_during_every_read_are_no_missed_deletes() {
    for is_transactional in [false, true] {
        let (source, proxy) = behind_a_proxy();
        let mut client = source.client();
        client.create_topic("users", 1, &[COMPACT]);
        for key in 0..40 {
            client.put("users", &key.to_string(), "old");
        }
        let (mut keys, mut compact) = (0..40, compactor(&source));
        let producer = transactional(&proxy.address(), "id");
        proxy.before_each_fetch(move || {
            let key = keys.next().unwrap().to_string();
            if is_transactional {
                begin(&producer, "users", &[(&key, Some("new"))]);
                producer.0.commit_transaction(PATIENCE).unwrap();
            } else {
                client.put("users", &key, "new");
            }
            compact();
        });
        let mut target = Target::of(&proxy.address());
        assert_eq!(
            target.import(&[])["pending"][0],
            "the topic users has grown"
        );
        proxy.before_each_fetch(|| ());
        target.import(&["--final"]);
        assert!(
            target
                .serve()
                .contents("users")
                .contains(&"1=new".to_owned())
        );
        target.broker.set("log.cleaner.enable", true);
        let mut ours = target.serve();
        target.broker.cli(&["compact", "users"]).success();
        assert_eq!(ours.contents("users"), source.client().contents("users"));
    }
}

#[test]
fn an_aborted_write_does_not_explain_a_missed_delete() {
    let (source, proxy) = behind_a_proxy();
    let mut client = source.client();
    client.create_topic("users", 1, &[COMPACT, ("delete.retention.ms", "0")]);
    client.put("users", "ann", "1");
    let mut target = Target::of(&proxy.address());
    target.import(&[]);
    client.delete("users", "ann");
    wait_until("the purge", || client.contents("users").is_empty());
    client.alter_topic("users", &[("min.compaction.lag.ms", "3600000")]);

    let mut producer = Some(transactional(&proxy.address(), "id"));
    proxy.before_each_fetch(move || {
        if let Some(producer) = producer.take() {
            begin(&producer, "users", &[("ann", Some("2"))]);
            producer.0.abort_transaction(PATIENCE).unwrap();
        }
    });
    target.assert_refuses("users", "offset 0: the source has deleted this value");
}

/// As a changelog of Kafka Streams looks at any moment.
#[test]
fn a_transaction_that_was_open_and_has_been_compacted_since_is_no_reason_to_refuse() {
    let source = Broker::start();
    source.client().create_topic("users", 1, &[COMPACT]);
    let producer = transactional(&source.address(), "id");
    begin(&producer, "users", &[("ann", Some("1"))]);
    let mut target = Target::of(&source.address());
    target.import(&[]);

    producer.send("users", "ann", Some("2"));
    producer.send("users", "bob", Some("1"));
    producer.0.commit_transaction(PATIENCE).unwrap();
    source.client().put("users", "ann", "3");
    source.cli(&["compact", "users"]).success();
    target.import(&["--final"]);
    assert_eq!(
        target.serve().contents("users"),
        ["ann=1", "bob=1", "ann=3"]
    );
}

#[test]
fn offsets_that_wait_in_a_transaction_keep_a_run_from_being_final() {
    let source = Broker::start();
    let mut client = source.client();
    client.create_topic("events", 1, &[]);
    client.put("events", "k", "v");
    client.commit("readers", "events", 0, 0);
    let producer = transactional(&source.address(), "id");
    begin(&producer, "events", &[]);
    let mut offsets = TopicPartitionList::new();
    (offsets.add_partition_offset("events", 0, Offset::Offset(1))).unwrap();
    let config = rd::config(&source.address(), &[("group.id", "readers")]);
    let consumer: BaseConsumer = config.create().unwrap();
    let group = consumer.group_metadata().unwrap();
    (producer
        .0
        .send_offsets_to_transaction(&offsets, &group, PATIENCE))
    .unwrap();

    let mut target = Target::of(&source.address());
    let said = target.try_import(&["--final"]).failure();
    assert!(
        said.contains("a transaction has offsets for the group"),
        "{said}"
    );
    assert_eq!(target.serve().committed("readers", "events", 0), Some(0));
    producer.0.commit_transaction(PATIENCE).unwrap();
    target.import(&["--final"]);
    assert_eq!(target.serve().committed("readers", "events", 0), Some(1));
}

#[test]
fn an_empty_answer_is_no_hole_and_a_false_count_no_crash() {
    let (source, proxy) = behind_a_proxy();
    let mut client = source.client();
    client.create_topic("users", 1, &[COMPACT]);
    client.put("users", "ann", "1");
    let mut target = Target::of(&proxy.address());
    let file = target.broker.scratch().join("client.properties");
    fs::write(&file, "default.api.timeout.ms=3000").unwrap();
    let mut fails_with = |words: &str| {
        let finished = target.try_import(&["--command-config", file.to_str().unwrap()]);
        assert_eq!(finished.status.code(), Some(2), "{finished:?}");
        assert!(finished.stderr.contains(words), "{finished:?}");
    };

    // The length of the records, and the ends of the three structures that hold them.
    let stored = client.fetch("users", 0, 0).records.unwrap();
    let records = [&[stored.len() as u8 + 1], &stored[..]].concat();
    proxy.replace(&records, &[1, 0, 0, 0]);
    fails_with("gives no records for users-0 at offset 0");

    // The count of partitions follows the name.
    proxy.replace(b"\x06users\x02\0\0\0", b"\x06users\xff\xff\xff\xff\x0f");
    fails_with("no answer from");
}
