//! No group misses a delete in silence: holds, and the list of missed deletes.

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_delete_request::{
    OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};
use kafka_protocol::messages::{DeleteGroupsRequest, OffsetCommitRequest, OffsetDeleteRequest};
use serde_json::{Value, json};

use crate::support::{Broker, Client, text, topic_name, wait_until};
use crate::tools::{HOSTILE, assert_defused, assert_mentions, on_disk, table};

const BRIEF: (&str, &str) = ("delete.retention.ms", "1000");

fn missed(broker: &Broker) -> Value {
    let status = broker.json(&["status"], 0);
    let entries = status["missed_deletes"].as_array().unwrap().iter();
    entries
        .map(|entry| json!([entry["group"], entry["topic"], entry["partition"]]))
        .collect()
}

/// Writes a value, lets `groups` read it, and deletes it at offset 2.
fn delete_behind(client: &mut Client, topic: &str, groups: &[&str]) {
    client.put(topic, "kept", "v");
    client.put(topic, "k", "old-value");
    for group in groups {
        client.commit(group, topic, 0, 2);
    }
    client.delete(topic, "k");
}

fn wait_for_purge(client: &mut Client, topic: &str) {
    wait_until("the purge", || client.contents(topic) == ["kept=v"]);
}

#[test]
fn a_tombstone_is_held_until_every_group_has_passed_it_or_the_hold_ends() {
    let broker = Broker::with(&["tombstone.hold.max.ms=3600000"]);
    let mut client = table(&broker, "held", 1, &[BRIEF]);
    table(
        &broker,
        "limited",
        1,
        &[BRIEF, ("tombstone.hold.max.ms", "1000")],
    );
    delete_behind(&mut client, "held", &["quick", "slow"]);
    delete_behind(&mut client, "limited", &["slow"]);
    client.commit("quick", "held", 0, 3);

    // The other topic's purge shows that the retention of both is well over.
    wait_for_purge(&mut client, "limited");
    let held_for =
        || broker.json(&["status", "held"], 0)["topics"][0]["partitions"][0]["held_for"].clone();
    wait_until("the hold", || held_for() == json!(["slow"]));
    broker.cli(&["compact", "held"]).exits(0);
    assert_eq!(client.contents("held"), ["kept=v", "k deleted"]);
    assert!(!on_disk(broker.data_dir(), "old-value"));
    assert_mentions(
        broker.cli(&["explain", "held", "k"]).exits(0),
        &["slow", "tombstone.hold.max.ms"],
    );
    broker.cli(&["health"]).exits(0);

    client.commit("slow", "held", 0, 3);
    wait_for_purge(&mut client, "held");
    assert_eq!(missed(&broker), json!([["slow", "limited", 0]]));
}

#[test]
fn a_missed_delete_is_reported_until_the_group_is_reset_or_deleted() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[BRIEF]);
    client.commit("unstarted", "t", 0, 0);
    delete_behind(&mut client, "t", &[HOSTILE, "cache"]);
    client.commit("current", "t", 0, 3);
    wait_for_purge(&mut client, "t");

    let both = json!([[HOSTILE, "t", 0], ["cache", "t", 0]]);
    assert_eq!(missed(&broker), both);
    let printed = broker.cli(&["status", "t"]).exits(0);
    assert_defused(&printed);
    assert_mentions(printed, &["Missed deletes", "empty", "replay alone"]);
    broker.wait_for_log("cache");
    broker.wait_for_log("forged_line");
    assert_defused(&broker.log());
    assert_eq!(broker.metric("lastword_missed_deletes_total"), Some(2.0));
    let series = r#"lastword_group_missed_deletes{consumergroup="cache",topic="t",partition="0"}"#;
    assert_eq!(broker.metric(series), Some(1.0));

    // Catching up brings the lag to 0, and leaves the deleted key in the group's copy.
    client.commit("cache", "t", 0, 3);
    broker.restart();
    assert_eq!(missed(&broker), both);

    let mut client = broker.client();
    client.commit("cache", "t", 0, 0);
    assert_eq!(missed(&broker), json!([[HOSTILE, "t", 0]]));
    let delete = DeleteGroupsRequest::default().with_groups_names(vec![text(HOSTILE).into()]);
    assert_eq!(client.call(2, &delete).results[0].error_code, 0);
    broker.restart();
    assert_eq!(missed(&broker), json!([]));
}

