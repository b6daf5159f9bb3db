//! What a search reads: a log at one moment, and its key filters.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::batch::Header;
use crate::cleaner::{KeyFilter, KeyHash, KeyHasher, spans_to_read};
use crate::log::names::SegmentId;
use crate::log::{AbortedSet, Extent, Log, Offsets, SegmentMeta, Snapshot, StorageError};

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

/// The filters that searches of one log have loaded: 5 bytes a key.
pub struct FilterCache {
    pub(super) hasher: KeyHasher,
    filters: Mutex<HashMap<SegmentId, Arc<KeyFilter>>>,
}

impl FilterCache {
    pub fn new(hasher: KeyHasher) -> Self {
        Self {
            hasher,
            filters: Mutex::default(),
        }
    }

    /// The stretches of a segment that may hold one of the keys.
    pub(super) fn spans(
        &self,
        log: &Log,
        meta: &SegmentMeta,
        keys: &[KeyHash],
    ) -> Vec<Range<Extent>> {
        let cached = self.filters.lock().get(&meta.id).cloned();
        let filter = cached.or_else(|| {
            let filter = Arc::new(KeyFilter::load(log, meta, &self.hasher)?);
            self.filters.lock().insert(meta.id, filter.clone());
            Some(filter)
        });
        spans_to_read(meta, filter.as_deref(), keys)
    }

    /// Forgets the filters of segments that are gone.
    pub fn trim(&self, log: &Log) {
        log.inspect(|state| {
            (self.filters.lock()).retain(|&id, _| state.version.place_of(id).is_ok())
        });
    }
}

/// A log's segments, with what it takes to tell each record's standing.
pub(super) struct Corpus {
    pub snapshot: Snapshot,
    pub standings: Standings,
}

pub(super) struct Standings {
    offsets: Offsets,
    pub aborted: AbortedSet,
    /// The first offset of each producer's open transaction.
    open: BTreeMap<i64, i64>,
}

impl Corpus {
    /// It knows the standing of the offsets that `wanted` gives.
    pub fn of(log: &Log, wanted: impl FnOnce(&Snapshot) -> Range<i64>) -> Self {
        let offsets = log.offsets();
        let (snapshot, (aborted, open)) =
            log.snapshot(|_, state| (state.aborted.clone(), state.producers.open_transactions()));
        let standings = Standings {
            offsets,
            aborted: aborted.set(wanted(&snapshot)),
            open,
        };
        Self {
            snapshot,
            standings,
        }
    }

    /// Runs `read` on the log as it is, and again if a commit takes a file from under it.
    pub fn read<T>(
        log: &Log,
        read: impl Fn(&Self) -> Result<T, StorageError>,
    ) -> Result<T, StorageError> {
        loop {
            let corpus = Self::of(log, |_| 0..i64::MAX);
            let was_swapped = || corpus.snapshot.segments().any(|(_, it)| it.is_retired());
            match read(&corpus) {
                Err(error) if error.is_not_found() && was_swapped() => {}
                result => return result,
            }
        }
    }
}

impl Standings {
    pub fn of(&self, header: &Header, offset: i64) -> Standing {
        let producer_id = header.producer_id;
        let is_open = || {
            self.open
                .get(&producer_id)
                .is_some_and(|&first| first <= offset)
        };
        if offset < self.offsets.start {
            Standing::BeforeStart
        } else if self.aborted.contains(header) {
            Standing::Aborted
        } else if header.is_transactional() && is_open() {
            Standing::Open { producer_id }
        } else if offset >= self.offsets.high_watermark {
            Standing::Unsynced
        } else {
            Standing::Committed
        }
    }
}
