//! The real binary on a real S3 server.

#![cfg(feature = "s3")]

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../wire/security/login.rs"]
mod login;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../admin/message.rs"]
mod message;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../groups/monitor.rs"]
mod monitor;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../admin/requests.rs"]
mod requests;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../transactions/session.rs"]
mod session;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../inspect/tools.rs"]
mod tools;

mod background;
mod damage;
mod erasure;
mod monitoring;
mod outages;
mod refusals;
mod site;
mod standby;
mod takeover;
mod tiering;
