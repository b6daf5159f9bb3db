use std::collections::HashSet;
use std::task::{Context, Waker};
use std::time::Duration;

use super::record::Definition;
use super::*;
use crate::batch::testing::BatchBuilder;
use crate::clock::Clock;
use crate::config::{DeclaredTopic, Origin, Overrides};
use crate::fs::Fs;
use crate::fs::sim::{Call, Fault, SimFs};
use crate::store::{GroupPositions, PartitionId};

const RETENTION: &str = "log.cleaner.delete.retention.ms";

struct NoGroups;

impl GroupPositions for NoGroups {
    fn committed(&self, _: &PartitionId) -> Vec<(Arc<str>, i64)> {
        Vec::new()
    }
}

fn try_open(fs: &SimFs, mut config: Config) -> Result<Arc<Catalog>, StorageError> {
    config.storage.data_dir = "/data".into();
    let store = Store::open(Arc::new(fs.clone()), Clock::manual(0), &config.storage)?;
    Catalog::open(store, Arc::new(config))
}

fn open(fs: &SimFs, settings: &[(&str, &str)]) -> Arc<Catalog> {
    try_open(fs, Config::with(settings)).unwrap()
}

fn overrides(pairs: &[(&str, &str)]) -> Overrides {
    let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
    pairs.iter().map(owned).collect()
}

fn sized(name: &str, partitions: i32) -> NewTopic {
    NewTopic {
        partitions: Some(partitions),
        ..NewTopic::named(name)
    }
}

async fn set_on_topic(
    catalog: &Arc<Catalog>,
    topic: &str,
    value: &str,
) -> Result<(), CatalogError> {
    let edit = |settings: &mut Overrides| {
        *settings = overrides(&[("delete.retention.ms", value)]);
        Ok(())
    };
    catalog.alter_topic(topic, Mode::Apply, edit).await
}

async fn set_on_broker(catalog: &Arc<Catalog>, value: &str) -> Result<(), CatalogError> {
    let edit = |settings: &mut BrokerOverrides| {
        settings.this_broker = overrides(&[(RETENTION, value)]);
        Ok(())
    };
    catalog.alter_broker(Mode::Apply, edit).await
}

/// Each topic with the tombstone retention of each of its partitions.
fn summary(catalog: &Catalog) -> String {
    let describe = |topic: &Arc<Topic>| {
        let partitions = topic.partitions.iter();
        let retentions = Vec::from_iter(partitions.map(|it| it.config().delete_retention_ms));
        format!("{}{retentions:?}", topic.name)
    };
    Vec::from_iter(catalog.topics().iter().map(describe)).join(" ")
}

/// What [`summary`] gives before the first step of [`take_step`], and after each.
const STAGES: [&str; 7] = [
    "",
    "a[9] b[9]",
    "a[9, 9] b[9]",
    "a[5, 5] b[9]",
    "a[5, 5] b[7]",
    "b[7]",
    "a[7] b[7]",
];

async fn take_step(catalog: &Arc<Catalog>, step: usize) -> Result<(), CatalogError> {
    match step {
        1 => {
            let topics = ["a", "b"].map(NewTopic::named);
            let results = catalog.create_topics(&topics, Mode::Apply).await;
            results.into_iter().try_for_each(|result| result.map(drop))
        }
        2 => catalog.grow_topic("a", 2, Mode::Apply).await,
        3 => set_on_topic(catalog, "a", "5").await,
        4 => set_on_broker(catalog, "7").await,
        5 => {
            let id = catalog.topic("a").unwrap().id;
            catalog.delete_topic(id).await.map(drop)
        }
        _ => catalog.create_topic(NewTopic::named("a")).await.map(drop),
    }
}

#[tokio::test]
async fn every_acknowledged_change_survives_a_power_cut_and_none_is_half_made() {
    let settings = [(RETENTION, "9")];
    for call in 0.. {
        let fs = SimFs::new(call);
        fs.cut_power_at(call);
        let mut done = 0;
        if let Ok(catalog) = try_open(&fs, Config::with(&settings)) {
            while done + 1 < STAGES.len() && take_step(&catalog, done + 1).await.is_ok() {
                done += 1;
                assert_eq!(summary(&catalog), STAGES[done]);
            }
        }
        let found = summary(&open(&fs.power_cut(), &settings));
        let possible = &STAGES[done..STAGES.len().min(done + 2)];
        assert!(possible.contains(&&*found), "call {call}: {found:?}");
        if done + 1 == STAGES.len() {
            break;
        }
    }
}

