//! Consumer groups against the real binary: on the wire, through librdkafka and through Java.

#[path = "../support/mod.rs"]
mod support;

mod classic;
mod consumer;
mod java;
mod librdkafka;
mod missed_deletes;
mod offsets;
mod patterns;
mod wire;
