//! Idempotent and transactional writers, side by side in each partition.

use std::sync::Arc;

use fastrand::Rng;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};

use crate::crew::Crew;
use crate::history::{Change, History, NUMBER};
use crate::raw_writer::RawWriter;
use crate::support::{PATIENCE, rd, wait_for};
use crate::{EVENTS, PARTITIONS, STATE};

/// Enough that many a key is left alone for longer than its tombstone stays.
const KEYS_PER_WRITER: u32 = 400;
/// Each stock client has a writer of each kind, whose name ends in it.
pub const KINDS: [&str; 2] = ["transactional", "idempotent"];

pub fn transactional_id(name: &str) -> Option<&str> {
    name.ends_with(KINDS[0]).then_some(name)
}

/// `settings` are for librdkafka.
pub fn start(
    crew: &mut Crew,
    addresses: &str,
    settings: &[(&str, &str)],
    random: &mut Rng,
) -> Vec<Arc<History>> {
    let mut histories = Vec::new();
    let mut add = |name: String, partition, writer: Box<dyn Writer>| {
        histories.push(employ(crew, name, partition, writer, random.fork()));
    };
    for partition in 0..PARTITIONS {
        let name = format!("idempotent{partition}");
        add(name, partition, Box::new(RawWriter::new(addresses, None)));
        let name = format!("transactional{partition}");
        add(
            name.clone(),
            partition,
            Box::new(RawWriter::new(addresses, Some(&name))),
        );
    }
    for (partition, kind) in (0..).zip(KINDS) {
        let name = format!("librdkafka-{kind}");
        let writer = Librdkafka::new(addresses, settings, transactional_id(&name));
        add(name, partition, Box::new(writer));
    }
    histories
}

pub trait Writer: Send + 'static {
    /// Writes to both topics, and says whether the changes were committed.
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool;
}

pub fn employ(
    crew: &mut Crew,
    name: String,
    partition: i32,
    mut writer: Box<dyn Writer>,
    mut random: Rng,
) -> Arc<History> {
    let history = Arc::new(History {
        writer: name.clone(),
        partition,
        committed: Default::default(),
    });
    let record = history.clone();
    let mut numbers = 0..;
    crew.add_writer(&name, move || {
        let count = random.usize(1..=4);
        let invent = |number| Change {
            number,
            key: format!("{}-{}", record.writer, random.u32(..KEYS_PER_WRITER)),
            value: (random.u8(..3) > 0).then(|| format!("{number} ").repeat(random.usize(..20))),
        };
        let changes: Vec<Change> = numbers.by_ref().take(count).map(invent).collect();
        if writer.write(partition, &changes, &mut random) {
            record.committed.lock().extend(changes);
        }
    });
    history
}

/// One transaction in four is aborted.
pub fn commits(random: &mut Rng) -> bool {
    random.u8(..4) > 0
}

/// A stock client. A restart is no reason for any of its writes or transactions to fail.
struct Librdkafka {
    producer: rd::Producer,
    is_transactional: bool,
}

impl Librdkafka {
    fn new(addresses: &str, settings: &[(&str, &str)], id: Option<&str>) -> Librdkafka {
        let mut settings = settings.to_vec();
        settings.extend([
            ("enable.idempotence", "true"),
            ("compression.type", "lz4"),
            ("linger.ms", "0"),
        ]);
        if let Some(id) = id {
            settings.extend([
                ("transactional.id", id),
                ("transaction.timeout.ms", "600000"),
            ]);
        }
        let producer = rd::Producer::new(addresses, &settings);
        if id.is_some() {
            producer.0.init_transactions(PATIENCE).unwrap();
        }
        Librdkafka {
            producer,
            is_transactional: id.is_some(),
        }
    }
}

impl Writer for Librdkafka {
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool {
        let producer = &self.producer.0;
        if self.is_transactional {
            producer.begin_transaction().unwrap();
        }
        for topic in [EVENTS, STATE] {
            for change in changes {
                let number = change.number.to_string();
                let headers = OwnedHeaders::new().insert(Header {
                    key: NUMBER,
                    value: Some(&number),
                });
                let mut record = BaseRecord::<str, str>::to(topic)
                    .partition(partition)
                    .key(&change.key)
                    .headers(headers);
                record.payload = change.value.as_deref();
                producer.send(record).unwrap();
            }
        }
        // Or an abort would discard the records before they were sent.
        self.producer.flush();
        if !self.is_transactional {
            return true;
        }
        let commit = commits(random);
        retry(|| match commit {
            true => producer.commit_transaction(PATIENCE),
            false => producer.abort_transaction(PATIENCE),
        });
        commit
    }
}

fn retry(end: impl Fn() -> KafkaResult<()>) {
    wait_for("the end of a transaction", || match end() {
        Err(KafkaError::Transaction(error)) if error.is_retriable() => None,
        result => Some(result),
    })
    .unwrap();
}