#[test]
fn a_missed_delete_outlives_the_groups_offsets() {
    let broker = Broker::with(&["offsets.retention.check.interval.ms=50"]);
    let mut client = table(&broker, "t", 1, &[BRIEF]);
    delete_behind(&mut client, "t", &["gone"]);
    wait_for_purge(&mut client, "t");

    // Up to version 4 a commit may bring its own retention, which spares this test a minute.
    client.call(4, &brief_commit("gone", "t", 2));
    wait_until("the offsets to expire", || {
        client.committed("gone", "t", 0).is_none()
    });
    assert_eq!(missed(&broker), json!([["gone", "t", 0]]));

    let delete = DeleteGroupsRequest::default().with_groups_names(vec![text("gone").into()]);
    client.call(2, &delete);
    assert_eq!(missed(&broker), json!([]));
}

fn brief_commit(group: &str, topic: &str, offset: i64) -> OffsetCommitRequest {
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic_name(topic))
        .with_partitions(vec![partition]);
    OffsetCommitRequest::default()
        .with_group_id(text(group).into())
        .with_retention_time_ms(1)
        .with_topics(vec![topic])
}

#[test]
fn retention_that_removes_an_unread_tombstone_is_reported_too() {
    let broker = Broker::with(&["log.retention.check.interval.ms=50"]);
    let mut client = table(&broker, "t", 1, &[("cleanup.policy", "compact,delete")]);
    delete_behind(&mut client, "t", &["slow"]);
    client.commit("current", "t", 0, 3);
    client.alter_topic("t", &[("retention.ms", "1")]);
    wait_until("the report", || {
        missed(&broker) == json!([["slow", "t", 0]])
    });

    // The start is no longer offset 0.
    client.commit("slow", "t", 0, 3);
    assert_eq!(missed(&broker), json!([]));
}

#[test]
fn the_command_that_status_advises_cures_a_missed_delete() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[BRIEF]);
    delete_behind(&mut client, "t", &["cache", "stuck"]);
    wait_for_purge(&mut client, "t");
    broker.wait_for_log("lastword groups reset GROUP --topic t");
    let moved_on = broker.cli(&["groups", "reset", "cache", "--to-latest"]);
    assert_mentions(moved_on.exits(0), &["only a reset to the earliest"]);
    broker
        .cli(&["groups", "reset", "cache", "--dry-run"])
        .exits(0);

    let status = broker.cli(&["status"]).stdout;
    let cure = status.split("To replay: lastword ").nth(1).unwrap();
    let command = cure.lines().next().unwrap().split(' ');
    assert_mentions(
        crate::support::run(crate::support::lastword().args(command)).exits(0),
        &["clears a missed delete", "own copy"],
    );
    assert_eq!(missed(&broker), json!([["stuck", "t", 0]]));
    assert_eq!(client.committed("cache", "t", 0), Some(0));

    // This one stands at the start already, where a commit of the same offset clears nothing.
    client.alter_topic("t", &[("cleanup.policy", "compact,delete")]);
    client.delete_records("t", 2);
    broker.cli(&["groups", "reset", "stuck"]).exits(0);
    broker.restart();
    assert_eq!(missed(&broker), json!([]));
}

#[test]
fn a_group_that_has_only_its_missed_delete_left_is_not_taken_for_a_misspelt_one() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[BRIEF]);
    delete_behind(&mut client, "t", &["cache"]);
    wait_for_purge(&mut client, "t");
    let topic = OffsetDeleteRequestTopic::default()
        .with_name(topic_name("t"))
        .with_partitions(vec![OffsetDeleteRequestPartition::default()]);
    let request = OffsetDeleteRequest::default().with_group_id(text("cache").into());
    client.call(0, &request.with_topics(vec![topic]));
    assert_eq!(client.committed("cache", "t", 0), None);
    let said = broker.cli(&["groups", "reset", "cache"]).exits(0);
    assert!(said.contains("clears a missed") && !said.contains("check its name"));
}
