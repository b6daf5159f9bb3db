//! The SCRAM credentials that `kafka-configs` manages, kept in an internal log.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Credential, Hash, Mechanism, Realm};
use crate::batch::Entry;
use crate::format::record::Record;
use crate::format::{credential as stored, mirror};
use crate::store::{InternalLog, StorageError, Store};

const LOG_NAME: &str = "credentials";

enum Key {
    Scram { user: String, hash: Hash },
}

mirror!(enum Key = stored::Key { Scram { user, hash } });

/// Sets a credential, or with `None` deletes it.
#[derive(Clone)]
pub struct Change {
    pub user: String,
    pub hash: Hash,
    pub credential: Option<Credential>,
}

type Table = BTreeMap<(String, Hash), Credential>;

/// Every stored credential.
pub struct Credentials {
    log: InternalLog,
    table: Arc<Mutex<Table>>,
}

impl Credentials {
    pub fn open(store: &Store) -> Result<Self, StorageError> {
        let log = store.logs.open_internal(LOG_NAME)?;
        let mut table = Table::new();
        log.replay(|key, value| {
            let Key::Scram { user, hash } = stored::Key::decode(key)?;
            let credential = value.map(stored::Value::decode).transpose()?;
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
        let table = Arc::new(Mutex::new(table));
        Ok(Self { log, table })
    }

    pub fn get(&self, user: &str, hash: Hash) -> Option<Credential> {
        self.table.lock().get(&(user.to_owned(), hash)).cloned()
    }

    /// What a SCRAM login is checked against. An unknown user gets one that no password matches.
    pub(super) fn in_realm(&self, realm: &Realm, user: &str, hash: Hash) -> Credential {
        let configured = realm.credential_or_decoy(user, hash);
        self.get(user, hash).unwrap_or(configured)
    }

    /// Whether the user could log in with this password, by any of the realm's mechanisms.
    pub fn admit(&self, realm: &Realm, user: &str, password: &str) -> bool {
        realm.mechanisms.iter().any(|mechanism| match *mechanism {
            Mechanism::Plain => realm.has_password(user, password),
            Mechanism::Scram(hash) => self.in_realm(realm, user, hash).is_of(hash, password),
        })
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
        let table = Arc::clone(&self.table);
        let written = self.log.commit(move |log| {
            log.append(&Vec::from_iter(changes.iter().map(entry)))?;
            let mut table = table.lock();
            changes.into_iter().for_each(|it| apply(&mut table, it));
            Ok(())
        });
        written.await
    }
}

fn entry(change: &Change) -> Entry {
    let key = Key::Scram {
        user: change.user.clone(),
        hash: change.hash,
    };
    Entry {
        key: stored::Key::encode(&key),
        value: change.credential.as_ref().map(stored::Value::encode),
    }
}

fn apply(table: &mut Table, change: Change) {
    let key = (change.user, change.hash);
    match change.credential {
        Some(credential) => table.insert(key, credential),
        None => table.remove(&key),
    };
}
