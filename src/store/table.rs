//! The logs of a store, and the partition directories that no topic has.
//!
//! Such a directory is removed only if the catalog says that its topic was deleted. Any other may
//! be all that is left of a topic that the catalog has lost.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::directory::{self, PartitionId};
use super::env::Env;
use super::handle::LogHandle;
use super::internal::{self, InternalLog};
use super::partition::Partition;
use crate::config::TopicConfig;
use crate::fs;
use crate::log::{AtPath, StorageError, Wait};

/// How many logs are closed or removed at once.
const CLOSING_THREADS: usize = 16;

pub struct LogTable {
    env: Arc<Env>,
    dirs: Mutex<Dirs>,
}

/// By the name of the directory.
#[derive(Default)]
struct Dirs {
    logs: BTreeMap<String, Arc<Partition>>,
    /// Found at the start, and not yet claimed by a topic.
    unclaimed: BTreeSet<String>,
    /// The same for those that only the journal knows of.
    missing: BTreeSet<String>,
    /// Those of deleted topics that are still there, and why.
    deleted: BTreeMap<String, Option<String>>,
}

impl LogTable {
    pub(super) fn new(env: Arc<Env>, found: Vec<String>) -> Self {
        let unclaimed = BTreeSet::from_iter(found);
        let dirs = Dirs {
            missing: &env.journal.logs() - &unclaimed,
            unclaimed,
            ..Dirs::default()
        };
        Self {
            env,
            dirs: Mutex::new(dirs),
        }
    }

    /// The internal logs too.
    pub(super) fn all(&self) -> Vec<Arc<Partition>> {
        self.dirs.lock().logs.values().cloned().collect()
    }

    pub(super) fn named(&self, dir_name: &str) -> Option<Arc<Partition>> {
        self.dirs.lock().logs.get(dir_name).cloned()
    }

    /// Does no I/O. The topic must be durable in the catalog before anything is appended.
    pub fn add_partition(&self, id: PartitionId, config: Arc<TopicConfig>) -> Arc<Partition> {
        self.add(id.dir_name(), id, config)
    }

    /// Opens one of the broker's own logs. It blocks.
    pub fn open_internal(&self, name: &str) -> Result<InternalLog, StorageError> {
        let id = PartitionId {
            topic: name.into(),
            topic_id: Uuid::nil(),
            index: 0,
        };
        let log = self.add(
            directory::internal_dir_name(name),
            id,
            Arc::new(internal::config()),
        );
        let identity = self.env.identity.lock().clone();
        if !log.handle.log(Wait::Yes)?.is_created() {
            let (dir, dirs) = (&self.env.config.data_dir, self.dirs.lock());
            directory::check_not_lost(dir, name, Some(&identity), dirs.unclaimed.iter())?;
        }
        (log.upkeep.is_unlisted).store(!identity.internal_logs.contains(name), Ordering::Relaxed);
        Ok(InternalLog(log))
    }

    fn add(&self, name: String, id: PartitionId, config: Arc<TopicConfig>) -> Arc<Partition> {
        let mut dirs = self.dirs.lock();
        let is_on_disk = dirs.unclaimed.remove(&name) || dirs.missing.remove(&name);
        let dir = self.path(&name);
        let new = || {
            Partition::new(LogHandle::new(
                self.env.clone(),
                id,
                dir,
                config,
                is_on_disk,
            ))
        };
        dirs.logs
            .entry(name)
            .or_insert_with(|| new().into())
            .clone()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.env.config.data_dir.join(name)
    }

    /// The directories that nothing has claimed since the start, and what their names say.
    pub fn unclaimed(&self) -> Vec<(PathBuf, PartitionId)> {
        let parse = |name: &String| Some((self.path(name), PartitionId::parse(name)?));
        self.dirs
            .lock()
            .unclaimed
            .iter()
            .filter_map(parse)
            .collect()
    }

    /// Those, and the directories of deleted topics that are still there.
    pub fn strays(&self) -> Vec<(PathBuf, PartitionId)> {
        let dirs = self.dirs.lock();
        let parse = |name: &String| Some((self.path(name), PartitionId::parse(name)?));
        (dirs
            .unclaimed
            .iter()
            .chain(dirs.deleted.keys())
            .filter_map(parse))
        .collect()
    }

    pub fn has_unclaimed(&self, matches: impl Fn(PartitionId) -> bool) -> bool {
        (self.dirs.lock().unclaimed.iter())
            .any(|name| PartitionId::parse(name).is_some_and(&matches))
    }

