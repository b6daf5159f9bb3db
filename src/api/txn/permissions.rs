//! How permissions apply to this family's requests.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::describe_transactions_response::TransactionState;
use kafka_protocol::messages::txn_offset_commit_request::TxnOffsetCommitRequestTopic;
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::*;

use crate::api::Context;
use crate::api::permission::{
    Cluster, EachTopic, EachTransaction, Group, Listed, Permission, Refuse, Transaction, Verdict,
    amend, names, refused_by_code, require, withhold,
};
use crate::auth::acl::Operation;
use crate::auth::acl::ResourceType::{Topic, TransactionalId};

names!(Transaction, transactional_id:
    AddOffsetsToTxnRequest, EndTxnRequest, TxnOffsetCommitRequest
);
names!(Transaction, v3_and_below_transactional_id: AddPartitionsToTxnRequest);
names!(Group, group_id: AddOffsetsToTxnRequest, TxnOffsetCommitRequest);

refused_by_code!(AddOffsetsToTxnRequest, EndTxnRequest);

/// On the transactional id. A producer with none needs it on any one topic, or IdempotentWrite.
pub(super) struct TransactionOrAnyTopic(pub Operation);

impl Permission<InitProducerIdRequest> for TransactionOrAnyTopic {
    fn check(
        &self,
        context: &mut Context,
        request: &mut InitProducerIdRequest,
    ) -> Verdict<InitProducerIdRequest> {
        match &request.transactional_id {
            Some(id) => require(context, request, (self.0, TransactionalId), id),
            None if context.caller.may_any(self.0, Topic) => Ok(None),
            None => Cluster(Operation::IdempotentWrite).check(context, request),
        }
    }
}

impl Refuse for InitProducerIdRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> InitProducerIdResponse {
        InitProducerIdResponse::default()
            .with_error_code(error.code())
            .with_producer_epoch(-1)
    }
}

impl Refuse for AddPartitionsToTxnRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> AddPartitionsToTxnResponse {
        let topics = self.v3_and_below_topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|&index| {
                AddPartitionsToTxnPartitionResult::default()
                    .with_partition_index(index)
                    .with_partition_error_code(error.code())
            });
            AddPartitionsToTxnTopicResult::default()
                .with_name(topic.name.clone())
                .with_results_by_partition(partitions.collect())
        });
        AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(topics.collect())
    }
}

fn uncommitted(
    topic: &TxnOffsetCommitRequestTopic,
    error: ResponseError,
) -> TxnOffsetCommitResponseTopic {
    let partitions = topic.partitions.iter().map(|partition| {
        TxnOffsetCommitResponsePartition::default()
            .with_partition_index(partition.partition_index)
            .with_error_code(error.code())
    });
    TxnOffsetCommitResponseTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(partitions.collect())
}

impl Refuse for TxnOffsetCommitRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> TxnOffsetCommitResponse {
        let topics = self.topics.iter().map(|topic| uncommitted(topic, error));
        TxnOffsetCommitResponse::default().with_topics(topics.collect())
    }
}

impl Permission<TxnOffsetCommitRequest> for EachTopic {
    fn check(
        &self,
        context: &mut Context,
        request: &mut TxnOffsetCommitRequest,
    ) -> Verdict<TxnOffsetCommitRequest> {
        let denied = withhold(context, (self.0, Topic), &mut request.topics, |it| &it.name);
        amend(move |_, response: &mut TxnOffsetCommitResponse| {
            let error = ResponseError::TopicAuthorizationFailed;
            (response.topics).extend(denied.iter().map(|topic| uncommitted(topic, error)));
        })
    }
}

impl Refuse for WriteTxnMarkersRequest {
    fn refuse(&self, error: ResponseError, _: i16) -> WriteTxnMarkersResponse {
        let markers = self.markers.iter().map(|marker| {
            let topics = marker.topics.iter().map(|topic| {
                let partitions = topic.partition_indexes.iter().map(|&index| {
                    WritableTxnMarkerPartitionResult::default()
                        .with_partition_index(index)
                        .with_error_code(error.code())
                });
                WritableTxnMarkerTopicResult::default()
                    .with_name(topic.name.clone())
                    .with_partitions(partitions.collect())
            });
            WritableTxnMarkerResult::default()
                .with_producer_id(marker.producer_id)
                .with_topics(topics.collect())
        });
        WriteTxnMarkersResponse::default().with_markers(markers.collect())
    }
}

impl Permission<DescribeTransactionsRequest> for EachTransaction {
    fn check(
        &self,
        context: &mut Context,
        request: &mut DescribeTransactionsRequest,
    ) -> Verdict<DescribeTransactionsRequest> {
        let ids = &mut request.transactional_ids;
        let denied = withhold(context, (self.0, TransactionalId), ids, |it| it);
        amend(|_, response: &mut DescribeTransactionsResponse| {
            let denied = denied.into_iter().map(|id| {
                TransactionState::default()
                    .with_transactional_id(id)
                    .with_error_code(ResponseError::TransactionalIdAuthorizationFailed.code())
            });
            response.transaction_states.extend(denied);
        })
    }
}

impl Permission<ListTransactionsRequest> for Listed {
    fn check(
        &self,
        _: &mut Context,
        _: &mut ListTransactionsRequest,
    ) -> Verdict<ListTransactionsRequest> {
        let operation = self.0;
        amend(move |caller, response: &mut ListTransactionsResponse| {
            (response.transaction_states)
                .retain(|it| caller.may(operation, TransactionalId, &it.transactional_id));
        })
    }
}
