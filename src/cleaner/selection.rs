//! The second stage: finding out, as cheaply as it can, which segments hold something to drop.

use super::builder::{Described, SegmentBuilder};
use super::context::PassContext;
use super::key_filter::{KeyFilter, spans_to_read, spans_where};
use super::keymap::KeyHash;
use super::parallel::{Sink, in_order};
use super::record_filter::{Criteria, RecordFilter};
use crate::log::{SMALL_SEGMENT_BYTES, SegmentMeta, StorageError};

/// This many are looked up in each filter. With more, its keys are looked up in the map.
const FEW_KEYS: usize = 256;
const FINDINGS_AHEAD: usize = 32;

pub enum Finding {
    Drops,
    /// It can stay as it is. If it was read whole, it has been described anew.
    Stays(Option<Box<Described>>),
}

pub fn select(
    pass: PassContext<'_>,
    criteria: &Criteria<'_>,
    segments: &[SegmentMeta],
) -> Result<Vec<Finding>, StorageError> {
    let map = &criteria.map;
    let few_keys = (map.len() <= FEW_KEYS).then(|| Vec::from_iter(map.hashes()));
    let examine = |meta: &SegmentMeta, emit: Sink<'_, Finding>| {
        let finding = examine(pass, criteria, few_keys.as_deref(), meta)?;
        if let Finding::Stays(_) = finding {
            pass.supervisor.progress(meta.bytes(), 0);
        }
        emit(finding)
    };
    let mut findings = Vec::new();
    in_order(segments, pass.threads, FINDINGS_AHEAD, examine, &mut |it| {
        findings.push(it);
        Ok(())
    })?;
    Ok(findings)
}

fn examine(
    pass: PassContext<'_>,
    criteria: &Criteria<'_>,
    few_keys: Option<&[KeyHash]>,
    meta: &SegmentMeta,
) -> Result<Finding, StorageError> {
    if meta
        .first_expirable()
        .is_some_and(|offset| offset < criteria.purge_end)
    {
        return Ok(Finding::Drops);
    }
    let is_clean = meta.next_offset() <= criteria.clean_offset;
    if is_clean && criteria.map.len() == 0 {
        return Ok(Finding::Stays(None));
    }
    let key_filter = is_clean
        .then(|| KeyFilter::load(pass.log, meta, &pass.hasher))
        .flatten();
    // One that is read whole and has nothing to drop gets its key filter.
    let mut builder = (key_filter.is_none() && (!is_clean || meta.bytes() >= SMALL_SEGMENT_BYTES))
        .then(|| SegmentBuilder::new(meta.id, meta.arrivals));
    (pass.supervisor).throttle(key_filter.as_ref().map_or(0, KeyFilter::bytes), 0)?;
    let spans = match few_keys {
        Some(keys) => spans_to_read(meta, key_filter.as_ref(), keys),
        None => spans_where(meta, key_filter.as_ref(), |part| {
            part.iter().any(|&key| criteria.map.has_prefix(key))
        }),
    };
    let (segment, mut filter) = (pass.log.segment(meta.id)?, RecordFilter::new(criteria, &[]));
    for span in spans {
        let first_drop = segment.scan(span)?.find(|batch| {
            let header = batch.header();
            pass.supervisor.throttle(header.size, 0)?;
            let verdict = filter.judge(&batch)?;
            if let Some(builder) = &mut builder {
                builder.push(header, verdict);
            }
            // Whether a marker is spent depends on earlier segments, and its metadata says so.
            Ok((verdict.removed > 0 && !header.is_control()).then_some(()))
        })?;
        if first_drop.is_some() {
            return Ok(Finding::Drops);
        }
    }
    Ok(Finding::Stays(builder.map(|it| Box::new(it.finish(pass)))))
}
