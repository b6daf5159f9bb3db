//! `tail`.

use serde_json::{Value, json};

use crate::shell::{json_lines, pairs};
use crate::support::{BatchBuilder, Broker, Codec, wait_until};
use crate::tools::{HOSTILE, Reply, Transaction, assert_defused, assert_mentions, table};

#[test]
fn it_shows_what_a_committed_reader_sees_and_no_text_passes_for_a_mark() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let records = BatchBuilder::new()
        .codec(Codec::Gzip)
        .timestamp(0)
        .delete("a")
        .put("b", "(tombstone)");
    let records = records.put("c", "").header("h", None).record(None, None);
    client.produce("t", 0, records.build());
    Transaction::begin(&broker, "x", "t", BatchBuilder::new().put("aborted", "v")).end("t", false);
    Transaction::begin(&broker, "x", "t", BatchBuilder::new().put("kept", "v")).end("t", true);
    let _open = Transaction::begin(&broker, "x", "t", BatchBuilder::new().put("open", "v"));

    let read = broker.sh("lastword tail t --to-end | cut -f 1,3-");
    assert_mentions(&read.stderr, &["open transaction", "offset 8"]);
    let lines = [
        "0:0\ta\t(tombstone)",
        "0:1\tb\t\"(tombstone)\"",
        "0:2\tc\t\"\"\th=(null)",
        "0:3\t(no key)\t(null)",
        "0:6\tkept\tv",
    ];
    assert_eq!(Vec::from_iter(read.success().lines()), lines);
    assert_eq!(
        broker.lines("tail t --to-end --json")[0],
        json!({"key": "a", "value": null, "tombstone": true, "headers": [], "partition": 0, "offset": 0, "timestamp_ms": 0})
    );
}

#[test]
fn no_record_reaches_the_terminal_as_an_escape_sequence() {
    let broker = Broker::start();
    let hostile = BatchBuilder::new()
        .put(HOSTILE, HOSTILE)
        .header(HOSTILE, Some(HOSTILE.as_bytes()));
    let hostile = hostile.put("text", "forged_line\u{9b}\u{202e}");
    table(&broker, "t", 1, &[]).produce("t", 0, hostile.build());
    for line in ["tail t --to-end", "tail t --to-end --json", "export t"] {
        assert_defused(&broker.run(line).success());
    }
}

#[test]
fn it_follows_through_compaction_new_partitions_and_a_restart_until_the_topic_goes() {
    let mut broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "before", "v");
    let mut tail = broker.begin("tail t --json");
    tail.wait_for_output("Following");
    broker.run("put t k one").success();
    tail.wait_for_output("one");
    broker.run("topics alter t --partitions 2").success();
    broker.run("put t k two --partition 1").success();
    tail.wait_for_output("two");
    broker.run("erase t before").success();
    tail.wait_for_output("tombstone");
    broker.stop();
    tail.wait_for_output("Waiting for the broker");
    broker.restart();
    broker.run("put t k three --partition 0").success();
    tail.wait_for_output("three");
    broker.run("compact t").success();
    let left = pairs(&broker.lines("tail t --to-end --json --partition 0"));
    assert_eq!(left, ["before deleted", "k=three"]);

    broker.run("topics delete t --yes").success();
    let ended = tail.wait();
    assert_eq!(
        pairs(&json_lines(&ended.stdout)),
        ["k=one", "k=two", "before deleted", "k=three"]
    );
    assert_mentions(ended.exits(2), &["error", "topic"]);
}

fn records(broker: &Broker, request: &Value) -> Reply {
    let headers = ["Content-Type: application/json"];
    broker.http("POST /api/records", &headers, &request.to_string())
}

#[test]
fn only_a_reader_that_was_under_way_is_told_of_a_purge() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("delete.retention.ms", "1000")]);
    client.put("t", "a", "v");
    let page = |request: Value| json_lines(&records(&broker, &request).body).remove(0);
    let cursor = page(json!({"topic": "t", "from_start": true}))["cursor"].take();
    broker.run("delete t a").success();
    client.put("t", "b", "v");
    wait_until("the tombstone is purged", || {
        pairs(&broker.lines("tail t --to-end --json")) == ["b=v"]
    });
    wait_until("the reader is told", || {
        let notes = page(json!({"topic": "t", "cursor": cursor}))["notes"].to_string();
        notes.contains("any tombstones at offsets 1 to")
    });
    let fresh = page(json!({"topic": "t", "to_end": true}));
    assert_eq!(
        (&fresh["notes"], &fresh["records"][0]["offset"]),
        (&json!([]), &json!(2))
    );
}

#[test]
fn a_cursor_notices_retention_and_a_topic_that_was_made_again() {
    let broker = Broker::start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    let ask = |cursor: &Value| records(&broker, &json!({"topic": "t", "cursor": cursor}));
    let cursor = json_lines(&ask(&json!(null)).body)[0]["cursor"].take();
    for key in ["a", "b", "c"] {
        client.put("t", key, "v");
    }
    client.delete_records("t", 2);
    assert_mentions(
        ask(&cursor).body,
        &["offsets 0 to 1 were removed", "\"offset\":2"],
    );
    client.delete_topic("t");
    client.create_topic("t", 1, &[]);
    assert_eq!(
        (ask(&cursor).code, ask(&json!("nonsense")).code),
        (404, 400)
    );
}

#[test]
fn head_ends_a_follow_of_a_quiet_topic() {
    let broker = Broker::start();
    table(&broker, "t", 1, &[]).put("t", "k", "v");
    let piped = broker.sh("lastword tail t --from-start | head -n 1");
    assert_eq!(piped.stderr, "");
    assert_mentions(piped.success(), &["\tk\tv\n"]);
}

#[test]
fn more_followers_than_the_port_has_connections_are_all_served() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    let mut tails = Vec::from_iter((0..70).map(|_| broker.begin("tail t")));
    tails
        .iter_mut()
        .for_each(|it| it.wait_for_output("Following"));
    broker.run("health").success();
    client.put("t", "k", "for-all");
    tails
        .iter_mut()
        .for_each(|it| it.wait_for_output("for-all"));
}
