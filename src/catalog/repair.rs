//! What a repair adds to the catalog, so that a lost record costs no data.
//!
//! - A topic that only its directories remember is adopted, with settings that delete nothing.
//! - A lost change of settings brings older ones back, and those may delete what the newer kept.
//!   So unless the adopted topics account for every lost record, the others' clean-up is paused.
//! - Producer ids jump ahead. One that was issued twice would have new batches taken for resent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::PRODUCER_IDS_PER_MS;
use super::name::{check_new_name, collision_key};
use super::record::{Definition, Record};
use crate::config::Overrides;
use crate::store::offline::{Amendments, Loss, Offline, Problem};
use crate::store::{CATALOG_LOG, PartitionId, StorageError};

const KEEP_EVERYTHING: [(&str, &str); 3] = [
    ("cleanup.policy", "delete"),
    ("retention.bytes", "-1"),
    ("retention.ms", "-1"),
];
/// A directory with a higher index was not made by a broker, and adopting it would exhaust memory.
const INDEX_MAX: i32 = 10_000_000;

/// The catalog as its sound records have it.
#[derive(Default)]
struct Salvaged {
    /// In the order of their last records.
    topics: Vec<Definition>,
    deleted: BTreeSet<Uuid>,
    producer_ids_end: i64,
}

/// Adds the catalog's part to a repair, and to what the check found.
pub fn plan(
    offline: &mut Offline,
    wall_ms: i64,
    plan: &mut Amendments,
) -> Result<(), StorageError> {
    let salvaged = Salvaged::read(offline)?;
    let mut dirs = BTreeMap::<Uuid, Vec<(PathBuf, PartitionId)>>::new();
    for (dir, id) in offline.partitions() {
        if !salvaged.deleted.contains(&id.topic_id) {
            dirs.entry(id.topic_id)
                .or_default()
                .push((dir.to_owned(), id));
        }
    }
    let known = BTreeSet::from_iter(salvaged.topics.iter().map(|topic| topic.id));
    let unknown = dirs.iter().filter(|(id, _)| !known.contains(id));
    let adopted = Vec::from_iter(unknown.map(|(&id, dirs)| Definition {
        id,
        name: dirs[0].1.topic.to_string(),
        partitions: 0,
        overrides: Overrides::from(
            KEEP_EVERYTHING.map(|(name, value)| (name.into(), value.into())),
        ),
    }));
    let lost = offline.records_lost_of(CATALOG_LOG);
    let pauses = lost.is_some_and(|lost| lost != adopted.len() as u64) && !known.is_empty();

    let (mut records, mut names) = (Vec::new(), BTreeSet::new());
    // The newest first: of two topics with one name, that is the one that clients know by it.
    for old in salvaged.topics.iter().rev().chain(&adopted) {
        let dirs = dirs.remove(&old.id).unwrap_or_default();
        let mut topic = old.clone();
        if check_new_name(&topic.name).is_err() || !names.insert(collision_key(&topic.name)) {
            // Its name was used again, so it was deleted, and nothing of it is left to keep.
            if dirs.is_empty() {
                records.push(Record::TopicDeleted(topic.id));
                continue;
            }
            topic.name = format!("recovered-{}", topic.id.simple());
        }
        let problems = claim(old, &mut topic, dirs, &mut plan.renames);
        offline.found.problems.extend(problems);
        if pauses && known.contains(&topic.id) {
            topic
                .overrides
                .insert("cleanup.paused".into(), "true".into());
        }
        if topic != *old {
            records.push(Record::Topic(topic));
        }
    }
    let consequences = &mut offline.found.consequences;
    if !adopted.is_empty() {
        consequences.push(
            "An adopted topic gets settings that delete nothing, and partitions up to the last one \
             that holds data. Set its own settings and partition count again."
                .into(),
        );
    }
    if pauses {
        consequences.push(
            "The lost records may have changed any topic's settings, so each topic that the catalog \
             still has gets cleanup.paused=true. Check its settings, then delete that one."
                .into(),
        );
    }
    if lost.is_some() || !records.is_empty() {
        let end = (salvaged.producer_ids_end).max(wall_ms.saturating_mul(PRODUCER_IDS_PER_MS));
        records.push(Record::ProducerIds { end });
        plan.records
            .insert(CATALOG_LOG, records.iter().map(Record::to_entry).collect());
    }
    Ok(())
}

/// Makes `topic` cover its directories, and gives a problem for each that `old` did not.
fn claim(
    old: &Definition,
    topic: &mut Definition,
    dirs: Vec<(PathBuf, PartitionId)>,
    renames: &mut Vec<(PathBuf, PartitionId)>,
) -> Vec<Problem> {
    let mut taken = BTreeSet::from_iter(dirs.iter().map(|(dir, _)| dir.clone()));
    let mut problems = Vec::new();
    for (dir, found) in dirs {
        let id = PartitionId {
            topic: topic.name.as_str().into(),
            ..found
        };
        let wanted = dir.with_file_name(id.dir_name());
        if id.index > INDEX_MAX || (wanted != dir && !taken.insert(wanted.clone())) {
            problems.push(unclaimed(&dir, Loss::Unrepairable));
        } else if wanted != dir || id.index >= old.partitions {
            topic.partitions = topic.partitions.max(id.index + 1);
            let topic = topic.name.clone();
            problems.push(unclaimed(&dir, Loss::Unclaimed { topic }));
            renames.extend((wanted != dir).then_some((dir, id)));
        }
    }
    problems
}

fn unclaimed(dir: &Path, loss: Loss) -> Problem {
    Problem {
        file: dir.to_owned(),
        position: 0,
        offset: None,
        what: "no topic in the catalog has this partition".into(),
        loss,
    }
}

impl Salvaged {
    fn read(offline: &Offline) -> Result<Self, StorageError> {
        let (mut salvaged, mut topics) = (Self::default(), BTreeMap::new());
        for (place, entry) in offline.records_of(CATALOG_LOG)?.into_iter().enumerate() {
            let record = Record::from_entry(&entry.key, entry.value.as_deref());
            let unreadable =
                |reason| StorageError::damaged_file(&offline.internal_dir(CATALOG_LOG), reason);
            match record.map_err(unreadable)? {
                Record::Topic(topic) => drop(topics.insert(topic.id, (place, topic))),
                Record::TopicDeleted(id) => {
                    topics.remove(&id);
                    salvaged.deleted.insert(id);
                }
                Record::ProducerIds { end } => salvaged.producer_ids_end = end,
                Record::BrokerSettings { .. } => {}
            }
        }
        salvaged
            .topics
            .extend(BTreeMap::from_iter(topics.into_values()).into_values());
        Ok(salvaged)
    }
}
