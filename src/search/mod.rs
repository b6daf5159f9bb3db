//! Searching one log's stored records: for a key, for keys like it, and for tombstones.

mod corpus;
mod key;
mod similar;
mod tombstones;

pub use corpus::{FilterCache, Standing};
pub use key::{KeySearch, KeyVersion, Search, find_key, live_among};
pub use similar::{SimilarKey, keys_containing};
pub use tombstones::{last_tombstone_in, sample_tombstones};
