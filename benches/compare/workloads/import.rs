//! `lastword import` beside MirrorMaker 2, each copying one topic from Kafka into lastword.

use std::time::{Duration, Instant};
use std::{fs, iter};

use super::{Group, Workload};
use crate::broker::Recipe;
use crate::figures::{Row, megabytes_per_second};
use crate::frames::{self, Frame};
use crate::session::Session;
use crate::support::{Codec, Kafka, KafkaBroker, Process, kafka, wait_for_within, wait_until};

const TOPIC: &str = "moving";
const PARTITIONS: i32 = 4;
/// As the Java producer's batches of 16 KiB hold.
const BATCH_RECORDS: u64 = 16;
const VALUE_BYTES: u64 = 1000;
const TIME_MAX: Duration = Duration::from_secs(600);

const IMPORT: Row = Row::rate("`lastword import`, with its comparison", "MB/s");
const MIRROR: Row = Row::rate("MirrorMaker 2, from its first record", "MB/s");
const RATIO: Row = Row::rate("`lastword import`, over MirrorMaker 2", "times").at_least(2.0);
const CATCH_UP: Row = Row::cost("A catch-up with 1% more", "s");

pub const COPY: Workload = Workload {
    name: "import",
    about: "1 GB in 4 partitions from Kafka, by `lastword import` and by MirrorMaker 2",
    group: Group::Import,
    rows: &[IMPORT, MIRROR, RATIO, CATCH_UP],
    run,
};

fn run(session: &mut Session) {
    let source = Kafka::version(kafka::CURRENT).start_broker(&[]);
    let mut client = source.client();
    client.create_topic(TOPIC, PARTITIONS, &[]);
    wait_until("the topic", || {
        (0..PARTITIONS).all(|it| client.fetch(TOPIC, it, 0).error_code == 0)
    });
    let batch = frames::batch(BATCH_RECORDS, VALUE_BYTES as usize, Codec::None);
    let frame = Frame::produce(TOPIC, 0..PARTITIONS, &batch);
    let mut write = |requests| frames::write_all(&mut client, iter::repeat_n(&frame, requests));
    let requests = session.size(15_625, 100);
    write(requests);
    session.repeat(3, |session| {
        let records = source.client().end_offset(TOPIC, 0) * i64::from(PARTITIONS);
        let bytes = records as u64 * VALUE_BYTES;
        let mirrored = megabytes_per_second(bytes, mirror(session, &source, records));
        let directory = tempfile::tempdir_in(session.directory).unwrap();
        let timed = || {
            let mut import = session.lastword();
            import.args(["import", "--final", "--topics", TOPIC]);
            import.args(["--from", &source.address(), "--data-dir"]);
            import.arg(directory.path());
            let start = Instant::now();
            Process::spawn(&mut import).wait_within(TIME_MAX).success();
            start.elapsed()
        };
        let imported = megabytes_per_second(bytes, timed());
        write(requests / 100);
        let catch_up = timed();
        session.record(&CATCH_UP, catch_up.as_secs_f64());
        session.record(&IMPORT, imported);
        session.record(&MIRROR, mirrored);
        session.record(&RATIO, imported / mirrored);
    });
}

/// It gets a task for each partition and large batches, and its start is not counted.
fn mirror(session: &mut Session, source: &KafkaBroker, records: i64) -> Duration {
    let target = session.fresh_broker(Recipe::default());
    let mut client = target.client();
    client.create_topic(TOPIC, PARTITIONS, &[]);
    let properties = format!(
        "clusters = kafka, lastword
kafka.bootstrap.servers = {}
lastword.bootstrap.servers = {}
kafka->lastword.enabled = true
kafka->lastword.topics = {TOPIC}
replication.policy.class = org.apache.kafka.connect.mirror.IdentityReplicationPolicy
emit.heartbeats.enabled = false
offset-syncs.topic.replication.factor = 1
plugin.discovery = service_load
tasks.max = {PARTITIONS}
lastword.producer.batch.size = 524288
lastword.producer.linger.ms = 20
",
        source.address(),
        target.address()
    );
    let file = session.directory.join("mm2.properties");
    fs::write(&file, properties).unwrap();
    let mut tool = Kafka::version(kafka::WITH_CONNECT).tool("connect-mirror-maker");
    // The tests' flags would keep the optimising compiler off.
    let mut process = Process::spawn(tool.env_remove("KAFKA_JVM_PERFORMANCE_OPTS").arg(file));
    let mut wait_for_records = |count: i64| {
        wait_for_within(TIME_MAX, "MirrorMaker", || {
            assert!(process.is_running(), "{}", process.output());
            let copied: i64 = (0..PARTITIONS).map(|it| client.end_offset(TOPIC, it)).sum();
            (copied >= count).then(Instant::now)
        })
    };
    let start = wait_for_records(1);
    wait_for_records(records) - start
}
