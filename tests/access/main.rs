//! ACLs and quotas, as users and their programs meet them. `tests/differential` holds each answer
//! to Kafka's.

#[path = "../support/mod.rs"]
mod support;
#[path = "../transactions/worker.rs"]
mod worker;

#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../inspect/tools.rs"]
mod inspect;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../wire/security/login.rs"]
mod login;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../admin/message.rs"]
mod message;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../admin/requests.rs"]
mod requests;

mod audit;
mod guarded;
mod http;
mod offsets_topic;
mod programs;
mod quotas;
mod routes;
mod storage;
mod tools;
