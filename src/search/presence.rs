//! Whether a log knows some keys, for choosing where to write them and finding stray tombstones.

use std::collections::{HashMap, HashSet};

use super::corpus::{Corpus, FilterCache, Standing};
use crate::log::{Log, StorageError};

/// What one log holds of a key.
#[derive(Clone, Debug, Default)]
pub struct Presence {
    /// Its last committed word is a value.
    pub is_live: bool,
    /// That, or a later value may yet be committed.
    pub may_be_live: bool,
    /// That of its newest record.
    pub timestamp: i64,
    /// That of its newest value.
    pub column_family: Option<Vec<u8>>,
}

/// Those of `keys` that the log knows. One scan serves all.
pub fn presence(
    log: &Log,
    filters: &FilterCache,
    keys: &[Vec<u8>],
) -> Result<HashMap<Vec<u8>, Presence>, StorageError> {
    let hashes = Vec::from_iter(keys.iter().map(|key| filters.hasher.hash(key)));
    let wanted = HashSet::<_>::from_iter(keys.iter().map(Vec::as_slice));
    Corpus::read(log, |corpus| {
        let mut found = HashMap::<&[u8], Presence>::new();
        for (meta, segment) in corpus.snapshot.segments() {
            for span in filters.spans(log, meta, &hashes) {
                segment.scan(span)?.for_each_record(|header, record| {
                    let key = record.key.filter(|_| !header.is_control());
                    let Some(&key) = key.and_then(|key| wanted.get(key)) else {
                        return;
                    };
                    let standing = corpus.standings.of(header, record.offset);
                    if matches!(standing, Standing::Aborted | Standing::BeforeStart) {
                        return;
                    }
                    let known = found.entry(key).or_default();
                    known.timestamp = record.timestamp;
                    if standing == Standing::Committed {
                        known.is_live = record.value.is_some();
                        known.may_be_live = known.is_live;
                    }
                    if record.value.is_some() {
                        known.may_be_live = true;
                        known.column_family = record.column_family().map(<[u8]>::to_vec);
                    }
                })?;
            }
        }
        Ok(found.into_iter().map(|it| (it.0.to_vec(), it.1)).collect())
    })
}
