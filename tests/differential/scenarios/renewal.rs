//! Version 2 of the transaction protocol: writes add themselves, and each end raises the epoch.

use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::*;

use super::classic_groups::Member;
use super::commits::check_offsets;
use super::fetch::{READ_COMMITTED, check_log};
use super::produce::request;
use super::transactions::{Producer, init_request};
use crate::message::message;
use crate::session::Session;
use crate::setup::Topic;
use crate::support::wait_until;

/// Of EndTxn and of TxnOffsetCommit.
pub const VERSION: i16 = 5;

fn write(session: &mut Session, case: &str, producer: Producer, topic: Topic, sequence: i32) {
    let (version, records) = (session.version.max(12), producer.batch(sequence));
    let request = request(version, topic, 0, records.put("k", case).build());
    let request = request.with_transactional_id(producer.transactional_id());
    session.check_at(version, case, &request);
}

/// Gives the producer as the answer has it.
fn finish(session: &mut Session, case: &str, producer: Producer, commit: bool) -> Producer {
    let response = session.check_at(VERSION, case, &producer.end_request(commit));
    producer.wait_for_markers(session);
    Producer {
        id: response.producer_id.0,
        epoch: response.producer_epoch,
        ..producer
    }
}

fn about(producer: Producer) -> DescribeTransactionsRequest {
    message!(DescribeTransactionsRequest {
        transactional_ids: [producer.name]
    })
}

fn ask_for_epoch(session: &mut Session, case: &str, producer: Producer) {
    let request = init_request(producer.name)
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.epoch);
    session.check_at(5, case, &request);
}

pub fn produce(session: &mut Session) {
    let topic = session.topic("enrolled", 1, &[]);
    Producer::init(session, "enrolling");
    let first = Producer::init(session, "enrolling");
    for (case, impostor) in first.impostors() {
        write(session, case, impostor, topic, 0);
    }
    session.check_at(0, "after impostors", &about(first));
    write(session, "a first batch in mid-sequence", first, topic, 3);
    write(session, "a batch that adds its partition", first, topic, 0);
    write(session, "the batch after it", first, topic, 1);
    session.check_at(0, "after a write", &about(first));

    let second = finish(session, "a commit of writes", first, true);
    let asked = message!(TopicRequest {
        name: topic.name,
        partition_indexes: [0]
    });
    let producers = message!(DescribeProducersRequest { topics: [asked] });
    session.check_at(0, "after a marker of the next epoch", &producers);
    write(session, "a batch that comes after its end", first, topic, 2);
    write(session, "a sequence that goes on", second, topic, 2);
    write(session, "a sequence that starts again", second, topic, 0);
    finish(session, "an abort of writes", second, false);
    check_log(session, "what was added by writing", topic, READ_COMMITTED);
}

pub fn commit_offsets(session: &mut Session) {
    let topic = session.topic("enrolled", 1, &[]).name;
    let group = Member::outside(session.name("enrolled"));
    let producer = Producer::init(session, "enrolling");
    let commit = producer.commit_offset(group, topic, 0);
    session.check("an offset that adds its group", &commit);
    session.check_at(0, "after an offset", &about(producer));
    finish(session, "a commit of offsets", producer, true);
    session.check("an offset that comes after its end", &commit);
    check_offsets(session, "what was added by committing", group.group);
}

pub fn end(session: &mut Session) {
    let topic = session.topic("topic", 1, &[]);
    let mut producer = Producer::second(session);
    for (case, impostor) in producer.impostors() {
        session.check(&format!("{case}, idle"), &impostor.end_request(false));
    }
    finish(session, "a commit of nothing", producer, true);
    producer = finish(session, "an abort of nothing", producer, false);
    for (commit, name) in [(true, "a commit"), (false, "an abort")] {
        write(session, name, producer, topic, 0);
        for (case, impostor) in producer.impostors() {
            session.check(case, &impostor.end_request(commit));
        }
        let case = |what: &str| format!("{name}, and {what}");
        let next = finish(session, name, producer, commit);
        finish(session, &case("the same again"), producer, commit);
        finish(session, &case("its opposite"), producer, !commit);
        finish(session, &case("a commit of nothing"), next, true);
        session.check_at(
            4,
            &case("a repeat in version 1"),
            &producer.end_request(commit),
        );
        let last = finish(session, &case("an abort of nothing"), next, false);
        finish(
            session,
            &case("a repeat two epochs later"),
            producer,
            commit,
        );
        session.check_at(0, &case("the state"), &about(last));
        producer = last;
    }
    check_log(session, "the markers", topic, READ_COMMITTED);

    write(session, "before a lost answer", producer, topic, 0);
    finish(session, "a commit whose answer is lost", producer, true);
    ask_for_epoch(session, "after a lost answer", producer);
    finish(session, "a repeat after a new start", producer, true);
    timeouts(session, topic);

    let [fenced, owner] = [(); 2].map(|()| Producer::init(session, "contested"));
    owner.add(session, topic);
    owner.end(session, true);
    finish(session, "a fenced producer's commit", fenced, true);
}

fn timeouts(session: &mut Session, topic: Topic) {
    let [aborting, starting] = ["aborting", "starting"].map(|name| {
        let name = session.name(name);
        let request = init_request(name).with_transaction_timeout_ms(1);
        let response = session.check_at(5, "a hasty producer", &request);
        let producer = Producer {
            name,
            id: response.producer_id.0,
            epoch: response.producer_epoch,
        };
        producer.add(session, topic);
        producer
    });
    wait_until("the timeouts", || {
        [aborting, starting].iter().all(|producer| {
            let states = session.client.call(0, &about(*producer)).transaction_states;
            states[0].transaction_state.as_str() == "CompleteAbort"
        })
    });
    write(session, "a batch after a timeout", aborting, topic, 0);
    session.check_at(
        4,
        "an abort in version 1 after a timeout",
        &aborting.end_request(false),
    );
    finish(session, "a commit after a timeout", aborting, true);
    finish(session, "an abort after a timeout", aborting, false);
    ask_for_epoch(session, "after a timeout", starting);
}
