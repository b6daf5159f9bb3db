//! Fetch, 4 to 18. Version 7 adds sessions, 9 adds leader epochs, 12 is flexible, and 13 names
//! topics by id.
//!
//! A fetch reads every partition once. If that is not enough, it drops what it read, so that it
//! pins no file, and sleeps until one of them grows or its time is up. In a session, the request's
//! partitions are replaced by those that are due.

mod encode;
mod pass;
mod session;
mod sessions;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::fetch_request::FetchTopic;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use self::pass::{Answer, Pass, Unread};
use self::session::Session;
pub use self::sessions::FetchSessions;
use super::{Found, partition_of, topic_by_name_or_id};
use crate::api::{Context, Refusal, Reply};
use crate::auth::quota::Quota;
use crate::store::WatchGuard;

/// What a connection's last answer leaves to its next.
#[derive(Default)]
pub(in crate::api) struct LastFetch {
    covers: Covers,
    /// The first partition that our own limits or order cut short. The next answer begins there.
    starved: Option<(Uuid, i32)>,
}

/// The topics, partitions and offsets for which a connection's last answer held only the empty
/// batch that covers the end of the log. kafkajs asks for that again and again, so a repeat is no
/// reason to answer early.
type Covers = HashSet<(Uuid, i32, i64)>;

/// kafka-go's reader, which goes no higher than this version, jumps back to offset 1 when an answer
/// holds only an empty batch, unless the answer comes after its wait is over. So up to this version
/// the batch that covers the log's end always waits.
const KAFKA_GO_VERSION: i16 = 10;
/// kafka-go rounds its wait down to a millisecond when it sends it.
const ROUNDING: Duration = Duration::from_millis(2);
/// An empty answer looks like the end of the log to a simple client. So, as in Kafka, a fetch that
/// has nothing else outlasts its own wait for a read from the bucket, by this much at most.
const BUCKET_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn handle(
    context: &mut Context,
    mut request: FetchRequest,
) -> Result<Reply, Refusal> {
    let (session_id, mut lease) = match context.fetch_sessions.lease(context, &request) {
        Ok(lease) => lease.unzip(),
        Err(error) => {
            return context.answer(FetchResponse::default().with_error_code(error.code()));
        }
    };
    let (mut session, mut topics) = (lease.as_deref_mut(), Vec::new());
    match &mut session {
        None => {
            drop_repeats(&mut request.topics);
            topics = find_topics(context, &request);
        }
        Some(session) => {
            (request.topics, context.last_fetch.starved) = (Vec::new(), None);
            session.list_due(context, &mut request.topics, &mut topics);
        }
    }
    let mut pass = Pass::read(context, &request, &topics).await;
    let may_wait = request.max_wait_ms > 0 && (session.is_some() || !pass.answers.is_empty());
    if pass.awaits_bucket() || (may_wait && !pass.is_enough(request.min_bytes)) {
        drop(pass);
        pass = long_poll(context, &mut request, &mut topics, session.as_deref_mut()).await;
        // A right that was taken away meanwhile must not last for as long as a client cares to wait.
        if context.caller.is_bound() {
            topics = find_topics(context, &request);
            if topics.iter().any(Result::is_err) {
                pass = Pass::read(context, &request, &topics).await;
            }
        }
    }
    context.last_fetch = pass.for_next;
    if let Some(session) = session {
        session.settle(&mut request.topics, &mut pass.answers);
    }
    let bytes = count_records(&request, &topics, &pass.answers);
    let envelope = context.envelope(Some((Quota::Fetch, bytes)));
    for answer in &pass.answers {
        if let Err(Unread::Failed(error)) = answer {
            envelope.count(error.code());
        }
    }
    let session_id = session_id.unwrap_or(0);
    let header = (envelope.correlation_id, envelope.throttle_ms, session_id);
    let parts = encode::frame(header, envelope.version, &request, pass.answers)?;
    Ok(envelope.seal_parts(parts))
}

/// As in Kafka, a partition's last mention counts. Each more would be read and watched in vain.
fn drop_repeats(topics: &mut [FetchTopic]) {
    let mut seen = HashMap::<_, HashSet<i32>>::new();
    for topic in topics.iter_mut().rev() {
        let seen = seen.entry((&topic.topic, topic.topic_id)).or_default();
        topic.partitions.reverse();
        topic.partitions.retain(|it| seen.insert(it.partition));
        topic.partitions.reverse();
    }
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

async fn long_poll(
    context: &Context,
    request: &mut FetchRequest,
    topics: &mut Vec<Found>,
    mut session: Option<&mut Session>,
) -> Pass {
    let grown = session
        .as_ref()
        .map_or_else(Arc::default, |it| it.grown.clone());
    let _watches = session.is_none().then(|| watch(request, topics, &grown));
    let mut max_wait = Duration::from_millis(request.max_wait_ms.max(0).unsigned_abs().into());
    if context.version <= KAFKA_GO_VERSION {
        max_wait += ROUNDING;
    }
    let deadline = Instant::now() + max_wait;
    let mut timeout = pin!(sleep_until(deadline));
    let mut crowded_out = pin!(context.crowded_out());
    let (mut is_late, mut is_last) = (false, false);
    loop {
        if let Some(session) = &mut session {
            session.list_due(context, &mut request.topics, topics);
        }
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
