//! `erase`. The tests search the files themselves.

use serde_json::json;

use crate::support::{BatchBuilder, Broker, Codec};
use crate::tools::{Transaction, assert_mentions, on_disk, table};

const KEY: &str = "customer-4711";
const SECRET: &str = "lives-at-12-rue-oubliee";

#[test]
fn erase_leaves_no_value_in_any_partition_or_codec() {
    let mut broker = Broker::builder().env("RUST_LOG", "debug").start();
    let mut client = table(&broker, "t", 6, &[("internal.segment.bytes", "400")]);
    for (partition, codec) in (0..).zip(Codec::ALL) {
        for round in 0..4 {
            let records = BatchBuilder::new().codec(codec).put(KEY, SECRET.repeat(3));
            client.produce(
                "t",
                partition,
                records.put(format!("other-{round}"), "kept").build(),
            );
        }
    }
    client.produce("t", 5, BatchBuilder::new().put("bystander", "kept").build());
    client.commit("behind", "t", 1, 3);
    client.commit("unconcerned", "t", 5, 1);
    assert!(on_disk(broker.data_dir(), SECRET));

    let receipt = broker.json(&["erase", "t", KEY], 0);
    assert!(!on_disk(broker.data_dir(), SECRET));
    let tombstones: Vec<_> = (0..5)
        .map(|partition| json!({"partition": partition, "offset": 8}))
        .collect();
    assert_eq!(receipt["tombstones"], json!(tombstones));
    assert_eq!(
        json!([
            receipt["erased"],
            receipt["values_removed"],
            receipt["values_left"]
        ]),
        json!([true, 20, 0])
    );
    assert_eq!(receipt["searched"]["partitions"], 6);
    assert_eq!(receipt["searched"]["records"], 5 * 5 + 1);
    assert_eq!(receipt["searched"]["compressed_batches"], 4 * 4);
    assert_eq!(
        receipt["groups_yet_to_read"],
        json!([{"group": "behind", "partition": 1, "offset": 3}])
    );
    let stays_ms = receipt["key_goes_at_ms"].as_i64().unwrap() - receipt["at_ms"].as_i64().unwrap();
    assert!((86_000_000..96_000_000).contains(&stays_ms), "{receipt}");
    assert!(!receipt.to_string().contains(KEY));

    broker.restart();
    assert_eq!(broker.json(&["get", "t", KEY], 1)["state"], "deleted");
    for partition in 0..5 {
        assert_eq!(broker.client().read_all("t", partition).len(), 5);
    }
    assert!(
        !broker.log().contains(KEY) && !broker.log().contains(SECRET),
        "{}",
        broker.log()
    );
}

#[test]
fn erasing_again_or_erasing_nothing_writes_nothing() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", KEY, SECRET);
    let first = broker.json(&["erase", "t", KEY], 0);
    let second = broker.cli(&["erase", "t", KEY]).exits(0);
    let (cluster, data_dir) = (
        first["cluster_id"].as_str().unwrap(),
        broker.data_dir().to_str().unwrap(),
    );
    assert_mentions(
        second,
        &[
            cluster,
            data_dir,
            "partition 0, offset 1",
            "backups",
            "consumers",
            "blocks",
        ],
    );
    assert_eq!(
        broker.json(&["erase", "t", "never-written"], 0)["tombstones"],
        json!([])
    );
    assert_eq!(client.end_offset("t", 0), 2);
}

#[test]
fn erase_leaves_a_hole_in_a_topic_that_is_not_compacted() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("plain", 1, &[]);
    let records = BatchBuilder::new().put(KEY, SECRET).put("other", KEY);
    client.produce("plain", 0, records.delete(KEY).build());
    let erased = broker.json(&["erase", "plain", KEY], 0);
    assert_eq!(
        json!([erased["values_removed"], erased["tombstones"]]),
        json!([1, []])
    );
    assert_eq!(client.contents("plain"), [format!("other={KEY}")]);
    assert_eq!(client.end_offset("plain", 0), 3);
    assert!(!on_disk(broker.data_dir(), SECRET));
    let kept = broker.json(&["receipts", "show", erased["id"].as_str().unwrap()], 0);
    assert_eq!(
        json!([kept["command"], kept["complete"]]),
        json!(["erase", true])
    );
}

