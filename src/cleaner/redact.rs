//! Applying a [`Redaction`] to one segment. Every other record keeps its offset and its bytes.

use super::commits::{Commits, Outcome};
use super::context::PassContext;
use super::key_filter::{KeyFilter, spans_to_read};
use super::keymap::KeyMap;
use super::record_filter::Criteria;
use super::redaction::{Fate, Redaction};
use super::rewrite::Job;
use crate::log::{AbortedSet, SegmentMeta, StorageError};

/// Whether the redaction changes the segment. It reads no more than it needs to tell.
pub fn changes(
    pass: PassContext<'_>,
    redaction: &Redaction,
    meta: &SegmentMeta,
) -> Result<bool, StorageError> {
    let (keys, is_cut) = (
        &redaction.deleted_keys,
        meta.base_offset() < redaction.start_offset,
    );
    if redaction.names(meta) || (keys.is_empty() && !is_cut) {
        return Ok(redaction.names(meta));
    }
    let filter = KeyFilter::load(pass.log, meta, &pass.hasher).filter(|_| !is_cut);
    let hashes = Vec::from_iter(keys.keys().map(|key| pass.hasher.hash(key)));
    let (segment, end, mut scratch) = (pass.log.segment(meta.id)?, redaction.end_offset(), vec![]);
    for span in spans_to_read(meta, filter.as_ref(), &hashes) {
        let answer = segment.scan(span)?.find(|batch| {
            let header = batch.header();
            pass.supervisor.throttle(header.size, 0)?;
            for record in batch.records(&mut scratch)? {
                if !header.is_control() && redaction.fate(&record?) != Fate::Kept {
                    return Ok(Some(true));
                }
            }
            Ok((header.last_offset() >= end).then_some(false))
        })?;
        if let Some(answer) = answer {
            return Ok(answer);
        }
    }
    Ok(false)
}

/// Replaces the sealed segment at `place` in the log.
pub fn rewrite(
    pass: PassContext<'_>,
    redaction: &Redaction,
    place: usize,
) -> Result<Outcome, StorageError> {
    let (source, open_before) = pass.log.inspect(|state| {
        let sealed = state.version.sealed();
        let before = sealed[..place].last().map(|it| it.open_producers.clone());
        ([sealed[place].clone()], before.unwrap_or_default())
    });
    let criteria = Criteria {
        hasher: pass.hasher,
        map: KeyMap::default(),
        clean_offset: 0,
        map_end: 0,
        purge_end: 0,
        aborted: AbortedSet::default(),
        redaction: Some(redaction),
    };
    let mut job = Job::new(pass, &criteria, &source, &open_before);
    let mut commits = Commits::new(pass, 0, open_before);
    while let Some(replacement) = job.next_replacement()? {
        commits.replace(replacement)?;
    }
    commits.finish([])
}
