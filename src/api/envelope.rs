//! The last step of every request: its answer is counted, told of any throttling, and framed.

use std::sync::Arc;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, HeaderVersion};

use super::{Budget, Part, Refusal, Reply};
use crate::metrics::Meter;

/// What it takes to answer one request. Only [`super::Context::envelope`] makes one.
pub(super) struct Envelope {
    pub version: i16,
    pub correlation_id: i32,
    /// How long the client must wait before its next request.
    pub throttle_ms: i32,
    pub budget: Arc<Budget>,
    pub meter: Meter,
}

impl Envelope {
    pub fn seal<M: Response>(self, mut response: M) -> Result<Reply, Refusal> {
        response.set_throttle_ms(self.throttle_ms);
        response.each_code(&mut |code| self.count(code));
        let encode = || {
            let mut frame = Vec::with_capacity(9 + response.compute_size(self.version)?);
            frame.extend_from_slice(&[0; 4]);
            ResponseHeader::default()
                .with_correlation_id(self.correlation_id)
                .encode(&mut frame, M::header_version(self.version))?;
            response.encode(&mut frame, self.version).map(|()| frame)
        };
        let mut frame = encode().map_err(|error| Refusal::Unencodable(error.to_string()))?;
        let size = i32::try_from(frame.len() - 4)
            .map_err(|_| Refusal::Unencodable("it is larger than 2 GiB".to_owned()))?;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        Ok(self.seal_parts(vec![Part::Bytes(frame.into())]))
    }

    /// For a frame that was encoded by hand.
    pub fn seal_parts(self, parts: Vec<Part>) -> Reply {
        self.meter.sent(parts.iter().map(Part::len).sum());
        Reply::new(parts, &self.budget)
    }

    /// Counts an error code of the answer, unless it is 0.
    pub fn count(&self, code: i16) {
        if code != 0 {
            self.meter.error(code);
        }
    }
}

/// A response whose throttle time and error codes can be found.
pub(super) trait Response: Encodable + HeaderVersion {
    fn set_throttle_ms(&mut self, _ms: i32) {}
    fn each_code(&self, visit: &mut impl FnMut(i16));
}

/// Follows a path of lists to the codes at its end.
macro_rules! each_code {
    ($item:expr, $visit:ident, $code:ident) => {
        $visit($item.$code)
    };
    ($item:expr, $visit:ident, $list:ident $($rest:ident)+) => {
        for item in &$item.$list {
            each_code!(item, $visit, $($rest)+);
        }
    };
}

/// Implements [`Response`], given the paths to each one's codes and the field of its throttle time.
macro_rules! responses {
    ($($type:ty: $($($path:ident).+),+ $(=> $throttle:ident)?;)+) => {$(
        impl Response for $type {
            $(fn set_throttle_ms(&mut self, ms: i32) {
                self.$throttle = ms;
            })?

            fn each_code(&self, visit: &mut impl FnMut(i16)) {
                $(each_code!(self, visit, $($path)+);)+
            }
        }
    )+};
}

/// Likewise for those that have `throttle_time_ms`, as nearly all do.
macro_rules! throttled {
    ($($type:ty: $($($path:ident).+),+;)+) => {
        responses! { $($type: $($($path).+),+ => throttle_time_ms;)+ }
    };
}

responses! {
    DescribeQuorumResponse: error_code, topics.partitions.error_code;
    SaslAuthenticateResponse: error_code;
    SaslHandshakeResponse: error_code;
    WriteTxnMarkersResponse: markers.topics.partitions.error_code;
}

throttled! {
    AddOffsetsToTxnResponse: error_code;
    AddPartitionsToTxnResponse:
        results_by_topic_v3_and_below.results_by_partition.partition_error_code;
    AlterClientQuotasResponse: entries.error_code;
    AlterConfigsResponse: responses.error_code;
    AlterPartitionReassignmentsResponse: error_code, responses.partitions.error_code;
    AlterUserScramCredentialsResponse: results.error_code;
    ApiVersionsResponse: error_code;
    ConsumerGroupDescribeResponse: groups.error_code;
    ConsumerGroupHeartbeatResponse: error_code;
    CreateAclsResponse: results.error_code;
    CreatePartitionsResponse: results.error_code;
    CreateTopicsResponse: topics.error_code;
    DeleteAclsResponse: filter_results.error_code, filter_results.matching_acls.error_code;
    DeleteGroupsResponse: results.error_code;
    DeleteRecordsResponse: topics.partitions.error_code;
    DeleteTopicsResponse: responses.error_code;
    DescribeAclsResponse: error_code;
    DescribeClientQuotasResponse: error_code;
    DescribeClusterResponse: error_code;
    DescribeConfigsResponse: results.error_code;
    DescribeGroupsResponse: groups.error_code;
    DescribeLogDirsResponse: error_code, results.error_code;
    DescribeProducersResponse: topics.partitions.error_code;
    DescribeTopicPartitionsResponse: topics.error_code;
    DescribeTransactionsResponse: transaction_states.error_code;
    DescribeUserScramCredentialsResponse: error_code, results.error_code;
    ElectLeadersResponse: error_code, replica_election_results.partition_result.error_code;
    EndTxnResponse: error_code;
    FetchResponse: error_code;
    FindCoordinatorResponse: error_code, coordinators.error_code;
    HeartbeatResponse: error_code;
    IncrementalAlterConfigsResponse: responses.error_code;
    InitProducerIdResponse: error_code;
    JoinGroupResponse: error_code;
    LeaveGroupResponse: error_code, members.error_code;
    ListConfigResourcesResponse: error_code;
    ListGroupsResponse: error_code;
    ListOffsetsResponse: topics.partitions.error_code;
    ListPartitionReassignmentsResponse: error_code;
    ListTransactionsResponse: error_code;
    MetadataResponse: topics.error_code;
    OffsetCommitResponse: topics.partitions.error_code;
    OffsetDeleteResponse: error_code, topics.partitions.error_code;
    OffsetFetchResponse: error_code, topics.partitions.error_code,
        groups.error_code, groups.topics.partitions.error_code;
    OffsetForLeaderEpochResponse: topics.partitions.error_code;
    ProduceResponse: responses.partition_responses.error_code;
    SyncGroupResponse: error_code;
    TxnOffsetCommitResponse: topics.partitions.error_code;
}
