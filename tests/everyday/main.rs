//! `put`, `delete`, `tail`, `export`, `load`, `topics` and `groups`, against the real binary.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "other binaries use the rest")]
#[path = "../inspect/tools.rs"]
mod tools;

mod admin;
#[cfg(feature = "s3")]
mod bucket;
mod export;
mod keys;
mod load;
mod shell;
mod story;
mod tail;
