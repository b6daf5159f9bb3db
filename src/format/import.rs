//! `lastword.import`.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::envelope::Envelope;

pub const FILE: Envelope = Envelope {
    magic: *b"LWIM",
    version: 1,
};

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    pub cluster_id: String,
    pub topics: Vec<(String, Topic)>,
    pub groups: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Topic {
    pub source_id: Uuid,
    pub id: Option<Uuid>,
    pub is_whole: bool,
    pub ends: Vec<i64>,
    pub in_transaction: Vec<i32>,
    pub since_ms: i64,
}