#[test]
fn erase_reaches_the_headers_of_a_tombstone_and_values_before_the_start() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("cleanup.policy", "compact,delete")]);
    client.put("t", "hidden", SECRET);
    let tombstone = BatchBuilder::new()
        .delete(KEY)
        .header("why", Some(SECRET.as_bytes()));
    client.produce("t", 0, tombstone.build());
    client.delete_records("t", 1);
    broker.cli(&["erase", "t", "hidden"]).exits(0);
    broker.cli(&["erase", "t", KEY]).exits(0);
    assert!(!on_disk(broker.data_dir(), SECRET));
    let left = broker.json(&["explain", "t", KEY], 0);
    assert_eq!(left["state"], "deleted", "{left}");
}

#[test]
fn erase_respects_the_minimum_lag_until_it_is_lifted() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("min.compaction.lag.ms", "3600000")]);
    client.put("t", KEY, SECRET);
    let receipt = broker.json(&["erase", "t", KEY], 1);
    assert_eq!(
        json!([receipt["erased"], receipt["values_left"]]),
        json!([false, 1])
    );
    assert_mentions(&receipt["reasons"], &["min.compaction.lag.ms"]);
    assert!(on_disk(broker.data_dir(), SECRET));

    client.alter_topic("t", &[("min.compaction.lag.ms", "0")]);
    broker.json(&["erase", "t", KEY], 0);
    assert!(!on_disk(broker.data_dir(), SECRET));
}

#[test]
fn erase_names_the_transaction_in_its_way_and_removes_aborted_values() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", KEY, SECRET);
    let open = Transaction::begin(
        &broker,
        "billing-7",
        "t",
        BatchBuilder::new().put(KEY, SECRET),
    );
    assert_mentions(
        broker.cli(&["erase", "t", KEY]).exits(1),
        &["transaction", "billing-7"],
    );

    open.end("t", false);
    broker.cli(&["erase", "t", KEY]).exits(0);
    assert!(!on_disk(broker.data_dir(), SECRET));
}

#[test]
fn erasing_a_key_that_is_not_there_says_so_and_shows_keys_that_contain_it() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let near = (0..20).fold(BatchBuilder::new(), |batch, id| {
        batch.put(format!("{id}42"), "v")
    });
    let records = near
        .put(r#"{"id":42}"#, SECRET)
        .put(b"\0\0\0\0\x01\x0442", "v")
        .put("other", "v");
    client.produce("t", 0, records.build());

    let command = format!(
        r#"lastword erase t --http {} '{{"id":42}}'"#,
        broker.http_address()
    );
    let receipt = broker.json(&["erase", "t", "42"], 0);
    assert_eq!(
        (&receipt["found"], &receipt["values_removed"]),
        (&json!(false), &json!(0))
    );
    assert_eq!(
        receipt["similar_keys"][1],
        json!({"key": r#"{"id":42}"#, "key_encoding": "text"})
    );
    let printed = broker.cli(&["erase", "t", "42"]).exits(0);
    assert_mentions(
        &printed,
        &[
            "No such key",
            &command,
            "--hex 0000000001043432",
            "More keys",
        ],
    );
    assert!(
        !printed.contains("Erased") && !printed.contains("other\n"),
        "{printed}"
    );
    assert_eq!(client.end_offset("t", 0), 23);

    client.delete("t", "42");
    let printed = broker.cli(&["erase", "t", "42"]).exits(0);
    assert_mentions(&printed, &["nothing was removed", &command]);
    assert!(!printed.contains(" 142\n"), "{printed}");

    let receipt = broker.json(&["erase", "t", r#"{"id":42}"#], 0);
    assert_eq!(
        (&receipt["found"], &receipt["similar_keys"]),
        (&json!(true), &json!([]))
    );
    assert!(!on_disk(broker.data_dir(), SECRET));
}
