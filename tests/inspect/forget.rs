//! `forget`. The tests search the files themselves.

use kafka_protocol::messages::OffsetCommitRequest;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    BatchBuilder, Broker, Client, Codec, Process, lastword, text, topic_name, wait_for, wait_until,
};
use crate::tools::{ANN, Transaction, assert_mentions, on_disk, segments, table};

const FORGET: [&str; 4] = ["forget", "--text", ANN, "--yes"];

#[test]
fn a_table_loses_the_person_and_nothing_else() {
    let mut broker = Broker::builder().env("RUST_LOG", "debug").start();
    let mut client = table(&broker, "t", 1, &[]);
    for (key, value) in [
        ("ann", "before-her-address"),
        ("desk", ANN),
        ("bob", "old"),
        ("ann", ANN),
    ] {
        client.put("t", key, value);
    }
    let rest = BatchBuilder::new()
        .put("desk", "bob@example.com")
        .put("bob", "new");
    client.produce(
        "t",
        0,
        rest.delete("gone")
            .header("by", Some(ANN.as_bytes()))
            .build(),
    );
    Transaction::begin(&broker, "a", "t", BatchBuilder::new().put("bob", ANN)).end("t", false);
    client.commit("behind", "t", 0, 2);
    let reason = format!("request 1234 of {ANN}");

    assert_mentions(
        broker.cli(&["forget", "--text", ANN]).exits(1),
        &["4 records match", "--yes"],
    );
    assert_eq!(client.end_offset("t", 0), 9);
    let receipt = broker.json(&[&FORGET[..], &["--reason", &reason]].concat(), 0);
    assert_eq!(
        receipt["topics"],
        json!([{
            "topic": "t", "end_offsets": [9], "matches": 4, "records_removed": 4,
            "tombstones_written": 1, "matches_left": 0,
        }])
    );
    assert_eq!(
        json!([
            receipt["complete"],
            receipt["reason"],
            receipt["groups_yet_to_read"][0]["group"],
            receipt["key_fate"]
        ]),
        json!([true, "request 1234 of [selector]", "behind", null])
    );
    for _ in 0..2 {
        assert!(!on_disk(broker.data_dir(), ANN) && !on_disk(broker.data_dir(), "before-her"));
        assert_eq!(
            broker.client().contents("t"),
            [
                "bob=old",
                "desk=bob@example.com",
                "bob=new",
                "gone deleted",
                "ann deleted"
            ]
        );
        assert!(!broker.log().contains(ANN), "{}", broker.log());
        broker.kill();
        broker.restart();
    }
    broker.cli(&["find", "--text", ANN]).exits(1);
}

#[test]
fn events_keep_their_offsets_and_bytes_and_only_segments_with_a_match_are_rewritten() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("e", 1, &[("internal.segment.bytes", "200")]);
    let (id, epoch) = client.init_producer();
    let batch = |codec, sequence| {
        let records = BatchBuilder::new()
            .codec(codec)
            .producer(id, epoch, sequence);
        let records = records
            .put("k", ANN)
            .record(None, Some(b"joann@example.com"));
        records
            .header("h", None)
            .record(None, Some(ANN.as_bytes()))
            .build()
    };
    client.put("e", "k", "untouched");
    for (sequence, codec) in (0..).step_by(3).zip(Codec::ALL) {
        client.produce("e", 0, batch(codec, sequence));
    }
    let (mut expected, untouched) = (
        client.read_all("e", 0),
        segments(broker.data_dir(), "e").remove(0),
    );
    expected.retain(|record| record.value.as_deref() != Some(ANN.as_bytes()));

    let receipt = broker.json(&FORGET, 0);
    assert_eq!(
        json!([receipt["matching_records"], receipt["near_records"]]),
        json!([10, 5])
    );
    assert_eq!(segments(broker.data_dir(), "e")[0], untouched);
    assert!(broker.stop().success());
    assert!(
        crate::support::run(lastword().arg("verify").arg(broker.data_dir()))
            .status
            .success()
    );
    broker.restart();
    let mut client = broker.client();
    assert_eq!(
        client.produce("e", 0, batch(Codec::ALL[4], 12)),
        13,
        "a resent batch is not stored"
    );
    assert_eq!(client.read_all("e", 0), expected);
    assert_eq!(client.produce("e", 0, batch(Codec::None, 15)), 16);
}

