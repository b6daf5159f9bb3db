//! Running compaction and retention on one partition, when they are due or asked for.

use std::sync::Arc;

use parking_lot::Mutex;

use super::pace::{Lane, Pacer};
use super::partition::Partition;
use super::status::Obstacle;
use crate::cleaner::deadlines::{self, Circumstances, Outlook};
use crate::cleaner::{Pass, PassOutcome};
use crate::config::TopicConfig;
use crate::log::{Ledger, Log, MissedDelete, StorageError};

/// A log up to this size takes the quick lane.
const QUICK_LOG_BYTES_MAX: u64 = 8 * 1024 * 1024;
const MAP_BYTES_PER_KEY: u64 = 20;
const RETRY_MS_MIN: i64 = 1000;
const RETRY_MS_MAX: i64 = 10_000;

pub struct Cleaning {
    pub(super) state: Mutex<State>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    retention_is_due: bool,
    last_purge_ms: Option<i64>,
    last_clean_ms: i64,
    /// The last step's error, when to try again, and the pause before that.
    pub failure: Option<(StorageError, i64, i64)>,
    /// The bytes that the running pass has got through, and their total.
    pub progress: Option<(u64, u64)>,
}

/// What a forced compaction did.
#[derive(Clone, Debug, Default)]
pub struct PassReport {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub records_removed: u64,
    pub tombstones_purged: u64,
    /// Why some records were left uncleaned.
    pub obstacle: Option<Obstacle>,
}

impl Cleaning {
    pub fn new(now_ms: i64) -> Self {
        Self {
            state: Mutex::new(State {
                last_clean_ms: now_ms,
                ..State::default()
            }),
        }
    }
}

impl Partition {
    pub(super) fn is_compacted(&self) -> bool {
        self.config().compact
    }

    /// What keeps the partition from being compacted at all. The internal logs are cleaned
    /// whatever the settings say, or they would grow for ever.
    pub(super) fn standing_obstacle(&self, config: &TopicConfig) -> Option<Obstacle> {
        if !config.compact {
            Some(Obstacle::NotCompacted)
        } else if config.cleanup_paused {
            Some(Obstacle::Paused)
        } else {
            (!self.is_internal() && !self.shared.config.has_cleaner())
                .then_some(Obstacle::CleanerOff)
        }
    }

    pub(super) fn positions(&self) -> Vec<(String, i64)> {
        let groups = self
            .shared
            .groups
            .lock()
            .clone()
            .filter(|_| !self.is_internal());
        groups.map_or_else(Vec::new, |groups| groups.committed(self.id()))
    }

