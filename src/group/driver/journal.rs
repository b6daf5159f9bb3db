//! The coordinator together with the log that it is rebuilt from.

use crate::group::coordinator::Coordinator;
use crate::group::record::{Record, entry};
use crate::group::step::Now;
use crate::store::record::decode;
use crate::store::{InternalLog, StorageError, Ticket};

/// How long membership waits after a failed write, so that heartbeats do not each try again.
const RETRY_MS: i64 = 1000;
const WARNING_INTERVAL_MS: i64 = 60_000;
/// Bounds the size of one write when a large group goes.
const TOMBSTONES_PER_WRITE: usize = 512;

pub struct Journal {
    pub coordinator: Coordinator,
    log: InternalLog,
    newest: Option<Ticket>,
    retry_at: i64,
    quiet_until: i64,
}

impl Journal {
    pub fn replay(log: InternalLog, mut coordinator: Coordinator) -> Result<Self, StorageError> {
        log.replay(|key, value| {
            let record = (decode(key)?, value.map(decode).transpose()?);
            Ok(coordinator.apply(record)?)
        })?;
        Ok(Self {
            coordinator,
            log,
            newest: None,
            retry_at: 0,
            quiet_until: 0,
        })
    }

    /// Appends unsaved membership and then `records`, all or none, and applies the records.
    pub fn write(&mut self, records: Vec<Record>) -> Result<(), StorageError> {
        if records.is_empty() {
            return Ok(());
        }
        self.append(&records)?;
        for record in records {
            let applied = self.coordinator.apply(record);
            debug_assert_eq!(applied, Ok(()));
        }
        Ok(())
    }

    /// Like [`Self::write`], for removals that may stop half way.
    pub fn erase(&mut self, tombstones: &[Record]) -> Result<(), StorageError> {
        let mut parts = tombstones.chunks(TOMBSTONES_PER_WRITE);
        parts.try_for_each(|part| self.write(part.to_vec()))
    }

    pub fn save_membership(&mut self, now: Now) {
        if self.coordinator.unsaved.is_empty() || now.liveness_ms < self.retry_at {
            return;
        }
        if let Err(error) = self.append(&[]) {
            self.retry_at = now.after(RETRY_MS);
            if self.may_warn(now) {
                tracing::warn!("groups go on, but would have to rejoin after a restart: {error}");
            }
        }
    }

    fn append(&mut self, records: &[Record]) -> Result<(), StorageError> {
        let records = records.iter().map(|(key, value)| (key, value));
        let all = self.coordinator.unsaved.iter().chain(records);
        let entries: Vec<_> = all.map(|(key, value)| entry(key, value.as_ref())).collect();
        self.newest = Some(self.log.append(&entries)?);
        self.coordinator.unsaved.clear();
        Ok(())
    }

    /// What to wait for before revealing anything, unless it is all on disk.
    pub fn ticket(&mut self) -> Option<Ticket> {
        self.newest.take_if(|ticket| ticket.is_durable());
        self.newest.clone()
    }

    /// Keeps clients that retry from flooding the broker's log.
    pub fn may_warn(&mut self, now: Now) -> bool {
        let may = now.liveness_ms >= self.quiet_until;
        if may {
            self.quiet_until = now.after(WARNING_INTERVAL_MS);
        }
        may
    }
}
