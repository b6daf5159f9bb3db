//! A second opinion on an occurrence that touches a letter, in data that we cannot decode.
//!
//! That letter may be a length or a tag: Avro puts `2` before a string of 25 bytes. But it may as
//! well be a letter that happens to fit, as the `.` does in `jo.` before 23 bytes. So we read the
//! printable bytes around the occurrence as strings with length prefixes, in every way that common
//! formats allow, starting where the printable bytes do. The strings that hold the occurrence then
//! vote, and if they disagree there is doubt.

use std::ops::Range;

use super::word;
use crate::selector::part::REGISTRY_PREFIX_BYTES;

/// How far to each side printable bytes are read.
const REACH: usize = 400;
/// Encrypted and compressed data hold shorter texts by chance.
const UNLIKELY_BYTES: usize = 6;
/// Nor do they often have so many printable bytes in a row.
const PROSE_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Whole,
    Near,
    Doubtful,
}

pub fn standing(bytes: &[u8], at: &Range<usize>) -> Standing {
    let run = at.start - printable(word::backwards(&bytes[..at.start]))
        ..at.end + printable(word::forwards(&bytes[at.end..]));
    let word = word::around(bytes, at, REACH);
    let (mut whole, mut near) = (false, false);
    for (string, is_likely) in strings_around(bytes, at, &run) {
        // What is printable after a string can be the next one's tag.
        let ends_the_run = string.end + 1 >= run.end;
        let inside = at.start - string.start..at.end - string.start;
        if string == *at {
            whole = true;
        } else if !is_likely {
            continue;
        } else if word::is_whole(&bytes[string.clone()], &inside) {
            whole |= ends_the_run || string.end == at.end;
        } else if string == (at.start..word.end) {
            // Avro's prefix for `1234` is Protobuf's for `12345678`.
            return Standing::Near;
        } else {
            near |= ends_the_run || word.start <= string.start && string.end <= word.end;
        }
    }
    match (whole, near) {
        (true, true) => Standing::Doubtful,
        (true, false) => Standing::Whole,
        (false, true) => Standing::Near,
        (false, false) => {
            // One letter between the text and binary bytes can be one of those.
            let stray_before = word.start == at.start
                || word.start + 1 == at.start && word.start == run.start && run.start > 0;
            let stray_after = word.end == at.end
                || word.end - 1 == at.end && word.end == run.end && run.end < bytes.len();
            // Kafka Streams joins two keys, and gives only the first a length.
            let follows_a_key = word.end == at.end
                && bytes[..run.start].ends_with(&((at.start - run.start) as u32).to_be_bytes());
            match stray_before && stray_after
                || follows_a_key
                || follows_its_length(bytes, at)
                || is_cbor(bytes, at)
            {
                true => Standing::Doubtful,
                false => Standing::Near,
            }
        }
    }
}

/// Whether an occurrence that stands whole may be noise, or a shorter string and the next one's tag.
pub fn may_be_chance(bytes: &[u8], at: &Range<usize>) -> bool {
    let before = printable(word::backwards(&bytes[..at.start]));
    let run = before + at.len() + printable(word::forwards(&bytes[at.end..]));
    let is_one_too_long = || lengths(&bytes[..at.start]).any(|it| it == (at.len() - 1, true));
    !follows_its_length(bytes, at)
        && (at.len() < UNLIKELY_BYTES && run < PROSE_BYTES && at.start > 0
            || before == 0 && is_one_too_long())
}

pub fn follows_its_length(bytes: &[u8], at: &Range<usize>) -> bool {
    lengths(&bytes[..at.start]).any(|(length, _)| length == at.len())
}

/// CBOR's prefixes for short strings are the letters `a` to `w`, which proves too little.
fn is_cbor(bytes: &[u8], at: &Range<usize>) -> bool {
    let prefix = bytes[..at.start].last().map(|&byte| usize::from(byte));
    matches!(bytes[0], 0x80..=0xbf | 0xd9) && at.len() < 24 && prefix == Some(0x60 + at.len())
}

fn printable(outwards: impl Iterator<Item = char>) -> usize {
    let printable = outwards.take_while(|c| !c.is_control()).take(REACH);
    printable.map(char::len_utf8).sum()
}

/// The strings within `run` that hold the occurrence. A string's prefix follows the string before
/// it or the binary bytes, with at most a tag or a small number between.
fn strings_around(
    bytes: &[u8],
    at: &Range<usize>,
    run: &Range<usize>,
) -> Vec<(Range<usize>, bool)> {
    let mut can_start = vec![false; at.start - run.start + 3];
    can_start[..3].fill(at.start - run.start < REACH);
    if bytes[0] == 0 && (run.start..at.start).contains(&REGISTRY_PREFIX_BYTES) {
        can_start[REGISTRY_PREFIX_BYTES - run.start + 1..][..2].fill(true);
    }
    let mut strings = Vec::new();
    for start in run.start..=at.start {
        if !can_start[start - run.start] {
            continue;
        }
        for (length, is_likely) in lengths(&bytes[..start]) {
            let end = start + length;
            if end < at.start && length > 0 {
                can_start[end - run.start + 1..][..2].fill(true);
            } else if (at.end..=run.end).contains(&end) {
                strings.push((start..end, is_likely));
            }
        }
    }
    strings
}

/// Each length that the end of `before` can be read as, and whether the bytes before it agree.
fn lengths(before: &[u8]) -> impl Iterator<Item = (usize, bool)> {
    let back = |count| Some(usize::from(before[before.len().checked_sub(count)?]));
    let (last, second, third) = (back(1), back(2), back(3));
    let is_tag = |byte: usize| byte & 7 == 2 && byte > 7;
    // A Protobuf tag of one or two bytes, the high byte of a length, or MessagePack's `str 8`.
    let is_announced = second.is_none_or(|byte| is_tag(byte) || matches!(byte, 0 | 0xd9))
        || third.is_some_and(|byte| byte >= 0x80 && is_tag(byte));
    let short = last.filter(|&byte| byte < 0x80);
    let long =
        (short.zip(second.filter(|&byte| byte >= 0x80))).map(|(high, low)| high << 7 | low & 0x7f);
    let avro = |zigzag: usize| zigzag.is_multiple_of(2).then_some(zigzag / 2);
    let message_pack = last.filter(|byte| byte >> 5 == 0b101).map(|byte| byte & 31);
    let big_endian = second.zip(last).map(|(high, low)| high << 8 | low);
    let likely = [
        short.and_then(avro),
        long,
        long.and_then(avro),
        message_pack,
        big_endian,
    ];
    let likely = likely.into_iter().flatten().map(|length| (length, true));
    likely.chain(last.map(|length| (length, is_announced)))
}