    /// Takes the directories of topics that the catalog calls deleted, for [`Self::remove_deleted`].
    pub fn claim_deleted(&self, topic_ids: &BTreeSet<Uuid>) {
        let dirs = &mut *self.dirs.lock();
        let is_deleted = |name: &String| {
            PartitionId::parse(name).is_some_and(|id| topic_ids.contains(&id.topic_id))
        };
        let names = dirs.unclaimed.extract_if(.., is_deleted);
        let names = names.chain(dirs.missing.extract_if(.., is_deleted));
        dirs.deleted.extend(names.map(|name| (name, None)));
    }

    /// Deals with the journal's entries that no log will ask for. With neither a topic nor a
    /// directory, they are what a power cut has brought back of a deleted topic. It blocks.
    pub(super) fn settle_journal(&self) {
        let (journal, missing) = (&self.env.journal, mem::take(&mut self.dirs.lock().missing));
        let missing = missing.iter().map(|name| self.path(name));
        let trimmed = missing.map(|dir| (journal.trim(&dir, |_| 0), dir));
        let restored = (self.unclaimed().into_iter()).map(|(dir, _)| (journal.restore(&dir), dir));
        for (settled, dir) in trimmed.chain(restored) {
            match settled {
                Ok(()) => journal.release(&dir),
                Err(error) => tracing::warn!("the journal keeps some records of {dir:?}: {error}"),
            }
        }
    }

    /// Deletes the files of a topic whose deletion is durable, and says whether all are gone.
    pub async fn remove_partitions(self: &Arc<Self>, partitions: Vec<Arc<Partition>>) -> bool {
        let names = Vec::from_iter(partitions.iter().map(|it| it.id().dir_name()));
        for (partition, name) in partitions.iter().zip(&names) {
            self.dirs.lock().logs.remove(name);
            partition.handle.mark_removed();
        }
        in_parallel(partitions, |it| it.close(StorageError::Removed)).await;
        (self.env.replica.as_ref()).inspect(|it| it.agenda.ask_within(Duration::ZERO));
        self.remove_dirs(names).await
    }

    /// Removes what a crash or a failure has left of deleted topics, and says whether all is gone.
    pub async fn remove_deleted(self: &Arc<Self>) -> bool {
        let names = Vec::from_iter(self.dirs.lock().deleted.keys().cloned());
        self.remove_dirs(names).await
    }

    pub(super) async fn close_all(&self) {
        in_parallel(self.all(), |it| it.close(StorageError::Stopped)).await;
    }

    async fn remove_dirs(self: &Arc<Self>, names: Vec<String>) -> bool {
        let work = names.iter().map(|name| (self.clone(), name.clone()));
        in_parallel(work.collect(), |(table, name)| table.remove_dir(name)).await;
        let dirs = self.dirs.lock();
        !names.iter().any(|name| dirs.deleted.contains_key(name))
    }

    fn remove_dir(&self, name: String) {
        let dir = self.path(&name);
        let removed = fs::remove_dir_all(&*self.env.disk.fs, &dir).at(&dir);
        self.env.journal.release(&dir);
        match self.env.journal.erase(&dir, None).and(removed) {
            Err(error) if !error.is_not_found() => {
                let trouble = format!("a deleted topic's files are still on the disk: {error}");
                let before = self.dirs.lock().deleted.insert(name, Some(trouble.clone()));
                if before.flatten().is_none() {
                    tracing::error!("{trouble}");
                }
            }
            _ => drop(self.dirs.lock().deleted.remove(&name)),
        }
    }

    /// What lies in the data directory that should not.
    pub(super) fn leftovers(&self) -> Vec<String> {
        let unclaimed = self.unclaimed().into_iter().map(|(dir, _)| {
            format!(
                "{dir:?} belongs to no topic, and nothing says that its topic was deleted, so it \
                 stays. To serve it again, stop the broker and run `lastword verify --repair`"
            )
        });
        unclaimed
            .chain(self.dirs.lock().deleted.values().flatten().cloned())
            .collect()
    }
}

pub(super) async fn in_parallel<T: Send + 'static>(
    items: Vec<T>,
    work: impl Fn(T) + Copy + Send + 'static,
) {
    let threads = items.len().min(CLOSING_THREADS);
    let queue = Arc::new(Mutex::new(items));
    let mut workers = JoinSet::new();
    for _ in 0..threads {
        let queue = queue.clone();
        workers.spawn_blocking(move || std::iter::from_fn(|| queue.lock().pop()).for_each(work));
    }
    while let Some(ended) = workers.join_next().await {
        if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
            std::panic::resume_unwind(panic);
        }
    }
}
