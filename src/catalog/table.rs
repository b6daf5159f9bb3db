//! The catalog in memory. Records are the only thing that changes it, live and at start alike.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tracing::warn;
use uuid::Uuid;

use super::Topic;
use super::name::collision_key;
use super::record::{Definition, Record};
use crate::config::{BrokerOverrides, Config, Overrides, TopicConfig};
use crate::store::{PartitionId, Store};

/// These take under 4 MiB.
const DELETED_NAMES_MAX: usize = 10_000;

#[derive(Default)]
pub(super) struct TopicTable {
    pub by_name: HashMap<Arc<str>, Arc<Topic>>,
    pub by_id: HashMap<Uuid, Arc<Topic>>,
    /// The name of each topic, under its [`collision_key`].
    pub by_collision_key: HashMap<String, Arc<str>>,
    /// Of the latest topics to be deleted. Only in memory, since a name must leave the disk.
    pub deleted_names: HashMap<Uuid, Arc<str>>,
    deleted_in_order: VecDeque<Uuid>,
    /// Of all topics together.
    pub partition_count: usize,
    pub broker_overrides: Arc<BrokerOverrides>,
    /// Producer ids from here on have never been handed out.
    pub producer_ids_end: i64,
    /// Counts the changes to topics.
    pub version: u64,
}

/// Applies a run of records to the table and to the store's partitions.
pub(super) struct Applier<'a> {
    table: &'a mut TopicTable,
    store: &'a Arc<Store>,
    config: &'a Config,
    /// Thousands of topics tend to have the same few settings, and resolving them is not cheap.
    resolved: HashMap<Overrides, Arc<TopicConfig>>,
}

impl<'a> Applier<'a> {
    pub fn new(table: &'a mut TopicTable, store: &'a Arc<Store>, config: &'a Config) -> Self {
        Self {
            table,
            store,
            config,
            resolved: HashMap::new(),
        }
    }

    pub fn apply(&mut self, record: Record) {
        match record {
            Record::BrokerSettings {
                this_broker,
                cluster_default,
            } => self.set_broker_overrides(BrokerOverrides {
                this_broker,
                cluster_default,
            }),
            Record::ProducerIds { end } => self.table.producer_ids_end = end,
            Record::Topic(definition) => self.put(definition),
            Record::TopicDeleted(id) => self.delete(id),
        }
    }

    fn delete(&mut self, id: Uuid) {
        let Some(topic) = self.take(id) else {
            return;
        };
        let table = &mut *self.table;
        table.deleted_names.insert(id, Arc::clone(&topic.name));
        table.deleted_in_order.push_back(id);
        if table.deleted_in_order.len() > DELETED_NAMES_MAX
            && let Some(oldest) = table.deleted_in_order.pop_front()
        {
            table.deleted_names.remove(&oldest);
        }
    }

    fn set_broker_overrides(&mut self, overrides: BrokerOverrides) {
        self.table.broker_overrides = Arc::new(overrides);
        self.resolved.clear();
        let topics = self.table.by_id.values();
        let definitions: Vec<_> = topics.map(|topic| topic.definition()).collect();
        for definition in definitions {
            self.put(definition);
        }
    }

    /// Adds a topic, or replaces one and keeps the partitions that it had.
    fn put(&mut self, definition: Definition) {
        let config = self.resolve(&definition.overrides);
        let (name, mut partitions, traffic) = match self.take(definition.id) {
            Some(old) => {
                if old.config != config {
                    old.losses_under(&config).for_each(|it| warn!("{it}"));
                    let partitions = old.partitions.iter();
                    partitions.for_each(|partition| partition.set_config(Arc::clone(&config)));
                }
                let traffic = Arc::clone(&old.traffic);
                (Arc::clone(&old.name), old.partitions.clone(), traffic)
            }
            None => (definition.name.into(), Vec::new(), Arc::default()),
        };
        let added = (0..definition.partitions).skip(partitions.len());
        partitions.extend(added.map(|index| {
            let id = PartitionId {
                topic: Arc::clone(&name),
                topic_id: definition.id,
                index,
            };
            self.store.logs.add_partition(id, Arc::clone(&config))
        }));

        let topic = Arc::new(Topic {
            name: Arc::clone(&name),
            id: definition.id,
            partitions,
            config,
            overrides: definition.overrides,
            traffic,
        });
        let table = &mut *self.table;
        table.version += 1;
        table.partition_count += topic.partitions.len();
        table.by_id.insert(topic.id, Arc::clone(&topic));
        table.by_name.insert(Arc::clone(&name), topic);
        table.by_collision_key.insert(collision_key(&name), name);
    }

    fn take(&mut self, id: Uuid) -> Option<Arc<Topic>> {
        let table = &mut *self.table;
        let topic = table.by_id.remove(&id)?;
        table.by_name.remove(&topic.name);
        table.by_collision_key.remove(&collision_key(&topic.name));
        table.version += 1;
        table.partition_count -= topic.partitions.len();
        Some(topic)
    }

    fn resolve(&mut self, overrides: &Overrides) -> Arc<TopicConfig> {
        let broker = &self.table.broker_overrides;
        let entry = self.resolved.entry(overrides.clone());
        Arc::clone(entry.or_insert_with(|| Arc::new(self.config.topic_config(broker, overrides))))
    }
}
