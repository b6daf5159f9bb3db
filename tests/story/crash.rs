//! `kill -9` under load: all that was acknowledged is there afterwards, once.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::{CreateTopicsRequest, MetadataRequest};

use crate::support::{BatchBuilder, Broker, Client, Codec, topic_name, wait_until};

const TOPIC: &str = "load";
const KILLS: usize = 3;
const STEPS_BEFORE_A_KILL: usize = 20;
const RECORDS_PER_BATCH: usize = 5;

/// A client that does one numbered thing after another, until the broker dies under it.
trait Load: Sync {
    /// Does step `number`, which the broker may already have done without getting to say so.
    fn step(&self, client: &mut Client, number: usize) -> io::Result<()>;

    /// Checks a restarted broker, which had acknowledged the steps below `acknowledged`.
    fn check(&self, client: &mut Client, acknowledged: usize);
}

/// An idempotent producer with a partition to itself.
struct Writer {
    partition: i32,
    producer: (i64, i16),
    codec: Codec,
}

impl Writer {
    fn batch(&self, number: usize) -> Bytes {
        let first = number * RECORDS_PER_BATCH;
        let (id, epoch) = self.producer;
        let batch = BatchBuilder::new()
            .codec(self.codec)
            .producer(id, epoch, first as i32);
        (first..first + RECORDS_PER_BATCH)
            .fold(batch, |batch, record| {
                batch.put("record", record.to_string())
            })
            .build()
    }

    /// The number of batches stored, having checked that the records count up from 0.
    fn stored(&self, client: &mut Client) -> usize {
        let records = client.read_all(TOPIC, self.partition);
        for (index, record) in records.iter().enumerate() {
            assert_eq!(
                (record.offset, record.to_string()),
                (index as i64, format!("record={index}"))
            );
        }
        assert_eq!(records.len() % RECORDS_PER_BATCH, 0);
        records.len() / RECORDS_PER_BATCH
    }
}

impl Load for Writer {
    fn step(&self, client: &mut Client, number: usize) -> io::Result<()> {
        let result = client.try_produce(TOPIC, self.partition, self.batch(number))?;
        assert_eq!(
            (result.error_code, result.base_offset),
            (0, (number * RECORDS_PER_BATCH) as i64)
        );
        Ok(())
    }

    fn check(&self, client: &mut Client, acknowledged: usize) {
        assert!(self.stored(client) >= acknowledged);
        // Resend one batch that is surely there, and the one whose fate the producer cannot know.
        self.step(client, acknowledged - 1).unwrap();
        self.step(client, acknowledged).unwrap();
        assert_eq!(self.stored(client), acknowledged + 1);
    }
}

struct Committer;

impl Load for Committer {
    fn step(&self, client: &mut Client, number: usize) -> io::Result<()> {
        assert_eq!(client.try_commit("group", TOPIC, 0, number as i64)?, 0);
        Ok(())
    }

    fn check(&self, client: &mut Client, acknowledged: usize) {
        let committed = client.committed("group", TOPIC, 0).unwrap() as usize;
        assert!(
            (acknowledged - 1..=acknowledged).contains(&committed),
            "{committed} of {acknowledged}"
        );
    }
}

struct TopicCreator;

impl Load for TopicCreator {
    fn step(&self, client: &mut Client, number: usize) -> io::Result<()> {
        const ALREADY_EXISTS: i16 = 36;
        let topic = CreatableTopic::default()
            .with_name(topic_name(&format!("topic-{number}")))
            .with_num_partitions(2)
            .with_replication_factor(1);
        let response =
            client.try_call(7, &CreateTopicsRequest::default().with_topics(vec![topic]))?;
        assert!(
            matches!(response.topics[0].error_code, 0 | ALREADY_EXISTS),
            "{response:?}"
        );
        Ok(())
    }

    fn check(&self, client: &mut Client, acknowledged: usize) {
        let topics = client
            .call(12, &MetadataRequest::default().with_topics(None))
            .topics;
        for number in 0..acknowledged {
            let name = Some(topic_name(&format!("topic-{number}")));
            let topic = topics.iter().find(|topic| topic.name == name);
            assert_eq!(
                topic.map(|topic| topic.partitions.len()),
                Some(2),
                "{name:?}"
            );
        }
    }
}

#[test]
fn what_was_acknowledged_survives_and_a_resent_batch_is_stored_once() {
    let mut broker = Broker::start();
    let mut client = broker.client();
    client.create_topic(TOPIC, Codec::ALL.len() as i32, &[]);
    let mut loads: Vec<Box<dyn Load>> = vec![Box::new(Committer), Box::new(TopicCreator)];
    let mut producer_ids = Vec::new();
    for (partition, codec) in (0..).zip(Codec::ALL) {
        let producer = client.init_producer();
        producer_ids.push(producer.0);
        loads.push(Box::new(Writer {
            partition,
            producer,
            codec,
        }));
    }
    let acknowledged: Vec<AtomicUsize> = loads.iter().map(|_| AtomicUsize::new(0)).collect();

    for _ in 0..KILLS {
        broker = kill_under_load(broker, &loads, &acknowledged);
        broker.restart();
        let mut client = broker.client();
        for (load, count) in loads.iter().zip(&acknowledged) {
            load.check(&mut client, count.load(Relaxed));
        }
        let (id, _) = client.init_producer();
        assert!(
            !producer_ids.contains(&id),
            "producer id {id} was issued twice"
        );
        producer_ids.push(id);
    }
}

/// The scope owns the broker, so that a failure in it kills the broker and so ends the threads.
fn kill_under_load(
    broker: Broker,
    loads: &[Box<dyn Load>],
    acknowledged: &[AtomicUsize],
) -> Broker {
    thread::scope(|scope| {
        let mut broker = broker;
        let mut threads = Vec::new();
        for (load, count) in loads.iter().zip(acknowledged) {
            let mut client = broker.client();
            let goal = count.load(Relaxed) + STEPS_BEFORE_A_KILL;
            let thread = scope.spawn(move || {
                while load.step(&mut client, count.load(Relaxed)).is_ok() {
                    count.fetch_add(1, Relaxed);
                }
            });
            threads.push((thread, count, goal));
        }
        for (thread, count, goal) in &threads {
            wait_until("the load to build up", || {
                assert!(!thread.is_finished(), "a client failed before the kill");
                count.load(Relaxed) >= *goal
            });
        }
        broker.kill();
        broker
    })
}
