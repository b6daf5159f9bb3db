//! What lastword's cleaner costs in disk writes, memory, files and time.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{Group, Workload};
use crate::broker::{Broker, Recipe};
use crate::figures::{MB, MIB, Row, milliseconds, percentile};
use crate::frames::{self, Frame};
use crate::machine;
use crate::session::Session;
use crate::support::{Batch, BatchBuilder, Client, Codec, wait_until};
use crate::table::{COMPACT, Change, Table, eager_cleaner, key_name};

const RETENTION: &str = "delete.retention.ms";

const BYTES_PER_KEY: Row =
    Row::cost("Memory for a pass over 10 million keys", "bytes/key").at_most(20.0);
const NEEDLESS_WRITES: Row =
    Row::cost("Data written by a pass with nothing to drop", "bytes").at_most(0.0);
const GET_MEDIAN: Row = Row::cost("`lastword get` in 10 million keys, median", "ms").at_most(10.0);
const GET_P99: Row = Row::cost("`lastword get` in 10 million keys, p99", "ms").at_most(10.0);
const ONE_DELETE: Row = Row::cost(
    "Written for one delete in a clean 1 GiB log, with its purge",
    "MB",
)
.at_most(12.0);
const IDLE_IO: Row = Row::cost("Disk I/O of an idle broker in 10 s", "bytes").at_most(0.0);

const SMALL_MAP_TIME: Row = Row::cost("Compacting 20 million keys with a 16 MiB map", "s");
const SMALL_MAP_MEMORY: Row = Row::cost("Compacting 20 million keys: peak memory", "MiB");

const CHURN_DISK: Row =
    Row::cost("After 600 passes: disk use over live data", "times").at_most(2.0);
const CHURN_FILES: Row =
    Row::cost("After 600 passes: files of the partition", "files").at_most(30.0);

const ERASURE_OVERRUN: Row = Row::cost(
    "1,000 partitions due together: last erasure, after its deadline",
    "s",
);

pub const CLEAN_LOG: Workload = Workload {
    name: "clean-log",
    about: "10 million distinct keys in 1 GiB: a pass, `get`, one delete, then rest",
    group: Group::Cost,
    rows: &[
        BYTES_PER_KEY,
        NEEDLESS_WRITES,
        GET_MEDIAN,
        GET_P99,
        ONE_DELETE,
        IDLE_IO,
    ],
    run: clean_log,
};

pub const SMALL_MAP: Workload = Workload {
    name: "small-map",
    about: "20 million keys through a key map of 16 MiB",
    group: Group::Cost,
    rows: &[SMALL_MAP_TIME, SMALL_MAP_MEMORY],
    run: small_map,
};

pub const CHURN: Workload = Workload {
    name: "churn",
    about: "disk use and files after 600 rounds of overwrites, deletes and a pass",
    group: Group::Cost,
    rows: &[CHURN_DISK, CHURN_FILES],
    run: churn,
};

pub const DUE_TOGETHER: Workload = Workload {
    name: "due-together",
    about: "a delete in each of 1,000 partitions, all with one deadline",
    group: Group::Cost,
    rows: &[ERASURE_OVERRUN],
    run: due_together,
};

fn with_key_map(bytes: u32) -> Recipe {
    let mut recipe = eager_cleaner();
    recipe
        .settings
        .push(format!("log.cleaner.dedupe.buffer.size={bytes}"));
    recipe
}

fn clean_log(session: &mut Session) {
    // So large that the cap does not hide what a key costs.
    let mut broker = session.fresh_broker(with_key_map(1 << 30));
    let keys = session.size(10_000_000, 20_000);
    let mut table = Table::create(&broker, keys, 87, Codec::None);
    table.write((0..keys).map(Change::Put));
    // A new process has a new peak of memory.
    broker.restart();
    table.client = broker.client();

    pass_with_nothing_to_drop(session, &broker, &table);
    table.check();
    session.rounds(3, |session| get(session, &broker, &table, keys));

    table.set(RETENTION, 1000);
    let mut victims = (keys / 4..).step_by(keys as usize / 100);
    session.repeat(3, |session| {
        let before = broker.usage().bytes_written_when_quiet();
        let tombstone = table.end_offset();
        table.write(victims.next().map(Change::Delete));
        table.await_gone(tombstone);
        let written = broker.usage().bytes_written_when_quiet() - before;
        session.record(&ONE_DELETE, written as f64 / MB);
    });
    assert_eq!(table.check(), 0, "a tombstone is left");
    rest(session, &broker);
}

fn pass_with_nothing_to_drop(session: &mut Session, broker: &Broker, table: &Table) {
    let segments = || -> HashSet<_> {
        let files = broker.files_of(&table.topic).into_iter();
        files
            .filter(|(path, _)| path.extension() == Some("log".as_ref()))
            .collect()
    };
    let (segments_before, memory_before) = (segments(), broker.usage().memory());
    assert!(!segments_before.is_empty(), "found no segments");
    broker.command(&["compact", &table.topic]);
    let growth = broker.usage().peak_memory() - memory_before;
    session.record(&BYTES_PER_KEY, growth / table.live_keys() as f64);
    let written: u64 = segments()
        .difference(&segments_before)
        .map(|(_, size)| size)
        .sum();
    session.record(&NEEDLESS_WRITES, written as f64);
}

