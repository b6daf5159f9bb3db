//! A repair that is cut short and run again is as safe as one that ran through.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kafka_protocol::messages::EndTxnRequest;

use super::life::{DATA_DIR, Life, Machine};
use super::wire::{At, Wire, name};
use crate::batch::{self, testing::BatchBuilder};
use crate::broker::repair::Examination;
use crate::format::journal;
use crate::fs::Fs;
use crate::fs::sim::{Call, Fault};
use crate::store::StorageError;

const AT: At = ("events", 0);
const WRITER: &str = "writer";
/// Marks the journal file whose second block no machine here can read.
const MARKER: u64 = 1;
const BLOCK_BYTES: usize = 16 * 1024;

fn unreadable() -> PathBuf {
    Path::new(DATA_DIR).join(journal::file_name(MARKER))
}

async fn commit(wire: &mut Wire<'_>, (id, epoch): (i64, i16)) -> Option<bool> {
    let request = EndTxnRequest::default()
        .with_transactional_id(name(WRITER))
        .with_producer_id(id.into())
        .with_producer_epoch(epoch)
        .with_committed(true);
    Some(wire.call(3, &request).await?.error_code == 0)
}

/// Commits one transaction and leaves the next open, in one epoch. It gives the producer.
async fn transact(life: &Life) -> Option<(i64, i16)> {
    let mut wire = Wire::connect(life).await;
    wire.produce_version = 12;
    wire.create_topic(AT.0, &[]).await?;
    let producer = wire.init_producer(Some(WRITER)).await?.unwrap();
    for (sequence, key) in (0..).zip(["committed", "open"]) {
        let batch = BatchBuilder::new()
            .record(Some(key.as_bytes()), Some(b"value"))
            .producer(producer.0, producer.1, sequence)
            .transactional();
        wire.send_batch(AT, batch.build(), Some(WRITER)).await?;
        wire.receive_ack().await?.unwrap();
        assert!(key == "open" || commit(&mut wire, producer).await?);
    }
    life.broker.shutdown().await;
    Some(producer)
}

/// Spoils these batches, counted from the last, of the log whose directory begins like this.
fn spoil(machine: &Machine, log: &str, from_last: Range<usize>) {
    let is_segment =
        |path: &str| path.starts_with(&format!("{DATA_DIR}/{log}")) && path.ends_with(".log");
    let mut files = machine.fs.contents().into_iter();
    let (path, bytes) = files.find(|it| is_segment(it.0.to_str().unwrap())).unwrap();
    let (mut ends, mut end) = (Vec::new(), 0);
    for batch in batch::batches(&bytes) {
        end += batch.unwrap().bytes().len();
        ends.insert(0, end - 1);
    }
    let file = machine.fs.open(&path).unwrap();
    for &last in &ends[from_last] {
        file.write_at(&[&[!bytes[last]]], last as u64).unwrap();
    }
    file.sync().unwrap();
}

fn repair(machine: &Machine) -> Result<(), StorageError> {
    let mut reads = 0..;
    machine.fs.fail_when(move |call, path| {
        (call == Call::Read && path == unreadable() && reads.next() == Some(1)).then_some(Fault::Io)
    });
    let fs = Arc::new(machine.fs.clone());
    Examination::of(fs, machine.clock.clone(), DATA_DIR.as_ref())?.repair()
}

fn cut_at_every_call(damage: impl Fn(&Machine), check: impl AsyncFn(&Life)) {
    let damaged = Machine::new(0, &[]);
    let producer = damaged.live(transact).unwrap();
    let damaged = damaged.next(true);
    damage(&damaged);
    let is_whole_run = |&call: &u64| {
        println!("call {call}");
        let machine = damaged.next(true);
        machine.fs.cut_power_at(call);
        let is_whole = repair(&machine).is_ok();
        let machine = machine.next(true);
        repair(&machine).unwrap();
        assert!(machine.fs.open(&unreadable()).is_err());
        machine.verify(DATA_DIR);
        let checked = machine.live(async |life| {
            let mut wire = Wire::connect(life).await;
            assert!(!commit(&mut wire, producer).await?);
            let read = wire.read_all(AT).await?;
            assert!(read.iter().all(|it| it.1.key != "open"));
            check(life).await;
            Some(())
        });
        assert!(checked.is_some());
        is_whole
    };
    assert!((0..1000).find(is_whole_run) > Some(10));
}

#[test]
fn a_damaged_journal_aborts_transactions_and_pauses_cleanup() {
    let damage = |machine: &Machine| {
        let mut bytes = Vec::new();
        let entry = journal::Entry {
            log: "deleted",
            base_offset: 0,
            position: 0,
            bytes: b"batch",
        };
        entry.put(MARKER, &mut bytes);
        bytes.resize(2 * BLOCK_BYTES, 0);
        let file = machine.fs.create(&unreadable()).unwrap();
        file.write_at(&[&bytes], 0).unwrap();
        file.sync().unwrap();
        machine.fs.sync_dir(DATA_DIR.as_ref()).unwrap();
        spoil(machine, AT.0, 2..3);
    };
    cut_at_every_call(damage, async |life| {
        let topic = life.broker.catalog.topic(AT.0).unwrap();
        let offsets = topic.partitions[0].offsets().await.unwrap();
        assert_eq!(offsets.last_stable, offsets.high_watermark);
        assert!(topic.config.cleanup_paused);
    });
}

#[test]
fn a_marker_that_the_first_attempt_dropped_is_not_taken_for_unwritten() {
    let damage = |machine: &Machine| {
        spoil(machine, "transactions", 0..2);
        spoil(machine, AT.0, 1..2);
    };
    cut_at_every_call(damage, async |_| {});
}
