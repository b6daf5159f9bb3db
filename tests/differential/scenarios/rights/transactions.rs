//! Producers and their transactions.

use kafka_protocol::messages::write_txn_markers_request::{
    WritableTxnMarker, WritableTxnMarkerTopic,
};
use kafka_protocol::messages::*;

use super::trial::{ALLOWED, MISSING, SHARED, Trial, is_shared, producer};
use crate::message::message;
use crate::scenarios::classic_groups::Member;
use crate::scenarios::transactions::{Producer, init_request};
use crate::support::text;

fn about(names: &[&str]) -> DescribeTransactionsRequest {
    let ids = names.iter().map(|it| text(it).into());
    DescribeTransactionsRequest::default().with_transactional_ids(ids.collect())
}

/// A producer that the user may not act as.
fn forbidden(producer: Producer) -> Producer {
    Producer {
        name: "shut-missing",
        ..producer
    }
}

pub fn init(trial: &mut Trial) {
    for (case, name) in trial.cases("producer") {
        trial.ask(case, &init_request(name));
    }
    trial.ask(
        "an idempotent producer",
        &init_request("").with_transactional_id(None),
    );
    trial.ask("an empty transactional id", &init_request(""));
}

pub fn add_partitions(trial: &mut Trial) {
    let (version, producer) = (trial.version, Producer::init(trial.session, "producer"));
    for (case, topics) in trial.selections().into_iter().rev() {
        let partitions = Vec::from_iter(topics.iter().map(|it| (it.name, 0)));
        trial.ask(case, &producer.add_request(version, &partitions));
    }
    trial.ask(
        "a forbidden id",
        &forbidden(producer).add_request(version, &[("open", 0), ("shut", 0)]),
    );
    trial
        .session
        .check_at(0, "what was added", &about(&[producer.name]));
}

pub fn add_offsets(trial: &mut Trial) {
    let producer = Producer::init(trial.session, "producer");
    for (case, group) in trial.cases("group") {
        trial.ask(case, &producer.add_offsets_request(group));
    }
    trial.ask(
        "a forbidden id",
        &forbidden(producer).add_offsets_request("shut"),
    );
}

pub fn commit_offsets(trial: &mut Trial) {
    let producer = Producer::init(trial.session, "producer");
    let [open, _, shut] = trial.names("group").map(Member::outside);
    producer.add_offsets(trial.session, open.group);
    producer.add_offsets(trial.session, shut.group);
    trial.ask_about_topics(
        |it| producer.commit_offset(open, it.name, 0),
        |it| &mut it.topics,
    );
    trial.ask(
        "a forbidden group",
        &producer.commit_offset(shut, "shut", 0),
    );
}

pub fn end(trial: &mut Trial) {
    for (case, name) in trial.cases("producer") {
        let producer = producer(trial.session, name);
        producer.add(trial.session, trial.topics[2]);
        trial.ask(case, &producer.end_request(true));
        producer.wait_for_markers(trial.session);
        trial
            .session
            .check_at(0, "the transaction afterwards", &about(&[name]));
    }
}

pub fn write_markers(trial: &mut Trial) {
    let (producer, topic) = (Producer::init(trial.session, "producer"), trial.topics[2]);
    producer.add(trial.session, topic);
    producer.write(trial.session, topic, 0);
    let marker = message!(WritableTxnMarker {
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        topics: [message!(WritableTxnMarkerTopic {
            name: topic.name,
            partition_indexes: [0]
        })],
    });
    trial.ask(
        ALLOWED,
        &message!(WriteTxnMarkersRequest { markers: [marker] }),
    );
}

pub fn describe(trial: &mut Trial) {
    for (case, names) in [
        (ALLOWED, vec!["open"]),
        ("a mixture", [SHARED, MISSING].concat()),
    ] {
        trial.ask_edited(case, &about(&names), |response| {
            for state in &mut response.transaction_states {
                // They began before this run did.
                state.transaction_start_time_ms = state.transaction_start_time_ms.signum();
            }
            response
                .transaction_states
                .sort_by_key(|it| it.transactional_id.clone());
        });
    }
}

pub fn list(trial: &mut Trial) {
    trial.ask_edited(ALLOWED, &ListTransactionsRequest::default(), |it| {
        it.transaction_states
            .retain(|it| is_shared(&it.transactional_id));
        it.transaction_states
            .sort_by_key(|it| it.transactional_id.clone());
    });
}
