//! A first import, and what a broker can then do with it.

use std::fs;

use kafka_protocol::messages::ApiKey;

use crate::moving::behind_a_proxy;
use crate::scenarios::{self, COMPACT, SETTINGS, Source};
use crate::support::batch::now_ms;
use crate::support::{BatchBuilder, Broker, Port, files_below, run, wait_until};
use crate::target::Target;

pub fn with_lastword(scenario: impl FnOnce(&Source)) {
    let broker = Broker::with(&SETTINGS);
    scenario(&Source {
        address: broker.address(),
        prod: &|topic| drop(broker.cli(&["compact", topic])),
    });
}

#[test]
fn records_settings_and_groups_are_copied() {
    with_lastword(scenarios::records_settings_and_groups_are_copied);
}

#[test]
fn open_transactions_end_as_they_do_in_the_source() {
    with_lastword(scenarios::open_transactions_end_as_they_do_in_the_source);
}

/// Ann's two values around Bob's, with a hole before them and another after.
fn table_with_holes() -> Broker {
    let source = Broker::start();
    let mut client = source.client();
    client.create_topic("users", 1, &[COMPACT, ("delete.retention.ms", "0")]);
    for (key, value) in [
        ("gone", "0"),
        ("ann", "first-secret"),
        ("bob", "bobs-secret"),
    ] {
        client.put("users", key, value);
    }
    client.delete("users", "gone");
    wait_until("the purge", || client.contents("users").len() == 2);
    source
}

fn holds(broker: &Broker, text: &str) -> bool {
    let files = files_below(broker.data_dir()).into_iter();
    files
        .filter_map(|it| fs::read(it).ok())
        .any(|it| String::from_utf8_lossy(&it).contains(text))
}

#[test]
fn a_copy_is_written_to_compacted_backed_up_and_repaired_like_any_log() {
    let source = table_with_holes();
    let mut target = Target::of(&source.address());
    target.import(&[]);
    target.broker.set("log.cleaner.enable", true);
    assert_eq!(target.serve().put("users", "eve", "1"), 4);
    let expected = ["ann=first-secret", "bob=bobs-secret", "eve=1"];
    assert_eq!(target.serve().contents("users"), expected);

    let backup = target.broker.scratch().join("backup");
    target
        .broker
        .cli(&["backup", backup.to_str().unwrap()])
        .success();
    let restored = Broker::builder().data_dir(backup).start();
    assert_eq!(restored.client().contents("users"), expected);

    let broker = &mut target.broker;
    broker.stop();
    let manifest = files_below(broker.data_dir()).into_iter().find(|it| {
        it.ends_with("manifest") && it.parent().unwrap().to_string_lossy().contains("users-0")
    });
    fs::remove_file(manifest.unwrap()).unwrap();
    broker.repair();
    assert_eq!(broker.client().contents("users"), expected);

    broker.cli(&["erase", "users", "ann"]).success();
    assert!(!holds(broker, "first-secret") && holds(broker, "bobs-secret"));
}

#[test]
#[ignore = "needs MinIO"]
fn a_copy_goes_into_a_bucket() {
    use crate::support::s3;
    let (source, store) = (table_with_holes(), s3::S3::start());
    let mut target = Target::of(&source.address());
    target.import(&[]);
    let on_bucket = || s3::broker(&store.address(), "p");
    let mut owner = on_bucket().data_dir(target.broker.data_dir()).start();
    owner.client().put("users", "eve", "1");
    owner.kill();
    assert!(target.try_import(&[]).failure().contains("bucket"));

    let successor = on_bucket().set("bucket.take.over", true).start();
    let offsets = successor
        .client()
        .read_all("users", 0)
        .into_iter()
        .map(|it| it.offset);
    assert_eq!(Vec::from_iter(offsets), [1, 2, 4]);
}

