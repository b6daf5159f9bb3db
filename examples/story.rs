//! The life of a tombstone, in a second: `cargo run --example story`.
//!
//! It needs no Java and no Docker. The broker runs inside this process with Kafka's default
//! settings, and its clock is moved forward instead of waited for.

use std::error::Error;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

const TOPIC: &str = "users-demo";
/// The default of `delete.retention.ms`.
const A_DAY: Duration = Duration::from_secs(24 * 3600);
const PATIENCE: Duration = Duration::from_secs(30);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let broker = lastword::Broker::builder()
        .topic(TOPIC, &[("cleanup.policy", "compact")])
        .start()?;
    let mut client = ClientConfig::new();
    client.set("bootstrap.servers", broker.bootstrap_servers());

    // Only a null value is a tombstone. The text "null" and the empty value are data.
    write(
        &client,
        &[
            ("user1", Some("Alice")),
            ("user2", Some("Bob")),
            ("user1", None),
        ],
    )?;
    println!("Just written:");
    show(&client, &["user1 Alice", "user2 Bob", "user1 null"])?;

    broker.advance_clock(A_DAY)?;
    println!(
        "A day later, with no further write, Alice is gone. Her tombstone stays for consumers:"
    );
    show(&client, &["user2 Bob", "user1 null"])?;

    broker.advance_clock(A_DAY + A_DAY / 10)?;
    println!("Another day on, the tombstone is gone too:");
    show(&client, &["user2 Bob"])?;

    Ok(broker.shutdown()?)
}

fn write(client: &ClientConfig, records: &[(&str, Option<&str>)]) -> Result<()> {
    let producer: BaseProducer = client.create()?;
    for &(key, value) in records {
        let mut record = BaseRecord::<str, str>::to(TOPIC).key(key);
        record.payload = value;
        producer.send(record).map_err(|(error, _)| error)?;
    }
    Ok(producer.flush(PATIENCE)?)
}

/// Prints the topic from its beginning, and fails unless it holds what is expected.
fn show(client: &ClientConfig, expected: &[&str]) -> Result<()> {
    let records = read(client)?;
    for record in &records {
        println!("    {record}");
    }
    if records != expected {
        return Err(format!("expected {expected:?}").into());
    }
    Ok(())
}

fn read(client: &ClientConfig) -> Result<Vec<String>> {
    let consumer: BaseConsumer = client
        .clone()
        .set("group.id", "story")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.wait.max.ms", "10")
        .create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(TOPIC, 0, Offset::Beginning)?;
    consumer.assign(&partitions)?;

    let text =
        |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"null")).into_owned();
    let mut records = Vec::new();
    loop {
        match consumer.poll(PATIENCE).ok_or("the broker did not answer")? {
            Ok(message) => records.push(format!(
                "{} {}",
                text(message.key()),
                text(message.payload())
            )),
            Err(KafkaError::PartitionEOF(_)) => return Ok(records),
            Err(error) => return Err(error.into()),
        }
    }
}

#[test]
fn the_story_has_its_three_stages() -> Result<()> {
    main()
}
