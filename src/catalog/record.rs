//! What the catalog's log holds.

use uuid::Uuid;

use crate::batch::Entry;
use crate::config::Overrides;
use crate::format::record::Record as _;
use crate::format::{catalog as stored, mirror};

/// What a record is about. Compaction keeps the last record of each.
///
/// A topic goes by its id, so that the tombstone of a deleted one does not keep its name on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    BrokerSettings,
    ProducerIds,
    Topic(Uuid),
}

/// The whole new state of one key.
#[derive(Clone, Debug, PartialEq)]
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
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Definition {
    pub id: Uuid,
    pub name: String,
    pub partitions: i32,
    pub overrides: Overrides,
}

mirror!(enum Key = stored::Key { BrokerSettings, ProducerIds, Topic(id) });
mirror!(enum Record = stored::Value {
    BrokerSettings { this_broker, cluster_default }, ProducerIds { end }, Topic(it), TopicDeleted(id),
});
mirror!(struct Definition = stored::Topic { id, name, partitions, overrides });

impl Key {
    pub fn tombstone(self) -> Entry {
        Entry {
            key: stored::Key::encode(&self),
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
            key: stored::Key::encode(&self.key()),
            value: Some(stored::Value::encode(self)),
        }
    }

    pub fn from_entry(key: &[u8], value: Option<&[u8]>) -> Result<Self, String> {
        match (stored::Key::decode(key)?, value) {
            (_, Some(value)) => stored::Value::decode(value),
            (Key::Topic(id), None) => Ok(Self::TopicDeleted(id)),
            (key, None) => Err(format!("{key:?} cannot be deleted")),
        }
    }
}
