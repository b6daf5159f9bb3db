//! `receipts`: their signatures and their chain, and applying them to a backup.

use std::fmt::Display;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::forget::commit_with_metadata;
use crate::support::{BatchBuilder, Broker, Finished, files_below, lastword, run};
use crate::tools::{ANN, Transaction, assert_mentions, on_disk, table};

fn verify(document: &impl Display, flags: &[&str]) -> Finished {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("\u{feff}{document:#}")).unwrap();
    run(lastword()
        .args(["receipts", "verify"])
        .arg(file.path())
        .args(flags))
}

#[test]
fn receipts_form_a_signed_chain_that_is_checked_with_no_broker() {
    let mut broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "k", ANN);
    let first = broker.json(&["forget", "--text", ANN, "--yes"], 0);
    broker.cli(&["erase", "t", "other"]).exits(0);
    broker.restart();
    broker
        .cli(&["forget", "--text", ANN, "--yes", "--reason", "again"])
        .exits(0);
    let mut list = broker.json(&["receipts", "list"], 0);
    assert_eq!(
        broker.json(&["receipts", "show", first["id"].as_str().unwrap()], 0),
        first
    );
    assert_eq!(list["receipts"][2]["selectors"], first["selectors"]);
    assert_mentions(
        broker.cli(&["receipts", "list"]).exits(0),
        &["erase", "again", "127.0.0.1"],
    );
    let json = ["Content-Type: application/json"];
    assert_mentions(
        broker
            .http("POST /api/receipts/verify", &json, &first.to_string())
            .body,
        &["\"valid\":true"],
    );
    assert!(broker.stop().success());

    let key = list["public_key"].as_str().unwrap().to_owned();
    assert_mentions(verify(&first, &[]).exits(0), &["pass --key"]);
    verify(&list, &["--key", &key]).exits(0);
    assert_mentions(
        verify(&first, &["--key", &"0".repeat(64)]).exits(1),
        &["another key"],
    );
    let mut forged = first.clone();
    forged["topics"][0]["records_removed"] = 2.into();
    assert_mentions(
        verify(&forged, &[]).exits(1),
        &["changed after it was signed"],
    );
    let repeated = first
        .to_string()
        .replacen('{', r#"{"c\u006fmplete":"\"no","#, 1);
    assert_mentions(
        verify(&repeated, &[]).exits(2),
        &["two members of one name"],
    );
    list["receipts"].as_array_mut().unwrap().remove(1);
    assert_mentions(verify(&list, &[]).exits(1), &["one is missing"]);
    verify(&json!([]), &[]).exits(1);
}

