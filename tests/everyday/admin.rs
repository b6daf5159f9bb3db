//! `topics` and `groups`.

use serde_json::{Value, json};

use crate::support::{BatchBuilder, Broker, rd, wait_until};
use crate::tools::{HOSTILE, assert_defused, assert_mentions, table};

/// Its value and its source.
fn setting(broker: &Broker, name: &str) -> Value {
    let described = broker.json(&["topics", "describe", "t"], 0);
    let mut settings = described["settings"].as_array().unwrap().iter();
    let found = settings.find(|it| it["name"] == name).unwrap();
    json!([found["value"], found["source"]])
}

#[test]
fn a_topic_is_created_described_changed_and_deleted() {
    let broker = Broker::with(&["log.cleaner.delete.retention.ms=5000"]);
    broker
        .run("topics create t --compact --partitions 2 --config delete.retention.ms=7000")
        .success();
    assert_eq!(
        broker.json(&["topics", "create", "t", "--if-not-exists"], 0)["changed"],
        false
    );
    assert_mentions(broker.run("topics").success(), &["t      compact  2"]);
    assert_eq!(
        broker
            .run("topics --json list")
            .success()
            .matches("\"topic\"")
            .count(),
        1
    );
    assert_mentions(
        broker.run("topics describe t").success(),
        &["delete.retention.ms  7000     topic"],
    );

    let grown = broker.run("topics alter t --partitions 3 --delete-config delete.retention.ms");
    assert_mentions(grown.exits(0), &["Changed", "another partition"]);
    assert_eq!(
        setting(&broker, "delete.retention.ms"),
        json!(["5000", "broker"])
    );
    assert_eq!(
        setting(&broker, "cleanup.policy"),
        json!(["compact", "topic"])
    );
    assert_eq!(broker.client().end_offset("t", 2), 0);

    assert_mentions(
        broker.run("topics delete t").exits(1),
        &["Nothing was changed", "--yes"],
    );
    broker.run("topics delete t --yes").success();
    assert_eq!(broker.json(&["topics"], 0)["topics"], json!([]));
}

#[test]
fn a_new_policy_is_said_to_destroy_what_is_stored() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]);
    for (change, phrase) in [
        ("--delete-config cleanup.policy", "a key's last value"),
        ("--config cleanup.policy=compact", "has no key"),
    ] {
        let said = broker.run(&format!("topics alter t {change}")).exits(0);
        assert_mentions(said, &["destroy", phrase]);
    }
}

#[test]
fn a_refused_change_of_a_topic_changes_nothing() {
    let broker = Broker::with(&["delete.topic.enable=false"]);
    table(&broker, "t", 2, &[]);
    for (line, phrase) in [
        ("create t", "already exists"),
        ("create a/b", "a/b"),
        ("create u --partitions 0", "non-positive"),
        ("create u --partitions 2000000000", "max.partitions"),
        ("create u --config cleanup.polcy=compact", "cleanup.polcy"),
        ("create u --compact --config cleanup.policy=delete", "twice"),
        (
            "alter t --partitions 3 --config retention.ms=soon",
            "retention.ms",
        ),
        (
            "alter t --partitions 1 --config retention.ms=5",
            "not be an increase",
        ),
        ("alter t --delete-config retention.mss", "no setting"),
        ("alter u --partitions 3", "no topic"),
        ("delete t --yes", "delete.topic.enable"),
    ] {
        assert_mentions(broker.run(&format!("topics {line}")).exits(2), &[phrase]);
    }
    let topics = &broker.json(&["topics"], 0)["topics"];
    assert_eq!(
        (&topics[0]["partition_count"], &topics[1]),
        (&json!(2), &Value::Null)
    );
    assert_eq!(setting(&broker, "retention.ms")[1], "default");
}

#[test]
#[ignore = "needs script, from util-linux"]
fn on_a_terminal_a_deletion_asks_and_a_raw_value_is_escaped() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "k", HOSTILE);
    let typing = |answer, line| {
        broker.sh(&format!(
            "echo {answer} | script -qec 'lastword {line}' /dev/null"
        ))
    };
    let shown = typing("", "get t k --raw").success();
    assert!(
        shown.contains(r"\x1b[2J") && !shown.contains('\x1b'),
        "{shown:?}"
    );
    assert_mentions(
        typing("no", "topics delete t").exits(1),
        &["1 partition?", "Nothing was changed"],
    );
    assert_mentions(typing("yes", "topics delete t").exits(0), &["Deleted"]);
}

