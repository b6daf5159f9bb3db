//! Snappy, in two forms. librdkafka sends one raw block. Java sends the framing of the
//! xerial library, which is also what we write: a header, then blocks that each follow their length.

use std::cell::RefCell;
use std::io;

use snap::raw::{Decoder, Encoder, decompress_len, max_compress_len};

use super::{Failure, extend, require, take, take_array};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// A version and the oldest compatible version. Some clients get these wrong, so we do not look.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const BLOCK_BYTES: usize = 32 * 1024;
/// At best, 3 bytes of snappy stand for 64.
const EXPANSION_MAX: usize = 22;

thread_local! {
    static ENCODER: RefCell<Encoder> = RefCell::new(Encoder::new());
}

pub fn decompress(mut input: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
    if !input.starts_with(XERIAL_MAGIC) {
        return decompress_block(input, limit, out);
    }
    while !input.is_empty() {
        // Streams may be joined, so a header can come again.
        if input.starts_with(XERIAL_MAGIC) {
            take(&mut input, XERIAL_MAGIC.len() + XERIAL_VERSIONS.len())?;
        } else {
            let length = u32::from_be_bytes(take_array(&mut input)?);
            decompress_block(take(&mut input, length as usize)?, limit, out)?;
        }
    }
    Ok(())
}

fn decompress_block(block: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
    let size = decompress_len(block).map_err(|_| Failure::Malformed)?;
    require(size <= block.len().saturating_mul(EXPANSION_MAX))?;
    require(
        Decoder::new()
            .decompress(block, extend(out, size, limit)?)
            .is_ok(),
    )
}

pub fn compress(plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    out.extend_from_slice(XERIAL_MAGIC);
    out.extend_from_slice(&XERIAL_VERSIONS);
    for block in plain.chunks(BLOCK_BYTES) {
        let start = out.len() + size_of::<u32>();
        out.resize(start + max_compress_len(block.len()), 0);
        let length =
            ENCODER.with_borrow_mut(|encoder| encoder.compress(block, &mut out[start..]))?;
        out[start - size_of::<u32>()..start].copy_from_slice(&(length as u32).to_be_bytes());
        out.truncate(start + length);
    }
    Ok(())
}
