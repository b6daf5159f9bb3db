//! Applies the deadline rules to one log as it is now.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;

use super::env::Env;
use super::handle::LogHandle;
use crate::cleaner::deadlines::{self, Deadlines, Delay};
use crate::config::TopicConfig;
use crate::log::{Holder, Log};

/// What stands in the way of erasure. Its times are on the wall clock.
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
    /// The bucket has yet to confirm the writes.
    Unconfirmed,
    DiskFull,
    /// A copy of a segment of this size would not fit on the disk.
    NoRoom {
        bytes: u64,
    },
    /// The last pass failed, and will be tried again.
    Failed(String),
    /// This many replaced files still exist.
    RetiredFiles(usize, Holder),
}

impl Obstacle {
    pub(super) fn of(delay: Delay, env: &Env) -> Self {
        match delay {
            Delay::MinLag { until_ms } => Self::MinLag {
                until_ms: env.wall_ms(until_ms),
            },
            Delay::OpenTransaction {
                producer_id,
                first_offset,
            } => Self::OpenTransaction {
                producer_id,
                first_offset,
            },
            Delay::Unconfirmed => Self::Unconfirmed,
        }
    }
}

/// What keeps a log from being compacted at all. The internal logs are cleaned whatever the
/// settings say, or they would grow for ever.
pub fn standing_obstacle(handle: &LogHandle, config: &TopicConfig) -> Option<Obstacle> {
    if !config.compact {
        Some(Obstacle::NotCompacted)
    } else if config.cleanup_paused {
        Some(Obstacle::Paused)
    } else {
        (!handle.is_internal() && !handle.env.config.has_cleaner()).then_some(Obstacle::CleanerOff)
    }
}

/// The committed offset of each group on the log.
pub fn positions(handle: &LogHandle) -> Vec<(Arc<str>, i64)> {
    let groups = handle
        .env
        .groups
        .lock()
        .clone()
        .filter(|_| !handle.is_internal());
    groups.map_or_else(Vec::new, |groups| groups.committed(&handle.id))
}

/// The first tombstone that a group could hold.
fn first_holdable(log: &Log, config: &TopicConfig) -> Option<i64> {
    let holds = config.tombstone_hold_max_ms > 0;
    log.inspect(|state| holds.then(|| state.version.first_expirable())?)
}

pub struct Assessor {
    pub handle: Arc<LogHandle>,
    /// When the last purge began, and when the last pass over dirty records ended.
    pub last_passes: Mutex<(Option<i64>, i64)>,
    /// The first tombstone that groups may hold, or -1.
    held_offset: AtomicI64,
}

impl Assessor {
    pub fn new(handle: Arc<LogHandle>) -> Self {
        Self {
            last_passes: Mutex::new((None, handle.env.now_ms())),
            held_offset: AtomicI64::new(-1),
            handle,
        }
    }

    /// Appends wait for `assess`, so it must be quick.
    pub fn assess<T>(
        &self,
        log: &Log,
        config: &TopicConfig,
        assess: impl FnOnce(&Deadlines<'_>) -> T,
    ) -> T {
        let (handle, env) = (&*self.handle, &*self.handle.env);
        let held = first_holdable(log, config);
        let slowest_group = held.and_then(|_| positions(handle).into_iter().map(|it| it.1).min());
        let (last_purge_ms, last_clean_ms) = *self.last_passes.lock();
        let backoff_ms = if handle.is_internal() {
            0
        } else {
            env.config.cleaner_backoff_ms
        };
        log.inspect_confirmed(|state, first_unconfirmed| {
            assess(&Deadlines {
                version: &state.version,
                config,
                // In this order, so that a pause between the two is not missed.
                now_ms: env.now_ms(),
                grace_end_ms: env.pauses.grace_end_ms(deadlines::retention_ms(config)),
                last_purge_ms,
                ratio_check_ms: last_clean_ms.saturating_add(backoff_ms),
                open_transaction: state.producers.oldest_open(),
                first_unconfirmed,
                slowest_group,
            })
        })
    }

    /// Has commits and markers wake the cleaning task. It comes before the look that it is for, so
    /// that nothing between the two is missed.
    pub fn watch(&self, log: &Log, config: &TopicConfig) {
        let held = first_holdable(log, config);
        self.held_offset.store(held.unwrap_or(-1), Ordering::SeqCst);
        self.handle.awaits_marker.store(true, Ordering::SeqCst);
    }

    /// Whether a group that moves between these offsets may release a tombstone.
    pub fn is_released_by(&self, from: Option<i64>, to: Option<i64>) -> bool {
        let held = self.held_offset.load(Ordering::SeqCst);
        held >= 0 && from.is_none_or(|from| from <= held) && to.is_none_or(|to| to > held)
    }
}
