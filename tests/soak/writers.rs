//! An idempotent and a transactional writer for each partition.

use std::sync::Arc;

use fastrand::Rng;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};

use crate::crew::Crew;
use crate::history::{Change, History, NUMBER};
use crate::support::{BatchBuilder, Broker, Client, Codec, PATIENCE, rd, wait_for};
use crate::{EVENTS, PARTITIONS, STATE};

/// Enough that many a key is left alone for longer than its tombstone stays.
const KEYS_PER_WRITER: u32 = 400;

pub fn start(crew: &mut Crew, broker: &Broker, random: &mut Rng) -> Vec<Arc<History>> {
    let mut histories = Vec::new();
    for partition in 0..PARTITIONS {
        let idempotent = Idempotent::new(broker);
        histories.push(employ(
            crew,
            format!("idempotent{partition}"),
            partition,
            idempotent,
            random.fork(),
        ));
        let name = format!("transactional{partition}");
        let transactional = Transactional::new(broker, &name);
        histories.push(employ(crew, name, partition, transactional, random.fork()));
    }
    histories
}

trait Writer: Send + 'static {
    /// Writes to both topics, and says whether the changes were committed.
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool;
}

fn employ(
    crew: &mut Crew,
    name: String,
    partition: i32,
    mut writer: impl Writer,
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

/// Speaks the protocol itself, so that it is back the moment the broker is.
struct Idempotent {
    address: String,
    client: Client,
    producer: (i64, i16),
    sequence: i32,
}

impl Idempotent {
    fn new(broker: &Broker) -> Idempotent {
        let mut client = broker.client();
        Idempotent {
            address: broker.address(),
            producer: client.init_producer(),
            client,
            sequence: 0,
        }
    }
}

impl Writer for Idempotent {
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool {
        let mut batch = BatchBuilder::new()
            .codec(random.choice(Codec::ALL).unwrap())
            .producer(self.producer.0, self.producer.1, self.sequence);
        for change in changes {
            batch = batch
                .record(
                    Some(change.key.as_bytes()),
                    change.value.as_deref().map(str::as_bytes),
                )
                .header(NUMBER, Some(change.number.to_string().as_bytes()));
        }
        for topic in [EVENTS, STATE] {
            let result = wait_for("an acknowledgement", || {
                let answer = self.client.try_produce(topic, partition, batch.build());
                if answer.is_err() {
                    self.client = Client::try_connect(&self.address).ok()?;
                }
                answer.ok()
            });
            assert_eq!(result.error_code, 0, "{result:?}");
        }
        self.sequence += changes.len() as i32;
        true
    }
}

/// librdkafka, aborting one transaction in four. A restart is no reason for any other to fail.
struct Transactional(rd::Producer);

impl Transactional {
    fn new(broker: &Broker, id: &str) -> Transactional {
        let settings = [
            ("transactional.id", id),
            ("transaction.timeout.ms", "600000"),
            ("compression.type", "lz4"),
            ("linger.ms", "0"),
        ];
        let producer = rd::Producer::new(&broker.address(), &settings);
        producer.0.init_transactions(PATIENCE).unwrap();
        Transactional(producer)
    }
}

impl Writer for Transactional {
    fn write(&mut self, partition: i32, changes: &[Change], random: &mut Rng) -> bool {
        let producer = &self.0.0;
        producer.begin_transaction().unwrap();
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
        self.0.flush();
        let commit = random.u8(..4) > 0;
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
