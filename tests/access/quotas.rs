//! A client over its quota is told so, and made to wait. No test here minds a slow machine.

use std::time::{Duration, Instant};

use kafka_protocol::messages::{ApiVersionsRequest, FetchResponse, ProduceRequest};

use crate::guarded::Guarded;
use crate::support::{BatchBuilder, Broker, Client, rd, wait_until};

const ALL: &[&str] = &["Allow All Topic *"];

fn write(bytes: usize) -> ProduceRequest {
    Client::produce_request(
        "t",
        0,
        BatchBuilder::new().put("k", "v".repeat(bytes)).build(),
    )
}

fn limited(quota: &str, limit: f64) -> Guarded {
    let guarded = Guarded::start(&[("al", ALL), ("bo", ALL)]);
    let mut admin = guarded.broker.client();
    admin.create_topic("t", 1, &[]);
    admin.set_quota(("user", "al"), quota, limit);
    guarded
}

fn bytes_in(response: &FetchResponse) -> usize {
    let records = &response.responses[0].partitions[0].records;
    records.as_ref().unwrap().len()
}

#[test]
fn a_producer_that_ignores_its_throttle_time_is_muted_and_not_taken_for_stalled() {
    let mut guarded = limited("producer_byte_rate", 100_000.0);
    for limit in ["connections.max.stall.ms", "connections.max.idle.ms"] {
        guarded.broker.set(limit, 1500);
    }
    guarded.broker.restart();
    let (mut al, began) = (guarded.client("al"), Instant::now());
    // The second is half read when the mute begins.
    let requests = [write(400_000), write(20_000)];
    for request in &requests {
        al.send(9, request).unwrap();
    }
    let (_, first) = al.receive::<ProduceRequest>(9).unwrap();
    assert_eq!(first.responses[0].partition_responses[0].error_code, 0);
    assert!((3000..3010).contains(&first.throttle_time_ms), "{first:?}");
    assert_eq!(
        guarded
            .client("bo")
            .call(9, &write(400_000))
            .throttle_time_ms,
        0
    );

    let (_, second) = al.receive::<ProduceRequest>(9).unwrap();
    assert_eq!(second.responses[0].partition_responses[0].error_code, 0);
    assert!(began.elapsed() >= Duration::from_secs(3));
}

#[test]
fn a_muted_producer_that_wants_no_acks_and_leaves_loses_nothing() {
    let guarded = limited("producer_byte_rate", 10_000.0);
    let mut al = guarded.client("al");
    for bytes in [15_000, 10, 10] {
        al.send(9, &write(bytes).with_acks(0)).unwrap();
    }
    drop(al);
    let mut admin = guarded.broker.client();
    wait_until("all three", || admin.end_offset("t", 0) == 3);
}

#[test]
fn a_mute_ends_with_its_client_or_with_the_broker() {
    let mut broker = Broker::with(&["max.connections=1"]);
    let muted = |broker: &Broker| {
        let mut client = Client::connect(&broker.address());
        client.try_call(0, &ApiVersionsRequest::default()).ok()?;
        Some(client)
    };
    let mut first = muted(&broker).unwrap();
    first.create_topic("t", 1, &[]);
    first.set_quota(("client-id", "lastword-test"), "producer_byte_rate", 1.0);
    assert!(first.call(9, &write(100_000)).throttle_time_ms > 86_400_000);
    drop(first);
    let mut second = crate::support::wait_for("the one seat", || muted(&broker));
    assert!(second.call(9, &write(1)).throttle_time_ms > 86_400_000);
    assert!(broker.stop().success());
}

#[test]
fn a_mute_ends_when_a_quota_changes_and_an_endless_one_counts_as_idleness() {
    let mut guarded = limited("producer_byte_rate", 1.0);
    let mut al = guarded.client("al");
    assert!(al.call(9, &write(100_000)).throttle_time_ms > 86_400_000);
    (guarded.broker.client()).set_quota(("user", "al"), "producer_byte_rate", 1e9);
    assert_eq!(al.call(9, &write(1)).throttle_time_ms, 0);

    (guarded.broker.client()).set_quota(("user", "al"), "producer_byte_rate", 1.0);
    guarded.broker.set("connections.max.idle.ms", 3000);
    guarded.broker.restart();
    let mut al = guarded.client("al");
    assert!(al.call(9, &write(100_000)).throttle_time_ms > 86_400_000);
    let closed = al.try_call(9, &write(1)).unwrap_err();
    assert_ne!(closed.kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn a_consumer_gets_a_windows_worth_and_no_more_by_connecting_again() {
    let guarded = limited("consumer_byte_rate", 100.0);
    let mut admin = guarded.broker.client();
    (0..3).for_each(|_| drop(admin.call(9, &write(100_000))));
    let fetch = Client::fetch_request("t", 0, 0);
    let first = guarded.client("al").call(12, &fetch);
    assert!((100_000..200_000).contains(&bytes_in(&first)));
    assert!(first.throttle_time_ms > 990_000);
    let again = guarded.client("al").call(12, &fetch);
    assert_eq!((bytes_in(&again), again.throttle_time_ms > 0), (0, true));
    let other = guarded.client("bo").call(12, &fetch);
    assert_eq!((bytes_in(&other) / 100_000, other.throttle_time_ms), (3, 0));
}

#[test]
fn busy_requests_are_throttled_from_the_moment_a_quota_is_set() {
    let broker = Broker::start();
    let mut client = broker.client();
    let throttle_ms = |client: &mut Client| {
        client
            .call(1, &ApiVersionsRequest::default())
            .throttle_time_ms
    };
    assert!((0..100).all(|_| throttle_ms(&mut client) == 0));
    client.set_quota(("user", "ANONYMOUS"), "request_percentage", 0.001);
    let longest = (0..3).map(|_| throttle_ms(&mut client)).max().unwrap();
    assert!((1..=1000).contains(&longest), "{longest}");
}

#[test]
fn librdkafka_delivers_everything_no_faster_than_its_quota() {
    let broker = Broker::start();
    let mut admin = broker.client();
    admin.create_topic("t", 1, &[]);
    admin.set_quota(("client-id", "slow"), "producer_byte_rate", 200_000.0);
    admin.set_quota(("client-id", "slow"), "consumer_byte_rate", 200_000.0);
    let settings = [("client.id", "slow"), ("batch.size", "20000")];
    let (producer, value) = (
        rd::Producer::new(&broker.address(), &settings),
        "v".repeat(10_000),
    );
    // Four seconds' worth, of which one is the burst and less than one the last request.
    let (at_least, began) = (Duration::from_secs(2), Instant::now());
    (0..80).for_each(|_| producer.send("t", "k", Some(&value)));
    assert_eq!(producer.flush(), Vec::from_iter(0..80));
    let written = Instant::now();
    assert_eq!(
        rd::read_all(&broker.address(), "t", 0, &settings[..1]).len(),
        80
    );
    assert!(written - began >= at_least && written.elapsed() >= at_least);
}
