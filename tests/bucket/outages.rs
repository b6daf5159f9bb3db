//! A bucket that is down, throttles or loses its answers.

use std::collections::HashMap;

use kafka_protocol::ResponseError::{NotEnoughReplicas, NotEnoughReplicasAfterAppend};

use crate::session::{Session, TOPIC};
use crate::site::{Site, URL, try_put};
use crate::support::s3_proxy::Fault;
use crate::support::{BatchBuilder, rd, wait_until};
use crate::tools::{assert_mentions, table};

#[test]
#[ignore = "needs MinIO"]
fn under_wait_writes_are_refused_and_reads_go_on() {
    let site = Site::new();
    let mut broker = site.broker().start();
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    client.put("t", "before", "v");
    client.commit("g", "t", 0, 1);
    site.proxy.set(Fault::Error(500, "InternalError"));
    assert_eq!(
        ["under-way", "refused"].map(|key| try_put(&mut client, "t", key, "v")),
        [NotEnoughReplicasAfterAppend, NotEnoughReplicas].map(|it| it.code())
    );
    assert_ne!(client.try_commit("g", "t", 0, 2).unwrap(), 0);
    assert_eq!(broker.contents("t"), ["before=v"]);
    assert_eq!(client.end_offset("t", 0), 1);
    assert_eq!(client.committed("g", "t", 0), Some(1));

    assert_mentions(
        broker.cli(&["health"]).exits(1),
        &[URL, "writes are refused", "InternalError"],
    );
    broker.cli(&["health", "--ready"]).exits(0);
    for name in [
        "outage_seconds",
        "lag_seconds",
        "buffered_bytes",
        "failed_requests_total",
    ] {
        let value = broker.metric(&format!("lastword_bucket_{name}"));
        assert!(value > Some(0.0), "{name}");
    }

    site.proxy.set(Fault::None);
    broker.wait_for_bucket();
    assert_eq!(broker.metric("lastword_bucket_outage_seconds"), Some(0.0));
    client.put("t", "after", "v");
    wait_until("the broker to be healthy", || broker.is_healthy());
    broker.replace();
    assert_eq!(broker.contents("t"), ["before=v", "under-way=v", "after=v"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_producer_rides_out_a_bucket_that_does_not_answer() {
    let site = Site::new();
    let mut broker = site.broker().start();
    broker.client().create_topic("t", 1, &[]);
    let producer = rd::Producer::new(&broker.address(), &[("enable.idempotence", "true")]);
    producer.send("t", "before", Some("v"));
    producer.flush();
    site.proxy.set(Fault::BlackHole);
    producer.send("t", "under-way", Some("v"));
    broker.wait_for_outage();
    producer.send("t", "during", Some("v"));
    site.proxy.set(Fault::None);
    assert_eq!(producer.flush(), [1, 2]);
    broker.replace();
    assert_eq!(
        broker.contents("t"),
        ["before=v", "under-way=v", "during=v"]
    );
}

#[test]
#[ignore = "needs MinIO"]
fn in_the_background_an_outage_stops_no_client_and_memory_stays_bounded() {
    const BUFFER_BYTES: usize = 100_000;
    const VALUE_BYTES: usize = 30_000;
    let site = Site::new();
    let builder = site.background().set("bucket.buffer.bytes", BUFFER_BYTES);
    let mut broker = builder.start();
    site.proxy.set(Fault::Outage);
    let mut client = broker.client();
    client.create_topic("t", 1, &[]);
    for offset in 0..20 {
        client.put("t", &offset.to_string(), &"v".repeat(VALUE_BYTES));
        client.commit("g", "t", 0, offset);
        let buffered = broker.status()["bucket"]["buffered_bytes"].as_u64();
        assert!(buffered.unwrap() as usize <= BUFFER_BYTES + 2 * VALUE_BYTES);
    }
    let written = broker.records("t");
    assert_eq!(written.len(), 20);
    broker.wait_for_outage();
    assert_mentions(broker.cli(&["health"]).exits(1), &["only on this disk"]);
    assert!(broker.metric("lastword_bucket_lag_seconds") > Some(0.0));

    site.proxy.set(Fault::None);
    broker.wait_for_bucket();
    broker.replace();
    assert!(broker.records("t") == written);
    assert_eq!(broker.client().committed("g", "t", 0), Some(19));
}

#[test]
#[ignore = "needs MinIO"]
fn every_kind_of_request_is_tried_again() {
    for fault in [Fault::Error(503, "SlowDown"), Fault::LoseResponse] {
        let site = Site::new();
        let mut tries = HashMap::new();
        site.proxy.set_rule(move |request| {
            // A probe starts afresh under a new name, so all of them count as one.
            let name = request.target.split("/probes/").next().unwrap().to_owned();
            let count = tries.entry((request.method.clone(), name)).or_insert(0);
            *count += 1;
            let period = if request.target.contains("/probes/") {
                8
            } else {
                3
            };
            match *count % period {
                1 => fault,
                _ => Fault::None,
            }
        });
        let mut broker = site.broker().start();
        let mut client = table(&broker, "t", 1, &[]);
        let (id, epoch) = client.init_producer();
        for (sequence, value) in (0..).zip(["first", "erased-value", "last"]) {
            let batch = BatchBuilder::new().producer(id, epoch, sequence);
            client.produce("t", 0, batch.put(sequence.to_string(), value).build());
        }
        broker.cli(&["erase", "t", "1"]).exits(0);
        assert!(!site.holds("erased-value"));
        client.put("t", "3", "journal");
        assert!(broker.metric("lastword_bucket_failed_requests_total") > Some(0.0));
        broker.replace();
        assert_eq!(
            broker.contents("t"),
            ["0=first", "2=last", "1 deleted", "3=journal"]
        );
    }
}

#[test]
#[ignore = "needs MinIO"]
fn a_transaction_that_an_outage_overtakes_gets_one_marker() {
    let site = Site::new();
    let broker = site.broker().start();
    broker.client().create_topic(TOPIC, 1, &[]);
    let mut session = Session::start(&broker, "id");
    session.write(0, "k", Some("v"));
    // The decision gets through, and its marker does not.
    let mut puts = 0;
    site.proxy.set_rule(move |request| {
        puts += u32::from(request.method == "PUT");
        match puts {
            2.. => Fault::Error(500, "InternalError"),
            _ => Fault::None,
        }
    });
    assert_eq!(session.end(true), 0);
    wait_until("time for retries", || {
        broker.metric("lastword_bucket_outage_seconds") > Some(5.0)
    });
    site.proxy.set(Fault::None);
    broker.wait_for_bucket();
    assert_eq!(broker.client().end_offset(TOPIC, 0), 2);
    assert_eq!(broker.committed_contents(TOPIC), ["k=v"]);
}
