//! Starting from a backup, through power cuts and failing writes: no old producer goes on.

use std::path::Path;
use std::sync::Arc;

use crate::batch::testing::BatchBuilder;
use crate::broker::{Broker, StartError};
use crate::catalog::NewTopic;
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::sim::{Call, Fault, SimFs};
use crate::store::Partition;
use crate::txn::{Phase, Producer, TransactionError};

const WALL_MS: i64 = 1_800_000_000_000;
const TIMEOUT_MS: i32 = 60_000;
const COPY: &str = "/copy";
/// What each transactional id was doing at the backup.
const IDS: [&str; 2] = ["open", "idle"];

async fn start(fs: &SimFs, dir: &str, wall_ms: i64) -> Result<Arc<Broker>, StartError> {
    let mut config = Config::with(&[]);
    config.storage.data_dir = dir.into();
    Broker::start(config, Arc::new(fs.clone()), Clock::manual(wall_ms)).await
}

fn partition(broker: &Broker) -> Arc<Partition> {
    broker.catalog.topic("t").unwrap().partitions[0].clone()
}

async fn start_producer(broker: &Broker, id: &str) -> Producer {
    let started = broker.transactions.start_producer(id, TIMEOUT_MS, None);
    started.await.unwrap()
}

async fn write(broker: &Broker, id: &str, producer: Producer) {
    let partitions = [partition(broker)];
    let added = (broker.transactions).add_partitions(id, producer, &partitions);
    added.await.unwrap();
    let batch = BatchBuilder::new().producer(producer.id, producer.epoch, 0);
    let batch = batch.transactional().put("k", "v").checked();
    partitions[0].append(batch).await.unwrap();
}

/// A disk with a backup, and every producer that the original had before and after that.
async fn backed_up() -> (SimFs, Vec<(&'static str, Producer)>) {
    let (fs, mut producers) = (SimFs::new(0), Vec::new());
    let broker = start(&fs, "/data", WALL_MS).await.unwrap();
    let topic = broker.catalog.create_topic(NewTopic::named("t"));
    topic.await.unwrap();
    for id in IDS {
        producers.push((id, start_producer(&broker, id).await));
    }
    write(&broker, "open", producers[0].1).await;
    broker.store.backup(Path::new(COPY)).unwrap();
    for id in IDS.repeat(3) {
        producers.push((id, start_producer(&broker, id).await));
    }
    broker.shutdown().await;
    (fs, producers)
}

async fn check_fenced(broker: &Broker, producers: &[(&str, Producer)]) {
    let transactions = &broker.transactions;
    for &(id, old) in producers {
        let fenced = Some(TransactionError::Fenced);
        assert_eq!(transactions.end(id, old, true).await.err(), fenced);
        assert_eq!(transactions.add_offsets(id, old).await.err(), fenced);
        let again = transactions.start_producer(id, TIMEOUT_MS, Some(old)).await;
        assert_eq!(again.err(), fenced);
    }
    let offsets = partition(broker).offsets().await.unwrap();
    assert_eq!(offsets.last_stable, offsets.high_watermark);
    let aborted = Phase::Complete { commit: false };
    assert_eq!(transactions.describe("open").unwrap().phase, aborted);
    for id in IDS {
        let new = start_producer(broker, id).await;
        assert!(new.id > 1 << 40 && new.id < 1 << 53, "{new:?}");
        write(broker, id, new).await;
        transactions.end(id, new, true).await.unwrap();
    }
    broker.shutdown().await;
}

#[tokio::test]
async fn the_power_may_fail_anywhere_in_a_takeover() {
    let (original, producers) = backed_up().await;
    for call in 0.. {
        let fs = original.power_cut();
        fs.cut_power_at(call);
        let started = start(&fs, COPY, WALL_MS).await;
        let epoch = started.as_ref().map_or(0, |it| it.store.leader_epoch());
        let cut = fs.power_cut();
        if let Ok(broker) = &started {
            broker.shutdown().await;
        }
        // With a clock that has gone back.
        let broker = start(&cut, COPY, WALL_MS - 10_000).await.unwrap();
        assert!(started.is_err() || broker.store.leader_epoch() == epoch);
        check_fenced(&broker, &producers).await;
        if started.is_ok() {
            return assert!(call > 20, "a start made only {call} calls");
        }
    }
}

#[tokio::test]
async fn a_partition_that_refuses_its_marker_stops_neither_the_start_nor_the_fencing() {
    let (original, producers) = backed_up().await;
    let fs = original.power_cut();
    fs.fail_when(|call, path| {
        (call == Call::Write && path.to_string_lossy().contains("t-0.")).then_some(Fault::Io)
    });
    let broker = start(&fs, COPY, WALL_MS).await.unwrap();
    let decided = Phase::Decided { commit: false };
    assert_eq!(broker.transactions.describe("open").unwrap().phase, decided);
    broker.shutdown().await;
    fs.heal();
    check_fenced(&start(&fs, COPY, WALL_MS).await.unwrap(), &producers).await;
}

#[tokio::test]
async fn a_disk_that_is_full_for_clients_does_not_stop_a_takeover() {
    let (original, producers) = backed_up().await;
    let fs = original.power_cut();
    fs.set_capacity(Some(fs.used_bytes() + 1024));
    let broker = start(&fs, COPY, WALL_MS).await.unwrap();
    assert!(broker.store.disk_usage().await.is_full);
    broker.shutdown().await;
    fs.set_capacity(None);
    check_fenced(&start(&fs, COPY, WALL_MS).await.unwrap(), &producers).await;
}

#[tokio::test]
async fn a_copy_that_is_restored_twice_repeats_no_epoch_and_no_producer_id() {
    let (original, _) = backed_up().await;
    let mut last = (0, 0);
    for wall_ms in [WALL_MS, WALL_MS + 1000] {
        let broker = start(&original.power_cut(), COPY, wall_ms).await.unwrap();
        let id = broker.catalog.next_producer_id().await.unwrap();
        assert!(broker.store.leader_epoch() > last.0 && id >= last.1 + 1_000_000);
        last = (broker.store.leader_epoch(), id);
        broker.shutdown().await;
    }
}
