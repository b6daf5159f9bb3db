//! Finding the stored records of one key or of keys like it, and sampling a log's tombstones.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::filter::{KeyFilter, spans_to_read};
use super::keymap::KeyHasher;
use crate::batch::{Codec, Header};
use crate::log::names::SegmentId;
use crate::log::{AbortedSet, Ledger, Log, Offsets, ProducerInfo, Scanner, StorageError, Stored};

/// A hot key has millions of versions. The newest are listed, and all are counted.
const LISTED_VERSIONS_MAX: usize = 1000;
/// All but the newest committed value are cut to this length.
const OLDER_VALUE_BYTES_MAX: usize = 1024;
/// A sample reads no more than this of one log.
const SAMPLE_BYTES_MAX: usize = 64 * 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Only the newest committed record that a consumer can read.
    Latest,
    /// Every stored record, skipping what the key filters rule out.
    Filtered,
    /// Every stored record, trusting no filter.
    Exhaustive,
}

/// One stored record of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyVersion {
    pub offset: i64,
    pub timestamp: i64,
    /// `None` for a tombstone. It may be cut short of `value_bytes`.
    pub value: Option<Vec<u8>>,
    pub value_bytes: usize,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Committed,
    Aborted,
    /// Its transaction has not ended.
    Open {
        producer_id: i64,
    },
    /// Written, and not yet synced or acknowledged.
    Unsynced,
    /// Below the start of the log: in a file, but in no fetch.
    BeforeStart,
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

#[derive(Clone, Copy, Debug, Default)]
pub struct Searched {
    pub files: u64,
    pub bytes: u64,
    pub records: u64,
    pub compressed_batches: u64,
}

/// The filters that searches of one log have loaded: about 2.5 bytes a key.
#[derive(Default)]
pub struct FilterCache(Mutex<HashMap<SegmentId, Arc<KeyFilter>>>);

impl FilterCache {
    fn get(&self, log: &Log, stored: &Stored, hasher: &KeyHasher) -> Option<Arc<KeyFilter>> {
        if let Some(filter) = self.0.lock().get(&stored.id()) {
            return Some(filter.clone());
        }
        let filter = Arc::new(KeyFilter::load(&*log.disk().fs, stored, hasher)?);
        self.0.lock().insert(stored.id(), filter.clone());
        Some(filter)
    }

    /// Forgets the filters of segments that are gone.
    pub fn trim(&self, ledger: &Ledger) {
        self.0
            .lock()
            .retain(|id, _| ledger.segments.binary_search_by_key(id, Stored::id).is_ok());
    }
}

/// A log at one moment, with what it takes to tell each record's standing.
struct Snapshot {
    ledger: Ledger,
    offsets: Offsets,
    aborted: AbortedSet,
    open: Vec<ProducerInfo>,
}

impl Snapshot {
    /// Runs `read` on the log as it is, and again if a swap takes a file from under it.
    fn read<T>(
        log: &Log,
        read: impl Fn(&Self) -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        loop {
            let offsets = log.offsets();
            let (ledger, mut open) =
                log.inspect(|ledger, producers| (ledger.clone(), producers.describe()));
            open.retain(|producer| producer.transaction_start.is_some());
            let aborted = AbortedSet::new(&ledger.aborted);
            let snapshot = Self {
                ledger,
                offsets,
                aborted,
                open,
            };
            let was_swapped = || {
                snapshot
                    .ledger
                    .segments
                    .iter()
                    .any(|stored| stored.segment.is_retired())
            };
            match read(&snapshot) {
                Err(error) if error.is_not_found() && was_swapped() => {}
                result => return result,
            }
        }
    }

    fn standing(&self, header: &Header, offset: i64) -> Standing {
        let is_open = |producer: &ProducerInfo| {
            producer.producer_id == header.producer_id && producer.transaction_start <= Some(offset)
        };
        if offset < self.offsets.start {
            Standing::BeforeStart
        } else if self.aborted.contains(header) {
            Standing::Aborted
        } else if header.is_transactional() && self.open.iter().any(is_open) {
            Standing::Open {
                producer_id: header.producer_id,
            }
        } else if offset >= self.offsets.high_watermark {
            Standing::Unsynced
        } else {
            Standing::Committed
        }
    }
}