#[tokio::test]
async fn a_topic_keeps_its_id_and_a_new_topic_of_that_name_gets_another() {
    let fs = SimFs::new(1);
    let first = open(&fs, &[]).create_topic(sized("a", 1)).await.unwrap().id;
    let catalog = open(&fs.power_cut(), &[]);
    assert_eq!(catalog.topic("a").unwrap().id, first);

    let version = catalog.version();
    catalog.delete_topic(first).await.unwrap();
    assert_ne!(catalog.version(), version);
    let second = catalog.create_topic(sized("a", 1)).await.unwrap().id;
    assert_ne!(second, first);
    assert!(catalog.topic_by_id(first).is_none());
}

#[tokio::test]
async fn no_producer_id_is_given_twice() {
    let mut fs = SimFs::new(1);
    let mut given = HashSet::new();
    for count in [1, PRODUCER_ID_BLOCK + 1, 0, PRODUCER_ID_BLOCK, 1] {
        let catalog = open(&fs, &[]);
        for _ in 0..count {
            assert!(given.insert(catalog.next_producer_id().await.unwrap()));
        }
        fs = fs.power_cut();
    }
}

#[tokio::test]
async fn the_limit_counts_every_topic_and_deleting_one_makes_room() {
    let catalog = open(&SimFs::new(1), &[("max.partitions", "5")]);
    let is_over = |error| matches!(error, CatalogError::TooManyPartitions { .. });
    let topics = [("huge", i32::MAX), ("a", 3), ("b", 3), ("c", 2)].map(|(name, n)| sized(name, n));
    let results = catalog.create_topics(&topics, Mode::Apply).await;
    let refused = Vec::from_iter(results.into_iter().map(|it| it.is_err_and(is_over)));
    assert_eq!(refused, [true, false, true, false]);
    assert!(
        catalog
            .grow_topic("a", 4, Mode::Apply)
            .await
            .is_err_and(is_over)
    );

    catalog
        .delete_topic(catalog.topic("c").unwrap().id)
        .await
        .unwrap();
    catalog.grow_topic("a", 5, Mode::Apply).await.unwrap();
}

#[tokio::test]
async fn one_call_cannot_take_a_name_twice() {
    let catalog = open(&SimFs::new(1), &[]);
    let topics = ["a.b", "a.b", "a_b", "__consumer_offsets"].map(NewTopic::named);
    let results = catalog.create_topics(&topics, Mode::Apply).await;
    assert!(matches!(
        results[..],
        [
            Ok(_),
            Err(CatalogError::AlreadyExists(_)),
            Err(CatalogError::Collides { .. }),
            Err(CatalogError::ReservedName(_)),
        ]
    ));
}

#[tokio::test]
async fn a_change_is_finished_when_its_caller_is_dropped() {
    let catalog = open(&SimFs::new(1), &[]);
    let mut creation = Box::pin(catalog.create_topic(NewTopic::named("a")));
    let polled = creation
        .as_mut()
        .poll(&mut Context::from_waker(Waker::noop()));
    assert!(polled.is_pending());
    drop(creation);

    let again = catalog.create_topic(NewTopic::named("a")).await;
    assert!(matches!(again, Err(CatalogError::AlreadyExists(_))));
}

#[tokio::test]
async fn a_failed_write_changes_nothing_and_can_be_tried_again() {
    let fs = SimFs::new(1);
    let catalog = open(&fs, &[]);
    fs.fail_when(|call, _| (call == Call::Write).then_some(Fault::NoSpace));
    let failed = catalog.create_topic(NewTopic::named("a")).await;
    assert!(matches!(failed, Err(CatalogError::Storage(_))));
    assert!(catalog.topic("a").is_none());

    fs.heal();
    let id = catalog.create_topic(NewTopic::named("a")).await.unwrap().id;
    let reopened = open(&fs.power_cut(), &[]).topics();
    assert_eq!(Vec::from_iter(reopened.iter().map(|it| it.id)), [id]);
}

