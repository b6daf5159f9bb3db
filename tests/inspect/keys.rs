//! `get` and `explain`.

use serde_json::{Value, json};

use crate::support::{BatchBuilder, Broker, Port, lastword, run};
use crate::tools::{HOSTILE, Transaction, assert_defused, assert_mentions, table};

fn essentials(lookup: &Value) -> Value {
    json!([
        lookup["state"],
        lookup["value"],
        lookup["partition"],
        lookup["offset"]
    ])
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

#[test]
fn get_finds_the_last_word_in_whichever_partition_has_it() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 3, &[]);
    let records = BatchBuilder::new()
        .put("a", "1")
        .put("b", "1")
        .put("a", "2")
        .delete("b")
        .put("", "");
    client.produce("t", 2, records.build());
    for _before_and_after_a_pass_and_a_restart in 0..2 {
        assert_eq!(
            essentials(&broker.json(&["get", "t", "a"], 0)),
            json!(["live", "2", 2, 2])
        );
        assert_eq!(
            essentials(&broker.json(&["get", "t", "b"], 1)),
            json!(["deleted", null, 2, 3])
        );
        assert_eq!(
            essentials(&broker.json(&["get", "t", "c"], 1)),
            json!(["absent", null, null, null])
        );
        assert_eq!(
            essentials(&broker.json(&["get", "t", ""], 0)),
            json!(["live", "", 2, 4])
        );
        broker.cli(&["compact", "t"]).exits(0);
        broker.restart();
    }
    assert_mentions(
        broker.cli(&["get", "t", "b"]).exits(1),
        &["deleted", "offset"],
    );
}

#[test]
fn keys_may_be_binary_and_nothing_prints_raw() {
    let broker = Broker::start();
    let records = BatchBuilder::new()
        .put([0, 0xff], [0xfe, 0x1b])
        .put("-1", HOSTILE);
    table(&broker, "t", 1, &[]).produce("t", 0, records.build());

    let by_hex = broker.json(&["get", "t", "--hex", "00ff"], 0);
    assert_eq!(by_hex, broker.json(&["get", "t", "--base64", "AP8="], 0));
    assert_eq!(
        json!([by_hex["value"], by_hex["value_encoding"]]),
        json!(["/hs=", "base64"])
    );
    assert_mentions(
        broker.cli(&["get", "t", "--hex", "00ff"]).exits(0),
        &[r"\xfe\x1b"],
    );

    assert_eq!(broker.json(&["get", "t", "-1"], 0)["value"], HOSTILE);
    for command in ["get", "explain"] {
        assert_defused(&broker.cli(&[command, "t", "-1"]).exits(0));
        assert_defused(&broker.cli(&[command, "t", "-1", "--json"]).exits(0));
    }
}

#[test]
fn headers_are_shown_in_order_with_repeated_names_and_null_and_binary_values() {
    let broker = Broker::start();
    let records = BatchBuilder::new()
        .put("k", "old")
        .header("long", Some(&[b'x'; 300]))
        .put("k", "new")
        .header("hop", Some(b"a"))
        .header("hop", None)
        .header("id", Some(&[0xff, 0]))
        .delete("gone")
        .header(HOSTILE, Some(HOSTILE.as_bytes()));
    table(&broker, "t", 1, &[]).produce("t", 0, records.build());

    let headers = &broker.json(&["get", "t", "k"], 0)["headers"];
    assert_eq!(column(headers, "name"), json!(["hop", "hop", "id"]));
    assert_eq!(column(headers, "value"), json!(["a", null, "/wA="]));
    assert_eq!(
        column(headers, "value_encoding"),
        json!(["text", null, "base64"])
    );
    let versions = &broker.json(&["explain", "t", "k"], 0)["versions"];
    assert_eq!(&versions[1]["headers"], headers);
    assert_eq!(versions[0]["headers"][0]["value_bytes"], 300);
    let lines = [r#""hop" = "a""#, r#""hop" = null"#, r#""id" = "\xff\x00""#];
    for command in ["get", "explain"] {
        assert_mentions(broker.cli(&[command, "t", "k"]).exits(0), &lines);
    }
    assert_defused(&broker.cli(&["get", "t", "gone"]).exits(1));
    assert_defused(&broker.cli(&["explain", "t", "gone"]).exits(0));
}

#[test]
fn whatever_is_cut_or_left_out_says_so() {
    let broker = Broker::start();
    let long = "x".repeat(2048);
    let record = BatchBuilder::new()
        .put("k", &long)
        .header("long", Some(&long.as_bytes()[..300]));
    let record = (0..10_002).fold(record, |record, _| record.header("", None));
    table(&broker, "t", 1, &[]).produce("t", 0, record.build());

    assert_mentions(
        broker.cli(&["explain", "t", "k"]).exits(0),
        &[
            "(cut: the first 200 B of 2.00 KiB)",
            "(cut: the first 200 B of 300 B)",
            "and 9983 more",
        ],
    );
    let whole = broker.cli(&["get", "t", "k"]).exits(0);
    assert_mentions(&whole, &[&long, "and 3 more"]);
    assert!(!whole.contains("cut"));
}

#[test]
fn words_with_joiners_are_printed_as_they_are_written() {
    let broker = Broker::start();
    let words = "می\u{200c}خواهم 👩\u{200d}💻";
    table(&broker, "t", 1, &[]).put("t", words, &format!("{words} \u{202e}a\u{200d}b"));
    for command in ["get", "explain"] {
        assert_mentions(
            broker.cli(&[command, "t", words]).exits(0),
            &[&format!(r"{words} \u{{202e}}a\u{{200d}}b")],
        );
    }
}

#[test]
fn errors_exit_2_and_name_their_cause() {
    let broker = Broker::start();
    table(&broker, "users", 1, &[]);
    assert_mentions(
        broker.cli(&["get", "user", "k"]).exits(2),
        &["no topic", "users"],
    );
    assert_mentions(&broker.json(&["status", "nope"], 2)["error"], &["no topic"]);
    assert_mentions(
        broker.cli(&["erase", "users", "--hex", "xy"]).exits(2),
        &["not hex"],
    );
    assert_defused(&broker.cli(&["compact", HOSTILE]).exits(2));

    let unused = Port::reserve();
    for address in [unused.address(), broker.address()] {
        let asked = run(lastword().args(["get", "users", "k", "--http", &address]));
        assert_mentions(asked.exits(2), &["no answer", &address, "--http"]);
    }
}

#[test]
fn explain_says_when_each_version_goes() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("delete.retention.ms", "3600000")]);
    let explain = || broker.json(&["explain", "t", "k"], 0);
    assert_eq!(explain()["state"], "absent");

    client.put("t", "k", "1");
    client.put("t", "k", "2");
    let overwritten = &explain()["versions"];
    assert_eq!(column(overwritten, "role"), json!(["superseded", "live"]));
    assert_eq!(column(overwritten, "goes_at_ms"), json!([null, null]));
    assert_mentions(
        &overwritten[0]["fate"],
        &["no deadline", "max.compaction.lag.ms"],
    );

    client.delete("t", "k");
    let deleted = &explain()["versions"];
    assert_eq!(column(deleted, "value"), json!(["1", "2", null]));
    let goes = |index: usize| deleted[index]["goes_at_ms"].as_i64().unwrap();
    assert_eq!(goes(2) - goes(0), 3_600_000);

    broker.cli(&["compact", "t"]).exits(0);
    let cleaned = &explain()["versions"];
    assert_eq!(column(cleaned, "role"), json!(["tombstone"]));
    assert!(cleaned[0]["goes_at_ms"].as_i64().unwrap() < goes(2));
    assert_mentions(
        broker.cli(&["explain", "t", "k"]).exits(0),
        &["offset 2", "tombstone", "purged"],
    );
}

