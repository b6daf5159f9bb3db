//! A borrowed view of a v2 record batch, its records and its codecs.
//!
//! A batch is a 61-byte [`Header`] and then its records, compressed as one unit. The bytes are the
//! same on the wire and on disk. [`check`] judges what a producer sent, [`Batch`] reads what is
//! stored, and [`rebuild`] writes what the cleaner keeps.

mod check;
mod checked;
mod codec;
mod compose;
mod header;
mod marker;
mod record;
mod rejection;
#[cfg(any(test, fuzzing))]
pub mod testing;
#[cfg(test)]
mod tests;
mod translate;
mod varint;
mod view;
mod write;

pub use check::{check, check_if_quick};
pub use checked::{Checked, Delete, Entry, Tombstones};
pub use codec::Codec;
pub use compose::{Draft, compose};
pub use header::{HEADER_BYTES, Header, is_later_sequence};
pub use marker::Marker;
pub use record::{Record, Records};
pub use rejection::{Rejection, RejectionKind};
pub use translate::{Translated, translate};
pub use view::{Batch, batches};
pub use write::{empty, rebuild};

/// Why some bytes are not a sound batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch is cut short: it needs {needed} bytes and has {available}")]
    Truncated { needed: usize, available: usize },
    #[error("the batch has magic {0}, and only 2 is supported")]
    Magic(i8),
    #[error("the batch header has an impossible {0}")]
    Header(&'static str),
    #[error("the batch's checksum is {stored:#010x} but its bytes give {computed:#010x}")]
    Checksum { stored: u32, computed: u32 },
    #[error("the records are not valid {0} data")]
    Decompression(Codec),
    #[error("the records could not be compressed with {0}")]
    Compression(Codec),
    #[error("the records take more than {limit} bytes when decompressed")]
    TooLarge { limit: usize },
    #[error("a record is malformed")]
    Record,
    #[error("the batch does not hold the number of records that it declares")]
    Count,
}
