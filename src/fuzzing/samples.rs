//! Well-formed request frames: one for every version of every API, and a few conversations.
//!
//! They agree with the sandbox's fixture, where the topic, the group and the transactional id are
//! all [`NAME`], the data is in partition 1, and the producer has id 0 and epoch 1.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::buf::ByteBuf;
use kafka_protocol::protocol::{Encodable, Request};

use super::NOW_MS;
use crate::batch::testing::BatchBuilder;

pub(super) const NAME: &str = "t";

/// Stand-ins for what differs from run to run. They are replaced before a frame is sent.
pub(super) const TOPIC_ID: [u8; 16] = [b'T'; 16];
pub(super) const MEMBER_ID: &str = "c-MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM";
pub(super) const GENERATION: [u8; 4] = [b'G'; 4];
pub(super) const SESSION_ID: [u8; 4] = [b'S'; 4];
/// An id, and the epoch that follows it everywhere.
pub(super) const PRODUCER: [u8; 10] = [b'P'; 10];

/// A frame without its length.
pub(super) type Frame = Vec<u8>;

/// Makes up a message as the decoder asks for it, and keeps the bytes. Each array has one element,
/// each string is [`NAME`], and numbers are 1, or 0 if they are not 16 or 32 bits wide.
#[derive(Default)]
struct Improviser(Vec<u8>);

impl Improviser {
    fn say<T>(&mut self, bytes: &[u8], value: T) -> T {
        self.0.extend(bytes);
        value
    }
}

impl Buf for Improviser {
    fn remaining(&self) -> usize {
        self.chunk().len()
    }

    fn chunk(&self) -> &[u8] {
        &[0; 16]
    }

    fn advance(&mut self, size: usize) {
        self.say(&vec![0; size], ());
    }

    fn try_get_i16(&mut self) -> Result<i16, TryGetError> {
        self.say(&[0, 1], Ok(1))
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        self.say(&[0, 0, 0, 1], Ok(1))
    }

    /// A compact length is one more than it means.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        self.say(&[2], Ok(2))
    }

    fn try_copy_to_slice(&mut self, id: &mut [u8]) -> Result<(), TryGetError> {
        id.copy_from_slice(&TOPIC_ID);
        self.say(id, Ok(()))
    }
}

impl ByteBuf for Improviser {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        NAME.repeat(range.len()).into()
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        let bytes = self.peek_bytes(0..size);
        self.say(&bytes.clone(), bytes)
    }
}

fn header<R: Request>(version: i16) -> Frame {
    let mut frame = Vec::new();
    RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_client_id(Some("c".into()))
        .encode(&mut frame, R::header_version(version))
        .unwrap();
    frame
}

/// The made-up request, after `edit`.
fn frame<R: Request>(version: i16, edit: impl FnOnce(&mut R)) -> Frame {
    let mut request = R::decode(&mut Improviser::default(), version).unwrap();
    edit(&mut request);
    let mut frame = header::<R>(version);
    request.encode(&mut frame, version).unwrap();
    frame
}

fn every_version<R: Request>() -> Vec<Frame> {
    let improvise = |version| {
        let mut improviser = Improviser(header::<R>(version));
        R::decode(&mut improviser, version).unwrap();
        improviser.0
    };
    (R::VERSIONS.min..=R::VERSIONS.max).map(improvise).collect()
}

macro_rules! every_version_of {
    ($($request:ty)*) => { [$(every_version::<$request>()),*].concat() };
}

pub(super) fn singles() -> Vec<Frame> {
    every_version_of! {
        ApiVersionsRequest MetadataRequest ProduceRequest FetchRequest ListOffsetsRequest
        OffsetForLeaderEpochRequest

        FindCoordinatorRequest JoinGroupRequest SyncGroupRequest HeartbeatRequest LeaveGroupRequest
        OffsetCommitRequest OffsetFetchRequest OffsetDeleteRequest DescribeGroupsRequest
        ListGroupsRequest DeleteGroupsRequest ConsumerGroupHeartbeatRequest
        ConsumerGroupDescribeRequest

        InitProducerIdRequest AddPartitionsToTxnRequest AddOffsetsToTxnRequest EndTxnRequest
        TxnOffsetCommitRequest WriteTxnMarkersRequest DescribeProducersRequest
        DescribeTransactionsRequest ListTransactionsRequest

        CreateTopicsRequest DeleteTopicsRequest CreatePartitionsRequest DeleteRecordsRequest
        DescribeConfigsRequest AlterConfigsRequest IncrementalAlterConfigsRequest
        ListConfigResourcesRequest DescribeClusterRequest DescribeLogDirsRequest
        DescribeTopicPartitionsRequest ListPartitionReassignmentsRequest
        AlterPartitionReassignmentsRequest ElectLeadersRequest DescribeClientQuotasRequest
        AlterClientQuotasRequest DescribeQuorumRequest

        SaslHandshakeRequest SaslAuthenticateRequest DescribeAclsRequest CreateAclsRequest
        DeleteAclsRequest DescribeUserScramCredentialsRequest AlterUserScramCredentialsRequest
    }
}

