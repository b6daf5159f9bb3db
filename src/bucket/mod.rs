//! An object store as the second copy of the logs, and as the judge of who serves them. It knows
//! objects, and nothing of the data directory. `docs/architecture.md` has the argument.
//!
//! No clock takes part in fencing. It rests on the four [`Rule`]s.

mod blocks;
mod client;
#[cfg(test)]
pub mod faulty;
mod head;
mod journal;
pub mod names;
mod probe;
mod remote;
mod replay;
mod s3;
mod standby;
mod sweep;
mod uploader;

#[cfg(any(test, fuzzing))]
pub use blocks::get_blocks;
pub use blocks::put_piece;
pub use client::{Client, Requests, Rule, Trouble};
pub use head::{Ownership, Seen, new_nonce};
pub use journal::{Confirmation, Journal};
pub use probe::probe;
pub use remote::Reader;
pub use replay::{read_checkpoint, read_journal};
pub use s3::connect;
pub use standby::await_silence;
pub use sweep::sweep;
pub use uploader::upload_journal;
