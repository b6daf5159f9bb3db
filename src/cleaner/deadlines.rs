//! What a log's cleaning is due for, and when. These rules do no I/O, and times are monotonic.

use crate::batch::Header;
use crate::config::TopicConfig;
use crate::log::{Ledger, Mark, Producers, Progress, Stored};

/// A deadline under a second counts as a second.
const DEADLINE_MS_MIN: i64 = 1000;
/// How often to look again at what only a client can change: an open transaction, a group's position.
const RECHECK_MS: i64 = 250;
/// A compacted topic's segments stay this small, so that one delete rewrites little.
const SEGMENT_BYTES_MAX: u64 = 64 * 1024 * 1024;
/// Up to this many marks are kept apart, so that they stay exact if the retention is shortened.
const EXACT_MARKS: usize = 64;

/// What the rules need besides the ledger.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub config: &'a TopicConfig,
    pub now_ms: i64,
    /// Nothing is purged before this, so that consumers can reconnect after a start or a pause.
    pub grace_end_ms: i64,
    pub last_purge_ms: Option<i64>,
    /// The dirty ratio starts no pass before this.
    pub ratio_check_ms: i64,
    /// The first offset and the producer of the oldest open transaction.
    pub open_transaction: Option<(i64, i64)>,
    /// The lowest offset that a group has committed, if tombstones are held for groups.
    pub slowest_group: Option<i64>,
}

/// What is pending on a log.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outlook {
    /// When the active segment must end.
    pub seal_ms: Option<i64>,
    /// When a pass over the dirty records is due, and may run.
    pub clean_ms: Option<i64>,
    /// The dirty records below this offset may be cleaned now.
    pub cleanable_end: i64,
    /// The earliest deadline of an erasure.
    pub erase_ms: Option<i64>,
    /// What keeps that erasure from its deadline.
    pub delay: Option<Delay>,
    /// When the next tombstone goes, unless groups that hold it read it sooner.
    pub purge_ms: Option<i64>,
    /// A pass that starts now purges below this offset.
    pub purge_end: i64,
    /// A tombstone has outlived its retention, and waits for a group.
    pub held: bool,
    /// When to look again.
    pub wake_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    MinLag { until_ms: i64 },
    OpenTransaction { producer_id: i64, first_offset: i64 },
}

/// The size at which a topic's segments roll.
pub fn segment_bytes(config: &TopicConfig) -> u64 {
    if config.compact {
        config.segment_bytes.min(SEGMENT_BYTES_MAX)
    } else {
        config.segment_bytes
    }
}

/// How long a tombstone stays once its key's older values are gone.
pub fn retention_ms(config: &TopicConfig) -> i64 {
    config.delete_retention_ms.max(DEADLINE_MS_MIN)
}

/// A tombstone may go a tenth of its retention late. Half of that is for merged marks, and half
/// for gathering purges into fewer rewrites.
fn slack_ms(config: &TopicConfig) -> i64 {
    retention_ms(config) / 20
}

/// By when the values that a segment's dirty records overwrite or delete must be gone.
pub fn erase_deadline(stored: &Stored, clean_offset: i64, config: &TopicConfig) -> Option<i64> {
    let arrivals = stored.summary.arrivals;
    let since_ms = if stored.next_offset() <= clean_offset || stored.bytes() == 0 {
        return None;
    } else if config.max_compaction_lag_ms < i64::MAX {
        arrivals.first_ms
    } else {
        arrivals
            .deletes
            .filter(|deletes| deletes.last_offset >= clean_offset)?
            .first_ms
    };
    Some(since_ms.saturating_add(erasure_ms(config)))
}

/// How long a deleted key's older values may stay. Overwrites have a deadline only if the lag is set.
pub fn erasure_ms(config: &TopicConfig) -> i64 {
    match config.max_compaction_lag_ms {
        i64::MAX => retention_ms(config),
        lag_ms => lag_ms.max(DEADLINE_MS_MIN),
    }
}

/// Whether the active segment should end before `batch`. A transaction can stop a pass inside a
/// segment, and the records that are left then keep the deadline of the segment's oldest. So a
/// segment in which one is open takes records for only a tenth of the time to its deadline.
pub fn rolls_for_transaction(
    ledger: &Ledger,
    producers: &Producers,
    batch: &Header,
    config: &TopicConfig,
    now_ms: i64,
) -> bool {
    let Some(active) = ledger.active().filter(|_| !batch.is_control()) else {
        return false;
    };
    let is_open_here = |(offset, _)| offset >= active.id().base_offset;
    let allowed_ms = erasure_ms(config);
    let is_old =
        |deadline_ms: i64| now_ms - (deadline_ms - allowed_ms) >= (allowed_ms / 10).max(RECHECK_MS);
    (batch.is_transactional() || producers.oldest_open().is_some_and(is_open_here))
        && erase_deadline(active, ledger.progress.clean_offset, config).is_some_and(is_old)
}

