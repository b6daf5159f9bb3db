//! `kafka-transactions`, as an operator would use it on a transaction that holds up readers.

use crate::session::{Session, TOPIC, broker_with_topic};
use crate::support::{Kafka, kafka, run};
use crate::{jvm_turn, read_committed};

#[test]
#[ignore = "needs Java"]
fn an_operator_finds_and_aborts_an_open_transaction() {
    let _turn = jvm_turn();
    let (kafka, broker) = (Kafka::version(kafka::CURRENT), broker_with_topic());
    let mut session = Session::start(&broker, "stuck");
    for partition in [0, 1] {
        session.write(partition, "pending", Some("v"));
    }
    broker.client().put(TOPIC, "waiting", "v");

    // The rows of the table that the tool prints, without its heading.
    let rows = |arguments: &str| -> Vec<String> {
        let mut tool = kafka.tool("kafka-transactions");
        let output = run(tool
            .args(["--bootstrap-server", &broker.address()])
            .args(arguments.split(' ')))
        .success();
        let rows = output.lines().skip(1);
        rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    };
    let id = session.producer_id;
    assert_eq!(rows("list"), [format!("stuck 1 {id} Ongoing")]);
    let described = rows("describe --transactional-id stuck").remove(0);
    assert!(
        described.starts_with(&format!("1 stuck {id} 0 Ongoing 900000 ")),
        "{described}"
    );
    assert!(
        described.contains("orders-0") && described.contains("orders-1"),
        "{described}"
    );
    let producer = rows("describe-producers --topic orders --partition 0").remove(0);
    assert!(
        producer.starts_with(&format!("{id} 0 -1 0 ")) && producer.ends_with(" 0"),
        "{producer}"
    );
    let hanging = rows("find-hanging --broker-id 1 --max-transaction-timeout 0");
    assert!(
        hanging.is_empty(),
        "the coordinator knows it, so it does not hang: {hanging:?}"
    );

    rows("abort --topic orders --partition 0 --start-offset 0");
    assert_eq!(read_committed(&broker.address(), TOPIC, 0), ["waiting=v"]);
    let other = broker.client().fetch(TOPIC, 1, 0);
    assert_eq!(other.last_stable_offset, other.high_watermark);
    assert_ne!(session.end(true), 0);
}
