//! Writes whose acks wait for the bucket, beside plain PUTs.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::{many_streams, on_each_side, record_share};
use crate::bucket::Bucket;
use crate::figures::{Row, megabytes_per_second, milliseconds, percentile};
use crate::frames::{self, Frame};
use crate::session::Session;
use crate::workloads::{Group, Workload};
use crate::{machine, stream};

/// The default of `bucket.journal.interval.ms`.
const INTERVAL: Duration = Duration::from_millis(100);
const CONNECTIONS: usize = 25;

const SMALL: [Row; 3] = [
    Row::cost("`wait`: small write, p99", "ms"),
    Row::cost("The journal's interval plus three small PUTs", "ms"),
    Row::cost("`wait`: that p99, of that sum", "%").at_most(100.0),
];
const BULK: [Row; 3] = [
    Row::rate("`wait`: bulk write from 64 producers", "MB/s"),
    Row::rate("Plain PUTs of 4 MiB, 16 at once", "MB/s"),
    Row::rate("`wait`: bulk write, of plain PUTs", "%").at_least(60.0),
];
const BROKER_CPU: Row = Row::cost("`wait`: bulk write, broker CPU", "s/GB");

pub const WAIT: Workload = Workload {
    name: "bucket-wait",
    about: "small and bulk writes whose acks wait for the bucket, beside plain PUTs",
    group: Group::Bucket,
    rows: &[
        SMALL[0], SMALL[1], SMALL[2], BULK[0], BULK[1], BULK[2], BROKER_CPU,
    ],
    run: |session| {
        on_each_side(session, |session| {
            small(session);
            session.repeat(3, bulk);
        });
    },
};

fn small(session: &mut Session) {
    let bucket = Bucket::start(session);
    let broker = session.fresh_broker(bucket.recipe("wait"));
    let (topic, writes) = (broker.topic(1, &[]), session.size(40, 2));
    let frame = Frame::produce(&topic, 0..1, &frames::small_batch());
    let connection = || {
        let mut client = broker.client();
        Vec::from_iter((0..writes).map(|_| {
            // Or else the acks would keep the writes in step with the journal.
            sleep(INTERVAL.mul_f64(fastrand::f64()));
            let start = Instant::now();
            frame.write(&mut client);
            milliseconds(start.elapsed())
        }))
    };
    let mut acknowledged = 0;
    session.repeat(3, |session| {
        let times = thread::scope(|scope| {
            let connections = [(); CONNECTIONS].map(|()| scope.spawn(connection));
            connections.map(|it| it.join().unwrap()).concat()
        });
        let puts = (0..writes).map(|_| milliseconds(bucket.put(1, 4096)));
        let bound = milliseconds(INTERVAL) + 3.0 * percentile(&Vec::from_iter(puts), 50);
        record_share(session, &SMALL, percentile(&times, 99), bound);
        acknowledged += times.len() as i64;
    });
    assert_eq!(broker.client().end_offset(&topic, 0), acknowledged);
}

/// Each side gets a new server, because MinIO frees deleted objects only minutes later.
fn bulk(session: &mut Session) {
    const OBJECT_BYTES: u64 = 4 << 20;
    let bytes = session.size(1_000_000_000, 20_000_000);
    let bucket = Bucket::start(session);
    let broker = session.fresh_broker(bucket.recipe("wait"));
    let streams = many_streams(&broker, bytes);
    machine::touch_memory(3 * bytes);
    let transfer = stream::write_together(&broker, &streams);
    session.record(&BROKER_CPU, transfer.cpu_per_gigabyte());
    for stream in &streams {
        stream.check(&mut broker.client());
    }
    drop((broker, bucket));

    let (bucket, objects) = (Bucket::start(session), bytes / OBJECT_BYTES);
    machine::settle_disk(session.directory);
    machine::touch_memory(bytes);
    let plain = megabytes_per_second(objects * OBJECT_BYTES, bucket.put(objects, OBJECT_BYTES));
    record_share(session, &BULK, transfer.rate(), plain);
}
