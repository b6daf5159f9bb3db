//! `load`.

use std::fs;

use crate::shell::pairs;
use crate::support::{BatchBuilder, Broker, Finished, Record};
use crate::tools::{assert_mentions, table};

const GOOD: &str = r#"{"key": "k", "value": "v"}"#;

#[track_caller]
fn load(broker: &Broker, contents: impl AsRef<[u8]>, flags: &str) -> Finished {
    fs::write(broker.scratch().join("file"), contents).unwrap();
    broker.sh(&format!("lastword load t file {flags}"))
}

#[test]
fn an_export_comes_back_unchanged_through_a_pipe() {
    let broker = Broker::start();
    let mut client = table(&broker, "from", 3, &[]);
    table(&broker, "to", 3, &[("max.message.bytes", "2000")]);
    let bytes = Vec::from_iter(0..=255);
    for (partition, timestamp) in [(0, 1_000_000), (2, -1), (2, 77)] {
        let mut batch = BatchBuilder::new()
            .timestamp(timestamp)
            .put([partition as u8, timestamp as u8], &bytes);
        batch = batch
            .header("b", Some(&bytes))
            .header("a", None)
            .header("b", Some(b""))
            .header("\0", Some(b"x"));
        for (key, value) in ["", "null", "{\"a\": 1.0}", "é\u{202e}\n\u{feff}"]
            .iter()
            .cycle()
            .take(200)
            .enumerate()
        {
            batch = batch.put(format!("{timestamp}-{key}"), value);
        }
        client.produce("from", partition, batch.build());
    }
    client.put("from", "", "an empty key");
    let loaded = broker
        .sh("lastword export from | lastword load to -")
        .success();
    assert_eq!(loaded, "Loaded 604 records into to.\n");
    for partition in 0..3 {
        let [from, to]: [Vec<Record>; 2] = ["from", "to"].map(|it| client.read_all(it, partition));
        assert_eq!(from, to);
    }

    client.delete("from", "");
    broker
        .sh("lastword tail from --to-end --json | lastword load to -")
        .success();
    broker.cli(&["get", "to", ""]).exits(1);
}

