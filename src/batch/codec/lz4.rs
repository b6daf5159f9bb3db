//! One LZ4 frame of independent blocks, which is all that Java reads.
//!
//! The frame is read here and each block goes straight to the output. A general decoder would
//! clear a buffer of the frame's block size for every batch, and Go clients declare 4 MiB.

use std::io::{self, Write};

use lz4_flex::block::{DecompressError, decompress_into};
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash32;

use super::{Failure, extend, likely_size, require, take, take_array};

const MAGIC: [u8; 4] = 0x184d_2204_u32.to_le_bytes();
/// The flags that may not vary: version 1, independent blocks, and no dictionary.
const FIXED_FLAGS: u8 = 0x60;
const HAS_BLOCK_CHECKSUMS: u8 = 0x10;
const HAS_CONTENT_SIZE: u8 = 0x08;
const HAS_CONTENT_CHECKSUM: u8 = 0x04;
/// In a block's length: the block is stored as it is.
const STORED: u32 = 1 << 31;

struct Descriptor {
    flags: u8,
    block_bytes_max: usize,
    content_size: Option<u64>,
}

impl Descriptor {
    fn take(input: &mut &[u8]) -> Result<Self, Failure> {
        require(take_array(input)? == MAGIC)?;
        let whole = *input;
        let [flags, block_size] = take_array(input)?;
        require(
            flags & !(HAS_BLOCK_CHECKSUMS | HAS_CONTENT_SIZE | HAS_CONTENT_CHECKSUM) == FIXED_FLAGS,
        )?;
        require(matches!(block_size, 0x40 | 0x50 | 0x60 | 0x70))?;
        let content_size = match flags & HAS_CONTENT_SIZE {
            0 => None,
            _ => Some(u64::from_le_bytes(take_array(input)?)),
        };
        let expected = checksum(&whole[..whole.len() - input.len()])[1];
        require(take_array(input)? == [expected])?;
        Ok(Self {
            flags,
            block_bytes_max: 256 << (2 * (block_size >> 4)),
            content_size,
        })
    }
}

pub fn decompress(mut input: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
    let descriptor = Descriptor::take(&mut input)?;
    loop {
        let length = u32::from_le_bytes(take_array(&mut input)?);
        let block = take(&mut input, (length & !STORED) as usize)?;
        if block.is_empty() {
            break;
        }
        require(block.len() <= descriptor.block_bytes_max)?;
        if descriptor.flags & HAS_BLOCK_CHECKSUMS != 0 {
            require(take_array(&mut input)? == checksum(block))?;
        }
        match length & STORED {
            0 => decompress_block(block, descriptor.block_bytes_max, limit, out)?,
            _ => extend(out, block.len(), limit)?.copy_from_slice(block),
        }
    }
    if descriptor.flags & HAS_CONTENT_CHECKSUM != 0 {
        require(take_array(&mut input)? == checksum(out))?;
    }
    require(
        descriptor
            .content_size
            .is_none_or(|size| size == out.len() as u64),
    )?;
    require(input.is_empty())
}

/// A block does not say how large it will be, so this guesses, and guesses higher if it must.
fn decompress_block(
    block: &[u8],
    block_bytes_max: usize,
    limit: usize,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    let start = out.len();
    let room_max = block_bytes_max.min(limit - start);
    let mut room = likely_size(block).min(room_max);
    loop {
        let result = decompress_into(block, extend(out, room, limit)?);
        out.truncate(start + result.as_ref().map_or(0, |size| *size));
        match result {
            Ok(_) => return Ok(()),
            Err(DecompressError::OutputTooSmall { .. }) if room < room_max => {
                room = (8 * room).min(room_max)
            }
            Err(DecompressError::OutputTooSmall { .. }) if room < block_bytes_max => {
                return Err(Failure::TooLarge);
            }
            Err(_) => return Err(Failure::Malformed),
        }
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    XxHash32::oneshot(0, bytes).to_le_bytes()
}

pub fn compress(plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let frame = FrameInfo::new()
        .block_mode(BlockMode::Independent)
        .block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(frame, out);
    encoder.write_all(plain)?;
    Ok(encoder.try_finish()?)
}
