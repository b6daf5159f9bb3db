//! Later runs.

use std::fs;

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::{CreatePartitionsRequest, DeleteGroupsRequest};
use rdkafka::producer::Producer as _;

use crate::copy::with_lastword;
use crate::scenarios::{self, COMPACT, begin, transactional};
use crate::support::{BatchBuilder, Broker, PATIENCE, files_below, text, topic_name, wait_until};
use crate::target::{Target, own_settings};

#[test]
fn a_purged_tombstone_is_noticed() {
    with_lastword(scenarios::a_purged_tombstone_is_noticed);
}

#[test]
fn a_topic_that_was_made_again_is_refused() {
    with_lastword(scenarios::a_topic_that_was_made_again_is_refused);
}

#[test]
fn every_change_follows_even_after_a_trial_that_only_read() {
    let source = Broker::start();
    let mut client = source.client();
    client.create_topic("table", 1, &[COMPACT, ("segment.ms", "60000")]);
    client.create_topic("events", 1, &[]);
    for value in ["1", "2", "3"] {
        client.put("table", "k", value);
        client.put("events", "k", value);
    }
    client.commit("stays", "table", 0, 1);
    client.commit("goes", "table", 0, 1);
    let mut target = Target::of(&source.address());
    target.import(&[]);

    target.broker.set("log.cleaner.enable", true);
    let mut ours = target.serve();
    target.broker.cli(&["compact", "table"]).success();
    ours.commit("stays", "events", 0, 3);
    ours.commit("trial", "events", 0, 3);

    client.put("table", "other", "1");
    client.alter_topic("table", &[("segment.ms", "70000")]);
    let more = CreatePartitionsTopic::default()
        .with_name(topic_name("table"))
        .with_count(2)
        .with_assignments(None);
    client.call(
        3,
        &CreatePartitionsRequest::default().with_topics(vec![more]),
    );
    client.produce("table", 1, BatchBuilder::new().put("far", "1").build());
    client.put("events", "never", "seen");
    client.produce(
        "events",
        0,
        BatchBuilder::new().put("k", "4").put("k", "5").build(),
    );
    client.delete_records("events", 5);
    client.create_topic("late", 1, &[]);
    client.commit("stays", "table", 0, 4);
    client.call(
        2,
        &DeleteGroupsRequest::default().with_groups_names(vec![text("goes").into()]),
    );

    let report = target.import(&["--final"]);
    assert_eq!(
        (
            &report["topics"][2]["topic"],
            &report["topics"][2]["records"]
        ),
        (&"table".into(), &2.into())
    );
    assert_eq!(
        report["notes"]["only the copy has offsets for the group"][0],
        "trial"
    );
    assert_eq!(
        report["notes"]["offsets that the source no longer has were removed"],
        serde_json::json!(["goes", "stays"])
    );
    let mut ours = target.serve();
    assert_eq!(ours.contents("table"), ["k=3", "other=1"]);
    assert_eq!(
        (ours.end_offset("table", 1), ours.end_offset("late", 0)),
        (1, 0)
    );
    target.assert_same("events", 1);
    assert_eq!(
        own_settings(&mut ours, "table"),
        own_settings(&mut client, "table")
    );
    let positions = [("stays", "table"), ("stays", "events"), ("goes", "table")];
    assert_eq!(
        positions.map(|(group, topic)| ours.committed(group, topic, 0)),
        [Some(4), None, None]
    );
}

#[test]
fn a_copy_that_was_written_to_is_refused_and_the_others_go_on() {
    let source = Broker::start();
    let mut client = source.client();
    let mut target = Target::of(&source.address());
    for topic in ["touched", "spared"] {
        client.create_topic(topic, 1, &[]);
    }
    target.import(&[]);
    target.serve().put("touched", "mine", "1");
    for topic in ["touched", "spared"] {
        client.put(topic, "theirs", "1");
    }
    target.assert_refuses("touched", "a broker has written to partition 0");
    let mut ours = target.serve();
    assert_eq!(
        [ours.contents("touched"), ours.contents("spared")],
        [["mine=1"], ["theirs=1"]]
    );
}

#[test]
fn a_topic_that_the_source_has_deleted_goes_only_when_it_is_named() {
    let source = Broker::start();
    source.client().create_topic("old", 1, &[]);
    source.client().put("old", "k", "v");
    let mut target = Target::of(&source.address());
    target.import(&[]);
    source.client().delete_topic("old");
    target.assert_refuses("old", "the source no longer shows it");
    assert_eq!(target.serve().contents("old"), ["k=v"]);
    target.import(&["--drop", "old"]);
    let mut files = files_below(target.broker.data_dir()).into_iter();
    assert!(!files.any(|it| it.to_string_lossy().contains("old-0")));
}

#[test]
fn a_source_that_lost_records_is_refused_before_and_after_it_has_grown_back() {
    let mut source = Broker::start();
    source.client().create_topic("events", 1, &[]);
    source.client().put("events", "k", "1");
    let backup = source.scratch().join("backup");
    source.cli(&["backup", backup.to_str().unwrap()]).success();
    source.client().put("events", "k", "lost");
    let mut target = Target::of(&source.address());
    target.import(&[]);

    source.lose_disk();
    fs::rename(backup, source.data_dir()).unwrap();
    source.restart();
    target.assert_refuses("events", "the source has lost records");
    source.client().put("events", "k", "other");
    source.client().put("events", "k", "more");
    target.assert_refuses("events", "offset 1: the source has other records");
}

#[test]
fn an_abort_that_was_purged_does_not_turn_into_a_commit() {
    let source = Broker::start();
    let mut client = source.client();
    client.create_topic("users", 1, &[COMPACT, ("delete.retention.ms", "0")]);
    client.put("users", "ann", "1");
    let producer = transactional(&source.address(), "id");
    begin(&producer, "users", &[("ann", None)]);
    let mut target = Target::of(&source.address());
    target.import(&[]);

    producer.0.abort_transaction(PATIENCE).unwrap();
    wait_until("the purge", || {
        client
            .read_batches("users", 0)
            .iter()
            .all(|it| !it.transactional)
    });
    target.assert_refuses("users", "may have purged the end of a transaction");
    begin(&producer, "users", &[("bob", Some("1"))]);
    producer.0.commit_transaction(PATIENCE).unwrap();
    target.assert_refuses("users", "may have purged the end of a transaction");
}

#[test]
fn records_that_a_trial_has_deleted_are_noted_or_refused() {
    let source = Broker::start();
    let mut client = source.client();
    for (topic, retention_ms) in [("expiring", "3600000"), ("kept", "-1")] {
        client.create_topic(topic, 1, &[("retention.ms", retention_ms)]);
        client.put(topic, "k", "v");
    }
    let mut target = Target::of(&source.address());
    target.import(&[]);
    let mut ours = target.serve();
    ours.delete_records("expiring", 1);
    ours.delete_records("kept", 1);
    target.assert_refuses("kept", "has lost the records before offset 1");
    let note = "retention has removed records from the copy sooner than from the source";
    let report = target.import(&["--drop", "kept"]);
    assert_eq!(report["notes"][note], serde_json::json!(["expiring"]));
    assert_eq!(target.serve().contents("kept"), ["k=v"]);
}
