//! The broker's own compacted logs. They share the data's sync, recovery and cleaner, and no client
//! can write to them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::append;
use super::assessor::Obstacle;
use super::directory::PartitionId;
use super::env::blocking;
use super::flusher::Ticket;
use super::handle::LogHandle;
use super::partition::Partition;
use super::translation::Translation;
use crate::batch::{Checked, Entry};
use crate::config::TopicConfig;
use crate::log::{AppendError, StorageError, Wait};

#[derive(Clone)]
pub struct InternalLog(pub(super) Arc<Partition>);

/// Small segments keep the replay at start short. Where only that replay reads the tombstones,
/// they need not stay.
pub(super) fn config() -> TopicConfig {
    TopicConfig {
        compact: true,
        delete: false,
        segment_bytes: 512 * 1024,
        delete_retention_ms: 5_000,
        ..TopicConfig::default()
    }
}

/// Writes to an internal log, from a job in its queue.
pub struct Appender<'a>(&'a LogHandle);

impl InternalLog {
    /// The log as a partition that is only to be read: what is appended to it would be replayed.
    pub fn translated(&self, id: PartitionId, translation: Arc<dyn Translation>) -> Partition {
        self.0.translated(id, translation)
    }

    pub fn keep_tombstones_for(&self, delete_retention_ms: i64) {
        self.0.set_config(Arc::new(TopicConfig {
            delete_retention_ms,
            ..config()
        }));
    }

    /// Gives every record to `apply`, oldest first. An error from it counts as damage. It blocks.
    pub fn replay(
        &self,
        mut apply: impl FnMut(&[u8], Option<&[u8]>) -> Result<(), String>,
    ) -> Result<(), StorageError> {
        self.0.cleaning.between_passes(|| {
            let (snapshot, ()) = self.0.handle.log(Wait::Yes)?.snapshot(|_, _| ());
            for (meta, segment) in snapshot.segments() {
                let mut scanner = segment.scan_to(meta.extent)?;
                let refused = scanner
                    .find_record(|_, it| apply(it.key.unwrap_or_default(), it.value).err())?;
                refused.map_or(Ok(()), |reason| Err(scanner.damage(reason)))?;
            }
            Ok(())
        })
    }

    /// Like [`InternalLog::replay`], on the blocking pool. It gives `state` back.
    pub async fn fold<T: Send + 'static>(
        &self,
        mut state: T,
        mut apply: impl FnMut(&mut T, &[u8], Option<&[u8]>) -> Result<(), String> + Send + 'static,
    ) -> Result<T, StorageError> {
        let log = self.clone();
        blocking(move || {
            log.replay(|key, value| apply(&mut state, key, value))
                .map(|()| state)
        })
        .await?
    }

    /// Removes every superseded record from the disk.
    pub async fn compact(&self) -> Result<(), StorageError> {
        let cleaning = self.0.cleaning.clone();
        (self
            .0
            .handle
            .with_log(move |_, log| cleaning.compact_here(log).map(drop)))
        .await
    }

    /// What keeps replaced files on the disk, once no pass is under way.
    pub async fn retired_files(&self) -> Result<Vec<Obstacle>, StorageError> {
        let cleaning = self.0.cleaning.clone();
        blocking(move || cleaning.between_passes(|| ())).await?;
        self.0.retired_files().await
    }

    pub async fn end_offset(&self) -> Result<i64, StorageError> {
        Ok(self.0.offsets().await?.high_watermark)
    }

    pub async fn damaged_files(&self) -> Result<Vec<PathBuf>, StorageError> {
        self.0.damaged_files().await
    }

    /// Has the manifest list all that is written, so that no damage to it can pass for a torn write.
    pub async fn checkpoint(&self) -> Result<(), StorageError> {
        self.0.handle.with_log(|_, log| log.checkpoint()).await
    }

    pub fn append(&self, entries: Vec<Entry>) -> Ticket<()> {
        self.submit(move |log| log.append(&entries))
    }

    /// Queues a job. The log's jobs run one at a time, in order, and off the runtime's workers. So
    /// one can check a change, write it and apply it, with no lock held through the write.
    pub fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Appender<'_>) -> Result<T, StorageError> + Send + 'static,
    ) -> Ticket<T> {
        let handle = self.0.handle.clone();
        (self.0.queue).submit(0, true, move || (job(&Appender(&handle)), true))
    }

    /// Like [`InternalLog::submit`], and then a checkpoint, for a rare change that must not be undone.
    pub async fn commit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Appender<'_>) -> Result<T, StorageError> + Send + 'static,
    ) -> Result<T, StorageError> {
        let outcome = self.submit(job).await?;
        let _else_the_next_checkpoint = self.checkpoint().await;
        Ok(outcome)
    }

    /// Resolves once all that was queued before it is durable.
    pub fn barrier(&self) -> Ticket<()> {
        self.0.queue.barrier()
    }

    /// How long the write, the sync or the confirmation that is under way has taken.
    pub fn stalled_for(&self) -> Duration {
        let (handle, replica) = (&self.0.handle, self.0.handle.env.replica.as_ref());
        let held = replica.and_then(|it| it.journal.holds_for(&handle.name));
        self.0.queue.busy_for().max(held).unwrap_or_default()
    }
}

impl Appender<'_> {
    /// Writes the entries as one batch, which a power cut leaves whole or absent.
    pub fn append(&self, entries: &[Entry]) -> Result<(), StorageError> {
        if entries.is_empty() {
            return Ok(());
        }
        if let Some(replica) = &self.0.env.replica {
            replica.journal.admit()?;
        }
        let batch = Checked::from_entries(entries, self.0.env.disk.clock.wall_ms());
        self.0
            .retry_if_full(|| match append::write(self.0, &batch) {
                Ok(_) => Ok(()),
                Err(AppendError::Storage(error)) => Err(error),
                Err(error) => unreachable!("a batch with no producer was refused: {error}"),
            })
    }
}
