//! `lastword import`. The quick tests copy from another lastword, and the ignored ones from Kafka.

#[path = "../support/mod.rs"]
mod support;

mod catch_up;
#[allow(dead_code, reason = "the security tests use the rest")]
#[path = "../wire/security/certificates.rs"]
mod certificates;
mod copy;
mod crashes;
mod kafka;
mod moving;
mod scenarios;
mod security;
mod streams;
mod target;
