//! `find`, and the bad input that it shares with `forget`.

use serde_json::{Value, json};

use crate::support::{BatchBuilder, Broker, Codec};
use crate::tools::{ANN, HOSTILE, Transaction, assert_defused, assert_mentions, table};

fn fields(matches: &Value, names: &[&str]) -> Value {
    let row = |found: &Value| Value::from_iter(names.iter().map(|name| found[name].clone()));
    matches.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn find_lists_every_stored_match_with_its_role_and_near_ones_apart() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("cleanup.policy", "compact,delete")]);
    let records = BatchBuilder::new()
        .codec(Codec::Zstd)
        .put("cut", ANN)
        .put("k", ANN);
    let records = records
        .put("k", r#"{"to":"ANN\u0040example.com"}"#)
        .put("near", "joann@example.com");
    client.produce(
        "t",
        0,
        records
            .delete(b"\xff")
            .header("by", Some(ANN.as_bytes()))
            .build(),
    );
    client.delete_records("t", 1);
    Transaction::begin(&broker, "a", "t", BatchBuilder::new().put(ANN, "v")).end("t", false);
    let _open = Transaction::begin(&broker, "b", "t", BatchBuilder::new().put(HOSTILE, ANN));

    let found = broker.json(&["find", "--text", ANN], 0);
    assert_eq!(
        fields(
            &found["matches"],
            &["offset", "key", "key_encoding", "role", "found_in"]
        ),
        json!([
            [0, "cut", "text", "expired", ["value"]],
            [1, "k", "text", "superseded", ["value"]],
            [2, "k", "text", "live", ["value"]],
            [4, "/w==", "base64", "tombstone", ["header"]],
            [5, ANN, "text", "aborted", ["key"]],
            [7, HOSTILE, "text", "uncommitted", ["value"]],
        ])
    );
    assert_eq!(
        fields(&found["near_matches"], &["offset", "near"]),
        json!([[3, "joann@example.com"]])
    );
    assert_eq!(
        broker.json(&["find", "--text", ANN, "--partial"], 0)["matching_records"],
        7
    );
    assert_defused(&broker.cli(&["find", "--text", ANN]).exits(0));

    let capped = broker.json(&["find", "--text", ANN, "--limit", "2"], 0);
    assert_eq!(
        json!([
            capped["matches"].as_array().unwrap().len(),
            capped["matches_omitted"]
        ]),
        json!([2, 4])
    );
    assert_mentions(
        broker
            .cli(&["find", "--text", ANN, "--limit", "2"])
            .exits(0),
        &["and 4 more"],
    );
    assert_mentions(
        broker.cli(&["find", "--text", "nn@example.com"]).exits(1),
        &["No record matches"],
    );
}

#[test]
fn bad_input_is_named_before_anything_changes() {
    let broker = Broker::start();
    let mut client = table(&broker, "users", 1, &[]);
    client.put("users", "42", ANN);
    let csv = broker.scratch().join("people.csv");
    std::fs::write(&csv, format!("email\n{ANN}\nab\n")).unwrap();
    let csv = csv.to_str().unwrap();
    let cases: [(&[&str], &str); 11] = [
        (&["--text", ""], "text"),
        (&["--text", ANN, "--text", "a"], "text"),
        (
            &["--text", ANN, "--topics", "user"],
            "no topic's whole name matches",
        ),
        (
            &["--text", ANN, "--topics", "x)|(.*"],
            "not a regular expression",
        ),
        (&["--key", "42"], "needs --topics"),
        (&["--key", "4", "--hex", "--topics", "users"], "not hex"),
        (&["--field", "id=42", "--topics", "users"], "path"),
        (&["--field", "key.id", "--topics", "users"], "PATH=VALUE"),
        (&["--text", "{email}"], "no --from"),
        (&["--from", csv, "--text", "{mail}"], "no column"),
        (&["--from", csv, "--text", "{email}"], "row 3"),
    ];
    for (arguments, cause) in cases {
        for command in [&["find"][..], &["forget", "--yes"]] {
            assert_mentions(
                broker.cli(&[command, arguments].concat()).exits(2),
                &[cause],
            );
        }
    }
    assert_eq!(client.contents("users"), [format!("42={ANN}")]);
    assert_eq!(broker.json(&["receipts", "list"], 0)["receipts"], json!([]));
}

#[test]
fn a_path_that_no_record_has_is_named_and_a_short_text_does_not_show_through_its_mask() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", r#"{"ID":43}"#, "ann");
    let fields = [
        "--field",
        "key.id=42",
        "--field",
        "key.ID=7",
        "--topics",
        "t",
    ];
    let found = broker.json(&[&["find"], &fields[..]].concat(), 1);
    assert_eq!(found["fields_not_seen"], json!(["key.id"]));
    let forget = [
        "forget",
        "--yes",
        "--text",
        "ann",
        "--key",
        "42",
        "--topics",
        "t",
        "--reason",
        "Ann, 42, cannot wait 420 days",
    ];
    assert_eq!(
        broker.json(&forget, 0)["reason"],
        "[selector], [selector], cannot wait 420 days"
    );
    let selectors = [
        "--field",
        "value.email=ann@example.com",
        "--text",
        "Ann O'Hara",
    ];
    for (reason, stored) in [
        ("/gdpr-ann%40example.com.pdf", "/gdpr-[selector].pdf"),
        ("for Ann O&#39;Hara", "for [selector]"),
        ("?name=Ann+O%27Hara", "?name=[selector]"),
        ("?from=bob%40example.com+1", "?from=bob%40example.com+1"),
    ] {
        let forget = ["forget", "--yes", "--topics", "t", "--reason", reason];
        let receipt = broker.json(&[&forget[..], &selectors].concat(), 0);
        assert_eq!(receipt["reason"], stored);
    }
}

#[test]
fn a_name_is_found_however_its_accents_and_spaces_are_written() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    for name in ["Zo\u{eb} Hart", "Zoe\u{308} Hart", "Zoe Hart"] {
        client.put("t", name, name);
    }
    for selector in [
        ["--text", "Zoe\u{308}\u{a0}Hart"],
        ["--field", "value=Zo\u{eb} Hart"],
    ] {
        let found = broker.json(&[&["find", "--topics", "t"], &selector[..]].concat(), 0);
        assert_eq!(found["matching_records"], 2);
    }
}

#[test]
fn a_record_that_cannot_be_judged_is_listed_with_its_key() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "the-key", "not JSON");
    let find = ["find", "--field", "value.id=42", "--topics", "t"];
    assert_eq!(broker.json(&find, 1)["unjudged"][0]["key"], "the-key");
    assert_mentions(broker.cli(&find).exits(1), &["Not judged", "the-key"]);
}
