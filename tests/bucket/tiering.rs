//! Segments that are only in the bucket.

use std::fs;

use kafka_protocol::ResponseError::KafkaStorageError;
use kafka_protocol::messages::ListOffsetsRequest;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};

use crate::session::{Session, TOPIC};
use crate::site::{Site, fetch_waiting, name_of, try_put};
use crate::support::s3_proxy::Fault;
use crate::support::{
    Batch, BatchBuilder, Broker, Client, Record, batch::now_ms, forget, lastword, run, topic_name,
    wait_until,
};
use crate::tools::{ANN, assert_mentions, on_disk, segments, table};

const EARLIEST: i64 = -2;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;

const RECORDS: usize = 12;
/// A segment holds two records, and the disk keeps no sealed one.
const TIERED: [(&str, &str); 3] = [
    ("remote.storage.enable", "true"),
    ("local.retention.bytes", "1"),
    ("internal.segment.bytes", "2500"),
];

fn value(number: usize) -> String {
    format!("value-{number:02} {}", ".".repeat(1000))
}

/// Fills the topic `t`, and waits until all but its last segment have left the disk.
fn fill(broker: &Broker) -> Vec<Record> {
    let (mut client, first_ms) = (broker.client(), now_ms() - 60_000);
    for number in 0..RECORDS {
        let batch = BatchBuilder::new().timestamp(first_ms + number as i64);
        let batch = batch.put(format!("k{number}"), value(number));
        client.produce("t", 0, batch.build());
    }
    wait_for_eviction(broker);
    let records = broker.records("t");
    let expected = (0..RECORDS).map(|it| format!("k{it}={}", value(it)));
    assert!(records.iter().map(ToString::to_string).eq(expected));
    records
}

fn tiered(site: &Site) -> (Broker, Vec<Record>) {
    let broker = site.broker().start();
    broker.client().create_topic("t", 1, &TIERED);
    let records = fill(&broker);
    (broker, records)
}

#[track_caller]
fn wait_for_eviction(broker: &Broker) {
    wait_until("segments to leave the disk", || {
        segments(broker.data_dir(), "t").len() <= 1
    });
}

fn remote_bytes(broker: &Broker) -> f64 {
    (broker.metric(r#"lastword_bucket_only_bytes{topic="t"}"#)).unwrap()
}

#[track_caller]
fn offset_at(client: &mut Client, timestamp: i64) -> i64 {
    let partition = ListOffsetsPartition::default().with_timestamp(timestamp);
    let topic = ListOffsetsTopic::default()
        .with_name(topic_name("t"))
        .with_partitions(vec![partition]);
    let response = client.call(9, &ListOffsetsRequest::default().with_topics(vec![topic]));
    let found = &response.topics[0].partitions[0];
    assert_eq!(found.error_code, 0, "{found:?}");
    found.offset
}

#[test]
#[ignore = "needs MinIO"]
fn a_topic_is_read_from_the_bucket_across_a_restart_and_a_takeover() {
    let site = Site::new();
    let (mut broker, records) = tiered(&site);
    assert_eq!(
        [EARLIEST_LOCAL, LATEST_TIERED].map(|it| offset_at(&mut broker.client(), it)),
        [10, 9]
    );
    for start in [Broker::restart, Broker::replace] {
        start(&mut broker);
        let mut client = broker.client();
        assert!(broker.records("t") == records);
        assert_eq!(offset_at(&mut client, EARLIEST), 0);
        assert_eq!(offset_at(&mut client, records[3].timestamp), 3);
        assert!(offset_at(&mut client, EARLIEST_LOCAL) >= 10);
        assert!(remote_bytes(&broker) > 10_000.0);
        assert!(!on_disk(broker.data_dir(), "value-00"));
    }
    assert_eq!(broker.committed_contents("t").len(), RECORDS);
    assert_eq!(broker.client().put("t", "k", "v"), RECORDS as i64);
}

#[test]
#[ignore = "needs MinIO"]
fn segments_leave_by_age_and_come_back_when_tiering_is_turned_off() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let by_age = [TIERED[0], ("local.retention.ms", "30000"), TIERED[2]];
    broker.client().create_topic("t", 1, &by_age);
    let records = fill(&broker);
    (broker.client()).alter_topic("t", &[("remote.storage.enable", "false")]);
    wait_until("the segments to come back", || remote_bytes(&broker) == 0.0);
    assert_eq!(
        [EARLIEST_LOCAL, LATEST_TIERED].map(|it| offset_at(&mut broker.client(), it)),
        [0, -1]
    );
    assert!(broker.stop().success());
    fs::remove_file(broker.data_dir().join("lastword.claim")).unwrap();
    let local = Broker::builder().data_dir(broker.data_dir()).start();
    assert!(local.records("t") == records);
}

#[test]
#[ignore = "needs MinIO"]
fn a_compacted_topic_is_looked_up_compacted_and_erased_in_the_bucket() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = table(&broker, "t", 1, &TIERED);
    client.put("t", "ann", ANN);
    client.put("t", "filler", &value(99).repeat(2));
    for number in 0..RECORDS {
        client.put("t", &format!("k{number}"), &value(number));
    }
    broker.cli(&["compact", "t"]).exits(0);
    wait_for_eviction(&broker);
    broker.replace();
    assert!(!on_disk(broker.data_dir(), "value-01"));
    assert_eq!(broker.json(&["get", "t", "k1"], 0)["value"], value(1));

    assert_eq!(broker.json(&["erase", "t", "k1"], 0)["values_removed"], 1);
    assert!(!site.holds("value-01"));
    forget(&broker, &["--text", ANN]);
    assert!(!site.holds(ANN));
    let mut client = broker.client();
    client.put("t", "k5", "newer");
    client.alter_topic("t", &[("max.compaction.lag.ms", "1000")]);
    wait_until("the deadline", || !site.holds("value-05"));
    wait_for_eviction(&broker);

    broker.replace();
    let kept = (0..RECORDS).filter(|it| ![1, 5].contains(it));
    let mut expected = vec![format!("filler={}", value(99).repeat(2))];
    expected.extend(kept.map(|it| format!("k{it}={}", value(it))));
    expected.extend(["k1 deleted", "ann deleted", "k5=newer"].map(String::from));
    assert_eq!(broker.contents("t"), expected);
}

