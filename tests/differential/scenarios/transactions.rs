//! What a transactional producer asks.

use kafka_protocol::messages::add_partitions_to_txn_request::{
    AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use kafka_protocol::messages::txn_offset_commit_request::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kafka_protocol::messages::*;

use super::classic_groups::Member;
use super::commits::check_offsets;
use super::fetch::{READ_COMMITTED, check_log};
use super::renewal;
use crate::message::message;
use crate::session::Session;
use crate::setup::{Topic, batch};
use crate::support::{BatchBuilder, Client, text, wait_until};

/// Long enough that no transaction expires while the test runs.
const TIMEOUT_MS: i32 = 900_000;

/// A producer as the broker last described it. Cases copy it with one field changed.
#[derive(Clone, Copy)]
pub struct Producer {
    pub name: &'static str,
    pub id: i64,
    pub epoch: i16,
}

pub fn init_request(name: &str) -> InitProducerIdRequest {
    message!(InitProducerIdRequest {
        transactional_id: name,
        transaction_timeout_ms: TIMEOUT_MS
    })
}

impl Producer {
    pub fn init(session: &mut Session, name: &str) -> Producer {
        let name = session.name(name);
        let response = session.check_at(4, "a scenario's producer", &init_request(name));
        assert_eq!(response.error_code, 0, "{response:?}");
        Producer {
            name,
            id: response.producer_id.0,
            epoch: response.producer_epoch,
        }
    }

    /// A producer at epoch 1, so that there is an epoch before its own.
    pub fn second(session: &mut Session) -> Producer {
        Producer::init(session, "producer");
        Producer::init(session, "producer")
    }

    pub fn transactional_id(self) -> Option<TransactionalId> {
        Some(text(self.name).into())
    }

    pub fn batch(self, sequence: i32) -> BatchBuilder {
        batch()
            .producer(self.id, self.epoch, sequence)
            .transactional()
    }

    pub fn add(self, session: &mut Session, topic: Topic) {
        let request = self.add_request(3, &[(topic.name, 0)]);
        session.check_at(3, "a scenario's partition", &request);
    }

    pub fn add_offsets(self, session: &mut Session, group: &str) {
        session.check_at(3, "a scenario's group", &self.add_offsets_request(group));
    }

    pub fn write(self, session: &mut Session, topic: Topic, sequence: i32) {
        let records = self.batch(sequence).put("k", sequence.to_string()).build();
        let request = Client::produce_request(topic.name, 0, records);
        let request = request.with_transactional_id(self.transactional_id());
        session.check_at(9, "a scenario's record", &request);
    }

    pub fn end(self, session: &mut Session, commit: bool) {
        session.check_at(3, "a scenario's end", &self.end_request(commit));
        self.wait_for_markers(session);
    }

    /// Kafka answers EndTxn before it has written the markers.
    pub fn wait_for_markers(self, session: &mut Session) {
        let request = message!(DescribeTransactionsRequest {
            transactional_ids: [self.name]
        });
        wait_until("the markers", || {
            let response = session.client.call(0, &request);
            !response.transaction_states[0]
                .transaction_state
                .starts_with("Prepare")
        });
    }

    pub fn add_request(
        self,
        version: i16,
        partitions: &[(&str, i32)],
    ) -> AddPartitionsToTxnRequest {
        let topics = Vec::from_iter(partitions.iter().map(|&(name, index)| {
            message!(AddPartitionsToTxnTopic {
                name: name,
                partitions: [index]
            })
        }));
        if version <= 3 {
            return message!(AddPartitionsToTxnRequest {
                v3_and_below_transactional_id: self.name,
                v3_and_below_producer_id: self.id,
                v3_and_below_producer_epoch: self.epoch,
                v3_and_below_topics: topics,
            });
        }
        let transaction = message!(AddPartitionsToTxnTransaction {
            transactional_id: self.name,
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics: topics,
        });
        message!(AddPartitionsToTxnRequest {
            transactions: [transaction]
        })
    }

    pub fn add_offsets_request(self, group: &str) -> AddOffsetsToTxnRequest {
        message!(AddOffsetsToTxnRequest {
            transactional_id: self.name,
            producer_id: self.id,
            producer_epoch: self.epoch,
            group_id: group,
        })
    }

    pub fn commit_offset(
        self,
        member: Member,
        topic: &str,
        partition: i32,
    ) -> TxnOffsetCommitRequest {
        let partition = message!(TxnOffsetCommitRequestPartition {
            partition_index: partition,
            committed_offset: 8,
            committed_leader_epoch: 0,
            committed_metadata: "in a transaction",
        });
        message!(TxnOffsetCommitRequest {
            transactional_id: self.name,
            producer_id: self.id,
            producer_epoch: self.epoch,
            group_id: member.group,
            member_id: member.id,
            generation_id: member.generation,
            group_instance_id: member.instance_id(),
            topics: [message!(TxnOffsetCommitRequestTopic {
                name: topic,
                partitions: [partition]
            })],
        })
    }

    pub fn end_request(self, commit: bool) -> EndTxnRequest {
        message!(EndTxnRequest {
            transactional_id: self.name,
            producer_id: self.id,
            producer_epoch: self.epoch,
            committed: commit,
        })
    }

    /// The mistakes that every request from a producer can make.
    pub fn impostors(self) -> [(&'static str, Producer); 5] {
        [
            (
                "a stale epoch",
                Producer {
                    epoch: self.epoch - 1,
                    ..self
                },
            ),
            (
                "a future epoch",
                Producer {
                    epoch: self.epoch + 1,
                    ..self
                },
            ),
            (
                "another producer id",
                Producer {
                    id: 1 << 40,
                    ..self
                },
            ),
            (
                "an unknown transactional id",
                Producer {
                    name: "unknown",
                    ..self
                },
            ),
            ("an empty transactional id", Producer { name: "", ..self }),
        ]
    }
}

pub fn init_producer_id(session: &mut Session) {
    let name = session.name("producer");
    let idempotent = message!(InitProducerIdRequest {
        transactional_id: None
    });
    for (case, request) in [
        ("an idempotent producer", idempotent.clone()),
        ("another", idempotent.clone()),
        ("an empty transactional id", init_request("")),
        (
            "no timeout",
            init_request(name).with_transaction_timeout_ms(0),
        ),
        (
            "a long timeout",
            init_request(name).with_transaction_timeout_ms(TIMEOUT_MS + 1),
        ),
        ("a transactional producer", init_request(name)),
        ("its successor", init_request(name)),
    ] {
        session.check(case, &request);
    }

    let topic = session.topic("topic", 1, &[]);
    let producer = Producer::init(session, "producer");
    if session.version >= 3 {
        let producer = Producer::init(session, "bumping");
        let from = |request: InitProducerIdRequest, id: i64, epoch| {
            request
                .with_producer_id(id.into())
                .with_producer_epoch(epoch)
        };
        let bump = |id, epoch| from(init_request(producer.name), id, epoch);
        for (case, request) in [
            ("a bump of the epoch", bump(producer.id, 0)),
            ("the same bump again", bump(producer.id, 0)),
            ("a second bump", bump(producer.id, 1)),
            ("a bump from a stale epoch", bump(producer.id, 0)),
            ("a bump with another id", bump(1 << 40, 2)),
            ("an id with no epoch", bump(producer.id, -1)),
            (
                "an idempotent producer's bump",
                from(idempotent, producer.id, 0),
            ),
        ] {
            session.check(case, &request);
        }
    }
    producer.add(session, topic);
    producer.write(session, topic, 0);
    session.check("over an open transaction", &init_request(name));
    check_log(session, "the aborted transaction", topic, READ_COMMITTED);
}

pub fn add_partitions(session: &mut Session) {
    let version = session.version;
    let topic = session.topic("topic", 2, &[]).name;
    let producer = Producer::second(session);
    for (case, impostor) in producer.impostors() {
        session.check(case, &impostor.add_request(version, &[(topic, 0)]));
    }
    for (case, partitions) in [
        ("an unknown partition", &[(topic, 2)][..]),
        (
            "an unknown topic beside a good one",
            &[(topic, 1), ("unknown", 0)],
        ),
        ("a partition", &[(topic, 0)]),
        ("the same again", &[(topic, 0)]),
    ] {
        session.check(case, &producer.add_request(version, partitions));
    }
    if version >= 4 {
        for (case, index) in [
            ("verifying one that was added", 0),
            ("verifying another", 1),
        ] {
            let mut request = producer.add_request(version, &[(topic, index)]);
            request.transactions[0].verify_only = true;
            session.check(case, &request);
        }
    }
    let request = message!(DescribeTransactionsRequest {
        transactional_ids: [producer.name]
    });
    session.check_at(0, "after partitions were added", &request);
}

pub fn add_offsets(session: &mut Session) {
    let (producer, group) = (Producer::second(session), session.name("group"));
    for (case, impostor) in producer.impostors() {
        session.check(case, &impostor.add_offsets_request(group));
    }
    session.check("a group", &producer.add_offsets_request(group));
    session.check("the same again", &producer.add_offsets_request(group));
}

pub fn commit_offsets(session: &mut Session) {
    let topic = session.topic("topic", 2, &[]).name;
    let producer = Producer::second(session);
    let outsider = Member::outside(session.name("simple"));
    let commit = producer.commit_offset(outsider, topic, 0);
    session.check("a group outside the transaction", &commit);
    producer.add_offsets(session, outsider.group);
    session.check("an offset", &commit);
    session.check(
        "an unknown partition",
        &producer.commit_offset(outsider, topic, 2),
    );
    session.check(
        "an unknown topic",
        &producer.commit_offset(outsider, "unknown", 0),
    );
    for (case, impostor) in &producer.impostors()[..4] {
        session.check(case, &impostor.commit_offset(outsider, topic, 1));
    }
    check_offsets(session, "before the commit", outsider.group);
    producer.end(session, true);
    check_offsets(session, "after the commit", outsider.group);

    let member = Member::stable(session, "group");
    producer.add_offsets(session, member.group);
    let mut cases = vec![("an outsider of a busy group", Member::outside(member.group))];
    if session.version >= 3 {
        cases.push(("a member", member));
        cases.extend(&member.impostors()[..3]);
        let member = Member::stable_static(session, "static");
        producer.add_offsets(session, member.group);
        cases.extend(member.static_impostors());
    }
    for (case, member) in cases {
        session.check(case, &producer.commit_offset(member, topic, 0));
    }
    producer.end(session, false);
    check_offsets(session, "after an abort", member.group);
    if session.version >= renewal::VERSION {
        renewal::commit_offsets(session);
    }
}

pub fn end(session: &mut Session) {
    if session.version >= renewal::VERSION {
        return renewal::end(session);
    }
    let topic = session.topic("topic", 1, &[]);
    let producer = Producer::second(session);
    session.check("a commit of nothing", &producer.end_request(true));
    session.check("an abort of nothing", &producer.end_request(false));
    for (sequence, commit, name) in [(0, true, "a commit"), (1, false, "an abort")] {
        producer.add(session, topic);
        producer.write(session, topic, sequence);
        for (case, impostor) in producer.impostors() {
            session.check(case, &impostor.end_request(commit));
        }
        session.check(name, &producer.end_request(commit));
        producer.wait_for_markers(session);
        session.check(&format!("{name} again"), &producer.end_request(commit));
        session.check(
            &format!("the opposite of {name}"),
            &producer.end_request(!commit),
        );
    }
    check_log(session, "the markers", topic, READ_COMMITTED);
}
