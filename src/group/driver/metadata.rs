//! Finding and clearing the metadata of committed offsets, which is any text that a client chose.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::Groups;
use super::runtime::Records;
use crate::group::record::{Committed, Item, Key, TopicPartition, Value, decode};
use crate::store::{Obstacle, StorageError};

/// Says whether the metadata of a group's offset in a partition is wanted.
pub type MetadataFilter = Arc<dyn Fn(&str, TopicPartition, &str) -> bool + Send + Sync>;

/// The offsets that have such metadata in some stored record, superseded ones included.
#[derive(Default)]
pub struct MetadataMatches(BTreeSet<Key>);

impl MetadataMatches {
    pub fn iter(&self) -> impl Iterator<Item = (&str, TopicPartition)> {
        (self.0.iter()).filter_map(|key| Some((&*key.group, partition_of(key)?)))
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }
}

fn partition_of(key: &Key) -> Option<TopicPartition> {
    match key.item {
        Item::Offset(at) | Item::PendingOffset(_, at) | Item::ExpiredOffset(at) => Some(at),
        Item::Group | Item::Member(_) => None,
    }
}

impl Groups {
    /// It reads the files of the groups' log.
    pub async fn find_metadata(
        &self,
        wanted: MetadataFilter,
    ) -> Result<MetadataMatches, StorageError> {
        let found =
            (self.runtime.log).fold(MetadataMatches::default(), move |found, key, value| {
                if let (key, Some(Value::Offset(Committed { metadata, .. }))) = decode(key, value)?
                    && !metadata.is_empty()
                    && partition_of(&key).is_some_and(|at| wanted(&key.group, at, &metadata))
                {
                    found.0.insert(key);
                }
                Ok(())
            });
        found.await
    }

    /// Every group keeps its offsets. Those in an open transaction keep their metadata too.
    pub async fn clear_metadata(
        &self,
        found: MetadataMatches,
        wanted: MetadataFilter,
    ) -> Result<(), StorageError> {
        let cleared = self.runtime.write(move |coordinator, _| {
            let clear = |key: Key| {
                let mut last = match key.item {
                    Item::Offset(at) => (coordinator.committed(&key.group, at).cloned())
                        .filter(|it| wanted(&key.group, at, &it.metadata))?,
                    Item::ExpiredOffset(at) => coordinator.expired_offset(&key.group, at)?,
                    _ => return None,
                };
                last.metadata.clear();
                Some((key, Some(Value::Offset(last))))
            };
            (
                (),
                Records::Removals(found.0.into_iter().filter_map(clear).collect()),
            )
        });
        cleared.await?.written?;
        self.runtime.log.compact().await
    }

    /// The files that a repair set aside. They may hold any metadata.
    pub async fn damaged_files(&self) -> Result<Vec<PathBuf>, StorageError> {
        self.runtime.log.damaged_files().await
    }

    /// What keeps replaced files of the groups' log on the disk. They may hold any metadata.
    pub async fn retired_files(&self) -> Result<Vec<Obstacle>, StorageError> {
        self.runtime.log.retired_files().await
    }
}
