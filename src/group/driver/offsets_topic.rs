//! `__consumer_offsets`: the groups' log, put into Kafka's format as it is read.
//!
//! It is not in the catalog, so only the Kafka APIs that ask for it here can reach it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use uuid::Uuid;

use super::runtime::Runtime;
use crate::batch::Entry;
use crate::catalog::Topic;
use crate::config::Overrides;
use crate::group::kafka_format::{group_key, group_value, offset_key, offset_value};
use crate::group::record::{Item, Key, TopicPartition, Value, decode};
use crate::store::{PartitionId, Translation};

/// As on Kafka, a monitor may be away for a day and still learn of every removal.
const TOMBSTONE_RETENTION_MS: i64 = 24 * 60 * 60 * 1000;
/// For this long after a fetch, the topic counts as followed.
const FOLLOWED_MS: i64 = 5 * 60 * 1000;

pub struct OffsetsTopic {
    pub topic: Arc<Topic>,
    is_listed: AtomicBool,
}

impl OffsetsTopic {
    pub const NAME: &str = "__consumer_offsets";
    /// Groups store their offsets in the topic under this id, so it never changes. No random id
    /// can equal it.
    pub const ID: Uuid = Uuid::from_bytes(*b"lastword-offsets");

    pub(super) fn new(runtime: &Arc<Runtime>) -> Self {
        let id = PartitionId {
            topic: Self::NAME.into(),
            topic_id: Self::ID,
            index: 0,
        };
        let log = &runtime.log;
        log.keep_tombstones_for(TOMBSTONE_RETENTION_MS);
        let partition = log.translated(id, Arc::<Runtime>::clone(runtime));
        let overrides = [
            ("cleanup.policy", "compact".to_owned()),
            ("compression.type", "producer".to_owned()),
            ("delete.retention.ms", TOMBSTONE_RETENTION_MS.to_string()),
        ];
        let topic = Topic {
            name: Self::NAME.into(),
            id: Self::ID,
            config: partition.config(),
            partitions: vec![Arc::new(partition)],
            overrides: Overrides::from_iter(overrides.map(|(name, it)| (name.to_owned(), it))),
            traffic: Arc::default(),
        };
        Self {
            topic: Arc::new(topic),
            is_listed: AtomicBool::new(false),
        }
    }

    /// Kafka makes the topic when a group first looks for its coordinator, and lists it from then on.
    pub fn list_from_now(&self) {
        self.is_listed.store(true, Ordering::Relaxed);
    }

    pub fn is_listed(&self) -> bool {
        self.is_listed.load(Ordering::Relaxed) || !self.topic.partitions[0].is_blank()
    }
}

impl Translation for Runtime {
    fn translate(&self, key: &[u8], value: Option<&[u8]>, written_ms: i64) -> Option<Entry> {
        let (Key { group, item }, value) = decode(key, value).ok()?;
        let (key, value) = match (item, value) {
            (Item::Offset(at), Some(Value::Offset(committed))) => (
                offset_key(&group, &topic_name(self, at.topic_id)?, at.index),
                Some(offset_value(&committed)),
            ),
            (Item::Offset(at), None) => {
                let topic = topic_name(self, at.topic_id)?;
                if has_namesake_offset(self, &group, &topic, at) {
                    return None;
                }
                (offset_key(&group, &topic, at.index), None)
            }
            (Item::Group, Some(Value::Classic(state))) => {
                (group_key(&group), Some(group_value(&state, written_ms)))
            }
            (item, None) if item == Item::Group || item == Item::CLASSIC_MEMBERS => {
                (group_key(&group), None)
            }
            // A transaction's offsets show when it commits, which writes them as plain ones.
            _ => return None,
        };
        Some(Entry { key, value })
    }

    fn note_read(&self) {
        self.follow_for(FOLLOWED_MS);
    }
}

fn topic_name(runtime: &Runtime, id: Uuid) -> Option<Arc<str>> {
    match id {
        OffsetsTopic::ID => Some(OffsetsTopic::NAME.into()),
        _ => runtime.catalog.name_of(id),
    }
}

/// Kafka's keys go by name, so a deleted topic's tombstone must not strike out its successor's offset.
fn has_namesake_offset(runtime: &Runtime, group: &str, topic: &str, at: TopicPartition) -> bool {
    let successor = runtime
        .catalog
        .topic(topic)
        .filter(|it| it.id != at.topic_id);
    successor.is_some_and(|topic| {
        let at = TopicPartition::new(topic.id, at.index);
        runtime.read(|it| it.committed(group, at).is_some())
    })
}