#[test]
#[ignore = "needs MinIO"]
fn retention_deletes_segments_from_the_bucket_without_reading_them() {
    let site = Site::new();
    let (mut broker, _) = tiered(&site);
    // The deadline of expiry needs the timestamp of the first record.
    broker.client().alter_topic("t", &[("retention.ms", "-1")]);
    broker.set("log.retention.check.interval.ms", 100);
    broker.restart();
    site.proxy.take_requests();
    (broker.client()).alter_topic("t", &[("retention.bytes", "4000")]);
    wait_until("the old segments to go", || !site.holds("value-07"));
    let mut reads = site.proxy.take_requests();
    reads.retain(|it| it.method == "GET" && it.target.contains("/segments/"));
    assert!(reads.is_empty(), "{reads:?}");
    broker.replace();
    assert_eq!(offset_at(&mut broker.client(), EARLIEST), 8);
    assert_eq!(broker.committed_contents("t").len(), 4);
}

#[test]
#[ignore = "needs MinIO"]
fn a_backup_is_whole_and_verify_counts_what_it_cannot_check() {
    let site = Site::new();
    let (mut broker, records) = tiered(&site);
    let copy = broker.scratch().join("copy");
    broker.cli(&["backup", copy.to_str().unwrap()]).exits(0);
    assert!(broker.stop().success());
    let verify = |path| run(lastword().arg("verify").arg(path)).exits(0);
    assert_mentions(verify(broker.data_dir()), &["5 segments only there"]);
    assert!(!verify(&copy).contains("bucket"));

    let on_the_old_prefix = site.broker().data_dir(&copy).build();
    site.assert_refuses(&on_the_old_prefix, &["--take-over"], &["never its owner"]);
    let mut local = Broker::builder().data_dir(&copy).start();
    assert!(local.records("t") == records);
    assert!(local.stop().success());
    let builder = site.broker().set("bucket.url", "s3://lastword/restored");
    let mut restored = builder.data_dir(&copy).start();
    restored.replace();
    assert!(restored.records("t") == records);
}

