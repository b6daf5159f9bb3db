//! The last few records of a partition, which the page draws to show what a pass will drop.

use std::collections::HashSet;

use bytes::Bytes;

use super::report::{Role, Tail, TailRecord};
use super::text::printable;
use super::{InspectError, Inspector};
use crate::auth::acl::Operation;
use crate::batch::{self, BatchError, Header};
use crate::store::{AbortedRange, FetchedRecords, ReadError, ReadRequest};

const OFFSETS_SHOWN: i64 = 24;
const BYTES_SHOWN: usize = 40;
const READ_BYTES: usize = 256 * 1024;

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
            let fetched = match partition.read(request).await {
                Ok(fetched) => fetched,
                Err(ReadError::OutOfRange(_)) => break,
                Err(ReadError::Storage(error)) => return Err(error.into()),
            };
            let FetchedRecords::Bytes(bytes) = fetched.records else {
                break;
            };
            let (wanted, aborted) = (offset..shown.end, fetched.aborted);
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

fn shorten(bytes: &[u8]) -> String {
    match bytes.len() > BYTES_SHOWN {
        true => printable(&bytes[..BYTES_SHOWN]) + "…",
        false => printable(bytes),
    }
}
