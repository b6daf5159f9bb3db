//! Whether a log knows some keys, for choosing where to write them.

use std::collections::HashMap;

use super::corpus::{Corpus, FilterCache, Standing};
use crate::log::{Log, StorageError};

/// What one log holds of a key.
#[derive(Clone, Debug, Default)]
pub struct Presence {
    /// Its last committed word is a value, or a later value may yet be committed.
    pub is_live: bool,
    /// That of its newest record.
    pub timestamp: i64,
    /// That of its newest value.
    pub column_family: Option<Vec<u8>>,
}

/// The keys that the log knows, by their place in `keys`, which are distinct. One scan serves all.
pub fn presence(
    log: &Log,
    filters: &FilterCache,
    keys: &[Vec<u8>],
) -> Result<HashMap<usize, Presence>, StorageError> {
    let hashes = Vec::from_iter(keys.iter().map(|key| filters.hasher.hash(key)));
    let places = HashMap::<_, _>::from_iter(keys.iter().map(Vec::as_slice).zip(0..));
    Corpus::read(log, |corpus| {
        let mut found = HashMap::<usize, Presence>::new();
        for (meta, segment) in corpus.snapshot.segments() {
            for span in filters.spans(log, meta, &hashes) {
                segment.scan(span)?.for_each_record(|header, record| {
                    let key = record.key.filter(|_| !header.is_control());
                    let Some(&place) = key.and_then(|key| places.get(key)) else {
                        return;
                    };
                    let standing = corpus.standings.of(header, record.offset);
                    if matches!(standing, Standing::Aborted | Standing::BeforeStart) {
                        return;
                    }
                    let known = found.entry(place).or_default();
                    known.timestamp = record.timestamp;
                    if record.value.is_some() {
                        known.is_live = true;
                        known.column_family = record.column_family().map(<[u8]>::to_vec);
                    } else if standing == Standing::Committed {
                        known.is_live = false;
                    }
                })?;
            }
        }
        Ok(found)
    })
}
