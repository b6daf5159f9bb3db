//! What a log's cleaning is due for, and when. These rules do no I/O, and times are monotonic.
//!
//! The scheduler, `status` and `explain` all read them here, so they cannot disagree.

use crate::batch::Header;
use crate::config::TopicConfig;
use crate::log::{DeleteHorizon, LogState, SegmentMeta, Version};

/// A deadline under a second counts as a second.
const DEADLINE_MS_MIN: i64 = 1000;
/// An open transaction rolls the active segment no more often than this.
const ROLL_MS_MIN: i64 = 250;
/// A pass waits this long for the bucket to confirm the rest of a segment, and then does a part.
const CONFIRMATION_MS: i64 = 500;
/// A compacted topic's segments stay this small, so that one delete rewrites little.
const SEGMENT_BYTES_MAX: u64 = 8 * 1024 * 1024;
/// Up to this many horizons are kept apart, so that they stay exact if the retention is shortened.
const EXACT_HORIZONS: usize = 64;

/// A log at one moment, with all else that the rules need.
#[derive(Clone, Copy)]
pub struct Deadlines<'a> {
    pub version: &'a Version,
    pub config: &'a TopicConfig,
    pub now_ms: i64,
    /// Nothing is purged before this, so that consumers can reconnect after a start or a pause.
    pub grace_end_ms: i64,
    pub last_purge_ms: Option<i64>,
    /// The dirty ratio starts no pass before this.
    pub ratio_check_ms: i64,
    /// The first offset and the producer of the oldest open transaction.
    pub open_transaction: Option<(i64, i64)>,
    /// The first offset that the bucket has yet to confirm. Like an open transaction's records,
    /// those from there on may yet be lost, so they erase nothing.
    pub first_unconfirmed: Option<i64>,
    /// The lowest offset that a group has committed, if tombstones are held for groups.
    pub slowest_group: Option<i64>,
}

/// What is pending on a log.
#[derive(Clone, Copy, Debug, Default)]
pub struct CleaningPlan {
    /// The dirty records below this offset may be cleaned now.
    pub cleanable_end: i64,
    /// The earliest deadline of an erasure.
    pub erase_ms: Option<i64>,
    /// A pass over the cleanable records would work towards that deadline.
    pub can_erase: bool,
    /// What keeps that erasure from its deadline.
    pub delay: Option<Delay>,
    /// When the dirty ratio starts a pass.
    pub ratio_ms: Option<i64>,
    /// When the next tombstone goes, unless groups that hold it read it sooner.
    pub purge_ms: Option<i64>,
    /// A pass that starts now purges below this offset.
    pub purge_end: i64,
    /// A tombstone has outlived its retention, and waits for a group.
    pub held: bool,
    /// When the passing of time next changes this plan.
    pub recheck_ms: Option<i64>,
    /// The end of the open transaction, or a confirmation, may make a pass due.
    pub awaits_marker: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    MinLag { until_ms: i64 },
    OpenTransaction { producer_id: i64, first_offset: i64 },
    Unconfirmed,
}

/// When the pass over one record comes, and the purge if it is a tombstone.
#[derive(Clone, Copy, Debug)]
pub struct RemovalEstimate {
    pub is_cleaned: bool,
    /// When that pass starts, if it has a deadline.
    pub erase_ms: Option<i64>,
    /// What holds that pass back.
    pub delay: Option<Delay>,
    pub purge_ms: i64,
    /// When it is purged even if a group holds it.
    pub hold_end_ms: i64,
}

/// The size at which a topic's segments roll.
pub fn segment_bytes(config: &TopicConfig) -> u64 {
    match config.compact {
        true => config.segment_bytes.min(SEGMENT_BYTES_MAX),
        false => config.segment_bytes,
    }
}

/// How long a tombstone stays once its key's older values are gone.
pub fn retention_ms(config: &TopicConfig) -> i64 {
    config.delete_retention_ms.max(DEADLINE_MS_MIN)
}

/// A tombstone may go a tenth of its retention late. Half of that is for merged horizons, and half
/// for gathering purges into fewer rewrites.
fn slack_ms(config: &TopicConfig) -> i64 {
    retention_ms(config) / 20
}

/// When a purge that is due at `purge_ms` counts as late.
pub fn purge_deadline(purge_ms: i64, config: &TopicConfig) -> i64 {
    purge_ms.saturating_add(2 * slack_ms(config))
}

