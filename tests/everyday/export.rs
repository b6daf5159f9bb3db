//! `export`, and the pages that it reads.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::shell::{json_lines, pairs};
use crate::support::{BatchBuilder, Broker, Client, Codec, Process};
use crate::tools::{Transaction, assert_mentions, on_disk, table};

/// The cleaner's map then holds some 200 keys, and that of a listing 14.
const SMALL_MAP: &str = "log.cleaner.dedupe.buffer.size=4096";

fn page(broker: &Broker, cursor: &Value, limit: usize) -> Value {
    let body = json!({"topic": "t", "cursor": cursor, "limit": limit}).to_string();
    let reply = broker.http("POST /api/keys", &["Content-Type: application/json"], &body);
    assert_eq!(reply.code, 200, "{reply:?}");
    serde_json::from_str(&reply.body).unwrap()
}

/// All pages from `cursor` on.
fn rest(broker: &Broker, mut cursor: Value, limit: usize) -> Vec<String> {
    let mut records = Vec::new();
    loop {
        let mut page = page(broker, &cursor, limit);
        records.extend(pairs(page["records"].as_array().unwrap()));
        cursor = page["cursor"].take();
        if cursor.is_null() {
            return records;
        }
    }
}

#[test]
fn a_table_with_more_keys_than_any_map_holds_comes_out_exactly() {
    let broker = Broker::with(&[SMALL_MAP]);
    let mut client = table(&broker, "t", 2, &[("internal.segment.bytes", "4000")]);
    let (mut random, mut model) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    // Nothing compacted; a long dirty part; a short one; none.
    for batches in [30, 30, 1, 0] {
        for _ in 0..batches {
            let (partition, size) = (random.i32(0..2), random.usize(1..4 + 3 * batches));
            let mut batch = BatchBuilder::new().codec([Codec::None, Codec::Lz4][size % 2]);
            for _ in 0..size {
                let (key, value) = (
                    format!("{partition}-{}", random.u32(0..400)),
                    random.u32(..),
                );
                let value = (value % 5 > 0).then(|| value.to_string());
                batch = batch.record(Some(key.as_bytes()), value.as_deref().map(str::as_bytes));
                model.insert(key, value);
            }
            client.produce("t", partition, batch.build());
        }
        let exported = pairs(&broker.lines("export t"));
        assert_eq!(rest(&broker, Value::Null, 37), exported);
        let live = model
            .iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", value.as_ref()?)));
        let [mut expected, mut exported] = [Vec::from_iter(live), exported];
        expected.sort();
        exported.sort();
        assert!(expected.len() > 300);
        assert_eq!(exported, expected);
        broker.run("compact t").success();
    }
}

#[test]
fn a_key_that_is_rewritten_and_compacted_meanwhile_is_not_lost() {
    for restarts in [false, true] {
        let mut broker = Broker::start();
        let mut client = table(&broker, "t", 1, &[]);
        for key in ["a", "b", "c", "d"] {
            client.put("t", key, "old");
        }
        let first = page(&broker, &Value::Null, 1);
        client.put("t", "c", "new");
        broker.run("erase t d").success();
        if restarts {
            broker.restart();
        }
        assert_eq!(
            rest(&broker, first["cursor"].clone(), 1),
            ["b=old", "c=new"]
        );
    }
}

#[test]
fn it_leaves_out_what_is_aborted_open_expired_or_without_a_key() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let records = BatchBuilder::new()
        .put("expired", "v")
        .put("a", "1")
        .put("b", "1")
        .put("b", "2");
    client.produce("t", 0, records.record(None, Some(b"v")).build());
    client.delete_records("t", 1);
    Transaction::begin(
        &broker,
        "x",
        "t",
        BatchBuilder::new().delete("a").put("c", "1"),
    )
    .end("t", false);
    let _open = Transaction::begin(&broker, "x", "t", BatchBuilder::new().put("b", "3"));
    let exported = broker.run("export t");
    assert_mentions(&exported.stderr, &["left out 1 record without a key"]);
    assert_eq!(pairs(&json_lines(&exported.success())), ["a=1", "b=2"]);
}

/// Several pages of values, with `last-secret` in the last.
fn large_table(broker: &Broker) -> Client {
    let mut client = table(broker, "t", 1, &[]);
    for key in 0..8 {
        client.put("t", &key.to_string(), &"v".repeat(400_000));
    }
    client.put("t", "last", "last-secret");
    client
}

/// The command, behind a reader that takes one line, and the rest after a line of input.
fn stalled(broker: &Broker, command: &str) -> Process {
    let reader = "(read -r first; echo stalled >&2; read -r go <&3; cat)";
    let mut piped = broker.script(&format!("exec 3<&0; lastword {command} | {reader}"));
    piped.wait_for_output("stalled");
    piped
}

#[test]
fn a_stalled_reader_delays_no_erasure_and_gets_nothing_that_was_erased() {
    for command in ["export t", "tail t --to-end --json"] {
        let broker = Broker::start();
        large_table(&broker);
        let mut piped = stalled(&broker, command);
        broker.run("erase t last").success();
        assert!(!on_disk(broker.data_dir(), "last-secret"));
        piped.write("go\n");
        let rest = json_lines(&piped.wait().success());
        let values = rest.iter().filter(|it| it["tombstone"] != true);
        assert_eq!(
            Vec::from_iter(values.map(|it| &it["offset"])),
            [1, 2, 3, 4, 5, 6, 7]
        );
    }
}

#[test]
fn a_stalled_reader_gets_the_record_for_which_compaction_removed_another() {
    for command in ["export t", "tail t --to-end --json"] {
        for (compacts, last) in [(false, "last=last-secret"), (true, "last=new")] {
            let broker = Broker::start();
            let mut client = large_table(&broker);
            let mut piped = stalled(&broker, command);
            client.put("t", "last", "new");
            if compacts {
                broker.run("compact t").success();
            }
            piped.write("go\n");
            let rest = pairs(&json_lines(&piped.wait().success()));
            assert_eq!(rest[7..], [last], "{command}");
        }
    }
}

#[test]
fn a_record_whose_headers_would_fill_the_brokers_memory_is_named() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let record = BatchBuilder::new().codec(Codec::Zstd).put("k", "v");
    let record = (0..=1_000_000).fold(record, |it, _| it.header("", None));
    client.produce("t", 0, record.build());
    for command in ["export t", "tail t --to-end"] {
        let refused = broker.sh(&format!("lastword {command} > /dev/null"));
        assert_mentions(refused.exits(2), &["partition 0", "offset 0", "headers"]);
    }
}

#[test]
fn a_cut_export_is_an_error_and_head_is_none() {
    let mut broker = Broker::start();
    let mut client = large_table(&broker);
    assert_eq!(broker.sh("lastword export t | head -c 1").exits(0), "{");
    assert_mentions(
        broker.sh("lastword export t > /dev/full").exits(2),
        &["cannot print"],
    );

    let mut piped = stalled(&broker, "export t --json");
    client.delete_topic("t");
    large_table(&broker);
    piped.write("go\n");
    let ended = piped.wait();
    assert!(
        json_lines(&ended.stdout)
            .iter()
            .all(|it| it["offset"].is_number())
    );
    assert_mentions(ended.exits(2), &["NOT complete", "is gone"]);

    let mut piped = stalled(&broker, "export t");
    broker.kill();
    piped.write("go\n");
    assert_mentions(piped.wait().exits(2), &["NOT complete", "no answer"]);
}
