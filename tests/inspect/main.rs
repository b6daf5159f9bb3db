//! The commands, the metrics and the page, against the real binary.

#[path = "../support/mod.rs"]
mod support;

mod backup;
mod clients;
mod compact;
mod erase;
mod find;
mod forget;
mod guard;
mod health;
mod keys;
mod metrics;
mod missed;
mod offline;
mod receipts;
mod repair;
mod restore;
mod status;
mod tools;