#[test]
fn a_key_that_matches_stays_in_its_tombstone_until_the_time_given() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[("delete.retention.ms", "1000")]).put("t", ANN, "secret");
    let receipt = broker.json(&FORGET, 0);
    assert!(
        receipt["key_goes_at_ms"].as_i64() > receipt["started_at_ms"].as_i64(),
        "{receipt}"
    );
    assert!(!on_disk(broker.data_dir(), "secret"));
    wait_until("the purge", || !on_disk(broker.data_dir(), ANN));
}

#[test]
fn what_is_in_the_way_is_named_and_nothing_is_lost() {
    let broker = Broker::start();
    let mut client = table(&broker, "young", 1, &[("min.compaction.lag.ms", "3600000")]);
    client.create_topic("paused", 1, &[("cleanup.paused", "true")]);
    table(&broker, "rival", 1, &[]);
    for topic in ["young", "paused", "rival"] {
        client.put(topic, "k", ANN);
    }
    let rival = Transaction::begin(
        &broker,
        "billing",
        "rival",
        BatchBuilder::new().put("k", "bob"),
    );
    let receipt = broker.json(&FORGET, 1);
    assert_mentions(
        &receipt["reasons"],
        &["min.compaction.lag.ms", "cleanup.paused", "billing"],
    );

    rival.end("rival", true);
    client.alter_topic("young", &[("min.compaction.lag.ms", "0")]);
    client.alter_topic("paused", &[("cleanup.paused", "false")]);
    broker.json(&FORGET, 0);
    assert!(!on_disk(broker.data_dir(), ANN));
    assert_eq!(client.contents("rival"), ["k=bob"]);
}

#[test]
fn a_record_on_which_a_field_cannot_be_judged_leaves_the_receipt_incomplete() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    for key in [
        r#"{"schema":{},"payload":{"id":42}}"#,
        r#"{"id":420}"#,
        "\0\0\0\0\x09T",
    ] {
        client.put("t", key, "v");
    }
    let receipt = broker.json(
        &["forget", "--field", "key.id=42", "--topics", "t", "--yes"],
        1,
    );
    assert_eq!(
        json!([receipt["matching_records"], receipt["unjudged_records"]]),
        json!([1, 1])
    );
    assert_mentions(&receipt["reasons"], &["offset 2"]);
    assert_eq!(
        client
            .read_all("t", 0)
            .iter()
            .filter(|it| it.value.is_some())
            .count(),
        2
    );
}

pub fn commit_with_metadata(client: &mut Client, topic: &str, offset: i64, metadata: &str) {
    let partition = OffsetCommitRequestPartition::default()
        .with_committed_offset(offset)
        .with_committed_metadata(Some(text(metadata)));
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic_name(topic))
        .with_partitions(vec![partition]);
    let request = OffsetCommitRequest::default()
        .with_group_id(text("g").into())
        .with_generation_id_or_member_epoch(-1)
        .with_topics(vec![topic]);
    assert_eq!(
        client.call(8, &request).topics[0].partitions[0].error_code,
        0
    );
}

#[test]
fn the_metadata_of_offsets_is_cleared_and_the_offsets_stay() {
    let mut broker = Broker::start();
    let mut client = table(&broker, "a", 1, &[]);
    client.create_topic("b", 1, &[]);
    commit_with_metadata(&mut client, "a", 3, &format!("last={ANN}"));
    commit_with_metadata(&mut client, "b", 1, ANN);
    commit_with_metadata(&mut client, "b", 2, "bob@example.com");
    assert_eq!(
        broker.json(&["find", "--text", ANN], 0)["offset_metadata"][0]["group"],
        "g"
    );
    let said = broker.cli(&["find", "--text", ANN]).success();
    assert!(
        said.contains("The metadata of committed offsets matches"),
        "{said}"
    );
    assert_eq!(broker.json(&FORGET, 0)["matching_offset_metadata"], 2);
    assert!(!on_disk(broker.data_dir(), ANN) && on_disk(broker.data_dir(), "bob@example.com"));
    broker.restart();
    assert_eq!(
        ["a", "b"].map(|it| broker.client().committed("g", it, 0)),
        [Some(3), Some(2)]
    );
}

