//! Access control lists, as Kafka's StandardAuthorizer judges them.
//!
//! An [`Acl`] allows or denies one operation, to one principal at one host, on the resources that a
//! pattern covers. The `index` judges, and the [`Authorizer`] keeps it in step with its log.

mod authorizer;
mod declared;
mod filter;
mod index;
pub mod repair;
#[cfg(test)]
mod tests;

use std::fmt;

pub use self::authorizer::{AclError, Authorizer};
pub use self::filter::{Filter, Patterns};
use crate::batch::Entry;
use crate::format::record::Record;
use crate::format::{acl as stored, mirror};

const LOG_NAME: &str = "acls";

/// As a literal name or a host, it stands for all.
pub const WILDCARD: &str = "*";
/// The principal that stands for all users.
const EVERYONE: &str = "User:*";
/// The name of the one resource of its type.
pub const CLUSTER: &str = "kafka-cluster";

/// Declares an enum with the protocol's numbers, and its frozen twin.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant = $code),+ }

        impl $name {
            pub const EACH: &[Self] = &[$(Self::$variant),+];

            pub fn from_code(code: i8) -> Option<Self> {
                Self::EACH.iter().copied().find(|it| *it as i8 == code)
            }
        }

        mirror!(enum $name = stored::$name { $($variant),+ });
    };
}

numbered! {
    /// Nothing here is of the last two types, but ACLs that are copied from Kafka may name them.
    ResourceType {
        Topic = 2, Group = 3, Cluster = 4, TransactionalId = 5, DelegationToken = 6, User = 7
    }
}
numbered! { PatternType { Literal = 3, Prefixed = 4 } }
numbered! {
    Operation {
        All = 2, Read = 3, Write = 4, Create = 5, Delete = 6, Alter = 7, Describe = 8,
        ClusterAction = 9, DescribeConfigs = 10, AlterConfigs = 11, IdempotentWrite = 12,
        CreateTokens = 13, DescribeTokens = 14, TwoPhaseCommit = 15
    }
}
numbered! {
    /// What Kafka calls the permission type.
    Effect { Deny = 2, Allow = 3 }
}

/// In this order, those of one pattern sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    pub resource_type: ResourceType,
    pub pattern_type: PatternType,
    pub name: String,
    /// As in `User:alice`.
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub effect: Effect,
}

mirror!(struct Acl = stored::Key {
    resource_type, pattern_type, name, principal, host, operation, effect
});

impl Acl {
    /// Whether its pattern covers the resource of its type that has this name.
    fn covers(&self, name: &str) -> bool {
        match self.pattern_type {
            PatternType::Literal => self.name == name || self.name == WILDCARD,
            PatternType::Prefixed => name.starts_with(&self.name),
        }
    }

    /// The record that puts it in force, or that removes it.
    fn entry(&self, is_in_force: bool) -> Entry {
        Entry {
            key: stored::Key::encode(self),
            value: is_in_force.then(|| vec![stored::Key::VERSION]),
        }
    }
}

/// For the log, so clients' text is quoted.
impl fmt::Display for Acl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{:?} {:?} at host {:?} to {:?} {:?} {:?} {:?}",
            self.effect,
            self.principal,
            self.host,
            self.operation,
            self.pattern_type,
            self.resource_type,
            self.name
        )
    }
}

impl Operation {
    /// Whether allowing this allows `other` too. Denying it denies nothing else.
    fn implies(self, other: Self) -> bool {
        matches!(
            (self, other),
            (
                Self::Read | Self::Write | Self::Delete | Self::Alter,
                Self::Describe
            ) | (Self::AlterConfigs, Self::DescribeConfigs)
        )
    }
}

impl ResourceType {
    /// The operations that an authorized-operations field can list for such a resource.
    pub(super) fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Topic => &[
                Read,
                Write,
                Create,
                Delete,
                Alter,
                Describe,
                DescribeConfigs,
                AlterConfigs,
            ],
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            Self::TransactionalId | Self::DelegationToken | Self::User => &[],
        }
    }
}
