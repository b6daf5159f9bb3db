//! Reading: records, and the offsets to read them from.

use bytes::Bytes;
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::*;
use uuid::Uuid;

use super::transactions::Producer;
use crate::message::message;
use crate::requests::delete_records;
use crate::session::Session;
use crate::setup::{EPOCH_MS, Topic, batch, list_offsets};
use crate::support::{Batch, Client, Codec};

/// From this version on, a request names its topics by id.
const BY_ID: i16 = 13;
pub const READ_COMMITTED: i8 = 1;

pub fn request(version: i16, topic: Topic, partition: i32, offset: i64) -> FetchRequest {
    let mut request = Client::fetch_request(topic.name, partition, offset);
    if version >= BY_ID {
        request.topics[0].topic_id = topic.id;
    }
    request
}

/// Writes down all of partition 0, whichever API the scenario is about.
pub fn check_log(session: &mut Session, case: &str, topic: Topic, isolation_level: i8) {
    let request = request(12, topic, 0, 0).with_isolation_level(isolation_level);
    session.check_edited(12, case, &request, spell_out_records);
}

fn check(session: &mut Session, case: &str, request: &FetchRequest) -> FetchResponse {
    session.check_edited(session.version, case, request, spell_out_records)
}

/// Stored bytes hold producer ids and clock readings, and two compressors never agree.
pub fn spell_out_records(response: &mut FetchResponse) {
    let topics = response.responses.iter_mut();
    for partition in topics.flat_map(|topic| &mut topic.partitions) {
        if let Some(records) = &mut partition.records {
            let batches = Batch::parse_all(records);
            *records = Bytes::from(String::from_iter(batches.iter().map(spell_out)));
        }
    }
}

fn spell_out(batch: &Batch) -> String {
    let date = |ms: i64| (!batch.control && !batch.log_append_time).then(|| ms - EPOCH_MS);
    let records = batch.records.iter().map(|record| {
        let (offset, date) = (record.offset, date(record.timestamp));
        format!(" {offset} {record} at {date:?} {:?};", record.headers)
    });
    format!(
        "[{}..={} epoch {} {:?} until {:?} producer {}/{} transactional {} commits {:?}:{}]",
        batch.base_offset,
        batch.last_offset,
        batch.leader_epoch,
        batch.codec,
        date(batch.max_timestamp),
        batch.producer_epoch,
        batch.base_sequence,
        batch.transactional,
        batch.commits(),
        String::from_iter(records),
    )
}

/// Partition 0 gets offsets 0 to 5 in three batches, dated 0, 10, 30, 20, 40 and 40 ms.
fn filled_topic(session: &mut Session) -> Topic {
    let topic = session.topic("topic", 3, &[]);
    for (codec, first, second) in [
        (Codec::ALL[0], 0, 10),
        (Codec::Lz4, 30, 20),
        (Codec::Gzip, 40, 40),
    ] {
        let records = batch()
            .codec(codec)
            .timestamp(EPOCH_MS + first)
            .put("a", "1");
        let records = records.timestamp(EPOCH_MS + second).delete("b");
        session.client.produce(topic.name, 0, records.build());
    }
    topic
}

/// A committed, an aborted and an open transaction, in that order.
fn transactional_topic(session: &mut Session) -> Topic {
    let topic = session.topic("transactional", 1, &[]);
    let producer = Producer::init(session, "producer");
    for (sequence, outcome) in [(0, Some(true)), (1, Some(false)), (2, None)] {
        producer.add(session, topic);
        producer.write(session, topic, sequence);
        if let Some(commit) = outcome {
            producer.end(session, commit);
        }
    }
    topic
}

