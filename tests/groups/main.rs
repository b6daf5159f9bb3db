//! Consumer groups against the real binary: on the wire, through librdkafka and through Java.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../admin/message.rs"]
mod message;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../admin/requests.rs"]
mod requests;
#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../transactions/session.rs"]
mod session;

mod classic;
mod consumer;
mod java;
mod librdkafka;
mod missed_deletes;
mod monitor;
mod offsets;
mod offsets_topic;
mod wire;
