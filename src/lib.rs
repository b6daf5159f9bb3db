//! A single-machine broker that speaks Kafka's protocol and gets compaction and deletes right.

mod api;
mod auth;
mod batch;
mod broker;
mod catalog;
mod cleaner;
#[doc(hidden)]
pub mod cli;
mod clock;
mod config;
mod embed;
mod fs;
mod group;
mod http;
mod inspect;
mod log;
mod metrics;
mod server;
mod store;
mod txn;
