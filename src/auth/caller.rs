//! Who is asking, what they may do, and the audit trail of what they did.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;

use super::LogLimit;
use super::acl::{Authorizer, CLUSTER, Operation, ResourceType};
use crate::clock::Clock;
use crate::metrics::Traffic;

/// The user of a connection that has not said who it is.
pub const ANONYMOUS: &str = "ANONYMOUS";

/// The target of the audit trail's lines, which no `logging.level` hides.
pub const AUDIT: &str = "audit";
const USER: &str = "User:";
/// A group's name may have 32 KiB.
const NAME_BYTES_LOGGED: usize = 256;

/// What all callers share: the authorizer, if there is one, and the log of its denials.
pub struct Access {
    pub authorizer: Option<Arc<Authorizer>>,
    denials: LogLimit,
    traffic: Traffic,
}

/// A user at an address. Its rights are looked up afresh for each question.
#[derive(Clone)]
pub struct Caller {
    access: Arc<Access>,
    principal: Arc<str>,
    address: IpAddr,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// No user, and may do everything.
    Operator,
    /// A super user, or any user where there is no authorizer.
    Unbound,
    Bound,
    /// No user, and may do nothing.
    Stranger,
}

impl Access {
    pub fn new(authorizer: Option<Arc<Authorizer>>, clock: Clock, traffic: Traffic) -> Arc<Self> {
        Arc::new(Self {
            authorizer,
            denials: LogLimit::new("denials of this user", clock),
            traffic,
        })
    }

    pub fn caller(self: &Arc<Self>, user: &str, address: IpAddr) -> Caller {
        let principal = format!("{USER}{user}");
        let standing = match &self.authorizer {
            Some(authorizer) if !authorizer.is_super_user(&principal) => Standing::Bound,
            _ => Standing::Unbound,
        };
        self.admit(&principal, address, standing)
    }

    /// One who may do everything, and is no user: `name` is only for the record.
    pub fn operator(self: &Arc<Self>, name: &str, address: IpAddr) -> Caller {
        self.admit(name, address, Standing::Operator)
    }

    /// One who has not logged in where a login is needed. With ACLs, it sees nothing.
    pub fn stranger(self: &Arc<Self>, address: IpAddr) -> Caller {
        match self.authorizer {
            Some(_) => self.admit(ANONYMOUS, address, Standing::Stranger),
            None => self.operator(ANONYMOUS, address),
        }
    }

    fn admit(self: &Arc<Self>, principal: &str, address: IpAddr, standing: Standing) -> Caller {
        Caller {
            access: Arc::clone(self),
            principal: principal.into(),
            address: address.to_canonical(),
            standing,
        }
    }
}

impl Caller {
    pub fn user(&self) -> &str {
        self.principal.strip_prefix(USER).unwrap_or(&self.principal)
    }

    pub fn address(&self) -> IpAddr {
        self.address
    }

    pub fn is_user(&self) -> bool {
        matches!(self.standing, Standing::Bound | Standing::Unbound)
    }

    /// Whether there is anything that it may not do.
    pub fn is_bound(&self) -> bool {
        matches!(self.standing, Standing::Bound | Standing::Stranger)
    }

    /// For what the caller has not asked for by name, such as the items of a list.
    pub fn may(&self, operation: Operation, resource_type: ResourceType, name: &str) -> bool {
        self.is_allowed(operation, resource_type, Some(name))
    }

    /// Whether it may do this to at least one resource of the type.
    pub fn may_any(&self, operation: Operation, resource_type: ResourceType) -> bool {
        self.is_allowed(operation, resource_type, None)
    }

    pub fn may_cluster(&self, operation: Operation) -> bool {
        self.may(operation, ResourceType::Cluster, CLUSTER)
    }

    /// Whether it may know that the topic exists.
    pub fn sees(&self, topic: &str) -> bool {
        self.may(Operation::Describe, ResourceType::Topic, topic)
    }

    /// Like [`Caller::may`], for what it has asked to do. A denial is logged.
    pub fn check(&self, operation: Operation, resource_type: ResourceType, name: &str) -> bool {
        let is_allowed = self.may(operation, resource_type, name);
        if !is_allowed {
            let name = &name[..name.floor_char_boundary(NAME_BYTES_LOGGED)];
            self.deny(format_args!("{operation:?} on {resource_type:?} {name:?}"));
        }
        is_allowed
    }

    /// Counts a denial, and logs it unless this user has had many lately.
    pub fn deny(&self, what: fmt::Arguments) {
        self.access.traffic.denied();
        let (user, address) = (self.user(), self.address);
        let write = || tracing::warn!(target: AUDIT, user, %address, "audit: denied {what}");
        let end = |notice: &str| tracing::warn!(target: AUDIT, user, %address, "audit: {notice}");
        self.access.denials.log_and_end(user, write, end);
    }

    /// All that it may do to a resource, as the protocol's bits.
    pub fn operations(&self, resource_type: ResourceType, name: &str) -> i32 {
        let operations = resource_type.operations().iter();
        let allowed = operations.filter(|&&it| self.may(it, resource_type, name));
        allowed.map(|&operation| 1 << operation as i32).sum()
    }

    /// Callers with one stamp have the same rights.
    pub fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.is_bound().then_some((&self.principal, self.address))).hash(&mut hasher);
        hasher.finish()
    }

    /// Logs a change that it has made. Quote what a client wrote with `{:?}`.
    pub fn audit(&self, change: fmt::Arguments) {
        let (user, address) = (self.user(), self.address);
        tracing::info!(target: AUDIT, user, %address, "audit: {change}");
    }

    fn is_allowed(&self, operation: Operation, of: ResourceType, name: Option<&str>) -> bool {
        match (self.standing, &self.access.authorizer) {
            (Standing::Bound, Some(it)) => {
                it.allows((&self.principal, self.address), operation, of, name)
            }
            _ => !self.is_bound(),
        }
    }
}
