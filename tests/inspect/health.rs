//! `health`, and deadlines that are missed.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{BatchBuilder, Broker, wait_until};
use crate::tools::{HOSTILE, Transaction, assert_defused, assert_mentions, table};

#[test]
fn health_says_ready_or_not() {
    let mut broker = Broker::start();
    assert_eq!(broker.cli(&["health"]).exits(0), "ready\n");
    assert_eq!(
        broker.json(&["health"], 0),
        json!({"state": "ready", "ready": true, "reasons": []})
    );
    broker.stop();
    assert_mentions(broker.cli(&["health", "--ready"]).exits(1), &["not ready"]);
}

#[test]
fn a_missed_deadline_degrades_health_and_its_cause_is_named() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("max.compaction.lag.ms", "1000")]);
    let open = Transaction::begin(&broker, HOSTILE, "t", BatchBuilder::new().put("other", "v"));
    client.put("t", "k", "v");
    client.delete("t", "k");

    wait_until("degraded health", || {
        broker.http("GET /health", &[], "").code == 503
    });
    assert_mentions(
        broker.cli(&["health"]).exits(1),
        &["degraded", "t partition 0", "transaction"],
    );
    broker.cli(&["health", "--ready"]).exits(0);
    assert_eq!(broker.json(&["status"], 0)["overdue"][0]["topic"], "t");
    assert_defused(&broker.cli(&["status"]).exits(0));
    assert_defused(&broker.cli(&["explain", "t", "k"]).exits(0));
    assert!(
        broker
            .metric(r#"lastword_deadline_overdue_seconds{topic="t"}"#)
            .unwrap()
            > 0.0
    );
    assert_eq!(broker.metric("lastword_degraded"), Some(1.0));

    open.end("t", true);
    wait_until("the erasure", || {
        client.contents("t") == ["other=v", "k deleted"]
    });
    assert_eq!(broker.http("GET /health", &[], "").code, 200);
}

#[test]
fn a_full_disk_degrades_health() {
    // No disk has this much room to keep in reserve.
    let broker = Broker::with(&["log.disk.reserve.bytes=4000000000000000000"]);
    wait_until("degraded health", || {
        broker.http("GET /health", &[], "").code == 503
    });
    assert_mentions(
        broker.cli(&["health"]).exits(1),
        &["degraded", "disk is full"],
    );
    assert_eq!(broker.metric("lastword_disk_full"), Some(1.0));
}

#[test]
fn a_transaction_that_opens_after_an_overwrite_makes_it_miss_no_deadline() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("max.compaction.lag.ms", "5000")]);
    client.put("t", "k", "old");
    client.put("t", "k", "new");
    sleep(Duration::from_secs(4));
    let opened = Instant::now();
    let _open = Transaction::begin(&broker, "late", "t", BatchBuilder::new().put("other", "v"));
    wait_until("the erasure", || {
        client.contents("t") == ["k=new", "other=v"]
    });
    // The transaction's own records fall due in their turn.
    let health = broker.cli(&["health"]);
    assert!(
        health.status.success() || opened.elapsed() >= Duration::from_millis(4990),
        "{health:?}"
    );
}
