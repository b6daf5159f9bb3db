//! One read of every partition that a fetch asks for, within its limits and ours.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::FetchPartition;

use super::{KAFKA_GO_VERSION, LastFetch};
use crate::api::data::{Found, READ_COMMITTED, partition_in_epoch};
use crate::api::{Context, storage_error};
use crate::store::{EpochEnd, Fetched, FetchedRecords, Offsets, Partition, ReadError, ReadRequest};

/// The most that one answer copies into memory, beyond a first batch that is larger.
const COPIED_BYTES_MAX: usize = 4 * 1024 * 1024;
/// The most files that one answer holds open. Later partitions are copied.
const FILES_MAX: usize = 16;
/// Clients of older versions do not know KAFKA_STORAGE_ERROR, and would give up on it.
const STORAGE_ERROR_VERSION: i16 = 6;

pub(super) type Answer = Result<Fetched, Unread>;

/// Why a partition was not read.
pub(super) enum Unread {
    Failed(ResponseError),
    /// What the client fetched last is not in this log, which agrees with it up to here at most.
    Diverged(EpochEnd, Offsets),
}

impl From<ResponseError> for Unread {
    fn from(error: ResponseError) -> Self {
        Self::Failed(error)
    }
}

#[derive(Default)]
pub(super) struct Pass {
    /// One for each partition, in the request's order.
    pub answers: Vec<Answer>,
    pub for_next: LastFetch,
    /// What is left of the request's `max_bytes`, and of what we allow.
    room_bytes: usize,
    allowed_bytes: usize,
    /// The client is over its quota, so not even one batch is its due.
    is_withheld: bool,
    /// It does not begin with the partition that the client has put first.
    is_rotated: bool,
    copied_bytes: usize,
    files: usize,
    /// What counts towards the request's `min_bytes`.
    new_bytes: usize,
    has_records: bool,
    /// Waiting would not make the answer larger, or would hold back an error.
    is_final: bool,
}

impl Pass {
    pub async fn read(context: &Context, request: &FetchRequest, topics: &[Found]) -> Self {
        let allowed = context.pace.fetch_bytes_max().unwrap_or(usize::MAX);
        let bytes_max = context.broker.config.network.fetch_bytes_max.min(allowed);
        let mut pass = Self {
            room_bytes: size(request.max_bytes),
            allowed_bytes: bytes_max,
            is_withheld: allowed == 0,
            ..Self::default()
        };
        let partitions = (request.topics.iter().zip(topics))
            .flat_map(|(asked, topic)| asked.partitions.iter().map(move |asked| (topic, asked)));
        let mut partitions = Vec::from_iter(partitions);
        let asked_bytes = partitions.iter().map(|it| size(it.1.partition_max_bytes));
        let asked_bytes = asked_bytes.sum::<usize>().min(pass.room_bytes);
        context.budget.replies.room().await;
        let mut reserved = context.budget.replies.charge();
        reserved.add(asked_bytes.min(bytes_max).min(COPIED_BYTES_MAX));

        let first = context.last_fetch.starved.and_then(|(id, index)| {
            partitions.iter().position(|(topic, asked)| {
                asked.partition == index && topic.as_ref().is_ok_and(|it| it.id == id)
            })
        });
        let first = first.unwrap_or(0);
        partitions.rotate_left(first);
        pass.is_rotated = first > 0;
        let committed_only = request.isolation_level == READ_COMMITTED;
        for (topic, asked) in partitions {
            let answer = pass
                .read_partition(context, topic, asked, committed_only)
                .await;
            pass.is_final |= answer.as_ref().map_or(true, |fetched| fetched.more);
            pass.answers.push(answer);
        }
        pass.answers.rotate_right(first);
        pass
    }

    pub fn is_enough(&self, min_bytes: i32) -> bool {
        self.is_final || self.new_bytes >= size(min_bytes)
    }

    /// It has nothing to tell but that records are on their way from the bucket.
    pub fn awaits_bucket(&self) -> bool {
        let is_pending = |answer: &Answer| answer.as_ref().is_ok_and(|it| it.is_pending);
        !self.is_final && !self.has_records && self.answers.iter().any(is_pending)
    }

    async fn read_partition(
        &mut self,
        context: &Context,
        topic: &Found,
        asked: &FetchPartition,
        committed_only: bool,
    ) -> Answer {
        let partition =
            partition_in_epoch(context, topic, asked.partition, asked.current_leader_epoch)?;
        if asked.last_fetched_epoch >= 0 {
            check_follows(partition, asked).await?;
        }
        let copy = context.listener.is_encrypted || self.files >= FILES_MAX;
        let wanted_bytes = size(asked.partition_max_bytes).min(self.room_bytes);
        let mut max_bytes = wanted_bytes.min(self.allowed_bytes);
        // Small ranges are copied even when that is not asked for.
        if copy || self.copied_bytes >= COPIED_BYTES_MAX {
            max_bytes = max_bytes.min(COPIED_BYTES_MAX.saturating_sub(self.copied_bytes));
        }
        let read = partition.read(ReadRequest {
            offset: asked.fetch_offset,
            max_bytes,
            at_least_one: !self.has_records && !self.is_withheld,
            committed_only,
            copy,
        });
        let fetched = read
            .await
            .map_err(|error| error_code(&error, context.version))?;

        let bytes = fetched.records.len();
        self.room_bytes = self.room_bytes.saturating_sub(bytes);
        self.allowed_bytes = self.allowed_bytes.saturating_sub(bytes);
        // Only the first gets a batch that is over its limit, and we may have taken that place away.
        let is_our_doing = max_bytes < wanted_bytes || (self.is_rotated && bytes == 0);
        if fetched.more && self.has_records && is_our_doing {
            (self.for_next.starved).get_or_insert((partition.id().topic_id, asked.partition));
        }
        match fetched.records {
            FetchedRecords::Bytes(_) => self.copied_bytes += bytes,
            FetchedRecords::File(_) => self.files += 1,
        }
        let place = (partition.id().topic_id, asked.partition, asked.fetch_offset);
        if fetched.only_cover {
            self.for_next.covers.insert(place);
        } else {
            self.has_records |= bytes > 0;
        }
        let cover_waits =
            context.version <= KAFKA_GO_VERSION || context.last_fetch.covers.contains(&place);
        if !(fetched.only_cover && cover_waits) {
            self.new_bytes += bytes;
        }
        Ok(fetched)
    }
}

/// Checks that the log has the epoch that the client fetched last, as far as its offset.
async fn check_follows(partition: &Partition, asked: &FetchPartition) -> Result<(), Unread> {
    let failed = |error| storage_error(&error);
    let epochs = partition.epochs().await.map_err(failed)?;
    let offsets = partition.offsets().await.map_err(failed)?;
    let end = (epochs.end_of(asked.last_fetched_epoch))
        .filter(|_| asked.fetch_offset >= offsets.start)
        .ok_or(ResponseError::OffsetOutOfRange)?;
    match end.epoch < asked.last_fetched_epoch || end.offset < asked.fetch_offset {
        true => Err(Unread::Diverged(end, offsets)),
        false => Ok(()),
    }
}

fn size(bytes: i32) -> usize {
    usize::try_from(bytes).unwrap_or(0)
}

fn error_code(error: &ReadError, version: i16) -> ResponseError {
    match error {
        ReadError::OutOfRange(_) => ResponseError::OffsetOutOfRange,
        ReadError::Storage(error) => match storage_error(error) {
            ResponseError::KafkaStorageError if version < STORAGE_ERROR_VERSION => {
                ResponseError::NotLeaderOrFollower
            }
            code => code,
        },
    }
}