#[test]
fn metadata_that_may_match_is_cleared_and_a_near_match_stays() {
    let broker = Broker::start();
    let mut client = table(&broker, "a", 1, &[]);
    client.create_topic("b", 1, &[]);
    commit_with_metadata(&mut client, "a", 3, &format!(r"last\n{ANN}"));
    commit_with_metadata(&mut client, "b", 1, &format!("jo{ANN}"));
    assert_eq!(broker.json(&FORGET, 0)["matching_offset_metadata"], 1);
    assert!(!on_disk(broker.data_dir(), r"last\n") && on_disk(broker.data_dir(), "joann@"));
}

#[test]
fn a_file_of_people_is_counted_by_row_and_an_empty_cell_matches_nobody() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    for (key, value) in [
        ("1", ANN),
        ("2", "bob@example.com"),
        ("3", "cat@example.com"),
        ("4", ""),
    ] {
        client.put("t", key, value);
    }
    let csv = broker.scratch().join("people.csv");
    let rows = format!(
        "\u{feff}Name;EMail\r\nAnn; {ANN}\r\nNobody;\r\nBob;bob@example.com\r\nDan;dan@example.com\r\n"
    );
    std::fs::write(&csv, rows).unwrap();
    let receipt = broker.json(
        &[
            "forget",
            "--from",
            csv.to_str().unwrap(),
            "--text",
            "{email}",
            "--yes",
        ],
        0,
    );
    assert_eq!(
        json!([receipt["rows"], receipt["skipped_rows"]]),
        json!([[{"row": 2, "matches": 1}, {"row": 4, "matches": 1}, {"row": 5, "matches": 0}], [3]])
    );
    assert_eq!(
        client.contents("t"),
        ["3=cat@example.com", "4=", "1 deleted", "2 deleted"]
    );
}

/// A job that the I/O limit holds in its first search, which has read Ann's record.
fn slow_job(broker: &Broker, filler_bytes: usize) -> (Client, Process) {
    let mut client = table(broker, "t", 1, &[]);
    client.put("t", "k", ANN);
    for _ in 0..filler_bytes / 1000 {
        client.put("t", "filler", &"x".repeat(1000));
    }
    let job =
        Process::spawn(
            lastword()
                .args(FORGET)
                .args(["--json", "--http", &broker.http_address()]),
        );
    wait_for("the search", || {
        let list = broker.json(&["receipts", "list"], 0);
        list["running"][0]["done_bytes"]
            .as_u64()
            .filter(|&done| done > 500)
    });
    (client, job)
}

#[test]
fn a_value_that_is_written_during_the_job_is_not_deleted() {
    let broker = Broker::with(&["log.cleaner.io.max.bytes.per.second=10000"]);
    let (mut client, mut job) = slow_job(&broker, 10_000);
    client.put("t", "k", "bob@example.com");
    job.wait().success();
    assert_eq!(
        broker.json(&["get", "t", "k"], 0)["value"],
        "bob@example.com"
    );
    assert!(!on_disk(broker.data_dir(), ANN));
}

#[test]
fn a_job_that_is_interrupted_or_killed_has_a_receipt_that_says_so() {
    let mut broker = Broker::with(&["log.cleaner.io.max.bytes.per.second=1000"]);
    let (_, mut job) = slow_job(&broker, 200_000);
    job.signal(Signal::INT);
    let finished = job.wait();
    let receipt: Value = finished.stdout.parse().unwrap();
    assert_eq!(
        json!([
            finished.status.code(),
            receipt["complete"],
            receipt["cancelled"]
        ]),
        json!([1, false, true])
    );

    broker.client().delete_topic("t");
    let (_, mut job) = slow_job(&broker, 200_000);
    broker.kill();
    job.wait().exits(2);
    broker.restart();
    let list = broker.json(&["receipts", "list"], 0);
    assert_mentions(&list["receipts"][1]["reasons"], &["the broker stopped"]);
    assert_eq!(broker.json(&["get", "t", "k"], 0)["value"], ANN);
}

