//! What the catalog's log holds. These formats are on disk: add variants only at the end.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::batch::Entry;
use crate::config::Overrides;
use crate::store::record::{decode, encode};

/// What a record is about. Compaction keeps the last record of each.
///
/// A topic goes by its id, so that the tombstone of a deleted one does not keep its name on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Key {
    BrokerSettings,
    ProducerIds,
    Topic(Uuid),
}

/// The whole new state of one key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Record {
    BrokerSettings {
        this_broker: Overrides,
        cluster_default: Overrides,
    },
    /// Producer ids below `end` may have been handed out.
    ProducerIds {
        end: i64,
    },
    Topic(Definition),
    /// The only evidence on which a topic's files are removed. Once they are gone, a tombstone
    /// takes its place, and means the same.
    TopicDeleted(Uuid),
}

/// All that is stored of a topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Definition {
    pub id: Uuid,
    pub name: String,
    pub partitions: i32,
    pub overrides: Overrides,
}

impl Key {
    pub fn tombstone(self) -> Entry {
        Entry {
            key: encode(&self),
            value: None,
        }
    }
}

impl Record {
    pub fn key(&self) -> Key {
        match self {
            Self::BrokerSettings { .. } => Key::BrokerSettings,
            Self::ProducerIds { .. } => Key::ProducerIds,
            Self::Topic(Definition { id, .. }) | Self::TopicDeleted(id) => Key::Topic(*id),
        }
    }

    pub fn to_entry(&self) -> Entry {
        Entry {
            key: encode(&self.key()),
            value: Some(encode(self)),
        }
    }

    pub fn from_entry(key: &[u8], value: Option<&[u8]>) -> Result<Self, String> {
        match (decode(key)?, value) {
            (_, Some(value)) => decode(value),
            (Key::Topic(id), None) => Ok(Self::TopicDeleted(id)),
            (key, None) => Err(format!("{key:?} cannot be deleted")),
        }
    }
}