pub fn find_key(
    log: &Log,
    hasher: &KeyHasher,
    filters: &FilterCache,
    key: &[u8],
    search: Search,
) -> Result<KeySearch, StorageError> {
    Snapshot::read(log, |snapshot| {
        let mut finder = Finder {
            snapshot,
            key,
            search,
            found: KeySearch::default(),
            listed: VecDeque::new(),
        };
        let mut segments: Vec<&Stored> = snapshot.ledger.segments.iter().collect();
        if search == Search::Latest {
            segments.reverse();
        }
        for stored in segments {
            let filter = (search != Search::Exhaustive)
                .then(|| filters.get(log, stored, hasher))
                .flatten();
            finder.found.searched.files += 1;
            for span in spans_to_read(stored, filter.as_deref(), &[hasher.hash(key)]) {
                finder.scan(stored.segment.scan(span)?)?;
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
    snapshot: &'a Snapshot,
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
            let searched = &mut self.found.searched;
            searched.bytes += header.size as u64;
            if header.is_control() {
                return Ok(());
            }
            searched.records += u64::from(header.record_count.unsigned_abs());
            searched.compressed_batches += u64::from(header.codec() != Codec::None);
            for record in batch.records(&mut scratch)? {
                let record = record?;
                if record.key == Some(self.key) {
                    let standing = self.snapshot.standing(header, record.offset);
                    self.list(record.offset, record.timestamp, record.value, standing);
                }
            }
            Ok(())
        })
    }

    fn list(&mut self, offset: i64, timestamp: i64, value: Option<&[u8]>, standing: Standing) {
        let is_committed = standing == Standing::Committed;
        if self.search == Search::Latest && !is_committed {
            return;
        }
        self.found.values += u64::from(value.is_some());
        self.found.tombstones += u64::from(value.is_none());
        if self.listed.len()
            == if self.search == Search::Latest {
                1
            } else {
                LISTED_VERSIONS_MAX
            }
        {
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
            standing,
        });
    }
}

/// For each key, whether its newest committed record is a value. One scan serves them all.
pub fn live_among(
    log: &Log,
    hasher: &KeyHasher,
    filters: &FilterCache,
    keys: &[Vec<u8>],
) -> Result<Vec<bool>, StorageError> {
    let hashes: Vec<_> = keys.iter().map(|key| hasher.hash(key)).collect();
    Snapshot::read(log, |snapshot| {
        let mut is_live: HashMap<&[u8], bool> =
            keys.iter().map(|key| (key.as_slice(), false)).collect();
        let mut scratch = Vec::new();
        for stored in &snapshot.ledger.segments {
            for span in spans_to_read(stored, filters.get(log, stored, hasher).as_deref(), &hashes)
            {
                stored.segment.scan(span)?.for_each(|batch| {
                    let header = batch.header();
                    for record in batch
                        .records(&mut scratch)?
                        .filter(|_| !header.is_control())
                    {
                        let record = record?;
                        if let Some(is_live) = record.key.and_then(|key| is_live.get_mut(key))
                            && snapshot.standing(header, record.offset) == Standing::Committed
                        {
                            *is_live = record.value.is_some();
                        }
                    }
                    Ok(())
                })?;
            }
        }
        Ok(keys.iter().map(|key| is_live[key.as_slice()]).collect())
    })
}

/// Up to `count` committed tombstones as key and offset, from the newest segments first.
pub fn sample_tombstones(log: &Log, count: usize) -> Result<Vec<(Vec<u8>, i64)>, StorageError> {
    Snapshot::read(log, |snapshot| {
        let (mut sample, mut scratch, mut read_bytes) = (Vec::new(), Vec::new(), 0);
        for stored in snapshot.ledger.segments.iter().rev() {
            let Some((first, last)) = stored.summary.tombstone_offsets else {
                continue;
            };
            let is_enough = stored
                .segment
                .scan_from(first, stored.summary.extent)?
                .find(|batch| {
                    let header = batch.header();
                    read_bytes += header.size;
                    for record in batch.records(&mut scratch)? {
                        let record = record?;
                        if let (Some(key), None) = (record.key, record.value)
                            && sample.len() < count
                            && snapshot.standing(header, record.offset) == Standing::Committed
                        {
                            sample.push((key.to_vec(), record.offset));
                        }
                    }
                    let is_enough = sample.len() >= count || read_bytes >= SAMPLE_BYTES_MAX;
                    Ok((is_enough || header.last_offset() >= last).then_some(is_enough))
                })?;
            if is_enough == Some(true) {
                break;
            }
        }
        Ok(sample)
    })
}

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
    Snapshot::read(log, |snapshot| {
        let (mut found, mut scratch, mut lower) = (BTreeSet::new(), Vec::new(), Vec::new());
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
        for stored in &snapshot.ledger.segments {
            stored
                .segment
                .scan_to(stored.summary.extent)?
                .for_each(|batch| {
                    let is_data = !batch.header().is_control();
                    for record in batch.records(&mut scratch)?.filter(|_| is_data) {
                        let record = record?;
                        record.value.and(record.key).map(&mut judge);
                    }
                    Ok(())
                })?;
        }
        Ok(found)
    })
}
