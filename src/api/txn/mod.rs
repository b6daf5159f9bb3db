//! Producer ids and transactions.
//!
//! A request's version says which transaction protocol it speaks. The second (KIP-890) begins with
//! Produce 12, TxnOffsetCommit 5 and EndTxn 5. The versions that only brokers use are left out.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod codes;
mod describe_producers;
mod describe_transactions;
mod end_txn;
mod init_producer_id;
mod list_transactions;
mod permissions;
mod txn_offset_commit;
mod write_txn_markers;

use kafka_protocol::messages::*;

pub(super) use self::codes::write_error;
use self::permissions::TransactionOrAnyTopic;
use super::permission::{
    AnyTopic, Cluster, ClusterOr, EachTopic, EachTransaction, Group, Listed, Topics, Transaction,
};
use super::{Api, api};
use crate::auth::acl::Operation::{Alter, ClusterAction, Describe, Read, Write};
use crate::txn::{Phase, Producer};

#[rustfmt::skip]
pub(super) const APIS: &[Api] = &[
    api!(AddPartitionsToTxnRequest, 0..=3, [Transaction(Write), Topics(Write)], add_partitions_to_txn::handle),
    api!(EndTxnRequest, 0..=5, [Transaction(Write)], end_txn::handle),
    api!(AddOffsetsToTxnRequest, 0..=4, [Transaction(Write), Group(Read)], add_offsets_to_txn::handle),
    api!(TxnOffsetCommitRequest, 0..=5, [Transaction(Write), Group(Read), EachTopic(Read)], txn_offset_commit::handle),
    api!(InitProducerIdRequest, 0..=5, [TransactionOrAnyTopic(Write)], init_producer_id::handle),
    api!(WriteTxnMarkersRequest, 1..=1, [ClusterOr(ClusterAction, Cluster(Alter)), AnyTopic], write_txn_markers::handle),
    api!(DescribeProducersRequest, 0..=0, [Topics(Read)], describe_producers::handle),
    api!(DescribeTransactionsRequest, 0..=0, [EachTransaction(Describe)], describe_transactions::handle),
    api!(ListTransactionsRequest, 0..=2, [Listed(Describe)], list_transactions::handle),
];

fn producer(id: ProducerId, epoch: i16) -> Producer {
    Producer { id: id.0, epoch }
}

/// Kafka's name for a phase.
fn state_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Empty => "Empty",
        Phase::Ongoing => "Ongoing",
        Phase::Decided { commit: true } => "PrepareCommit",
        Phase::Decided { commit: false } => "PrepareAbort",
        Phase::Complete { commit: true } => "CompleteCommit",
        Phase::Complete { commit: false } => "CompleteAbort",
    }
}
