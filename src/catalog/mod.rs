//! Topics, their settings, the broker's dynamic settings and producer ids.
//!
//! All of it lives in one internal log. Changes take turns: each is checked against the table,
//! written, synced, and only then applied, by the code that replays the log at start. So nobody
//! can write to a topic that a power cut would take back. Lookups never wait for the disk.

mod alter;
mod create;
mod error;
mod name;
mod record;
pub mod repair;
mod table;
#[cfg(test)]
mod tests;
mod topic;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tracing::{info, warn};
use uuid::Uuid;

pub use create::Created;
pub use error::CatalogError;
pub use name::{METADATA_TOPIC, check_topic_name};
pub use topic::{NewTopic, Topic};

use crate::config::{BrokerOverrides, Config};
use crate::store::{CATALOG_LOG, InternalLog, StorageError, Store, epoch_began_by_ms};
use record::{Key, Record};
use table::{Applier, TopicTable};

/// One sync reserves this many producer ids. A restart skips the ones that were not used.
const PRODUCER_ID_BLOCK: i64 = 1000;
/// Ids are issued from 0, and at far fewer than this for each millisecond. So after a repair or a
/// takeover, the clock gives one above all that were issued.
const PRODUCER_IDS_PER_MS: i64 = 1000;

/// Whether a change that passes its checks is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Apply,
    ValidateOnly,
}

/// The right to change the catalog. While it is held, the table stays as it was checked.
type Turn = OwnedMutexGuard<()>;

/// Every topic, and the one way to change them.
pub struct Catalog {
    store: Arc<Store>,
    config: Arc<Config>,
    log: InternalLog,
    table: RwLock<TopicTable>,
    turn: Arc<Mutex<()>>,
    unused_producer_ids: Mutex<Range<i64>>,
    /// Topics whose deletion had not ended when the broker last stopped.
    half_deleted: BTreeSet<Uuid>,
}

impl Catalog {
    /// Replays the log, and adds every topic's partitions to the store.
    pub fn open(store: Arc<Store>, config: Arc<Config>) -> Result<Arc<Self>, StorageError> {
        let log = store.logs.open_internal(CATALOG_LOG)?;
        // Only the last record of each key is applied, so the store opens nothing of deleted topics.
        let mut latest = BTreeMap::new();
        let (mut deleted, mut half_deleted) = (BTreeSet::new(), BTreeSet::new());
        log.replay(|key, value| {
            let record = Record::from_entry(key, value)?;
            if let Record::TopicDeleted(id) = record {
                deleted.insert(id);
                match value {
                    Some(_) => half_deleted.insert(id),
                    None => half_deleted.remove(&id),
                };
            }
            latest.insert(record.key(), record);
            Ok(())
        })?;
        store.logs.claim_deleted(&deleted);
        let catalog = Self {
            store,
            config,
            log,
            table: RwLock::default(),
            turn: Arc::default(),
            unused_producer_ids: Mutex::default(),
            half_deleted,
        };
        catalog.apply(latest.into_values());
        catalog.warn_of_promises_off(&catalog.config.warnings);
        Ok(Arc::new(catalog))
    }

    /// Removes the files of topics whose deletion a crash or a failure interrupted.
    pub async fn finish_deletions(self: Arc<Self>) {
        if self.store.logs.remove_deleted().await {
            self.forget_deleted(self.half_deleted.iter().copied());
        }
    }

    /// Lets the cleaner drop the records of topics whose files are gone.
    fn forget_deleted(&self, ids: impl Iterator<Item = Uuid>) {
        let tombstones = Vec::from_iter(ids.map(|id| Key::Topic(id).tombstone()));
        if !tombstones.is_empty() {
            let _else_at_the_next_start = self.log.append(tombstones);
        }
    }

    /// Whether the topic is gone for good. One that the catalog has lost is not, while it has files.
    pub fn is_deleted(&self, id: Uuid) -> bool {
        self.topic_by_id(id).is_none() && !self.store.logs.has_unclaimed(|it| it.topic_id == id)
    }

    /// Whether a partition has files that the catalog has lost.
    pub fn is_unclaimed(&self, topic_id: Uuid, index: i32) -> bool {
        (self.store)
            .logs
            .has_unclaimed(|it| (it.topic_id, it.index) == (topic_id, index))
    }

    /// A sentence for each promise that the present settings turn off.
    pub fn promises_off(&self, topics: &[Arc<Topic>]) -> Vec<String> {
        let topics = topics.iter().map(|topic| (&*topic.name, &*topic.config));
        self.config.promises_off(&self.broker_overrides(), topics)
    }

