//! The second half of a Produce: its response, once its batches are written or refused.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceResponse;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};

use super::failure::ProduceError;
use crate::api::envelope::Envelope;
use crate::api::topics::{Found, partition_of};
use crate::api::{Charge, Refusal, Reply, storage_error, text, txn};
use crate::broker::Broker;
use crate::store::{AppendError, Partition, Pipeline, Ticket, Written};
use crate::txn::Producer;

const RECORD_ERRORS_VERSION: i16 = 8;
const ABORTABLE_VERSION: i16 = 11;
pub const OVERTAKING: &str = "a batch was refused, and those behind it must not overtake it";

/// It holds no slice of the request, whose buffer is free as soon as its batches are written.
pub struct Response {
    pub broker: Arc<Broker>,
    pub envelope: Envelope,
    pub pipeline: Pipeline,
    pub acks: i16,
    pub transactional_id: Option<String>,
    pub topics: Vec<(TopicProduceResponse, Found, Vec<Outcome>)>,
    /// What it takes while it waits.
    pub charge: Charge,
}

pub struct Outcome {
    pub index: i32,
    pub queued: Result<Queued, ProduceError>,
}

pub struct Queued {
    pub ticket: Ticket<Written, AppendError>,
    /// If the batch is transactional.
    pub producer: Option<Producer>,
    /// In bytes and in records.
    pub size: (usize, i32),
    pub append_time: Option<i64>,
}

impl Response {
    pub async fn finish(mut self) -> Result<Reply, Refusal> {
        let (mut response, mut last_error) = (ProduceResponse::default(), None);
        for (mut topic, found, outcomes) in std::mem::take(&mut self.topics) {
            for Outcome { index, queued } in outcomes {
                let answer = match async { self.written(&found, queued?).await }.await {
                    Ok(answer) => answer,
                    Err(failure) => {
                        last_error = Some(failure.error);
                        self.refuse(failure, partition_of(&found, index).ok()).await
                    }
                };
                topic.partition_responses.push(answer.with_index(index));
            }
            response.responses.push(topic);
        }
        drop(self.charge);
        let reply = match (self.acks, last_error) {
            (0, None) => Reply::default(),
            // Closing is the only way to tell a producer that wants no answers.
            (0, Some(error)) => {
                self.envelope.count(error.code());
                return Err(Refusal::Denied(format!(
                    "a write with acks=0 failed: {error}"
                )));
            }
            _ => self.envelope.seal(response)?,
        };
        Ok(if self.pipeline.is_broken() {
            reply.then_close(OVERTAKING)
        } else {
            reply
        })
    }

    async fn written(
        &self,
        topic: &Found,
        queued: Queued,
    ) -> Result<PartitionProduceResponse, ProduceError> {
        let written = queued
            .ticket
            .await
            .map_err(|it| self.explain(it, queued.producer))?;
        if let (Ok(topic), (bytes, records)) = (topic, queued.size) {
            (topic.traffic).produced(bytes, records.unsigned_abs() as usize);
        }
        Ok(PartitionProduceResponse::default()
            .with_base_offset(written.base_offset)
            .with_log_append_time_ms(queued.append_time.unwrap_or(-1))
            .with_log_start_offset(written.start_offset))
    }

    fn explain(&self, cause: AppendError, producer: Option<Producer>) -> ProduceError {
        let error = match (&cause, self.transactional_id.as_ref().zip(producer)) {
            (AppendError::InvalidEpoch, _) => ResponseError::InvalidProducerEpoch,
            (AppendError::OutOfOrderSequence, _) => ResponseError::OutOfOrderSequenceNumber,
            (AppendError::NotInTransaction, Some((id, producer))) => {
                let why = self.broker.transactions.why_not_admitted(id, producer);
                txn::write_error(why, self.envelope.version >= ABORTABLE_VERSION)
            }
            (AppendError::NotInTransaction, None) => ResponseError::InvalidTxnState,
            // OUT_OF_ORDER_SEQUENCE_NUMBER would have librdkafka abort its transaction.
            (AppendError::Overtaking | AppendError::TooManyProducers, _) => {
                ResponseError::KafkaStorageError
            }
            (AppendError::Storage(cause), _) => storage_error(cause),
        };
        ProduceError {
            message: Some(cause.to_string()),
            ..error.into()
        }
    }

    async fn refuse(
        &self,
        failure: ProduceError,
        partition: Option<&Arc<Partition>>,
    ) -> PartitionProduceResponse {
        let mut answer = PartitionProduceResponse::default()
            .with_error_code(failure.error.code())
            .with_base_offset(-1);
        if let Some(partition) = partition.filter(|_| failure.tells_start()) {
            answer.log_start_offset = partition.offsets().await.map_or(-1, |it| it.start);
        }
        if self.envelope.version >= RECORD_ERRORS_VERSION {
            (answer.error_message, answer.record_errors) =
                (failure.message.map(text), failure.records);
        }
        answer
    }
}
