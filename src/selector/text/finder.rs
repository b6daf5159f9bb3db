//! Finding every place where a text may be, in any letter case and overlapping ones too.

use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use memchr::{memchr, memmem};

use super::rolling::{Hashes, Rolling};
use super::sieve::{Sieve, mix};
use crate::selector::SelectorError;
use crate::selector::table::Secret;

/// So much is put in lower case at a time, and is still in the cache when it is searched.
const CHUNK_BYTES: usize = 16 * 1024;

pub type Found<'a> = dyn FnMut(Range<usize>) -> ControlFlow<()> + 'a;

pub struct Finder {
    method: Method,
    longest: usize,
    /// Whether a text may have a character that JSON writes as `\n`, `\"` or the like.
    has_short_escapes: bool,
    has_space: bool,
}

enum Method {
    One(Box<memmem::Finder<'static>>),
    Many(Many),
    Hashed(Hashes),
}

impl Finder {
    /// `texts` are in lower case. There is no finder for none.
    pub fn clear(mut texts: Vec<String>) -> Result<Option<Self>, SelectorError> {
        texts.sort_unstable();
        texts.dedup();
        let method = match &texts[..] {
            [] => return Ok(None),
            [text] => Method::One(Box::new(memmem::Finder::new(text).into_owned())),
            _ => Method::Many(Many::new(&texts)?),
        };
        let is_escaped = |c| matches!(c, '"' | '\\' | '/' | ..' ');
        Ok(Some(Self {
            method,
            longest: texts.iter().map(String::len).fold(0, usize::max),
            has_short_escapes: texts.iter().any(|text| text.contains(is_escaped)),
            has_space: texts.iter().any(|text| text.contains(' ')),
        }))
    }

    /// From each text's length and rolling hash.
    pub fn hashed(mut texts: Vec<(u32, u32)>, secret: &Secret) -> Option<Self> {
        texts.retain(|&(length, _)| length > 0);
        Some(Self {
            longest: texts.iter().map(|&(length, _)| length as usize).max()?,
            method: Method::Hashed(Hashes::new(texts, Rolling::new(secret))),
            has_short_escapes: true,
            has_space: true,
        })
    }

    /// Whether undoing JSON's escapes could bring a text to light.
    pub fn may_be_escaped_in(&self, bytes: &[u8]) -> bool {
        static SIGN: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(br"\u"));
        memchr(b'\\', bytes)
            .is_some_and(|first| self.has_short_escapes || SIGN.find(&bytes[first..]).is_some())
    }

    /// Whether reading `+` as a space could.
    pub fn may_be_in_form(&self, bytes: &[u8]) -> bool {
        self.has_space && memchr(b'+', bytes).is_some()
    }

    /// Reports each occurrence once, in the order of their ends. Hashes report a few others too.
    pub fn scan(&self, bytes: &[u8], lower: &mut Vec<u8>, found: &mut Found) -> ControlFlow<()> {
        for chunk in (0..bytes.len()).step_by(CHUNK_BYTES) {
            let start = chunk.saturating_sub(self.longest - 1);
            let end = bytes.len().min(chunk + CHUNK_BYTES);
            lower.clear();
            lower.extend(bytes[start..end].iter().map(u8::to_ascii_lowercase));
            let found = &mut |at: Range<usize>| match start + at.end > chunk {
                true => found(start + at.start..start + at.end),
                false => ControlFlow::Continue(()),
            };
            match &self.method {
                Method::One(text) => {
                    let mut from = 0;
                    while let Some(at) = text.find(&lower[from..]).map(|at| from + at) {
                        found(at..at + self.longest)?;
                        from = at + 1;
                    }
                }
                Method::Many(texts) => texts.scan(lower, self.longest, found)?,
                Method::Hashed(hashes) => hashes.scan(lower, found)?,
            }
        }
        ControlFlow::Continue(())
    }
}

/// An automaton for thousands of texts misses the cache at most bytes. So it reads only the
/// stretches that begin as some text does, and a sieve picks those.
struct Many {
    automaton: AhoCorasick,
    shortest: usize,
    /// The sieve is asked at every `step`th byte, so it knows each text from that many offsets.
    step: usize,
    /// Holds the [`ends`] of those windows, and the [`hash`] of each text's first `shortest` bytes.
    sieve: Sieve,
}

impl Many {
    fn new(texts: &[String]) -> Result<Self, SelectorError> {
        let shortest = texts.iter().map(String::len).fold(32, usize::min);
        let step = (shortest / 3).clamp(1, 4);
        let starts = texts.iter().map(|text| &text.as_bytes()[..shortest]);
        let windows = starts
            .clone()
            .flat_map(|it| it.windows(shortest + 1 - step));
        let numbers = windows.map(ends).chain(starts.map(hash));
        let automaton = AhoCorasick::builder().prefilter(false).build(texts);
        Ok(Self {
            automaton: automaton.map_err(|_| SelectorError::TooMany)?,
            shortest,
            step,
            sieve: Sieve::new(&Vec::from_iter(numbers)),
        })
    }

    fn scan(&self, bytes: &[u8], longest: usize, found: &mut Found) -> ControlFlow<()> {
        let mut read = |stretch: Range<usize>| {
            let mut all = self
                .automaton
                .find_overlapping_iter(&bytes[stretch.clone()]);
            all.try_for_each(|at| found(stretch.start + at.start()..stretch.start + at.end()))
        };
        let may_start = |&start: &usize| {
            (bytes.get(start..start + self.shortest))
                .is_some_and(|it| self.sieve.may_hold(hash(it)))
        };
        let (mut stretch, mut from) = (0..0, 0);
        while let Some(at) = self.next_window(bytes, from) {
            from = at + self.step;
            for start in (at.saturating_sub(self.step - 1)..at + 1).filter(may_start) {
                if start >= stretch.end {
                    read(stretch)?;
                    stretch = start..start;
                }
                stretch.end = bytes.len().min(start + longest);
            }
        }
        read(stretch)
    }

    /// Nearly all of the time goes here. Inlined, the loop loses its registers.
    #[inline(never)]
    fn next_window(&self, bytes: &[u8], from: usize) -> Option<usize> {
        let (mut rest, width) = (bytes.get(from..)?, self.shortest + 1 - self.step);
        while !self.sieve.may_hold(ends(rest.get(..width)?)) {
            rest = rest.get(self.step..)?;
        }
        Some(bytes.len() - rest.len())
    }
}

/// A number from the first and last few bytes, where texts most often differ.
#[inline]
fn ends(bytes: &[u8]) -> u64 {
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        mix(u64::from_le_bytes(*first)).rotate_left(32) ^ u64::from_le_bytes(*last)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
    } else {
        (bytes.iter()).fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let words = bytes.chunks(16).map(ends);
    words.fold(1, |hash, word| mix(hash ^ word).rotate_left(32))
}
