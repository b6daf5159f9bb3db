//! What the integration tests share. Each test binary includes it with
//! `#[path = "../support/mod.rs"] mod support;`.
//!
//! Helpers panic with the cause when something goes wrong. Those named `try_*` return the error
//! instead, for tests that kill the broker under a client.

// Every binary uses a different part.
#![allow(dead_code, unused_imports)]

pub mod access;
pub mod batch;
mod broker;
mod client;
mod files;
mod forget;
pub mod kafka;
mod port;
mod process;
pub mod proxy;
pub mod queries;
pub mod rd;
mod requests;
#[cfg(feature = "s3")]
pub mod s3;
pub mod s3_proxy;
pub mod toolchain;
mod wait;

pub use batch::{Batch, BatchBuilder, Codec, Record};
pub use broker::{Broker, BrokerBuilder, lastword};
pub use client::{Client, text, topic_name};
pub use files::files_below;
pub use forget::forget;
pub use kafka::{Kafka, KafkaBroker};
pub use port::Port;
pub use process::{Finished, Process, run, run_with_input};
pub use toolchain::repository;
pub use wait::{PATIENCE, wait_for, wait_for_within, wait_until};
