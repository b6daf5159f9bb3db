//! A table under steady, synced writes of which one in a hundred is a delete: first with the
//! cleaner at rest, then with a deadline of 60 s for each delete.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::{Group, Workload};
use crate::broker::{Broker, Kind};
use crate::figures::{Row, milliseconds, percentile};
use crate::session::Session;
use crate::support::{Client, Codec, wait_until};
use crate::table::{Change, Table, eager_cleaner, is_stored};
use crate::{machine, zipf};

const VALUE_BYTES: usize = 1000;
/// With the pace, 10 MB/s.
const BATCH_RECORDS: usize = 50;
const PACE: Duration = Duration::from_millis(5);

const P99_AT_REST: Row = Row::cost("Busy table: producer's p99 without cleaning", "ms");
const UNIFORM_ROWS: [Row; 3] = [
    Row::cost("Busy table: producer's p99 with cleaning", "ms"),
    Row::cost("Busy table: write amplification", "times"),
    Row::cost("Busy table: worst overrun of a deadline", "s"),
];
const ZIPFIAN_ROWS: [Row; 3] = [
    Row::cost("Busy zipfian table: producer's p99", "ms"),
    Row::cost("Busy zipfian table: write amplification", "times"),
    Row::cost("Busy zipfian table: worst overrun of a deadline", "s"),
];

pub const UNIFORM: Workload = Workload {
    name: "busy",
    about: "2 GiB of uniform keys, 1% deletes, a retention of 60 s",
    group: Group::Cost,
    rows: &[
        P99_AT_REST,
        UNIFORM_ROWS[0],
        UNIFORM_ROWS[1],
        UNIFORM_ROWS[2],
    ],
    run: |session| {
        let keys = session.size(2_100_000, 5000);
        let (broker, mut table) = fill(session, keys);
        let mut next_key = || fastrand::u32(..keys);
        let p99 = write_steadily(&mut table, &mut next_key, retention(session) / 6, None);
        session.record(&P99_AT_REST, p99);
        clean_under_load(session, &UNIFORM_ROWS, &broker, table, &mut next_key);
    },
};

pub const ZIPFIAN: Workload = Workload {
    name: "busy-zipfian",
    about: "1 GiB of zipfian keys, 1% deletes, each to be erased in 60 s",
    group: Group::BesideKafka,
    rows: &ZIPFIAN_ROWS,
    run: |session| {
        let keys = session.size(1_050_000, 5000);
        let (broker, mut table) = fill(session, keys);
        let mut next_key = zipf::keys(keys);
        session.warm_up(|_| {
            _ = write_steadily(&mut table, &mut next_key, Duration::from_secs(1), None)
        });
        clean_under_load(session, &ZIPFIAN_ROWS, &broker, table, &mut next_key);
    },
};

/// The offset of a value whose key was deleted, and when the delete was sent.
type Deleted = (i64, Instant);

fn retention(session: &Session) -> Duration {
    Duration::from_secs(session.size(60, 1))
}

/// A new broker, and a table with a value for each key that syncs from now on.
fn fill(session: &mut Session, keys: u32) -> (Broker, Table) {
    let broker = session.fresh_broker(eager_cleaner());
    let mut table = Table::create(&broker, keys, VALUE_BYTES, Codec::None);
    table.write((0..keys).map(Change::Put));
    table.set("flush.messages", 1);
    machine::flush_disk();
    (broker, table)
}

fn clean_under_load(
    session: &mut Session,
    [p99, amplification, overrun]: &[Row; 3],
    broker: &Broker,
    mut table: Table,
    next_key: &mut impl FnMut() -> u32,
) {
    let retention = retention(session);
    table.compact();
    if session.kind == Kind::Kafka {
        // Without it, Kafka has no deadline for a delete. It also rolls the active segment by it.
        table.set("max.compaction.lag.ms", retention.as_millis());
    }
    table.set("delete.retention.ms", retention.as_millis());
    let written_before = broker.usage().bytes_written_when_quiet();
    let produced_before = table.bytes_produced;
    // Two deadlines fall into this time, with room for both passes to end.
    let duration = retention * 9 / 4;
    let (topic, end) = (table.topic.clone(), Instant::now() + duration);
    let (deletes, watched) = mpsc::channel();
    let client = broker.client();
    let watcher = thread::spawn(move || worst_overrun(client, &topic, watched, retention, end));
    session.record(
        p99,
        write_steadily(&mut table, next_key, duration, Some(deletes)),
    );
    session.record(overrun, watcher.join().unwrap().as_secs_f64());
    let written = broker.usage().bytes_written() - written_before;
    let produced = table.bytes_produced - produced_before;
    session.record(amplification, written as f64 / produced as f64);

    table.compact();
    table.check();
}

/// Returns the p99 in milliseconds. A write's time counts from when it was due, so a stall is
/// charged to every write that it holds up.
fn write_steadily(
    table: &mut Table,
    next_key: &mut impl FnMut() -> u32,
    duration: Duration,
    deletes: Option<Sender<Deleted>>,
) -> f64 {
    let start = Instant::now();
    let mut times = Vec::new();
    let mut due = start + PACE;
    while start.elapsed() < duration {
        let mut changes = Vec::new();
        for key in (0..BATCH_RECORDS).map(|_| next_key()) {
            match table.offset_of(key).filter(|_| fastrand::u8(..100) == 0) {
                Some(offset) => {
                    if let Some(deletes) = &deletes {
                        // The watcher stops listening once deadlines lie beyond the run.
                        deletes.send((offset, due.max(Instant::now()))).ok();
                    }
                    changes.push(Change::Delete(key));
                }
                None => changes.push(Change::Put(key)),
            }
        }
        let frame = table.frame(changes.into_iter());
        sleep(due.saturating_duration_since(Instant::now()));
        frame.write(&mut table.client);
        times.push(milliseconds(due.elapsed()));
        due += PACE;
    }
    percentile(&times, 99)
}

/// Looks for each deleted value at its deadline, and waits for those that are still there.
fn worst_overrun(
    mut client: Client,
    topic: &str,
    deletes: Receiver<Deleted>,
    retention: Duration,
    end: Instant,
) -> Duration {
    let mut worst = Duration::ZERO;
    let deadlines = deletes
        .iter()
        .map(|(offset, sent)| (offset, sent + retention));
    for (offset, deadline) in deadlines.take_while(|(_, deadline)| *deadline < end) {
        sleep(deadline.saturating_duration_since(Instant::now()));
        if is_stored(&mut client, topic, offset) {
            wait_until("an erasure", || !is_stored(&mut client, topic, offset));
            worst = worst.max(deadline.elapsed());
        }
    }
    worst
}
