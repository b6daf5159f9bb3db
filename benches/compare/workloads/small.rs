//! Synced writes of one 100-byte record, where the cost is the sync and not the bytes.

use std::thread::sleep;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::{ProduceResponse, ResponseHeader};
use kafka_protocol::protocol::{Decodable, HeaderVersion};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::{Group, Workload};
use crate::broker::Broker;
use crate::figures::{Row, milliseconds, percentile};
use crate::frames::{self, Frame, PRODUCE_VERSION};
use crate::hardware::{self, PlainFile};
use crate::session::Session;
use crate::support::{Client, PATIENCE};

const CONNECTIONS: i32 = 64;
/// Long enough for either broker to park a fetch.
const PARKING_TIME: Duration = Duration::from_micros(500);

const ONE_PARTITION: [Row; 2] = [
    Row::rate("64 connections, synced writes to 1 partition", "writes/s").times_kafka(14.0),
    Row::cost("64 connections, 1 partition: broker CPU", "µs/write"),
];
const OWN_PARTITIONS: [Row; 2] = [
    Row::rate("64 connections, synced writes to 64 partitions", "writes/s").times_kafka(7.0),
    Row::cost("64 connections, 64 partitions: broker CPU", "µs/write"),
];
const WIDE_REQUEST: Row = Row::cost("One synced request to 100 partitions", "ms").times_kafka(25.0);
const WRITE_TO_READER: Row = Row::cost("Synced write to a waiting consumer, p99", "ms")
    .times_kafka(1.6)
    .limited_by(&hardware::OVERWRITE_P99);

pub const CONCURRENT: Workload = Workload {
    name: "concurrent",
    about: "64 connections, each with one synced write in flight",
    group: Group::BesideKafka,
    rows: [ONE_PARTITION, OWN_PARTITIONS].as_flattened(),
    run: |session| {
        concurrent(session, &ONE_PARTITION, 1);
        concurrent(session, &OWN_PARTITIONS, CONNECTIONS);
    },
};

pub const WIDE: Workload = Workload {
    name: "wide",
    about: "one synced request to 100 partitions",
    group: Group::BesideKafka,
    rows: &[WIDE_REQUEST],
    run: wide,
};

pub const LATENCY: Workload = Workload {
    name: "latency",
    about: "from a synced write to the reader that waits for it",
    group: Group::BesideKafka,
    rows: &[WRITE_TO_READER],
    run: latency,
};

fn concurrent(session: &mut Session, [rate, cpu]: &[Row; 2], partitions: i32) {
    let broker = session.broker();
    let topic = broker.topic(partitions, &[]);
    let duration = Duration::from_millis(session.size(1500, 200));
    let mut acknowledged = 0;
    session.rounds(5, |session| {
        let (cpu_before, start) = (broker.usage().cpu(), Instant::now());
        let writes = write_concurrently(&broker, &topic, partitions, start + duration);
        session.record(rate, writes as f64 / start.elapsed().as_secs_f64());
        let used = broker.usage().cpu() - cpu_before;
        session.record(cpu, used.as_micros() as f64 / writes as f64);
        acknowledged += writes;
    });
    let mut client = broker.client();
    let ends = (0..partitions).map(|partition| client.end_offset(&topic, partition));
    assert_eq!(ends.sum::<i64>(), acknowledged);
    broker.delete_topic(&topic);
}

/// Returns the number of writes, over all connections.
pub fn write_concurrently(broker: &Broker, topic: &str, partitions: i32, end: Instant) -> i64 {
    // One thread drives them all, to leave the broker as much of the machine as can be.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().unwrap();
    let mut writers = JoinSet::new();
    for partition in (0..CONNECTIONS).map(|connection| connection % partitions) {
        let frame = Frame::produce(topic, partition..partition + 1, &frames::small_batch());
        writers.spawn_on(write_until(broker.address(), frame, end), runtime.handle());
    }
    let counts =
        runtime.block_on(async { tokio::time::timeout(PATIENCE, writers.join_all()).await });
    counts.expect("an ack never came").iter().sum()
}

/// Returns the number of writes.
async fn write_until(address: String, frame: Frame, end: Instant) -> i64 {
    let socket = TcpStream::connect(address).await.unwrap();
    socket.set_nodelay(true).unwrap();
    let mut socket = BufReader::new(socket);
    let mut writes = 0;
    while Instant::now() < end {
        socket.write_all(frame.bytes()).await.unwrap();
        let mut answer = vec![0; socket.read_u32().await.unwrap() as usize];
        socket.read_exact(&mut answer).await.unwrap();
        let answer = &mut Bytes::from(answer);
        ResponseHeader::decode(answer, ProduceResponse::header_version(PRODUCE_VERSION)).unwrap();
        frames::assert_acknowledged(&ProduceResponse::decode(answer, PRODUCE_VERSION).unwrap());
        writes += 1;
    }
    writes
}

fn wide(session: &mut Session) {
    let broker = session.broker();
    let (partitions, requests) = (100, session.size(30, 3));
    let topic = broker.topic(partitions, &[]);
    let frame = Frame::produce(&topic, 0..partitions, &frames::small_batch());
    let mut client = broker.client();
    let mut written = 0;
    session.rounds(5, |session| {
        let times = (0..requests).map(|_| {
            let start = Instant::now();
            frame.write(&mut client);
            milliseconds(start.elapsed())
        });
        session.record(&WIDE_REQUEST, percentile(&Vec::from_iter(times), 50));
        written += requests;
    });
    for partition in 0..partitions {
        assert_eq!(client.end_offset(&topic, partition), written);
    }
    broker.delete_topic(&topic);
}

fn latency(session: &mut Session) {
    let broker = session.broker();
    let topic = broker.topic(1, &[]);
    let batch = frames::small_batch();
    let (mut clients, writes) = ([broker.client(), broker.client()], session.size(1000, 50));
    session.rounds(5, |session| {
        let times = write_to_reader(&mut clients, &topic, writes);
        session.record(&WRITE_TO_READER, percentile(&times, 99));
        session.measure_limit(|session| {
            let times =
                PlainFile::create(session.directory).overwrite_synced(&batch, writes, PARKING_TIME);
            session.record(&hardware::OVERWRITE_MEDIAN, percentile(&times, 50));
            session.record(&hardware::OVERWRITE_P99, percentile(&times, 99));
        });
    });
    broker.delete_topic(&topic);
}

/// The milliseconds from sending each write to receiving it in a fetch.
pub fn write_to_reader([reader, writer]: &mut [Client; 2], topic: &str, writes: usize) -> Vec<f64> {
    let batch = frames::small_batch();
    let frame = Frame::produce(topic, 0..1, &batch);
    let times = (reader.end_offset(topic, 0)..).take(writes).map(|offset| {
        frames::long_poll(topic, offset).send(reader);
        sleep(PARKING_TIME);
        let start = Instant::now();
        frame.send(writer);
        frames::await_batch(reader, &batch);
        let time = start.elapsed();
        frames::await_ack(writer);
        milliseconds(time)
    });
    times.collect()
}
