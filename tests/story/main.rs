//! The product's main job, played against the real binary: a key is written, deleted and gone.

#[path = "../support/mod.rs"]
mod support;

mod crash;
mod other_clients;
mod rdkafka_crate;
mod stages;
mod stock_tools;
