//! The escapes of JSON, URLs, logs and markup, wherever they are: a log line or a Protobuf field has them too.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memmem};

const ENTITIES: [(&str, char); 6] = [
    ("amp", '&'),
    ("apos", '\''),
    ("quot", '"'),
    ("lt", '<'),
    ("gt", '>'),
    ("nbsp", ' '),
];

/// What lies between two quotes, or after the last, and has a backslash in it. What comes before
/// the first quote counts only with a `\u`, since it may be a path or a login of Windows.
///
/// JSON has no backslash outside its strings. So there is no need to know which quotes open one,
/// and a stray quote before the JSON does no harm.
pub fn escaped_strings(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = memchr(b'\\', bytes).map_or(bytes.len(), |_| {
        let quote = memchr(b'"', bytes).unwrap_or(bytes.len());
        memmem::find(&bytes[..quote], br"\u").map_or(quote + 1, |_| 0)
    });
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

pub fn has_percent_escape(bytes: &[u8]) -> bool {
    memchr_iter(b'%', bytes).any(|at| percent_escape(&bytes[at..]).is_some())
}

/// The stretches that may be URLs or forms.
pub fn url_words(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte <= b' ' || matches!(byte, b'"' | b'\\' | b'<' | b'>'))
}

/// In a form, `plus` is a space.
pub fn percent_decode(mut rest: &[u8], plus: u8) -> Vec<u8> {
    let mut out = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let plain = if first == b'+' { plus } else { first };
        let (byte, width) = percent_escape(rest).map_or((plain, 1), |byte| (byte, 3));
        out.push(byte);
        rest = &rest[width..];
    }
    out
}

fn percent_escape(bytes: &[u8]) -> Option<u8> {
    hex_byte(bytes.strip_prefix(b"%")?)
}

/// What `text` says if it is a URL or a form, perhaps within HTML.
pub fn as_in_link(text: &str, plus: u8) -> String {
    String::from_utf8_lossy(&percent_decode(&unmark(text.as_bytes()), plus)).into_owned()
}

/// Whether `bytes` have a `\x22` as in nginx's logs, or an entity of XML or HTML.
pub fn has_markup(bytes: &[u8]) -> bool {
    memchr2_iter(b'\\', b'&', bytes).any(|at| markup(&bytes[at..], &mut Vec::new()).is_some())
}

pub fn unmark(mut rest: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let width = markup(rest, &mut out).unwrap_or_else(|| {
            out.push(first);
            1
        });
        rest = &rest[width..];
    }
    out
}

/// Appends what the escape at the start of `bytes` means, and gives its width.
fn markup(bytes: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    if let Some(digits) = bytes.strip_prefix(br"\x") {
        out.push(hex_byte(digits)?);
        return Some(4);
    }
    let rest = bytes.strip_prefix(b"&")?;
    let name = str::from_utf8(&rest[..rest.iter().take(10).position(|&it| it == b';')?]).ok()?;
    let character = match name.strip_prefix('#') {
        Some(number) => char::from_u32(match number.strip_prefix(['x', 'X']) {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?,
            None => number.parse().ok()?,
        })?,
        None => ENTITIES.iter().find(|it| it.0 == name)?.1,
    };
    out.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
    Some(name.len() + 2)
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    let mut byte = [0];
    hex::decode_to_slice(digits.get(..2)?, &mut byte).ok()?;
    Some(byte[0])
}