#[test]
fn explain_gives_no_date_for_what_is_never_due() {
    let broker = Broker::start();
    let never = i64::MAX.to_string();
    let mut client = table(&broker, "t", 1, &[("delete.retention.ms", &never)]);
    client.put("t", "k", "v");
    client.delete("t", "k");
    let versions = &broker.json(&["explain", "t", "k"], 0)["versions"];
    assert_eq!(column(versions, "goes_at_ms"), json!([null, null]));
    assert_mentions(column(versions, "fate"), &["no deadline", "for ever"]);
}

#[test]
fn explain_names_the_usual_mistakes() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 2, &[]);
    client.create_topic("plain", 1, &[]);
    client.put("plain", "k", "v");
    client.delete("plain", "k");
    let records = BatchBuilder::new()
        .put("text", "null")
        .put("empty", "")
        .put("fine", "v");
    client.produce("t", 0, records.put("stray", "v").put("twice", "v").build());
    client.produce(
        "t",
        1,
        BatchBuilder::new()
            .delete("stray")
            .put("twice", "w")
            .build(),
    );

    let mistakes = |topic, key| {
        column(
            &broker.json(&["explain", topic, key], 0)["mistakes"],
            "kind",
        )
    };
    assert_eq!(mistakes("plain", "k"), json!(["not_compacted"]));
    assert_eq!(mistakes("t", "text"), json!(["null_text"]));
    assert_eq!(mistakes("t", "empty"), json!(["empty_value"]));
    assert_eq!(mistakes("t", "stray"), json!(["stray_tombstone"]));
    assert_eq!(mistakes("t", "twice"), json!(["several_partitions"]));
    assert_eq!(mistakes("t", "fine"), json!([]));
    assert_mentions(
        broker.cli(&["explain", "t", "stray"]).exits(0),
        &["partition 1", "partition 0", "erase"],
    );
    assert_eq!(
        essentials(&broker.json(&["get", "t", "stray"], 0)),
        json!(["live", "v", 0, 3])
    );
}

#[test]
fn get_sees_only_what_is_committed() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "k", "first");
    let value = || broker.json(&["get", "t", "k"], 0)["value"].clone();
    let versions = || broker.json(&["explain", "t", "k"], 0)["versions"].clone();

    let deleting = Transaction::begin(&broker, "deleter", "t", BatchBuilder::new().delete("k"));
    assert_eq!(value(), "first");
    assert_eq!(column(&versions(), "role"), json!(["live", "uncommitted"]));
    assert_mentions(&versions()[1]["fate"], &["deleter"]);
    deleting.end("t", false);
    assert_eq!(value(), "first");
    assert_eq!(column(&versions(), "role"), json!(["live", "aborted"]));

    let writing = Transaction::begin(
        &broker,
        "writer",
        "t",
        BatchBuilder::new().put("k", "second"),
    );
    assert_eq!(value(), "first");
    writing.end("t", true);
    assert_eq!(value(), "second");
}

#[test]
fn what_a_change_of_policy_destroys_is_said_before_and_after_it() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("events", 1, &[]);
    client.put("events", "k", "v");
    let explanation = broker.cli(&["explain", "events", "k"]).exits(0);
    assert_mentions(explanation, &["destroys", "history", "without a key"]);
    client.alter_topic("events", &[("cleanup.policy", "compact")]);
    broker.wait_for_log("events is now compacted. That will destroy");
    client.alter_topic("events", &[("cleanup.policy", "delete")]);
    broker.wait_for_log("events now has the delete policy. That will destroy");
}
