//! Whether a record is a person's: the matching behind `find` and `forget`. It does no I/O.
//!
//! Deletion rests on it, so it has three answers besides "no": a match, a near match that is left
//! alone, and doubt. A [`Matcher`] is made of [`Selector`]s, or of the [`Fingerprint`]s that
//! receipts keep in their place. The two differ only in `table` and `text::finder`.
//!
//! `part` tells what a key, value or header is written in. `text` then looks for texts in it, and
//! `field` follows paths through it.

mod avro;
mod escape;
mod field;
mod fingerprint;
mod matcher;
mod part;
mod schemas;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod verdict;

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

pub use escape::as_in_link;
pub use fingerprint::Fingerprint;
pub use matcher::Matcher;
pub use schemas::Schemas;
pub use verdict::Verdict;

const TEXT_CHARACTERS_MIN: usize = 3;
const TEXT_BYTES_MAX: usize = 1024;
const VALUE_BYTES_MAX: usize = 4096;
const KEY_BYTES_MAX: usize = 16 << 20;

/// What to look for. It names a person, so it has no `Debug` that could reach a log.
#[derive(Clone)]
#[cfg_attr(test, derive(Debug))]
pub enum Selector {
    /// Standing whole in a key, a value or a header, in any ASCII letter case.
    Text(String),
    /// A path such as `key.id`, `value.after.email` or `header.user`, and the value there.
    Field { path: String, value: String },
    /// A key's exact bytes.
    Key(Vec<u8>),
}

/// Why a selector is refused. No message repeats any of it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error(
        "a text needs at least {TEXT_CHARACTERS_MIN} characters, with a letter or digit among \
         them, or it would match other people's records"
    )]
    ShortText,
    #[error("that text is a word of JSON itself, so it would match other people's records")]
    JsonWord,
    #[error("a field's path must look like key, key.id, value.after.email or header.NAME")]
    Path,
    #[error("a field's value must not be empty")]
    EmptyValue,
    #[error("a {what} can be at most {limit} bytes long")]
    TooLong { what: &'static str, limit: usize },
    #[error("there are too many texts for one search")]
    TooMany,
}

impl Selector {
    pub fn check(&self) -> Result<(), SelectorError> {
        let (what, length, limit) = match self {
            Self::Text(text) => {
                let text_like = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric();
                let trimmed = text.trim();
                if trimmed.chars().count() < TEXT_CHARACTERS_MIN || !trimmed.contains(text_like) {
                    return Err(SelectorError::ShortText);
                } else if ["null", "true", "false"].contains(&&*trimmed.to_ascii_lowercase()) {
                    return Err(SelectorError::JsonWord);
                }
                ("text", text.len(), TEXT_BYTES_MAX)
            }
            Self::Field { path, value } => {
                field::Path::parse(path).ok_or(SelectorError::Path)?;
                if value.trim().is_empty() {
                    return Err(SelectorError::EmptyValue);
                }
                ("field's value", value.len(), VALUE_BYTES_MAX)
            }
            Self::Key(key) => ("key", key.len(), KEY_BYTES_MAX),
        };
        match length <= limit {
            true => Ok(()),
            false => Err(SelectorError::TooLong { what, limit }),
        }
    }

    /// Itself, and other ways to write the same: accents joined or apart, either kind of space,
    /// SQL's doubled apostrophe, and a value without the quotes that it was copied with.
    pub fn spellings(self) -> Vec<Self> {
        let (Self::Text(given) | Self::Field { value: given, .. }) = &self else {
            return vec![self];
        };
        let spaced = given.replace(['\u{a0}', '\u{202f}'], " ");
        let other = match &self {
            Self::Field { .. } => spaced.trim_matches('"').to_owned(),
            _ => spaced.replace('\'', "''"),
        };
        let forms = [given.clone(), spaced.replace(' ', "\u{a0}"), spaced, other];
        let forms = forms.map(|it| [it.nfc().collect(), it.nfd().collect()]);
        let mut all = BTreeSet::<String>::from_iter(forms.into_iter().flatten());
        all.insert(given.clone());
        let respelled = all.into_iter().map(|value| match &self {
            Self::Field { path, .. } => Self::Field {
                path: path.clone(),
                value,
            },
            _ => Self::Text(value),
        });
        respelled.filter(|it| it.check().is_ok()).collect()
    }

    pub fn fingerprint(&self, secret: &[u8; 32]) -> Fingerprint {
        Fingerprint::new(self, secret)
    }
}
