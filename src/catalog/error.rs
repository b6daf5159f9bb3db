//! Why the catalog refused a change. The texts go to clients, so they are Kafka's where it has one.

use std::sync::Arc;

use crate::config::InvalidConfig;
use crate::store::StorageError;

/// A refused or failed change. Nothing of a refused change is stored.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CatalogError {
    /// The name breaks the rules for topic names.
    #[error("{0}")]
    InvalidName(String),
    /// The names differ only in dots and underscores.
    #[error("Topic '{name}' collides with existing topic: {other}")]
    Collides { name: String, other: String },
    /// The name belongs to one of Kafka's internal topics.
    #[error("Creation of internal topic {0} is prohibited.")]
    ReservedName(String),
    #[error("Topic '{0}' already exists.")]
    AlreadyExists(String),
    #[error("This server does not host this topic-partition.")]
    UnknownTopic,
    /// The partition count is not positive, or would not grow the topic.
    #[error("{0}")]
    InvalidPartitions(String),
    #[error(
        "The broker holds {held} partitions, and {asked} more would pass its limit of {limit} \
         (max.partitions)."
    )]
    TooManyPartitions {
        held: usize,
        asked: usize,
        limit: usize,
    },
    /// A setting is unknown or has a bad value.
    #[error(transparent)]
    InvalidConfig(#[from] InvalidConfig),
    #[error("Topic deletion is disabled.")]
    DeletionDisabled,
    /// A topic that the configuration declares was refused.
    #[error("the declared topic {name:?} cannot be created: {cause}")]
    Declared { name: String, cause: Box<Self> },
    /// Shared, because one failed write fails every topic that was in it.
    #[error("{0}")]
    Storage(Arc<StorageError>),
}

impl From<StorageError> for CatalogError {
    fn from(error: StorageError) -> Self {
        Self::Storage(Arc::new(error))
    }
}