/// How long a deleted key's older values may stay. Overwrites have a deadline only if the lag is set.
pub fn erasure_ms(config: &TopicConfig) -> i64 {
    match config.max_compaction_lag_ms {
        i64::MAX => retention_ms(config),
        lag_ms => lag_ms.max(DEADLINE_MS_MIN),
    }
}

/// By when the values that a segment's dirty records overwrite or delete must be gone.
fn erase_deadline(version: &Version, meta: &SegmentMeta, config: &TopicConfig) -> Option<i64> {
    let since_ms = if !version.is_dirty(meta) {
        return None;
    } else if config.max_compaction_lag_ms < i64::MAX {
        meta.arrivals.first_ms
    } else {
        let deletes = meta.arrivals.deletes;
        deletes
            .filter(|it| it.last_offset >= version.cleaned.clean_offset)?
            .first_ms
    };
    Some(since_ms.saturating_add(erasure_ms(config)))
}

/// When the active segment must end: early enough to be ripe by its deadline, yet no more often
/// than ten times in the lag that keeps the sealed ones waiting.
pub fn seal_ms(version: &Version, config: &TopicConfig) -> Option<i64> {
    let active = version.active().filter(|active| active.bytes() > 0)?;
    let (first_ms, lag_ms) = (active.arrivals.first_ms, config.min_compaction_lag_ms);
    let for_deadline = erase_deadline(version, active, config).map(|at_ms| {
        at_ms
            .saturating_sub(lag_ms)
            .max(first_ms.saturating_add(lag_ms / 10))
    });
    let for_age = first_ms.saturating_add(config.segment_ms.max(DEADLINE_MS_MIN));
    for_deadline.into_iter().chain([for_age]).min()
}

/// Whether the active segment should end before `batch`. A transaction can stop a pass inside a
/// segment, and the records that are left then keep the deadline of the segment's oldest. So a
/// segment in which one is open takes records for only a tenth of the time to its deadline.
pub fn rolls_for_transaction(
    state: &LogState,
    batch: &Header,
    config: &TopicConfig,
    now_ms: i64,
) -> bool {
    let Some(active) = state.version.active().filter(|_| !batch.is_control()) else {
        return false;
    };
    let is_open_here = |(offset, _)| offset >= active.base_offset();
    let allowed_ms = erasure_ms(config);
    let is_old = |deadline_ms: i64| {
        now_ms - (deadline_ms - allowed_ms) >= (allowed_ms / 10).max(ROLL_MS_MIN)
    };
    (batch.is_transactional() || state.producers.oldest_open().is_some_and(is_open_here))
        && erase_deadline(&state.version, active, config).is_some_and(is_old)
}

/// Notes that a pass has just cleaned the log up to `offset`.
pub fn add_horizon(
    horizons: &mut Vec<DeleteHorizon>,
    offset: i64,
    now_ms: i64,
    config: &TopicConfig,
) {
    horizons.push(DeleteHorizon {
        offset,
        first_ms: now_ms,
        last_ms: now_ms,
    });
    let span_ms =
        |later: usize| (horizons[later].last_ms).saturating_sub(horizons[later - 1].first_ms);
    if horizons.len() > EXACT_HORIZONS
        && let Some(later) = (1..horizons.len()).min_by_key(|&later| span_ms(later))
        && span_ms(later) <= slack_ms(config)
    {
        horizons[later].first_ms = horizons[later - 1].first_ms;
        horizons.remove(later - 1);
    }
}

impl CleaningPlan {
    /// The deadline of an erasure, if it has come and a pass can meet it.
    pub fn due_erasure(&self, now_ms: i64) -> Option<i64> {
        self.erase_ms
            .filter(|&at_ms| self.can_erase && at_ms <= now_ms)
    }

    pub fn due_purge(&self, now_ms: i64) -> Option<i64> {
        self.purge_ms.filter(|&at_ms| at_ms <= now_ms)
    }

    /// The earlier of those two.
    pub fn due_deadline(&self, now_ms: i64) -> Option<i64> {
        (self
            .due_erasure(now_ms)
            .into_iter()
            .chain(self.due_purge(now_ms)))
        .min()
    }

    /// Whether a pass over the dirty records is due.
    pub fn cleans(&self, now_ms: i64) -> bool {
        self.due_erasure(now_ms).is_some() || self.ratio_ms.is_some_and(|at_ms| at_ms <= now_ms)
    }
}

