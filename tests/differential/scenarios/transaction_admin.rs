//! What `kafka-transactions` asks.

use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::*;

use super::fetch::{READ_COMMITTED, check_log};
use super::transactions::Producer;
use crate::message::message;
use crate::session::Session;
use crate::setup::{Topic, batch};

/// A producer with one record in an open transaction.
fn open(session: &mut Session, name: &str, topic: Topic) -> Producer {
    let producer = Producer::init(session, name);
    producer.add(session, topic);
    producer.write(session, topic, 0);
    producer
}

pub fn write_markers(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]);
    Producer::init(session, "producer");
    let producer = open(session, "producer", topic);
    for (case, name, epoch) in [
        ("an unknown topic", "unknown", producer.epoch),
        ("a stale epoch", topic.name, producer.epoch - 1),
        ("an abort", topic.name, producer.epoch),
    ] {
        let marker = message!(WritableTxnMarker {
            producer_id: producer.id,
            producer_epoch: epoch,
            topics: [message!(WritableTxnMarkerTopic {
                name: name,
                partition_indexes: [0]
            })],
        });
        session.check(
            case,
            &message!(WriteTxnMarkersRequest { markers: [marker] }),
        );
    }
    check_log(
        session,
        "a transaction aborted by hand",
        topic,
        READ_COMMITTED,
    );
}

pub fn describe_producers(session: &mut Session) {
    let topic = session.topic("topic", 2, &[]);
    let idempotent = message!(InitProducerIdRequest {
        transactional_id: None
    });
    let id = session
        .check_at(4, "a scenario's producer", &idempotent)
        .producer_id
        .0;
    let records = batch().producer(id, 0, 0).put("a", "1").put("b", "2");
    session.client.produce(topic.name, 0, records.build());
    open(session, "committed", topic).end(session, true);
    open(session, "open", topic);
    for (case, name) in [
        ("a topic", topic.name),
        ("an unknown topic", "unknown"),
        ("a bad name", "no spaces"),
    ] {
        let topic = message!(TopicRequest {
            name: name,
            partition_indexes: [0, 1, 2]
        });
        session.check(
            case,
            &message!(DescribeProducersRequest { topics: [topic] }),
        );
    }
}

/// An empty, an open, a committed and an aborted transaction.
fn one_in_each_state(session: &mut Session) -> [Producer; 4] {
    let topic = session.topic("topic", 1, &[]);
    let empty = Producer::init(session, "empty");
    let [ongoing, committed, aborted] =
        ["open", "committed", "aborted"].map(|name| open(session, name, topic));
    committed.end(session, true);
    aborted.end(session, false);
    [empty, ongoing, committed, aborted]
}

pub fn describe(session: &mut Session) {
    let producers = one_in_each_state(session);
    let request = message!(DescribeTransactionsRequest {
        transactional_ids: producers.map(|it| it.name)
    });
    session.check("each state", &request);
    let unknown = message!(DescribeTransactionsRequest {
        transactional_ids: ["unknown", ""]
    });
    session.check("unknown ids", &unknown);
    producers[1].add_offsets(session, "group");
    session.check("a transaction with offsets", &request);
}

pub fn list(session: &mut Session) {
    let [empty, ..] = one_in_each_state(session);
    let mut cases = vec![
        ("everything", ListTransactionsRequest::default()),
        (
            "by state",
            message!(ListTransactionsRequest {
                state_filters: ["Ongoing", "ongoing"]
            }),
        ),
        (
            "only an unknown state",
            message!(ListTransactionsRequest {
                state_filters: ["unknown"]
            }),
        ),
        (
            "by producer id",
            message!(ListTransactionsRequest {
                producer_id_filters: [empty.id]
            }),
        ),
    ];
    if session.version >= 1 {
        let request = message!(ListTransactionsRequest {
            duration_filter: 3_600_000
        });
        cases.push(("older than an hour", request));
    }
    if session.version >= 2 {
        for (case, pattern) in [
            ("a pattern", ".*ted"),
            ("part of a name", "open"),
            ("a bad pattern", "("),
        ] {
            cases.push((
                case,
                message!(ListTransactionsRequest {
                    transactional_id_pattern: pattern
                }),
            ));
        }
    }
    for (case, request) in cases {
        let is_mine = session.is_mine();
        session.check_edited(session.version, case, &request, |response| {
            response
                .transaction_states
                .retain(|it| is_mine(&it.transactional_id));
        });
    }
}
