//! What clears the report that a group has missed a delete, and what does not.

use kafka_protocol::ResponseError;

use crate::support::{BatchBuilder, Broker, wait_until};
use crate::wire::commit_request;

fn missed_by(broker: &Broker) -> Vec<String> {
    let status = broker.cli(&["status", "--json"]).stdout;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    let missed = status["missed_deletes"].as_array().unwrap().iter();
    let mut groups: Vec<_> = missed
        .map(|it| it["group"].as_str().unwrap().to_owned())
        .collect();
    groups.sort();
    groups
}

#[test]
fn a_missed_delete_clears_only_by_a_reset_to_the_start_or_the_groups_deletion() {
    let mut broker = Broker::with(&["offsets.retention.check.interval.ms=20"]);
    let mut client = broker.client();
    let settings = [("cleanup.policy", "compact"), ("delete.retention.ms", "1")];
    client.create_topic("users", 1, &settings);
    client.put("users", "alice", "here");
    let groups = ["deleted", "expired", "moved on", "reset"];
    for group in groups {
        client.commit(group, "users", 0, 1);
    }
    client.delete("users", "alice");
    wait_until("the purge", || missed_by(&broker) == groups);

    client.call(
        4,
        &commit_request("expired", "users", 1).with_retention_time_ms(1),
    );
    wait_until("the offset to expire", || {
        client.committed("expired", "users", 0).is_none()
    });
    client.commit("moved on", "users", 0, 2);
    assert_eq!(missed_by(&broker), groups);

    client.commit("reset", "users", 0, 0);
    assert_eq!(client.delete_group("deleted"), None);
    broker.restart();
    assert_eq!(missed_by(&broker), ["expired", "moved on"]);

    let mut client = broker.client();
    assert_eq!(client.delete_group("expired"), None);
    assert_eq!(
        client.delete_group("expired"),
        Some(ResponseError::GroupIdNotFound)
    );
    assert_eq!(missed_by(&broker), ["moved on"]);
}

#[test]
fn a_group_whose_offset_has_expired_holds_tombstones_and_is_reported() {
    let mut broker = Broker::with(&["offsets.retention.check.interval.ms=20"]);
    let mut client = broker.client();
    let settings = [
        ("cleanup.policy", "compact"),
        ("delete.retention.ms", "1"),
        ("tombstone.hold.max.ms", "604800000"),
    ];
    client.create_topic("users", 1, &settings);
    client.put("users", "alice", "here");
    client.call(
        4,
        &commit_request("stopped", "users", 1).with_retention_time_ms(1),
    );
    wait_until("the group to expire", || client.list_groups(&[]).is_empty());
    broker.restart();

    let mut client = broker.client();
    client.delete("users", "alice");
    wait_until("the hold", || {
        let status = broker.cli(&["status", "users"]).success();
        status.contains("holds tombstones for group \"stopped\"")
    });
    client.alter_topic("users", &[("tombstone.hold.max.ms", "1")]);
    wait_until("the purge", || client.contents("users").is_empty());
    assert_eq!(missed_by(&broker), ["stopped"]);
}

#[test]
fn deleting_records_lists_just_the_groups_that_lose_a_tombstone_and_a_stale_commit_clears_none() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("users", 1, &[("cleanup.policy", "compact,delete")]);
    let records = BatchBuilder::new()
        .put("a", "1")
        .delete("a")
        .put("b", "1")
        .put("c", "1");
    client.produce("users", 0, records.delete("b").put("d", "1").build());
    client.commit("behind", "users", 0, 1);
    client.commit("between", "users", 0, 2);
    client.delete_records("users", 3);
    assert_eq!(missed_by(&broker), ["behind"]);

    for stale in [1, 2] {
        client.commit("behind", "users", 0, stale);
        assert_eq!(missed_by(&broker), ["behind"]);
    }
    client.commit("behind", "users", 0, 3);
    assert_eq!(missed_by(&broker), [""; 0]);

    // It reads on, and keeps committing what then becomes the start.
    client.commit("between", "users", 0, 3);
    client.delete_records("users", 5);
    client.commit("behind", "users", 0, 6);
    client.delete_records("users", 6);
    client.commit("behind", "users", 0, 6);
    assert_eq!(missed_by(&broker), ["behind", "between"]);
}
