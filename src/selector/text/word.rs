//! Whether an occurrence stands whole, or is a piece of a longer word, number or address.

use std::net::Ipv6Addr;
use std::ops::Range;

/// These join two words into one, and are mere punctuation at a word's end.
const JOINERS: &[char] = &['.', '-', '+', '@', '\'', '’', '\u{2010}', '\u{2011}'];
const DOMAIN_JOINERS: &[char] = &['.', '-'];
const JOINERS_IN_A_ROW_MAX: usize = 3;

pub fn is_whole(bytes: &[u8], at: &Range<usize>) -> bool {
    !is_joined_before(bytes, at) && !is_joined_after(bytes, at)
}

pub fn is_joined_before(bytes: &[u8], at: &Range<usize>) -> bool {
    let (before, text) = (&bytes[..at.start], &bytes[at.clone()]);
    let is_number = text[0].is_ascii_digit();
    match before {
        // A quoted literal of Python or SQL, as in `b'ann'`, and no name like `o'ann`.
        [rest @ .., b'b' | b'u' | b'N', b'\'']
            if bytes.get(at.end) == Some(&b'\'')
                && !(backwards(rest).next())
                    .is_some_and(|c| is_word(c) || JOINERS.contains(&c)) =>
        {
            false
        }
        [.., b'.', b'.'] => false,
        [colour @ .., b'm'] if ends_with_colour(colour) => false,
        [.., b'-' | b'.'] if is_number => true,
        [.., b'-' | b'+'] if text.contains(&b'@') => true,
        _ => leads_to_word(backwards(before), JOINERS, text[0]),
    }
}

fn is_joined_after(bytes: &[u8], at: &Range<usize>) -> bool {
    let (text, after) = (&bytes[at.clone()], &bytes[at.end..]);
    let edge = text[text.len() - 1];
    let ends_in_domain = || {
        let mut halves = text.rsplitn(2, |&byte| byte == b'@');
        halves.next().is_some_and(|last| last.contains(&b'.')) && halves.next().is_some()
    };
    let possessive = (after.strip_prefix(b"'s")).or_else(|| after.strip_prefix("’s".as_bytes()));
    match (after, possessive) {
        ([b'.', b'.', ..], _) => false,
        (_, Some(rest)) => leads_to_word(forwards(rest), JOINERS, b's') && !ends_in_domain(),
        ([b':', next, ..], _) if next.is_ascii_hexdigit() => {
            str::from_utf8(text).is_ok_and(|text| text.parse::<Ipv6Addr>().is_ok())
        }
        ([b'_', ..], _) => !ends_in_domain(),
        _ => {
            leads_to_word(forwards(after), JOINERS, edge)
                && (leads_to_word(forwards(after), DOMAIN_JOINERS, edge) || !ends_in_domain())
        }
    }
}

/// A terminal's escape sequence, up to its last letter.
fn ends_with_colour(bytes: &[u8]) -> bool {
    let numbers = bytes
        .iter()
        .rev()
        .take(32)
        .take_while(|&&it| it.is_ascii_digit() || it == b';');
    bytes[..bytes.len() - numbers.count()].ends_with(b"\x1b[")
}

/// `edge` is the text's own byte on that side.
fn leads_to_word(outwards: impl Iterator<Item = char>, joiners: &[char], edge: u8) -> bool {
    let mut near = outwards.take(JOINERS_IN_A_ROW_MAX + 1);
    near.find(|c| !joiners.contains(c))
        .is_some_and(|c| is_word(c) && !(edge.is_ascii() && is_written_without_spaces(c)))
}

fn is_word(c: char) -> bool {
    let is_accent = ('\u{300}'..='\u{36f}').contains(&c);
    c.is_alphanumeric() || c == '_' || is_accent
}

/// Thai, Lao, Chinese, Japanese and Korean put an address right against the words around it.
fn is_written_without_spaces(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// The word that the occurrence is a piece of, up to `reach` bytes to each side.
pub fn around(bytes: &[u8], at: &Range<usize>, reach: usize) -> Range<usize> {
    let mut word = at.clone();
    if is_joined_before(bytes, at) {
        word.start -= extent(backwards(&bytes[..at.start]), reach).max(1);
    }
    if is_joined_after(bytes, at) {
        word.end += extent(forwards(&bytes[at.end..]), reach);
    }
    word
}

fn extent(outwards: impl Iterator<Item = char>, reach: usize) -> usize {
    let (mut length, mut to_last_letter) = (0, 0);
    for c in outwards.take_while(|&c| is_word(c) || JOINERS.contains(&c)) {
        length += c.len_utf8();
        if length > reach {
            break;
        } else if is_word(c) {
            to_last_letter = length;
        }
    }
    to_last_letter
}

/// The characters from the start, for as long as they are UTF-8.
pub fn forwards(mut bytes: &[u8]) -> impl Iterator<Item = char> {
    std::iter::from_fn(move || {
        let width = bytes.first()?.leading_ones().max(1) as usize;
        character(bytes.split_off(..width)?)
    })
}

/// The characters from the end, for as long as they are UTF-8.
pub fn backwards(mut bytes: &[u8]) -> impl Iterator<Item = char> {
    std::iter::from_fn(move || {
        let mut last = bytes.iter().rev().take(4);
        let width = last.position(|byte| byte.leading_ones() != 1)? + 1;
        character(bytes.split_off(bytes.len() - width..)?)
    })
}

fn character(bytes: &[u8]) -> Option<char> {
    match *bytes {
        [ascii @ ..0x80] => Some(ascii.into()),
        _ => str::from_utf8(bytes).ok()?.parse().ok(),
    }
}
