//! `lastword clients`.

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_protocol::messages::ApiVersionsRequest;
use serde_json::{Value, json};

use crate::support::access::{self, PASSWORD, acl};
use crate::support::{BatchBuilder, Broker, Client, Port, rd, text, wait_for, wait_until};
use crate::tools::{HOSTILE, assert_defused, assert_mentions};

fn named(broker: &Broker, id: &'static str) -> Client {
    let mut client = broker.client();
    client.id = id;
    client.call(0, &ApiVersionsRequest::default());
    client
}

fn row(broker: &Broker, id: &str) -> Option<Value> {
    let report = broker.json(&["clients"], 0);
    let mut rows = report["clients"].as_array().unwrap().iter();
    rows.find(|row| row["client_id"] == id).cloned()
}

#[test]
fn a_client_is_listed_with_its_user_software_and_totals_until_it_leaves() {
    let sasl = Port::reserve();
    let broker = access::start_with_sasl(&sasl, &access::settings(&["al"]));
    let mut admin = broker.client();
    admin.create_topic("t", 1, &[]);
    admin.create_acls([acl("al", "Allow All Topic t")]);
    admin.set_quota(("user", "al"), "producer_byte_rate", 10_000.0);

    let mut al = Client::log_in(&sasl.address(), "al");
    al.id = "billing";
    let hello = ApiVersionsRequest::default()
        .with_client_software_name(text("abacus"))
        .with_client_software_version(text("1.2"));
    al.call(3, &hello);
    assert_ne!(al.fetch("secret", 0, 0).error_code, 0);
    let batch = BatchBuilder::new().put("k", "v".repeat(20_000)).build();
    let answer = al.call(9, &Client::produce_request("t", 0, batch));
    assert!(answer.throttle_time_ms > 0);

    let ask = |user: &str| {
        let login = BASE64_STANDARD.encode(format!("{user}:{PASSWORD}"));
        let login = format!("Authorization: Basic {login}");
        broker.http("GET /api/clients", &[&login], "")
    };
    assert_eq!(ask("al").code, 403);
    admin.create_acls([acl("al", "Allow Describe Cluster")]);
    let billing = || {
        let report: Value = serde_json::from_str(&ask("al").body).unwrap();
        let mut rows = report["clients"].as_array().unwrap().iter();
        rows.find(|row| row["client_id"] == "billing").cloned()
    };
    let row = billing().unwrap();
    let expected = [
        ("/user", json!("al")),
        ("/listener", json!("SASL_PLAINTEXT")),
        ("/address", json!(al.stream().local_addr().unwrap())),
        ("/software_name", json!("abacus")),
        ("/software_version", json!("1.2")),
        ("/last_api", json!("Produce")),
        ("/total/requests", json!(5)),
        ("/total/errors", json!(1)),
        ("/total/throttled_ms", json!(answer.throttle_time_ms)),
    ];
    for (field, value) in expected {
        assert_eq!(row.pointer(field), Some(&value), "{field}");
    }
    assert!(row["total"]["received_bytes"].as_u64().unwrap() > 20_000);
    assert!(row["total"]["sent_bytes"].as_u64().unwrap() > 0);

    drop(al);
    wait_until("the client to go", || billing().is_none());
}

#[test]
fn the_busiest_comes_first_with_all_its_connections_and_the_rest_are_counted() {
    let broker = Broker::start();
    let _quiet = ["a", "z"].map(|id| named(&broker, id));
    let mut hammers = ["m"; 3].map(|id| named(&broker, id));
    let first = wait_for("the hammer to be alone at the top", || {
        for hammer in &mut hammers {
            (0..20).for_each(|_| drop(hammer.call(0, &ApiVersionsRequest::default())));
        }
        let report = broker.json(&["clients", "--limit", "1"], 0);
        let is_top = report["clients"][0]["client_id"] == "m";
        (is_top && report["connections"] == 5).then_some(report)
    });
    assert_eq!(first["omitted"], 2);
    assert_eq!(first["clients"][0]["connections"], 3);
    assert!(first["clients"][0]["per_second"]["requests"].as_f64() > Some(0.0));
    assert_mentions(
        broker.cli(&["clients", "--limit", "1"]).exits(0),
        &[
            "3 clients on 5 connections",
            "Left out: 2 less busy clients",
        ],
    );
}

#[test]
fn librdkafka_is_known_by_its_name() {
    let broker = Broker::start();
    broker.client().create_topic("t", 1, &[]);
    let producer = rd::Producer::new(&broker.address(), &[("client.id", "shop")]);
    producer.send("t", "k", Some("v"));
    producer.flush();
    assert_mentions(
        broker.cli(&["clients"]).exits(0),
        &["ANONYMOUS", "shop", "librdkafka ", "127.0.0.1:"],
    );
}

#[test]
fn a_clients_text_is_cut_and_stays_text_and_is_no_label() {
    let broker = Broker::start();
    let _clients = [HOSTILE, "€".repeat(10_000).leak()].map(|id| named(&broker, id));
    assert_defused(&broker.cli(&["clients"]).exits(0));
    assert_defused(&broker.cli(&["clients", "--json"]).exits(0));
    assert!(row(&broker, HOSTILE).is_some());
    assert!(row(&broker, &format!("{}...", "€".repeat(66))).is_some());
    let scrape = broker.http("GET /metrics", &[], "").body;
    assert!(!scrape.contains("forged_line") && !scrape.contains('€'));
}
