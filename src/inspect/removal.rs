//! When a stored record leaves the disk, or what it waits for, in sentences. The store estimates it.

use super::Inspector;
use super::text::{quoted, span, time};
use crate::cleaner::deadlines;
use crate::config::TopicConfig;
use crate::store::{Estimate, Obstacle, Partition, PartitionStatus};

/// A sentence names this many groups, and counts the rest.
const GROUPS_NAMED_MAX: usize = 5;

pub struct Removal {
    pub goes_at_ms: Option<i64>,
    pub sentence: String,
}

impl Removal {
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

/// One partition at one moment, from which its records' removals follow.
pub struct Forecast<'a> {
    pub inspector: &'a Inspector,
    pub partition: &'a Partition,
    pub config: &'a TopicConfig,
    pub status: PartitionStatus,
}

impl Forecast<'_> {
    /// The removal of any record in a topic that is not compacted.
    pub fn uncompacted(&self) -> Removal {
        Removal::undated(match self.retention() {
            Some(limits) => {
                format!("It stays until retention ({limits}) removes it.")
            }
            None => {
                "It stays for ever: the topic has neither compaction nor a retention limit.".into()
            }
        })
    }

    pub fn live(&self) -> Removal {
        let retention = self
            .retention()
            .map(|limits| format!(", or retention ({limits}) removes it"));
        Removal::undated(format!(
            "It is the key's last word, and stays until the key is written again or deleted{}.",
            retention.unwrap_or_default()
        ))
    }

    /// The removal of a record that goes in the pass that `estimate` is for. `why` begins the sentence.
    pub fn erased_with(&self, estimate: Estimate, why: &str) -> Removal {
        match (estimate.erase_ms, &estimate.obstacle) {
            (Some(at_ms), Some(lag @ Obstacle::MinLag { .. })) => Removal::dated(
                at_ms,
                format!("{why}, but {}.", self.inspector.describe(lag)),
            ),
            (Some(at_ms), None) => Removal::dated(
                at_ms,
                format!("{why}. A pass that starts by {} erases it.", time(at_ms)),
            ),
            (None, None | Some(Obstacle::MinLag { .. })) => Removal::undated(format!(
                "{why}. It goes in the next pass, which has no deadline: set max.compaction.lag.ms \
                 to give overwrites one, or run `lastword compact`."
            )),
            (_, Some(obstacle)) => Removal::undated(format!(
                "{why}, but it waits because {}.",
                self.inspector.describe(obstacle)
            )),
        }
    }

    /// The removal of a tombstone that is its key's last word.
    pub fn tombstone(&self, offset: i64, estimate: Estimate) -> Removal {
        let retention_ms = deadlines::retention_ms(self.config);
        let stays = format!("It stays {} (delete.retention.ms)", span(retention_ms));
        if let Some(obstacle) =
            (estimate.obstacle).filter(|it| !matches!(it, Obstacle::MinLag { .. }))
        {
            let obstacle = self.inspector.describe(&obstacle);
            return Removal::undated(format!(
                "{stays} after a pass, which waits because {obstacle}."
            ));
        }
        let due = time(estimate.purge_ms);
        let sentence = match (estimate.is_cleaned, self.retired_files()) {
            (true, None) => {
                format!(
                    "The older values are gone. {stays} for readers to see, and is purged at {due}."
                )
            }
            (true, Some(_)) => format!("{stays} for readers to see, and is purged at {due}."),
            (false, _) => {
                format!(
                    "{stays} after the pass that erases the older values, and is purged by about {due}."
                )
            }
        };
        self.with_hold(
            offset,
            Removal::dated(estimate.purge_ms, sentence),
            estimate.hold_end_ms,
        )
    }

    /// Why replaced files, which no search reads, still exist.
    pub fn retired_files(&self) -> Option<String> {
        let mut obstacles = self.status.obstacles.iter();
        let retired = obstacles.find(|it| matches!(it, Obstacle::RetiredFiles(..)))?;
        Some(self.inspector.describe(retired))
    }

    fn with_hold(&self, offset: i64, mut removal: Removal, limit_ms: i64) -> Removal {
        let hold_ms = self.config.tombstone_hold_max_ms;
        let groups = self.inspector.groups_before(self.partition, offset);
        let Some(due_ms) = removal.goes_at_ms.filter(|_| !groups.is_empty()) else {
            return removal;
        };
        let mut names: Vec<_> = groups
            .iter()
            .take(GROUPS_NAMED_MAX)
            .map(|(group, _)| quoted(&**group))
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
            removal.sentence += &format!(
                " It has not reached {who}, and will not wait unless tombstone.hold.max.ms is set."
            );
            return removal;
        }
        let hold = format!(
            "until {} at the latest (tombstone.hold.max.ms)",
            time(limit_ms)
        );
        if self.status.held_by.is_empty() || due_ms > self.inspector.now_ms() {
            removal.sentence +=
                &format!(" If it has not reached {who} by then, it is held {hold}.");
            return removal;
        }
        Removal::dated(
            limit_ms,
            format!("Its retention is over, but it is held for {who} to read, {hold}."),
        )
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
