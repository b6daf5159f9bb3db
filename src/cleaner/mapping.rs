//! The first stage of a pass: noting the latest offset of each key in the dirty range.

use std::ops::Range;

use super::context::PassContext;
use super::keymap::KeyMap;
use super::record_filter::hash_ahead;
use crate::log::{AbortedSet, SegmentMeta, StorageError};

/// Maps `range`, and gives the offset that the map reaches: short of the range's end if it filled.
pub fn map_keys(
    pass: PassContext<'_>,
    segments: &[SegmentMeta],
    range: Range<i64>,
    aborted: &AbortedSet,
) -> Result<(KeyMap, i64), StorageError> {
    if range.is_empty() {
        return Ok((KeyMap::default(), range.start));
    }
    let dirty = &segments[segments.partition_point(|meta| meta.next_offset() <= range.start)..];
    (pass.supervisor).progress(0, dirty.iter().map(SegmentMeta::bytes).sum());
    let records: u64 = dirty.iter().map(|meta| meta.records).sum();
    let keys = records.min(range.end.abs_diff(range.start));
    let mut map = KeyMap::new(keys, pass.supervisor.reserve_map(KeyMap::bytes_for(keys)));
    let mut scratch = Vec::new();
    for meta in dirty {
        let segment = pass.log.segment(meta.id)?;
        let stopped_at = segment.scan_from(range.start, meta.extent)?.find(|batch| {
            let header = batch.header();
            pass.supervisor.throttle(header.size, 0)?;
            if header.base_offset >= range.end {
                return Ok(Some(range.end));
            }
            if header.is_control() || aborted.contains(header) {
                return Ok(None);
            }
            let (mut records, mut ahead) = (batch.records(&mut scratch)?, Vec::new());
            while hash_ahead(&mut records, &pass.hasher, &map, &mut ahead)? {
                for (record, hash) in ahead.iter().filter(|(it, _)| range.contains(&it.offset)) {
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
        pass.supervisor.progress(meta.bytes(), 0);
    }
    Ok((map, range.end))
}
