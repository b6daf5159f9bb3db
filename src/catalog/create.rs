//! Creating topics and partitions.

use std::collections::HashMap;
use std::sync::Arc;

use tracing::{info, warn};
use uuid::Uuid;

use super::name::{check_new_name, collision_key};
use super::record::{Definition, Record};
use super::{Catalog, CatalogError, Mode, NewTopic};

/// A topic that was created, or that would have been.
#[derive(Clone, Copy, Debug)]
pub struct Created {
    pub id: Uuid,
    pub partitions: i32,
}

/// What the earlier topics of the same call will take.
#[derive(Default)]
struct Claimed {
    by_collision_key: HashMap<String, Arc<str>>,
    partition_count: usize,
}

impl Catalog {
    #[cfg(any(test, fuzzing))]
    pub async fn create_topic(
        self: &Arc<Self>,
        new: NewTopic,
    ) -> Result<Arc<super::Topic>, CatalogError> {
        let created = self.create_topics(&[new], Mode::Apply).await.remove(0)?;
        let topic = self.topic_by_id(created.id);
        topic.ok_or(CatalogError::UnknownTopic)
    }

    /// Creates those of `topics` that are valid, with one sync. Returns a result for each.
    pub async fn create_topics(
        self: &Arc<Self>,
        topics: &[NewTopic],
        mode: Mode,
    ) -> Vec<Result<Created, CatalogError>> {
        let turn = self.take_turn().await;
        let mut claimed = Claimed::default();
        let mut records = Vec::new();
        let mut results = Vec::with_capacity(topics.len());
        for new in topics {
            results.push(self.define(new, &mut claimed).map(|definition| {
                let Definition { id, partitions, .. } = definition;
                records.push(Record::Topic(definition));
                Created { id, partitions }
            }));
        }
        if mode == Mode::ValidateOnly || records.is_empty() {
            return results;
        }
        let stored = self.commit(turn, records).await;
        let finish = |(result, new): (Result<Created, CatalogError>, &NewTopic)| {
            let created = result?;
            stored.clone()?;
            let (partitions, settings) = (created.partitions, &new.overrides);
            info!(partitions, ?settings, "created topic {}", new.name);
            self.warn_of_settings(&new.name);
            Ok(created)
        };
        results.into_iter().zip(topics).map(finish).collect()
    }

    /// Creates the topics that the configuration declares. One that exists is left as it is.
    pub async fn create_declared_topics(self: &Arc<Self>) -> Result<(), CatalogError> {
        let declared = &self.config.declared_topics;
        let topics: Vec<_> = declared.iter().map(NewTopic::from).collect();
        let results = self.create_topics(&topics, Mode::Apply).await;
        for (result, declared) in results.into_iter().zip(&topics) {
            match result {
                Ok(_) => {}
                Err(CatalogError::AlreadyExists(_)) => self.warn_if_different(declared),
                Err(cause) => {
                    return Err(CatalogError::Declared {
                        name: declared.name.clone(),
                        cause: Box::new(cause),
                    });
                }
            }
        }
        Ok(())
    }

    /// Grows a topic to `count` partitions.
    pub async fn grow_topic(
        self: &Arc<Self>,
        name: &str,
        count: i32,
        mode: Mode,
    ) -> Result<(), CatalogError> {
        let turn = self.take_turn().await;
        let topic = self.topic(name).ok_or(CatalogError::UnknownTopic)?;
        let added = topic.partitions_to_add(count)?;
        self.check_room(added, 0)?;
        if mode == Mode::ValidateOnly {
            return Ok(());
        }
        let definition = Definition {
            partitions: count,
            ..topic.definition()
        };
        self.commit(turn, vec![Record::Topic(definition)]).await?;
        let before = topic.partition_count();
        if topic.config.compact {
            warn!(
                "compacted topic {name} went from {before} to {count} partitions. Producers will \
                 now send most keys to another partition, where a new value or a tombstone does \
                 not remove the old value. `lastword status {name}` counts such stray tombstones, \
                 and `lastword erase` deletes a key from every partition"
            );
        } else {
            info!("topic {name} went from {before} to {count} partitions");
        }
        Ok(())
    }

    fn define(&self, new: &NewTopic, claimed: &mut Claimed) -> Result<Definition, CatalogError> {
        check_new_name(&new.name)?;
        let key = collision_key(&new.name);
        let stored = self.table.read().by_collision_key.get(&key).cloned();
        match stored.as_ref().or(claimed.by_collision_key.get(&key)) {
            None => {}
            Some(other) if **other == new.name => {
                return Err(CatalogError::AlreadyExists(new.name.clone()));
            }
            Some(other) => {
                let (name, other) = (new.name.clone(), other.to_string());
                return Err(CatalogError::Collides { name, other });
            }
        }
        self.check_topic_overrides(&new.overrides)?;
        let default = self.config.topics.default_partitions;
        let partitions = new.partitions.unwrap_or(default);
        let Ok(count @ 1..) = usize::try_from(partitions) else {
            return Err(CatalogError::InvalidPartitions(
                "Number of partitions was set to an invalid non-positive value.".to_owned(),
            ));
        };
        self.check_room(count, claimed.partition_count)?;
        claimed.partition_count += count;
        let name = new.name.as_str();
        claimed.by_collision_key.insert(key, name.into());
        Ok(Definition {
            id: new_topic_id(),
            name: name.to_owned(),
            partitions,
            overrides: new.overrides.clone(),
        })
    }

    fn check_room(&self, asked: usize, claimed: usize) -> Result<(), CatalogError> {
        let held = self.table.read().partition_count + claimed;
        let limit = self.config.topics.partitions_max;
        if asked > limit.saturating_sub(held) {
            return Err(CatalogError::TooManyPartitions { held, asked, limit });
        }
        Ok(())
    }

    /// Someone who edits a declaration expects a change, and must learn that there was none.
    fn warn_if_different(&self, declared: &NewTopic) {
        let Some(topic) = self.topic(&declared.name) else {
            return;
        };
        let broker = self.broker_overrides();
        let mut wanted = topic.overrides.clone();
        wanted.extend(declared.overrides.clone());
        let count = topic.partition_count();
        if declared.partitions.is_some_and(|wanted| wanted != count)
            || self.config.topic_config(&broker, &wanted) != *topic.config
        {
            warn!(
                partitions = count,
                settings = ?topic.overrides,
                "topic {} exists and differs from its declaration, which only creates it. Change \
                 it with `lastword topics alter`, kafka-configs or kafka-topics",
                topic.name
            );
        }
    }
}

/// Tools print ids in URL-safe base64. One that began with `-`, the digit 62, would be taken for a
/// flag when it is pasted into a command.
fn new_topic_id() -> Uuid {
    loop {
        let id = Uuid::new_v4();
        if id.as_bytes()[0] >> 2 != 62 {
            return id;
        }
    }
}
