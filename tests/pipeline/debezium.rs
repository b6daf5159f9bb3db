//! A shop forgets one customer while PostgreSQL, Debezium and Kafka Streams go on running.

use std::collections::{BTreeMap, BTreeSet};

use crate::disk::{self, Traces};
use crate::people::{ANN, holds, names_ann, parts};
use crate::shop::{CUSTOMERS, ORDERS, PHONES, Shop, VISITS};
use crate::snapshot::{Snapshot, Theirs};
use crate::streams::{CHANGELOG, OUTPUT};
use crate::support::{Broker, Record, forget, wait_until};

const BY_ADDRESS: [&str; 2] = ["--text", ANN];
const BY_ID: [&str; 4] = [
    "--field",
    "key.id=42",
    "--topics",
    r"shop\.public\.(customers|phones)",
];

#[test]
#[ignore = "needs Java and PostgreSQL"]
fn one_customer_is_forgotten_and_the_pipeline_goes_on() {
    let mut shop = Shop::open();
    let everywhere = [CUSTOMERS, PHONES, ORDERS, VISITS, CHANGELOG, OUTPUT];
    let traces = disk::search(&shop.broker, is_about_ann);
    assert!(
        traces.elsewhere.is_superset(&set(&everywhere)),
        "{traces:?}"
    );

    forget_ann(&shop.broker);
    let only_tombstones = Traces {
        in_tombstone_keys: set(&[CHANGELOG]),
        elsewhere: set(&[]),
    };
    assert_eq!(disk::search(&shop.broker, is_about_ann), only_tombstones);

    shop.order(50, "joann@example.com");
    shop = shop.restart();
    shop.order(51, "bob@example.com");
    let others = [
        ("ann@example.com.au".to_owned(), 2),
        ("bob@example.com".to_owned(), 2),
        ("joann@example.com".to_owned(), 3),
    ];
    assert_eq!(shop.streams.stop(), BTreeMap::from(others));
    assert_eq!(disk::search(&shop.broker, is_about_ann), only_tombstones);

    outlast_tombstones(&shop.broker);
    assert!(!is_about_ann(shop.broker.log().as_bytes()));
}

fn forget_ann(broker: &Broker) {
    let by_address = |_: &str, record: &Record| parts(record).any(names_ann);
    let mut before = Snapshot::take(broker);
    for (selectors, theirs) in [
        (&BY_ADDRESS[..], &by_address as Theirs),
        (&BY_ID, &has_her_id),
    ] {
        before.assert_found(broker, selectors, theirs);
        let receipt = forget(broker, selectors).to_string();
        assert!(!is_about_ann(receipt.as_bytes()), "{receipt}");
        let after = Snapshot::take(broker);
        before.assert_forgotten_in(&after, theirs);
        before = after;
    }
}

/// Shortens the tombstones' retention, and waits until even their keys are gone.
fn outlast_tombstones(broker: &Broker) {
    let before = Snapshot::take(broker);
    for topic in [CUSTOMERS, PHONES, ORDERS, CHANGELOG] {
        let retention = [("delete.retention.ms", "1000")];
        broker.client().alter_topic(topic, &retention);
    }
    wait_until("the last traces to go", || {
        let with_id = disk::search(broker, is_key_42);
        disk::search(broker, is_about_ann) == Traces::default()
            && with_id.in_tombstone_keys.is_empty()
            && with_id.elsewhere == set(&[ORDERS])
    });
    for selectors in [&BY_ADDRESS[..], &BY_ID] {
        let found = broker.cli(&[&["find"], selectors].concat());
        assert_eq!(found.status.code(), Some(1), "{found:?}");
    }
    assert_eq!(Snapshot::take(broker).live(), before.live());
}

/// Her name, her earlier address and her telephone numbers all have this word in them.
fn is_about_ann(bytes: &[u8]) -> bool {
    names_ann(bytes) || holds(&bytes.to_ascii_lowercase(), "oubliette")
}

fn is_key_42(bytes: &[u8]) -> bool {
    holds(bytes, r#""payload":{"id":42}"#)
}

fn has_her_id(topic: &str, record: &Record) -> bool {
    [CUSTOMERS, PHONES].contains(&topic) && record.key.as_deref().is_some_and(is_key_42)
}

fn set(topics: &[&str]) -> BTreeSet<String> {
    topics.iter().map(|topic| topic.to_string()).collect()
}
