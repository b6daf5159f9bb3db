//! The records of the credentials' log.

use serde::{Deserialize, Serialize};

use super::record::Record;

#[derive(Serialize, Deserialize)]
pub enum Key {
    Scram { user: String, hash: Hash },
}

#[derive(Serialize, Deserialize)]
pub enum Hash {
    Sha256,
    Sha512,
}

#[derive(Serialize, Deserialize)]
pub struct Value {
    pub iterations: u32,
    pub salt: Vec<u8>,
    pub stored_key: Vec<u8>,
    pub server_key: Vec<u8>,
}

impl Record for Key {
    const VERSION: u8 = 1;
}

impl Record for Value {
    const VERSION: u8 = 1;
}
