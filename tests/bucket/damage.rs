//! Objects and files that are damaged or missing.

use std::fs;
use std::os::unix::fs::FileExt;

use kafka_protocol::ResponseError::KafkaStorageError;

use crate::site::{HEAD, Site, fetch_waiting, name_of};
use crate::support::s3_proxy::Request;
use crate::support::{Broker, lastword, run, wait_until};
use crate::tools::{assert_mentions, on_disk, segments, table};

const WRITTEN: [&str; 4] = [
    "k=in-a-segment",
    "k=journal-1",
    "k=journal-2",
    "k=journal-3",
];

/// A killed broker, with one record in a checkpoint and the rest in the journal.
fn killed(site: &Site) -> Broker {
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    broker.client().put("t", "k", "in-a-segment");
    assert!(broker.stop().success());
    broker.restart();
    for value in ["journal-1", "journal-2", "journal-3"] {
        broker.client().put("t", "k", value);
    }
    broker.kill();
    broker
}

#[test]
#[ignore = "needs MinIO"]
fn a_takeover_names_a_bad_object_and_succeeds_once_it_is_back() {
    let site = Site::new();
    killed(&site);
    let mut keys = vec![HEAD.to_owned(), site.object_with("journal-2")];
    let mut checkpoints = site.s3.list("p/checkpoints");
    keys.extend(checkpoints.pop());
    let catalog = site.s3.list("p/segments").into_iter();
    keys.extend(catalog.filter(|it| it.contains("catalog") && it.contains(".log.")));
    assert!(keys.len() > 3, "{keys:?}");

    let mut successor = site.broker().build();
    for key in &keys {
        let sound = site.damage(key);
        let output = successor.failed_start(&["--take-over"]);
        assert_mentions(output, &[name_of(key), "damaged"]);
        site.s3.delete(key);
        let output = successor.failed_start(&["--take-over"]);
        assert_mentions(output, &[name_of(key), "missing"]);
        site.s3.put(key, sound);
    }
    successor.take_over();
    assert_eq!(successor.contents("t"), WRITTEN);
}

#[test]
#[ignore = "needs MinIO"]
fn a_damaged_file_is_not_repaired_and_never_replaces_the_buckets_copy() {
    let site = Site::new();
    let mut broker = killed(&site);
    broker.restart();
    assert!(broker.stop().success());
    let verify = |flags: &[&str]| run(lastword().arg("verify").arg(broker.data_dir()).args(flags));
    assert_mentions(verify(&[]).exits(0), &["belongs to the bucket"]);
    let file = segments(broker.data_dir(), "t").remove(0);
    let mut bytes = fs::read(&file).unwrap();
    bytes.truncate(bytes.len() - 5);
    fs::write(&file, &bytes).unwrap();

    for flags in [&[][..], &["--repair", "--yes"]] {
        assert_mentions(verify(flags).failure(), &["not repaired", "--take-over"]);
    }
    assert_eq!(fs::read(&file).unwrap(), bytes);
    assert_mentions(broker.failed_start(&[]), &["--take-over"]);
    broker.replace();
    assert_eq!(broker.contents("t"), WRITTEN);
}

#[test]
#[ignore = "needs MinIO"]
fn objects_that_the_broker_did_not_write_are_left_alone() {
    let site = Site::new();
    let foreign = [
        "p/notes.txt",
        "p/journal/1/readme",
        "p2/journal/1/000000000000",
    ];
    foreign.iter().for_each(|key| site.s3.put(key, "foreign"));
    let mut broker = killed(&site);
    broker.replace();
    assert_eq!(broker.contents("t"), WRITTEN);
    assert!(broker.stop().success());
    assert_eq!(site.s3.holding("foreign").len(), foreign.len());
}

#[test]
#[ignore = "needs MinIO"]
fn a_topics_damaged_segment_is_not_downloaded_until_it_is_sound() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[("internal.segment.bytes", "100")]);
    for value in ["in-an-old-segment", "newer", "newest"] {
        client.put("t", "k", value);
    }
    let written = broker.records("t");
    assert!(broker.stop().success());
    let key = site.object_with("in-an-old-segment");
    let sound = site.damage(&key);
    broker.replace();
    broker.wait_for_log(&format!("{} is damaged", name_of(&key)));
    let data = fetch_waiting(&mut broker.client(), "t", 0, 0);
    assert_eq!(data.error_code, KafkaStorageError.code());
    assert_eq!(broker.client().put("t", "k", "next"), 3);

    site.s3.put(&key, sound);
    wait_until("the download", || {
        on_disk(broker.data_dir(), "in-an-old-segment")
    });
    assert_eq!(broker.records("t")[..3], written);
}

#[test]
#[ignore = "needs MinIO"]
fn checkpoints_that_a_damaged_file_fails_leave_no_pieces_behind() {
    let site = Site::new();
    let broker = site.broker().start();
    let mut client = table(&broker, "other", 1, &[]);
    client.put("other", "k", "v");
    client.create_topic("t", 1, &[]);
    // The first piece is sound, and is sent before the damage is found.
    (0..10).for_each(|_| _ = client.put("t", "k", &"v".repeat(1_000_000)));
    let file = segments(broker.data_dir(), "t").remove(0);
    let file = fs::OpenOptions::new().write(true).open(file).unwrap();
    file.write_all_at(b"damage", 9_900_000).unwrap();

    broker.cli(&["erase", "other", "k"]).exits(1);
    let is_piece = |it: &Request| it.method == "PUT" && it.target.contains("/segments/t-0");
    assert!(site.proxy.take_requests().iter().any(is_piece));
    wait_until("the pieces to go", || {
        !(site.s3.list("p").iter()).any(|key| key.contains("/segments/t-0"))
    });
}

#[test]
#[ignore = "needs MinIO"]
fn an_owner_sends_again_a_segment_that_has_gone_missing() {
    let site = Site::new();
    let mut broker = killed(&site);
    broker.restart();
    assert!(broker.stop().success());
    site.s3.delete(&site.object_with("in-a-segment"));
    broker.restart();
    broker.wait_for_log("is sent again");
    assert!(broker.stop().success());
    broker.replace();
    assert_eq!(broker.contents("t"), WRITTEN);
}
