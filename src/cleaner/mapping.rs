//! The first stage of a pass: noting the latest offset of each key in the dirty range.

use std::mem;
use std::ops::Range;

use super::context::PassContext;
use super::keymap::{KeyHash, KeyMap, LOOKAHEAD};
use super::parallel::{Sink, in_order};
use crate::log::{AbortedSet, SegmentMeta, StorageError};

/// Hashed keys go to the map in blocks of this many.
const BLOCK_KEYS: usize = 2048;
/// About a segment of short records, in 2 MiB.
const BLOCKS_AHEAD: usize = 32;

type Block = Vec<(KeyHash, i64)>;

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
    let mut refused = None;
    let hash = |meta: &_, emit: Sink<'_, Block>| hash_keys(pass, meta, &range, aborted, emit);
    let mapped = in_order(dirty, pass.threads, BLOCKS_AHEAD, hash, &mut |block| {
        refused = block.chunks(LOOKAHEAD).find_map(|keys| {
            map.prefetch(keys.iter().map(|&(hash, _)| hash));
            (keys.iter().copied()).find(|&(hash, offset)| !map.insert(hash, offset))
        });
        refused.map_or(Ok(()), |_| Err(StorageError::Cancelled))
    });
    match refused {
        Some((_, offset)) => Ok((map, offset)),
        None => mapped.map(|()| (map, range.end)),
    }
}

fn hash_keys(
    pass: PassContext<'_>,
    meta: &SegmentMeta,
    range: &Range<i64>,
    aborted: &AbortedSet,
    emit: Sink<'_, Block>,
) -> Result<(), StorageError> {
    let (mut scratch, mut block) = (Vec::new(), Block::new());
    let segment = pass.log.segment(meta.id)?;
    segment.scan_from(range.start, meta.extent)?.find(|batch| {
        let header = batch.header();
        pass.supervisor.throttle(header.size, 0)?;
        if header.base_offset >= range.end {
            return Ok(Some(()));
        }
        if header.is_control() || aborted.contains(header) {
            return Ok(None);
        }
        for record in batch.records(&mut scratch)? {
            let record = record?;
            if let Some(key) = record.key.filter(|_| range.contains(&record.offset)) {
                block.push((pass.hasher.hash(key), record.offset));
            }
            if block.len() == BLOCK_KEYS {
                emit(mem::replace(&mut block, Block::with_capacity(BLOCK_KEYS)))?;
            }
        }
        Ok(None)
    })?;
    pass.supervisor.progress(meta.bytes(), 0);
    emit(block)
}
