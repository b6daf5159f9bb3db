//! The limits that `kafka-configs` sets, kept in an internal log, and which of them applies.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};

use super::account::{Account, Accounts, Rate};
use super::{Entity, Name, Quota};
use crate::batch::Entry;
use crate::clock::Clock;
use crate::config::AccessConfig;
use crate::format::record::Record;
use crate::format::{mirror, quota as stored};
use crate::store::{InternalLog, StorageError, Store};

const LOG_NAME: &str = "quotas";
/// Every limit stays in memory.
const LIMITS_MAX: usize = 30_000;

/// Sets a limit, or with `None` removes it.
#[derive(Clone)]
pub struct QuotaChange {
    pub entity: Entity,
    pub quota: Quota,
    pub limit: Option<f64>,
}

impl fmt::Display for QuotaChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, entity) = (self.quota.key(), &self.entity);
        match self.limit {
            Some(limit) => write!(formatter, "set the quota {key}={limit} for {entity}"),
            None => write!(formatter, "removed the quota {key} for {entity}"),
        }
    }
}

/// Why limits were not changed.
#[derive(Debug, thiserror::Error)]
pub enum QuotaError {
    #[error("There can be no more than {LIMITS_MAX} quotas.")]
    TooMany,
    #[error(transparent)]
    Storage(#[from] StorageError),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    entity: Entity,
    quota: Quota,
}

struct Value {
    limit: f64,
}

mirror!(struct Key = stored::Key { entity, quota });
mirror!(struct Value = stored::Value { limit });

/// Every limit, and what clients have used of them.
pub struct Quotas {
    log: InternalLog,
    limits: RwLock<BTreeMap<Key, f64>>,
    /// Rises after each change.
    version: AtomicU64,
    pub(super) changed: tokio::sync::Notify,
    accounts: Mutex<Accounts>,
    burst_ms: f64,
    pub(super) clock: Clock,
}

impl Quotas {
    pub fn open(store: &Store, config: &AccessConfig) -> Result<Arc<Self>, StorageError> {
        let log = store.logs.open_internal(LOG_NAME)?;
        let mut limits = BTreeMap::new();
        log.replay(|key, value| {
            let value: Option<Value> = value.map(stored::Value::decode).transpose()?;
            set(&mut limits, stored::Key::decode(key)?, value);
            Ok(())
        })?;
        Ok(Arc::new(Self {
            log,
            limits: RwLock::new(limits),
            version: AtomicU64::new(0),
            changed: tokio::sync::Notify::new(),
            accounts: Mutex::default(),
            burst_ms: 1000.0 * config.quota_burst_seconds as f64,
            clock: store.clock().clone(),
        }))
    }

    /// The limits of each entity that `is_wanted`.
    pub fn list(&self, is_wanted: impl Fn(&Entity) -> bool) -> BTreeMap<Entity, Vec<(Quota, f64)>> {
        let mut listed = BTreeMap::<_, Vec<_>>::new();
        let limits = self.limits.read();
        for (key, limit) in limits.iter().filter(|(key, _)| is_wanted(&key.entity)) {
            let of_entity = listed.entry(key.entity.clone()).or_default();
            of_entity.push((key.quota, *limit));
        }
        listed
    }

    /// Makes all the changes or none, durably. They apply to open connections at once.
    pub async fn alter(self: &Arc<Self>, changes: Vec<QuotaChange>) -> Result<(), QuotaError> {
        let records = Vec::from_iter(changes.into_iter().map(|change| {
            let (entity, quota) = (change.entity, change.quota);
            let value = change.limit.map(|limit| Value { limit });
            (Key { entity, quota }, value)
        }));
        let this = Arc::clone(self);
        let altered = self.log.submit(move |log| {
            if !this.has_room_for(&records) {
                return Ok(Err(QuotaError::TooMany));
            }
            log.append(&Vec::from_iter(records.iter().map(|(key, value)| Entry {
                key: stored::Key::encode(key),
                value: value.as_ref().map(stored::Value::encode),
            })))?;
            let mut limits = this.limits.write();
            (records.into_iter()).for_each(|(key, value)| set(&mut limits, key, value));
            this.version.fetch_add(1, Ordering::Release);
            this.changed.notify_waiters();
            Ok(Ok(()))
        });
        altered.await?
    }

    fn has_room_for(&self, records: &[(Key, Option<Value>)]) -> bool {
        let limits = self.limits.read();
        let is_new = |(key, value): &&(_, Option<_>)| value.is_some() && !limits.contains_key(key);
        limits.len() + records.iter().filter(is_new).count() <= LIMITS_MAX
    }

    pub(super) fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// The rate that applies to a client, if any does, and the account that it shares.
    ///
    /// In Kafka's order, the user counts before the client id, and for each a name comes before the
    /// default, and the default before absence.
    pub(super) fn find(
        &self,
        quota: Quota,
        user: &str,
        client_id: &str,
    ) -> Option<(Rate, Arc<Mutex<Account>>)> {
        let limits = Some(self.limits.read()).filter(|it| !it.is_empty())?;
        let names = |name: &str| [Name::Given(name.to_owned()), Name::Default, Name::Absent];
        let mut entities = names(user).into_iter().flat_map(|user| {
            names(client_id).map(|client_id| Entity {
                user: user.clone(),
                client_id,
            })
        });
        let (key, limit) =
            entities.find_map(|entity| limits.get_key_value(&Key { entity, quota }))?;
        let owner = (
            quota,
            (key.entity.user != Name::Absent).then_some(user),
            (key.entity.client_id != Name::Absent).then_some(client_id),
        );
        let rate = Rate {
            per_ms: match quota {
                Quota::Produce | Quota::Fetch => limit / 1000.0,
                // A percent of a millisecond is ten microseconds.
                Quota::Request => limit * 10.0,
            },
            burst_ms: self.burst_ms,
        };
        let now_ms = self.clock.liveness_ms();
        Some((rate, self.accounts.lock().of(owner, now_ms)))
    }
}

fn set(limits: &mut BTreeMap<Key, f64>, key: Key, value: Option<Value>) {
    match value {
        Some(Value { limit }) => limits.insert(key, limit),
        None => limits.remove(&key),
    };
}
