//! Finding a partition's records with selectors, and removing them. No call blocks.

use std::sync::Arc;

use super::append;
use super::control::Control;
use super::handle::LogHandle;
use super::partition::Partition;
use super::redactor::Redacted;
use super::refusals::Pipeline;
use crate::batch::Checked;
use crate::cleaner::Redaction;
use crate::log::{AppendError, StorageError, Wait};
use crate::search::{Query, Survey};

/// Any consumer can fetch a batch of this size.
const TOMBSTONE_BATCH_BYTES: usize = 64 * 1024;
/// What a tombstone takes beside its key, at most.
const TOMBSTONE_BYTES: usize = 140;
/// Writes wait for a last look at about this much, unless producers outrun the search.
const CAUGHT_UP_BYTES: u64 = 256 * 1024;
const CATCH_UPS_MAX: usize = 32;

pub struct Forgetting<'a> {
    pub partition: &'a Partition,
    pub control: &'a Arc<Control>,
}

impl Forgetting<'_> {
    pub async fn survey(&self, query: Query) -> Result<Survey, StorageError> {
        let mut survey = Survey::new(query, self.partition.config().compact);
        let control = self.control.clone();
        let advanced = self.partition.handle.with_log(move |handle, log| {
            survey.advance(log, &|bytes| control.pace(handle, bytes, 0))?;
            Ok(survey)
        });
        advanced.await
    }

    /// Reads what producers have written since the search. Under the I/O limit it might never end.
    async fn catch_up(&self, mut survey: Survey) -> Result<Survey, StorageError> {
        let advanced = self.partition.handle.with_log(move |handle, log| {
            for _ in 0..CATCH_UPS_MAX {
                let before = survey.searched().bytes;
                survey.advance(log, &|_| handle.check_active())?;
                if survey.searched().bytes - before <= CAUGHT_UP_BYTES {
                    break;
                }
            }
            Ok(survey)
        });
        advanced.await
    }

    /// Gives a tombstone to each key whose current value still matches. It also says how many it
    /// wrote, and why no more.
    pub async fn delete_keys(
        &self,
        survey: Survey,
    ) -> Result<(Survey, u64, Option<AppendError>), StorageError> {
        if survey.disposal.keys_to_delete().is_empty() {
            return Ok((survey, 0, None));
        }
        let (mut survey, handle) = (self.catch_up(survey).await?, self.partition.handle.clone());
        // In the write queue nothing comes between the last look and the tombstones. So none of
        // them deletes a value that a producer has written since the search.
        let ticket = self.partition.queue.submit(0, true, move || {
            let looked = (handle.log(Wait::Yes)).and_then(|log| survey.advance(log, &|_| Ok(())));
            let mut written = 0;
            let outcome = looked.map(|()| {
                let refusal = write_tombstones(&handle, &mut survey, &mut written).err();
                (survey, written, refusal)
            });
            (outcome, true)
        });
        ticket.await
    }

    /// It gives how far it came, after an error too.
    pub async fn redact(
        &self,
        redaction: Redaction,
        is_compacted: bool,
    ) -> (Redacted, Result<(), StorageError>) {
        let (cleaning, control) = (self.partition.cleaning.clone(), self.control.clone());
        let redacted = self.partition.handle.with_log(move |_, log| {
            let mut done = Redacted::default();
            let ended = cleaning.redact(log, &redaction, is_compacted, &control, &mut done);
            Ok((done, ended))
        });
        (redacted.await).unwrap_or_else(|error| (Redacted::default(), Err(error)))
    }
}

fn write_tombstones(
    handle: &LogHandle,
    survey: &mut Survey,
    written: &mut u64,
) -> Result<(), AppendError> {
    let mut due = survey.disposal.keys_to_delete().into_iter().peekable();
    while due.peek().is_some() {
        let (mut deletes, mut bytes) = (Vec::new(), 0);
        while let Some(delete) = due.next_if(|_| bytes < TOMBSTONE_BATCH_BYTES) {
            bytes += TOMBSTONE_BYTES + delete.key.len();
            deletes.push(delete);
        }
        let batch = Checked::from_deletes(&deletes, handle.env.disk.clock.wall_ms());
        let first = append::write_in_order(handle, &batch, &Pipeline::default())?.base_offset;
        for (offset, delete) in (first..).zip(&deletes) {
            survey.disposal.deleted(&delete.key, offset);
            *written += 1;
        }
    }
    Ok(())
}
