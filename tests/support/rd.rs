//! Blocking shorthands for the rdkafka crate, which bundles a current librdkafka.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::{PATIENCE, Record, wait_for};

const POLL: Duration = Duration::from_millis(50);

/// Client settings for `address`, with `settings` on top.
pub fn config(address: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", address)
        .set("reconnect.backoff.max.ms", "200");
    for (name, value) in settings {
        config.set(*name, *value);
    }
    config
}

/// Collects the offset or the error of each record sent.
#[derive(Default)]
pub struct Deliveries(Mutex<Vec<KafkaResult<i64>>>);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        let result = result
            .as_ref()
            .map(Message::offset)
            .map_err(|(error, _)| error.clone());
        self.0.lock().unwrap().push(result);
    }
}

/// A producer whose deliveries are checked. The field gives access to transactions.
pub struct Producer(pub BaseProducer<Deliveries>);

impl Producer {
    pub fn new(address: &str, settings: &[(&str, &str)]) -> Producer {
        Producer(
            config(address, settings)
                .create_with_context(Deliveries::default())
                .unwrap(),
        )
    }

    /// Queues a record, or a tombstone if `value` is `None`.
    pub fn send(&self, topic: &str, key: &str, value: Option<&str>) {
        let mut record = BaseRecord::<str, str>::to(topic).key(key);
        record.payload = value;
        self.0.send(record).unwrap();
    }

    /// Waits for all that is queued, and returns each outcome since the last flush.
    pub fn try_flush(&self) -> Vec<KafkaResult<i64>> {
        self.0.flush(PATIENCE).unwrap();
        std::mem::take(&mut self.0.context().0.lock().unwrap())
    }

    /// Asserts that all that is queued gets written, and returns the offsets.
    #[track_caller]
    pub fn flush(&self) -> Vec<i64> {
        self.try_flush()
            .into_iter()
            .collect::<KafkaResult<_>>()
            .unwrap()
    }
}

/// A member of `group` that starts at the earliest offset and commits only when told to.
pub fn subscribe(
    address: &str,
    group: &str,
    topic: &str,
    settings: &[(&str, &str)],
) -> BaseConsumer {
    let consumer = consumer(address, group, settings);
    consumer.subscribe(&[topic]).unwrap();
    consumer
}

fn consumer(address: &str, group: &str, settings: &[(&str, &str)]) -> BaseConsumer {
    let defaults = [
        ("group.id", group),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.commit", "false"),
        ("fetch.wait.max.ms", "50"),
    ];
    config(address, &[&defaults, settings].concat())
        .create()
        .unwrap()
}

/// Polls until `count` records have come. Any error fails the test.
#[track_caller]
pub fn take(consumer: &BaseConsumer, count: usize) -> Vec<Record> {
    let mut records = Vec::new();
    while records.len() < count {
        let what = format!("record {} of {count}", records.len() + 1);
        records.push(record(&wait_for(&what, || consumer.poll(POLL)).unwrap()));
    }
    records
}

/// Reads a partition from its start to its end, outside any group.
#[track_caller]
pub fn read_all(
    address: &str,
    topic: &str,
    partition: i32,
    settings: &[(&str, &str)],
) -> Vec<Record> {
    let settings = [&[("enable.partition.eof", "true")], settings].concat();
    let consumer = consumer(address, "never-joined", &settings);
    let mut assignment = TopicPartitionList::new();
    assignment
        .add_partition_offset(topic, partition, Offset::Beginning)
        .unwrap();
    consumer.assign(&assignment).unwrap();
    let mut records = Vec::new();
    loop {
        match wait_for("the end of the partition", || consumer.poll(POLL)) {
            Err(KafkaError::PartitionEOF(_)) => return records,
            message => records.push(record(&message.unwrap())),
        }
    }
}

pub fn record(message: &BorrowedMessage) -> Record {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Record {
        offset: message.offset(),
        timestamp: message.timestamp().to_millis().unwrap_or(-1),
        key: message.key().map(<[u8]>::to_vec),
        value: message.payload().map(<[u8]>::to_vec),
        headers: headers
            .map(|header| (header.key.to_owned(), header.value.map(<[u8]>::to_vec)))
            .collect(),
    }
}
