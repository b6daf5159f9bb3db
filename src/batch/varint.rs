//! The zigzag integers of the record format. Readers take from the front of a slice, and return
//! `None` for an encoding that is cut short or too wide for its type.

#[inline(always)]
pub fn take_i32(bytes: &mut &[u8]) -> Option<i32> {
    take::<32>(bytes).map(|value| value as i32)
}

#[inline(always)]
pub fn take_i64(bytes: &mut &[u8]) -> Option<i64> {
    take::<64>(bytes)
}

/// A length and that many bytes. The inner `None` is null, which is length -1.
#[inline(always)]
pub fn take_nullable<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match take_i32(bytes)? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

#[inline(always)]
fn take<const BITS: u32>(bytes: &mut &[u8]) -> Option<i64> {
    // Nearly every length and delta fits in two bytes.
    let (zigzag, rest) = match *bytes {
        [low @ ..0x80, rest @ ..] => (u64::from(*low), rest),
        [low, high @ ..0x80, rest @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, rest),
        long => split_long(long, BITS)?,
    };
    *bytes = rest;
    Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

fn split_long(mut bytes: &[u8], bits: u32) -> Option<(u64, &[u8])> {
    let mut value = 0;
    for shift in (0..bits).step_by(7) {
        let byte = u64::from(*bytes.split_off_first()?);
        value |= (byte & 0x7f) << shift;
        if byte < 0x80 {
            let fits = byte >> (bits - shift).min(7) == 0;
            return fits.then_some((value, bytes));
        }
    }
    None
}

pub fn put(out: &mut Vec<u8>, value: i64) {
    let mut zigzag = zigzag(value);
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

pub fn put_nullable(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put(out, nullable_length(bytes));
    out.extend_from_slice(bytes.unwrap_or_default());
}

/// How many bytes [`put`] writes.
pub fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

/// How many bytes [`put_nullable`] writes.
pub fn nullable_size(bytes: Option<&[u8]>) -> usize {
    size(nullable_length(bytes)) + bytes.map_or(0, <[u8]>::len)
}

fn nullable_length(bytes: Option<&[u8]>) -> i64 {
    bytes.map_or(-1, |bytes| bytes.len() as i64)
}

fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63).cast_unsigned()
}
