//! A request of any API and version in which every array has one element.
//!
//! The protocol crate's own decoder is run over a buffer that makes up whatever is asked of it and
//! writes it down. Every number is 1, and every string one letter.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::buf::ByteBuf;
use kafka_protocol::protocol::{Encodable, Request};

use crate::support::Client;

/// What a sample's strings and enumerations hold.
#[derive(Clone, Copy)]
pub struct Filling {
    pub letter: u8,
    pub choice: i8,
}

/// A request with its header.
pub struct Sample {
    pub frame: Vec<u8>,
    /// Where the numbers are that may be counts or lengths. A varint takes one byte.
    pub counts: Vec<Range<usize>>,
}

/// One API's types, behind functions.
pub struct Kind {
    pub key: i16,
    pub sample: fn(i16, Filling) -> Sample,
    /// Reads an answer, and fails unless it decodes with nothing left over.
    pub receive: fn(&mut Client, i16) -> std::io::Result<()>,
}

impl Kind {
    const fn of<R: Request>() -> Self {
        Self {
            key: R::KEY,
            sample: sample::<R>,
            receive: |client, version| client.receive::<R>(version).map(drop),
        }
    }
}

/// Each API that the broker advertises, at each version that it serves.
pub fn advertised(client: &mut Client) -> Vec<(&'static Kind, i16)> {
    let mut all = Vec::new();
    for api in client.call(0, &ApiVersionsRequest::default()).api_keys {
        let kind = KINDS.iter().find(|kind| kind.key == api.api_key);
        let kind = kind.unwrap_or_else(|| panic!("add API {} to KINDS", api.api_key));
        let is_produce = api.api_key == ProduceRequest::KEY;
        let first = if is_produce { 3 } else { api.min_version };
        all.extend((first..=api.max_version).map(|version| (kind, version)));
    }
    all
}

macro_rules! kinds {
    ($($request:ident)*) => { &[$(Kind::of::<$request>()),*] };
}

const KINDS: &[Kind] = kinds! {
    ProduceRequest FetchRequest ListOffsetsRequest MetadataRequest OffsetForLeaderEpochRequest
    ApiVersionsRequest FindCoordinatorRequest JoinGroupRequest SyncGroupRequest HeartbeatRequest
    LeaveGroupRequest OffsetCommitRequest OffsetFetchRequest OffsetDeleteRequest
    DescribeGroupsRequest ListGroupsRequest DeleteGroupsRequest ConsumerGroupHeartbeatRequest
    ConsumerGroupDescribeRequest InitProducerIdRequest AddPartitionsToTxnRequest
    AddOffsetsToTxnRequest EndTxnRequest TxnOffsetCommitRequest WriteTxnMarkersRequest
    DescribeProducersRequest DescribeTransactionsRequest ListTransactionsRequest
    CreateTopicsRequest DeleteTopicsRequest CreatePartitionsRequest DeleteRecordsRequest
    DescribeConfigsRequest AlterConfigsRequest IncrementalAlterConfigsRequest
    ListConfigResourcesRequest DescribeClusterRequest DescribeLogDirsRequest
    DescribeTopicPartitionsRequest ListPartitionReassignmentsRequest
    AlterPartitionReassignmentsRequest ElectLeadersRequest DescribeQuorumRequest
    DescribeAclsRequest CreateAclsRequest DeleteAclsRequest DescribeClientQuotasRequest
    AlterClientQuotasRequest SaslHandshakeRequest SaslAuthenticateRequest
    DescribeUserScramCredentialsRequest AlterUserScramCredentialsRequest
};

fn sample<R: Request>(version: i16, filling: Filling) -> Sample {
    let mut frame = Vec::new();
    RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .encode(&mut frame, R::header_version(version))
        .unwrap();
    let mut inventor = Inventor {
        sample: Sample {
            frame,
            counts: Vec::new(),
        },
        filling,
    };
    R::decode(&mut inventor, version).unwrap();
    inventor.sample
}

struct Inventor {
    sample: Sample,
    filling: Filling,
}

impl Inventor {
    fn write(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.sample.frame.len();
        self.sample.frame.extend(bytes);
        start..self.sample.frame.len()
    }
}

/// What is not made up below, such as offsets and ids, is zero.
impl Buf for Inventor {
    fn remaining(&self) -> usize {
        usize::MAX
    }

    fn chunk(&self) -> &[u8] {
        &[0; 16]
    }

    fn advance(&mut self, size: usize) {
        self.write(&vec![0; size]);
    }

    fn try_get_i8(&mut self) -> Result<i8, TryGetError> {
        self.write(&self.filling.choice.to_be_bytes());
        Ok(self.filling.choice)
    }

    fn try_get_i16(&mut self) -> Result<i16, TryGetError> {
        self.write(&[0, 1]);
        Ok(1)
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let place = self.write(&[0, 0, 0, 1]);
        self.sample.counts.push(place);
        Ok(1)
    }

    /// A compact length of one. It also makes two tagged fields that no request defines.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let place = self.write(&[2]);
        self.sample.counts.push(place);
        Ok(2)
    }
}

impl ByteBuf for Inventor {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        vec![self.filling.letter; range.len()].into()
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        let bytes = self.peek_bytes(0..size);
        self.write(&bytes);
        // The letter need not be UTF-8.
        vec![b't'; size].into()
    }
}
