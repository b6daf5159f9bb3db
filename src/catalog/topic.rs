//! A topic as the rest of the broker sees it.

use std::sync::Arc;

use uuid::Uuid;

use super::CatalogError;
use super::record::Definition;
use crate::config::{DeclaredTopic, Overrides, TopicConfig};
use crate::metrics::TopicTraffic;
use crate::store::Partition;

/// One state of a topic. A change replaces it in the catalog, so hold one only for a request.
pub struct Topic {
    pub name: Arc<str>,
    /// New each time that the name is created.
    pub id: Uuid,
    pub partitions: Vec<Arc<Partition>>,
    /// The effective settings: `overrides` over the broker's.
    pub config: Arc<TopicConfig>,
    /// What was set on the topic itself.
    pub overrides: Overrides,
    /// Shared by all states of the topic.
    pub traffic: Arc<TopicTraffic>,
}

impl Topic {
    /// The partition that a client calls `index`.
    pub fn partition(&self, index: i32) -> Option<&Arc<Partition>> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// The number of partitions, in the protocol's type.
    pub fn partition_count(&self) -> i32 {
        i32::try_from(self.partitions.len()).unwrap_or(i32::MAX)
    }

    /// How many partitions it takes to reach `count`. A topic can only grow.
    pub fn partitions_to_add(&self, count: i32) -> Result<usize, CatalogError> {
        let (name, now) = (&self.name, self.partition_count());
        match usize::try_from(count.saturating_sub(now)) {
            Ok(0) => Err(format!("Topic already has {now} partition(s).")),
            Ok(added) => Ok(added),
            Err(_) => Err(format!(
                "The topic {name} currently has {now} partition(s); {count} would not be an increase."
            )),
        }
        .map_err(CatalogError::InvalidPartitions)
    }

    /// A new policy applies to what is already stored, which its user may not expect.
    pub fn losses_under(&self, new: &TopicConfig) -> impl Iterator<Item = String> {
        let (name, old) = (&self.name, &self.config);
        let compaction = (new.compact && !old.compact).then(|| {
            format!(
                "topic {name} is now compacted. That will destroy, for good, every stored record \
                 that has no key and all but the last record of each key"
            )
        });
        let has_limit = new.retention_ms >= 0 || new.retention_bytes >= 0;
        let retention = (new.delete && !old.delete && has_limit).then(|| {
            format!(
                "topic {name} now has the delete policy. That will destroy, for good, every stored \
                 record beyond its retention, even a key's last value"
            )
        });
        compaction.into_iter().chain(retention)
    }

    pub(super) fn definition(&self) -> Definition {
        Definition {
            id: self.id,
            name: self.name.to_string(),
            partitions: self.partition_count(),
            overrides: self.overrides.clone(),
        }
    }
}

/// A topic to create.
#[derive(Clone, Debug, Default)]
pub struct NewTopic {
    pub name: String,
    /// `None` takes the broker's `num.partitions`.
    pub partitions: Option<i32>,
    pub overrides: Overrides,
}

impl NewTopic {
    /// A topic with the broker's defaults.
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

impl From<&DeclaredTopic> for NewTopic {
    fn from(declared: &DeclaredTopic) -> Self {
        Self {
            name: declared.name.clone(),
            partitions: declared.partitions,
            overrides: declared.overrides.clone(),
        }
    }
}
