//! A table of 2 GiB under steady, synced, uniform writes of which one in a hundred is a delete:
//! first with the cleaner at rest, then with a deadline of 60 s for each delete.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::{Group, Workload};
use crate::figures::{Row, milliseconds, percentile};
use crate::machine;
use crate::session::Session;
use crate::support::{Client, Codec, wait_until};
use crate::table::{Change, Table, eager_cleaner, is_stored};

const VALUE_BYTES: usize = 1000;
/// With the pace, 10 MB/s.
const BATCH_RECORDS: usize = 50;
const PACE: Duration = Duration::from_millis(5);

const P99_AT_REST: Row = Row::cost("Busy table: producer's p99 without cleaning", "ms");
const P99_CLEANING: Row = Row::cost("Busy table: producer's p99 with cleaning", "ms");
const AMPLIFICATION: Row = Row::cost("Busy table: write amplification", "times");
const OVERRUN: Row = Row::cost("Busy table: worst overrun of a deadline", "s");

pub const BUSY: Workload = Workload {
    name: "busy",
    about: "2 GiB of uniform keys, 1% deletes, a retention of 60 s",
    group: Group::Cost,
    rows: &[P99_AT_REST, P99_CLEANING, AMPLIFICATION, OVERRUN],
    run,
};

/// The offset of a value whose key was deleted, and when the delete was sent.
type Deleted = (i64, Instant);

fn run(session: &mut Session) {
    let broker = session.fresh_broker(eager_cleaner());
    let keys = session.size(2_100_000, 5000);
    let retention = Duration::from_secs(session.size(60, 1));
    let mut table = Table::create(&broker, keys, VALUE_BYTES, Codec::None);
    table.write((0..keys).map(Change::Put));
    table.set("flush.messages", 1);
    machine::flush_disk();

    let (unwatched, _ignored) = mpsc::channel();
    session.record(
        &P99_AT_REST,
        write_steadily(&mut table, keys, retention / 6, unwatched),
    );
    table.compact();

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
        &P99_CLEANING,
        write_steadily(&mut table, keys, duration, deletes),
    );
    session.record(&OVERRUN, watcher.join().unwrap().as_secs_f64());
    let written = broker.usage().bytes_written() - written_before;
    let produced = table.bytes_produced - produced_before;
    session.record(&AMPLIFICATION, written as f64 / produced as f64);

    table.compact();
    table.check();
}

/// Returns the p99 in milliseconds. A write's time counts from when it was due, so a stall is
/// charged to every write that it holds up.
fn write_steadily(
    table: &mut Table,
    keys: u32,
    duration: Duration,
    deletes: Sender<Deleted>,
) -> f64 {
    let start = Instant::now();
    let mut times = Vec::new();
    let mut due = start + PACE;
    while start.elapsed() < duration {
        let mut changes = Vec::new();
        for key in (0..BATCH_RECORDS).map(|_| fastrand::u32(..keys)) {
            match table.offset_of(key).filter(|_| fastrand::u8(..100) == 0) {
                Some(offset) => {
                    // The watcher stops listening once deadlines lie beyond the run.
                    deletes.send((offset, due.max(Instant::now()))).ok();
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
