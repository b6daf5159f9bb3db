//! Produce, 3 to 13. Version 7 allows zstd, 8 says which records were refused, 11 knows
//! TRANSACTION_ABORTABLE, 12 adds its partitions to the transaction, and 13 names topics by id.
//!
//! The handler checks each batch and queues it. Its reply is pending until they are durable, so
//! that the connection can go on to the next request meanwhile.

mod decode;
mod enrol;
mod failure;
mod response;

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::PartitionProduceData;
use kafka_protocol::messages::produce_response::TopicProduceResponse;

use self::failure::ProduceError;
use self::response::{OVERTAKING, Outcome, Queued, Response};
use super::{Found, partition_of, topic_by_name_or_id};
use crate::api::{Budget, Context, Refusal, Reply, text};
use crate::auth::quota::Quota;
use crate::batch::{self, Checked, Codec};
use crate::catalog::check_topic_name;
use crate::config::TopicConfig;
use crate::txn::Producer;

const ZSTD_VERSION: i16 = 7;
/// The most refused records that one answer lists.
const RECORD_ERRORS_MAX: usize = 10_000;
/// A compressed batch can take a millisecond to check, so others get a turn after this many.
const COMPRESSED_BATCHES_PER_TURN: usize = 8;
/// About what a queued batch, or a refused record, takes until it is answered.
const OUTCOME_BYTES: usize = 512;

pub(super) async fn decode(context: &mut Context, body: Bytes) -> Result<ProduceRequest, Refusal> {
    context.decode_with(decode::request, body, 0).await
}

pub(super) async fn handle(
    context: &mut Context,
    request: ProduceRequest,
) -> Result<Reply, Refusal> {
    // A larger frame has a charge of its own, which it took in its turn.
    let uncharged_bytes = Some(context.frame_bytes).filter(|&bytes| bytes <= Budget::FREE_BYTES);
    let must_wait = context.decoded.is_some() || context.budget.writes.is_twice_over(0);
    if must_wait && uncharged_bytes.is_some() {
        context.budget.writes.room().await;
    }
    let mut topics = Vec::from_iter(request.topic_data.iter().map(|topic| {
        let found = topic_by_name_or_id(context, &topic.name, topic.topic_id);
        let answers = TopicProduceResponse::default().with_name(text(&**topic.name).into());
        (answers.with_topic_id(topic.topic_id), found, Vec::new())
    }));
    let has_valid_acks = (-1..=1).contains(&request.acks);
    let transaction = match &request.transactional_id {
        Some(id) if has_valid_acks => {
            let found = Vec::from_iter(topics.iter().map(|(_, found, _)| found));
            // Boxed, so that the future of a plain request stays small.
            Box::pin(enrol::partitions(context, id, &request.topic_data, found)).await
        }
        _ => Err(ResponseError::TransactionalIdAuthorizationFailed),
    };
    let mut produce = Produce {
        context,
        has_valid_acks,
        transaction,
        record_errors: 0,
        compressed_batches: 0,
        must_close: false,
    };
    let mut outcomes = 0;
    for (topic, (_, found, queued)) in request.topic_data.into_iter().zip(&mut topics) {
        for data in topic.partition_data {
            queued.push(produce.take(found, &topic.name, data).await);
        }
        outcomes += 1 + queued.len();
    }
    let mut charge = context.budget.writes.charge();
    charge.add(uncharged_bytes.unwrap_or(0) + (outcomes + produce.record_errors) * OUTCOME_BYTES);
    let must_close = produce.must_close;
    let response = Response {
        broker: Arc::clone(&context.broker),
        envelope: context.envelope(Some((Quota::Produce, context.frame_bytes))),
        pipeline: context.pipeline.clone(),
        acks: request.acks,
        transactional_id: request.transactional_id.map(|id| id.to_string()),
        topics,
        charge,
    };
    let reply = Reply {
        pending: Some(Box::pin(response.finish())),
        ..Reply::default()
    };
    Ok(if must_close {
        reply.then_close(OVERTAKING)
    } else {
        reply
    })
}

/// One request, as its batches are queued in turn.
struct Produce<'a> {
    context: &'a Context,
    has_valid_acks: bool,
    /// Whether its transactional batches may go on to their partitions.
    transaction: Result<(), ResponseError>,
    record_errors: usize,
    compressed_batches: usize,
    /// A refusal could not be remembered, so the batches in flight behind it must not be read.
    must_close: bool,
}

impl Produce<'_> {
    async fn take(&mut self, topic: &Found, name: &str, data: PartitionProduceData) -> Outcome {
        let index = data.index;
        let header = batch::Header::parse(data.records.as_deref().unwrap_or_default());
        let mut queued = self.queue(topic, data).await;
        if let Err(failure) = &mut queued {
            failure
                .records
                .truncate(RECORD_ERRORS_MAX - self.record_errors);
            self.record_errors += failure.records.len();
            if let Some(header) = header.ok().filter(|it| failure.is_sent_again(it)) {
                let name = topic.as_ref().map_or(name, |topic| &topic.name);
                self.remember_refusal(name, index, &header);
            }
        }
        Outcome { index, queued }
    }

    /// A topic that was named by an unknown id has no name here, and may be made again under it.
    fn remember_refusal(&mut self, topic: &str, index: i32, batch: &batch::Header) {
        let refusals = self.context.broker.store.refusals();
        self.must_close |= topic.is_empty()
            || (check_topic_name(topic).is_ok() && !refusals.add(topic, index, batch));
    }

    async fn queue(
        &mut self,
        topic: &Found,
        data: PartitionProduceData,
    ) -> Result<Queued, ProduceError> {
        let partition = partition_of(topic, data.index)?;
        if !self.has_valid_acks {
            return Err(ResponseError::InvalidRequiredAcks.into());
        }
        let checked = (self.check(data.records.unwrap_or_default(), partition.config())).await?;
        let header = checked.header;
        if header.is_transactional() {
            self.transaction?;
        }
        if checked.has_null_text {
            warn_of_null_text(topic);
        }
        Ok(Queued {
            producer: header.is_transactional().then(|| Producer::of(&header)),
            size: (header.size, header.record_count),
            append_time: checked.log_append_time,
            ticket: partition.append_in(self.context.pipeline.clone(), checked),
        })
    }

    async fn check(
        &mut self,
        bytes: Bytes,
        config: Arc<TopicConfig>,
    ) -> Result<Checked, ProduceError> {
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
