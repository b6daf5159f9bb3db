//! Why a producer's batch was refused.

use super::BatchError;

/// A refused batch. Nothing of it is stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub kind: RejectionKind,
    pub message: String,
    /// The records at fault, in order, if the fault is theirs. A very long list is cut short.
    pub record_errors: Vec<RecordError>,
}

/// Each is named after the error that Kafka gives, and has its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i16)]
pub enum RejectionKind {
    CorruptMessage = 2,
    MessageTooLarge = 10,
    RecordListTooLarge = 18,
    InvalidTimestamp = 32,
    InvalidRecord = 87,
}

/// One record that broke a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordError {
    /// Its place in the batch, from 0.
    pub index: i32,
    pub message: String,
}

impl RejectionKind {
    pub(super) fn because(self, message: impl Into<String>) -> Rejection {
        Rejection {
            kind: self,
            message: message.into(),
            record_errors: Vec::new(),
        }
    }
}

impl From<BatchError> for Rejection {
    fn from(error: BatchError) -> Self {
        let kind = match error {
            BatchError::Checksum { .. } | BatchError::Truncated { .. } => {
                RejectionKind::CorruptMessage
            }
            // Producers answer this one by splitting the batch.
            BatchError::TooLarge { .. } => RejectionKind::MessageTooLarge,
            _ => RejectionKind::InvalidRecord,
        };
        kind.because(format!("Invalid record batch: {error}"))
    }
}
