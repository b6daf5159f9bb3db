//! Fetch, 4 to 18. Version 7 adds sessions, which we decline, so clients keep sending whole
//! requests. Version 9 adds leader epochs, 12 is flexible, and 13 names topics by id.
//!
//! A fetch reads every partition once. If that is not enough, it drops what it read, so that it
//! pins no file, and sleeps until one of them grows or its time is up.

mod encode;
mod pass;

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use self::pass::{Answer, Pass, Unread};
use super::{Found, partition_of, topic_by_name_or_id};
use crate::api::{Context, Refusal, Reply};
use crate::auth::quota::Quota;
use crate::store::WatchGuard;

/// The session epochs of a whole request: one that asks for a session, and one that does not.
const WHOLE_REQUEST_EPOCHS: [i32; 2] = [0, -1];

/// The topics, partitions and offsets for which a connection's last answer held only the empty
/// batch that covers the end of the log. kafkajs asks for that again and again, so a repeat is no
/// reason to answer early.
pub(in crate::api) type Covers = HashSet<(Uuid, i32, i64)>;

/// kafka-go's reader, which goes no higher than this version, jumps back to offset 1 when an answer
/// holds only an empty batch, unless the answer comes after its wait is over. So up to this version
/// the batch that covers the log's end always waits.
const KAFKA_GO_VERSION: i16 = 10;
/// kafka-go rounds its wait down to a millisecond when it sends it.
const ROUNDING: Duration = Duration::from_millis(2);
/// An empty answer looks like the end of the log to a simple client. So, as in Kafka, a fetch that
/// has nothing else outlasts its own wait for a read from the bucket, by this much at most.
const BUCKET_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn handle(context: &mut Context, request: FetchRequest) -> Result<Reply, Refusal> {
    if !WHOLE_REQUEST_EPOCHS.contains(&request.session_epoch) {
        let error = ResponseError::FetchSessionIdNotFound;
        return context.answer(FetchResponse::default().with_error_code(error.code()));
    }
    let mut topics = find_topics(context, &request);
    let mut pass = Pass::read(context, &request, &topics).await;
    if pass.awaits_bucket() || (request.max_wait_ms > 0 && !pass.is_enough(request.min_bytes)) {
        drop(pass);
        pass = long_poll(context, &request, &topics).await;
        // A right that was taken away meanwhile must not last for as long as a client cares to wait.
        if context.caller.is_bound() {
            topics = find_topics(context, &request);
            if topics.iter().any(Result::is_err) {
                pass = Pass::read(context, &request, &topics).await;
            }
        }
    }
    context.last_covers = pass.covers;
    let bytes = count_records(&request, &topics, &pass.answers);
    let envelope = context.envelope(Some((Quota::Fetch, bytes)));
    for answer in &pass.answers {
        if let Err(Unread::Failed(error)) = answer {
            envelope.count(error.code());
        }
    }
    let header = (envelope.correlation_id, envelope.throttle_ms);
    let parts = encode::frame(header, envelope.version, &request, pass.answers)?;
    Ok(envelope.seal_parts(parts))
}

fn find_topics(context: &Context, request: &FetchRequest) -> Vec<Found> {
    let topics = request.topics.iter();
    Vec::from_iter(topics.map(|it| topic_by_name_or_id(context, &it.topic, it.topic_id)))
}

/// Adds the bytes that were read to each topic's traffic, and returns their sum.
fn count_records(request: &FetchRequest, topics: &[Found], answers: &[Answer]) -> usize {
    let (mut answers, mut total) = (answers.iter(), 0);
    for (asked, topic) in request.topics.iter().zip(topics) {
        let read = answers.by_ref().take(asked.partitions.len()).flatten();
        let bytes = read.map(|fetched| fetched.records.len()).sum();
        if let (Ok(topic), 1..) = (topic, bytes) {
            topic.traffic.fetched(bytes);
        }
        total += bytes;
    }
    total
}

async fn long_poll(context: &Context, request: &FetchRequest, topics: &[Found]) -> Pass {
    let grown = Arc::new(Notify::new());
    let _watches = watch(request, topics, &grown);
    let mut max_wait = Duration::from_millis(request.max_wait_ms.max(0).unsigned_abs().into());
    if context.version <= KAFKA_GO_VERSION {
        max_wait += ROUNDING;
    }
    let deadline = Instant::now() + max_wait;
    let mut timeout = pin!(sleep_until(deadline));
    let mut crowded_out = pin!(context.crowded_out());
    let (mut is_late, mut is_last) = (false, false);
    loop {
        let pass = Pass::read(context, request, topics).await;
        let is_done = is_late || pass.is_enough(request.min_bytes);
        if is_last || (is_done && !pass.awaits_bucket()) {
            return pass;
        }
        drop(pass);
        is_last = tokio::select! {
            biased;
            () = &mut timeout => {
                timeout.as_mut().reset(deadline + BUCKET_WAIT);
                std::mem::replace(&mut is_late, true)
            }
            () = &mut crowded_out => true,
            () = grown.notified() => false,
        };
    }
}

fn watch(request: &FetchRequest, topics: &[Found], grown: &Arc<Notify>) -> Vec<WatchGuard> {
    let mut watches = Vec::new();
    for (asked, topic) in request.topics.iter().zip(topics) {
        let partitions = asked
            .partitions
            .iter()
            .flat_map(|asked| partition_of(topic, asked.partition));
        watches.extend(partitions.map(|partition| partition.watch(grown)));
    }
    watches
}
