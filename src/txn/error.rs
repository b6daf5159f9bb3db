//! Why the coordinator refuses a request.

use crate::store::StorageError;

/// A reason that the protocol has a code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransactionError {
    #[error("the transactional id is empty or too long")]
    InvalidId,
    #[error("the timeout is not between 1 and transaction.max.timeout.ms")]
    InvalidTimeout,
    #[error("the transactional id is unknown, or has another producer id")]
    UnknownProducer,
    #[error("a newer producer has the transactional id, or the transaction timed out")]
    Fenced,
    #[error("the request does not fit the state of the transaction")]
    InvalidState,
    #[error("the partition or the group was not added to the transaction")]
    NotAdded,
    /// Passing: some partition cannot take its marker yet.
    #[error("the previous transaction is still ending")]
    StillEnding,
    /// It names the setting.
    #[error("the limit {0} has been reached")]
    LimitReached(&'static str),
    #[error("the partition's topic was deleted")]
    UnknownPartition,
    /// Passing: the disk is full, or the broker is stopping.
    #[error("the change could not be stored")]
    Unavailable,
}

impl From<StorageError> for TransactionError {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Removed => Self::UnknownPartition,
            _ => Self::Unavailable,
        }
    }
}
