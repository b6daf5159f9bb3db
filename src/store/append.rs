//! Writing a batch to a partition, and what follows from its success or its refusal.

use std::sync::Arc;

use super::committer::Ticket;
use super::directory::PartitionId;
use super::health::Activity;
use super::partition::Partition;
use crate::batch::{Checked, Header};
use crate::cleaner::deadlines;
use crate::config::TopicConfig;
use crate::log::{AppendError, AppendRules, Log, StorageError, Wait};

/// A batch has its offsets. It may be acknowledged once the ticket is durable.
#[derive(Debug)]
pub struct Appended {
    pub base_offset: i64,
    pub start_offset: i64,
    pub ticket: Ticket,
}

impl Partition {
    /// After a retriable error, no later batch of the producer is stored before this one.
    pub async fn append(self: &Arc<Self>, batch: Checked) -> Result<Appended, AppendError> {
        let (PartitionId { topic, index, .. }, header) = (self.id(), batch.header);
        let appended = self.append_if_room(batch).await;
        let refusals = &self.shared.refusals;
        match &appended {
            Ok(_) => refusals.remove(topic, *index, &header),
            // A gap in the sequence has the producer start afresh, with a new epoch.
            Err(AppendError::Overtaking) if refusals.is_given_up(topic, *index, &header) => {
                return Err(AppendError::OutOfOrderSequence);
            }
            Err(error) if error.is_retriable() => {
                let _the_connection_asks_too = refusals.add(topic, *index, &header);
            }
            Err(_) => {}
        }
        appended
    }

    async fn append_if_room(self: &Arc<Self>, batch: Checked) -> Result<Appended, AppendError> {
        // A marker ends a transaction, which may be what keeps the cleaner from making room.
        if batch.marker.is_none() {
            let only_deletes = batch.tombstones.count == batch.header.record_count.unsigned_abs();
            if let Err(full) = self.shared.room.claim(batch.header.size, only_deletes)
                && !self.has_stored(&batch.header).await?
            {
                return Err(full.into());
            }
        }
        match self.append_now(&batch, Wait::No) {
            Err(AppendError::Storage(StorageError::WouldBlock)) => {
                self.off_worker(move |partition| partition.append_now(&batch, Wait::Yes))
                    .await
            }
            appended => appended,
        }
    }

    /// A resent batch takes no room, and a refusal would say that it is not stored.
    async fn has_stored(self: &Arc<Self>, batch: &Header) -> Result<bool, StorageError> {
        let log = self.opened().await?;
        Ok(log.inspect(|_, producers| matches!(producers.check(batch, false), Ok(Some(_)))))
    }

    pub(super) fn append_now(
        self: &Arc<Self>,
        batch: &Checked,
        wait: Wait,
    ) -> Result<Appended, AppendError> {
        let (PartitionId { topic, index, .. }, config) = (self.id(), self.config());
        let rules = AppendRules {
            segment_bytes: deadlines::segment_bytes(&config),
            segment_ms: config.segment_ms,
            flush_messages: config.flush_messages,
            producers_max: self.shared.config.producers_per_partition_max,
            overtakes: (self.shared.refusals).is_overtaken_by(topic, *index, &batch.header),
        };
        let log = self.log(wait)?;
        self.roll_for_transaction(log, &batch.header, &config);
        let written = {
            let _no_backup_cut_meanwhile = self.shared.append_gate.read();
            log.append(batch, rules, wait)
        };
        let written = written.inspect_err(|error| match error {
            AppendError::Storage(error) => self.note_failure(Activity::Write, error),
            AppendError::TooManyProducers => {
                self.warn(error);
                self.failed(Activity::Admission, error);
            }
            _ => {}
        })?;
        self.succeeded(Activity::Write);
        let committer = &self.shared.committer;
        let ticket = if written.needs_sync {
            committer.enqueue(self, batch.header.size)
        } else {
            committer.free_ticket()
        };
        if written.published {
            self.wake_watchers();
        }
        if written.started_timer {
            self.start_chores();
        }
        Ok(Appended {
            base_offset: written.base_offset,
            start_offset: written.start_offset,
            ticket,
        })
    }

    fn roll_for_transaction(&self, log: &Log, batch: &Header, config: &TopicConfig) {
        if self.standing_obstacle(config).is_some() {
            return;
        }
        let now_ms = self.shared.disk.clock.monotonic_ms();
        if log.inspect(|ledger, producers| {
            deadlines::rolls_for_transaction(ledger, producers, batch, config, now_ms)
        }) {
            log.seal();
        }
    }
}
