//! Topics and settings, over the wire and through Kafka's own tools.

mod message;
mod requests;
mod retention;
mod settings;
mod shorthands;
#[path = "../support/mod.rs"]
mod support;
mod tools;
mod topics;
