//! Record batches, built and parsed without the broker's code so that each checks the other.

mod build;
mod codec;
mod parse;

pub use build::{BatchBuilder, now_ms, reseal};
pub use codec::Codec;
pub use parse::{Batch, Record};

const HEADER_BYTES: usize = 61;
/// The length field counts what follows it.
const LENGTH_END: usize = 12;
const CRC: std::ops::Range<usize> = 17..21;

const LOG_APPEND_TIME: i16 = 0x08;
const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;
