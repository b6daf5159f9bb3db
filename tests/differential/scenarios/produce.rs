//! Writing: what is accepted, what is refused, and idempotence.

use bytes::Bytes;
use kafka_protocol::messages::*;
use uuid::Uuid;

use super::fetch::check_log;
use super::renewal;
use super::transactions::Producer;
use crate::session::Session;
use crate::setup::{Topic, batch};
use crate::support::batch::{now_ms, reseal};
use crate::support::{BatchBuilder, Client, Codec};

/// From this version on, a request names its topics by id.
const BY_ID: i16 = 13;
/// From this version on, Kafka adds partitions to a transaction by itself.
const ENROLLING: i16 = 12;

pub fn request(version: i16, topic: Topic, partition: i32, records: Bytes) -> ProduceRequest {
    let mut request = Client::produce_request(topic.name, partition, records);
    if version >= BY_ID {
        request.topic_data[0].topic_id = topic.id;
    }
    request
}

fn write(session: &mut Session, case: &str, topic: Topic, records: Bytes) {
    session.check(case, &request(session.version, topic, 0, records));
}

pub fn produce(session: &mut Session) {
    if session.version < 3 {
        return retired_version(session);
    }
    let topic = session.topic("topic", 1, &[("max.message.bytes", "2000")]);
    accepted(session, topic);
    misaddressed(session, topic);
    malformed(session, topic);
    idempotent(session, topic);
    check_log(session, "the log", topic, 0);
    with_topic_rules(session);
    transactional(session);
    if session.version >= ENROLLING {
        renewal::produce(session);
    }
}

/// Both brokers advertise versions 0 to 2 for the sake of old librdkafka, and serve none of them.
pub fn retired_version(session: &mut Session) {
    let request = Client::produce_request("topic", 0, batch().put("k", "v").build());
    let mut frame = session.client.encode(3, &request);
    frame[2..4].copy_from_slice(&session.version.to_be_bytes());
    session.client.write_frame(&frame).unwrap();
    let is_closed = session.client.is_closed_by_broker();
    session.note::<ProduceRequest>(session.version, "whether the connection closes", &is_closed);
}

fn accepted(session: &mut Session, topic: Topic) {
    for codec in Codec::ALL {
        let records = batch()
            .codec(codec)
            .put("a", "1")
            .header("h", None)
            .delete("b");
        write(session, &format!("{codec:?}"), topic, records.build());
    }
    let one = request(
        session.version,
        topic,
        0,
        batch().record(None, None).build(),
    );
    session.check("acks=1", &one.clone().with_acks(1));
    session.check("acks=2", &one.clone().with_acks(2));
    session
        .client
        .send(session.version, &one.with_acks(0))
        .unwrap();
    write(session, "after acks=0", topic, batch().put("", "").build());
}

fn misaddressed(session: &mut Session, topic: Topic) {
    let unknown = |name| Topic {
        name,
        id: Uuid::max(),
    };
    for (case, topic, partition) in [
        ("an unknown topic", unknown("unknown"), 0),
        ("a bad name", unknown("no spaces"), 0),
        ("an unknown partition", topic, 1),
        ("a negative partition", topic, -1),
    ] {
        let records = batch().put("k", "v").build();
        session.check(case, &request(session.version, topic, partition, records));
    }
}

fn malformed(session: &mut Session, topic: Topic) {
    let good = batch().put("k", "v").put("l", "w").build();
    let patched = |position: usize, bytes: &[u8]| {
        let mut copy = good.to_vec();
        copy[position..position + bytes.len()].copy_from_slice(bytes);
        copy
    };
    let next_year = now_ms() + 365 * 86_400_000;
    for (case, records) in [
        ("a bad checksum", patched(17, b"zzzz").into()),
        ("a base offset", reseal(patched(0, &5_i64.to_be_bytes()))),
        ("an old format", reseal(patched(16, &[1]))),
        ("a control batch", reseal(patched(21, &[0, 0x20]))),
        (
            "a false last offset",
            reseal(patched(23, &5_i32.to_be_bytes())),
        ),
        ("a false count", reseal(patched(57, &1_i32.to_be_bytes()))),
        ("no records", batch().build()),
        ("no batch", Bytes::new()),
        ("half a batch", good.slice(..good.len() - 5)),
        ("two batches", [&good[..], &good[..]].concat().into()),
        ("too large", batch().put("k", [0; 3000]).build()),
        (
            "a future date",
            batch().timestamp(next_year).put("k", "v").build(),
        ),
    ] {
        write(session, case, topic, records);
    }
}

fn idempotent(session: &mut Session, topic: Topic) {
    let (id, _) = session.client.init_producer();
    for (case, epoch, sequence) in [
        ("a first sequence", 0, 0),
        ("the next sequence", 0, 2),
        ("a resent batch", 0, 0),
        ("a gap in sequences", 0, 9),
        ("an overlapping sequence", 0, 3),
        ("a negative sequence", 0, -1),
        ("a new epoch that does not start at 0", 1, 4),
        ("a new epoch", 1, 0),
        ("an old epoch", 0, 4),
    ] {
        let records = batch()
            .producer(id, epoch, sequence)
            .put("k", "v")
            .put("l", "w");
        write(session, case, topic, records.build());
    }
    let (other, _) = session.client.init_producer();
    let records = batch().producer(other, 0, 17).put("k", "v");
    write(
        session,
        "an unknown producer in mid-sequence",
        topic,
        records.build(),
    );
}

fn with_topic_rules(session: &mut Session) {
    let settings = [
        ("cleanup.policy", "compact"),
        ("compression.type", "gzip"),
        ("message.timestamp.type", "LogAppendTime"),
    ];
    let compacted = session.topic("compacted", 1, &settings);
    let keyless = batch()
        .put("k", "v")
        .record(None, Some(b"v"))
        .record(None, None);
    write(session, "null keys", compacted, keyless.build());
    write(
        session,
        "the broker's time and codec",
        compacted,
        batch().delete("k").build(),
    );
    check_log(session, "the recompressed log", compacted, 0);

    let settings = [
        ("message.timestamp.before.max.ms", "60000"),
        ("min.insync.replicas", "2"),
    ];
    let strict = session.topic("strict", 1, &settings);
    write(
        session,
        "a date too far back",
        strict,
        batch().put("k", "v").build(),
    );
    let recent = BatchBuilder::new().put("k", "v");
    write(
        session,
        "more in-sync replicas than there are",
        strict,
        recent.build(),
    );
}

fn transactional(session: &mut Session) {
    let topic = session.topic("transactional", 1, &[]);
    let producer = Producer::init(session, "producer");
    let write = |session: &mut Session, case: &str, sequence| {
        let records = producer.batch(sequence).put("k", "v").build();
        let request = request(session.version, topic, 0, records);
        session.check(
            case,
            &request.with_transactional_id(producer.transactional_id()),
        );
    };
    if session.version < ENROLLING {
        write(session, "a partition outside the transaction", 0);
    }
    producer.add(session, topic);
    write(session, "in a transaction", 0);
    let plain = batch()
        .producer(producer.id, producer.epoch, 1)
        .put("k", "v");
    self::write(
        session,
        "a plain batch inside a transaction",
        topic,
        plain.build(),
    );
    let nameless = producer.batch(1).put("k", "v");
    self::write(session, "no transactional id", topic, nameless.build());
    Producer::init(session, "producer");
    write(session, "a fenced producer", 1);
}
