//! A partition's state and deadlines as plain data. Times are on the wall clock.

use std::path::PathBuf;
use std::sync::Arc;

use super::partition::Partition;
use crate::cleaner::deadlines::{self, Circumstances, Delay};
use crate::log::{LastPass, Ledger, Log, MissedDelete, Offsets, StorageError, Stored};

#[derive(Clone, Debug, Default)]
pub struct PartitionStatus {
    pub offsets: Offsets,
    pub size_bytes: u64,
    pub segments: Vec<SegmentStatus>,
    /// Below this offset each key has one record at most.
    pub clean_offset: i64,
    pub last_pass: Option<LastPass>,
    /// Of the part that is clean, if that is known.
    pub live_keys: Option<u64>,
    /// The first offset and the producer of the oldest open transaction.
    pub open_transaction: Option<(i64, i64)>,
    /// There may be [`Partition::damaged_files`].
    pub had_set_aside: bool,
    /// The earliest deadline by which overwritten or deleted values must be gone.
    pub erase_due_ms: Option<i64>,
    /// When the oldest write with such a deadline arrived.
    pub waiting_since_ms: Option<i64>,
    /// That deadline has passed, and no pass has met it yet.
    pub overdue: bool,
    /// What stands in the way of erasure, now or at the deadline.
    pub obstacles: Vec<Obstacle>,
    /// When the next tombstone goes. If it is held, this is the end of the hold.
    pub purge_due_ms: Option<i64>,
    /// When the retention of the cleaned tombstones ends, in offset order.
    pub expiries: Vec<Expiry>,
    /// The groups that keep a tombstone past its retention.
    pub held_by: Vec<String>,
    pub missed_deletes: Vec<MissedDelete>,
    /// The bytes that a running pass has got through, and their total.
    pub pass_progress: Option<(u64, u64)>,
    /// The first damage that was found in the partition's files.
    pub damage: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct SegmentStatus {
    pub base_offset: i64,
    pub end_offset: i64,
    pub bytes: u64,
    pub tombstones: u64,
    pub state: SegmentState,
    /// By when the values that its records overwrite or delete must be gone.
    pub erase_due_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentState {
    Clean,
    Dirty,
    Active,
}

/// Tombstones below `below_offset`, and not below the previous entry's, may go at `due_ms`.
#[derive(Clone, Copy, Debug)]
pub struct Expiry {
    pub below_offset: i64,
    pub due_ms: i64,
    /// When they go even if a group holds them.
    pub held_until_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NotCompacted,
    CleanerOff,
    /// The topic has `cleanup.paused`.
    Paused,
    MinLag {
        until_ms: i64,
    },
    OpenTransaction {
        producer_id: i64,
        first_offset: i64,
    },
    DiskFull,
    /// The last pass failed, and will be tried again.
    Failed(String),
    /// Replaced files still exist, for a stalled reader or a backup.
    PinnedFiles(usize),
}

impl Partition {
    /// It does no I/O once the log is open, and the broker opens every log soon after it starts.
    pub async fn status(self: &Arc<Self>) -> Result<PartitionStatus, StorageError> {
        Ok(self.status_of(self.opened().await?))
    }

    pub(super) fn status_of(&self, log: &Log) -> PartitionStatus {
        let config = self.config();
        let (mut status, held_offset) = self.assess(log, &config, |circumstances, ledger| {
            self.describe(circumstances, ledger)
        });
        status.offsets = log.offsets();
        status.had_set_aside = log.had_set_aside();
        status.damage = self.damage.get().map(ToString::to_string);
        if let Some(offset) = held_offset {
            let holders = self
                .positions()
                .into_iter()
                .filter(|&(_, committed)| committed <= offset);
            status.held_by = holders.map(|(group, _)| group).collect();
        }
        let state = self.cleaning.state.lock().clone();
        status.pass_progress = state.progress;
        status
            .obstacles
            .extend(self.standing_obstacle(&config).filter(|_| config.compact));
        status
            .obstacles
            .extend(state.failure.map(|(error, ..)| match error {
                StorageError::DiskFull => Obstacle::DiskFull,
                error => Obstacle::Failed(error.to_string()),
            }));
        status.obstacles.extend(
            Some(log.pinned_files())
                .filter(|&files| files > 0)
                .map(Obstacle::PinnedFiles),
        );
        status
    }

    /// Also gives the offset of the first tombstone, if groups hold it.
    fn describe(
        &self,
        circumstances: &Circumstances<'_>,
        ledger: &Ledger,
    ) -> (PartitionStatus, Option<i64>) {
        let (config, progress) = (circumstances.config, &ledger.progress);
        let deadline = |stored: &Stored| {
            deadlines::erase_deadline(stored, progress.clean_offset, config)
                .filter(|_| config.compact)
        };
        let describe = |(place, stored): (usize, &Stored)| SegmentStatus {
            base_offset: stored.id().base_offset,
            end_offset: stored.next_offset(),
            bytes: stored.bytes(),
            tombstones: stored.summary.tombstones,
            state: match (place < ledger.sealed().len(), ledger.is_dirty(stored)) {
                (false, _) => SegmentState::Active,
                (true, true) => SegmentState::Dirty,
                (true, false) => SegmentState::Clean,
            },
            erase_due_ms: deadline(stored).map(|at_ms| self.wall_ms(at_ms)),
        };
        let mut status = PartitionStatus {
            size_bytes: ledger.bytes(),
            segments: ledger.segments.iter().enumerate().map(describe).collect(),
            clean_offset: progress.clean_offset,
            last_pass: progress.last_pass,
            live_keys: ledger.live_keys().filter(|_| config.compact),
            open_transaction: circumstances.open_transaction,
            missed_deletes: progress.missed_deletes.clone(),
            ..PartitionStatus::default()
        };
        if !config.compact {
            return (status, None);
        }
        let outlook = circumstances.outlook(ledger);
        status.erase_due_ms = outlook.erase_ms.map(|at_ms| self.wall_ms(at_ms));
        status.waiting_since_ms = status
            .erase_due_ms
            .map(|at_ms| at_ms.saturating_sub(deadlines::erasure_ms(config)));
        status.overdue = circumstances.is_due(outlook.erase_ms);
        status
            .obstacles
            .extend(outlook.delay.map(|delay| self.obstacle_of(delay)));
        status.purge_due_ms = outlook.purge_ms.map(|at_ms| self.wall_ms(at_ms));
        let expiry = |mark| Expiry {
            due_ms: self.wall_ms(circumstances.expiry_ms(mark, 0)),
            held_until_ms: self
                .wall_ms(circumstances.expiry_ms(mark, config.tombstone_hold_max_ms)),
            below_offset: mark.offset,
        };
        status.expiries = progress.marks.iter().map(expiry).collect();
        let first_expirable = ledger
            .segments
            .iter()
            .find_map(|stored| stored.summary.first_expirable());
        (status, first_expirable.filter(|_| outlook.held))
    }

    pub(super) fn obstacle_of(&self, delay: Delay) -> Obstacle {
        match delay {
            Delay::MinLag { until_ms } => Obstacle::MinLag {
                until_ms: self.wall_ms(until_ms),
            },
            Delay::OpenTransaction {
                producer_id,
                first_offset,
            } => Obstacle::OpenTransaction {
                producer_id,
                first_offset,
            },
        }
    }

    fn wall_ms(&self, monotonic_ms: i64) -> i64 {
        monotonic_ms.saturating_add(self.shared.disk.clock.gap_ms())
    }

    /// The files that a repair or a recovery set aside. They may hold any key's values.
    pub async fn damaged_files(self: &Arc<Self>) -> Result<Vec<PathBuf>, StorageError> {
        self.with_log(|_, log| log.damaged_files()).await
    }
}
