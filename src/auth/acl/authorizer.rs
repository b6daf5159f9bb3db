//! The ACLs that the settings declare and those that `kafka-acls` keeps in an internal log.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;

use super::index::{Index, Question};
use super::{Acl, Filter, LOG_NAME, Operation, ResourceType, declared, repair};
use crate::config::AccessConfig;
use crate::format::acl as stored;
use crate::format::record::Record;
use crate::store::{Appender, InternalLog, StorageError, Store};

/// Every ACL stays in memory.
const ACLS_MAX: usize = 200_000;

/// Why ACLs were not changed.
#[derive(Debug, thiserror::Error)]
pub enum AclError {
    #[error("There can be no more than {ACLS_MAX} ACLs.")]
    TooMany,
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// Judges requests, and changes the ACLs.
pub struct Authorizer {
    log: InternalLog,
    index: RwLock<Index>,
    /// Rises after each change.
    version: AtomicU64,
    /// These are in the index too, and only the settings can remove them.
    declared: BTreeSet<Acl>,
    super_users: Vec<String>,
    allows_by_default: bool,
}

impl Authorizer {
    /// `None` if the settings ask for none. A damaged log is an error, so nobody gets in.
    pub fn open(store: &Store, config: &AccessConfig) -> Result<Option<Arc<Self>>, StorageError> {
        let log = store.logs.open_internal(LOG_NAME)?;
        let mut index = Index::default();
        log.replay(|key, value| {
            let acl: Acl = stored::Key::decode(key)?;
            match value {
                Some(_) => index.insert(acl),
                None => index.remove(&acl),
            }
            Ok(())
        })?;
        if !config.has_authorizer {
            if index.len() > 0 {
                tracing::warn!(
                    "the data directory has {} ACLs, but authorizer.class.name is not set: every \
                     user may do everything",
                    index.len()
                );
            }
            return Ok(None);
        }
        let declared = BTreeSet::from_iter(config.declared_acls.iter().flat_map(declared::expand));
        declared.iter().for_each(|acl| index.insert(acl.clone()));
        if repair::locks().iter().all(|acl| index.contains(acl)) {
            tracing::warn!(
                "ACLs deny everything to User:*, as they do after a repair of their log: only \
                 super.users get in until they are removed"
            );
        } else if index.len() == 0 && config.super_users.is_empty() && !config.allows_by_default {
            tracing::warn!("there are no ACLs and no super.users, so every request is denied");
        }
        Ok(Some(Arc::new(Self {
            log,
            index: RwLock::new(index),
            version: AtomicU64::new(0),
            declared,
            super_users: config.super_users.clone(),
            allows_by_default: config.allows_by_default,
        })))
    }

    pub(in crate::auth) fn is_super_user(&self, principal: &str) -> bool {
        self.super_users.iter().any(|it| it == principal)
    }

    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    /// With no name, whether it is allowed on any resource of the type.
    pub(in crate::auth) fn allows(
        &self,
        (principal, address): (&str, IpAddr),
        operation: Operation,
        resource_type: ResourceType,
        name: Option<&str>,
    ) -> bool {
        let question = Question {
            principal,
            address,
            operation,
            resource_type,
        };
        let index = self.index.read();
        // Only the wildcard covers the empty name.
        let verdict = index.allows(question, name.unwrap_or_default());
        verdict.unwrap_or(self.allows_by_default) || (name.is_none() && index.allows_any(question))
    }

    /// Those of one pattern come together.
    pub fn list(&self, filter: &Filter) -> Vec<Acl> {
        let index = self.index.read();
        Vec::from_iter(index.iter().filter(|acl| filter.passes(acl)).cloned())
    }

    pub fn is_declared(&self, acl: &Acl) -> bool {
        self.declared.contains(acl)
    }

    /// Adds all or none, durably. One that is declared is stored too, and so outlasts its setting.
    pub async fn create(self: &Arc<Self>, acls: Vec<Acl>) -> Result<(), AclError> {
        let this = Arc::clone(self);
        let created = self.log.commit(move |log| {
            if this.index.read().len() + acls.len() > ACLS_MAX {
                return Ok(Err(AclError::TooMany));
            }
            this.apply(log, acls, true).map(Ok)
        });
        created.await?
    }

    /// Removes, durably, what the filters pass but the declared ACLs. Gives all that each passed.
    pub async fn delete(self: &Arc<Self>, filters: Vec<Filter>) -> Result<Vec<Vec<Acl>>, AclError> {
        let this = Arc::clone(self);
        let deleted = self.log.commit(move |log| {
            let (mut all, mut passed, mut count) = (BTreeSet::new(), Vec::new(), 0);
            for filter in &filters {
                let mut acls = this.list(filter);
                count += acls.len();
                // Past this none is given twice, or a small request could draw a vast answer.
                acls.retain(|acl| all.insert(acl.clone()) || count <= ACLS_MAX);
                acls.shrink_to_fit();
                passed.push(acls);
            }
            this.apply(log, Vec::from_iter(all), false).map(|()| passed)
        });
        Ok(deleted.await?)
    }

    fn apply(&self, log: &Appender, acls: Vec<Acl>, is_in_force: bool) -> Result<(), StorageError> {
        log.append(&Vec::from_iter(acls.iter().map(|it| it.entry(is_in_force))))?;
        let mut index = self.index.write();
        for acl in acls {
            match is_in_force {
                true => index.insert(acl),
                false if self.is_declared(&acl) => {}
                false => index.remove(&acl),
            }
        }
        self.version.fetch_add(1, Ordering::Release);
        Ok(())
    }
}