fn produce(batch: BatchBuilder) -> Frame {
    let batch = batch.timestamp(NOW_MS).put("a", "5").build();
    frame(9, |request: &mut ProduceRequest| {
        request.topic_data[0].partition_data[0].records = Some(batch);
    })
}

fn init_producer() -> Frame {
    frame(0, |request: &mut InitProducerIdRequest| {
        request.transaction_timeout_ms = 60_000
    })
}

fn write_in_transaction(sequence: i32) -> Vec<Frame> {
    let batch = BatchBuilder::new().producer(0, 1, sequence).transactional();
    vec![
        frame::<AddPartitionsToTxnRequest>(3, |_| {}),
        produce(batch),
    ]
}

fn end_transaction(commit: bool) -> Frame {
    frame(3, |request: &mut EndTxnRequest| request.committed = commit)
}

/// In version 2 of the transaction protocol, with its end sent twice.
fn renewing_transaction() -> Vec<Frame> {
    let batch = BatchBuilder::new().producer(0, 1, 3).transactional();
    let batch = batch.timestamp(NOW_MS).put("a", "6").build();
    let write = frame(12, |request: &mut ProduceRequest| {
        request.topic_data[0].partition_data[0].records = Some(batch);
    });
    let end = frame::<EndTxnRequest>(5, |_| {});
    vec![write, end.clone(), end]
}

fn commit_offset(generation: i32, member: &'static str) -> Frame {
    frame(6, |request: &mut OffsetCommitRequest| {
        request.generation_id_or_member_epoch = generation;
        request.member_id = member.into();
    })
}

/// What the fixture has been through.
pub(super) fn history() -> Vec<Frame> {
    [
        vec![init_producer(), init_producer(), commit_offset(-1, "")],
        write_in_transaction(0),
        vec![end_transaction(false)],
        write_in_transaction(1),
        vec![end_transaction(true)],
        write_in_transaction(2),
    ]
    .concat()
}

pub(super) fn conversations() -> Vec<Vec<Frame>> {
    let idempotent = || produce(BatchBuilder::new().producer(9, 0, 0));
    let fetch = frame(12, |request: &mut FetchRequest| {
        (
            request.session_id,
            request.session_epoch,
            request.isolation_level,
        ) = (0, 0, 1);
        request.topics[0].partitions[0].current_leader_epoch = 0;
    });
    let list_offsets = frame(7, |request: &mut ListOffsetsRequest| {
        request.topics[0].partitions[0].current_leader_epoch = 0;
    });
    let offsets_in_transaction = frame(2, |_: &mut TxnOffsetCommitRequest| {});
    let alter_topic = frame(1, |request: &mut IncrementalAlterConfigsRequest| {
        request.validate_only = false;
        request.resources[0].resource_type = 2;
        let setting = &mut request.resources[0].configs[0];
        (setting.name, setting.value) = ("cleanup.policy".into(), Some("delete".into()));
    });
    let create_topic = frame(7, |request: &mut CreateTopicsRequest| {
        request.validate_only = false;
        let topic = &mut request.topics[0];
        topic.name = TopicName("u".into());
        topic.assignments.clear();
        (topic.configs[0].name, topic.configs[0].value) = ("segment.ms".into(), Some("10".into()));
    });
    let add_partitions = frame(3, |request: &mut CreatePartitionsRequest| {
        (request.validate_only, request.topics[0].count) = (false, 3);
    });
    let add_offsets = frame::<AddOffsetsToTxnRequest>(3, |_| {});
    vec![
        lists(),
        vec![idempotent(), idempotent(), fetch.clone(), list_offsets],
        [
            write_in_transaction(3),
            vec![end_transaction(true), fetch.clone()],
        ]
        .concat(),
        vec![
            add_offsets,
            offsets_in_transaction,
            end_transaction(true),
            init_producer(),
        ],
        renewing_transaction(),
        vec![alter_topic, frame::<DeleteRecordsRequest>(2, |_| {}), fetch],
        vec![create_topic, add_partitions],
        new_producer(),
        fetch_session(12),
        fetch_session(17),
        classic_group(),
        consumer_group(),
        access(),
        login("PLAIN", &["\0u\0p"]),
        login(
            "SCRAM-SHA-256",
            &["n,,n=u,r=nonce", "c=biws,r=nonce,p=AAAA"],
        ),
    ]
}

pub(super) fn login(mechanism: &'static str, messages: &[&'static str]) -> Vec<Frame> {
    let handshake = frame(1, |it: &mut SaslHandshakeRequest| {
        it.mechanism = mechanism.into()
    });
    let steps = messages.iter().map(|&message| {
        frame(2, |it: &mut SaslAuthenticateRequest| {
            it.auth_bytes = message.into()
        })
    });
    [handshake].into_iter().chain(steps).collect()
}

