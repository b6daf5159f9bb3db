//! Producer ids and transactions.
//!
//! ApiVersions names no `transaction.version` feature, so every client speaks version 1 of the
//! transaction protocol. The request versions that only version 2 or other brokers use are left out.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod codes;
mod describe_producers;
mod describe_transactions;
mod end_txn;
mod init_producer_id;
mod list_transactions;
mod txn_offset_commit;
mod write_txn_markers;

use kafka_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, DescribeProducersRequest,
    DescribeTransactionsRequest, EndTxnRequest, InitProducerIdRequest, ListTransactionsRequest,
    ProducerId, TxnOffsetCommitRequest, WriteTxnMarkersRequest,
};

pub(super) use codes::write_error;

use super::{Api, api};
use crate::txn::{Phase, Producer};

pub(super) const APIS: &[Api] = &[
    api!(AddPartitionsToTxnRequest, add_partitions_to_txn::handle).versions(0..=3),
    api!(EndTxnRequest, end_txn::handle).versions(0..=4),
    api!(AddOffsetsToTxnRequest, add_offsets_to_txn::handle),
    api!(TxnOffsetCommitRequest, txn_offset_commit::handle).versions(0..=4),
    api!(InitProducerIdRequest, init_producer_id::handle),
    api!(WriteTxnMarkersRequest, write_txn_markers::handle),
    api!(DescribeProducersRequest, describe_producers::handle),
    api!(DescribeTransactionsRequest, describe_transactions::handle),
    api!(ListTransactionsRequest, list_transactions::handle),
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
