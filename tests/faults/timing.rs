//! Kills, pauses and changed settings at awkward moments. These tests let real time pass, since
//! that is the fault, and a slow machine only makes it longer.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{BatchBuilder, Broker, Client, wait_for, wait_until};

/// A compacted topic whose one tombstone has just begun its retention.
fn with_tombstone(broker: &Broker, settings: &[(&str, &str)]) -> Client {
    let mut client = broker.client();
    client.create_topic("users", 1, &[("cleanup.policy", "compact")]);
    client.put("users", "user1", "Alice");
    client.commit("stopped", "users", 0, 1);
    client.delete("users", "user1");
    broker.cli(&["compact", "users"]).success();
    client.alter_topic("users", settings);
    client
}

fn partition_status(broker: &Broker) -> Value {
    let status = broker.cli(&["status", "users", "--json"]).success();
    serde_json::from_str::<Value>(&status).unwrap()["topics"][0]["partitions"][0].take()
}

#[test]
fn a_write_to_a_long_idle_partition_is_stored_once_across_a_kill() {
    let expiration = Duration::from_secs(6);
    let mut broker = Broker::with(&["producer.id.expiration.ms=6000"]);
    broker.client().create_topic("users", 1, &[]);
    broker.client().put("users", "k", "v");
    assert!(broker.stop().success());
    broker.restart();
    sleep(expiration);
    let batch = BatchBuilder::new()
        .producer(1, 0, 0)
        .put("k", "once")
        .build();
    assert_eq!(broker.client().produce("users", 0, batch.clone()), 1);
    broker.kill();
    let began = Instant::now();
    broker.restart();
    sleep(Duration::from_secs(1));
    let offset = broker.client().produce("users", 0, batch);
    assert!(offset == 1 || began.elapsed() >= expiration);
}

#[test]
fn restarts_do_not_prolong_a_hold() {
    let mut broker = Broker::start();
    with_tombstone(
        &broker,
        &[
            ("delete.retention.ms", "1000"),
            ("tombstone.hold.max.ms", "5000"),
        ],
    );
    wait_until("the purge", || {
        broker.restart();
        sleep(Duration::from_secs(3));
        broker.client().contents("users").is_empty()
    });
}

#[test]
fn after_a_pause_consumers_get_time_to_read_a_tombstone() {
    let retention = Duration::from_secs(4);
    let mut broker = Broker::start();
    let began = Instant::now();
    let mut client = with_tombstone(&broker, &[("delete.retention.ms", "4000")]);
    broker.process().signal(Signal::STOP);
    let was_stopped_in_time = began.elapsed() < retention;
    sleep(retention + Duration::from_secs(1));
    let resumed = Instant::now();
    broker.process().signal(Signal::CONT);
    wait_until("the purge", || client.contents("users").is_empty());
    assert!(resumed.elapsed() >= retention - Duration::from_millis(10) || !was_stopped_in_time);
}

#[test]
fn raising_the_retention_stops_a_purge_that_is_under_way() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("users", 1, &[("cleanup.policy", "compact")]);
    let records = BatchBuilder::new().put("large", "v".repeat(500_000));
    client.produce("users", 0, records.delete("user1").build());
    broker.cli(&["compact", "users"]).success();
    broker.set("log.cleaner.io.max.bytes.per.second", 100_000);
    broker.restart();

    let mut client = broker.client();
    client.alter_topic("users", &[("delete.retention.ms", "1")]);
    wait_until("the purge to begin", || {
        partition_status(&broker)["cleaning"] == true
    });
    client.alter_topic("users", &[("delete.retention.ms", "86400000")]);
    let status = wait_for("the pass to end", || {
        Some(partition_status(&broker)).filter(|status| status["cleaning"] == false)
    });
    assert_eq!(
        (&status["tombstones"], &status["failure"]),
        (&1.into(), &Value::Null)
    );
}