    fn warn_of_promises_off(&self, known: &[String]) {
        for promise in self
            .promises_off(&self.topics())
            .iter()
            .filter(|it| !known.contains(it))
        {
            warn!("{promise}");
        }
    }

    pub fn topic(&self, name: &str) -> Option<Arc<Topic>> {
        self.table.read().by_name.get(name).cloned()
    }

    pub fn topic_by_id(&self, id: Uuid) -> Option<Arc<Topic>> {
        self.table.read().by_id.get(&id).cloned()
    }

    /// The name of a topic, or of one that was lately deleted.
    pub fn name_of(&self, id: Uuid) -> Option<Arc<str>> {
        let table = self.table.read();
        let name = table.by_id.get(&id).map(|topic| &topic.name);
        name.or(table.deleted_names.get(&id)).cloned()
    }

    /// Every topic, in the order of their names.
    pub fn topics(&self) -> Vec<Arc<Topic>> {
        let mut topics: Vec<_> = self.table.read().by_id.values().cloned().collect();
        topics.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        topics
    }

    /// Changes whenever a topic does, so what was derived from the topics is good while it stays.
    pub fn version(&self) -> u64 {
        self.table.read().version
    }

    /// The broker's settings that were changed at run time.
    pub fn broker_overrides(&self) -> Arc<BrokerOverrides> {
        Arc::clone(&self.table.read().broker_overrides)
    }

    /// Where its log ends. Each change moves that on, and no restart moves it back.
    pub async fn end_offset(&self) -> Result<i64, StorageError> {
        self.log.end_offset().await
    }

    /// Deletes a topic and its files, and returns what it was.
    pub async fn delete_topic(self: &Arc<Self>, id: Uuid) -> Result<Arc<Topic>, CatalogError> {
        if !self.config.topics.delete_enabled {
            return Err(CatalogError::DeletionDisabled);
        }
        let catalog = Arc::clone(self);
        run_to_end(async move {
            let turn = catalog.take_turn().await;
            let topic = catalog.topic_by_id(id).ok_or(CatalogError::UnknownTopic)?;
            catalog.commit(turn, vec![Record::TopicDeleted(id)]).await?;
            let partitions = topic.partitions.clone();
            if catalog.store.logs.remove_partitions(partitions).await {
                catalog.forget_deleted([id].into_iter());
            }
            info!("deleted topic {}", topic.name);
            Ok(topic)
        })
        .await
    }

    /// An id that no producer has had, before or since any restart or takeover.
    pub async fn next_producer_id(self: &Arc<Self>) -> Result<i64, CatalogError> {
        let mut unused = self.unused_producer_ids.lock().await;
        if let Some(id) = unused.next() {
            return Ok(id);
        }
        let turn = self.take_turn().await;
        let lost_until_ms = epoch_began_by_ms(self.store.leader_epoch()).unwrap_or(0);
        let first = (self.table.read().producer_ids_end).max(lost_until_ms * PRODUCER_IDS_PER_MS);
        let end = first + PRODUCER_ID_BLOCK;
        self.commit(turn, vec![Record::ProducerIds { end }]).await?;
        *unused = first + 1..end;
        Ok(first)
    }

    /// Keeps ids below `end` from being issued, since imported batches have them.
    pub async fn reserve_producer_ids(self: &Arc<Self>, end: i64) -> Result<(), CatalogError> {
        let turn = self.take_turn().await;
        if end <= self.table.read().producer_ids_end {
            return Ok(());
        }
        self.commit(turn, vec![Record::ProducerIds { end }]).await
    }

    async fn take_turn(&self) -> Turn {
        Arc::clone(&self.turn).lock_owned().await
    }

    /// Stores `records`, all or none, and applies them.
    async fn commit(
        self: &Arc<Self>,
        turn: Turn,
        records: Vec<Record>,
    ) -> Result<(), CatalogError> {
        let entries: Vec<_> = records.iter().map(Record::to_entry).collect();
        let catalog = Arc::clone(self);
        run_to_end(async move {
            // A change that recovery took for torn would bring back older settings and producer ids.
            catalog.log.commit(move |log| log.append(&entries)).await?;
            catalog.apply(records);
            drop(turn);
            Ok(())
        })
        .await
    }

    fn apply(&self, records: impl IntoIterator<Item = Record>) {
        let mut table = self.table.write();
        let mut applier = Applier::new(&mut table, &self.store, &self.config);
        records.into_iter().for_each(|record| applier.apply(record));
    }
}

/// Finishes `change` even if its caller is dropped, so that memory never falls behind the log.
async fn run_to_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, CatalogError>> + Send + 'static,
) -> Result<T, CatalogError> {
    match tokio::spawn(change).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(_cancelled) => Err(StorageError::Stopped.into()),
    }
}
