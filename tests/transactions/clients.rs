//! One story, played by each transactional client.
//!
//! The client reads `in` as the group `copier`, and commits a copy to every partition of `out`
//! together with its offsets. It then aborts a delete. Last, a second producer takes its id in the
//! middle of a transaction, and commits a record of its own.

use std::process::Command;

use rdkafka::consumer::Consumer;
use rdkafka::producer::{BaseRecord, Producer as _};

use crate::support::{Broker, Kafka, PATIENCE, kafka, rd, run, toolchain};
use crate::{jvm_turn, read_committed};

const EXPECTED: [&str; 3] = ["a=1", "b=2", "successor=3"];

/// `version` is that of the transaction protocol which the client must choose.
fn play(version: i16, client: impl FnOnce(&str)) {
    let broker = Broker::start();
    let mut admin = broker.client();
    admin.create_topic("in", 1, &[]);
    admin.create_topic("out", 3, &[("cleanup.policy", "compact")]);
    admin.put("in", "a", "1");
    admin.put("in", "b", "2");

    client(&broker.address());

    assert_eq!(admin.committed("copier", "in", 0), Some(2));
    for partition in 0..3 {
        assert_eq!(
            read_committed(&broker.address(), "out", partition),
            EXPECTED
        );
        let batches = admin.read_batches("out", partition);
        let commit = batches.iter().find(|batch| batch.commits().is_some());
        let epochs_raised = commit.unwrap().producer_epoch - batches[0].producer_epoch;
        assert_eq!(epochs_raised, version - 1);
        let markers = batches
            .iter()
            .filter_map(|batch| batch.commits())
            .collect::<Vec<_>>();
        assert_eq!(markers, [true, false, false, true]);
    }
}

/// The program ends by printing what its own `read_committed` consumer sees of partition 0.
fn play_program(version: i16, mut program: Command) {
    play(version, |address| {
        let output = run(program.arg(address)).success();
        assert_eq!(output.lines().collect::<Vec<_>>(), EXPECTED);
    });
}

#[test]
fn librdkafka() {
    let start = |address: &str| {
        let producer = rd::Producer::new(address, &[("transactional.id", "copier-1")]);
        producer.0.init_transactions(PATIENCE).unwrap();
        producer.0.begin_transaction().unwrap();
        producer
    };
    let write = |producer: &rd::Producer, key: &[u8], value: Option<&[u8]>| {
        for partition in 0..3 {
            let mut record = BaseRecord::<[u8], [u8]>::to("out")
                .partition(partition)
                .key(key);
            record.payload = value;
            producer.0.send(record).unwrap();
        }
        producer.flush();
    };
    play(1, |address| {
        let (consumer, producer) = (rd::subscribe(address, "copier", "in", &[]), start(address));
        for record in rd::take(&consumer, 2) {
            write(&producer, &record.key.unwrap(), record.value.as_deref());
        }
        let (position, group) = (
            consumer.position().unwrap(),
            consumer.group_metadata().unwrap(),
        );
        producer
            .0
            .send_offsets_to_transaction(&position, &group, PATIENCE)
            .unwrap();
        producer.0.commit_transaction(PATIENCE).unwrap();

        producer.0.begin_transaction().unwrap();
        write(&producer, b"a", None);
        producer.0.abort_transaction(PATIENCE).unwrap();

        producer.0.begin_transaction().unwrap();
        write(&producer, b"zombie", Some(b"0"));
        let successor = start(address);
        let refusal = producer.0.commit_transaction(PATIENCE).unwrap_err();
        assert!(refusal.to_string().contains("fenced"), "{refusal}");
        write(&successor, b"successor", Some(b"3"));
        successor.0.commit_transaction(PATIENCE).unwrap();
    });
}

#[test]
#[ignore = "needs Java"]
fn java() {
    let _turn = jvm_turn();
    for (release, version) in [(kafka::CURRENT, 2), (kafka::OLD, 1)] {
        play_program(
            version,
            Kafka::version(release).java("tests/transactions/Copier.java"),
        );
    }
}

#[test]
#[ignore = "needs Go"]
fn franz_go() {
    play_program(2, toolchain::go("tests/transactions/go"));
}
