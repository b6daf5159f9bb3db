//! Kafka's own perf tools, with each broker at its default: lastword syncs, and Kafka does not.

use std::time::Duration;

use super::{Group, Workload};
use crate::broker::{Broker, Kind, UNSYNCED, kafka_tool};
use crate::figures::Row;
use crate::machine;
use crate::session::Session;
use crate::support::Process;

const RECORD_BYTES: u64 = 1000;
const TOOL_TIME_MAX: Duration = Duration::from_secs(600);

const PRODUCER: Row =
    Row::rate("kafka-producer-perf-test, only lastword syncs", "records/s").times_kafka(1.2);
const CONSUMER: Row = Row::rate("kafka-consumer-perf-test", "records/s").times_kafka(1.0);

pub const TOOLS: Workload = Workload {
    name: "tools",
    about: "Kafka's producer and consumer perf tests at their defaults",
    group: Group::BesideKafka,
    rows: &[PRODUCER, CONSUMER],
    run: |session| {
        let records = session.size(500_000, 2000);
        // Kafka makes its offsets topic for the first group.
        session.warm_up(|session| round(session, records / 10));
        session.repeat(3, |session| round(session, records));
    },
};

fn round(session: &mut Session, records: u64) {
    let broker = session.broker();
    let topic = match session.kind {
        Kind::Kafka => broker.topic(1, &[UNSYNCED]),
        Kind::Lastword => broker.topic(1, &[]),
    };
    machine::touch_memory(records * RECORD_BYTES);
    session.record(&PRODUCER, produce(&broker, &topic, records));
    assert_eq!(broker.client().end_offset(&topic, 0), records as i64);
    session.record(&CONSUMER, consume(&broker, &topic, records));
    broker.delete_topic(&topic);
}

/// The summary reads `500000 records sent, 81234.5 records/sec (77.47 MB/sec), ...`.
fn produce(broker: &Broker, topic: &str, records: u64) -> f64 {
    let flags = [
        "--throughput",
        "-1",
        "--record-size",
        &RECORD_BYTES.to_string(),
    ];
    let summary = last_line("kafka-producer-perf-test", broker, topic, records, &flags);
    let words: Vec<&str> = summary.split(' ').collect();
    assert_eq!(words[0], records.to_string(), "{summary}");
    words[3].parse().expect(&summary)
}

/// The summary's columns are start, end, MB, MB a second, records, records a second and more.
fn consume(broker: &Broker, topic: &str, records: u64) -> f64 {
    let summary = last_line("kafka-consumer-perf-test", broker, topic, records, &[]);
    let columns: Vec<&str> = summary.split(", ").collect();
    assert_eq!(columns[4], records.to_string(), "{summary}");
    columns[5].parse().expect(&summary)
}

fn last_line(tool: &str, broker: &Broker, topic: &str, records: u64, flags: &[&str]) -> String {
    let mut command = kafka_tool(tool);
    command.args(["--bootstrap-server", &broker.address(), "--topic", topic]);
    command
        .args(["--num-records", &records.to_string()])
        .args(flags);
    let output = Process::spawn(&mut command)
        .wait_within(TOOL_TIME_MAX)
        .success();
    output.lines().last().expect("no summary").to_owned()
}
