//! The SCRAM credentials that `kafka-configs` manages, kept in an internal log.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Credential, Hash};
use crate::batch::Entry;
use crate::store::{InternalLog, StorageError, Store, record};

const LOG_NAME: &str = "credentials";

/// A record's key. It is stored, so add only at the end.
#[derive(Serialize, Deserialize)]
enum Key {
    Scram { user: String, hash: Hash },
}

/// Sets a credential, or with `None` deletes it.
pub struct Change {
    pub user: String,
    pub hash: Hash,
    pub credential: Option<Credential>,
}

type Table = BTreeMap<(String, Hash), Credential>;

/// Every stored credential.
pub struct Credentials {
    log: InternalLog,
    table: Mutex<Table>,
}

impl Credentials {
    pub fn open(store: &std::sync::Arc<Store>) -> Result<Self, StorageError> {
        let log = store.internal_log(LOG_NAME)?;
        let mut table = Table::new();
        log.replay(|key, value| {
            let Key::Scram { user, hash } = record::decode(key)?;
            let credential = value.map(record::decode).transpose()?;
            apply(
                &mut table,
                Change {
                    user,
                    hash,
                    credential,
                },
            );
            Ok(())
        })?;
        let table = Mutex::new(table);
        Ok(Self { log, table })
    }

    pub fn get(&self, user: &str, hash: Hash) -> Option<Credential> {
        self.table.lock().get(&(user.to_owned(), hash)).cloned()
    }

    /// Each user's mechanisms with their iteration counts, which is all that may be shown.
    pub fn describe(&self) -> BTreeMap<String, Vec<(Hash, u32)>> {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for ((user, hash), credential) in self.table.lock().iter() {
            users
                .entry(user.clone())
                .or_default()
                .push((*hash, credential.iterations));
        }
        users
    }

    /// Makes all the changes or none, durably. Those who are logged in stay so.
    pub async fn alter(&self, changes: Vec<Change>) -> Result<(), StorageError> {
        if changes.is_empty() {
            return Ok(());
        }
        let entries: Vec<_> = changes.iter().map(entry).collect();
        let ticket = {
            let mut table = self.table.lock();
            let ticket = self.log.append(&entries)?;
            changes
                .into_iter()
                .for_each(|change| apply(&mut table, change));
            ticket
        };
        ticket.durable().await
    }
}

fn entry(change: &Change) -> Entry {
    let key = Key::Scram {
        user: change.user.clone(),
        hash: change.hash,
    };
    Entry {
        key: record::encode(&key),
        value: change.credential.as_ref().map(record::encode),
    }
}

fn apply(table: &mut Table, change: Change) {
    let key = (change.user, change.hash);
    match change.credential {
        Some(credential) => table.insert(key, credential),
        None => table.remove(&key),
    };
}
