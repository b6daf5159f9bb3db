//! Finding the stored records of given keys.

use std::collections::VecDeque;

use super::corpus::{Corpus, FilterCache, Standing};
use super::walk::Searched;
use crate::batch::Record;
use crate::log::{Log, Scanner, StorageError};

/// A hot key has millions of versions. The newest are listed, and all are counted.
const LISTED_VERSIONS_MAX: usize = 1000;
/// All but the newest committed value are cut to this length.
const OLDER_VALUE_BYTES_MAX: usize = 1024;
/// A header can take two bytes on disk, and many times that in a list.
const HEADERS_MAX: usize = 10_000;
/// Where every version is listed, each keeps this many headers, and this much of a name or value.
const BRIEF_HEADERS_MAX: usize = 20;
const BRIEF_HEADER_BYTES_MAX: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Only the newest committed record that a consumer can read.
    Latest,
    /// Every stored record, skipping what the key filters rule out.
    Filtered,
}

/// One stored record of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyVersion {
    pub offset: i64,
    pub timestamp: i64,
    /// `None` for a tombstone. It may be cut short of `value_bytes`.
    pub value: Option<Vec<u8>>,
    pub value_bytes: usize,
    pub column_family: Option<Vec<u8>>,
    pub headers: Headers,
    pub standing: Standing,
}

/// A record's first headers, in order. Names can repeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Headers {
    pub listed: Vec<Header>,
    pub omitted: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub name: Vec<u8>,
    /// It may be cut short of `value_bytes`.
    pub value: Option<Vec<u8>>,
    pub value_bytes: usize,
}

impl Headers {
    fn of(record: &Record<'_>, search: Search) -> Self {
        let (most, bytes_max) = match search {
            Search::Latest => (HEADERS_MAX, usize::MAX),
            Search::Filtered => (BRIEF_HEADERS_MAX, BRIEF_HEADER_BYTES_MAX),
        };
        let fitting = record.headers().filter(|(name, _)| name.len() <= bytes_max);
        let listed = Vec::from_iter(fitting.take(most).map(|(name, value)| Header {
            name: name.to_vec(),
            value: value.map(|value| value[..value.len().min(bytes_max)].to_vec()),
            value_bytes: value.map_or(0, <[u8]>::len),
        }));
        let omitted = record.headers().count() - listed.len();
        Self { listed, omitted }
    }
}

#[derive(Clone, Debug, Default)]
pub struct KeySearch {
    /// The newest versions, oldest first.
    pub versions: Vec<KeyVersion>,
    /// How many values and tombstones were found, listed or not.
    pub values: u64,
    pub tombstones: u64,
    pub searched: Searched,
}

pub fn find_key(
    log: &Log,
    filters: &FilterCache,
    key: &[u8],
    search: Search,
) -> Result<KeySearch, StorageError> {
    Corpus::read(log, |corpus| {
        let (found, listed) = Default::default();
        let mut finder = Finder {
            corpus,
            key,
            search,
            found,
            listed,
        };
        let mut segments = Vec::from_iter(corpus.snapshot.segments());
        if search == Search::Latest {
            segments.reverse();
        }
        for (meta, segment) in segments {
            finder.found.searched.files += 1;
            for span in filters.spans(log, meta, &[filters.hasher.hash(key)]) {
                finder.scan(segment.scan(span)?)?;
            }
            if search == Search::Latest && !finder.listed.is_empty() {
                break;
            }
        }
        finder.found.versions = finder.listed.into();
        Ok(finder.found)
    })
}

struct Finder<'a> {
    corpus: &'a Corpus,
    key: &'a [u8],
    search: Search,
    found: KeySearch,
    listed: VecDeque<KeyVersion>,
}

impl Finder<'_> {
    fn scan(&mut self, mut scanner: Scanner) -> Result<(), StorageError> {
        let mut scratch = Vec::new();
        scanner.for_each(|batch| {
            let header = batch.header();
            self.found.searched.add(header);
            if header.is_control() {
                return Ok(());
            }
            for record in batch.records(&mut scratch)? {
                let record = record?;
                if record.key == Some(self.key) {
                    let standing = self.corpus.standings.of(header, record.offset);
                    self.list(&record, standing);
                }
            }
            Ok(())
        })
    }

    fn list(&mut self, record: &Record<'_>, standing: Standing) {
        let Record {
            offset,
            timestamp,
            value,
            ..
        } = *record;
        let is_committed = standing == Standing::Committed;
        if self.search == Search::Latest && !is_committed {
            return;
        }
        self.found.values += u64::from(value.is_some());
        self.found.tombstones += u64::from(value.is_none());
        if self.search == Search::Latest || self.listed.len() == LISTED_VERSIONS_MAX {
            self.listed.pop_front();
        }
        let mut newest_first = self.listed.iter_mut().rev().filter(|_| is_committed);
        let superseded = newest_first.find(|version| version.standing == Standing::Committed);
        if let Some(older) = superseded.and_then(|version| version.value.as_mut()) {
            older.truncate(OLDER_VALUE_BYTES_MAX);
            older.shrink_to_fit();
        }
        let value_bytes = value.map_or(0, <[u8]>::len);
        let kept_bytes = if is_committed {
            value_bytes
        } else {
            value_bytes.min(OLDER_VALUE_BYTES_MAX)
        };
        self.listed.push_back(KeyVersion {
            offset,
            timestamp,
            value: value.map(|value| value[..kept_bytes].to_vec()),
            value_bytes,
            column_family: record.column_family().map(<[u8]>::to_vec),
            headers: Headers::of(record, self.search),
            standing,
        });
    }
}
