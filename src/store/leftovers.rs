//! Partition directories that no topic has. One is removed only if the catalog says that its
//! topic was deleted. Any other may be all that is left of a topic that the catalog has lost.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use uuid::Uuid;

use super::directory::PartitionId;
use super::partition::Partition;
use super::{Store, in_parallel};
use crate::fs;
use crate::log::{AtPath, StorageError};

impl Store {
    /// The directories that nothing has claimed since the start, and what their names say.
    pub fn unclaimed(&self) -> Vec<(PathBuf, PartitionId)> {
        let table = self.table.lock();
        let parse = |name: &String| Some((self.data_dir().join(name), PartitionId::parse(name)?));
        table.unclaimed.iter().filter_map(parse).collect()
    }

    pub fn has_unclaimed(&self, matches: impl Fn(PartitionId) -> bool) -> bool {
        let table = self.table.lock();
        let mut names = table.unclaimed.iter();
        names.any(|name| PartitionId::parse(name).is_some_and(&matches))
    }

    /// Takes the directories of topics that the catalog calls deleted, for
    /// [`Store::remove_deleted`].
    pub fn claim_deleted(&self, topic_ids: &BTreeSet<Uuid>) {
        let table = &mut *self.table.lock();
        let is_deleted = |name: &String| {
            PartitionId::parse(name).is_some_and(|id| topic_ids.contains(&id.topic_id))
        };
        let names = table.unclaimed.extract_if(.., is_deleted);
        table.deleted.extend(names.map(|name| (name, None)));
    }

    /// Deletes the files of a topic whose deletion is durable, and says whether all are gone.
    pub async fn remove_partitions(self: &Arc<Self>, partitions: Vec<Arc<Partition>>) -> bool {
        let names = Vec::from_iter(partitions.iter().map(|it| it.id().dir_name()));
        for (partition, name) in partitions.iter().zip(&names) {
            self.table.lock().logs.remove(name);
            partition.mark_removed();
        }
        let close = |partition: Arc<Partition>| partition.close(StorageError::Removed, |_| {});
        in_parallel(partitions, close).await;
        self.remove_dirs(names).await
    }

    /// Removes what a crash or a failure has left of deleted topics, and says whether all is gone.
    pub async fn remove_deleted(self: &Arc<Self>) -> bool {
        let names = Vec::from_iter(self.table.lock().deleted.keys().cloned());
        self.remove_dirs(names).await
    }

    async fn remove_dirs(self: &Arc<Self>, names: Vec<String>) -> bool {
        let work = names.iter().map(|name| (self.clone(), name.clone()));
        in_parallel(work.collect(), |(store, name)| store.remove_dir(name)).await;
        let table = self.table.lock();
        !names.iter().any(|name| table.deleted.contains_key(name))
    }

    fn remove_dir(&self, name: String) {
        let dir = self.data_dir().join(&name);
        match fs::remove_dir_all(&**self.fs(), &dir).at(&dir) {
            Err(error) if !error.is_not_found() => {
                let trouble = format!("a deleted topic's files are still on the disk: {error}");
                let before = self
                    .table
                    .lock()
                    .deleted
                    .insert(name, Some(trouble.clone()));
                if before.flatten().is_none() {
                    tracing::error!("{trouble}");
                }
            }
            _ => drop(self.table.lock().deleted.remove(&name)),
        }
    }

    pub(super) fn leftover_troubles(&self) -> Vec<String> {
        let unclaimed = self.unclaimed().into_iter().map(|(dir, _)| {
            format!(
                "{dir:?} belongs to no topic, and nothing says that its topic was deleted, so it \
                 stays. To serve it again, stop the broker and run `lastword verify --repair`"
            )
        });
        let table = self.table.lock();
        unclaimed
            .chain(table.deleted.values().flatten().cloned())
            .collect()
    }
}
