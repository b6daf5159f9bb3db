//! `explain`: every stored version of a key, when it goes, and the usual mistakes.

use super::get::LastWord;
use super::removal::{Forecast, Removal};
use super::report::{Explanation, HeaderList, KeyState, Mistake, MistakeKind, Role, VersionReport};
use super::text::{Encoding, count, is_never};
use super::{InspectError, Inspector, strays};
use crate::auth::acl::Operation;
use crate::catalog::Topic;
use crate::store::{Estimate, KeyVersion, Search, Standing, StorageError};

/// Enough of a value to know it by. `get` gives all of it.
const PREVIEW_BYTES: usize = 200;
const ONLY_NULL_DELETES: &str = "Only a null value deletes a key: send one with `kcat -Z`, with the \
    console producer's null.marker property, or with `lastword erase`.";

impl Inspector {
    pub async fn explain(&self, topic: &str, key: &[u8]) -> Result<Explanation, InspectError> {
        let topic = self.topic(topic, Operation::Read)?;
        let (mut versions, mut newest) = (Vec::new(), Vec::new());
        let (mut values, mut tombstones, mut retired) = (0, 0, String::new());
        for partition in &topic.partitions {
            let found = partition.find_key(key, Search::Filtered).await?;
            let status = partition.status().await?;
            let forecast = Forecast {
                inspector: self,
                partition,
                config: &topic.config,
                status,
            };
            retired.extend(forecast.retired_files().map(|why| {
                let index = partition.id().index;
                format!(" Partition {index} may hold more of its values, because {why}.")
            }));
            if found.versions.is_empty() {
                continue;
            }
            for index in 0..found.versions.len() {
                versions.push(report(&forecast, &found.versions[index..]).await?);
            }
            values += found.values;
            tombstones += found.tombstones;
            let mut last_word = found.versions.into_iter().rfind(is_committed);
            if last_word.is_none() {
                // It may lie behind more uncommitted versions than are listed.
                last_word = partition
                    .find_key(key, Search::Latest)
                    .await?
                    .versions
                    .pop();
            }
            newest.extend(last_word.map(|version| (partition.id().index, version)));
        }
        let words = LastWord::each(&newest);
        let word = LastWord::foremost(&words);
        Ok(Explanation {
            topic: topic.name.to_string(),
            state: word.map_or(KeyState::Absent, LastWord::state),
            summary: summary(word, values, tombstones) + &retired,
            now_ms: self.now_ms(),
            versions_omitted: (values + tombstones).saturating_sub(versions.len() as u64),
            versions,
            mistakes: mistakes(&topic, &words),
        })
    }
}

fn is_committed(version: &KeyVersion) -> bool {
    version.standing == Standing::Committed
}

fn summary(word: Option<LastWord<'_>>, values: u64, tombstones: u64) -> String {
    let stored = format!(
        "On disk: {} and {}.",
        count(values, "value"),
        count(tombstones, "tombstone")
    );
    let Some(word) = word else {
        return match values + tombstones {
            0 => "The key is absent, and no record of it is stored: it was never written in exactly these bytes, or it was deleted and purged.".into(),
            _ => format!("The key is absent, as none of its records counts. {stored}"),
        };
    };
    let state = if word.state() == KeyState::Live {
        "live"
    } else {
        "deleted"
    };
    format!(
        "The key is {state}, as of offset {} in partition {}. {stored}",
        word.version.offset, word.partition
    )
}

/// Reports the first of `versions`. The rest are the later ones in its partition.
async fn report(
    forecast: &Forecast<'_>,
    versions: &[KeyVersion],
) -> Result<VersionReport, StorageError> {
    let version = &versions[0];
    let successor = versions[1..].iter().find(|later| is_committed(later));
    let role = match (version.standing, successor, &version.value) {
        (Standing::Aborted, ..) => Role::Aborted,
        (Standing::Open { .. } | Standing::Unsynced, ..) => Role::Uncommitted,
        (Standing::BeforeStart, ..) => Role::Expired,
        (Standing::Committed, Some(_), _) => Role::Superseded,
        (Standing::Committed, None, Some(_)) => Role::Live,
        (Standing::Committed, None, None) => Role::Tombstone,
    };
    // A superseded record goes in the pass over its successor, and any other in the pass over itself.
    let decider = successor
        .filter(|_| role == Role::Superseded)
        .unwrap_or(version);
    let estimate = forecast.partition.estimate(decider.offset).await?;
    let removal = removal(forecast, version, successor, estimate);
    let (value, value_encoding) = version.value.as_deref().map(preview).unzip();
    Ok(VersionReport {
        partition: forecast.partition.id().index,
        offset: version.offset,
        timestamp_ms: version.timestamp,
        role,
        value_bytes: value.as_ref().map(|_| version.value_bytes),
        value,
        value_encoding,
        headers: HeaderList::of(version, preview),
        goes_at_ms: removal.goes_at_ms,
        fate: removal.sentence,
    })
}

