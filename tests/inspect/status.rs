//! `status`, with its search for stray tombstones.

use serde_json::json;

use crate::support::{BatchBuilder, Broker, lastword, run};
use crate::tools::{assert_mentions, table};

#[test]
fn status_gives_sizes_counts_deadlines_and_lag() {
    let broker = Broker::start();
    assert_mentions(broker.cli(&["status"]).exits(0), &["No topics"]);
    let mut client = table(&broker, "t", 2, &[("delete.retention.ms", "3600000")]);
    let records = BatchBuilder::new()
        .put("a", "1")
        .put("b", "1")
        .put("c", "1")
        .put("a", "2")
        .delete("b");
    let batch = records.build();
    client.produce("t", 1, batch.clone());
    client.commit("g", "t", 1, 2);

    let status = broker.json(&["status"], 0);
    let topic = &status["topics"][0];
    assert_eq!(
        json!([topic["size_bytes"], topic["live_keys"], topic["tombstones"]]),
        json!([batch.len(), null, 1])
    );
    assert_eq!(topic["next_deadline"]["kind"], "erase");
    let left_ms =
        topic["next_deadline"]["at_ms"].as_i64().unwrap() - status["now_ms"].as_i64().unwrap();
    assert!((3_400_000..=3_600_000).contains(&left_ms), "{status}");
    assert_eq!(
        json!([status["groups"][0]["group"], status["groups"][0]["lag"]]),
        json!(["g", 3])
    );
    assert_eq!(
        json!([status["overdue"], status["missed_deletes"]]),
        json!([[], []])
    );

    broker.cli(&["compact", "t"]).exits(0);
    client.produce("t", 1, BatchBuilder::new().put("d", "1").build());
    let topic = &broker.json(&["status", "t"], 0)["topics"][0];
    assert_eq!(
        json!([
            topic["live_keys"],
            topic["tombstones"],
            topic["next_deadline"]["kind"]
        ]),
        json!([2, 1, "purge"])
    );
    let segments = &topic["partitions"][1]["segments"];
    assert_eq!(
        json!([
            segments[0]["state"],
            segments[0]["tombstones"],
            segments[1]["state"]
        ]),
        json!(["clean", 1, "active"])
    );

    let (cluster, data_dir) = (
        status["cluster_id"].as_str().unwrap(),
        broker.data_dir().to_str().unwrap(),
    );
    assert_mentions(
        broker.cli(&["status", "t"]).exits(0),
        &[cluster, data_dir, "purge tombstones in"],
    );
}

#[test]
fn tombstones_that_missed_their_key_are_counted_until_it_is_erased() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 3, &[]);
    let values = BatchBuilder::new()
        .put("stray-1", "v")
        .put("stray-2", "v")
        .put("hit", "v");
    client.produce("t", 0, values.delete("hit").build());
    client.produce(
        "t",
        2,
        BatchBuilder::new()
            .delete("stray-1")
            .delete("stray-2")
            .delete("nowhere")
            .build(),
    );
    let strays = || broker.json(&["status", "t"], 0)["stray_tombstones"].clone();

    assert_eq!(strays(), 2);
    broker.cli(&["compact", "t"]).exits(0);
    assert_eq!(strays(), 2);
    let printed = broker.cli(&["status", "t"]).exits(0);
    assert_mentions(
        printed,
        &[
            "\"stray-1\" is deleted in partition 2 but live in partition 0",
            "murmur2",
            "lastword erase",
        ],
    );

    broker.cli(&["erase", "t", "stray-1"]).exits(0);
    assert_eq!(strays(), 1);
}

#[test]
fn live_keys_are_the_true_count_or_none() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 4, &[("cleanup.policy", "compact,delete")]);
    for partition in 0..3 {
        let put = |batch: BatchBuilder, key| batch.put(format!("{partition}-{key}"), "v");
        client.produce(
            "t",
            partition,
            (0..100).fold(BatchBuilder::new(), put).build(),
        );
    }
    let live_keys = || broker.json(&["status"], 0)["topics"][0]["live_keys"].as_u64();
    broker.cli(&["erase", "t", "0-0"]).exits(0);
    assert_eq!(live_keys(), None);
    broker.cli(&["compact", "t"]).exits(0);
    assert_eq!(live_keys(), Some(299));
    client.delete_records("t", 50);
    assert_eq!(live_keys(), None);
    client.delete_records("t", 101);
    assert_eq!(live_keys(), Some(200));
}

#[test]
fn a_setting_that_turns_a_promise_off_is_named_by_the_start_config_and_status() {
    for (setting, promise) in [
        ("log.cleaner.enable=false", "erasure deadlines are off"),
        ("log.cleaner.threads=0", "erasure deadlines are off"),
        ("log.flush.interval.messages=10000", "on disk\" is off"),
        ("log.flush.interval.ms=1000", "on disk\" is off"),
    ] {
        let broker = Broker::with(&[setting]);
        assert_eq!(broker.log().matches(promise).count(), 1, "{}", broker.log());
        assert_mentions(broker.cli(&["status"]).exits(0), &[promise]);
        assert_mentions(
            run(lastword().args(["config", "--override", setting])).exits(0),
            &[promise],
        );
    }

    let mut broker = Broker::with(&[
        "log.flush.interval.ms=1000",
        "log.flush.interval.messages=1",
    ]);
    assert_eq!(broker.json(&["status"], 0)["promises_off"], json!([]));
    table(&broker, "hasty", 1, &[("flush.messages", "5")]);
    assert_mentions(
        broker.cli(&["status"]).exits(0),
        &["for hasty, \"acknowledged"],
    );
    broker.wait_for_log("for hasty");
    broker.restart();
    assert_eq!(broker.log().matches("for hasty, \"acknowledged").count(), 2);
}

#[test]
fn columns_stay_in_line_with_long_and_wide_names() {
    let broker = Broker::start();
    let long = "t".repeat(249);
    table(&broker, "t", 1, &[]);
    let mut client = table(&broker, &long, 1, &[]);
    for group in [
        "g",
        "e\u{301}",
        "注文の表",
        &"g".repeat(100),
        &"g".repeat(5000),
    ] {
        client.commit(group, "t", 0, 0);
    }
    let printed = broker.cli(&["status"]).exits(0);
    let on_screen = printed
        .replace("注文の表", "12345678")
        .replace('\u{301}', "");
    let columns = |cell| Vec::from_iter(on_screen.lines().filter_map(|it| it.find(cell)));
    assert_eq!(columns("  compact"), [columns("  POLICY")[0]; 2]);
    assert_eq!(columns("  t      0 "), [columns("  TOPIC  MEMBERS")[0]; 5]);
}
