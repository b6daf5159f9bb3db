//! Erasure in the bucket. The tests read every object themselves.

use std::thread;
use std::time::Duration;

use kafka_protocol::messages::OffsetCommitRequest;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};

use crate::site::Site;
use crate::support::s3_proxy::{Fault, Request};
use crate::support::{
    BatchBuilder, Broker, Client, Process, batch::now_ms, forget, lastword, text, topic_name,
    wait_until,
};
use crate::tools::{ANN, assert_mentions, on_disk, table};

const SECRET: &str = "lives-at-12-rue-oubliee";
const KEPT: &str = "stays-where-it-is";

/// Puts `value` both into a checkpoint's segment and into the journal.
fn plant(site: &Site, broker: &mut Broker, topic: &str, value: &str) -> Client {
    broker.client().put(topic, "ann", value);
    broker.client().put(topic, "bob", KEPT);
    broker.restart();
    broker.client().put(topic, "ann", value);
    broker.wait_for_bucket();
    assert_mentions(site.s3.holding(value).join(" "), &["segments", "journal"]);
    broker.client()
}

/// Sweeps delete with a POST.
fn refuse_deletes(request: &Request) -> Fault {
    match &*request.method {
        "POST" | "DELETE" => Fault::Error(403, "AccessDenied"),
        _ => Fault::None,
    }
}

#[test]
#[ignore = "needs MinIO"]
fn deadlines_reach_deleted_and_overwritten_values_and_then_the_key() {
    const KEY: &str = "customer-4711";
    let site = Site::new();
    let mut broker = site.broker().start();
    table(&broker, "t", 1, &[]).put("t", KEY, ANN);
    let mut client = plant(&site, &mut broker, "t", SECRET);
    client.put("t", "ann", "moved");
    client.delete("t", KEY);
    let soon = ["delete.retention.ms", "max.compaction.lag.ms"].map(|it| (it, "1000"));
    client.alter_topic("t", &soon);
    for gone in [SECRET, ANN, KEY] {
        wait_until(gone, || !site.holds(gone));
    }
    broker.replace();
    let expected = [&*format!("bob={KEPT}"), "ann=moved"];
    assert_eq!(broker.contents("t"), expected);
}

