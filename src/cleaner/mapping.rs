//! The first half of a pass: noting the latest offset of each key in the dirty range.

use std::ops::Range;

use super::Pass;
use super::keymap::KeyMap;
use super::sieve::{LOOKAHEAD, hash_ahead};
use crate::log::{AbortedSet, StorageError, Stored};

/// Maps `range`, and gives the offset that the map reaches: short of the range's end if it filled.
pub fn map_keys(
    pass: &Pass<'_>,
    segments: &[Stored],
    range: Range<i64>,
    aborted: &AbortedSet,
) -> Result<(KeyMap, i64), StorageError> {
    if range.is_empty() {
        return Ok((KeyMap::default(), range.start));
    }
    let dirty = || {
        let overlaps = |stored: &&Stored| {
            stored.next_offset() > range.start && stored.id().base_offset < range.end
        };
        segments.iter().filter(overlaps)
    };
    let records: u64 = dirty().map(|stored| stored.summary.records).sum();
    let mut map = KeyMap::new(
        records.min(range.end.abs_diff(range.start)),
        pass.map_bytes_max,
    );
    let mut scratch = Vec::new();
    for stored in dirty() {
        let mut scanner = stored
            .segment
            .scan_from(range.start, stored.summary.extent)?;
        let stopped_at = scanner.find(|batch| {
            let header = batch.header();
            pass.pace.read(header.size)?;
            if header.base_offset >= range.end {
                return Ok(Some(range.end));
            }
            if header.is_control() || aborted.contains(header) {
                return Ok(None);
            }
            let mut records = batch.records(&mut scratch)?;
            let mut ahead = Vec::with_capacity(LOOKAHEAD);
            while hash_ahead(&mut records, &pass.hasher, &map, &mut ahead)? {
                for (record, hash) in ahead
                    .iter()
                    .filter(|(record, _)| range.contains(&record.offset))
                {
                    if hash.is_some_and(|hash| !map.insert(hash, record.offset)) {
                        return Ok(Some(record.offset));
                    }
                }
            }
            Ok(None)
        })?;
        if let Some(offset) = stopped_at {
            return Ok((map, offset));
        }
        pass.pace.finished(stored.bytes());
    }
    Ok((map, range.end))
}
