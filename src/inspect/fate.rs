//! When a stored record leaves the disk, or what it waits for.

use super::Inspector;
use super::text::{quoted, span, time};
use crate::cleaner::deadlines;
use crate::config::TopicConfig;
use crate::store::{Obstacle, Partition, PartitionStatus};

/// A sentence names this many groups, and counts the rest.
const GROUPS_NAMED_MAX: usize = 5;

pub struct Fate {
    pub goes_at_ms: Option<i64>,
    pub sentence: String,
}

impl Fate {
    pub fn undated(sentence: impl Into<String>) -> Self {
        Self {
            goes_at_ms: None,
            sentence: sentence.into(),
        }
    }

    fn dated(goes_at_ms: i64, sentence: String) -> Self {
        Self {
            goes_at_ms: Some(goes_at_ms),
            sentence,
        }
    }
}

/// One partition at one moment, from which its records' fates follow.
pub struct Forecast<'a> {
    pub inspector: &'a Inspector,
    pub partition: &'a Partition,
    pub config: &'a TopicConfig,
    pub status: PartitionStatus,
}

impl Forecast<'_> {
    /// The fate of any record in a topic that is not compacted.
    pub fn uncompacted(&self) -> Fate {
        Fate::undated(match self.retention() {
            Some(limits) => {
                format!("It stays until retention ({limits}) removes its whole segment.")
            }
            None => {
                "It stays for ever: the topic has neither compaction nor a retention limit.".into()
            }
        })
    }

    pub fn live(&self) -> Fate {
        let retention = self
            .retention()
            .map(|limits| format!(", or retention ({limits}) removes its segment"));
        Fate::undated(format!(
            "It is the key's last word, and stays until the key is written again or deleted{}.",
            retention.unwrap_or_default()
        ))
    }

    /// The fate of a record that goes in the pass that cleans `offset`. `why` begins the sentence.
    pub fn erased_with(&self, offset: i64, why: &str) -> Fate {
        if let Some(obstacle) = self.blocker(offset) {
            return Fate::undated(format!(
                "{why}, but it waits because {}.",
                self.inspector.describe(obstacle)
            ));
        }
        match (self.erasure_ms(offset), self.minimum_lag()) {
            (Some(at_ms), Some(lag)) => Fate::dated(
                at_ms,
                format!("{why}, but {}.", self.inspector.describe(lag)),
            ),
            (Some(at_ms), None) => Fate::dated(
                at_ms,
                format!("{why}. A pass that starts by {} erases it.", time(at_ms)),
            ),
            (None, _) => Fate::undated(format!(
                "{why}. It goes in the next pass, which has no deadline: set max.compaction.lag.ms \
                 to give overwrites one, or run `lastword compact`."
            )),
        }
    }

    /// The fate of a tombstone that is its key's last word.
    pub fn tombstone(&self, offset: i64) -> Fate {
        let retention_ms = deadlines::retention_ms(self.config);
        let stays = format!("It stays {} (delete.retention.ms)", span(retention_ms));
        if let Some(obstacle) = self.blocker(offset) {
            let obstacle = self.inspector.describe(obstacle);
            return Fate::undated(format!(
                "{stays} after a pass, which waits because {obstacle}."
            ));
        }
        let expiry = (self.status.expiries.iter()).find(|expiry| expiry.below_offset > offset);
        let (due_ms, sentence) = if offset < self.status.clean_offset {
            let due_ms = expiry.map_or_else(|| self.inspector.now_ms(), |expiry| expiry.due_ms);
            (
                due_ms,
                format!(
                    "The older values are gone. {stays} for readers to see, and is purged at {}.",
                    time(due_ms)
                ),
            )
        } else {
            let pass_ms = self
                .erasure_ms(offset)
                .unwrap_or_else(|| self.inspector.now_ms());
            let due_ms = pass_ms.saturating_add(retention_ms);
            (
                due_ms,
                format!(
                    "{stays} after the pass that erases the older values, and is purged by about {}.",
                    time(due_ms)
                ),
            )
        };
        let hold_ms = self.config.tombstone_hold_max_ms;
        let limit_ms = expiry.map_or(due_ms.saturating_add(hold_ms), |it| it.held_until_ms);
        self.with_hold(offset, Fate::dated(due_ms, sentence), limit_ms)
    }

    fn with_hold(&self, offset: i64, mut fate: Fate, limit_ms: i64) -> Fate {
        let hold_ms = self.config.tombstone_hold_max_ms;
        let groups = self.inspector.groups_before(self.partition, offset);
        let Some(due_ms) = fate.goes_at_ms.filter(|_| !groups.is_empty()) else {
            return fate;
        };
        let mut names: Vec<_> = groups
            .iter()
            .take(GROUPS_NAMED_MAX)
            .map(|(group, _)| quoted(group))
            .collect();
        if groups.len() > names.len() {
            names.push(format!("{} more", groups.len() - names.len()));
        }
        let who = format!(
            "{} {}",
            if groups.len() == 1 { "group" } else { "groups" },
            names.join(", ")
        );
        if hold_ms == 0 {
            fate.sentence += &format!(
                " It has not reached {who}, and will not wait unless tombstone.hold.max.ms is set."
            );
            return fate;
        }
        let hold = format!(
            "until {} at the latest (tombstone.hold.max.ms)",
            time(limit_ms)
        );
        if self.status.held_by.is_empty() || due_ms > self.inspector.now_ms() {
            fate.sentence += &format!(" If it has not reached {who} by then, it is held {hold}.");
            return fate;
        }
        Fate::dated(
            limit_ms,
            format!("Its retention is over, but it is held for {who} to read, {hold}."),
        )
    }

    /// A pass cleans all that comes before what it is due for, so any later deadline serves too.
    fn erasure_ms(&self, offset: i64) -> Option<i64> {
        let later = self
            .status
            .segments
            .iter()
            .filter(|segment| segment.end_offset > offset);
        let deadline_ms = later.filter_map(|segment| segment.erase_due_ms).min()?;
        Some(match self.minimum_lag() {
            Some(&Obstacle::MinLag { until_ms }) => deadline_ms.max(until_ms),
            _ => deadline_ms,
        })
    }

    fn minimum_lag(&self) -> Option<&Obstacle> {
        self.status
            .obstacles
            .iter()
            .find(|obstacle| matches!(obstacle, Obstacle::MinLag { .. }))
    }

    /// What keeps a pass from `offset` for nobody knows how long.
    fn blocker(&self, offset: i64) -> Option<&Obstacle> {
        self.status
            .obstacles
            .iter()
            .find(|obstacle| match obstacle {
                Obstacle::OpenTransaction { first_offset, .. } => *first_offset <= offset,
                Obstacle::MinLag { .. } | Obstacle::PinnedFiles(_) => false,
                _ => true,
            })
    }

    /// The limits of the `delete` policy, if it has any.
    fn retention(&self) -> Option<String> {
        let config = self.config;
        let by_time = (config.retention_ms >= 0)
            .then(|| format!("retention.ms: {}", span(config.retention_ms)));
        let by_size = u64::try_from(config.retention_bytes).ok();
        let by_size = by_size.map(|bytes| format!("retention.bytes: {}", super::text::size(bytes)));
        let limits: Vec<_> = by_time.into_iter().chain(by_size).collect();
        (config.delete && !limits.is_empty()).then(|| limits.join(", "))
    }
}