#[test]
fn a_group_with_members_is_described_and_neither_reset_nor_deleted() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 2, &[]);
    client.put("t", "a", "v");
    client.put("t", "b", "v");
    for protocol in ["classic", "consumer"] {
        client.commit(protocol, "t", 0, 1);
        let settings = [("group.protocol", protocol), ("client.id", "reader")];
        let consumer = rd::subscribe(&broker.address(), protocol, "t", &settings);
        rd::take(&consumer, 1);
        let group = broker.json(&["groups", "describe", protocol], 0)["groups"][0].take();
        assert_eq!(
            (&group["kind"], &group["lag"]),
            (&json!(protocol), &json!(1))
        );
        assert_eq!(group["members"][0]["client_id"], "reader");
        let positions = json!([
            {"topic": "t", "partition": 0, "offset": 1, "end_offset": 2, "lag": 1, "member": 0},
            {"topic": "t", "partition": 1, "offset": null, "end_offset": 0, "lag": null, "member": 0},
        ]);
        assert_eq!(group["positions"], positions);
        assert_mentions(
            broker.cli(&["groups", "describe", protocol]).success(),
            &["Stable", "reader"],
        );
        for line in [
            format!("groups reset {protocol}"),
            format!("groups delete {protocol} --yes"),
        ] {
            assert_mentions(broker.run(&line).exits(2), &["has members"]);
        }
        assert_eq!(client.committed(protocol, "t", 0), Some(1));
        drop(consumer);
        wait_until("it to leave", || {
            broker.cli(&["groups", "reset", protocol]).status.success()
        });
        assert_eq!(client.committed(protocol, "t", 0), Some(0));
    }
}

#[test]
fn a_stopped_group_is_moved_and_deleted() {
    let broker = Broker::with(&["http.max.listed.offsets=2"]);
    let mut client = broker.client();
    for topic in ["t", "other"] {
        client.create_topic(topic, 1, &[("retention.ms", "-1")]);
        for seconds in 0..5 {
            client.produce(
                topic,
                0,
                BatchBuilder::new()
                    .timestamp(seconds * 1000)
                    .put("k", "v")
                    .build(),
            );
        }
        client.commit(HOSTILE, topic, 0, 2);
    }
    client.delete_records("t", 1);
    for (flags, offset) in [
        (&["--dry-run"][..], 2),
        (&["--to-latest"], 5),
        (&["--to-time", "1970-01-01T00:00:03Z"], 3),
        (&["--to-offset", "99"], 5),
        (&["--to-offset", "4", "--partition", "0"], 4),
        (&[], 1),
    ] {
        assert_defused(
            &broker
                .cli(&[&["groups", "reset", HOSTILE, "--topic", "t"], flags].concat())
                .success(),
        );
        assert_eq!(client.committed(HOSTILE, "t", 0), Some(offset), "{flags:?}");
    }
    assert_eq!(client.committed(HOSTILE, "other", 0), Some(2));
    assert_defused(&broker.cli(&["groups", "describe", HOSTILE]).success());
    for line in [
        "groups describe nobody",
        "groups reset nobody",
        "groups delete nobody --yes",
    ] {
        assert_mentions(broker.run(line).exits(2), &["no group"]);
    }
    assert_mentions(
        broker.run("groups reset new --topic t").exits(0),
        &["no offsets before"],
    );
    let listed = broker.run("groups").success();
    assert_defused(&listed);
    assert_mentions(listed, &["other, t", "Not shown", "1 committed offset"]);

    broker.cli(&["groups", "delete", HOSTILE]).exits(1);
    assert_defused(
        &broker
            .cli(&["groups", "delete", HOSTILE, "--yes"])
            .success(),
    );
    assert_eq!(client.committed(HOSTILE, "t", 0), None);
    assert_defused(&broker.log());
}