fn removal(
    forecast: &Forecast<'_>,
    version: &KeyVersion,
    successor: Option<&KeyVersion>,
    mut estimate: Estimate,
) -> Removal {
    estimate.erase_ms.take_if(|at_ms| is_never(*at_ms));
    match (version.standing, successor) {
        (Standing::Open { producer_id }, _) => Removal::undated(format!(
            "It is part of {}, which is still open. It counts only if that commits.",
            forecast.inspector.transaction_name(producer_id)
        )),
        (Standing::Unsynced, _) => {
            Removal::undated("It is being written, and counts once it is on disk.")
        }
        (Standing::BeforeStart, _) => Removal::undated(
            "It is before the start of the log, so no fetch returns it. It goes when its segment is removed or rewritten.",
        ),
        _ if !forecast.config.compact => forecast.uncompacted(),
        (Standing::Aborted, _) => forecast.erased_with(estimate, "Its transaction was aborted"),
        (Standing::Committed, Some(successor)) => {
            let verb = if successor.value.is_some() {
                "replaced"
            } else {
                "deleted"
            };
            forecast.erased_with(estimate, &format!("Offset {} {verb} it", successor.offset))
        }
        (Standing::Committed, None) if version.value.is_some() => forecast.live(),
        (Standing::Committed, None) if is_never(estimate.purge_ms) => Removal::undated(
            "With this delete.retention.ms it stays for ever, and so does its key.",
        ),
        (Standing::Committed, None) => forecast.tombstone(version.offset, estimate),
    }
}

/// The start of a value. Text is not cut inside a character, which would make it binary.
fn preview(value: &[u8]) -> (String, Encoding) {
    let start = &value[..value.len().min(PREVIEW_BYTES)];
    match str::from_utf8(start) {
        Err(error) if error.error_len().is_none() && start.len() < value.len() => {
            Encoding::spell(&start[..error.valid_up_to()])
        }
        _ => Encoding::spell(start),
    }
}

fn mistakes(topic: &Topic, words: &[LastWord<'_>]) -> Vec<Mistake> {
    let mut found = Vec::new();
    let mut note = |kind, message| found.push(Mistake { kind, message });
    if !topic.config.compact {
        let message = "The topic is not compacted, so old values stay and a tombstone removes nothing. Do not \
                       make it compacted just to delete this key: cleanup.policy=compact destroys, for \
                       good, every key's history and every record without a key.";
        note(MistakeKind::NotCompacted, message.into());
    }
    let has_value = |value: &[u8]| {
        words
            .iter()
            .any(|word| word.version.value.as_deref() == Some(value))
    };
    if has_value(b"null") {
        note(
            MistakeKind::NullText,
            format!(
                "The value is the text \"null\", which is data and not a tombstone. {ONLY_NULL_DELETES}"
            ),
        );
    }
    if has_value(b"") {
        note(
            MistakeKind::EmptyValue,
            format!("The value is empty, which is data and not a tombstone. {ONLY_NULL_DELETES}"),
        );
    }
    let partitions_where = |state| {
        let matching = words.iter().filter(|word| word.state() == state);
        matching
            .map(|word| format!("partition {}", word.partition))
            .collect::<Vec<_>>()
    };
    let (live, deleted) = (
        partitions_where(KeyState::Live),
        partitions_where(KeyState::Deleted),
    );
    let (live_in, deleted_in) = (live.join(" and "), deleted.join(" and "));
    if !live.is_empty() && !deleted.is_empty() {
        let mistake = format!(
            "The tombstone went to another partition than the value: it is in {deleted_in}, and the value lives on in {live_in}."
        );
        note(
            MistakeKind::StrayTombstone,
            format!("{mistake} {}", strays::cure(&topic.name)),
        );
    } else if live.len() > 1 {
        let mistake = format!(
            "The key has a value in {live_in}, and one tombstone would delete only one of them."
        );
        note(
            MistakeKind::SeveralPartitions,
            format!("{mistake} {}", strays::cure(&topic.name)),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_stays_text_when_it_is_cut() {
        assert_eq!(
            preview("€".repeat(100).as_bytes()),
            ("€".repeat(66), Encoding::Text)
        );
        assert_eq!(preview(&"€".as_bytes()[..2]).1, Encoding::Base64);
    }
}
