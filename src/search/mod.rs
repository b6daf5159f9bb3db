//! Searching one log's stored records: with selectors, for a key, for keys like it, for
//! tombstones, and for all that are live.

mod corpus;
mod disposal;
mod findings;
mod key;
mod live;
mod presence;
mod reading;
mod schemas;
mod similar;
mod survey;
mod tombstones;
mod walk;

pub use corpus::{FilterCache, Standing};
pub use findings::{Findings, Hit};
pub use key::{KeySearch, KeyVersion, Search, find_key};
pub use live::{Listing, Place};
pub use presence::{Presence, presence};
pub use reading::{End, read_committed};
pub use schemas::read_schemas;
pub use similar::{SimilarKey, keys_containing};
pub use survey::{Query, Survey};
pub use tombstones::{last_tombstone_in, sample_tombstones};
pub use walk::Searched;
