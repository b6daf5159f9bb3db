//! Taking the selectors out of the text that goes into a receipt.
//!
//! A mask where a selector occurs by chance would give it away, as `pl[selector]ing` does.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::selector::{Selector, as_in_link};

/// A selector this long is not part of another word, or of our own sentences, by chance.
const UNIQUE_BYTES: usize = 8;

pub(super) struct Mask(AhoCorasick);

impl Mask {
    pub fn new(selectors: &[Selector]) -> Self {
        let texts = selectors.iter().filter_map(|selector| match selector {
            Selector::Text(text) | Selector::Field { value: text, .. } => Some(&**text),
            Selector::Key(key) => str::from_utf8(key).ok(),
        });
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .dense_depth(0)
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .build(texts.filter(|text| !text.is_empty()));
        Self(finder.expect("a request is far smaller than the automaton's limit"))
    }

    /// For what a person or a client chose, such as a reason or a group's name.
    pub fn name(&self, text: &str) -> String {
        let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
        let mask = |text: &str| {
            self.replace(text, |before, after| {
                !is_word(before.last()) && !is_word(after.first())
            })
        };
        // A link to a ticket has `ann%40example.com`. It is unescaped only if that shows a selector.
        b"+ ".iter().fold(mask(text), |text, &plus| {
            let plain = as_in_link(&text, plus);
            let masked = mask(&plain);
            if masked == plain { text } else { masked }
        })
    }

    /// For our own words, which may quote a name.
    pub fn sentence(&self, text: &str) -> String {
        self.replace(text, |before, after| {
            before.ends_with(b"\"") || after.starts_with(b"\"")
        })
    }

    /// `is_meant` judges a short selector by the bytes before and after it.
    fn replace(&self, text: &str, is_meant: impl Fn(&[u8], &[u8]) -> bool) -> String {
        let (bytes, mut masked) = (text.as_bytes(), String::new());
        self.0
            .replace_all_with(text, &mut masked, |at, found, out| {
                let hides =
                    at.len() >= UNIQUE_BYTES || is_meant(&bytes[..at.start()], &bytes[at.end()..]);
                out.push_str(if hides { "[selector]" } else { found });
                true
            });
        masked
    }
}
