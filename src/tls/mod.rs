//! TLS for the Kafka listeners, the HTTP port and the commands.
//!
//! An [`Acceptor`] serves one port from its key store and trust store. [`Certificates`] holds every
//! port's, reloads them and knows when they expire. [`Rules`] give a client's certificate a user.
//! Errors name the setting at fault, and no secret.

mod acceptor;
mod certificates;
#[cfg(feature = "cli")]
mod client;
mod identity;
mod jks;
#[cfg(feature = "key-stores")]
mod p521;
#[cfg_attr(not(feature = "key-stores"), path = "no_pkcs.rs")]
mod pkcs;
mod provider;
mod rules;
mod stores;
mod subject;
mod trust;
mod version1;
mod watched;

pub use acceptor::Acceptor;
pub use certificates::Certificates;
#[cfg(feature = "cli")]
pub use client::{client_config, kafka_client_config};
pub use rules::Rules;
pub use trust::explain;
