//! One compaction pass over one log ([`pass`]), and the rules for when a pass or retention is due.

mod builder;
mod context;
pub mod deadlines;
mod key_filter;
mod keymap;
mod mapping;
pub mod pass;
mod plan;
mod record_filter;
pub mod retention;
mod rewrite;
mod selection;

pub use context::{PassContext, Supervisor, Swap};
pub use key_filter::{KeyFilter, spans_to_read};
pub use keymap::{KeyHash, KeyHasher};
