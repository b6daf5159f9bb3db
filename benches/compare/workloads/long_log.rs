//! A log of 20 GiB beside a plain file of as many bytes. They take turns slice by slice, because a
//! disk's speed can drift within the minute that either takes.

use std::time::{Duration, Instant};

use super::{Group, Workload};
use crate::broker::{Broker, Recipe};
use crate::figures::{MIB, Row, milliseconds};
use crate::hardware::PlainFile;
use crate::machine;
use crate::session::Session;
use crate::stream::Stream;
use crate::support::Codec;

/// The file's writer never waits for a sync, so the log's client should not either. The acks of
/// this many batches still fit into a socket's buffer.
const IN_FLIGHT: usize = 1000;

/// The log's time, the file's time, and the one over the other.
const WRITE: [Row; 3] = [
    Row::cost("20 GiB log: synced write", "s"),
    Row::cost("20 GiB file, with no broker: synced write", "s"),
    Row::cost(
        "20 GiB synced write: the log's time over the file's",
        "times",
    )
    .at_most(1.3),
];
const READ: [Row; 3] = [
    Row::cost("20 GiB log: cold read", "s"),
    Row::cost("20 GiB file, with no broker: cold read", "s"),
    Row::cost("20 GiB cold read: the log's time over the file's", "times").at_most(1.3),
];
const RECOVERED: Row = Row::cost("20 GiB log: ready after `kill -9`", "ms");
const MEMORY: Row = Row::cost("20 GiB log: peak memory", "MiB");

pub const LONG_LOG: Workload = Workload {
    name: "long-log",
    about: "20 GiB in one partition, written, recovered and read beside a plain file",
    group: Group::Scale,
    rows: &[
        WRITE[0], WRITE[1], WRITE[2], READ[0], READ[1], READ[2], RECOVERED, MEMORY,
    ],
    run,
};

fn run(session: &mut Session) {
    let (slices, slice_bytes) = (session.scaled(20, 20), session.size(1 << 30, 2_500_000));
    machine::require_room(session.directory, 2 * slices * slice_bytes);
    let mut broker = session.fresh_broker(Recipe::default());
    let stream = Stream::create(&broker, slice_bytes, Codec::None, &[]);
    let file = PlainFile::create(session.directory);

    let mut client = broker.client();
    let times = in_turn(
        &broker,
        slices,
        || file.append_synced(slice_bytes),
        |index| {
            stream
                .slice(&broker, index)
                .write_ahead(&mut client, IN_FLIGHT)
                .time
        },
    );
    record(session, &WRITE, times);
    let peak = broker.usage().peak_memory();

    broker.kill_and_restart();
    let start = Instant::now();
    let mut client = broker.client();
    client.end_offset(&stream.topic, 0);
    session.record(
        &RECOVERED,
        milliseconds(broker.start_time + start.elapsed()),
    );

    file.evict();
    machine::evict(&broker.data_directory());
    let times = in_turn(
        &broker,
        slices,
        || file.read(slice_bytes),
        |index| {
            let slice = stream.slice(&broker, index);
            let time = slice.read(&mut client, 1).time;
            slice.check(&mut client);
            time
        },
    );
    record(session, &READ, times);
    session.record(&MEMORY, peak.max(broker.usage().peak_memory()) / MIB);
}

/// Returns the log's time and the file's. The broker is frozen during the file's slices, so what
/// it puts off is charged to its own next slice.
fn in_turn(
    broker: &Broker,
    slices: u64,
    file_slice: impl Fn() -> Duration,
    mut log_slice: impl FnMut(u64) -> Duration,
) -> [Duration; 2] {
    let (mut log, mut file) = (Duration::ZERO, Duration::ZERO);
    for index in 0..slices {
        let frozen = broker.freeze();
        file += file_slice();
        drop(frozen);
        log += log_slice(index);
    }
    [log, file]
}

fn record(session: &mut Session, rows: &[Row; 3], times: [Duration; 2]) {
    let [log, file] = times.map(|time| time.as_secs_f64());
    for (row, value) in rows.iter().zip([log, file, log / file]) {
        session.record(row, value);
    }
}
