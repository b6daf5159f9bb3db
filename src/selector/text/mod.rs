//! Looking for texts.
//!
//! `finder` lists every occurrence, whatever is around it. `word` then says whether one stands
//! whole, and `binary` gives a second opinion where a neighbour may be a length or a tag. A JSON
//! string or a URL with escapes is searched by itself once they are undone, and so on downwards.

mod binary;
mod finder;
mod rolling;
mod sieve;
mod word;

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use memchr::memmem;

use self::binary::Standing;
pub use self::finder::Finder;
pub use self::rolling::Rolling;
use super::avro::Leaf;
use super::escape::{
    escaped_strings, has_markup, has_percent_escape, percent_decode, unescape, unmark, url_words,
};
use super::part::{Part, before_window, is_control};
use super::table::{Row, Term};
use super::verdict::Findings;

/// JSON in a string of JSON in a string, and so on. Backslashes that double at each level cannot
/// reach this in any record.
const LEVELS_MAX: usize = 32;

/// An escaped stretch can be reached in several ways, so levels alone do not bound the work.
const READINGS_MAX: usize = 8 * LEVELS_MAX;

/// Only `aaaa…` has more occurrences than this for each byte, or in all.
const OCCURRENCES_PER_BYTE_MAX: usize = 4;
const OCCURRENCES_MAX: usize = 100_000;

/// A second opinion costs a few microseconds, so one string gets only so many.
const SECOND_OPINIONS_MAX: usize = 1000;

/// How far to each side a near match's word is shown.
const NEAR_REACH: usize = 32;

/// What is known of the bytes that are searched.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// A decoded string.
    String,
    /// The same with `+` read as a space. That is a guess, so only a text with a space counts.
    Form,
    /// A part that reads as text. A short Avro or Protobuf message can, too.
    Printable,
    /// Not UTF-8, but free of control characters.
    MaybeLatin1,
    Binary,
}

pub struct Search<'a> {
    finder: &'a Finder,
    lower_case: Vec<u8>,
    bytes_left: usize,
}

impl<'a> Search<'a> {
    pub fn new(finder: &'a Finder) -> Self {
        Self {
            finder,
            lower_case: Vec::new(),
            bytes_left: 0,
        }
    }

