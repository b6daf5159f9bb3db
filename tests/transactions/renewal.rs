//! Version 2 of the transaction protocol (KIP-890) on the wire, against the real binary.

use kafka_protocol::ResponseError::*;

use crate::protocol::{error, stable_offset};
use crate::read_committed;
use crate::session::{Session, TOPIC, broker_with_topic};
use crate::support::{BatchBuilder, Client};

#[test]
fn a_replayed_end_spares_the_next_transaction() {
    for commit in [true, false] {
        let broker = broker_with_topic();
        let mut session = Session::start(&broker, "app").renewing();
        let delayed = session.end_request(commit);
        assert_eq!(
            [session.produce(0, "first", Some("v")), session.end(commit)],
            [0; 2]
        );

        assert_eq!(session.produce(0, "second", Some("v")), 0);
        let replayed = broker.client().call(5, &delayed);
        assert_eq!(error(replayed.error_code), Some(ProducerFenced));
        assert_eq!(
            [session.produce(0, "third", Some("v")), session.end(!commit)],
            [0; 2]
        );
        let expected = match commit {
            true => &["first=v"][..],
            false => &["second=v", "third=v"],
        };
        assert_eq!(read_committed(&broker.address(), TOPIC, 0), expected);
    }
}

#[test]
fn what_was_added_by_being_written_is_committed_after_kill_9() {
    let mut broker = broker_with_topic();
    let mut session = Session::start(&broker, "app").renewing();
    assert_eq!(
        [session.produce(1, "k", Some("v")), session.commit_offset(5)],
        [0; 2]
    );
    broker.restart();
    session.client = broker.client();
    assert_eq!(stable_offset(&broker), Err(UnstableOffsetCommit));
    assert_eq!((session.end(true), session.epoch), (0, 1));
    assert_eq!(read_committed(&broker.address(), TOPIC, 1), ["k=v"]);
    assert_eq!(stable_offset(&broker), Ok(5));
}

/// As when the broker is upgraded under a running client.
#[test]
fn a_transaction_may_begin_in_one_version_and_end_in_the_other() {
    let broker = broker_with_topic();
    let mut session = Session::start(&broker, "app");
    session.write(0, "a", Some("v"));
    let mut session = session.renewing();
    assert_eq!(
        [session.produce(0, "b", Some("v")), session.end(true)],
        [0; 2]
    );
    assert_eq!(session.produce(0, "c", Some("v")), 0);
    session.version = 4;
    assert_eq!((session.end(true), session.epoch), (0, 1));
    let all = read_committed(&broker.address(), TOPIC, 0);
    assert_eq!(all, ["a=v", "b=v", "c=v"]);
}

#[test]
fn a_batch_whose_partition_cannot_be_added_is_not_stored() {
    let mut broker = broker_with_topic();
    broker.set("max.transaction.partitions", 1);
    broker.restart();
    let mut session = Session::start(&broker, "app").renewing();
    assert_eq!(session.produce(0, "k", None), 0);
    assert_eq!(error(session.produce(1, "k", None)), Some(PolicyViolation));
    assert_eq!(session.client.end_offset(TOPIC, 1), 0);
}

#[test]
fn one_request_adds_all_its_partitions_and_only_for_one_producer() {
    let broker = broker_with_topic();
    let mut session = Session::start(&broker, "app").renewing();
    let mut send = |epochs: [i16; 3]| {
        let [mut request, second, third] = [0, 1, 2].map(|index| {
            let batch = BatchBuilder::new().producer(session.producer_id, epochs[index], 0);
            let batch = batch.transactional().put("k", "v").build();
            Client::produce_request(TOPIC, index as i32, batch)
        });
        request
            .topic_data
            .extend([second.topic_data, third.topic_data].concat());
        request.transactional_id = Some(session.id.clone());
        let topics = session.client.call(12, &request).responses;
        Vec::from_iter(
            topics
                .iter()
                .map(|it| error(it.partition_responses[0].error_code)),
        )
    };
    assert_eq!(send([0, 0, 1]), [Some(InvalidProducerIdMapping); 3]);
    assert_eq!(send([0, 0, 0]), [None; 3]);
    assert_eq!(session.end(true), 0);
    for partition in 0..3 {
        assert_eq!(read_committed(&broker.address(), TOPIC, partition), ["k=v"]);
    }
}
