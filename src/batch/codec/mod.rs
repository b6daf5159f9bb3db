//! Kafka's four codecs, with a limit on what they may produce.
//!
//! No size that the input claims is trusted: buffers grow with the output, and stop at the limit.
//! Each thread keeps its decoders, since making one can cost more than a small batch does.

mod gzip;
mod lz4;
mod snappy;
#[cfg(test)]
mod tests;
mod zstandard;

use std::fmt;

use super::BatchError;

/// How a batch's records are compressed. The numbers are the low bits of its attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

/// Why decompression stopped.
#[derive(Clone, Copy, Debug)]
enum Failure {
    Malformed,
    TooLarge,
}

impl Codec {
    /// Every codec, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_bits(bits: i16) -> Option<Self> {
        Self::ALL.get(bits as usize).copied()
    }

    /// The plain records: `payload` itself, or at most `limit` bytes in `scratch`.
    pub(super) fn decompress<'a>(
        self,
        payload: &'a [u8],
        limit: usize,
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], BatchError> {
        scratch.clear();
        let result = match self {
            Self::None => return Ok(payload),
            Self::Gzip => gzip::decompress(payload, limit, scratch),
            Self::Snappy => snappy::decompress(payload, limit, scratch),
            Self::Lz4 => lz4::decompress(payload, limit, scratch),
            Self::Zstd => zstandard::decompress(payload, limit, scratch),
        };
        match result {
            Ok(()) if scratch.len() <= limit => Ok(scratch),
            Ok(()) | Err(Failure::TooLarge) => Err(BatchError::TooLarge { limit }),
            Err(Failure::Malformed) => Err(BatchError::Decompression(self)),
        }
    }

    /// Appends `plain` to `out`, compressed. Only gzip and zstd have levels.
    pub(super) fn compress(
        self,
        plain: &[u8],
        level: Option<i32>,
        out: &mut Vec<u8>,
    ) -> Result<(), BatchError> {
        match self {
            Self::None => std::io::Write::write_all(out, plain),
            Self::Gzip => gzip::compress(plain, level, out),
            Self::Snappy => snappy::compress(plain, out),
            Self::Lz4 => lz4::compress(plain, out),
            Self::Zstd => zstandard::compress(plain, level, out),
        }
        .map_err(|_| BatchError::Compression(self))
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        })
    }
}

/// A first guess at the plain size of `compressed`.
fn likely_size(compressed: &[u8]) -> usize {
    compressed.len().saturating_mul(8).max(4096)
}

/// Makes the capacity of `out` at least `wanted`, or `limit` if that is less.
fn reserve(out: &mut Vec<u8>, wanted: usize, limit: usize) {
    out.reserve_exact(wanted.min(limit).saturating_sub(out.len()));
}

/// Appends `extra` zeros for a decoder to write over, and returns them.
fn extend(out: &mut Vec<u8>, extra: usize, limit: usize) -> Result<&mut [u8], Failure> {
    let start = out.len();
    let end = start
        .checked_add(extra)
        .filter(|end| *end <= limit)
        .ok_or(Failure::TooLarge)?;
    if end > out.capacity() {
        reserve(out, end.max(2 * start), limit);
    }
    out.resize(end, 0);
    Ok(&mut out[start..])
}

fn take<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8], Failure> {
    input.split_off(..count).ok_or(Failure::Malformed)
}

fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Failure> {
    take(input, N)?.try_into().map_err(|_| Failure::Malformed)
}

fn require(condition: bool) -> Result<(), Failure> {
    if condition {
        Ok(())
    } else {
        Err(Failure::Malformed)
    }
}
