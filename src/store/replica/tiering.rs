//! Which sealed segments stay on the disk. A topic with `remote.storage.enable` sends its older ones
//! away. Any other gets back those that a takeover, or an earlier setting, has left in the bucket.

use std::time::Duration;

use super::follower::Replica;
use crate::log::names::SegmentId;
use crate::log::{Follower, Log, SegmentMeta, SegmentWriter, StorageError};
use crate::store::handle::LogHandle;

/// The active segment is ended, so that it can leave too, once it is this large or this idle.
const SEALED_BYTES_MIN: u64 = 8 * 1024 * 1024;
const SEALED_IDLE_MS_MIN: i64 = 60_000;

/// The segments on the disk that local retention has no room for, oldest first. It does no I/O.
pub fn surplus(handle: &LogHandle, log: &Log) -> Vec<SegmentMeta> {
    let (config, clock) = (handle.config(), &handle.env.disk.clock);
    if !config.remote_storage {
        return Vec::new();
    }
    let (snapshot, ()) = log.snapshot(|_, _| ());
    let local = snapshot.segments().filter(|it| !it.1.is_remote());
    let local = Vec::from_iter(local.map(|it| it.0));
    let mut bytes: u64 = local.iter().map(|it| it.bytes()).sum();
    let (now_ms, wall_ms) = (clock.monotonic_ms(), clock.wall_ms());
    let is_surplus = |meta: &&SegmentMeta| {
        let idle_ms = now_ms.saturating_sub(meta.arrivals.last_ms);
        let dated_ms = (meta.max_timestamp >= 0).then(|| wall_ms - meta.max_timestamp);
        let is_old = (0..idle_ms.max(dated_ms.unwrap_or(0))).contains(&config.local_retention_ms);
        let is_over = u64::try_from(config.local_retention_bytes).is_ok_and(|max| bytes > max);
        let may_end = meta.bytes() >= SEALED_BYTES_MIN || idle_ms >= SEALED_IDLE_MS_MIN;
        bytes -= meta.bytes();
        (is_old || is_over)
            && meta.bytes() > 0
            && (may_end || snapshot.version.active() != Some(meta))
    };
    local.into_iter().filter(is_surplus).cloned().collect()
}

/// Removes from the disk those that a checkpoint names, and asks for one that names the rest.
pub fn evict(
    replica: &Replica,
    handle: &LogHandle,
    log: &Log,
    surplus: &[SegmentMeta],
) -> Result<(), StorageError> {
    let last = surplus.last().map(|it| it.id);
    log.seal_if(|state| state.version.active().map(|it| it.id) == last);
    let copy = |it: &SegmentMeta| Some((it.clone(), replica.copy_of(&handle.name, it)?));
    let copies = Vec::from_iter(surplus.iter().filter_map(copy));
    if copies.len() < surplus.len() {
        replica.agenda.ask_within(Duration::ZERO);
    }
    handle.wake_tasks();
    log.evict(copies)
}

/// The segments that should be on the disk and are not, newest first. It does no I/O.
pub fn absent(handle: &LogHandle, log: &Log) -> Vec<SegmentMeta> {
    if handle.config().remote_storage || log.remote_end().is_none() {
        return Vec::new();
    }
    remote(log)
}

pub fn remote(log: &Log) -> Vec<SegmentMeta> {
    let (snapshot, ()) = log.snapshot(|_, _| ());
    let remote = snapshot.segments().rev().filter(|it| it.1.is_remote());
    remote.map(|it| it.0.clone()).collect()
}

/// Downloads a segment as a pass would write one, so a crash or a failure leaves nothing behind.
pub fn bring_back(
    log: &Log,
    meta: &SegmentMeta,
    may_go_on: impl Fn() -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    let SegmentId { base_offset, .. } = meta.id;
    let Some(segment) = log.find_segment(meta.id) else {
        return Ok(());
    };
    let mut writer = SegmentWriter::create(log, base_offset)?;
    let retired = segment.scan_to(meta.extent)?.find(|batch| {
        may_go_on()?;
        writer.push(&batch)?;
        Ok(segment.is_retired().then_some(()))
    })?;
    match retired {
        Some(()) => Ok(()),
        None => log.bring_back(&segment, writer.finish()?.segment()),
    }
}
