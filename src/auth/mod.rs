//! Users, the SASL exchanges that prove them, and what they may do.
//!
//! A [`Realm`] holds the users that the configuration gives one listener. [`Credentials`] holds
//! those that `kafka-configs` adds, for every listener. An [`Exchange`] is one login, and does no
//! I/O. An unknown user goes through the same steps as a known one, and fails as a wrong password
//! does.
//!
//! Once in, a user is a [`Caller`]. Its rights are in [`acl`], and its limits in [`quota`].

pub mod acl;
mod caller;
mod credentials;
mod exchange;
mod jaas;
mod log_limit;
#[cfg(feature = "cli")]
mod login;
pub mod quota;
mod realm;
mod scram;

use std::fmt;

pub use caller::{ANONYMOUS, AUDIT, Access, Caller};
pub use credentials::{Change, Credentials};
pub use exchange::{Exchange, Step};
pub use log_limit::LogLimit;
#[cfg(feature = "cli")]
pub use login::Login;
pub use realm::Realm;
pub use scram::{Credential, Hash};

/// A way to log in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(Hash),
}

impl Mechanism {
    const ALL: [Self; 3] = [
        Self::Plain,
        Self::Scram(Hash::Sha256),
        Self::Scram(Hash::Sha512),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(Hash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(Hash::Sha512) => "SCRAM-SHA-512",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|mechanism| mechanism.name() == name)
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has no source of randomness");
    bytes
}
