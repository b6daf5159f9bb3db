//! Zstandard. It is decoded in one call, into a buffer of our choosing: the streaming decoder would
//! allocate whatever window the input asks for.

use std::cell::RefCell;
use std::io;

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd::zstd_safe::{self, CCtx, DCtx};

use super::{Failure, likely_size, require, reserve, take};

/// Consumers decode with the library's default limit on the window, which is 2^27 bytes.
const WINDOW_DESCRIPTOR_MAX: u8 = (27 - 10) << 3;
const MAGIC: [u8; 4] = 0xfd2f_b528_u32.to_le_bytes();
/// In a frame's first byte after the magic: no window descriptor follows.
const SINGLE_SEGMENT: u8 = 0x20;
/// High levels need tables of many megabytes, which no idle thread should keep.
const KEPT_CONTEXT_BYTES_MAX: usize = 4 << 20;

thread_local! {
    static DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    static ENCODER: RefCell<Option<CCtx<'static>>> = const { RefCell::new(None) };
}

pub fn decompress(input: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
    check_frames(input)?;
    reserve(out, likely_size(input), limit);
    loop {
        match DECODER.with_borrow_mut(|decoder| decoder.decompress(out, input)) {
            Ok(_) => return Ok(()),
            Err(code) => require(zstd_safe::is_error_kind(code, ZSTD_error_dstSize_tooSmall))?,
        }
        let tried = out.capacity();
        if tried >= limit {
            return Err(Failure::TooLarge);
        }
        *out = Vec::with_capacity(tried.saturating_mul(4).min(limit));
    }
}

fn check_frames(mut input: &[u8]) -> Result<(), Failure> {
    while !input.is_empty() {
        let size = zstd_safe::find_frame_compressed_size(input).map_err(|_| Failure::Malformed)?;
        if let Some([flags, window, ..]) = take(&mut input, size)?.strip_prefix(&MAGIC) {
            require(flags & SINGLE_SEGMENT != 0 || *window <= WINDOW_DESCRIPTOR_MAX)?;
        }
    }
    Ok(())
}

pub fn compress(plain: &[u8], level: Option<i32>, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    out.resize(start + zstd_safe::compress_bound(plain.len()), 0);
    let mut encoder = ENCODER.take().unwrap_or_else(CCtx::create);
    let size = encoder
        .compress(
            &mut out[start..],
            plain,
            level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL),
        )
        .map_err(|code| io::Error::other(zstd_safe::get_error_name(code)))?;
    out.truncate(start + size);
    ENCODER.set(Some(encoder).filter(|encoder| encoder.sizeof() <= KEPT_CONTEXT_BYTES_MAX));
    Ok(())
}
