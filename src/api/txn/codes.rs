//! The coordinator's refusals as error codes. Old request versions lack some of the codes.

use kafka_protocol::ResponseError;

use crate::txn::TransactionError;

/// The code for a request to the coordinator, from a client that may know PRODUCER_FENCED.
pub(super) fn error_code(error: TransactionError, knows_fenced: bool) -> i16 {
    match error {
        TransactionError::Fenced if knows_fenced => ResponseError::ProducerFenced.code(),
        _ => write_error(error, false).code(),
    }
}

/// The same, with 0 for success.
pub(super) fn result_code(result: Result<(), TransactionError>, knows_fenced: bool) -> i16 {
    result.map_or_else(|error| error_code(error, knows_fenced), |()| 0)
}

/// The error for records, offsets or markers, from a client that may know TRANSACTION_ABORTABLE.
pub(in crate::api) fn write_error(error: TransactionError, knows_abortable: bool) -> ResponseError {
    match error {
        TransactionError::InvalidId => ResponseError::InvalidRequest,
        TransactionError::InvalidTimeout => ResponseError::InvalidTransactionTimeout,
        TransactionError::UnknownProducer => ResponseError::InvalidProducerIdMapping,
        TransactionError::Fenced => ResponseError::InvalidProducerEpoch,
        TransactionError::NotAdded if knows_abortable => ResponseError::TransactionAbortable,
        TransactionError::NotAdded | TransactionError::InvalidState => {
            ResponseError::InvalidTxnState
        }
        TransactionError::StillEnding => ResponseError::ConcurrentTransactions,
        TransactionError::LimitReached(_) => ResponseError::PolicyViolation,
        TransactionError::UnknownPartition => ResponseError::UnknownTopicOrPartition,
        TransactionError::Unavailable => ResponseError::CoordinatorNotAvailable,
    }
}