pub fn fetch(session: &mut Session) {
    let version = session.version;
    let topic = filled_topic(session);
    let unknown = Topic {
        name: "unknown",
        id: Uuid::max(),
    };
    for (case, topic, partition, offset) in [
        ("from the start", topic, 0, 0),
        ("from inside a batch", topic, 0, 3),
        ("at the end", topic, 0, 6),
        ("past the end", topic, 0, 7),
        ("a negative offset", topic, 0, -1),
        ("an empty partition", topic, 1, 0),
        ("an unknown partition", topic, 3, 0),
        ("an unknown topic", unknown, 0, 0),
    ] {
        check(session, case, &request(version, topic, partition, offset));
    }
    limits(session, topic);
    sessions_and_epochs(session, topic);

    let zstd = batch().codec(Codec::Zstd).put("z", "1");
    session.client.produce(topic.name, 2, zstd.build());
    check(session, "zstd", &request(version, topic, 2, 0));
    session.client.call(2, &delete_records(topic.name, 0, 3));
    check(session, "before the start", &request(version, topic, 0, 2));
    check(
        session,
        "from a start inside a batch",
        &request(version, topic, 0, 3),
    );

    let topic = transactional_topic(session);
    check(session, "uncommitted", &request(version, topic, 0, 0));
    for offset in [0, 2, 4, 5] {
        let request = request(version, topic, 0, offset).with_isolation_level(READ_COMMITTED);
        check(session, &format!("committed from {offset}"), &request);
    }
}

fn limits(session: &mut Session, topic: Topic) {
    let all = request(session.version, topic, 0, 0);
    check(
        session,
        "a tiny limit on the answer",
        &all.clone().with_max_bytes(1),
    );
    let mut narrow = all.clone();
    narrow.topics[0].partitions[0].partition_max_bytes = 1;
    check(session, "a tiny limit on the partition", &narrow);
    let mut twice = narrow.clone();
    let empty = twice.topics[0].partitions[0].clone().with_partition(1);
    twice.topics[0].partitions.insert(0, empty);
    check(session, "a tiny limit after an empty partition", &twice);
    let mut repeated = all.clone();
    let later = all.topics[0].partitions[0].clone().with_fetch_offset(4);
    repeated.topics[0].partitions.push(later);
    check(session, "a partition twice", &repeated);
    let patient = all.clone().with_min_bytes(1 << 20).with_max_wait_ms(10);
    check(session, "a wait that runs out", &patient);
    check(session, "no topics", &all.with_topics(Vec::new()));
}

fn incremental(session: &mut Session) {
    let (version, topic) = (session.version, session.topic("followed", 2, &[]));
    let at = |partition, offset| request(version, topic, partition, offset);
    let id = check(session, "a new session", &at(0, 0).with_session_epoch(0)).session_id;
    let nothing = at(0, 0).with_topics(Vec::new());
    let forget = |partitions: &[i32]| {
        let forgotten = fetch_request::ForgottenTopic::default()
            .with_topic(at(0, 0).topics[0].topic.clone())
            .with_topic_id(at(0, 0).topics[0].topic_id)
            .with_partitions(partitions.to_vec());
        nothing.clone().with_forgotten_topics_data(vec![forgotten])
    };
    let step = |session: &mut Session, epoch, case: &str, request: &FetchRequest| {
        let request = request
            .clone()
            .with_session_id(id)
            .with_session_epoch(epoch);
        check(session, &format!("a session, {case}"), &request);
    };
    step(session, 1, "with no news", &nothing);
    step(session, 1, "in a past epoch", &nothing);
    session
        .client
        .produce(topic.name, 0, batch().put("k", "v").build());
    step(session, 2, "after a write", &nothing);
    step(session, 3, "that has not moved on", &nothing);
    step(session, 4, "that has moved on", &at(0, 1));
    session.client.call(2, &delete_records(topic.name, 0, 1));
    step(session, 5, "after the start has moved", &nothing);
    step(session, 6, "with another partition", &at(1, 0));
    step(session, 7, "with an unknown partition", &at(2, 0));
    step(session, 8, "that still has it", &nothing);
    session
        .client
        .produce(topic.name, 1, batch().put("k", "v").build());
    step(session, 9, "that forgets two", &forget(&[1, 2]));
    session.client = session.connect();
    step(session, 10, "on another connection", &nothing);
    step(session, 11, "that forgets the last", &forget(&[0]));
    step(session, 12, "that was emptied", &nothing);

    let id = check(session, "a second session", &at(1, 1).with_session_epoch(0)).session_id;
    let nothing = nothing.with_session_id(id);
    let other_version = if version >= BY_ID { 12 } else { BY_ID };
    let next = nothing.clone().with_session_epoch(1);
    session.check_at(other_version, "a session with and without topic ids", &next);
    check(
        session,
        "closing a session",
        &nothing.with_session_epoch(-1),
    );
    check(session, "a closed session", &next);
}