/// Times the whole command, from its exec to its exit.
fn get(session: &mut Session, broker: &Broker, table: &Table, keys: u32) {
    let times = (0..session.size(200, 5)).map(|_| {
        let key = fastrand::u32(..keys);
        let start = Instant::now();
        let json = broker.command(&["get", &table.topic, &key_name(key)]);
        let time = start.elapsed();
        let answer: serde_json::Value = serde_json::from_str(&json).unwrap();
        let offset = table.offset_of(key).unwrap();
        assert_eq!(answer["offset"], offset, "{json}");
        assert_eq!(answer["value"], table.value_at(offset), "{json}");
        milliseconds(time)
    });
    let times = Vec::from_iter(times);
    session.record(&GET_MEDIAN, percentile(&times, 50));
    session.record(&GET_P99, percentile(&times, 99));
}

fn rest(session: &mut Session, broker: &Broker) {
    /// The recovery point follows the last write within five seconds.
    const LAST_WRITE: Duration = Duration::from_secs(6);
    let bytes_moved = || broker.usage().bytes_read() + broker.usage().bytes_written();
    sleep(LAST_WRITE);
    let before = bytes_moved();
    sleep(Duration::from_secs(session.size(10, 1)));
    session.record(&IDLE_IO, (bytes_moved() - before) as f64);
}

fn small_map(session: &mut Session) {
    let broker = session.fresh_broker(with_key_map(session.size(16 << 20, 2 << 20)));
    let keys = session.size(20_000_000, 150_000);
    let mut table = Table::create(&broker, keys, 8, Codec::None);
    // Among the new keys, one earlier key in ten is overwritten and one in a hundred deleted.
    let mut random = fastrand::Rng::with_seed(1);
    table.write((0..keys).flat_map(|key| {
        let revisit = match random.u8(..100) {
            0 => Some(Change::Delete(random.u32(..=key))),
            1..=10 => Some(Change::Put(random.u32(..=key))),
            _ => None,
        };
        [Change::Put(key)].into_iter().chain(revisit)
    }));
    session.record(&SMALL_MAP_TIME, table.compact().as_secs_f64());
    session.record(&SMALL_MAP_MEMORY, broker.usage().peak_memory() / MIB);
    table.check();
}

/// Ten hours of a topic that is cleaned once a minute, without the waiting. Each round leaves a few
/// keys that stay for good, so no segment ever empties by itself.
fn churn(session: &mut Session) {
    const HOT_KEYS: u32 = 200;
    const NEW_KEYS: u32 = 10;
    const DELETED_KEYS: u32 = 8;
    let broker = session.fresh_broker(Recipe::default());
    let rounds = session.size(600, 20);
    let mut table = Table::create(&broker, HOT_KEYS + rounds * NEW_KEYS, 1000, Codec::None);
    table.set(RETENTION, 1000);
    for round in 0..rounds {
        let first_new = HOT_KEYS + round * NEW_KEYS;
        let puts = (0..HOT_KEYS).chain(first_new..first_new + NEW_KEYS);
        let deletes = (first_new - NEW_KEYS..).take(DELETED_KEYS as usize);
        table.write(puts.map(Change::Put).chain(deletes.map(Change::Delete)));
        broker.command(&["compact", &table.topic]);
    }
    wait_until("the last tombstones to go", || table.check() == 0);
    broker.usage().bytes_written_when_quiet();
    let files = broker.files_of(&table.topic);
    let stored: u64 = files.iter().map(|(_, size)| size).sum();
    let live = table.live_keys() * table.record_bytes();
    session.record(&CHURN_DISK, stored as f64 / live as f64);
    session.record(&CHURN_FILES, files.len() as f64);
}

fn due_together(session: &mut Session) {
    let broker = session.fresh_broker(Recipe::default());
    let partitions = 0..session.size(1000, 20);
    let retention = Duration::from_secs(session.size(3, 1));
    let setting = retention.as_millis().to_string();
    let mut client = broker.client();
    session.repeat(3, |session| {
        let topic = broker.topic(partitions.end, &[COMPACT, (RETENTION, &setting)]);
        let values = BatchBuilder::new()
            .put("kept", "1")
            .put("erased", "2")
            .build();
        Frame::produce(&topic, partitions.clone(), &values).write(&mut client);
        machine::flush_disk();
        let deadline = Instant::now() + retention;
        let tombstone = BatchBuilder::new().delete("erased").build();
        Frame::produce(&topic, partitions.clone(), &tombstone).write(&mut client);
        for partition in partitions.clone() {
            wait_until("an erasure", || is_erased(&mut client, &topic, partition));
        }
        session.record(&ERASURE_OVERRUN, deadline.elapsed().as_secs_f64());
        broker.delete_topic(&topic);
    });
}

fn is_erased(client: &mut Client, topic: &str, partition: i32) -> bool {
    let answer = frames::fetch_each(client, topic, partition..partition + 1, 0).remove(0);
    let first = Batch::parse_all(&answer.records.unwrap_or_default()).remove(0);
    assert_eq!(first.records[0].to_string(), "kept=1");
    first.records.len() == 1
}
