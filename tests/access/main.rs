//! ACLs and quotas, as users and their programs meet them. `tests/differential` holds each answer
//! to Kafka's.

#[path = "../support/mod.rs"]
mod support;
#[path = "../transactions/worker.rs"]
mod worker;

mod guarded;
mod programs;
mod tools;
