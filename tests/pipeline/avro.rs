//! Avro as Confluent's serializer frames it, with the schemas in `_schemas`. `registry/produce.py`
//! writes the records.

use std::collections::BTreeSet;

use crate::disk::{self, Traces};
use crate::people::{ANN, names_ann};
use crate::snapshot::{Snapshot, Theirs};
use crate::support::{Broker, Record, forget, run, toolchain};

fn broker_with_avro() -> Broker {
    let broker = Broker::start();
    let mut client = broker.client();
    for (topic, policy) in [
        ("_schemas", "compact"),
        ("customers", "compact"),
        ("cars", "delete"),
    ] {
        client.create_topic(topic, 1, &[("cleanup.policy", policy)]);
    }
    run(toolchain::python("tests/pipeline/registry/produce.py").arg(broker.address())).success();
    broker
}

fn is_hers(record: &Record) -> bool {
    record.headers == [("owner".to_owned(), Some(b"her".to_vec()))]
}

/// Asserts that the selectors find and remove `count` records, which are those that `theirs` picks.
fn check(broker: &Broker, selectors: &[&str], count: usize, theirs: Theirs) {
    let before = Snapshot::take(broker);
    let picked = before.records().filter(|it| theirs(it.0, it.2));
    assert_eq!(picked.count(), count);
    before.assert_found(broker, selectors, theirs);
    forget(broker, selectors);
    before.assert_forgotten_in(&Snapshot::take(broker), theirs);
}

fn check_customer(field: &str) {
    let broker = broker_with_avro();
    let selectors = ["--field", field, "--topics", "customers"];
    check(&broker, &selectors, 2, &|topic, record| {
        topic == "customers" && is_hers(record)
    });
    // A zero, the schema's id, and 42.
    let both_keys = BTreeSet::from([b"\0\0\0\0\x05\x54".to_vec(), b"\0\0\0\0\x07\x54".to_vec()]);
    let records = broker.client().read_all("customers", 0).into_iter();
    let tombstones = records.filter(|record| record.value.is_none());
    let deleted: BTreeSet<_> = tombstones.filter_map(|record| record.key).collect();
    assert_eq!(deleted, both_keys);
    assert_eq!(topics_with_ann(&broker), ["cars"]);
}

/// The journal also has a record that the producer happened to send in a later round.
fn topics_with_ann(broker: &Broker) -> Vec<String> {
    let places = disk::search(broker, names_ann).elsewhere.into_iter();
    places.filter(|place| place != "journal").collect()
}

#[test]
#[ignore = "needs Python"]
fn an_id_that_grew_from_int_to_long_is_forgotten_under_both_keys() {
    check_customer("key.id=42");
}

#[test]
#[ignore = "needs Python"]
fn a_field_is_found_through_nested_unions() {
    check_customer(&format!("value.after.email={ANN}"));
}

#[test]
#[ignore = "needs Python"]
fn a_real_registrys_records_give_the_schemas() {
    let selectors = ["--field", "value.year=1942", "--topics", "cars"];
    check(&broker_with_avro(), &selectors, 1, &|topic, record| {
        topic == "cars" && record.offset == 0
    });
}

#[test]
#[ignore = "needs Python"]
fn a_text_is_found_in_avro_strings() {
    let broker = broker_with_avro();
    assert_eq!(topics_with_ann(&broker), ["cars", "customers"]);
    check(&broker, &["--text", ANN], 4, &|_, record| is_hers(record));
    assert_eq!(disk::search(&broker, names_ann), Traces::default());
}
