//! The last few records of a partition, which the page draws to show what a pass will drop.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;

use super::report::{Role, Tail, TailRecord};
use super::text::printable;
use super::{InspectError, Inspector};
use crate::auth::acl::Operation;
use crate::batch::{self, BatchError, Header};
use crate::store::{AbortedRange, FetchedRecords, Partition, ReadError, ReadRequest};

const OFFSETS_SHOWN: i64 = 24;
const BYTES_SHOWN: usize = 40;
const READ_BYTES: usize = 256 * 1024;
const BUCKET_TRIES: usize = 200;
const BUCKET_PAUSE: Duration = Duration::from_millis(50);

/// A record as it is drawn, and its whole key.
type Keyed = (TailRecord, Option<Vec<u8>>);

impl Inspector {
    pub async fn tail(&self, topic: &str, index: i32) -> Result<Tail, InspectError> {
        let topic = self.topic(topic, Operation::Read)?;
        let missing = || InspectError::NotFound(format!("{} has no partition {index}", topic.name));
        let partition = topic.partition(index).ok_or_else(missing)?;
        let offsets = partition.offsets().await?;
        let shown = offsets.start.max(offsets.last_stable - OFFSETS_SHOWN)..offsets.last_stable;
        let (mut offset, mut records) = (shown.start, Vec::new());
        while offset < shown.end {
            let request = ReadRequest {
                offset,
                max_bytes: READ_BYTES,
                at_least_one: true,
                committed_only: true,
                copy: true,
            };
            let Some((bytes, aborted)) = read(partition, request).await? else {
                break;
            };
            let wanted = offset..shown.end;
            let decoded =
                tokio::task::spawn_blocking(move || decode(&bytes, wanted, &aborted)).await?;
            let (read, next_offset) =
                decoded.map_err(|error| InspectError::Failed(error.to_string()))?;
            records.extend(read);
            offset = next_offset;
        }
        if topic.config.compact {
            mark_superseded(&mut records);
        }
        let records = records.into_iter().map(|(record, _key)| record).collect();
        Ok(Tail {
            first_offset: shown.start,
            end_offset: shown.end,
            records,
        })
    }
}

/// The batches that a fetch would get, and the aborted transactions among them. `None` if the
/// offset is outside the log.
pub(super) async fn read(
    partition: &Partition,
    request: ReadRequest,
) -> Result<Option<(Bytes, Vec<AbortedRange>)>, InspectError> {
    for _ in 0..BUCKET_TRIES {
        match partition.read(request).await {
            Ok(fetched) if fetched.is_pending => tokio::time::sleep(BUCKET_PAUSE).await,
            Ok(fetched) => {
                return Ok(match fetched.records {
                    FetchedRecords::Bytes(bytes) => Some((bytes, fetched.aborted)),
                    _ => None,
                });
            }
            Err(ReadError::OutOfRange(_)) => return Ok(None),
            Err(ReadError::Storage(error)) => return Err(error.into()),
        }
    }
    let why = "the records are only in the bucket, which has yet to send them";
    Err(InspectError::Failed(why.into()))
}

/// The wanted records in `bytes`, and the offset to go on from.
fn decode(
    bytes: &Bytes,
    wanted: std::ops::Range<i64>,
    aborted: &[AbortedRange],
) -> Result<(Vec<Keyed>, i64), BatchError> {
    let (mut records, mut scratch, mut next_offset) = (Vec::new(), Vec::new(), wanted.end);
    // A fetch may end in part of a batch.
    for batch in batch::batches(bytes).map_while(Result::ok) {
        let (header, marker) = (*batch.header(), batch.marker()?);
        next_offset = wanted.start.max(header.last_offset()) + 1;
        for record in batch.records(&mut scratch)? {
            let record = record?;
            if !wanted.contains(&record.offset) {
                continue;
            }
            let (key, value, role) = match (marker, record.value) {
                (Some(marker), _) => (
                    None,
                    Some(if marker.commit {
                        &b"commit"[..]
                    } else {
                        b"abort"
                    }),
                    Role::Marker,
                ),
                (None, value) if is_aborted(&header, aborted) => (record.key, value, Role::Aborted),
                (None, Some(value)) => (record.key, Some(value), Role::Live),
                (None, None) => (record.key, None, Role::Tombstone),
            };
            let drawn = TailRecord {
                offset: record.offset,
                key: key.map(shorten),
                value: value.map(shorten),
                role,
            };
            records.push((drawn, key.map(<[u8]>::to_vec)));
        }
    }
    Ok((records, next_offset))
}

fn is_aborted(header: &Header, aborted: &[AbortedRange]) -> bool {
    let covers = |range: &AbortedRange| {
        range.producer_id == header.producer_id
            && (range.first_offset..=range.last_offset).contains(&header.base_offset)
    };
    header.is_transactional() && aborted.iter().any(covers)
}

/// Whatever supersedes a record comes after it, and so is among these too.
fn mark_superseded(records: &mut [Keyed]) {
    let mut later_keys = HashSet::new();
    for (record, key) in records.iter_mut().rev() {
        if let (Some(key), Role::Live | Role::Tombstone) = (key.take(), record.role)
            && !later_keys.insert(key)
        {
            record.role = Role::Superseded;
        }
    }
}

/// Enough to tell it from its neighbours, which often begin alike. `…` stands for what is left out.
fn shorten(bytes: &[u8]) -> String {
    let (mark, bytes) = payload(bytes).map_or(("", bytes), |payload| ("…", payload));
    if bytes.len() <= BYTES_SHOWN {
        return format!("{mark}{}", printable(bytes));
    }
    let begins_character = |at: &usize| bytes[*at] & 0xc0 != 0x80;
    let cut_near = |at: usize| (at..at + 4).find(begins_character).unwrap_or(at);
    let start = printable(&bytes[..cut_near(BYTES_SHOWN / 2)]);
    let end = printable(&bytes[cut_near(bytes.len() - BYTES_SHOWN / 2)..]);
    format!("{mark}{start}…{end}")
}

/// Kafka Connect's JSON puts the same long schema before every key and value.
fn payload(bytes: &[u8]) -> Option<&[u8]> {
    const NAME: &[u8] = br#","payload":"#;
    let fields = bytes.strip_prefix(br#"{"schema":"#)?.strip_suffix(b"}")?;
    Some(&fields[memchr::memmem::find(fields, NAME)? + NAME.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shortened_keeps_what_tells_it_apart() {
        let key = br#"{"schema":{"type":"struct","fields":[]},"payload":{"id":42}}"#;
        assert_eq!(shorten(key), r#"…{"id":42}"#);
        let long = format!("{}7", "€".repeat(30));
        assert_eq!(shorten(long.as_bytes()), "€€€€€€€…€€€€€€7");
        assert_eq!(shorten(&[0x80; 41]).matches(r"\x80").count(), 40);
    }
}
