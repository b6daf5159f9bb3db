//! Listeners, the addresses that they advertise, and stopping.

use std::net::TcpListener;

use crate::support::{Broker, Client, Port};
use crate::{answers, fetch, metadata};

fn advertised_at(address: &str) -> String {
    let node = Client::connect(address)
        .call(12, &metadata::request(&[]))
        .brokers
        .remove(0);
    format!("{}:{}", node.host, node.port)
}

#[test]
fn each_listener_answers_with_its_own_address_and_one_that_fails_is_pointed_out() {
    let (inside, outside) = (Port::reserve(), Port::reserve());
    let mut broker = Broker::builder()
        .set(
            "listeners",
            format!(
                "INSIDE://{},OUTSIDE://{}",
                inside.address(),
                outside.address()
            ),
        )
        .set(
            "advertised.listeners",
            "INSIDE://inside.invalid:1,OUTSIDE://outside.invalid:2",
        )
        .set(
            "listener.security.protocol.map",
            "INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT",
        )
        .start();
    assert_eq!(advertised_at(&inside.address()), "inside.invalid:1");
    Client::connect(&inside.address()).create_topic("t", 1, &[]);
    assert_eq!(advertised_at(&outside.address()), "outside.invalid:2");

    broker.wait_for_log("set advertised.listeners (KAFKA_ADVERTISED_LISTENERS) to OUTSIDE://");
    assert!(
        !broker.log().contains("to INSIDE://"),
        "a client got its work done there"
    );
}

#[test]
fn localhost_is_both_loopback_addresses_on_one_free_port() {
    let broker = Broker::with(&["listeners=PLAINTEXT://localhost:0"]);
    let log = broker.log();
    let (_, rest) = log.split_once("listening on 127.0.0.1:").unwrap();
    let port = rest.split_whitespace().next().unwrap();
    assert_eq!(
        advertised_at(&format!("127.0.0.1:{port}")),
        format!("localhost:{port}")
    );
    if TcpListener::bind("[::1]:0").is_ok() {
        assert_eq!(
            advertised_at(&format!("[::1]:{port}")),
            format!("localhost:{port}")
        );
    }
    assert!(!log.contains("without authentication"));
}

#[test]
fn a_listener_on_every_interface_gives_the_address_that_was_dialled_and_a_warning() {
    let broker = Broker::with(&["listeners=PLAINTEXT://:0"]);
    let log = broker.log();
    let (_, rest) = log.split_once("listening on 0.0.0.0:").unwrap();
    let address = format!("127.0.0.1:{}", rest.split_whitespace().next().unwrap());
    assert_eq!(advertised_at(&address), address);
    assert!(log.contains("open beyond this machine without authentication"));
}

#[test]
fn a_stop_does_not_wait_for_idle_or_parked_clients() {
    let mut broker = Broker::start();
    let (mut idle, mut parked) = (broker.client(), broker.client());
    parked.create_topic("t", 1, &[]);
    parked
        .send(12, &fetch::long_poll("t", 0, i32::MAX))
        .unwrap();
    assert!(answers(&mut idle));
    assert!(broker.stop().success());
    assert!(idle.is_closed_by_broker() && parked.is_closed_by_broker());
}
