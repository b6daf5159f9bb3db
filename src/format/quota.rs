//! The records of the quotas' log.

use serde::{Deserialize, Serialize};

use super::record::Record;

#[derive(Serialize, Deserialize)]
pub struct Key {
    pub entity: Entity,
    pub quota: Quota,
}

#[derive(Serialize, Deserialize)]
pub struct Entity {
    pub user: Name,
    pub client_id: Name,
}

#[derive(Serialize, Deserialize)]
pub enum Name {
    Absent,
    Default,
    Given(String),
}

#[derive(Serialize, Deserialize)]
pub enum Quota {
    Produce,
    Fetch,
    Request,
}

#[derive(Serialize, Deserialize)]
pub struct Value {
    pub limit: f64,
}

impl Record for Key {
    const VERSION: u8 = 1;
}

impl Record for Value {
    const VERSION: u8 = 1;
}
