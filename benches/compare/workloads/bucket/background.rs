//! The loads of `latency`, `concurrent` and `write` on a broker whose bucket trails its acks, and
//! on one with no bucket.

use std::time::{Duration, Instant};

use super::{on_each_side, record_share};
use crate::broker::Recipe;
use crate::bucket::Bucket;
use crate::figures::{Row, percentile};
use crate::machine;
use crate::session::Session;
use crate::stream::Stream;
use crate::support::Codec;
use crate::workloads::{Group, Workload, small};

const LATENCY: [Row; 3] = [
    Row::cost("`background`: write to a waiting consumer, p99", "ms"),
    Row::cost("No bucket: write to a waiting consumer, p99", "ms"),
    Row::cost("`background`: that p99, of no bucket's", "%").at_most(115.0),
];
const CONCURRENT: [Row; 3] = [
    Row::rate("`background`: 64 connections", "writes/s"),
    Row::rate("No bucket: 64 connections", "writes/s"),
    Row::rate("`background`: 64 connections, of no bucket's", "%").at_least(85.0),
];
const BULK: [Row; 3] = [
    Row::rate("`background`: bulk write", "MB/s"),
    Row::rate("No bucket: bulk write", "MB/s"),
    Row::rate("`background`: bulk write, of no bucket's", "%").at_least(85.0),
];
const BULK_CPU: [Row; 3] = [
    Row::cost("`background`: bulk write, broker CPU", "s/GB"),
    Row::cost("No bucket: bulk write, broker CPU", "s/GB"),
    Row::cost("`background`: that CPU, of no bucket's", "%"),
];
const ROWS: [[Row; 3]; 4] = [LATENCY, CONCURRENT, BULK, BULK_CPU];

pub const BACKGROUND: Workload = Workload {
    name: "bucket-background",
    about: "small and bulk writes with a bucket that trails the acks, and with none",
    group: Group::Bucket,
    rows: ROWS.as_flattened(),
    run: |session| on_each_side(session, |session| session.repeat(5, round)),
};

fn round(session: &mut Session) {
    let bucket = Bucket::start(session);
    let ours = loads(session, bucket.recipe("background"));
    drop(bucket);
    let plain = loads(session, Recipe::default());
    for (index, rows) in ROWS.iter().enumerate() {
        record_share(session, rows, ours[index], plain[index]);
    }
}

/// In the order of the rows. The bulk write is last, because the bucket goes on working after it.
fn loads(session: &mut Session, recipe: Recipe) -> [f64; 4] {
    let broker = session.fresh_broker(recipe);
    machine::settle_disk(session.directory);
    let (topic, mut clients) = (broker.topic(1, &[]), [broker.client(), broker.client()]);
    let times = small::write_to_reader(&mut clients, &topic, session.size(1000, 50));

    let start = Instant::now();
    let end = start + Duration::from_millis(session.size(1500, 200));
    let writes = small::write_concurrently(&broker, &topic, 1, end);
    let rate = writes as f64 / start.elapsed().as_secs_f64();
    let [client, _] = &mut clients;
    assert_eq!(client.end_offset(&topic, 0), times.len() as i64 + writes);

    let bytes = session.size(1_000_000_000, 10_000_000);
    let stream = Stream::create(&broker, bytes, Codec::None, &[]);
    session.prime_memory(bytes);
    let bulk = stream.write(client);
    stream.check(client);
    let p99 = percentile(&times, 99);
    [p99, rate, bulk.rate(), bulk.cpu_per_gigabyte()]
}
