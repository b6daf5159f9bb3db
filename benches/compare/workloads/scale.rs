//! Large jobs, each beside the same job at a tenth of the size.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::time::Instant;

use rustix::process::{Resource, getrlimit, setrlimit};

use super::{Group, Workload, hardware};
use crate::broker::{Broker, Recipe};
use crate::figures::{MIB, Row, milliseconds};
use crate::frames::{self, Frame};
use crate::machine;
use crate::session::Session;
use crate::stream::{BATCH_BYTES, Stream};
use crate::support::{Client, Codec};

const PARTITIONS_PER_REQUEST: i32 = 100;

const PARTITIONS_FILL: Row = Row::cost("10,000 partitions: create, write and read", "s");
const PARTITIONS_READY: Row =
    Row::cost("10,000 partitions: ready after a stop", "ms").at_most(1000.0);
const PARTITIONS_RECOVERED: Row =
    Row::cost("10,000 partitions: ready after `kill -9`", "ms").at_most(1000.0);
const PARTITIONS_MEMORY: Row = Row::cost("10,000 partitions: peak memory", "MiB").at_most(100.0);

const CONNECTIONS_TIME: Row = Row::cost("5,000 connections: connect, write and read", "s");
const CONNECTIONS_MEMORY: Row = Row::cost("5,000 connections: peak memory", "MiB");

const LOG_WRITE: Row = Row::cost("20 GiB log: synced write", "s");
const LOG_RECOVERED: Row = Row::cost("20 GiB log: ready after `kill -9`", "ms");
const LOG_READ: Row = Row::cost("20 GiB log: cold read", "s");
const LOG_MEMORY: Row = Row::cost("20 GiB log: peak memory", "MiB");

const FILE_WRITE: Row = Row::cost("20 GiB file, with no broker: synced write", "s");
const FILE_READ: Row = Row::cost("20 GiB file, with no broker: cold read", "s");

pub const PARTITIONS: Workload = Workload {
    name: "partitions",
    about: "10,000 partitions with data, under a limit of 1,024 descriptors",
    group: Group::Scale,
    rows: &[
        PARTITIONS_FILL,
        PARTITIONS_READY,
        PARTITIONS_RECOVERED,
        PARTITIONS_MEMORY,
    ],
    run: partitions,
};

pub const CONNECTIONS: Workload = Workload {
    name: "connections",
    about: "5,000 connections that each write, then wait for one record",
    group: Group::Scale,
    rows: &[CONNECTIONS_TIME, CONNECTIONS_MEMORY],
    run: |session| session.repeat(3, connections),
};

pub const LONG_LOG: Workload = Workload {
    name: "long-log",
    about: "20 GiB in one partition: written, recovered and read",
    group: Group::Scale,
    rows: &[LOG_WRITE, LOG_RECOVERED, LOG_READ, LOG_MEMORY],
    run: long_log,
};

pub const LONG_FILE: Workload = Workload {
    name: "long-file",
    about: "the same bytes with no broker, to show how the disk itself scales",
    group: Group::Scale,
    rows: &[FILE_WRITE, FILE_READ],
    run: long_file,
};

/// Slices of `0..count` that each suit one request.
fn slices(count: i32) -> impl Iterator<Item = Range<i32>> {
    let starts = (0..count).step_by(PARTITIONS_PER_REQUEST as usize);
    starts.map(move |start| start..count.min(start + PARTITIONS_PER_REQUEST))
}