#[test]
fn the_keys_that_a_cancelled_job_deleted_are_deleted_in_a_backup_too() {
    let broker = Broker::with(&["log.cleaner.io.max.bytes.per.second=5000"]);
    let mut client = table(&broker, "a", 1, &[]);
    client.put("a", "42", "no address yet");
    let copy = broker.scratch().join("copy");
    broker.cli(&["backup", copy.to_str().unwrap()]).exits(0);
    client.put("a", "42", ANN);
    let (_, mut job) = slow_job(&broker, 500_000);
    wait_until("the first topic", || client.contents("a") == ["42 deleted"]);
    job.signal(Signal::INT);
    job.wait().exits(1);
    let applied = broker.json(&["receipts", "apply", copy.to_str().unwrap()], 0);
    assert_eq!(applied["receipts_cancelled"], 1);
    assert!(!on_disk(&copy, "no address yet"));
}

#[test]
fn a_record_that_is_first_once_another_has_gone_expires_on_time() {
    let broker = Broker::with(&["log.retention.check.interval.ms=50"]);
    let mut client = broker.client();
    client.create_topic("e", 1, &[]);
    // A record expires only when it is the first, and this topic's are out of order.
    let late = BatchBuilder::new().timestamp(1000).put("k", "long expired");
    client.put("e", "k", ANN);
    client.produce("e", 0, late.build());
    client.put("e", "k", "kept");
    broker.cli(&FORGET).exits(0);
    wait_until("the expiry", || !on_disk(broker.data_dir(), "long expired"));
    assert!(on_disk(broker.data_dir(), "kept"));
}

#[test]
fn a_tombstone_has_the_one_header_that_quix_needs_and_no_other() {
    const FAMILY: &str = "__column_family__";
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let with_headers = |batch: BatchBuilder| {
        batch
            .header("name", Some(b"Lee"))
            .header(FAMILY, Some(b"default"))
            .build()
    };
    client.produce("t", 0, with_headers(BatchBuilder::new().delete(ANN)));
    client.produce("t", 0, with_headers(BatchBuilder::new().put("42", ANN)));
    client.produce("t", 0, with_headers(BatchBuilder::new().put("43", "v")));
    broker.cli(&FORGET).exits(0);
    broker.cli(&["erase", "t", "43"]).exits(0);
    let headers = |client: &mut Client| {
        Vec::from_iter(client.read_all("t", 0).into_iter().map(|it| it.headers))
    };
    let family = vec![(FAMILY.to_owned(), Some(b"default".to_vec()))];
    assert_eq!(headers(&mut client), vec![family; 3]);

    broker
        .cli(&["forget", "--text", "default", "--yes"])
        .exits(0);
    assert_eq!(headers(&mut client), [[], [], []]);
}

#[test]
fn a_schema_goes_only_if_its_topic_is_named() {
    let broker = Broker::start();
    let mut client = table(&broker, "_schemas", 1, &[]);
    client.create_topic("t", 1, &[]);
    client.put("_schemas", "k", &format!(r#"{{"id":42,"owner":"{ANN}"}}"#));
    broker
        .cli(&[
            "forget",
            "--yes",
            "--field",
            "value.id=42",
            "--topics",
            ".*",
        ])
        .exits(0);
    assert_mentions(
        broker.cli(&FORGET).exits(1),
        &["name this topic in --topics"],
    );
    assert!(on_disk(broker.data_dir(), ANN));
    broker
        .cli(&[&FORGET[..], &["--topics", "t|_schemas"]].concat())
        .exits(0);
    assert!(!on_disk(broker.data_dir(), ANN));
}
