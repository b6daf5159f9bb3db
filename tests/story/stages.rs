//! The three stages of the story, for clients too slow to be sure of catching them on the clock.
//!
//! The broker keeps its default deadlines of a day, so a stage lasts until the test shortens one.

use crate::support::{Broker, wait_until};

pub const TOPIC: &str = "users-demo";

pub const WRITTEN: &[&str] = &["user1=Alice", "user2=Bob", "user1 deleted"];
pub const COMPACTED: &[&str] = &["user2=Bob", "user1 deleted"];
pub const PURGED: &[&str] = &["user2=Bob"];

pub fn create_topic(broker: &Broker, topic: &str) {
    broker
        .client()
        .create_topic(topic, 1, &[("cleanup.policy", "compact")]);
}

/// Makes older values due, and waits until the topic holds `left`.
pub fn compact(broker: &Broker, topic: &str, left: &[&str]) {
    shorten(broker, topic, "max.compaction.lag.ms", left);
}

/// Makes tombstones due, and waits until the topic holds `left`.
pub fn purge(broker: &Broker, topic: &str, left: &[&str]) {
    shorten(broker, topic, "delete.retention.ms", left);
}

fn shorten(broker: &Broker, topic: &str, deadline: &str, left: &[&str]) {
    let mut client = broker.client();
    client.alter_topic(topic, &[(deadline, "1000")]);
    wait_until(&format!("{topic} to hold {left:?}"), || {
        client.contents(topic) == left
    });
}

/// Takes [`TOPIC`] from just written to purged. At each stage `read` is told how many records
/// there are, and must return them.
pub fn play(broker: &Broker, mut read: impl FnMut(usize) -> Vec<String>) {
    assert_eq!(broker.client().contents(TOPIC), WRITTEN);
    assert_eq!(read(WRITTEN.len()), WRITTEN);
    compact(broker, TOPIC, COMPACTED);
    assert_eq!(read(COMPACTED.len()), COMPACTED);
    purge(broker, TOPIC, PURGED);
    assert_eq!(read(PURGED.len()), PURGED);
}
