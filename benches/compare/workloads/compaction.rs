//! Compaction on both brokers: the speed of a first pass, and what one more delete then costs.

use std::mem;

use super::{Group, Workload};
use crate::broker::Broker;
use crate::figures::{MB, MIB, Row, megabytes_per_second};
use crate::machine;
use crate::session::Session;
use crate::support::Codec;
use crate::table::{Change, Table, eager_cleaner};

/// With its key and framing a record takes 125 bytes, so that 8 million make 1 GB.
const VALUE_BYTES: usize = 104;

const PASS: Row = Row::rate("Compacting 1 GB", "MB/s").times_kafka(4.5);
const ONE_DELETE: Row = Row::cost("Written for one delete in that log", "MB").times_kafka(40.0);
const PEAK_MEMORY: Row = Row::cost("Memory, peak with compaction", "MiB").times_kafka(6.0);
const ZSTD_PASS: Row = Row::rate("Compacting zstd batches", "MB/s").times_kafka(1.0);
const LZ4_PASS: Row = Row::rate("Compacting lz4 batches", "MB/s").times_kafka(1.0);

pub const PLAIN: Workload = Workload {
    name: "compaction",
    about: "a pass over 8 million records of 3.5 million keys, then one delete",
    group: Group::BesideKafka,
    rows: &[PASS, ONE_DELETE, PEAK_MEMORY],
    run: |session| {
        let broker = session.broker_with(eager_cleaner());
        let records = size(session);
        let round = |session: &mut Session, records, with_delete| {
            let mut table = first_pass(session, &broker, &PASS, records, Codec::None);
            if with_delete {
                session.record(&ONE_DELETE, delete_one(&broker, &mut table) as f64 / MB);
            }
            table.check();
            broker.delete_topic(&table.topic);
        };
        session.warm_up(|session| round(session, records / 4, false));
        // Every round builds the same log, so the delete would write the same bytes each time.
        let mut is_first = true;
        session.repeat(3, |session| {
            round(session, records, mem::take(&mut is_first))
        });
        session.record(&PEAK_MEMORY, broker.usage().peak_memory() / MIB);
    },
};

pub const CODECS: Workload = Workload {
    name: "compaction-codecs",
    about: "the same pass over zstd and lz4 batches, at an eighth of the size",
    group: Group::BesideKafka,
    rows: &[ZSTD_PASS, LZ4_PASS],
    run: |session| {
        let broker = session.broker_with(eager_cleaner());
        let records = size(session) / 8;
        for (row, codec) in [(ZSTD_PASS, Codec::Zstd), (LZ4_PASS, Codec::Lz4)] {
            session.rounds(3, |session| {
                let mut table = first_pass(session, &broker, &row, records, codec);
                table.check();
                broker.delete_topic(&table.topic);
            });
        }
    },
};

fn size(session: &Session) -> u32 {
    session.size(8_000_000, 40_000)
}

fn first_pass(
    session: &mut Session,
    broker: &Broker,
    row: &Row,
    records: u32,
    codec: Codec,
) -> Table {
    let keys = records / 16 * 7;
    let mut table = Table::create(broker, keys, VALUE_BYTES, codec);
    let mut random = fastrand::Rng::with_seed(1);
    table.write((0..records).map(|_| Change::Put(random.u32(..keys))));
    machine::touch_memory(table.bytes_produced / 2);
    let time = table.compact();
    session.record(row, megabytes_per_second(table.bytes_produced, time));
    table
}

/// Deletes a key whose value is in the older half of the log, and returns the bytes written.
fn delete_one(broker: &Broker, table: &mut Table) -> u64 {
    let middle = table.end_offset() / 2;
    let (key, offset) = (0..)
        .find_map(|key| Some((key, table.offset_of(key).filter(|&offset| offset < middle)?)))
        .unwrap();
    let before = broker.usage().bytes_written_when_quiet();
    table.write([Change::Delete(key)]);
    table.compact_until_gone(&[offset]);
    broker.usage().bytes_written_when_quiet() - before
}
