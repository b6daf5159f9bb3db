//! Finding the keys that contain some text.

use std::collections::BTreeSet;

use super::corpus::Corpus;
use crate::log::{Log, StorageError};

/// A key that contains some text. The likelier it is to be what was meant, the earlier it sorts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SimilarKey {
    /// The text is only ever part of a longer word or number, as 42 is of 420.
    pub is_within_word: bool,
    len: usize,
    pub key: Vec<u8>,
}

/// Up to `count` keys that have a stored value and contain `text`, in any ASCII letter case.
pub fn keys_containing(
    log: &Log,
    text: &[u8],
    count: usize,
) -> Result<BTreeSet<SimilarKey>, StorageError> {
    let text = text.to_ascii_lowercase();
    let finder = memchr::memmem::Finder::new(&text);
    Corpus::read(log, |corpus| {
        let (mut found, mut lower) = (BTreeSet::new(), Vec::new());
        let mut judge = |key: &[u8]| {
            lower.clear();
            lower.extend(key.iter().map(u8::to_ascii_lowercase));
            let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
            let is_within_word =
                |at: usize| is_word(lower[..at].last()) || is_word(lower.get(at + text.len()));
            if let Some(is_within_word) = finder.find_iter(&lower).map(is_within_word).min() {
                let (len, key) = (key.len(), key.to_vec());
                found.insert(SimilarKey {
                    is_within_word,
                    len,
                    key,
                });
                if found.len() > count {
                    found.pop_last();
                }
            }
        };

        for (meta, segment) in corpus.snapshot.segments() {
            segment
                .scan_to(meta.extent)?
                .for_each_record(|header, record| {
                    let key = record
                        .value
                        .and(record.key)
                        .filter(|_| !header.is_control());
                    key.into_iter().for_each(&mut judge);
                })?;
        }
        Ok(found)
    })
}
