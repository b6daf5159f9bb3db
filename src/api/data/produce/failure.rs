//! Why a partition's batch was not stored, in the protocol's terms.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_response::BatchIndexAndErrorMessage;

use crate::batch::{self, Rejection};

pub struct ProduceError {
    pub error: ResponseError,
    pub message: Option<String>,
    pub records: Vec<BatchIndexAndErrorMessage>,
}

impl ProduceError {
    /// Whether an idempotent producer will try again. Java's splits a batch that is too large.
    pub fn is_sent_again(&self, batch: &batch::Header) -> bool {
        let is_split = self.error == ResponseError::MessageTooLarge && batch.record_count > 1;
        // Clients retry it, though the protocol crate says otherwise.
        let is_early = self.error == ResponseError::ConcurrentTransactions;
        batch.producer_id >= 0 && (self.error.is_retriable() || is_split || is_early)
    }

    /// Kafka tells where the log starts if it judged the batch by its records or by its producer.
    pub fn tells_start(&self) -> bool {
        matches!(
            self.error,
            ResponseError::InvalidProducerEpoch
                | ResponseError::InvalidRecord
                | ResponseError::InvalidTimestamp
                | ResponseError::InvalidTxnState
                | ResponseError::OutOfOrderSequenceNumber
        )
    }
}

impl From<ResponseError> for ProduceError {
    fn from(error: ResponseError) -> Self {
        Self {
            error,
            message: None,
            records: Vec::new(),
        }
    }
}

impl From<Rejection> for ProduceError {
    fn from(rejection: Rejection) -> Self {
        let records = rejection.record_errors.into_iter().map(|record| {
            BatchIndexAndErrorMessage::default()
                .with_batch_index(record.index)
                .with_batch_index_error_message(Some(record.message.into()))
        });
        let error = ResponseError::try_from_code(rejection.kind as i16);
        Self {
            error: error.unwrap_or(ResponseError::InvalidRecord),
            message: Some(rejection.message),
            records: records.collect(),
        }
    }
}
