//! The broker's own compacted logs. They share the data's sync, recovery and cleaner, and no client
//! can name them.

use std::sync::Arc;

use super::committer::Ticket;
use super::partition::Partition;
use crate::batch::{Checked, Entry};
use crate::config::TopicConfig;
use crate::log::{AppendError, StorageError, Wait};

#[derive(Clone)]
pub struct InternalLog(pub(super) Arc<Partition>);

/// Small segments keep the replay at start short. Only that replay reads the tombstones, so they
/// need not stay.
pub(super) fn config() -> TopicConfig {
    TopicConfig {
        compact: true,
        delete: false,
        segment_bytes: 512 * 1024,
        delete_retention_ms: 5_000,
        ..TopicConfig::default()
    }
}

impl InternalLog {
    /// Gives every record to `apply`, oldest first. An error from it counts as damage.
    pub fn replay(
        &self,
        mut apply: impl FnMut(&[u8], Option<&[u8]>) -> Result<(), String>,
    ) -> Result<(), StorageError> {
        let _no_pass_meanwhile = self.0.work.lock();
        let mut scratch = Vec::new();
        for stored in &self.0.open_log()?.ledger().segments {
            let mut scanner = stored.segment.scan_to(stored.summary.extent)?;
            let refused = scanner.find(|batch| {
                for record in batch.records(&mut scratch)? {
                    let record = record?;
                    if let Err(reason) = apply(record.key.unwrap_or_default(), record.value) {
                        return Ok(Some(reason));
                    }
                }
                Ok(None)
            })?;
            if let Some(reason) = refused {
                return Err(scanner.damage(reason));
            }
        }
        Ok(())
    }

    /// Has the manifest list all that is written, so that no damage to it can pass for a torn write.
    pub async fn checkpoint(&self) -> Result<(), StorageError> {
        self.0.with_log(|_, log| log.commit(|_| {})).await
    }

    /// Writes the entries as one batch, which a power cut leaves whole or absent. With no entries,
    /// the ticket covers what was appended before.
    pub fn append(&self, entries: &[Entry]) -> Result<Ticket, StorageError> {
        let shared = &self.0.shared;
        if entries.is_empty() {
            return Ok(shared.committer.enqueue(&self.0, 0));
        }
        let batch = Checked::from_entries(entries, shared.disk.clock.wall_ms());
        let appended = match self.0.append_now(&batch, Wait::Yes) {
            // The failure has freed the ballast.
            Err(AppendError::Storage(StorageError::DiskFull)) => {
                self.0.append_now(&batch, Wait::Yes)
            }
            appended => appended,
        };
        match appended {
            Ok(appended) => Ok(appended.ticket),
            Err(AppendError::Storage(error)) => Err(error),
            Err(error) => unreachable!("a batch with no producer was refused: {error}"),
        }
    }
}