#[test]
fn a_bad_line_is_named_and_nothing_is_written() {
    let broker = Broker::start();
    let limits = [
        ("max.message.bytes", "1000"),
        ("message.timestamp.before.max.ms", "60000"),
    ];
    table(&broker, "t", 2, &limits);
    let large = format!(r#"{{"key": "k", "value": "{}"}}"#, "v".repeat(1000));
    for (line, phrase) in [
        (r#"{"key": "k", "value": "v""#, "EOF"),
        (r#"{"key": "k", "vaule": "v"}"#, "unknown field `vaule`"),
        (r#"{"key": "k"}"#, "missing field `value`"),
        (
            r#"{"key": "k", "value": "v", "value": null}"#,
            "duplicate field",
        ),
        (
            r#"{"key": "k", "value": "v", "tombstone": true}"#,
            "tombstone",
        ),
        (
            r#"{"key": "k", "value": "v", "partition": 2}"#,
            "no partition 2",
        ),
        (
            r#"{"key": "k", "value": "v", "timestamp_ms": 5}"#,
            "out of range",
        ),
        (
            r#"{"key": "k", "value": "*", "value_encoding": "base64"}"#,
            "the value is not base64",
        ),
        (r#"{"key": "k", "value": "\ud800"}"#, "surrogate"),
        (r#"{"value": "v"}"#, "without key"),
        (r#"["k", "v"]"#, "an array"),
        (
            r#"{"key": "k", "value": "v", "timestamp_ms": 1.5}"#,
            "timestamp_ms must be",
        ),
        (
            r#"{"key": "k", "value": "v", "partition": "1"}"#,
            "partition must be",
        ),
        (
            r#"{"key": "k", "value": "v", "partition": 2.0}"#,
            "no partition 2",
        ),
        (&format!("{GOOD}\r{GOOD}"), "not in CR"),
        ("k,v", "not a JSON object"),
        (&large, "max.message.bytes"),
    ] {
        let refused = load(&broker, format!("{GOOD}\n\n{line}\n{GOOD}\nbad too"), "");
        assert_mentions(
            refused.exits(2),
            &["line 3: ", phrase, "Nothing was written"],
        );
    }
    let latin = load(&broker, b"{\"key\": \"k\", \"value\": \"\xe9\"}", "");
    assert_mentions(latin.exits(2), &["line 1: ", "not UTF-8"]);
    let late = load(&broker, format!("{GOOD}\n").repeat(25_000) + &large, "");
    assert_mentions(late.exits(2), &["line 25001: "]);
    assert_mentions(
        broker.sh("lastword load t /dev/zero").exits(2),
        &["line 1: ", "too large"],
    );
    assert_mentions(broker.run("load nowhere -").exits(2), &["no topic"]);
    assert_mentions(
        load(&broker, GOOD, "--dry-run").exits(0),
        &["would take 1 record"],
    );
    assert_eq!(broker.run("tail t --to-end").success(), "");

    load(&broker, &large, "--compress").success();
    assert_eq!(broker.run("get t k --raw").success().len(), 1000);
}

#[test]
fn lines_that_people_write_go_where_their_keys_live() {
    let broker = Broker::start();
    table(&broker, "t", 9, &[]);
    for (key, partition) in [("42", 8), ("gone", 1), ("gone", 2)] {
        broker
            .run(&format!("put t {key} old --partition {partition}"))
            .success();
    }
    let text = "\u{feff}{\"key\": 42, \"value\": {\"n\": 1.10, \"é\": []}}\r\n\r\n{\"key\": \"gone\", \"value\": null}";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for (file, said) in [
        (text.as_bytes(), "3 records (with 2 tombstones)"),
        (&utf16, "2 records"),
    ] {
        assert_mentions(load(&broker, file, "").success(), &[said]);
        let exported = broker.lines("export t");
        assert_eq!(pairs(&exported), [r#"42={"n": 1.10, "é": []}"#]);
        assert_eq!(exported[0]["partition"], 8);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_cut_load_says_how_far_it_came_and_can_be_run_again() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let value = "v".repeat(900_000);
    let lines = (1..=6).map(|key| format!("{{\"key\": {key}, \"value\": \"{value}\"}}\n"));
    let file = String::from_iter(lines);
    broker.limit_file_size(Some(3_000_000));
    let said = [
        "NOT complete",
        "The lines before 3 are written, lines 3 to 4 may be",
    ];
    assert_mentions(load(&broker, &file, "").exits(2), &said);
    assert_eq!(client.end_offset("t", 0), 3);
    broker.restart();
    load(&broker, &file, "").success();
    assert_eq!(broker.lines("export t").len(), 6);
}

#[test]
fn a_line_without_a_partition_follows_an_earlier_line_of_its_key() {
    let broker = Broker::start();
    let named = |partition| format!(r#"{{"key": "k", "value": "old", "partition": {partition}}}"#);
    // So long a line ends a request.
    let long = format!(r#"{{"key": "x", "value": null{}}}"#, " ".repeat(3_000_000));
    for (between, records) in [("", "4 records"), (&long, "5 records")] {
        for (value, left) in [("null", &[][..]), ("1", &["k=1", "k=1"])] {
            let mut client = table(&broker, "t", 9, &[]);
            let last = format!(r#"{{"key": "k", "value": {value}}}"#);
            let file = [&named(1), &named(3), between, &last].join("\n");
            assert_mentions(load(&broker, file, "").success(), &[records]);
            assert_eq!(pairs(&broker.lines("export t")), left);
            client.delete_topic("t");
        }
    }
}

#[test]
fn records_that_retention_will_remove_at_once_are_pointed_out() {
    let broker = Broker::start();
    let old = r#"{"key": "k", "value": "v", "timestamp_ms": 1000}"#;
    for (policy, line, warns) in [
        ("delete", old, true),
        ("delete", GOOD, false),
        ("compact", old, false),
    ] {
        let mut client = table(&broker, "t", 1, &[("cleanup.policy", policy)]);
        for flags in ["--dry-run", ""] {
            let said = load(&broker, line, flags).exits(0);
            assert_eq!(said.contains("retention.ms"), warns, "{said}");
        }
        client.delete_topic("t");
    }
}
