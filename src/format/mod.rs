//! Every format of our own design, as frozen types. It does no I/O.
//!
//! Nothing here changes once it is released: a new field takes a new version beside the old one.
//! The rest of the broker works with its own types, and converts at the edge with [`mirror!`]. So
//! a field added to a live type fails to compile until someone decides how it is stored.
//!
//! Bodies are in postcard, which stores neither names nor types: only the order of fields and of
//! variants counts. `tests.rs` holds the golden bytes of each version.

pub mod acl;
pub mod bucket;
pub mod catalog;
pub mod credential;
mod envelope;
pub mod fingerprint;
pub mod group;
pub mod identity;
pub mod import;
pub mod journal;
pub mod manifest;
mod mirror;
pub mod quota;
pub mod receipt;
pub mod record;
pub mod segment;
#[cfg(test)]
mod tests;
pub mod transaction;

pub use envelope::FormatError;
pub use mirror::Mirror;
pub(crate) use mirror::mirror;