    /// Lists where each occurrence ends, in order. It gives `None` if a text may also be escaped,
    /// or there are so many that the list is of no use.
    pub fn ends_in(&mut self, bytes: &[u8]) -> Option<VecDeque<usize>> {
        if self.finder.may_be_escaped_in(bytes) || self.may_be_in_url(bytes) || has_markup(bytes) {
            return None;
        }
        let mut ends = VecDeque::new();
        let flow = self.finder.scan(bytes, &mut self.lower_case, &mut |at| {
            ends.push_back(at.end);
            match ends.len() < OCCURRENCES_MAX {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        });
        flow.is_continue().then_some(ends)
    }

    fn may_be_in_url(&self, bytes: &[u8]) -> bool {
        has_percent_escape(bytes) || self.finder.may_be_in_form(bytes)
    }

    pub fn part(&mut self, part: Part, findings: &mut Findings) {
        let (bytes, content) = match part {
            Part::Avro(schema, datum) => {
                return schema.walk(datum, None, &mut |leaf, _| match leaf {
                    Leaf::String(string) => self.begin(string, Content::String, findings),
                    Leaf::Bytes(bytes) => self.part(Part::unframed(bytes), findings),
                    Leaf::Symbol(symbol) => self.spelled(symbol, findings),
                    Leaf::Uuid(uuid) => self.spelled(uuid, findings),
                    Leaf::Long(number) => self.spelled(number, findings),
                    _ => {}
                });
            }
            // The tag of Protobuf's first field.
            Part::Text(text @ [b'\n', ..]) => (text, Content::Binary),
            Part::Text(json @ [b'{' | b'[' | b'"', ..]) => (json, Content::String),
            Part::Text(text) => (text, Content::Printable),
            Part::Binary(bytes) if bytes.iter().any(|&it| is_control(it)) => {
                (bytes, Content::Binary)
            }
            Part::Binary(bytes) => (bytes, Content::MaybeLatin1),
        };
        self.begin(bytes, content, findings);
    }

    fn spelled(&mut self, value: impl ToString, findings: &mut Findings) {
        self.begin(value.to_string().as_bytes(), Content::String, findings);
    }

    fn begin(&mut self, bytes: &[u8], content: Content, findings: &mut Findings) {
        self.bytes_left = bytes.len().saturating_mul(READINGS_MAX);
        self.search(bytes, content, 0, findings);
    }

    fn search_urls(
        &mut self,
        bytes: &[u8],
        decoded: Content,
        level: usize,
        findings: &mut Findings,
    ) {
        for word in url_words(bytes) {
            if has_percent_escape(word) {
                self.search(&percent_decode(word, b'+'), decoded, level + 1, findings);
            }
            // Whatever escapes an `@` escapes a real `+` too.
            if word.contains(&b'+') && memmem::find(word, b"%40").is_some() {
                self.search(&percent_decode(word, b' '), decoded, level + 1, findings);
            } else if self.finder.may_be_in_form(word) {
                self.search(
                    &percent_decode(word, b' '),
                    Content::Form,
                    level + 1,
                    findings,
                );
            }
        }
    }

    fn search(&mut self, bytes: &[u8], content: Content, level: usize, findings: &mut Findings) {
        if level > LEVELS_MAX || self.bytes_left < bytes.len() {
            return findings.give_up();
        }
        self.bytes_left -= bytes.len();
        // What is decoded from a guess is still a guess.
        let decoded = match content {
            Content::Form => Content::Form,
            _ => Content::String,
        };
        if self.may_be_in_url(bytes) {
            self.search_urls(bytes, decoded, level, findings);
        }
        if has_markup(bytes) {
            for run in bytes
                .split(|&byte| is_control(byte))
                .filter(|it| has_markup(it))
            {
                self.search(&unmark(run), decoded, level + 1, findings);
            }
        }
        let mut occurrences = self.occurrences(bytes, findings);
        occurrences.retain(|(at, _)| content != Content::Form || bytes[at.clone()].contains(&b' '));
        if occurrences.is_empty() && !self.finder.may_be_escaped_in(bytes) {
            return;
        }
        let mut unescaped = Vec::new();
        for range in escaped_strings(bytes) {
            if let Some(string) = unescape(&bytes[range.clone()]) {
                self.search(&string, decoded, level + 1, findings);
                unescaped.push(range);
            }
        }
        let windowed = before_window(bytes).filter(|_| content == Content::Binary);
        let mut opinions = SECOND_OPINIONS_MAX;
        for (at, row) in occurrences {
            let around = unescaped.get(unescaped.partition_point(|it| it.end < at.end));
            let was_judged = around.is_some_and(|string| string.start <= at.start)
                && !bytes[at.clone()].contains(&b'\\');
            let standing = match (was_judged, windowed) {
                // To JSON `"CORP\tom"` has a tab in it, but it may not have been JSON.
                (true, _) if bytes[..at.start].ends_with(b"\\") => Standing::Near,
                (true, _) => continue,
                (_, Some(key)) if at.end <= key.len() => {
                    standing(key, &at, Content::Printable, &mut opinions)
                }
                _ => standing(bytes, &at, content, &mut opinions),
            };
            if standing == Standing::Whole || findings.partial {
                findings.add_match(row);
                continue;
            }
            findings.verdict.unjudged |= standing == Standing::Doubtful;
            if findings.wants_near() {
                findings.add_near(&bytes[word::around(bytes, &at, NEAR_REACH)]);
            }
        }
    }

    /// In an order that does not depend on the kind of finder, even where the list is cut short.
    fn occurrences(&mut self, bytes: &[u8], findings: &mut Findings) -> Vec<(Range<usize>, Row)> {
        let limit = OCCURRENCES_MAX.min(OCCURRENCES_PER_BYTE_MAX * bytes.len());
        let mut found = Vec::<(Range<usize>, Row)>::new();
        let flow = self.finder.scan(bytes, &mut self.lower_case, &mut |at| {
            if let Some(row) = findings.find(Term::Text(&bytes[at.clone()])) {
                if found.len() >= limit && found.last().is_some_and(|last| last.0.end < at.end) {
                    return ControlFlow::Break(());
                }
                found.push((at, row));
            }
            ControlFlow::Continue(())
        });
        if flow.is_break() {
            findings.give_up();
        }
        found.sort_unstable_by_key(|(at, _)| (at.end, at.start));
        found
    }
}

fn standing(bytes: &[u8], at: &Range<usize>, content: Content, opinions: &mut usize) -> Standing {
    if word::is_whole(bytes, at) {
        let is_letter = |byte: Option<&u8>| matches!(byte, Some(0xc0..=0xfd));
        let is_doubtful = match content {
            // `r&d@x.org` is an address, and `a=1&d@x.org` is a query.
            _ if matches!(bytes[..at.start], [.., letter, b'&'] if letter.is_ascii_alphanumeric()) => {
                bytes[at.clone()].contains(&b'@') && !binary::follows_its_length(bytes, at)
            }
            Content::MaybeLatin1
                if is_letter(bytes[..at.start].last()) || is_letter(bytes.get(at.end)) =>
            {
                !binary::follows_its_length(bytes, at)
            }
            Content::MaybeLatin1 | Content::Binary => binary::may_be_chance(bytes, at),
            _ => false,
        };
        return match is_doubtful {
            true => Standing::Doubtful,
            false => Standing::Whole,
        };
    }
    // Python's logs have `\n` for a line's end, and Windows has `CORP\tom`.
    if let [before @ .., b'\\', b'n' | b'r' | b't'] = &bytes[..at.start]
        && !before.ends_with(b"\\")
        && word::is_whole(&bytes[at.start..], &(0..at.len()))
    {
        return Standing::Doubtful;
    }
    let may_be_field = match content {
        Content::String | Content::Form => false,
        Content::Printable => {
            word::is_joined_before(bytes, at) && binary::follows_its_length(bytes, at)
        }
        Content::MaybeLatin1 | Content::Binary => true,
    };
    if !may_be_field {
        return Standing::Near;
    }
    let Some(fewer) = opinions.checked_sub(1) else {
        return Standing::Doubtful;
    };
    *opinions = fewer;
    match (content, binary::standing(bytes, at)) {
        (Content::Printable, Standing::Whole) => Standing::Doubtful,
        (Content::Printable, _) => Standing::Near,
        (_, standing) => standing,
    }
}
