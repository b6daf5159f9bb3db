//! gzip (RFC 1952). The wrapper is read here, so that one inflater can serve every batch.

use std::cell::RefCell;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use flate2::{Compression, Crc, Decompress, FlushDecompress, Status};

use super::{Failure, likely_size, require, reserve, take, take_array};

const MAGIC_AND_DEFLATE: [u8; 3] = [0x1f, 0x8b, 8];
const HAS_HEADER_CRC: u8 = 0x02;
const HAS_EXTRA: u8 = 0x04;
const HAS_NAME: u8 = 0x08;
const HAS_COMMENT: u8 = 0x10;

thread_local! {
    static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(false));
}

pub fn decompress(mut input: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
    reserve(out, likely_size(input), limit);
    loop {
        let start = out.len();
        skip_header(&mut input)?;
        INFLATER.with_borrow_mut(|inflater| inflate(inflater, &mut input, limit, out))?;
        let mut crc = Crc::new();
        crc.update(&out[start..]);
        require(take_array(&mut input)? == crc.sum().to_le_bytes())?;
        require(take_array(&mut input)? == crc.amount().to_le_bytes())?;
        if input.is_empty() {
            return Ok(());
        }
    }
}

fn skip_header(input: &mut &[u8]) -> Result<(), Failure> {
    let whole = *input;
    require(take_array(input)? == MAGIC_AND_DEFLATE)?;
    let [flags, _time_and_system @ ..] = take_array::<7>(input)?;
    if flags & HAS_EXTRA != 0 {
        let length = u16::from_le_bytes(take_array(input)?);
        take(input, length.into())?;
    }
    for _ in 0..(flags & (HAS_NAME | HAS_COMMENT)).count_ones() {
        let end = input.iter().position(|byte| *byte == 0);
        take(input, end.ok_or(Failure::Malformed)? + 1)?;
    }
    if flags & HAS_HEADER_CRC != 0 {
        let mut crc = Crc::new();
        crc.update(&whole[..whole.len() - input.len()]);
        require(take_array(input)? == (crc.sum() as u16).to_le_bytes())?;
    }
    Ok(())
}

fn inflate(
    inflater: &mut Decompress,
    input: &mut &[u8],
    limit: usize,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    inflater.reset(false);
    loop {
        if out.len() == out.capacity() {
            // One byte of room past the limit tells output that ends there from output that goes on.
            reserve(out, (2 * out.len()).max(4096), limit + 1);
        }
        let (read_before, written_before) = (inflater.total_in(), out.len());
        let status = inflater.decompress_vec(input, out, FlushDecompress::None);
        let read = (inflater.total_in() - read_before) as usize;
        take(input, read)?;
        match status {
            Err(_) => return Err(Failure::Malformed),
            Ok(_) if out.len() > limit => return Err(Failure::TooLarge),
            Ok(Status::StreamEnd) => return Ok(()),
            Ok(_) => require(read > 0 || out.len() > written_before)?,
        }
    }
}

/// A negative level means the default, as it does to zlib.
pub fn compress(plain: &[u8], level: Option<i32>, out: &mut Vec<u8>) -> io::Result<()> {
    let level = level.and_then(|level| u32::try_from(level.min(9)).ok());
    let mut encoder = GzEncoder::new(
        out,
        level.map_or_else(Compression::default, Compression::new),
    );
    encoder.write_all(plain)?;
    encoder.try_finish()
}