#[tokio::test]
async fn a_deleted_topic_leaves_no_trace_on_disk() {
    let fs = SimFs::new(1);
    let catalog = open(&fs, &[]);
    let store = &catalog.store;
    store.start(Arc::new(NoGroups));
    let topic = catalog.create_topic(sized("secret-name", 1)).await.unwrap();
    let batch = BatchBuilder::new().put("secret-key", "value").checked();
    topic.partitions[0].append(batch).await.unwrap();
    let holds = |trace: &[u8]| {
        let mut files = fs.contents().into_iter();
        files.any(|(_, bytes)| bytes.windows(trace.len()).any(|window| window == trace))
    };
    assert!(holds(b"secret-name") && holds(b"secret-key") && holds(topic.id.as_bytes()));

    catalog.delete_topic(topic.id).await.unwrap();
    assert!(!holds(b"secret-key"));
    // The deletion does not wait for its last record.
    catalog.log.barrier().await.unwrap();
    for _ in 0..2 {
        store.clock().advance(Duration::from_secs(60));
        store.run_due().await;
    }
    assert!(!holds(b"secret-name") && !holds(topic.id.as_bytes()));
    store.shutdown().await;
}

#[tokio::test]
async fn a_declaration_creates_a_topic_and_never_changes_one() {
    let declaring = |name: &str, partitions| {
        let mut config = Config::default();
        config.declared_topics.push(DeclaredTopic {
            name: name.to_owned(),
            partitions: Some(partitions),
            overrides: overrides(&[("delete.retention.ms", "5")]),
            origin: Origin::Code,
        });
        config
    };
    let mut fs = SimFs::new(1);
    for partitions in [2, 3] {
        let catalog = try_open(&fs, declaring("a", partitions)).unwrap();
        catalog.create_declared_topics().await.unwrap();
        assert_eq!(summary(&catalog), "a[5, 5]");
        fs = fs.power_cut();
    }

    let catalog = try_open(&fs, declaring("a b", 1)).unwrap();
    let message = catalog
        .create_declared_topics()
        .await
        .unwrap_err()
        .to_string();
    assert!(message.contains("\"a b\" cannot be created: Topic name is invalid"));
}

#[test]
fn the_stored_form_of_each_record_never_changes() {
    let id = Uuid::from_bytes([b'i'; 16]);
    let topic = Definition {
        id,
        name: "t".to_owned(),
        partitions: 3,
        overrides: overrides(&[("k", "v")]),
    };
    let settings = Record::BrokerSettings {
        this_broker: overrides(&[("k", "v")]),
        cluster_default: Overrides::new(),
    };
    let topic_key = "\x01\x02\x10iiiiiiiiiiiiiiii";
    for (record, key, value) in [
        (settings, "\x01\x00", Some("\x01\x00\x01\x01k\x01v\x00")),
        (
            Record::ProducerIds { end: 7 },
            "\x01\x01",
            Some("\x01\x01\x0e"),
        ),
        (
            Record::Topic(topic),
            topic_key,
            Some("\x01\x02\x10iiiiiiiiiiiiiiii\x01t\x06\x01\x01k\x01v"),
        ),
        (
            Record::TopicDeleted(id),
            topic_key,
            Some("\x01\x03\x10iiiiiiiiiiiiiiii"),
        ),
    ] {
        let (key, value) = (key.as_bytes(), value.map(str::as_bytes));
        let entry = record.to_entry();
        assert_eq!((&*entry.key, entry.value.as_deref()), (key, value));
        assert_eq!(Record::from_entry(key, value), Ok(record));
    }
    let tombstone = Key::Topic(id).tombstone();
    assert_eq!(
        (&*tombstone.key, &tombstone.value),
        (topic_key.as_bytes(), &None)
    );
    assert_eq!(
        Record::from_entry(&tombstone.key, None),
        Ok(Record::TopicDeleted(id))
    );
}

#[tokio::test]
async fn a_deletion_that_is_held_up_is_finished_after_any_time_and_a_restart() {
    let fs = SimFs::new(1);
    let catalog = open(&fs, &[]);
    let topic = catalog.create_topic(sized("a", 1)).await.unwrap();
    let appended = topic.partitions[0].append(BatchBuilder::new().put("k", "v").checked());
    appended.await.unwrap();
    fs.fail_when(|call, _| (call == Call::RemoveDir).then_some(Fault::Io));
    catalog.delete_topic(topic.id).await.unwrap();
    for _ in 0..3 {
        catalog.store.clock().advance(Duration::from_secs(60));
        catalog.store.run_due().await;
    }
    let is_there = |fs: &SimFs| {
        fs.list("/data".as_ref())
            .unwrap()
            .iter()
            .any(|name| name.starts_with("a-0"))
    };
    let fs = fs.power_cut();
    assert!(is_there(&fs));
    open(&fs, &[]).finish_deletions().await;
    assert!(!is_there(&fs));
}