#[test]
#[ignore = "needs MinIO"]
fn a_bad_object_is_named_and_never_served() {
    let site = Site::new();
    let (mut broker, records) = tiered(&site);
    assert!(broker.stop().success());
    let keys = ["value-02", "value-06"].map(|it| site.object_with(it));
    let sound = keys.clone().map(|key| (site.damage(&key), key));
    site.s3.delete(&keys[1]);
    for (offset, key, what) in [(2, &keys[0], "damaged"), (6, &keys[1], "missing")] {
        // The log names only a partition's first failure of a kind.
        broker.restart();
        let data = fetch_waiting(&mut broker.client(), "t", 0, offset);
        assert!(data.records.is_none_or(|it| it.is_empty()));
        assert_eq!(data.error_code, KafkaStorageError.code());
        let cause = format!("{} is {what}", name_of(key));
        broker.wait_for_log(&cause);
        assert_mentions(broker.cli(&["health"]).exits(1), &[&cause]);
    }
    let copy = broker.scratch().join("copy");
    let refusal = broker.cli(&["backup", copy.to_str().unwrap()]).failure();
    assert_mentions(refusal, &["the object"]);
    let doubt = broker.cli(&["forget", "--text", ANN, "--yes"]).failure();
    assert_mentions(doubt, &["the object"]);

    for (bytes, key) in sound {
        site.s3.put(&key, bytes);
    }
    assert!(broker.records("t") == records);
}

#[test]
#[ignore = "needs MinIO"]
fn a_slow_read_from_the_bucket_holds_up_no_other_partition() {
    let site = Site::new();
    let (mut broker, records) = tiered(&site);
    broker.client().create_topic("near", 1, &[]);
    broker.client().put("near", "k", "v");
    broker.restart();
    site.proxy
        .set_rule(|it| match it.target.contains("/segments/") {
            true => Fault::Hold,
            false => Fault::None,
        });
    let mut request = Client::fetch_request("t", 0, 4);
    request
        .topics
        .extend(Client::fetch_request("near", 0, 0).topics);
    let response = broker.client().call(12, &request);
    let answers = response.responses.iter().map(|topic| {
        let data = &topic.partitions[0];
        let batches = Batch::parse_all(data.records.as_deref().unwrap_or_default());
        (data.error_code, batches.len())
    });
    assert_eq!(Vec::from_iter(answers), [(0, 0), (0, 1)]);
    site.proxy.set(Fault::None);
    assert!(broker.records("t") == records);
}

#[test]
#[ignore = "needs MinIO"]
fn during_an_outage_only_reads_from_the_bucket_fail() {
    let site = Site::new();
    let (mut broker, records) = tiered(&site);
    broker.restart();
    site.proxy.set(Fault::Outage);
    let mut client = broker.client();
    assert_eq!(
        [4, 11].map(|it| fetch_waiting(&mut client, "t", 0, it).error_code),
        [KafkaStorageError.code(), 0]
    );
    site.proxy.set(Fault::None);
    assert!(broker.records("t") == records);
}

#[test]
#[ignore = "needs MinIO"]
fn a_cut_within_a_segment_and_then_the_topics_end_reach_the_bucket() {
    let site = Site::new();
    let (mut broker, _) = tiered(&site);
    let mut client = broker.client();
    client.alter_topic("t", &[("delete.retention.ms", "1000")]);
    client.delete_records("t", 3);
    wait_until("the cut records to go", || !site.holds("value-02"));
    broker.replace();
    let kept = (3..RECORDS).map(|it| format!("k{it}={}", value(it)));
    assert_eq!(broker.committed_contents("t"), Vec::from_iter(kept));
    assert_eq!(broker.client().delete_topic("t"), 0);
    wait_until("the topic to go", || !site.holds("value-"));
}

#[test]
#[ignore = "needs MinIO"]
fn aborts_and_sequences_are_remembered_for_segments_that_have_left() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = broker.client();
    client.create_topic(TOPIC, 1, &TIERED);
    let (id, epoch) = client.init_producer();
    let first = BatchBuilder::new().producer(id, epoch, 0).put("first", "v");
    client.produce(TOPIC, 0, first.build());
    let mut session = Session::start(&broker, "app");
    for number in 0..6 {
        session.write(0, "k", Some(&value(number)));
        assert_eq!(session.end(number == 1), 0);
    }
    wait_until("the segments to leave", || {
        !on_disk(broker.data_dir(), "value-03")
    });
    broker.replace();
    assert_eq!(broker.client().produce(TOPIC, 0, first.build()), 0);
    let committed = ["first=v", &format!("k={}", value(1))];
    assert_eq!(broker.committed_contents(TOPIC), committed);
}

