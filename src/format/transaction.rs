//! The records of the transactions' log. The key is the transactional id, as plain text.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::record::Record;

#[derive(Serialize, Deserialize)]
pub enum Value {
    Transaction(Transaction),
}

#[derive(Serialize, Deserialize)]
pub struct Transaction {
    pub producer: Producer,
    pub previous: Option<Producer>,
    pub timeout_ms: i32,
    pub phase: Phase,
    pub partitions: Vec<(Uuid, i32)>,
    pub has_offsets: bool,
    pub started_ms: Option<i64>,
    pub updated_ms: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
}

#[derive(Serialize, Deserialize)]
pub enum Phase {
    Empty,
    Ongoing,
    Decided { commit: bool },
    Complete { commit: bool },
}

impl Record for Value {
    const VERSION: u8 = 1;
}
