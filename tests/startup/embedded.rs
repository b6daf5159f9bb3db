//! The broker inside a test's own process.

use std::time::Duration;

use lastword::{Broker, ErrorKind};
use rdkafka::consumer::Consumer;
use tempfile::TempDir;

use crate::support::{Client, Port, rd};

const HOUR: Duration = Duration::from_secs(3600);

fn with_users() -> lastword::Builder {
    Broker::builder().topic(
        "users",
        &[
            ("cleanup.policy", "compact"),
            ("delete.retention.ms", "3600000"),
        ],
    )
}

fn a_tombstone_expires_on_request() {
    let broker = with_users().start().unwrap();
    let mut client = Client::connect(broker.bootstrap_servers());
    client.put("users", "user1", "Alice");
    client.put("users", "user2", "Bob");
    client.delete("users", "user1");

    broker.compact("users").unwrap();
    assert_eq!(client.contents("users"), ["user2=Bob", "user1 deleted"]);
    broker.advance_clock(HOUR / 2).unwrap();
    broker.compact("users").unwrap();
    assert_eq!(client.contents("users"), ["user2=Bob", "user1 deleted"]);
    broker.advance_clock(HOUR).unwrap();
    assert_eq!(client.contents("users"), ["user2=Bob"]);
}

#[test]
fn it_works_from_a_plain_test() {
    a_tombstone_expires_on_request();
}

#[tokio::test]
async fn it_works_from_an_async_test_on_one_thread() {
    a_tombstone_expires_on_request();
}

#[test]
fn clients_carry_on_after_the_clock_has_moved() {
    let broker = with_users().start().unwrap();
    let producer = rd::Producer::new(
        broker.bootstrap_servers(),
        &[("enable.idempotence", "true")],
    );
    let consumer = rd::subscribe(broker.bootstrap_servers(), "readers", "users", &[]);
    for name in ["Alice", "Alicia"] {
        producer.send("users", "user1", Some(name));
        producer.flush();
        assert_eq!(
            rd::take(&consumer, 1)[0].to_string(),
            format!("user1={name}")
        );
        broker.advance_clock(30 * 24 * HOUR).unwrap();
        consumer
            .commit_consumer_state(rdkafka::consumer::CommitMode::Sync)
            .unwrap();
    }
}

#[test]
fn a_hundred_run_side_by_side() {
    let brokers: Vec<Broker> = (0..100).map(|_| with_users().start().unwrap()).collect();
    let client = |broker: &Broker| Client::connect(broker.bootstrap_servers());
    for (number, broker) in brokers.iter().enumerate() {
        client(broker).put("users", "broker", &number.to_string());
    }
    for (number, broker) in brokers.iter().enumerate() {
        assert_eq!(
            client(broker).contents("users"),
            [format!("broker={number}")]
        );
    }
}

#[test]
fn dropping_it_closes_its_connections_and_port_and_removes_its_directory() {
    let port = Port::reserve();
    let broker = with_users()
        .set("listeners", format!("PLAINTEXT://{}", port.address()))
        .start()
        .unwrap();
    let mut client = Client::connect(&broker.address().to_string());
    client.put("users", "user1", "Alice");
    let directory = broker.data_dir().to_owned();
    assert!(directory.exists());

    drop(broker);
    assert!(client.is_closed_by_broker());
    assert!(!directory.exists());
    // A child that another test is spawning holds a copy of every descriptor until it execs.
    crate::support::wait_until("the port to close", || {
        Client::try_connect(&port.address()).is_err()
    });
}

#[test]
fn a_directory_of_ones_own_is_served_again_after_a_shutdown() {
    let directory = TempDir::new().unwrap();
    let builder = with_users().data_dir(&directory);
    let broker = builder.clone().start().unwrap();
    Client::connect(broker.bootstrap_servers()).put("users", "user1", "Alice");
    assert!(builder.clone().start().is_err());
    broker.shutdown().unwrap();

    let broker = builder.start().unwrap();
    assert_eq!(
        Client::connect(broker.bootstrap_servers()).contents("users"),
        ["user1=Alice"]
    );
}

#[test]
fn mistakes_are_errors_that_name_the_cause() {
    let refusal = |builder: lastword::Builder| builder.start().unwrap_err().to_string();
    assert!(refusal(Broker::builder().set("num.partitions", 0)).contains("num.partitions"));
    assert!(refusal(Broker::builder().topic("a", &[("cleanup", "compact")])).contains("cleanup"));
    assert!(refusal(Broker::builder().file("missing.toml")).contains("missing.toml"));

    let broker = Broker::builder().topic("events", &[]).start().unwrap();
    assert!(
        broker
            .compact("missing")
            .unwrap_err()
            .to_string()
            .contains("no topic")
    );
    assert!(
        broker
            .compact("events")
            .unwrap_err()
            .to_string()
            .contains("cleanup.policy")
    );
}

#[test]
fn an_error_has_a_kind_to_match_on() {
    use ErrorKind::*;
    let broker = with_users()
        .topic("events", &[])
        .set("log.cleaner.enable", false)
        .start()
        .unwrap();
    for (topic, kind) in [
        ("missing", UnknownTopic),
        ("events", NotCompacted),
        ("users", CleaningOff),
    ] {
        assert_eq!(broker.compact(topic).unwrap_err().kind(), kind);
    }

    let (taken, new) = (broker.address(), Broker::builder);
    let too_wide = new()
        .set("max.partitions", 10)
        .topic("a", &[("partitions", "11")]);
    for (builder, kind) in [
        (new().set("num.partitions", 0), InvalidSetting),
        (new().file("missing.toml"), InvalidSetting),
        (new().set("listeners", "SSL://127.0.0.1:0"), InvalidSetting),
        (too_wide, InvalidSetting),
        (
            new().set("listeners", format!("PLAINTEXT://{taken}")),
            Listen,
        ),
        (new().set("http.listen", taken), Listen),
        (new().data_dir(broker.data_dir()), Storage),
    ] {
        let error = builder.start().unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_eq!(format!("{error:?}"), error.to_string());
    }
}
