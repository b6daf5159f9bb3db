//! A single-machine broker that speaks Kafka's protocol and gets compaction and deletes right.
//!
//! As a library it runs that broker inside your process, so that tests need no container:
//!
//! ```
//! use std::time::Duration;
//!
//! let broker = lastword::Broker::builder()
//!     .topic("users", &[("cleanup.policy", "compact")])
//!     .start()?;
//! let servers = broker.bootstrap_servers(); // for any Kafka client
//!
//! broker.compact("users")?; // older values go now
//! broker.advance_clock(Duration::from_secs(2 * 24 * 3600))?; // and now the tombstones
//! # Ok::<(), lastword::Error>(())
//! ```
//!
//! Dropping the [`Broker`] stops it and removes its temporary directory.

#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "only the commands call some parts, such as the repair of a data directory"
    )
)]

// A request comes in at `server`, is decoded and answered in `api`, and acts on the parts that
// `broker` owns. Imports point down this list only, and modules on one line ignore each other:
//
//   cli              the commands
//   embed            puts a broker together; the public API
//   server, http, import   sockets and frames; the HTTP port; copying a Kafka cluster
//   api, inspect, client   a file per Kafka API; status, get, forget and backup; a Kafka client
//   wire             decodes messages without trusting their counts
//   broker           owns what follows, and starts and stops it
//   tls              key stores, trust, and the names on certificates
//   txn              transactions
//   group, auth, receipt   consumer groups; SASL; the receipts of erasures
//   catalog          topics and their settings
//   store            the data directory, group commit, and when to clean
//   bucket           objects in an object store, and who owns them
//   search, repair   finding keys in a log; verifying and repairing one
//   cleaner          one pass of compaction
//   log, selector    one partition; whether a record is a person's
//   batch, fs, format   record batches; the file system; what is stored, as frozen types
//   config, clock, metrics
mod api;
mod auth;
mod batch;
mod broker;
mod bucket;
mod catalog;
mod cleaner;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod client;
mod clock;
mod config;
mod embed;
mod format;
mod fs;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod group;
mod http;
#[cfg(feature = "cli")]
mod import;
mod inspect;
mod log;
mod metrics;
mod pattern;
mod receipt;
mod repair;
mod search;
mod selector;
mod server;
#[cfg(test)]
mod simulation;
mod store;
mod tls;
mod txn;
mod wire;

pub use embed::{Broker, Builder, Error, ErrorKind};
