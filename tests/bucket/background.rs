//! Takeovers under `bucket.acks=background`, which lose what the bucket lacks.

use kafka_protocol::ResponseError::{OutOfOrderSequenceNumber, ProducerFenced};
use kafka_protocol::messages::OffsetForLeaderEpochRequest;
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};

use crate::session::{Session, TOPIC};
use crate::site::Site;
use crate::support::s3_proxy::Fault;
use crate::support::{BatchBuilder, Broker, topic_name, wait_until};
use crate::tools::{ANN, assert_mentions};

fn start(site: &Site) -> Broker {
    let broker = site.background().start();
    broker.client().create_topic(TOPIC, 1, &[]);
    broker
}

/// Replaces the broker, and loses what `work` has written.
fn lose<T>(site: &Site, broker: &mut Broker, work: impl FnOnce(&Broker) -> T) -> T {
    broker.wait_for_bucket();
    site.proxy.set(Fault::Outage);
    let outcome = work(broker);
    broker.kill();
    site.proxy.restore_for_new_connections();
    broker.replace();
    outcome
}

#[test]
#[ignore = "needs MinIO"]
fn everything_returns_to_one_moment_and_consumers_are_told_where_the_log_ended() {
    let site = Site::new();
    let mut broker = start(&site);
    broker.client().put(TOPIC, "kept", "v");
    broker.client().commit("g", TOPIC, 0, 1);
    lose(&site, &mut broker, |broker| {
        broker.client().put(TOPIC, "lost", "v");
        broker.client().commit("g", TOPIC, 0, 2);
        broker.client().create_topic("lost", 1, &[]);
    });
    let mut client = broker.client();
    assert_eq!(client.committed("g", TOPIC, 0), Some(1));
    assert_ne!(client.fetch("lost", 0, 0).error_code, 0);
    assert_eq!(client.put(TOPIC, "new", "v"), 1);
    let batches = broker.client().read_batches(TOPIC, 0);
    let [old, new] = [0, 1].map(|it| batches[it].leader_epoch);
    assert!(new > old);

    // The epochs are themselves in the bucket.
    lose(&site, &mut broker, |_| ());
    for (epoch, end_offset) in [(old, 1), (new, 2)] {
        let partition = OffsetForLeaderPartition::default().with_leader_epoch(epoch);
        let topic = OffsetForLeaderTopic::default()
            .with_topic(topic_name(TOPIC))
            .with_partitions(vec![partition]);
        let request = OffsetForLeaderEpochRequest::default().with_topics(vec![topic]);
        let response = broker.client().call(4, &request);
        let end = &response.topics[0].partitions[0];
        assert_eq!((end.leader_epoch, end.end_offset), (epoch, end_offset));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn producer_ids_are_not_issued_again_and_one_gap_is_forgiven() {
    let site = Site::new();
    let mut broker = start(&site);
    let send = |broker: &Broker, (id, epoch), sequence: i32| {
        let batch = BatchBuilder::new().producer(id, epoch, sequence);
        let batch = batch.put(sequence.to_string(), "v").build();
        let answer = broker.client().try_produce(TOPIC, 0, batch);
        answer.unwrap().error_code
    };
    let known = broker.client().init_producer();
    assert_eq!(send(&broker, known, 0), 0);
    let lost = lose(&site, &mut broker, |broker| {
        assert_eq!(send(broker, known, 1), 0);
        // More than a block of ids, so that the lost writes include a reservation.
        let mut client = broker.client();
        (0..1100).map(|_| client.init_producer().0).max().unwrap()
    });
    assert!(broker.client().init_producer().0 > lost);
    assert_eq!(
        [2, 3, 5].map(|it| send(&broker, known, it)),
        [0, 0, OutOfOrderSequenceNumber.code()]
    );
    assert_eq!(broker.contents(TOPIC), ["0=v", "2=v", "3=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_transaction_cannot_commit_without_its_lost_records() {
    let site = Site::new();
    let mut broker = start(&site);
    let [mut open, mut idle] = ["open", "idle"].map(|id| Session::start(&broker, id));
    open.write(0, "half", Some("v"));
    lose(&site, &mut broker, |_| {
        open.write(0, "lost-half", Some("v"));
        idle.write(0, "lost-whole", Some("v"));
    });
    for session in [&mut open, &mut idle] {
        session.client = broker.client();
        assert_eq!(session.end(true), ProducerFenced.code());
    }
    let mut next = Session::start(&broker, "open");
    next.write(0, "whole", Some("v"));
    assert_eq!(next.end(true), 0);
    wait_until("the markers", || {
        broker.client().fetch(TOPIC, 0, 0).last_stable_offset == 4
    });
    assert_eq!(broker.committed_contents(TOPIC), ["whole=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_clean_stop_loses_nothing_or_says_that_it_would() {
    let site = Site::new();
    let builder = site.background().set("bucket.journal.interval.ms", 10_000);
    let mut broker = builder.start();
    broker.client().create_topic(TOPIC, 1, &[]);
    broker.client().put(TOPIC, "first", "v");
    site.proxy.set(Fault::Outage);
    broker.client().put(TOPIC, "second", "v");
    assert_eq!(broker.stop().code(), Some(1));
    assert_mentions(
        broker.log(),
        &["only this data directory has the last writes"],
    );

    site.proxy.set(Fault::None);
    broker.restart();
    let mut open = Session::start(&broker, "open");
    open.write(0, "third", Some("v"));
    assert!(broker.stop().success());
    broker.replace();
    open.client = broker.client();
    assert_eq!(open.end(true), 0);
    assert_eq!(broker.contents(TOPIC), ["first=v", "second=v", "third=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_fenced_broker_completes_no_erasure_and_its_writes_reach_no_successor() {
    let site = Site::new();
    let mut old = start(&site);
    old.client().put(TOPIC, "ann", ANN);
    old.wait_for_bucket();
    site.proxy.set(Fault::Outage);
    let mut new = site.successor();
    old.client().put(TOPIC, "stale", "v");
    old.cli(&["forget", "--text", ANN, "--yes"]).exits(1);
    new.client().put(TOPIC, "new", "v");
    site.proxy.set(Fault::None);
    assert_mentions(
        old.process().wait().exits(1),
        &["has taken the bucket over"],
    );
    new.replace();
    assert_eq!(new.contents(TOPIC), [&format!("ann={ANN}"), "new=v"]);
}
