//! What ACLs cost, and how closely a quota holds one client without disturbing another.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::{Group, Workload, small};
use crate::broker::{Broker, Recipe, UNSYNCED};
use crate::figures::{MB, Row, percentile};
use crate::frames::{self, FETCH_VERSION, PRODUCE_VERSION};
use crate::session::Session;
use crate::support::access::acl;
use crate::support::{Client, Codec};

const ACL_ROWS: [Row; 3] = [
    Row::rate("64 connections, under 10,000 ACLs", "writes/s"),
    Row::rate("64 connections, with no authorizer", "writes/s"),
    Row::rate("64 connections: under ACLs, of with none", "%").at_least(95.0),
];

pub const ACLS: Workload = Workload {
    name: "acls",
    about: "small synced writes by a user that 10,000 ACLs bind, and with no authorizer",
    group: Group::Access,
    rows: &ACL_ROWS,
    run: acls,
};

/// Bytes in a second.
const QUOTA: f64 = 2.0 * MB;
const LIMITED: &str = "limited";

const PRODUCER: Row = Row::cost("A producer's distance from its quota", "%").at_most(10.0);
const CONSUMER: Row = Row::cost("A consumer's distance from its quota", "%").at_most(10.0);
const BESIDE: Row = Row::cost(
    "Write to a waiting consumer beside that producer, p99",
    "ms",
);
const ALONE: Row = Row::cost("Write to a waiting consumer with it stopped, p99", "ms");

pub const QUOTAS: Workload = Workload {
    name: "quotas",
    about: "clients that push against quotas of 2 MB/s, and another's latency meanwhile",
    group: Group::Access,
    rows: &[PRODUCER, CONSUMER, BESIDE, ALONE],
    run: quotas,
};

fn acls(session: &mut Session) {
    let settings = [
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "acls.bench.principals=User:ANONYMOUS",
        "acls.bench.allow=All",
        "acls.bench.topics=*",
        "acls.bench.cluster=true",
    ];
    let guarded = session.fresh_broker(Recipe {
        settings: settings.map(String::from).into(),
        ..Recipe::default()
    });
    let brokers = [guarded, session.baseline_broker()];
    let topics = brokers.each_ref().map(|broker| broker.topic(1, &[]));
    brokers[0].client().create_acls((0..10_000).map(|number| {
        // Other users on this very topic, and names and prefixes that all but match it.
        let topic = &topics[0];
        match number % 4 {
            0 => acl(
                &format!("user-{number}"),
                &format!("Allow Write Topic {topic}"),
            ),
            1 => acl(&format!("user-{number}"), "Deny Write Topic *"),
            2 => acl("ANONYMOUS", &format!("Deny Write Topic {topic}{number}")),
            _ => acl(
                "ANONYMOUS",
                &format!("Deny Write Topic {}!{number}*", &topic[..1]),
            ),
        }
    }));
    let duration = Duration::from_millis(session.size(1000, 200));
    let mut order = [0, 1];
    session.rounds(20, |session| {
        let mut rates = [0.0; 2];
        order.reverse();
        for side in order {
            let start = Instant::now();
            let writes =
                small::write_concurrently(&brokers[side], &topics[side], 1, start + duration);
            rates[side] = writes as f64 / start.elapsed().as_secs_f64();
        }
        let share = 100.0 * rates[0] / rates[1];
        for (row, value) in ACL_ROWS.iter().zip([rates[0], rates[1], share]) {
            session.record(row, value);
        }
    });
}

fn quotas(session: &mut Session) {
    let broker = session.broker();
    let (own, other) = (broker.topic(1, &[UNSYNCED]), broker.topic(1, &[]));
    for key in ["producer_byte_rate", "consumer_byte_rate"] {
        broker
            .client()
            .set_quota(("client-id", LIMITED), key, QUOTA);
    }
    let batch = frames::batch(16, 1000, Codec::None);
    let write = frames::produce_request(&own, 0..1, &batch);
    let read = frames::fetch_request(&own, 0..1, 0).with_max_bytes(64_000);
    let (mut clients, writes) = ([broker.client(), broker.client()], session.size(3000, 50));
    let pause = Duration::from_millis(session.size(2000, 100));
    session.repeat(9, |session| {
        let mut p99 = || percentile(&small::write_to_reader(&mut clients, &other, writes), 99);
        let produce = |client: &mut Client| {
            let response = client.call(PRODUCE_VERSION, &write);
            frames::assert_acknowledged(&response);
            (batch.len(), response.throttle_time_ms)
        };
        let (distance, beside) = push(&broker, produce, &mut p99);
        session.record(&PRODUCER, distance);
        session.record(&BESIDE, beside);
        session.record(&ALONE, p99());
        let fetch = |client: &mut Client| {
            let response = client.call(FETCH_VERSION, &read);
            let records = &response.responses[0].partitions[0].records;
            (records.as_ref().unwrap().len(), response.throttle_time_ms)
        };
        session.record(&CONSUMER, push(&broker, fetch, || thread::sleep(pause)).0);
    });
    [own, other]
        .iter()
        .for_each(|topic| broker.delete_topic(topic));
}

/// Sends requests as fast as they are answered, taking no notice of throttle times. From the first
/// of those on, `meanwhile` runs. Gives how far the rate then was from the quota, in percent.
fn push<T>(
    broker: &Broker,
    request: impl Fn(&mut Client) -> (usize, i32) + Sync,
    meanwhile: impl FnOnce() -> T,
) -> (f64, T) {
    let (mut client, is_over) = (broker.client(), AtomicBool::new(false));
    client.id = LIMITED;
    while request(&mut client).1 == 0 {}
    thread::scope(|scope| {
        let rate = scope.spawn(|| {
            let (start, mut bytes) = (Instant::now(), 0);
            while !is_over.load(Ordering::Relaxed) {
                bytes += request(&mut client).0;
            }
            bytes as f64 / start.elapsed().as_secs_f64()
        });
        let outcome = meanwhile();
        is_over.store(true, Ordering::Relaxed);
        (100.0 * (rate.join().unwrap() / QUOTA - 1.0).abs(), outcome)
    })
}
