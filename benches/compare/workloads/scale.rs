//! Large jobs, each beside the same job at a tenth of the size.

use std::ops::Range;
use std::time::Instant;

use rustix::process::{Resource, getrlimit, setrlimit};

use super::{Group, Workload};
use crate::broker::{Broker, Recipe};
use crate::figures::{MIB, Row, milliseconds};
use crate::frames::{self, FETCH_VERSION, Frame};
use crate::session::Session;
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

const FOLLOWER_CPU: Row = Row::cost(
    "A consumer of 5,000 partitions: broker CPU for each record",
    "ms",
)
.grows_at_most(2.0);

pub const FOLLOWER: Workload = Workload {
    name: "wide-consumer",
    about: "a consumer in a fetch session on 5,000 partitions, of which one at a time is written",
    group: Group::Scale,
    rows: &[FOLLOWER_CPU],
    run: follower,
};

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

fn follower(session: &mut Session) {
    let broker = session.fresh_broker(Recipe::default());
    let count = session.scaled(5000, 200) as i32;
    let (topic, batch) = (broker.topic(count, &[]), frames::small_batch());
    let (mut producer, mut consumer) = (broker.client(), broker.client());
    let fills = slices(count).map(|slice| Frame::produce(&topic, slice, &batch));
    frames::write_all(&mut producer, fills);
    let mut request = frames::fetch_request(&topic, 0..count, 1).with_session_epoch(0);
    request.session_id = consumer.call(FETCH_VERSION, &request).session_id;
    request.topics.clear();
    (request.min_bytes, request.max_wait_ms) = (1, 60_000);
    let (records, mut ends) = (session.size(2000, 20), vec![1; count as usize]);
    let mut partitions = (0..count).cycle().step_by(7);
    session.rounds(3, |session| {
        let cpu = broker.usage().exact_cpu_during(|| {
            for partition in partitions.by_ref().take(records) {
                let (one, end) = (partition..partition + 1, &mut ends[partition as usize]);
                request.session_epoch += 1;
                consumer.send(FETCH_VERSION, &request).unwrap();
                Frame::produce(&topic, one.clone(), &batch).write(&mut producer);
                frames::await_batch(&mut consumer, &batch);
                *end += 1;
                request.topics = frames::fetch_request(&topic, one, *end).topics;
            }
        });
        session.record(&FOLLOWER_CPU, milliseconds(cpu) / records as f64);
    });
}
