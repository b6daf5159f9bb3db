//! Rewriting one log: a compaction [`pass`], the removal of chosen records ([`redact`]), and the
//! rules for when a pass or retention is due.

mod builder;
mod commits;
mod context;
pub mod deadlines;
mod key_filter;
mod keymap;
mod mapping;
mod parallel;
pub mod pass;
mod plan;
mod record_filter;
pub mod redact;
mod redaction;
pub mod retention;
mod rewrite;
mod selection;

pub use commits::Outcome;
pub use context::{PassContext, Supervisor, Swap};
pub use key_filter::{KeyFilter, spans_to_read};
pub use keymap::{KeyHash, KeyHasher, KeyMap};
pub use redaction::Redaction;