    /// Applies the deadline rules to the log as it is now.
    pub(super) fn assess<T>(
        &self,
        log: &Log,
        config: &TopicConfig,
        assess: impl FnOnce(&Circumstances<'_>, &Ledger) -> T,
    ) -> T {
        let positions = (config.tombstone_hold_max_ms > 0).then(|| self.positions());
        let (last_purge_ms, last_clean_ms) = {
            let state = self.cleaning.state.lock();
            (state.last_purge_ms, state.last_clean_ms)
        };
        let backoff_ms = if self.is_internal() {
            0
        } else {
            self.shared.config.cleaner_backoff_ms
        };
        log.inspect(|ledger, producers| {
            let circumstances = Circumstances {
                config,
                // In this order, so that a pause between the two is not missed.
                now_ms: self.shared.disk.clock.monotonic_ms(),
                grace_end_ms: self
                    .shared
                    .pauses
                    .grace_end_ms(deadlines::retention_ms(config)),
                last_purge_ms,
                ratio_check_ms: last_clean_ms.saturating_add(backoff_ms),
                open_transaction: producers.oldest_open(),
                slowest_group: positions
                    .into_iter()
                    .flatten()
                    .map(|(_, offset)| offset)
                    .min(),
            };
            assess(&circumstances, ledger)
        })
    }

    fn outlook(&self, log: &Log, config: &TopicConfig) -> Outlook {
        self.assess(log, config, |circumstances, ledger| {
            circumstances.outlook(ledger)
        })
    }

    /// Has retention run if it would delete something.
    pub(super) fn check_retention(&self) {
        let would_delete = |log: &Log| log.retention_start(&self.config()) > log.offsets().start;
        if self.log_if_open().is_none_or(would_delete) {
            self.cleaning.state.lock().retention_is_due = true;
            self.chores.wake();
        }
    }

    pub(super) fn cleaning_due_ms(&self) -> Option<i64> {
        let (log, config) = (self.log_if_open()?, self.config());
        let compaction_ms = self
            .standing_obstacle(&config)
            .is_none()
            .then(|| self.outlook(log, &config).wake_ms);
        let state = self.cleaning.state.lock();
        let due_ms = if state.retention_is_due {
            0
        } else {
            compaction_ms.flatten()?
        };
        Some(
            state
                .failure
                .as_ref()
                .map_or(due_ms, |&(_, retry_ms, _)| retry_ms.max(due_ms)),
        )
    }

    pub(super) fn lane(&self) -> Lane {
        let keys_max = self.shared.lanes.map_bytes(Lane::Quick) as u64 / MAP_BYTES_PER_KEY;
        let is_large = |log: &Log| {
            log.inspect(|ledger, _| {
                let dirty = ledger
                    .segments
                    .iter()
                    .filter(|stored| ledger.is_dirty(stored));
                ledger.bytes() > QUICK_LOG_BYTES_MAX
                    || dirty.map(|stored| stored.summary.records).sum::<u64>() > keys_max
            })
        };
        if self.is_compacted() && self.log_if_open().is_some_and(is_large) {
            Lane::Long
        } else {
            Lane::Quick
        }
    }

    /// Applies retention, ends the active segment and runs one pass, each if it is due.
    pub(super) fn cleaning_step(&self, lane: Lane) -> Result<(), StorageError> {
        let _work = self.work.lock();
        let done = self.open_log().and_then(|log| {
            self.check_active()?;
            let config = self.config();
            if std::mem::take(&mut self.cleaning.state.lock().retention_is_due) {
                let deleted = self.advance_start(log, log.retention_start(&config));
                self.cleaning.state.lock().retention_is_due |= deleted.is_err();
                deleted?;
            }
            if self.standing_obstacle(&config).is_none() {
                self.compact_if_due(log, &config, lane)?;
            }
            Ok(())
        });
        self.record_result(done)
    }

    fn compact_if_due(
        &self,
        log: &Log,
        config: &TopicConfig,
        lane: Lane,
    ) -> Result<(), StorageError> {
        let is_due = |at_ms: Option<i64>| {
            at_ms.is_some_and(|at_ms| at_ms <= self.shared.disk.clock.monotonic_ms())
        };
        if is_due(self.outlook(log, config).seal_ms) {
            log.seal();
        }
        let (outlook, cleans, purges) = self.assess(log, config, |circumstances, ledger| {
            let outlook = circumstances.outlook(ledger);
            (
                outlook,
                circumstances.is_due(outlook.clean_ms),
                circumstances.is_due(outlook.purge_ms),
            )
        });
        if cleans || purges {
            let clean_end = if cleans { outlook.cleanable_end } else { 0 };
            self.run_pass(log, config, lane, &outlook, clean_end)?;
        }
        Ok(())
    }

    fn run_pass(
        &self,
        log: &Log,
        config: &TopicConfig,
        lane: Lane,
        outlook: &Outlook,
        clean_end: i64,
    ) -> Result<PassOutcome, StorageError> {
        let clock = &self.shared.disk.clock;
        let began_ms = clock.monotonic_ms();
        let outcome = Pass {
            log,
            config,
            hasher: self.shared.hasher,
            map_bytes_max: self.shared.lanes.map_bytes(lane),
            clean_end,
            purge_end: outlook.purge_end,
            positions: &|| self.positions(),
            pace: &Pacer::new(self),
        }
        .run()?;
        let ended_ms = clock.monotonic_ms();
        log.inspect(|ledger, _| self.filters.trim(ledger));
        let mut state = self.cleaning.state.lock();
        if outlook
            .purge_ms
            .is_some_and(|purge_ms| purge_ms <= began_ms)
        {
            state.last_purge_ms = Some(began_ms);
        }
        if clean_end > 0 && !outcome.map_was_full {
            state.last_clean_ms = ended_ms;
        }
        drop(state);
        if !self.is_internal() {
            let mut stats = self.shared.stats.lock();
            stats.passes += 1;
            stats.records_removed += outcome.records_removed;
            stats.tombstones_purged += outcome.tombstones_purged;
            stats.longest_pass_ms = stats.longest_pass_ms.max(ended_ms - began_ms);
            let map_share =
                outcome.map_bytes as f64 / self.shared.config.dedupe_buffer_bytes as f64;
            stats.largest_map_share = stats.largest_map_share.max(map_share);
            if let Some(erase_ms) = outlook.erase_ms.filter(|_| clean_end > 0) {
                stats.longest_overrun_ms = stats
                    .longest_overrun_ms
                    .max(ended_ms.saturating_sub(erase_ms));
            }
            tracing::debug!(
                "partition {}: a pass took {} ms: {outcome:?}",
                self.id(),
                ended_ms - began_ms
            );
        }
        Ok(outcome)
    }

    fn record_result<T>(&self, result: Result<T, StorageError>) -> Result<T, StorageError> {
        let mut state = self.cleaning.state.lock();
        let previous = state.failure.take();
        if let Err(error) = &result {
            let pause_ms = previous.map_or(RETRY_MS_MIN, |(.., pause_ms)| {
                (pause_ms * 2).min(RETRY_MS_MAX)
            });
            let was_cancelled = matches!(
                error,
                StorageError::Stopped | StorageError::Removed | StorageError::Outdated
            );
            if !was_cancelled || self.shared.disk.failure().is_some() {
                state.failure = Some((
                    error.clone(),
                    self.shared.disk.clock.monotonic_ms() + pause_ms,
                    pause_ms,
                ));
                drop(state);
                self.shared.stats.lock().failures += 1;
                self.note(error);
                if !matches!(error, StorageError::DiskFull) && self.damage.get().is_none() {
                    tracing::warn!(
                        "partition {}: cleaning failed and will be tried again: {error}",
                        self.id()
                    );
                }
            }
        }
        self.chores.wake();
        result
    }

    /// Compacts all that is written, the active segment too. It cuts no tombstone's retention short.
    pub async fn compact_now(self: &Arc<Self>) -> Result<PassReport, StorageError> {
        self.opened().await?;
        let lane = self.lane();
        let _slot = self.shared.lanes.enter(lane).await;
        self.with_log(move |partition, log| {
            let _fatal = partition.shared.disk.stop_on_panic("a pass");
            let _work = partition.work.lock();
            loop {
                match partition.compact_all(log, lane) {
                    Err(StorageError::Outdated) => {}
                    result => return partition.record_result(result),
                }
            }
        })
        .await
    }

    fn compact_all(&self, log: &Log, lane: Lane) -> Result<PassReport, StorageError> {
        let config = self.config();
        let (bytes, end_offset) =
            log.inspect(|ledger, _| (ledger.bytes(), ledger.progress.end_offset));
        let mut report = PassReport {
            bytes_before: bytes,
            bytes_after: bytes,
            obstacle: self.standing_obstacle(&config),
            ..PassReport::default()
        };
        if report.obstacle.is_some() || end_offset == 0 {
            return Ok(report);
        }
        log.seal();
        let clean_end = self.outlook(log, &config).cleanable_end;
        loop {
            let outcome =
                self.run_pass(log, &config, lane, &self.outlook(log, &config), clean_end)?;
            report.records_removed += outcome.records_removed;
            report.tombstones_purged += outcome.tombstones_purged;
            if !outcome.map_was_full {
                break;
            }
        }
        self.assess(log, &config, |circumstances, ledger| {
            report.bytes_after = ledger.sealed().iter().map(|stored| stored.bytes()).sum();
            report.obstacle = (ledger.progress.clean_offset < end_offset)
                .then(|| circumstances.delay_below(ledger, end_offset))
                .map(|delay| self.obstacle_of(delay));
        });
        Ok(report)
    }

    /// The caller holds the `work` lock.
    pub(super) fn advance_start(&self, log: &Log, start: i64) -> Result<(), StorageError> {
        let positions = || self.positions();
        let missed = log.advance_start(start, self.is_compacted().then_some(&positions))?;
        self.report_missed(&missed);
        log.inspect(|ledger, _| self.filters.trim(ledger));
        self.chores.wake();
        Ok(())
    }

    pub(super) fn report_missed(&self, missed: &[MissedDelete]) {
        self.shared.stats.lock().missed_deletes += missed.len() as u64;
        for entry in missed {
            tracing::warn!(
                "group {:?} missed a delete on {}: it is at offset {}, and the tombstone at {} is gone. \
                 Empty the group's own copy of the data, then replay the topic from the start; \
                 a replay alone keeps the deleted key",
                entry.group,
                self.id(),
                entry.committed_offset,
                entry.tombstone_offset,
            );
        }
    }
}