#[test]
#[ignore = "needs MinIO"]
fn a_directory_that_leaves_too_early_serves_no_log_with_holes() {
    let site = Site::new();
    let (mut broker, _) = tiered(&site);
    assert!(broker.stop().success());
    fs::remove_file(broker.data_dir().join("lastword.claim")).unwrap();
    let verified = run(lastword().arg("verify").arg(broker.data_dir()));
    assert_mentions(verified.exits(1), &["missing"]);
    let elsewhere = site.broker().set("bucket.url", "s3://lastword/other");
    let elsewhere = elsewhere.data_dir(broker.data_dir()).build();
    assert_mentions(elsewhere.failed_start(&[]), &["missing"]);
    assert_eq!(site.successor().records("t").len(), RECORDS);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs MinIO and user namespaces"]
fn a_topic_outgrows_its_disk_which_fills_only_while_the_bucket_is_down() {
    const DISK_BYTES: usize = 16 << 20;
    const VALUE_BYTES: usize = 500_000;
    let (site, mount_point) = (Site::new(), tempfile::TempDir::new().unwrap());
    // Each start has a new and empty file system, which only the broker sees.
    let script = format!(r#"mount -t tmpfs -o size={DISK_BYTES} none "$0" && exec "$@""#);
    let path = mount_point.path().to_str().unwrap();
    let wrapper = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        &script,
        path,
    ];
    let builder = site.background().wrapped_in(&wrapper);
    let mut broker = builder.data_dir(mount_point.path().join("data")).start();
    let mut client = broker.client();
    client.create_topic(
        "t",
        1,
        &[TIERED[0], TIERED[1], ("segment.bytes", "2000000")],
    );
    let (value, mut written) = ("v".repeat(VALUE_BYTES), 0);
    let mut write = || {
        let code = try_put(&mut client, "t", &written.to_string(), &value);
        assert!([0, KafkaStorageError.code()].contains(&code), "{code}");
        written += usize::from(code == 0);
        (code == 0, written * VALUE_BYTES)
    };
    site.proxy.set(Fault::Outage);
    while let (true, bytes) = write() {
        assert!(bytes < DISK_BYTES);
    }
    assert_mentions(broker.cli(&["health"]).exits(1), &["full"]);
    site.proxy.set(Fault::None);
    wait_until("more than the disk holds", || {
        write().1 > 3 * DISK_BYTES / 2
    });

    broker.wait_for_bucket();
    broker.take_over();
    let mut client = broker.client();
    client.alter_topic("t", &[("remote.storage.enable", "false")]);
    let in_the_bucket = remote_bytes(&broker);
    assert!(in_the_bucket > 0.0);
    let records = broker.records("t").into_iter();
    let expected = (0..written).map(|it| format!("{it}={value}"));
    assert!(records.map(|it| it.to_string()).eq(expected));
}

#[test]
#[ignore = "needs MinIO"]
fn a_takeover_reads_no_segment_of_a_topic() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[TIERED[0], ("retention.ms", "-1")]);
    client.put("t", "k", &"v".repeat(900_000));
    assert!(broker.stop().success());
    site.proxy.take_requests();
    broker.replace();
    let mut reads = site.proxy.take_requests();
    reads.retain(|it| it.method == "GET" && it.target.contains("/segments/t-0"));
    assert!(reads.is_empty(), "{reads:?}");
    assert_eq!(broker.records("t").len(), 1);
}

#[test]
#[ignore = "needs MinIO"]
fn a_backup_that_cannot_read_the_bucket_fails_and_blames_no_data() {
    let site = Site::new();
    let (mut broker, _) = tiered(&site);
    broker.restart();
    site.proxy.set(Fault::Error(500, "InternalError"));
    let target = broker.scratch().join("backup");
    let output = broker.cli(&["backup", target.to_str().unwrap()]).exits(2);
    assert_mentions(&output, &["unfinished", "InternalError"]);
    assert!(!target.join("lastword.meta").exists(), "{output}");
}
