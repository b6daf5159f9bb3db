//! JSON's string escapes, wherever they are: a log line or a Protobuf field can hold JSON too.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2};

/// What lies between two quotes, or after the last, and has a backslash in it.
///
/// JSON has no backslash outside its strings. So there is no need to know which quotes open one,
/// and a stray quote before the JSON does no harm.
pub fn escaped_strings(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let first_quote = memchr(b'\\', bytes).and_then(|_| memchr(b'"', bytes));
    let mut next = first_quote.map_or(bytes.len(), |quote| quote + 1);
    std::iter::from_fn(move || {
        while next < bytes.len() {
            let (start, mut end, mut has_escape) = (next, next, false);
            loop {
                let rest = &bytes[end..];
                end += memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                if bytes.get(end) != Some(&b'\\') {
                    break;
                }
                (end, has_escape) = (bytes.len().min(end + 2), true);
            }
            next = end + 1;
            if has_escape {
                return Some(start..end);
            }
        }
        None
    })
}

/// The meaning of what stands between a JSON string's quotes, or `None` if it is no such string.
pub fn unescape(mut rest: &[u8]) -> Option<Cow<'_, [u8]>> {
    if rest.iter().any(|&byte| byte < b' ') {
        return None;
    }
    let mut out = Vec::new();
    while let Some(backslash) = memchr(b'\\', rest) {
        out.extend(&rest[..backslash]);
        rest = &rest[backslash + 1..];
        let character = match *rest.split_off_first()? {
            same @ (b'"' | b'\\' | b'/') => same.into(),
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => take_character(&mut rest)?,
            _ => return None,
        };
        out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
    if out.is_empty() {
        return Some(rest.into());
    }
    out.extend(rest);
    Some(out.into())
}

/// Half a surrogate pair is what cutting a string short leaves, and must not hide the rest.
fn take_character(rest: &mut &[u8]) -> Option<char> {
    let first = take_unit(rest)?;
    if (0xd800..0xdc00).contains(&first)
        && let Some(mut after) = rest.strip_prefix(b"\\u")
        && let Some(second @ 0xdc00..0xe000) = take_unit(&mut after)
    {
        *rest = after;
        return char::decode_utf16([first, second]).next()?.ok();
    }
    Some(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
}

fn take_unit(rest: &mut &[u8]) -> Option<u16> {
    rest.split_off(..4)?.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}
