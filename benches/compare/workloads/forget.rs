//! `find` beside `kcat | grep`, and what `forget` reads and writes.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Group, Workload};
use crate::broker::{Broker, Recipe, UNSYNCED};
use crate::figures::{MIB, Row, megabytes_per_second};
use crate::frames::{self, Frame};
use crate::session::Session;
use crate::support::{BatchBuilder, Process};
use crate::{machine, text};

const PIPE: Row = Row::rate("`kcat` and `grep -F` over 1 GB of JSON", "MB/s");
const FIND_ONE: Row = Row::rate("`lastword find` over it, one text", "MB/s");
const FIND_MEMORY: Row = Row::cost("`lastword find`, one text: peak memory", "MiB").at_most(64.0);
const FIND_MANY: Row = Row::rate("`lastword find` over it, 10,000 texts", "MB/s");
const MANY_READ: Row = Row::cost(
    "Forgetting 500 people: bytes read, over one person's",
    "times",
)
.at_most(1.5);
const MANY_WRITTEN: Row = Row::cost(
    "Forgetting 500 people: bytes written, over one person's",
    "times",
)
.at_most(1.5);

const BATCH_RECORDS: u64 = 500;
const PEOPLE: u64 = 500;
const PIPE_TIME_MAX: Duration = Duration::from_secs(300);

pub const FIND: Workload = Workload {
    name: "find",
    about: "`find` in 1 GB of JSON, beside `kcat | grep -F`",
    group: Group::Cost,
    rows: &[PIPE, FIND_ONE, FIND_MEMORY, FIND_MANY],
    run: find,
};

pub const FORGET: Workload = Workload {
    name: "forget",
    about: "forgetting 500 people, and one whose records are in the same segments",
    group: Group::Cost,
    rows: &[MANY_READ, MANY_WRITTEN],
    run: forget,
};

fn address(person: u64) -> String {
    let name = text::value(person, 40).split(' ').nth(1).unwrap();
    format!("{name}.{person}@example.com")
}

/// Writes orders of about 400 bytes, keyed by their number, and gives the size of their values.
fn write_orders(broker: &Broker, topic: &str, orders: u64, buyer: impl Fn(u64) -> u64) -> u64 {
    let mut bytes = 0;
    let batches = (0..orders).step_by(BATCH_RECORDS as usize).map(|first| {
        let batch = (first..first + BATCH_RECORDS).fold(BatchBuilder::new(), |batch, order| {
            let (email, note) = (address(buyer(order)), text::value(order, 300));
            let value =
                format!(r#"{{"order":{order},"email":"{email}","total":12.5,"note":"{note}"}}"#);
            bytes += value.len() as u64;
            batch.put(order.to_string(), value)
        });
        Frame::produce(topic, 0..1, &batch.build())
    });
    frames::write_all(&mut broker.client(), batches);
    bytes
}

/// Runs a command for these people, and gives how many records matched.
fn for_people(broker: &Broker, command: &[&str], people: impl Iterator<Item = u64>) -> u64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = String::from_iter(people.map(|person| address(person) + "\n"));
    fs::write(&file, format!("email\n{rows}")).unwrap();
    let selector = ["--from", file.path().to_str().unwrap(), "--text", "{email}"];
    let answer: Value = broker
        .command(&[command, &selector].concat())
        .parse()
        .unwrap();
    answer["matching_records"].as_u64().unwrap()
}

fn find(session: &mut Session) {
    let mut broker = session.fresh_broker(Recipe::default());
    let (topic, orders) = (
        broker.topic(1, &[UNSYNCED]),
        session.size(2_600_000, 20_000),
    );
    let bytes = write_orders(&broker, &topic, orders, |order| order);
    // A new process has a new peak of memory.
    broker.restart();
    machine::flush_disk();
    let time = |session: &mut Session, row: &Row, expected: u64, search: &dyn Fn() -> u64| {
        session.rounds(3, |session| {
            let start = Instant::now();
            assert_eq!(search(), expected);
            session.record(row, megabytes_per_second(bytes, start.elapsed()));
        });
    };
    time(session, &FIND_ONE, 1, &|| {
        for_people(&broker, &["find"], 77..78)
    });
    session.record(&FIND_MEMORY, broker.usage().peak_memory() / MIB);
    let many = || (0..10_000).map(|index| index * (orders / 10_000));
    time(session, &FIND_MANY, 10_000, &|| {
        for_people(&broker, &["find"], many())
    });
    time(session, &PIPE, 1, &|| {
        let script = r#"kcat -C -b "$0" -t "$1" -e -q -X queued.min.messages=10000000 \
            -X queued.max.messages.kbytes=2097151 -X fetch.wait.max.ms=10 | grep -cF "$2""#;
        let mut pipe = Command::new("sh");
        pipe.args(["-c", script, &broker.address(), &topic, &address(77)]);
        let count = Process::spawn(&mut pipe)
            .wait_within(PIPE_TIME_MAX)
            .success();
        count.trim().parse().unwrap()
    });
}

fn forget(session: &mut Session) {
    let broker = session.fresh_broker(Recipe::default());
    let orders = session.size(1_300_000, 20_000);
    let settings = [
        UNSYNCED,
        ("cleanup.policy", "compact"),
        ("min.cleanable.dirty.ratio", "1"),
    ];
    let topic = broker.topic(1, &settings);
    // The 500 orders of person 0, each beside one of another person, are in the older half.
    let stride = orders / 2 / PEOPLE;
    let buyer = |order| {
        if order % stride == 0 && order < orders / 2 {
            0
        } else {
            order
        }
    };
    write_orders(&broker, &topic, orders, buyer);
    broker.command(&["compact", &topic]);
    let cost = |people: &mut dyn Iterator<Item = u64>| {
        let (usage, files) = (broker.usage(), broker.files_of(&topic));
        let before = [
            usage.bytes_read_or_cached(),
            usage.bytes_written_when_quiet(),
        ];
        assert_eq!(for_people(&broker, &["forget", "--yes"], people), PEOPLE);
        let after = [
            usage.bytes_read_or_cached(),
            usage.bytes_written_when_quiet(),
        ];
        let is_rewritten = |file: &&(_, u64)| !broker.files_of(&topic).contains(file);
        let rewritten: u64 = files.iter().filter(is_rewritten).map(|file| file.1).sum();
        let stored: u64 = files.iter().map(|file| file.1).sum();
        assert!(
            rewritten <= stored / 2 + (64 << 20),
            "a segment with no match was rewritten"
        );
        [0, 1].map(|index| (after[index] - before[index]) as f64)
    };
    let one = cost(&mut (0..1));
    let many = cost(&mut (0..PEOPLE).map(|index| index * stride + 1));
    session.record(&MANY_READ, many[0] / one[0]);
    session.record(&MANY_WRITTEN, many[1] / one[1]);
}
