//! Produce, 3 to 13. Version 7 allows zstd, 8 says which records were refused, 11 knows
//! TRANSACTION_ABORTABLE, and 13 names topics by id.
//!
//! The answer is encoded at once and carries the tickets of its writes, so that the connection can
//! go on to the next request while they are synced.

mod decode;

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::PartitionProduceData;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, TransactionalId};

use super::{Found, partition_of, topic_by_name_or_id};
use crate::api::{Api, Context, Refusal, Reply, storage_error, text, txn};
use crate::batch::{self, Checked, Codec, Rejection};
use crate::catalog::check_topic_name;
use crate::config::TopicConfig;
use crate::store::{AppendError, Partition, Ticket};
use crate::txn::Producer;

pub(super) const API: Api =
    Api::new::<ProduceRequest>(|context, body| Box::pin(handle(context, body)));

const ZSTD_VERSION: i16 = 7;
const RECORD_ERRORS_VERSION: i16 = 8;
const ABORTABLE_VERSION: i16 = 11;
/// The most refused records that one answer lists.
const RECORD_ERRORS_MAX: usize = 10_000;
/// A compressed batch can take a millisecond to check, so others get a turn after this many.
const COMPRESSED_BATCHES_PER_TURN: usize = 8;

async fn handle(context: &mut Context, body: Bytes) -> Result<Reply, Refusal> {
    let request = context.decode_with(decode::request, body, 0).await?;
    let mut produce = Produce {
        context,
        acks: request.acks,
        transactional_id: request.transactional_id,
        tickets: Vec::new(),
        record_errors_left: RECORD_ERRORS_MAX,
        compressed_batches: 0,
        last_error: None,
        must_close: false,
    };
    let mut response = ProduceResponse::default();
    for topic in request.topic_data {
        let found = topic_by_name_or_id(context, &topic.name, topic.topic_id);
        let mut answers = TopicProduceResponse::default()
            .with_name(topic.name)
            .with_topic_id(topic.topic_id);
        if topic.partition_data.len() > 1 {
            let indexes = topic.partition_data.iter().map(|data| data.index);
            let partitions = Vec::from_iter(indexes.flat_map(|index| partition_of(&found, index)));
            Partition::prepare_for_appends(&partitions).await;
        }
        for data in topic.partition_data {
            let answer = produce.answer(&found, &answers.name, data).await;
            answers.partition_responses.push(answer);
        }
        response.responses.push(answers);
    }
    let mut reply = match (produce.acks, produce.last_error) {
        (0, None) => Reply::default(),
        // Closing is the only way to tell a producer that wants no answers.
        (0, Some(error)) => {
            return Err(Refusal::Denied(format!(
                "a write with acks=0 failed: {error}"
            )));
        }
        _ => context.encode(&response)?,
    };
    reply.tickets = produce.tickets;
    if produce.must_close {
        reply = reply.then_close("a batch was refused, and those behind it must not overtake it");
    }
    Ok(reply)
}

/// One request, as its batches are appended in turn.
struct Produce<'a> {
    context: &'a Context,
    acks: i16,
    transactional_id: Option<TransactionalId>,
    tickets: Vec<Ticket>,
    record_errors_left: usize,
    compressed_batches: usize,
    last_error: Option<ResponseError>,
    /// A refusal could not be remembered, so the batches in flight behind it must not be read.
    must_close: bool,
}

/// Why a partition's batch was not stored.
struct Failure {
    error: ResponseError,
    message: Option<String>,
    records: Vec<BatchIndexAndErrorMessage>,
}

impl Failure {
    /// Whether an idempotent producer will try again. Java's splits a batch that is too large.
    fn is_sent_again(&self, batch: &batch::Header) -> bool {
        let is_split = self.error == ResponseError::MessageTooLarge && batch.record_count > 1;
        batch.producer_id >= 0 && (self.error.is_retriable() || is_split)
    }

    /// Kafka tells where the log starts if it judged the batch by its records or by its producer.
    async fn start_offset(&self, topic: &Found, index: i32) -> i64 {
        use ResponseError::{
            InvalidProducerEpoch, InvalidRecord, InvalidTimestamp, InvalidTxnState,
            OutOfOrderSequenceNumber,
        };
        match (self.error, partition_of(topic, index)) {
            (
                InvalidProducerEpoch
                | InvalidRecord
                | InvalidTimestamp
                | InvalidTxnState
                | OutOfOrderSequenceNumber,
                Ok(partition),
            ) => partition
                .offsets()
                .await
                .map_or(-1, |offsets| offsets.start),
            _ => -1,
        }
    }
}