fn sessions_and_epochs(session: &mut Session, topic: Topic) {
    let at_end = request(session.version, topic, 0, 6);
    if session.version >= 7 {
        incremental(session);
        let stale = at_end.clone().with_session_id(7).with_session_epoch(3);
        check(session, "an unknown session", &stale);
    }
    if session.version >= 9 {
        for epoch in [0, 1] {
            let mut request = at_end.clone();
            request.topics[0].partitions[0].current_leader_epoch = epoch;
            check(session, &format!("leader epoch {epoch}"), &request);
        }
    }
}

pub fn offsets(session: &mut Session) {
    let topic = filled_topic(session).name;
    let dates = [0, 5, 15, 35, 40, 41].map(|ms| EPOCH_MS + ms);
    for timestamp in [-1, -2, -3, -4, -5, -9, 0].into_iter().chain(dates) {
        session.check(
            &format!("time {timestamp}"),
            &list_offsets(topic, 0, timestamp),
        );
    }
    for timestamp in [-1, -2, -3, 0] {
        let case = format!("time {timestamp} in an empty partition");
        session.check(&case, &list_offsets(topic, 1, timestamp));
    }
    session.check("an unknown partition", &list_offsets(topic, 3, -1));
    session.check("an unknown topic", &list_offsets("unknown", 0, -1));
    let mut twice = list_offsets(topic, 0, -1);
    twice.topics[0].partitions.extend_from_within(..);
    session.check("a partition twice", &twice);
    if session.version >= 4 {
        let mut ahead = list_offsets(topic, 0, -1);
        ahead.topics[0].partitions[0].current_leader_epoch = 1;
        session.check("a future leader epoch", &ahead);
    }

    session.client.call(2, &delete_records(topic, 0, 3));
    for timestamp in [-2, 0] {
        let case = format!("time {timestamp} after a trim");
        session.check(&case, &list_offsets(topic, 0, timestamp));
    }
    if session.version >= 2 {
        let topic = transactional_topic(session).name;
        for level in [0, READ_COMMITTED] {
            let request = list_offsets(topic, 0, -1).with_isolation_level(level);
            session.check(&format!("the end at isolation level {level}"), &request);
        }
    }
}

pub fn offset_for_leader_epoch(session: &mut Session) {
    let topic = filled_topic(session).name;
    for (case, topic, partition, current, asked) in [
        ("the current epoch", topic, 0, 0, 0),
        ("no check of the leader", topic, 0, -1, 0),
        ("an empty partition", topic, 1, 0, 0),
        ("a future epoch", topic, 0, 0, 1),
        ("no epoch", topic, 0, 0, -1),
        ("a future leader", topic, 0, 1, 0),
        ("an unknown partition", topic, 3, 0, 0),
        ("an unknown topic", "unknown", 0, 0, 0),
    ] {
        let partition = message!(OffsetForLeaderPartition {
            partition: partition,
            current_leader_epoch: current,
            leader_epoch: asked,
        });
        let topic = message!(OffsetForLeaderTopic {
            topic: topic,
            partitions: [partition]
        });
        let request = message!(OffsetForLeaderEpochRequest {
            replica_id: -1,
            topics: [topic]
        });
        session.check(case, &request);
    }
}
