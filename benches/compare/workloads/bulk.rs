//! Throughput on one partition: batches of 250 records of 1 KB in, fetches of 1 MiB out.

use std::time::Duration;

use super::{Group, Workload};
use crate::broker::{Recipe, UNSYNCED};
use crate::figures::{Row, megabytes_per_second};
use crate::hardware::{self, PlainFile};
use crate::machine;
use crate::session::Session;
use crate::stream::Stream;
use crate::support::Codec;

const fn rate(title: &'static str, times_kafka: f64) -> Row {
    Row::rate(title, "MB/s").times_kafka(times_kafka)
}

const fn cpu(title: &'static str) -> Row {
    Row::cost(title, "s/GB")
}

const SYNCED: [Row; 2] = [
    rate("Bulk write, synced", 2.1).limited_by(&hardware::SYNCED_WRITE),
    cpu("Bulk write, synced: broker CPU"),
];
const PLAIN: [Row; 2] = [
    rate("Bulk write, unsynced", 2.0).limited_by(&hardware::CACHED_WRITE),
    cpu("Bulk write, unsynced: broker CPU").times_kafka(1.8),
];
const CACHED: [Row; 2] = [
    rate("Cached read", 1.1).limited_by(&hardware::SENDFILE),
    cpu("Cached read: broker CPU").times_kafka(1.3),
];
const COLD: [Row; 2] = [
    rate("Cold read", 1.1).limited_by(&hardware::COLD_READ),
    cpu("Cold read: broker CPU"),
];
const ZSTD: [Row; 2] = [rate("zstd write", 1.0), cpu("zstd write: broker CPU")];
const LZ4: [Row; 2] = [rate("lz4 write", 1.0), cpu("lz4 write: broker CPU")];
const TLS_WRITE: [Row; 2] = [rate("TLS write", 1.0), cpu("TLS write: broker CPU")];
const TLS_READ: [Row; 2] = [rate("TLS read", 1.0), cpu("TLS read: broker CPU")];

pub const WRITE: Workload = Workload {
    name: "write",
    about: "1 GB to one partition, synced and unsynced",
    group: Group::BesideKafka,
    rows: [SYNCED, PLAIN].as_flattened(),
    run: |session| {
        let bytes = size(session);
        session.rounds(5, |session| {
            write(session, &PLAIN, bytes, Codec::None, &[UNSYNCED]);
            write_limit(session, &hardware::CACHED_WRITE, bytes, PlainFile::append);
        });
        session.warm_up(|session| write(session, &SYNCED, bytes / 4, Codec::None, &[]));
        session.repeat(3, |session| {
            write(session, &SYNCED, bytes, Codec::None, &[]);
            write_limit(
                session,
                &hardware::SYNCED_WRITE,
                bytes,
                PlainFile::append_synced,
            );
        });
    },
};

pub const READ: Workload = Workload {
    name: "read",
    about: "1 GB from the page cache, and from the disk",
    group: Group::BesideKafka,
    rows: [CACHED, COLD].as_flattened(),
    run: read,
};

pub const CODECS: Workload = Workload {
    name: "codecs",
    about: "unsynced writes of zstd and lz4 batches",
    group: Group::BesideKafka,
    rows: [ZSTD, LZ4].as_flattened(),
    run: |session| {
        let bytes = size(session) / 2;
        for (rows, codec) in [(ZSTD, Codec::Zstd), (LZ4, Codec::Lz4)] {
            session.rounds(3, |session| {
                write(session, &rows, bytes, codec, &[UNSYNCED])
            });
        }
    },
};

pub const TLS: Workload = Workload {
    name: "tls",
    about: "unsynced writes and cached reads over TLS",
    group: Group::BesideKafka,
    rows: [TLS_WRITE, TLS_READ].as_flattened(),
    run: tls,
};

fn size(session: &Session) -> u64 {
    session.size(1_000_000_000, 10_000_000)
}

fn write(
    session: &mut Session,
    rows: &[Row; 2],
    bytes: u64,
    codec: Codec,
    settings: &[(&str, &str)],
) {
    let broker = session.broker();
    let stream = Stream::create(&broker, bytes, codec, settings);
    let mut client = broker.client();
    match rows[0].limit {
        Some(_) => session.prime_memory(bytes),
        None => drop(machine::touch_memory(bytes)),
    }
    stream.write(&mut client).record(session, rows);
    stream.check(&mut client);
    broker.delete_topic(&stream.topic);
}

fn write_limit(session: &mut Session, row: &Row, bytes: u64, how: fn(&PlainFile, u64) -> Duration) {
    session.measure_limit(|session| {
        let file = PlainFile::create(session.directory);
        session.prime_memory(bytes);
        session.record(row, megabytes_per_second(bytes, how(&file, bytes)));
    });
}

fn read(session: &mut Session) {
    /// /proc counts CPU in steps of 10 ms, which is too coarse for one cached read.
    const TIMES: u64 = 3;
    let (broker, bytes) = (session.broker(), size(session));
    let stream = Stream::create(&broker, bytes, Codec::None, &[UNSYNCED]);
    let mut client = broker.client();
    stream.write(&mut client);
    machine::flush_disk();
    stream.check(&mut client);
    // Like the log, the file has clean pages that have been read before.
    let file = PlainFile::create(session.directory);
    session.measure_limit(|_| {
        file.append_synced(bytes);
        file.send_over_loopback();
    });

    session.rounds(5, |session| {
        stream.read(&mut client, TIMES).record(session, &CACHED);
        session.measure_limit(|session| {
            let time = (0..TIMES).map(|_| file.send_over_loopback()).sum();
            session.record(
                &hardware::SENDFILE,
                megabytes_per_second(TIMES * bytes, time),
            );
        });
    });
    session.repeat(9, |session| {
        machine::evict(&broker.data_directory());
        session.prime_memory(bytes);
        let before = broker.usage().bytes_read();
        stream.read(&mut client, 1).record(session, &COLD);
        let from_disk = broker.usage().bytes_read() - before;
        assert!(from_disk > bytes / 2, "the cold read came from a cache");
        session.measure_limit(|session| {
            file.evict();
            session.prime_memory(bytes);
            session.record(
                &hardware::COLD_READ,
                megabytes_per_second(bytes, file.read(bytes)),
            );
        });
    });
    broker.delete_topic(&stream.topic);
}

fn tls(session: &mut Session) {
    let broker = session.broker_with(Recipe {
        tls: true,
        ..Recipe::default()
    });
    let bytes = size(session) / 2;
    let round = |session: &mut Session| {
        let stream = Stream::create(&broker, bytes, Codec::None, &[UNSYNCED]);
        let mut client = broker.tls_client();
        machine::touch_memory(bytes);
        stream.write(&mut client).record(session, &TLS_WRITE);
        stream.check(&mut client).record(session, &TLS_READ);
        broker.delete_topic(&stream.topic);
    };
    // This broker is new, so it gets twice the warm-up.
    session.warm_up(round);
    session.rounds(3, round);
}