/// Notes that a pass has just cleaned the log up to `offset`.
pub fn add_mark(marks: &mut Vec<Mark>, offset: i64, now_ms: i64, config: &TopicConfig) {
    marks.push(Mark {
        offset,
        first_ms: now_ms,
        last_ms: now_ms,
    });
    let span_ms = |marks: &[Mark], later: usize| {
        marks[later]
            .last_ms
            .saturating_sub(marks[later - 1].first_ms)
    };
    if marks.len() > EXACT_MARKS
        && let Some(later) = (1..marks.len()).min_by_key(|&later| span_ms(marks, later))
        && span_ms(marks, later) <= slack_ms(config)
    {
        marks[later].first_ms = marks[later - 1].first_ms;
        marks.remove(later - 1);
    }
}

impl Circumstances<'_> {
    pub fn outlook(&self, ledger: &Ledger) -> Outlook {
        let mut outlook = Outlook {
            seal_ms: ledger
                .active()
                .and_then(|active| self.seal_ms(active, ledger.progress.clean_offset)),
            cleanable_end: self.cleanable_end(ledger),
            purge_end: ledger.progress.purged_offset,
            ..Outlook::default()
        };
        self.plan_erasure(ledger, &mut outlook);
        self.plan_by_ratio(ledger, &mut outlook);
        self.plan_purge(ledger, &mut outlook);
        let waits_for_client = outlook.held
            || (matches!(outlook.delay, Some(Delay::OpenTransaction { .. }))
                && self.is_due(outlook.erase_ms));
        let recheck_ms = waits_for_client.then_some(self.now_ms + RECHECK_MS);
        let times = [
            outlook.wake_ms,
            outlook.seal_ms,
            outlook.clean_ms,
            outlook.purge_ms,
            recheck_ms,
        ];
        outlook.wake_ms = times.into_iter().flatten().min();
        outlook
    }

    pub fn is_due(&self, at_ms: Option<i64>) -> bool {
        at_ms.is_some_and(|at_ms| at_ms <= self.now_ms)
    }

    /// When a tombstone under this mark may go, if groups hold it for `hold_ms`.
    pub fn expiry_ms(&self, mark: &Mark, hold_ms: i64) -> i64 {
        mark.last_ms
            .saturating_add(retention_ms(self.config))
            .saturating_add(hold_ms)
            .max(self.grace_end_ms)
    }

    /// Whether a pass may clean below `clean_end`, and purge up to `last_purged_offset`.
    pub fn allows(&self, ledger: &Ledger, clean_end: i64, last_purged_offset: Option<i64>) -> bool {
        clean_end <= self.cleanable_end(ledger)
            && last_purged_offset.is_none_or(|offset| offset < self.unheld_end(&ledger.progress))
    }

    /// When min.compaction.lag.ms lets the cleaner at a segment.
    pub fn ripe_ms(&self, stored: &Stored) -> i64 {
        stored
            .summary
            .arrivals
            .last_ms
            .saturating_add(self.config.min_compaction_lag_ms)
    }

    /// Early enough for the segment to be ripe by its deadline, yet no more often than ten times
    /// in the lag that keeps the sealed ones waiting.
    fn seal_ms(&self, active: &Stored, clean_offset: i64) -> Option<i64> {
        let (first_ms, lag_ms) = (
            active.summary.arrivals.first_ms,
            self.config.min_compaction_lag_ms,
        );
        let for_deadline = erase_deadline(active, clean_offset, self.config).map(|deadline_ms| {
            deadline_ms
                .saturating_sub(lag_ms)
                .max(first_ms.saturating_add(lag_ms / 10))
        });
        let for_age = first_ms.saturating_add(self.config.segment_ms.max(DEADLINE_MS_MIN));
        (active.bytes() > 0).then(|| for_deadline.map_or(for_age, |at_ms| at_ms.min(for_age)))
    }

    fn cleanable_end(&self, ledger: &Ledger) -> i64 {
        let too_young =
            |stored: &&Stored| ledger.is_dirty(stored) && self.ripe_ms(stored) > self.now_ms;
        let first_barred = ledger.sealed().iter().find(too_young).or(ledger.active());
        let end = first_barred.map_or(ledger.progress.end_offset, |stored| stored.id().base_offset);
        self.open_transaction
            .map_or(end, |(offset, _)| offset.min(end))
            .max(ledger.progress.clean_offset)
    }

    /// What the records below `end` wait for. A lag that has ended means nothing does.
    pub fn delay_below(&self, ledger: &Ledger, end: i64) -> Delay {
        if let Some((first_offset, producer_id)) =
            self.open_transaction.filter(|&(offset, _)| offset < end)
        {
            return Delay::OpenTransaction {
                producer_id,
                first_offset,
            };
        }
        let waiting = ledger
            .segments
            .iter()
            .filter(|stored| ledger.is_dirty(stored) && stored.id().base_offset < end);
        Delay::MinLag {
            until_ms: waiting
                .map(|stored| self.ripe_ms(stored))
                .max()
                .unwrap_or(self.now_ms),
        }
    }

    fn plan_erasure(&self, ledger: &Ledger, outlook: &mut Outlook) {
        let clean_offset = ledger.progress.clean_offset;
        let deadlines = ledger.segments.iter().filter_map(|stored| {
            Some((erase_deadline(stored, clean_offset, self.config)?, stored))
        });
        let Some((deadline_ms, stored)) = deadlines.min_by_key(|&(deadline_ms, _)| deadline_ms)
        else {
            return;
        };
        outlook.erase_ms = Some(deadline_ms);
        outlook.delay =
            Some(self.delay_below(ledger, stored.next_offset())).filter(|delay| match delay {
                Delay::MinLag { until_ms } => *until_ms > deadline_ms.max(self.now_ms),
                Delay::OpenTransaction { .. } => true,
            });
        if outlook.cleanable_end > clean_offset.max(stored.id().base_offset) {
            outlook.clean_ms = Some(deadline_ms);
        } else {
            // It is active, young or behind a transaction, or follows a segment that is young.
            let dirty = ledger
                .sealed()
                .iter()
                .filter(|stored| ledger.is_dirty(stored));
            let changes = dirty
                .map(|stored| self.ripe_ms(stored))
                .chain([deadline_ms]);
            outlook.wake_ms = changes.filter(|&at_ms| at_ms > self.now_ms).min();
        }
    }

    fn plan_by_ratio(&self, ledger: &Ledger, outlook: &mut Outlook) {
        let (mut clean, mut cleanable, mut barred) = (0, 0, 0);
        let can_advance = outlook.cleanable_end > ledger.progress.clean_offset;
        for stored in ledger.sealed() {
            match ledger.is_dirty(stored) {
                false => clean += stored.bytes(),
                true if can_advance && stored.id().base_offset < outlook.cleanable_end => {
                    cleanable += stored.bytes()
                }
                true => barred += stored.bytes(),
            }
        }
        let is_worth = |dirty: u64| {
            dirty as f64 / (clean + dirty) as f64 > self.config.min_cleanable_dirty_ratio
        };
        if is_worth(cleanable) {
            outlook.clean_ms = outlook
                .clean_ms
                .into_iter()
                .chain([self.ratio_check_ms])
                .min();
        } else if is_worth(cleanable + barred) {
            let again_ms = self.ratio_check_ms.max(self.now_ms + DEADLINE_MS_MIN);
            outlook.wake_ms = outlook.wake_ms.into_iter().chain([again_ms]).min();
        }
    }

    fn plan_purge(&self, ledger: &Ledger, outlook: &mut Outlook) {
        let progress = &ledger.progress;
        let (expired_end, unheld_end) = (self.expired_end(progress, 0), self.unheld_end(progress));
        let first = ledger
            .segments
            .iter()
            .find_map(|stored| stored.summary.first_expirable());
        let Some(first) = first.filter(|&first| first < progress.clean_offset) else {
            outlook.purge_end = unheld_end;
            return;
        };
        let mark = progress
            .marks
            .iter()
            .find(|mark| mark.offset > first)
            .filter(|_| first >= progress.purged_offset);
        outlook.held = (unheld_end..expired_end).contains(&first);
        let hold_ms = i64::from(outlook.held) * self.config.tombstone_hold_max_ms;
        let free_ms = mark.map_or(self.grace_end_ms, |mark| self.expiry_ms(mark, hold_ms));
        let rested_ms = self
            .last_purge_ms
            .map(|last_ms| last_ms.saturating_add(slack_ms(self.config)));
        outlook.purge_ms = Some(free_ms).max(rested_ms);
        if first >= unheld_end || self.is_due(outlook.purge_ms) {
            outlook.purge_end = unheld_end;
        }
    }

    /// The offset below which tombstones have outlived their retention, and no group holds them.
    fn unheld_end(&self, progress: &Progress) -> i64 {
        let expired_end = self.expired_end(progress, 0);
        self.slowest_group.map_or(expired_end, |slowest| {
            let hold_ms = self.config.tombstone_hold_max_ms;
            slowest.clamp(self.expired_end(progress, hold_ms), expired_end)
        })
    }

    /// The offset below which tombstones have outlived their retention by `extra_ms`.
    fn expired_end(&self, progress: &Progress, extra_ms: i64) -> i64 {
        let expired = |mark: &&Mark| self.expiry_ms(mark, extra_ms) <= self.now_ms;
        let last_expired = progress.marks.iter().take_while(expired).last();
        last_expired
            .map_or(0, |mark| mark.offset)
            .max(progress.purged_offset)
    }
}