#[test]
fn records_expire_by_their_own_age() {
    const DAY_MS: i64 = 86_400_000;
    let source = Broker::start();
    let mut client = source.client();
    client.create_topic("events", 1, &[("retention.ms", "864000000")]);
    for (key, days) in [("old", 9), ("new", 1)] {
        let batch = BatchBuilder::new()
            .timestamp(now_ms() - days * DAY_MS)
            .put(key, "1");
        client.produce("events", 0, batch.build());
    }
    let mut target = Target::of(&source.address());
    target.import(&[]);
    let copy = lastword::Broker::builder()
        .data_dir(target.broker.data_dir())
        .start()
        .unwrap();
    copy.advance_clock(std::time::Duration::from_secs(3 * 86_400))
        .unwrap();
    let mut ours = crate::support::Client::connect(copy.bootstrap_servers());
    assert_eq!(ours.fetch("events", 0, 1).log_start_offset, 1);
}

#[test]
fn a_default_that_a_variable_changes_does_not_reach_a_copied_topic() {
    let source = Broker::start();
    source.client().create_topic("events", 1, &[]);
    let mut target = Target::of(&source.address());
    run(target.command(&[]).env("KAFKA_LOG_RETENTION_MS", "1000")).success();
    target.broker.set("log.retention.ms", 1000);
    target.broker.restart();
    let described = target
        .broker
        .cli(&["topics", "describe", "events", "--json"]);
    assert!(described.success().contains("604800000"));
}

#[test]
fn it_only_reads_and_refuses_batches_that_it_cannot_keep() {
    let (source, proxy) = behind_a_proxy();
    let mut client = source.client();
    let batch = BatchBuilder::new().put("k", "value").build();
    client.create_topic("events", 1, &[]);
    client.produce("events", 0, batch.clone());
    client.commit("readers", "events", 0, 1);
    let mut target = Target::of(&proxy.address());

    proxy.replace(b"value", b"waste");
    target.assert_refuses("events", "offset 0: the batch's checksum");
    let magic_and_checksum = &batch[16..21];
    proxy.replace(magic_and_checksum, &[1]);
    target.assert_refuses("events", "offset 0: the batch has magic 1");
    proxy.replace(b"value", b"value");
    target.import(&[]);
    assert_eq!(target.serve().contents("events"), ["k=value"]);

    use ApiKey::*;
    let reads = [
        ApiVersions,
        Metadata,
        ListGroups,
        OffsetFetch,
        ListOffsets,
        DescribeConfigs,
        Fetch,
        DescribeAcls,
    ];
    assert_eq!(
        proxy.requests().into_iter().find(|it| !reads.contains(it)),
        None
    );
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let (source, other, closed) = (table_with_holes(), Broker::start(), Port::reserve());
    let error = |target: &mut Target, more: &[&str]| {
        let finished = target.try_import(more);
        assert_eq!(finished.status.code(), Some(2), "{finished:?}");
        finished.stderr
    };
    let mut nowhere = Target::of(&closed.address());
    assert!(error(&mut nowhere, &[]).contains(&format!("cannot connect to {}", closed.address())));
    assert!(!nowhere.broker.data_dir().exists());

    let mut target = Target::of(&source.address());
    assert!(error(&mut target, &["--topics", "user"]).contains("\"user\" matches no topic"));
    target.import(&[]);
    target.serve();
    let locked = crate::support::run(&mut target.command(&[])).failure();
    assert!(locked.contains("another lastword is using it"), "{locked}");
    let mut confused = Target::of(&other.address());
    target.broker.stop();
    confused.broker = target.broker;
    assert!(error(&mut confused, &[]).contains("it is a copy of the cluster"));

    let mut erased = Target::of(&source.address());
    erased.import(&[]);
    erased.serve();
    erased
        .broker
        .cli(&["forget", "--text", "ann@example.com", "--yes"]);
    assert!(error(&mut erased, &[]).contains("the source would bring back"));

    let mut used = Target::of(&source.address());
    used.serve().create_topic("mine", 1, &[]);
    assert!(error(&mut used, &[]).contains("it has data that no import put there"));
}
