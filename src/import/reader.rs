//! One partition of the source, batch by batch: aborted ones and markers too.

use std::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};

use super::fault::Fault;
use super::source::{Source, check};
use super::survey::{EARLIEST, LATEST, list_offsets};
use crate::batch::{Batch, BatchError, Header};
use crate::client::text;

const FETCH_BYTES: i32 = 4 << 20;
/// A batch is rarely the last of its answer, and the first always comes whole.
const FETCH_BYTES_MIN: i32 = 1;
/// Kafka gives a read from its tiered storage no longer than this.
const WAIT_MS: i32 = 500;

/// A partition of the source.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub topic: &'a str,
    pub index: i32,
}

/// A batch that has records and a right checksum.
pub struct Fetched {
    pub header: Header,
    bytes: Bytes,
}

pub struct Reader<'a, 'b> {
    source: &'a mut Source<'b>,
    place: Place<'a>,
    /// The offsets that are yet to be read.
    rest: Range<i64>,
    buffer: Bytes,
    /// The source has deleted all below this.
    pub start: i64,
}

impl Fetched {
    pub fn batch(&self) -> Batch<'_> {
        Batch::parse(&self.bytes).expect("it has been parsed before")
    }
}

impl Place<'_> {
    pub fn offsets(self, source: &mut Source) -> Result<Range<i64>, Fault> {
        source.retrying(|source| {
            let mut offset = |at| list_offsets(source, &[(self.topic, self.index)], at)?.remove(0);
            Ok(offset(EARLIEST)?..offset(LATEST)?)
        })
    }

    pub fn refusal(self, offset: i64, reason: impl std::fmt::Display) -> Fault {
        Fault::Refused(format!(
            "partition {}, offset {offset}: {reason}",
            self.index
        ))
    }
}

impl<'a, 'b> Reader<'a, 'b> {
    /// The source is known to have deleted all below `start`.
    pub fn new(
        source: &'a mut Source<'b>,
        place: Place<'a>,
        start: i64,
        offsets: Range<i64>,
    ) -> Self {
        Self {
            source,
            place,
            rest: offsets.start.max(start)..offsets.end,
            buffer: Bytes::new(),
            start,
        }
    }

    /// The first may begin before the offsets that were asked for.
    pub fn next_batch(&mut self) -> Result<Option<Fetched>, Fault> {
        while !self.rest.is_empty() {
            let header = match Batch::parse(&self.buffer) {
                // An answer ends where its bytes run out, which may be within a batch.
                Err(BatchError::Truncated { .. }) => {
                    self.fetch()?;
                    continue;
                }
                parsed => parsed.and_then(|it| it.verify_crc().map(|()| *it.header())),
            };
            let header = header.map_err(|error| self.place.refusal(self.rest.start, error))?;
            let bytes = self.buffer.slice(..header.size);
            self.buffer.advance(header.size);
            if header.last_offset() < self.rest.start {
                return Err(self
                    .place
                    .refusal(self.rest.start, "the source sent an earlier batch"));
            }
            self.rest.start = header.last_offset() + 1;
            // Kafka's cleaner leaves the bare header of a producer's last batch.
            if header.base_offset < self.rest.end && header.record_count > 0 {
                return Ok(Some(Fetched { header, bytes }));
            }
        }
        Ok(None)
    }

    fn fetch(&mut self) -> Result<(), Fault> {
        let (place, rest) = (self.place, self.rest.clone());
        match self.source.retrying(|source| fetch(source, place, &rest))? {
            Answer::Records(bytes) => {
                // Else the same would be fetched for ever. It is how old message formats look.
                Batch::parse(&bytes).map_err(|error| place.refusal(rest.start, error))?;
                self.buffer = bytes;
            }
            Answer::Throttled => {}
            Answer::OutOfRange => match place.offsets(self.source)?.start {
                start if start > rest.start => (self.start, self.rest.start) = (start, start),
                _ => return Err(place.refusal(rest.start, "the source's log was cut back")),
            },
        }
        Ok(())
    }
}

enum Answer {
    Records(Bytes),
    /// The broker reads the next request once its quota allows.
    Throttled,
    OutOfRange,
}

fn fetch(source: &mut Source, place: Place, offsets: &Range<i64>) -> Result<Answer, Fault> {
    let Place { topic, index, .. } = place;
    let bytes = match offsets.end - offsets.start {
        1 => FETCH_BYTES_MIN,
        _ => FETCH_BYTES,
    };
    let partition = FetchPartition::default()
        .with_partition(index)
        .with_fetch_offset(offsets.start)
        .with_partition_max_bytes(bytes);
    let wanted = FetchTopic::default()
        .with_topic(text(topic).into())
        .with_partitions(vec![partition]);
    let request = FetchRequest::default()
        .with_max_wait_ms(WAIT_MS)
        .with_min_bytes(1)
        .with_max_bytes(bytes)
        .with_topics(vec![wanted]);
    let answer = source.call(source.leader_of(topic, index)?, 4..=12, &request)?;
    let what = || format!("read {topic}-{index}");
    check(answer.error_code, what)?;
    let mut partitions = answer.responses.into_iter().flat_map(|it| it.partitions);
    let found = partitions.next().unwrap_or_default();
    if found.error_code == ResponseError::OffsetOutOfRange.code() {
        return Ok(Answer::OutOfRange);
    }
    check(found.error_code, what)?;
    match found.records.filter(|it| !it.is_empty()) {
        Some(records) => Ok(Answer::Records(records)),
        None if answer.throttle_time_ms > 0 => Ok(Answer::Throttled),
        // No hole looks like this: the batch that follows one is always sent.
        None => Err(Fault::Passing(format!(
            "the source gives no records for {topic}-{index} at offset {}",
            offsets.start
        ))),
    }
}