impl Deadlines<'_> {
    pub fn plan(&self) -> CleaningPlan {
        let mut plan = CleaningPlan {
            cleanable_end: self.cleanable_end(),
            purge_end: self.version.cleaned.purged_offset,
            ..CleaningPlan::default()
        };
        self.plan_erasure(&mut plan);
        self.plan_by_ratio(&mut plan);
        self.plan_purge(&mut plan);
        let ripening = self.dirty().map(|meta| Some(self.ripe_ms(meta)));
        let times = ripening.chain([plan.erase_ms, plan.ratio_ms, plan.purge_ms]);
        plan.recheck_ms = times.flatten().filter(|&at_ms| at_ms > self.now_ms).min();
        plan
    }

    /// Whether a pass may clean below `clean_end`, and purge up to `last_purged_offset`.
    pub fn allows(&self, clean_end: i64, last_purged_offset: Option<i64>) -> bool {
        clean_end <= self.cleanable_end()
            && last_purged_offset.is_none_or(|offset| offset < self.unheld_end())
    }

    pub fn estimate(&self, offset: i64) -> RemovalEstimate {
        let is_cleaned = offset < self.version.cleaned.clean_offset;
        // A pass cleans all that comes before what it is due for, so any later deadline serves too.
        let deadline_ms = self.earliest_deadline(offset).map(|(at_ms, _)| at_ms);
        let delay = (!is_cleaned)
            .then(|| self.delay_past(deadline_ms, offset + 1))
            .flatten();
        let erase_ms = match delay {
            Some(Delay::MinLag { until_ms }) => deadline_ms.and(Some(until_ms)),
            _ => deadline_ms,
        };
        let horizon_ms = match is_cleaned {
            true => self.horizon_ms(offset),
            false => erase_ms.unwrap_or(self.now_ms),
        };
        RemovalEstimate {
            is_cleaned,
            erase_ms,
            delay,
            purge_ms: self.expiry_ms(horizon_ms, 0),
            hold_end_ms: self.expiry_ms(horizon_ms, self.config.tombstone_hold_max_ms),
        }
    }

    /// What the records below `end` wait for. A lag that has ended means nothing does.
    pub fn delay_below(&self, end: i64) -> Delay {
        if let Some((first_offset, producer_id)) = self.open_transaction.filter(|it| it.0 < end) {
            return Delay::OpenTransaction {
                producer_id,
                first_offset,
            };
        }
        if self.first_unconfirmed.is_some_and(|it| it < end)
            && self.config.min_compaction_lag_ms == 0
        {
            return Delay::Unconfirmed;
        }
        let waiting = self.version.segments.iter();
        let waiting =
            waiting.filter(|meta| self.version.is_dirty(meta) && meta.base_offset() < end);
        let until_ms = waiting.map(|meta| self.ripe_ms(meta)).max();
        Delay::MinLag {
            until_ms: until_ms.unwrap_or(self.now_ms),
        }
    }

    /// What keeps the records below `end` from their deadline.
    fn delay_past(&self, deadline_ms: Option<i64>, end: i64) -> Option<Delay> {
        Some(self.delay_below(end)).filter(|delay| match *delay {
            Delay::MinLag { until_ms } => Some(until_ms) > deadline_ms.max(Some(self.now_ms)),
            Delay::OpenTransaction { .. } => true,
            Delay::Unconfirmed => deadline_ms.is_some_and(|it| it < self.now_ms - CONFIRMATION_MS),
        })
    }

    /// Among the segments that reach past `offset`.
    fn earliest_deadline(&self, offset: i64) -> Option<(i64, &SegmentMeta)> {
        let later = (self.version.segments.iter()).filter(|meta| meta.next_offset() > offset);
        let deadline = |meta| Some((erase_deadline(self.version, meta, self.config)?, meta));
        later.filter_map(deadline).min_by_key(|&(at_ms, _)| at_ms)
    }

    fn is_held(&self) -> bool {
        self.open_transaction.is_some() || self.first_unconfirmed.is_some()
    }

    fn dirty(&self) -> impl Iterator<Item = &SegmentMeta> {
        (self.version.sealed().iter()).filter(|meta| self.version.is_dirty(meta))
    }

    /// When min.compaction.lag.ms lets the cleaner at a segment.
    fn ripe_ms(&self, meta: &SegmentMeta) -> i64 {
        let is_unconfirmed = self
            .first_unconfirmed
            .is_some_and(|it| it < meta.next_offset());
        let lag_ms =
            (self.config.min_compaction_lag_ms).max(CONFIRMATION_MS * i64::from(is_unconfirmed));
        meta.arrivals.last_ms.saturating_add(lag_ms)
    }

    fn cleanable_end(&self) -> i64 {
        let too_young = self.dirty().find(|meta| self.ripe_ms(meta) > self.now_ms);
        let first_barred = too_young.or(self.version.active());
        let end = first_barred.map_or(self.version.end_offset, SegmentMeta::base_offset);
        let end = (self.open_transaction).map_or(end, |(offset, _)| offset.min(end));
        let end = self.first_unconfirmed.map_or(end, |offset| offset.min(end));
        end.max(self.version.cleaned.clean_offset)
    }

    fn plan_erasure(&self, plan: &mut CleaningPlan) {
        let Some((deadline_ms, meta)) = self.earliest_deadline(i64::MIN) else {
            return;
        };
        plan.erase_ms = Some(deadline_ms);
        plan.delay = self.delay_past(plan.erase_ms, meta.next_offset());
        // Else it is active, young or behind a transaction, or follows a segment that is young.
        plan.can_erase =
            plan.cleanable_end > meta.base_offset().max(self.version.cleaned.clean_offset);
        plan.awaits_marker = self.is_held() && deadline_ms <= self.now_ms;
    }

    fn plan_by_ratio(&self, plan: &mut CleaningPlan) {
        let can_advance = plan.cleanable_end > self.version.cleaned.clean_offset;
        let is_cleanable =
            |meta: &&SegmentMeta| can_advance && meta.base_offset() < plan.cleanable_end;
        let cleanable: u64 = self
            .dirty()
            .filter(is_cleanable)
            .map(SegmentMeta::bytes)
            .sum();
        let dirty: u64 = self.dirty().map(SegmentMeta::bytes).sum();
        let clean = self
            .version
            .sealed()
            .iter()
            .map(SegmentMeta::bytes)
            .sum::<u64>()
            - dirty;
        let is_worth = |dirty: u64| {
            dirty as f64 / (clean + dirty) as f64 > self.config.min_cleanable_dirty_ratio
        };
        plan.ratio_ms = is_worth(cleanable).then_some(self.ratio_check_ms);
        plan.awaits_marker |= self.is_held() && is_worth(dirty) && !is_worth(cleanable);
    }

    fn plan_purge(&self, plan: &mut CleaningPlan) {
        let unheld_end = self.unheld_end();
        let Some(first) = self.version.first_expirable() else {
            plan.purge_end = unheld_end;
            return;
        };
        plan.held = (unheld_end..self.expired_end(0)).contains(&first);
        let hold_ms = i64::from(plan.held) * self.config.tombstone_hold_max_ms;
        let rested_ms = (self.last_purge_ms).map(|it| it.saturating_add(slack_ms(self.config)));
        plan.purge_ms = Some(self.expiry_ms(self.horizon_ms(first), hold_ms)).max(rested_ms);
        if first >= unheld_end || plan.purge_ms <= Some(self.now_ms) {
            plan.purge_end = unheld_end;
        }
    }

    /// When the record at `offset`, which is clean, began to count its retention.
    fn horizon_ms(&self, offset: i64) -> i64 {
        let cleaned = &self.version.cleaned;
        let horizon = cleaned.horizons.iter().find(|it| it.offset > offset);
        (horizon.filter(|_| offset >= cleaned.purged_offset)).map_or(i64::MIN, |it| it.last_ms)
    }

    /// When a tombstone with this horizon may go, if groups hold it for `hold_ms`.
    fn expiry_ms(&self, horizon_ms: i64, hold_ms: i64) -> i64 {
        let retained_ms = horizon_ms.saturating_add(retention_ms(self.config));
        retained_ms.saturating_add(hold_ms).max(self.grace_end_ms)
    }

    /// The offset below which tombstones have outlived their retention, and no group holds them.
    fn unheld_end(&self) -> i64 {
        let expired_end = self.expired_end(0);
        self.slowest_group.map_or(expired_end, |slowest| {
            slowest.clamp(
                self.expired_end(self.config.tombstone_hold_max_ms),
                expired_end,
            )
        })
    }

    /// The offset below which tombstones have outlived their retention by `extra_ms`.
    fn expired_end(&self, extra_ms: i64) -> i64 {
        let cleaned = &self.version.cleaned;
        let expired = |it: &&DeleteHorizon| self.expiry_ms(it.last_ms, extra_ms) <= self.now_ms;
        let last_expired = cleaned.horizons.iter().take_while(expired).last();
        last_expired
            .map_or(0, |it| it.offset)
            .max(cleaned.purged_offset)
    }
}