impl Produce<'_> {
    async fn answer(
        &mut self,
        topic: &Found,
        name: &str,
        data: PartitionProduceData,
    ) -> PartitionProduceResponse {
        let index = data.index;
        let header = batch::Header::parse(data.records.as_deref().unwrap_or_default());
        let answer = match self.append(topic, data).await {
            Ok(answer) => answer,
            Err(failure) => {
                if let Some(header) = header.ok().filter(|it| failure.is_sent_again(it)) {
                    let name = topic.as_ref().map_or(name, |topic| &topic.name);
                    self.remember_refusal(name, index, &header);
                }
                let start_offset = failure.start_offset(topic, index).await;
                self.refuse(failure).with_log_start_offset(start_offset)
            }
        };
        answer.with_index(index)
    }

    /// A topic that was named by an unknown id has no name here, and may be made again under it.
    fn remember_refusal(&mut self, topic: &str, index: i32, batch: &batch::Header) {
        let refusals = self.context.broker.store.refusals();
        self.must_close |= topic.is_empty()
            || (check_topic_name(topic).is_ok() && !refusals.add(topic, index, batch));
    }

    async fn append(
        &mut self,
        topic: &Found,
        data: PartitionProduceData,
    ) -> Result<PartitionProduceResponse, Failure> {
        let partition = partition_of(topic, data.index)?;
        if !(-1..=1).contains(&self.acks) {
            return Err(ResponseError::InvalidRequiredAcks.into());
        }
        let checked = self
            .check(data.records.unwrap_or_default(), partition.config())
            .await?;
        if checked.header.is_transactional() && self.transactional_id.is_none() {
            return Err(ResponseError::TransactionalIdAuthorizationFailed.into());
        }
        let (has_null_text, append_time) = (checked.has_null_text, checked.log_append_time);
        let header = checked.header;
        let appended = partition.append(checked).await;
        let appended = appended.map_err(|cause| self.explain(cause, &header))?;
        if has_null_text {
            warn_of_null_text(topic);
        }
        if !appended.ticket.is_durable() {
            self.tickets.push(appended.ticket);
        }
        Ok(PartitionProduceResponse::default()
            .with_base_offset(appended.base_offset)
            .with_log_append_time_ms(append_time.unwrap_or(-1))
            .with_log_start_offset(appended.start_offset))
    }

    async fn check(&mut self, bytes: Bytes, config: Arc<TopicConfig>) -> Result<Checked, Failure> {
        let codec = batch::Header::parse(&bytes).map_or(Codec::None, |header| header.codec());
        if codec == Codec::Zstd && self.context.version < ZSTD_VERSION {
            return Err(ResponseError::UnsupportedCompressionType.into());
        }
        if codec != Codec::None {
            self.compressed_batches += 1;
            if self
                .compressed_batches
                .is_multiple_of(COMPRESSED_BATCHES_PER_TURN)
            {
                tokio::task::yield_now().await;
            }
        }
        let wall_ms = self.context.broker.clock.wall_ms();
        if let Some(checked) = batch::check_if_quick(&bytes, &config, wall_ms) {
            return Ok(checked?);
        }
        let turn = Arc::clone(&self.context.budget.large_checks)
            .acquire_owned()
            .await;
        let checking = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            batch::check(bytes, &config, wall_ms)
        });
        Ok(checking
            .await
            .map_err(|_| ResponseError::UnknownServerError)??)
    }

    fn explain(&self, cause: AppendError, header: &batch::Header) -> Failure {
        let error = match (&cause, &self.transactional_id) {
            (AppendError::InvalidEpoch, _) => ResponseError::InvalidProducerEpoch,
            (AppendError::OutOfOrderSequence, _) => ResponseError::OutOfOrderSequenceNumber,
            (AppendError::NotInTransaction, Some(id)) if header.is_transactional() => {
                let producer = Producer {
                    id: header.producer_id,
                    epoch: header.producer_epoch,
                };
                let why = self
                    .context
                    .broker
                    .transactions
                    .why_not_admitted(id, producer);
                txn::write_error(why, self.context.version >= ABORTABLE_VERSION)
            }
            (AppendError::NotInTransaction, _) => ResponseError::InvalidTxnState,
            // OUT_OF_ORDER_SEQUENCE_NUMBER would have librdkafka abort its transaction.
            (AppendError::Overtaking | AppendError::TooManyProducers, _) => {
                ResponseError::KafkaStorageError
            }
            (AppendError::Storage(cause), _) => storage_error(cause),
        };
        Failure {
            message: Some(cause.to_string()),
            ..error.into()
        }
    }

    fn refuse(&mut self, mut failure: Failure) -> PartitionProduceResponse {
        self.last_error = Some(failure.error);
        let answer = PartitionProduceResponse::default()
            .with_error_code(failure.error.code())
            .with_base_offset(-1);
        if self.context.version < RECORD_ERRORS_VERSION {
            return answer;
        }
        failure.records.truncate(self.record_errors_left);
        self.record_errors_left -= failure.records.len();
        answer
            .with_error_message(failure.message.map(text))
            .with_record_errors(failure.records)
    }
}

/// Tutorials type `key:null` into the console producer and expect a delete.
fn warn_of_null_text(topic: &Found) {
    // The first partition remembers for the whole topic.
    if partition_of(topic, 0).is_ok_and(|first| first.first_null_text())
        && let Ok(topic) = topic
    {
        tracing::warn!(
            "NOT A TOMBSTONE: the compacted topic {} got a value that is the four letters \"null\". \
             It is stored as data and deletes nothing. To delete a key, send a null value: give \
             kafka-console-producer `--property null.marker=null`, or kcat `-Z` and an empty value",
            topic.name
        );
    }
}

impl From<ResponseError> for Failure {
    fn from(error: ResponseError) -> Self {
        Self {
            error,
            message: None,
            records: Vec::new(),
        }
    }
}

impl From<Rejection> for Failure {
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
