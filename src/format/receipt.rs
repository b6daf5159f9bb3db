//! The records of the receipts' log.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::fingerprint::Fingerprint;
use super::record::Record;

#[derive(Serialize, Deserialize)]
pub enum Key {
    Receipt { job: Uuid },
    Erasure { job: Uuid, part: u32 },
}

/// A receipt is the JSON that users see, since that is what is signed.
#[derive(Serialize, Deserialize)]
pub enum Value {
    Draft(String),
    Signed(String),
    Erasure(Erasure),
}

#[derive(Serialize, Deserialize)]
pub struct Erasure {
    pub fingerprints: Vec<Fingerprint>,
    pub partial: bool,
    pub topics: Option<String>,
    pub end_offsets: Vec<((Uuid, i32), i64)>,
}

impl Record for Key {
    const VERSION: u8 = 1;
}

impl Record for Value {
    const VERSION: u8 = 1;
}
