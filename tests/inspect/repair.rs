//! An internal log is lost or garbled. Neither a start nor a repair deletes anything for that.

use std::fs;
use std::path::PathBuf;

use crate::support::{BatchBuilder, Broker, run, wait_until};
use crate::tools::{Transaction, assert_mentions, files, on_disk, table};

fn internal(broker: &Broker, log: &str) -> PathBuf {
    broker.data_dir().join(format!("{log}.internal"))
}

fn segment(broker: &Broker, log: &str) -> PathBuf {
    files(&internal(broker, log)).remove(0)
}

/// Flips a bit in the last place where the log holds `text`.
fn garble(broker: &Broker, log: &str, text: &str) {
    let path = segment(broker, log);
    let mut bytes = fs::read(&path).unwrap();
    let position = bytes
        .windows(text.len())
        .rposition(|it| it == text.as_bytes());
    bytes[position.unwrap()] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn whichever_internal_log_is_lost_the_start_is_refused_and_a_repair_keeps_every_record() {
    let harms: [fn(&Broker, &str); 3] = [
        |broker, log| fs::remove_file(segment(broker, log)).unwrap(),
        |broker, log| fs::remove_dir_all(internal(broker, log)).unwrap(),
        |broker, log| {
            (files(&internal(broker, log)).iter()).for_each(|it| fs::remove_file(it).unwrap())
        },
    ];
    for (log, harm) in ["catalog", "groups", "transactions"]
        .into_iter()
        .flat_map(|log| harms.map(|it| (log, it)))
    {
        // These defaults would leave nothing of a topic that fell back on them.
        let mut broker = Broker::with(&[
            "log.retention.ms=1",
            "log.cleanup.policy=compact,delete",
            "log.retention.check.interval.ms=1",
        ]);
        let mut client = broker.client();
        client.create_topic(
            "events",
            3,
            &[("cleanup.policy", "delete"), ("retention.ms", "-1")],
        );
        let write = |broker: &Broker, value| {
            let (id, epoch) = broker.client().init_producer();
            let batch = BatchBuilder::new().producer(id, epoch, 0).put("k", value);
            broker.client().produce("events", 2, batch.build())
        };
        assert_eq!([write(&broker, "1"), write(&broker, "2")], [0, 1]);
        client.commit("readers", "events", 2, 1);
        Transaction::begin(
            &broker,
            "writer",
            "events",
            BatchBuilder::new().put("t", "1"),
        )
        .end("events", true);
        assert!(broker.stop().success());

        harm(&broker, log);
        assert_mentions(
            run(&mut broker.serve_command()).exits(1),
            &[&format!("{log}.internal")],
        );
        broker.repair();
        // A producer with an id that was used before would have this taken for a resent batch.
        assert_eq!(write(&broker, "3"), 2);
        assert_mentions(
            broker.cli(&["explain", "events", "k"]).exits(0),
            &["3 values", "stays for ever"],
        );
        let mut client = broker.client();
        assert_eq!(client.contents("events"), ["t=1"]);
        assert_eq!(
            client.committed("readers", "events", 2),
            (log != "groups").then_some(1)
        );
        broker.cli(&["health"]).exits(0);
    }
}

#[test]
fn a_topic_that_the_catalog_forgot_is_kept_reported_and_adopted_beside_its_namesake() {
    let mut broker = Broker::with(&["offsets.retention.check.interval.ms=10"]);
    broker.client().create_topic("other", 1, &[]);
    assert!(broker.stop().success());
    let old_catalog = files(&internal(&broker, "catalog")).into_iter();
    let old_catalog = Vec::from_iter(old_catalog.map(|path| (fs::read(&path).unwrap(), path)));
    broker.restart();
    let mut client = table(&broker, "users", 1, &[]);
    client.put("users", "user1", "Alice");
    client.commit("readers", "users", 0, 1);
    assert!(broker.stop().success());
    old_catalog
        .iter()
        .for_each(|(bytes, path)| fs::write(path, bytes).unwrap());

    broker.restart();
    assert_mentions(
        broker.cli(&["health"]).exits(1),
        &["users-0.", "belongs to no topic"],
    );
    table(&broker, "users", 1, &[]).put("users", "user2", "Bob");
    assert_mentions(
        broker.cli(&["erase", "users", "user1"]).exits(1),
        &["was not searched"],
    );
    let copy = broker.scratch().join("copy");
    broker.cli(&["backup", copy.to_str().unwrap()]).exits(0);
    assert!(on_disk(&copy, "Alice"));
    assert!(broker.stop().success());

    let printed = broker.repair();
    let name = &printed[printed.find("recovered-").unwrap()..][..42];
    let mut client = broker.client();
    assert_eq!(client.contents(name), ["user1=Alice"]);
    assert_eq!(client.contents("users"), ["user2=Bob"]);
    assert_eq!(client.committed("readers", name, 0), Some(1));
    assert_eq!(
        broker.json(&["status"], 0)["promises_off"],
        serde_json::json!([])
    );
}

#[test]
fn settings_that_a_lost_change_brings_back_delete_nothing_until_they_are_confirmed() {
    let mut broker = Broker::with(&["log.retention.check.interval.ms=1"]);
    let mut client = broker.client();
    client.create_topic("events", 1, &[("retention.ms", "1")]);
    client.alter_topic("events", &[("retention.ms", "987654321")]);
    client.put("events", "k", "kept");
    assert!(broker.stop().success());
    garble(&broker, "catalog", "987654321");

    assert_mentions(broker.repair(), &["cleanup.paused"]);
    assert_mentions(
        broker.cli(&["status"]).exits(0),
        &["for events", "cleanup.paused"],
    );
    // Once retention has run on a topic made later, it has also passed over this one.
    let mut client = broker.client();
    client.create_topic("later", 1, &[("retention.ms", "1")]);
    client.put("later", "k", "doomed");
    wait_until("retention", || client.fetch("later", 0, 0).error_code != 0);
    assert_eq!(client.contents("events"), ["k=kept"]);
    client.alter_topic("events", &[("cleanup.paused", "false")]);
    wait_until("retention", || client.fetch("events", 0, 0).error_code != 0);
}

#[test]
fn the_loss_of_one_topics_only_record_leaves_the_others_as_they_are() {
    let mut broker = Broker::start();
    for topic in ["first", "second", "third"] {
        table(&broker, topic, 1, &[]).put(topic, "k", "v");
    }
    assert!(broker.stop().success());
    garble(&broker, "catalog", "second");
    assert_mentions(broker.repair(), &["into the topic second"]);
    assert_eq!(broker.client().contents("second"), ["k=v"]);
    broker.cli(&["erase", "first", "k"]).exits(0);
}

#[test]
fn tombstones_are_still_held_when_the_groups_offsets_are_lost() {
    let harms: [fn(&Broker); 3] = [
        |broker| garble(broker, "groups", "stopped"),
        |broker| {
            (files(&internal(broker, "groups")).iter()).for_each(|it| fs::write(it, "").unwrap())
        },
        |broker| {
            (["groups", "catalog"].iter())
                .for_each(|it| fs::remove_dir_all(internal(broker, it)).unwrap())
        },
    ];
    for harm in harms {
        let mut broker = Broker::with(&["offsets.retention.check.interval.ms=1"]);
        let settings = [
            ("cleanup.policy", "compact"),
            ("delete.retention.ms", "1"),
            ("tombstone.hold.max.ms", "604800000"),
        ];
        let mut client = table(&broker, "users", 1, &settings);
        client.put("users", "user1", "Alice");
        client.commit("stopped", "users", 0, 1);
        client.delete("users", "user1");
        assert!(broker.stop().success());
        harm(&broker);
        broker.repair();
        broker.client().alter_topic("users", &settings);
        wait_until("the hold", || {
            let status = broker.json(&["status", "users"], 0);
            status["topics"][0]["partitions"][0]["held_for"][0] == "lost-in-repair"
        });
        assert_eq!(broker.client().contents("users"), ["user1 deleted"]);
    }
}

#[test]
fn a_transaction_that_the_coordinator_has_lost_stays_open_and_degrades_health() {
    let mut broker = Broker::start();
    broker.client().create_topic("orders", 1, &[]);
    let _open = Transaction::begin(
        &broker,
        "writer",
        "orders",
        BatchBuilder::new().put("k", "v"),
    );
    broker.cli(&["health"]).exits(0);
    assert!(broker.stop().success());
    fs::remove_file(segment(&broker, "transactions")).unwrap();
    broker.repair();
    assert_mentions(
        broker.cli(&["health"]).exits(1),
        &["--topic orders --partition 0 --start-offset 0"],
    );
    assert_eq!(broker.client().contents("orders"), ["k=v"]);
}

#[test]
fn damage_to_a_change_made_just_before_a_kill_is_not_taken_for_a_torn_write() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("events", 1, &[("retention.ms", "1")]);
    client.alter_topic("events", &[("retention.ms", "987654321")]);
    broker.kill();
    garble(&broker, "catalog", "987654321");
    assert_mentions(run(&mut broker.serve_command()).exits(1), &["damaged"]);
    assert_mentions(broker.repair(), &["cleanup.paused"]);
}
