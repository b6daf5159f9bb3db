//! Writing a batch to a log, on a flusher's thread, and what follows from its success or refusal.

use std::sync::atomic::Ordering;

use super::assessor::standing_obstacle;
use super::directory::PartitionId;
use super::failures::Activity;
use super::handle::LogHandle;
use super::refusals::Pipeline;
use crate::batch::Checked;
use crate::cleaner::{deadlines, retention};
use crate::log::{AppendError, AppendRules, Wait, Written};

/// A directory and a manifest.
const NEW_LOG_BYTES: usize = 8 * 1024;

/// Writes a client's batch. After a retriable error, no later one of its producer is stored first.
pub fn write_in_order(
    handle: &LogHandle,
    batch: &Checked,
    pipeline: &Pipeline,
) -> Result<Written, AppendError> {
    let (PartitionId { topic, index, .. }, header) = (&handle.id, &batch.header);
    if pipeline.is_broken() {
        return Err(AppendError::Overtaking);
    }
    let (written, refusals) = (write_if_room(handle, batch), &handle.env.refusals);
    match &written {
        Ok(_) => refusals.remove(topic, *index, header),
        // A gap in the sequence has the producer start afresh, with a new epoch.
        Err(AppendError::Overtaking) if refusals.is_given_up(topic, *index, header) => {
            return Err(AppendError::OutOfOrderSequence);
        }
        Err(error) if error.is_retriable() && !refusals.add(topic, *index, header) => {
            pipeline.break_off()
        }
        Err(_) => {}
    }
    written
}

fn write_if_room(handle: &LogHandle, batch: &Checked) -> Result<Written, AppendError> {
    let (log, header) = (handle.log(Wait::Yes)?, &batch.header);
    let only_deletes = batch.tombstones.count == header.record_count.unsigned_abs();
    let bytes = header.size + if log.is_created() { 0 } else { NEW_LOG_BYTES };
    // A marker ends a transaction, which may be what keeps the cleaner from making room. A resent
    // batch takes no room, and a refusal would say that it is not stored.
    let room = || {
        let journal = handle.env.replica.as_ref().map(|it| &it.journal);
        journal.map_or(Ok(()), |it| it.admit_when_room())?;
        handle.env.reserve.claim(bytes, only_deletes)
    };
    if batch.marker.is_none()
        && let Err(refusal) = room()
        && !log.inspect(|state| matches!(state.producers.check(header, false, 0), Ok(Some(_))))
    {
        return Err(refusal.into());
    }
    write(handle, batch)
}

/// Writes a batch even within the disk's reserve.
pub fn write(handle: &LogHandle, batch: &Checked) -> Result<Written, AppendError> {
    let (env, config, header) = (&handle.env, handle.config(), &batch.header);
    let rules = AppendRules {
        segment_bytes: deadlines::segment_bytes(&config),
        segment_ms: retention::segment_ms(&config),
        flush_messages: config.flush_messages,
        producers_max: env.config.producers_per_partition_max,
        overtakes: (env.refusals).is_overtaken_by(&handle.id.topic, handle.id.index, header),
    };
    let log = handle.log(Wait::Yes)?;
    if standing_obstacle(handle, &config).is_none() {
        log.seal_if(|state| deadlines::rolls_for_transaction(state, header, &config, env.now_ms()));
    }
    let written = {
        let _no_backup_cut_meanwhile = env.append_gate.read();
        log.append(batch, rules)
    };
    let written = written.inspect_err(|error| match error {
        AppendError::Storage(error) => handle.note_failure(Activity::Write, error),
        AppendError::TooManyProducers => {
            handle.warn(error);
            (handle.failures).add(Activity::Admission, error, env.disk.clock.liveness_ms());
        }
        _ => {}
    });
    // A roll or a seal may have come before a failure.
    let ends_wait = batch.marker.is_some() && handle.awaits_marker.load(Ordering::SeqCst);
    match &written {
        Ok(it) if !it.began_deadline && !ends_wait && it.began_backlog => {
            env.scheduler.wake(handle.upkeep_task)
        }
        Ok(it) if !it.began_deadline && !ends_wait => {}
        _ => handle.wake_tasks(),
    }
    let written = written?;
    handle.failures.clear(Activity::Write);
    if !written.needs_sync {
        handle.watchers.wake();
    }
    Ok(written)
}