#[test]
#[ignore = "needs MinIO"]
fn erase_and_forget_return_only_once_no_object_has_the_value() {
    for acks in ["wait", "background"] {
        let site = Site::new();
        let mut broker = site.broker().set("bucket.acks", acks).start();
        table(&broker, "t", 1, &[]).create_topic("events", 1, &[]);
        plant(&site, &mut broker, "t", SECRET);
        let receipt = broker.json(&["erase", "t", "ann"], 0);
        assert_eq!(site.s3.holding(SECRET), [""; 0]);
        assert_mentions(&receipt["cannot_reach"], &["the disks of", "soft-deleted"]);

        plant(&site, &mut broker, "events", ANN);
        let receipt = forget(&broker, &["--text", ANN]);
        broker.kill();
        assert_eq!(site.s3.holding(ANN), [""; 0]);
        assert_mentions(&receipt["cannot_reach"], &["the disks of", "soft-deleted"]);

        broker.replace();
        let kept = format!("bob={KEPT}");
        assert_eq!(broker.contents("t"), [&*kept, "ann deleted"]);
        assert_eq!(broker.contents("events"), [kept]);
        let id = receipt["id"].as_str().unwrap();
        assert_eq!(broker.json(&["receipts", "show", id], 0), receipt);
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_deleted_topic_leaves_the_bucket() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic("doomed", 1, &[]);
    let mut client = plant(&site, &mut broker, "doomed", SECRET);
    assert_eq!(client.delete_topic("doomed"), 0);
    wait_until("the records to go", || !site.holds(SECRET));
    wait_until("their objects to go", || {
        site.s3.list("p").iter().all(|it| !it.contains("doomed"))
    });
}

#[test]
#[ignore = "needs MinIO"]
fn retention_and_delete_records_reach_the_bucket() {
    let site = Site::new();
    let builder = site.broker().set("log.retention.check.interval.ms", 100);
    let mut broker = builder.start();
    let mut client = broker.client();
    client.create_topic("expiring", 1, &[("retention.ms", "-1")]);
    client.create_topic("cut", 1, &[("delete.retention.ms", "1000")]);
    let old = BatchBuilder::new().timestamp(now_ms() - 7_200_000);
    client.produce("expiring", 0, old.put("k", ANN).build());
    client.put("expiring", "k", "recent");
    let mut client = plant(&site, &mut broker, "cut", SECRET);
    client.put("cut", "k", "last");
    assert!(site.holds(ANN));

    client.alter_topic("expiring", &[("retention.ms", "3600000")]);
    client.delete_records("cut", 3);
    for gone in [ANN, SECRET] {
        wait_until(gone, || !site.holds(gone));
    }
    broker.replace();
    assert_eq!(broker.committed_contents("expiring"), ["k=recent"]);
    assert_eq!(broker.committed_contents("cut"), ["k=last"]);
}

#[test]
#[ignore = "needs MinIO"]
fn an_outage_does_not_delay_the_deadline_on_the_disk() {
    let site = Site::new();
    let mut broker = site.broker().start();
    table(&broker, "t", 1, &[("delete.retention.ms", "2000")]);
    let mut client = plant(&site, &mut broker, "t", SECRET);
    // On a slow machine, a checkpoint could otherwise come before the outage.
    site.proxy.set_rule(|it| {
        match it.target.contains("/journal/") || it.target.ends_with("/head") {
            true => Fault::None,
            false => Fault::Outage,
        }
    });
    client.delete("t", "ann");
    site.proxy.set(Fault::Outage);
    wait_until("the disk's copy to go", || {
        !on_disk(broker.data_dir(), SECRET)
    });
    wait_until("the partition to be overdue", || {
        (broker.status()["overdue"].to_string()).contains("the bucket has yet to delete its copy")
    });
    assert!(site.holds(SECRET));

    site.proxy.set(Fault::None);
    wait_until("nothing to be overdue", || {
        broker.status()["overdue"] == serde_json::json!([])
    });
    assert_eq!(site.s3.holding(SECRET), [""; 0]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_receipt_is_not_complete_during_an_outage() {
    let site = Site::new();
    let mut broker = site.background().start();
    table(&broker, "t", 1, &[]);
    plant(&site, &mut broker, "t", ANN);
    site.proxy.set(Fault::Outage);
    let receipt = broker.json(&["forget", "--text", ANN, "--yes"], 1);
    assert_eq!(receipt["complete"], false);
    assert_mentions(&receipt, &["the bucket may still hold"]);
    assert!(!on_disk(broker.data_dir(), ANN) && site.holds(ANN));
    assert_eq!(broker.json(&["erase", "t", "ann"], 1)["erased"], false);

    site.proxy.set(Fault::None);
    wait_until("the broker to be healthy", || broker.is_healthy());
    forget(&broker, &["--text", ANN]);
    assert_eq!(site.s3.holding(ANN), [""; 0]);
}

#[test]
#[ignore = "needs MinIO"]
fn under_wait_an_erasure_waits_out_an_outage_or_is_refused() {
    let site = Site::new();
    let broker = site.broker().start();
    table(&broker, "t", 1, &[]).put("t", "ann", ANN);
    site.proxy.set(Fault::Hold);
    let erase = ["erase", "t", "ann", "--http", &broker.http_address()];
    let mut under_way = Process::spawn(lastword().args(erase));
    wait_until("its first write", || {
        broker.status()["bucket"]["buffered_bytes"] != 0
    });
    site.proxy.set(Fault::Outage);
    broker.wait_for_outage();
    let refusal = broker.cli(&["forget", "--text", ANN, "--yes"]).failure();
    assert_mentions(refusal, &["nothing was changed", "the bucket is down"]);
    assert!(under_way.is_running());
    assert_eq!(broker.contents("t"), [format!("ann={ANN}")]);

    site.proxy.set(Fault::None);
    under_way.wait().exits(0);
    assert_eq!(site.s3.holding(ANN), [""; 0]);
}

#[test]
#[ignore = "needs MinIO"]
fn keys_that_may_not_delete_make_no_complete_receipt() {
    let site = Site::new();
    let broker = site.broker().start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", "ann", SECRET);
    site.proxy.set_rule(refuse_deletes);
    let receipt = broker.json(&["erase", "t", "ann"], 1);
    assert_mentions(&receipt["reasons"], &["AccessDenied"]);
    assert!(site.holds(SECRET));
    assert_mentions(broker.cli(&["health"]).exits(1), &["checkpoints fail"]);
    assert_eq!(
        broker.metric("lastword_bucket_checkpoint_failing"),
        Some(1.0)
    );
    client.put("t", "bob", KEPT);

    site.proxy.set(Fault::None);
    wait_until("the value to go", || !site.holds(SECRET));
    wait_until("the broker to be healthy", || broker.is_healthy());
}

#[test]
#[ignore = "needs MinIO"]
fn forget_reaches_the_metadata_of_offsets_and_a_topic_that_was_just_deleted() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = table(&broker, "t", 1, &[]);
    client.create_topic("dropped", 1, &[]);
    client.put("dropped", "k", ANN);
    let partition = OffsetCommitRequestPartition::default()
        .with_committed_offset(5)
        .with_committed_metadata(Some(text(ANN)));
    let topic = OffsetCommitRequestTopic::default()
        .with_name(topic_name("t"))
        .with_partitions(vec![partition]);
    let commit = OffsetCommitRequest::default()
        .with_group_id(text("g").into())
        .with_topics(vec![topic]);
    assert_eq!(
        client.call(8, &commit).topics[0].partitions[0].error_code,
        0
    );
    broker.replace();
    assert_mentions(site.s3.holding(ANN).join(" "), &["groups", "dropped"]);
    assert_eq!(broker.client().delete_topic("dropped"), 0);
    forget(&broker, &["--text", ANN]);
    assert_eq!(site.s3.holding(ANN), [""; 0]);
    broker.replace();
    assert_eq!(broker.client().committed("g", "t", 0), Some(5));
}

#[test]
#[ignore = "needs MinIO"]
fn a_table_that_is_rewritten_faster_than_it_is_sent_stops_no_erasure() {
    let site = Site::new();
    let broker = site.background().start();
    let mut busy = table(&broker, "busy", 1, &[("internal.segment.bytes", "100")]);
    table(&broker, "t", 1, &[]).put("t", "ann", SECRET);
    site.proxy.set_rule(|request| {
        match request.method == "PUT" && request.target.contains("/segments/busy") {
            true => Fault::Delay(Duration::from_secs(1)),
            false => Fault::None,
        }
    });
    let mut rewrite = || {
        (0..40).for_each(|key| _ = busy.put("busy", &format!("k{key}"), "v"));
        broker.cli(&["compact", "busy"]).exits(0);
    };
    rewrite();
    thread::scope(|scope| {
        let erasure = scope.spawn(|| broker.json(&["erase", "t", "ann"], 0));
        while !erasure.is_finished() {
            rewrite();
        }
    });
    assert!(!site.holds(SECRET));
}