/// A whole transaction, whatever came before it.
pub(super) fn new_producer() -> Vec<Frame> {
    let (id, epoch) = (
        i64::from_be_bytes([PRODUCER[0]; 8]),
        i16::from_be_bytes([PRODUCER[0]; 2]),
    );
    vec![
        init_producer(),
        frame(3, |request: &mut AddPartitionsToTxnRequest| {
            request.v3_and_below_producer_id = id.into();
            request.v3_and_below_producer_epoch = epoch;
        }),
        produce(BatchBuilder::new().producer(id, epoch, 0).transactional()),
        frame(3, |request: &mut EndTxnRequest| {
            (request.producer_id, request.producer_epoch) = (id.into(), epoch);
        }),
    ]
}

/// It opens with two partitions, goes on unchanged after a write, and forgets one.
pub(super) fn fetch_session(version: i16) -> Vec<Frame> {
    let fetch = |epoch, named: &[i32], forgotten: &[i32]| {
        frame(version, |request: &mut FetchRequest| {
            (request.session_id, request.session_epoch) = (i32::from_be_bytes(SESSION_ID), epoch);
            let partition = |index| {
                let partition = fetch_request::FetchPartition::default().with_partition(index);
                partition.with_partition_max_bytes(200)
            };
            request.topics[0].partitions = named.iter().copied().map(partition).collect();
            request.forgotten_topics_data[0].partitions = forgotten.into();
            request.max_bytes = 1000;
        })
    };
    vec![
        fetch(0, &[0, 1], &[]),
        produce(BatchBuilder::new()),
        fetch(1, &[], &[]),
        fetch(2, &[1], &[0]),
    ]
}

fn access() -> Vec<Frame> {
    vec![
        frame(3, |request: &mut CreateAclsRequest| {
            let acl = &mut request.creations[0];
            (acl.principal, acl.host) = ("User:*".into(), "*".into());
            (acl.resource_type, acl.resource_pattern_type) = (2, 3);
            (acl.operation, acl.permission_type) = (2, 3);
        }),
        frame(1, |request: &mut AlterClientQuotasRequest| {
            request.validate_only = false;
            request.entries[0].entity[0].entity_type = "user".into();
            let change = &mut request.entries[0].ops[0];
            (change.key, change.value, change.remove) = ("producer_byte_rate".into(), 1.0, false);
        }),
        frame(0, |request: &mut AlterUserScramCredentialsRequest| {
            request.deletions.clear();
            (
                request.upsertions[0].mechanism,
                request.upsertions[0].iterations,
            ) = (1, 4096);
        }),
    ]
}

/// Requests for everything, and with no filter.
fn lists() -> Vec<Frame> {
    vec![
        frame(12, |request: &mut MetadataRequest| request.topics = None),
        frame(0, |request: &mut DescribeTopicPartitionsRequest| {
            *request = Default::default()
        }),
        frame::<ListGroupsRequest>(0, |_| {}),
        frame(0, |request: &mut ListTransactionsRequest| {
            *request = Default::default()
        }),
        frame(7, |request: &mut OffsetFetchRequest| request.topics = None),
        frame(4, |request: &mut DescribeLogDirsRequest| {
            request.topics = None
        }),
        frame(2, |request: &mut ElectLeadersRequest| {
            request.topic_partitions = None
        }),
    ]
}

pub(super) fn classic_group() -> Vec<Frame> {
    let (member, generation) = (|| MEMBER_ID.into(), i32::from_be_bytes(GENERATION));
    vec![
        frame(3, |request: &mut JoinGroupRequest| {
            (request.member_id, request.protocol_type) = ("".into(), "consumer".into());
        }),
        frame(2, |request: &mut SyncGroupRequest| {
            (request.member_id, request.assignments[0].member_id) = (member(), member());
            request.generation_id = generation;
        }),
        frame(2, |request: &mut HeartbeatRequest| {
            (request.member_id, request.generation_id) = (member(), generation);
        }),
        commit_offset(generation, MEMBER_ID),
        frame::<DescribeGroupsRequest>(5, |_| {}),
        frame(2, |request: &mut LeaveGroupRequest| {
            request.member_id = member()
        }),
    ]
}

fn consumer_group() -> Vec<Frame> {
    let heartbeat = |epoch| {
        frame(1, |request: &mut ConsumerGroupHeartbeatRequest| {
            request.member_epoch = epoch;
            (request.instance_id, request.server_assignor) = (None, None);
            request.topic_partitions = Some(Vec::new());
        })
    };
    let describe = frame::<ConsumerGroupDescribeRequest>(1, |_| {});
    vec![heartbeat(0), heartbeat(2), describe, heartbeat(-1)]
}
