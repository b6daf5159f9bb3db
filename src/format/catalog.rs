//! The records of the catalog's log.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::record::Record;

type Settings = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub enum Key {
    BrokerSettings,
    ProducerIds,
    Topic(Uuid),
}

#[derive(Serialize, Deserialize)]
pub enum Value {
    BrokerSettings {
        this_broker: Settings,
        cluster_default: Settings,
    },
    ProducerIds {
        end: i64,
    },
    Topic(Topic),
    TopicDeleted(Uuid),
}

#[derive(Serialize, Deserialize)]
pub struct Topic {
    pub id: Uuid,
    pub name: String,
    pub partitions: i32,
    pub overrides: Settings,
}

impl Record for Key {
    const VERSION: u8 = 1;
}

impl Record for Value {
    const VERSION: u8 = 1;
}
