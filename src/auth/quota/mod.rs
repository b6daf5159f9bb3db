//! Quotas: how fast a user or a client id may write, read and keep the broker busy.
//!
//! [`Quotas`] holds the limits that `kafka-configs` sets. All connections that a limit treats as one
//! share an `account`, and each connection charges its own through a [`Throttle`].

mod account;
mod limits;
#[cfg(test)]
mod tests;
mod throttle;

use std::fmt;

pub use self::limits::{QuotaChange, QuotaError, Quotas};
pub use self::throttle::Throttle;
use crate::format::{mirror, quota as stored};

/// What is limited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Quota {
    /// Bytes of Produce requests in a second.
    Produce,
    /// Bytes of records fetched in a second.
    Fetch,
    /// The share of one thread's time that requests take, in percent.
    Request,
}

impl Quota {
    pub const EACH: [Self; 3] = [Self::Produce, Self::Fetch, Self::Request];

    /// Its name in `kafka-configs`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
        }
    }

    /// Its name in the metrics.
    pub fn label(self) -> &'static str {
        match self {
            Self::Produce => "produce",
            Self::Fetch => "fetch",
            Self::Request => "request",
        }
    }
}

/// Whom a limit is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    pub user: Name,
    pub client_id: Name,
}

/// The user, or the client id, of an entity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// All of them share the limit.
    Absent,
    /// Each that has no limit by name has this one to itself.
    Default,
    Given(String),
}

mirror!(enum Quota = stored::Quota { Produce, Fetch, Request });
mirror!(enum Name = stored::Name { Absent, Default, Given(name) });
mirror!(struct Entity = stored::Entity { user, client_id });

/// For the log, so clients' text is quoted.
impl fmt::Display for Entity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("user", &self.user), ("client id", &self.client_id)];
        let parts = parts.into_iter().filter_map(|(kind, name)| match name {
            Name::Absent => None,
            Name::Default => Some(format!("each {kind}")),
            Name::Given(name) => Some(format!("{kind} {name:?}")),
        });
        formatter.write_str(&Vec::from_iter(parts).join(" with "))
    }
}