fn partitions(session: &mut Session) {
    let mut broker = session.fresh_broker(Recipe {
        descriptors: Some(1024),
        ..Recipe::default()
    });
    let count = session.scaled(10_000, 200) as i32;
    let batch = frames::batch(10, 100, Codec::None);
    let start = Instant::now();
    let topic = broker.topic(count, &[]);
    let write = |broker: &Broker| {
        let frames = slices(count).map(|slice| Frame::produce(&topic, slice, &batch));
        frames::write_all(&mut broker.client(), frames);
    };
    let read = |broker: &Broker, slice: Range<i32>, copies: usize| {
        for answer in frames::fetch_each(&mut broker.client(), &topic, slice, 0) {
            frames::assert_holds(&answer, &vec![&batch[..]; copies]);
        }
    };
    // Ready means that a write is acknowledged and that the last partition serves its data.
    let ready = |broker: &Broker, copies: usize| {
        let start = Instant::now();
        read(broker, count - 1..count, copies);
        milliseconds(broker.start_time + start.elapsed())
    };

    write(&broker);
    slices(count).for_each(|slice| read(&broker, slice, 1));
    session.record(&PARTITIONS_FILL, start.elapsed().as_secs_f64());
    let mut peak = broker.usage().peak_memory();

    broker.restart();
    session.record(&PARTITIONS_READY, ready(&broker, 1));
    write(&broker);
    peak = peak.max(broker.usage().peak_memory());

    broker.kill_and_restart();
    session.record(&PARTITIONS_RECOVERED, ready(&broker, 2));
    slices(count).for_each(|slice| read(&broker, slice, 2));
    session.record(
        &PARTITIONS_MEMORY,
        peak.max(broker.usage().peak_memory()) / MIB,
    );
}

fn connections(session: &mut Session) {
    let mut descriptors = getrlimit(Resource::Nofile);
    descriptors.current = descriptors.maximum;
    setrlimit(Resource::Nofile, descriptors).unwrap();
    let broker = session.fresh_broker(Recipe::default());
    let count = session.scaled(5000, 200) as i64;
    let topic = broker.topic(1, &[]);
    let batch = frames::small_batch();
    let (write, poll) = (
        Frame::produce(&topic, 0..1, &batch),
        frames::long_poll(&topic, count),
    );

    let start = Instant::now();
    let mut clients: Vec<Client> = (0..count).map(|_| broker.client()).collect();
    clients.iter_mut().for_each(|client| write.send(client));
    clients.iter_mut().for_each(frames::await_ack);
    clients.iter_mut().for_each(|client| poll.send(client));
    write.write(&mut broker.client());
    for client in &mut clients {
        frames::await_batch(client, &batch);
    }
    session.record(&CONNECTIONS_TIME, start.elapsed().as_secs_f64());
    session.record(&CONNECTIONS_MEMORY, broker.usage().peak_memory() / MIB);
}

fn long_log(session: &mut Session) {
    let bytes = session.scaled(20 << 30, 50 << 20);
    machine::require_room(session.directory, bytes);
    let mut broker = session.fresh_broker(Recipe::default());
    let mut stream = Stream::create(&broker, bytes, Codec::None, &[]);
    session.record(
        &LOG_WRITE,
        stream.write(&mut broker.client()).time.as_secs_f64(),
    );
    let peak = broker.usage().peak_memory();

    broker.kill_and_restart();
    let start = Instant::now();
    broker.client().end_offset(&stream.topic, 0);
    session.record(
        &LOG_RECOVERED,
        milliseconds(broker.start_time + start.elapsed()),
    );

    stream.reconnect(&broker);
    machine::evict(&broker.data_directory());
    session.record(
        &LOG_READ,
        stream.check(&mut broker.client()).time.as_secs_f64(),
    );
    session.record(&LOG_MEMORY, peak.max(broker.usage().peak_memory()) / MIB);
}

fn long_file(session: &mut Session) {
    let bytes = session.scaled(20 << 30, 50 << 20);
    machine::require_room(session.directory, bytes);
    let directory = tempfile::tempdir_in(session.directory).unwrap();
    let path = directory.path().join("file");
    machine::flush_disk();
    let start = Instant::now();
    hardware::write_synced(&File::create(&path).unwrap(), bytes / BATCH_BYTES);
    session.record(&FILE_WRITE, start.elapsed().as_secs_f64());

    machine::evict(directory.path());
    let (mut file, mut buffer) = (File::open(&path).unwrap(), vec![0; 1 << 20]);
    let start = Instant::now();
    while file.read(&mut buffer).unwrap() > 0 {}
    session.record(&FILE_READ, start.elapsed().as_secs_f64());
}
