//! A topic of 10 GB that is mostly in the bucket: taking it over, and reading it from its start.

use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use super::{many_streams, on_each_side, record_share};
use crate::broker::Broker;
use crate::bucket::Bucket;
use crate::figures::{MB, MIB, Row, Side, megabytes_per_second, milliseconds};
use crate::machine;
use crate::session::Session;
use crate::stream::{self, Stream};
use crate::support::Codec;
use crate::workloads::{Group, Workload};

const SLICES: u64 = 10;
/// The writer's batches in flight: enough to fill the broker's buffer for the bucket.
const IN_FLIGHT: usize = 256;

const SMALL_TAKEOVER: Row = Row::cost("Takeover to first ack, 1 GB", "ms").at_most(3000.0);
const LARGE_TAKEOVER: Row = Row::cost("Takeover to first ack, 10 GB", "ms").at_most(3000.0);
const BUSY_TAKEOVER: Row = Row::cost("Takeover to first ack, after a bulk write", "ms");
const READ: [Row; 3] = [
    Row::rate("10 GB topic: read from its start", "MB/s"),
    Row::rate("Plain GETs of its objects, 16 at once", "MB/s"),
    Row::rate("10 GB topic: read, of plain GETs", "%").at_least(60.0),
];
const READ_DISK: Row = Row::cost("10 GB topic: peak disk use while read", "MB").at_most(1000.0);
const WRITE_DISK: Row = Row::cost("10 GB topic: peak disk use while written", "MB").at_most(1000.0);
const READ_MEMORY: Row = Row::cost("10 GB topic: peak memory while read", "MiB");
const WRITE_MEMORY: Row = Row::cost("10 GB topic: peak memory while written", "MiB");

pub const LARGE: Workload = Workload {
    name: "bucket-large",
    about: "takeovers with 1 GB and 10 GB in the bucket, and that topic read beside plain GETs",
    group: Group::Bucket,
    rows: &[
        SMALL_TAKEOVER,
        LARGE_TAKEOVER,
        BUSY_TAKEOVER,
        READ[0],
        READ[1],
        READ[2],
        READ_DISK,
        WRITE_DISK,
        READ_MEMORY,
        WRITE_MEMORY,
    ],
    run,
};

fn run(session: &mut Session) {
    let slice_bytes: u64 = session.size(1_000_000_000, 16_000_000);
    machine::require_room(session.directory, 2 * SLICES * slice_bytes);
    let bucket = Bucket::start(session);
    let mut broker = session.fresh_broker(bucket.recipe("wait"));
    let segment = (slice_bytes / 8).to_string();
    let settings = [
        ("remote.storage.enable", "true"),
        ("local.retention.bytes", &segment),
        ("segment.bytes", &segment),
    ];
    let stream = Stream::create(&broker, slice_bytes, Codec::None, &settings);
    let directory = broker.data_directory();

    // Somewhat less than brings on a checkpoint, so a successor finds it only in the journal.
    let tail = |broker: &Broker| vec![Stream::create(broker, slice_bytes / 20, Codec::None, &[])];
    let load = |broker: &Broker, slices: Range<u64>| {
        // The delay would only make this longer.
        bucket.set_delay(Side::Baseline);
        for index in slices {
            (stream.slice(broker, index)).write_ahead(&mut broker.client(), IN_FLIGHT);
        }
    };

    load(&broker, 0..1);
    take_over(session, &bucket, &mut broker, &SMALL_TAKEOVER, tail);

    let peak = peak_disk_use(&directory, || load(&broker, 1..SLICES));
    session.side = Side::Baseline;
    session.record(&WRITE_DISK, peak);
    session.record(&WRITE_MEMORY, broker.usage().peak_memory() / MIB);
    on_each_side(session, |session| {
        bucket.set_delay(session.side);
        // A clean stop ends the uploads, and a start leaves nothing cached.
        broker.restart();
        let peak = peak_disk_use(&directory, || read(session, &bucket, &broker, &stream));
        session.record(&READ_DISK, peak);
        session.record(&READ_MEMORY, broker.usage().peak_memory() / MIB);
    });

    take_over(session, &bucket, &mut broker, &LARGE_TAKEOVER, tail);
    take_over(session, &bucket, &mut broker, &BUSY_TAKEOVER, |broker| {
        many_streams(broker, slice_bytes / 2)
    });
    (stream.slice(&broker, SLICES - 1)).check(&mut broker.client());
}

/// In each round the broker is killed as soon as it has acknowledged the `last_writes`.
fn take_over(
    session: &mut Session,
    bucket: &Bucket,
    broker: &mut Broker,
    row: &Row,
    last_writes: impl Fn(&Broker) -> Vec<Stream>,
) {
    on_each_side(session, |session| {
        session.repeat(3, |session| {
            // A clean stop takes a checkpoint, so that each round begins with an empty journal.
            broker.restart();
            let streams = last_writes(broker);
            bucket.set_delay(session.side);
            stream::write_together(broker, &streams);
            broker.kill_and_take_over();
            session.record(row, milliseconds(broker.start_time));
            bucket.set_delay(Side::Baseline);
            for stream in streams {
                stream.slice(broker, 0).check(&mut broker.client());
                broker.delete_topic(&stream.topic);
            }
        });
    });
}

/// The broker and the plain GETs take turns slice by slice, because the machine's speed drifts.
fn read(session: &mut Session, bucket: &Bucket, broker: &Broker, stream: &Stream) {
    let objects = bucket.objects_of(&stream.topic);
    let shares = objects.chunks(objects.len().div_ceil(SLICES as usize));
    let mut client = broker.client();
    for (index, share) in (0..SLICES).zip(shares) {
        machine::evict(session.directory);
        let ours = stream.slice(broker, index).check(&mut client).rate();
        machine::evict(session.directory);
        let (bytes, time) = bucket.get(share);
        record_share(session, &READ, ours, megabytes_per_second(bytes, time));
    }
}

/// The most MB that the files under `directory` held during `action`.
fn peak_disk_use(directory: &Path, action: impl FnOnce()) -> f64 {
    let (is_running, has_ended) = channel::<()>();
    let watch = move || {
        let mut peak = 0;
        loop {
            peak = peak.max(machine::files(directory).iter().map(|it| it.1).sum());
            if has_ended.recv_timeout(Duration::from_millis(50)) != Err(RecvTimeoutError::Timeout) {
                return peak;
            }
        }
    };
    thread::scope(|scope| {
        let watcher = scope.spawn(watch);
        action();
        drop(is_running);
        watcher.join().unwrap() as f64 / MB
    })
}