#[test]
fn a_backup_that_the_receipts_were_applied_to_brings_nobody_back() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    for topic in ["events", "dropped"] {
        client.create_topic(topic, 1, &[]);
        client.put(topic, "k", ANN);
        client.put(topic, "k", "kept");
    }
    let rows = [
        ("ann", "no-address-yet"),
        (r#"{"id":42}"#, "secret-42"),
        ("erased", "secret-e"),
        ("bob", "old"),
        ("bob", "new"),
    ];
    for (key, value) in rows {
        client.put("t", key, value);
    }
    commit_with_metadata(&mut client, "t", 1, ANN);
    let open = Transaction::begin(&broker, "a", "events", BatchBuilder::new().put("k", ANN));
    let (old, new) = (broker.scratch().join("old"), broker.scratch().join("new"));
    let (old_path, new_path) = (old.to_str().unwrap(), new.to_str().unwrap());
    broker.cli(&["backup", old_path]).exits(0);

    open.end("events", true);
    client.delete_topic("dropped");
    client.put("t", "ann", ANN);
    broker.cli(&["forget", "--text", ANN, "--yes"]).exits(0);
    broker
        .cli(&["forget", "--key", r#"{"id":42}"#, "--topics", "t", "--yes"])
        .exits(0);
    broker.cli(&["erase", "t", "erased"]).exits(0);
    client.put("events", "she is back", ANN);
    broker.cli(&["backup", new_path]).exits(0);

    assert_eq!(
        broker.json(&["receipts", "apply", old_path], 0)["receipts_applied"],
        3
    );
    for gone in [ANN, "no-address-yet", "secret-"] {
        assert!(!on_disk(&old, gone), "{gone}");
    }
    for path in [old_path, new_path] {
        assert_eq!(
            broker.json(&["receipts", "apply", path], 0)["records_removed"],
            0
        );
    }
    assert!(on_disk(&new, ANN));

    let restored = Broker::builder().data_dir(&old).start();
    let mut reader = restored.client();
    let mut values = reader.contents("t");
    values.retain(|it| !it.ends_with("deleted"));
    assert_eq!(values, ["bob=old", "bob=new"]);
    assert_eq!(
        ["events", "dropped"].map(|it| reader.contents(it)),
        [["k=kept"], ["k=kept"]]
    );
    assert_eq!(reader.committed("g", "t", 0), Some(1));
    restored.cli(&["erase", "t", "bob"]).exits(0);
    let list = restored.json(&["receipts", "list"], 0);
    assert_mentions(verify(&list, &[]).exits(0), &["4 receipts"]);

    let (stranger, missing) = (Broker::start(), broker.scratch().join("missing"));
    let refusals = [
        (&*old, "locked"),
        (broker.data_dir(), "locked"),
        (stranger.data_dir(), "another broker"),
        (&missing, "no data directory"),
    ];
    for (path, why) in refusals {
        assert_mentions(
            broker
                .cli(&["receipts", "apply", path.to_str().unwrap()])
                .exits(2),
            &[why],
        );
    }
    assert!(!missing.exists());
}

fn backup(broker: &Broker, name: &str) -> String {
    let path = broker.scratch().join(name).to_str().unwrap().to_owned();
    broker.cli(&["backup", &path]).exits(0);
    path
}

fn restored(path: &str, topic: &str) -> Vec<String> {
    Broker::builder()
        .data_dir(Path::new(path))
        .start()
        .client()
        .contents(topic)
}

/// Damages the first batch of an internal log, and repairs it.
fn lose_first_batch(broker: &mut Broker, log: &str) {
    assert!(broker.stop().success());
    let files = files_below(&broker.data_dir().join(log)).into_iter();
    let path = files
        .filter(|it| it.extension().is_some_and(|it| it == "log"))
        .min()
        .unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[62] ^= 1;
    fs::write(&path, bytes).unwrap();
    run(lastword()
        .args(["verify", "--repair", "--yes"])
        .arg(broker.data_dir()))
    .success();
    broker.restart();
}

#[test]
fn the_next_holder_of_a_key_is_not_forgotten_with_the_one_before() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", "12", ANN);
    client.put("t", "12", "bob");
    let copy = backup(&broker, "copy");
    client.produce("t", 0, BatchBuilder::new().delete("12").build());
    broker.cli(&["forget", "--text", ANN, "--yes"]).exits(0);
    assert_eq!(client.contents("t"), ["12=bob", "12 deleted"]);
    broker.cli(&["receipts", "apply", &copy]).exits(0);
    assert_eq!(restored(&copy, "t"), ["12=bob"]);
}

#[test]
fn a_job_that_was_not_complete_is_repeated_only_where_it_took_effect() {
    let broker = Broker::start();
    let mut client = broker.client();
    for (topic, value) in [
        ("held", r#"{"id":42}"#),
        ("mixed", r#"{"id":42}"#),
        ("later", ANN),
    ] {
        client.create_topic(
            topic,
            1,
            &[("cleanup.paused", &(topic != "mixed").to_string())],
        );
        client.put(topic, "k", value);
    }
    client.put("mixed", "k", "not JSON");
    let copy = backup(&broker, "copy");
    let by_id = [
        "forget",
        "--yes",
        "--field",
        "value.id=42",
        "--topics",
        "held|mixed",
    ];
    broker.cli(&by_id).exits(1);
    client.alter_topic("later", &[("cleanup.paused", "false")]);
    broker.cli(&["forget", "--yes", "--text", ANN]).exits(0);

    broker.cli(&["receipts", "apply", &copy]).exits(0);
    assert_eq!(restored(&copy, "held"), [r#"k={"id":42}"#]);
    assert_eq!(restored(&copy, "mixed"), ["k=not JSON"]);
    assert!(!on_disk(Path::new(&copy), ANN));
}

#[test]
fn what_a_repair_has_lost_or_set_aside_keeps_a_job_from_being_complete() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", "k", ANN);
    let copy = backup(&broker, "copy");
    broker.cli(&["forget", "--text", ANN, "--yes"]).exits(0);
    lose_first_batch(&mut broker, "receipts.internal");
    let applied = broker.cli(&["receipts", "apply", &copy]).exits(1);
    assert_mentions(applied, &["has lost what receipt", "a receipt may be lost"]);

    commit_with_metadata(&mut broker.client(), "t", 1, ANN);
    lose_first_batch(&mut broker, "groups.internal");
    for command in [&["forget", "--yes"][..], &["find"]] {
        let answer = broker.cli(&[command, &["--text", "bob@example.com"]].concat());
        assert_mentions(answer.exits(1), &["groups.internal", "set aside"]);
    }
}

#[test]
fn a_broker_that_was_restored_does_not_continue_a_newer_backups_chain() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "k", ANN);
    broker.client().create_topic("empty", 1, &[]);
    let monday = backup(&broker, "monday");
    broker.cli(&["forget", "--text", ANN, "--yes"]).exits(0);
    broker.client().put("empty", "k", "zed@example.com");
    let wednesday = backup(&broker, "wednesday");
    let restored = Broker::builder().data_dir(Path::new(&monday)).start();
    restored
        .cli(&["forget", "--text", "zed@example.com", "--yes"])
        .exits(0);
    let applied = restored.cli(&["receipts", "apply", &wednesday]).exits(1);
    assert!(!on_disk(Path::new(&wednesday), "zed@example.com"));
    assert_mentions(applied, &["that this broker lacks"]);
}
