//! Decides, record by record, what a pass keeps.

use std::collections::BTreeSet;

use super::filter::FilterBuilder;
use super::keymap::{KeyHash, KeyHasher, KeyMap};
use crate::batch::{self, Batch, BatchError, Header, Record, Tombstones};
use crate::log::{AbortedSet, Arrivals, Summary};

/// How many records are hashed and prefetched at a time.
pub const LOOKAHEAD: usize = 64;

/// What a pass knows when it judges a record.
pub struct Rules {
    pub hasher: KeyHasher,
    pub map: KeyMap,
    /// The map covers the dirty records below this offset. Later ones are kept, and supersede nothing.
    pub map_end: i64,
    /// Tombstones and spent markers below this offset go. Earlier passes removed what they delete.
    pub purge_end: i64,
    pub aborted: AbortedSet,
}

/// Sifts the batches of a log in offset order.
pub struct Sieve<'a> {
    rules: &'a Rules,
    /// Producers with kept records whose marker is yet to come. That marker stays as long as they do.
    open_producers: BTreeSet<i64>,
    scratch: Vec<u8>,
    kept_records: Vec<u8>,
    rebuilt: Vec<u8>,
    sifted: Sifted,
}

/// What is left of one batch.
#[derive(Default)]
pub struct Sifted {
    pub kept: u32,
    pub removed: u32,
    pub purged: u32,
    pub last_purged_offset: Option<i64>,
    keys: Vec<KeyHash>,
    record_bytes: usize,
    max_timestamp: i64,
    tombstones: Tombstones,
    is_spent_marker: bool,
}

/// The summary and the key filter of a segment, made from the batches that it keeps.
pub struct Tally {
    pub summary: Summary,
    pub filter: FilterBuilder,
}

impl Tally {
    pub fn new(base_offset: i64, arrivals: Arrivals) -> Self {
        Self {
            summary: Summary::empty(base_offset, arrivals),
            filter: FilterBuilder::default(),
        }
    }

    pub fn push(&mut self, header: &Header, sifted: &Sifted) {
        self.summary.push(header, sifted.tombstones);
        if sifted.is_spent_marker {
            self.summary
                .first_spent_marker
                .get_or_insert(header.base_offset);
        }
        self.filter
            .push(&sifted.keys, sifted.record_bytes, self.summary.extent);
    }
}

impl<'a> Sieve<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self {
            rules,
            open_producers: BTreeSet::new(),
            scratch: Vec::new(),
            kept_records: Vec::new(),
            rebuilt: Vec::new(),
            sifted: Sifted::default(),
        }
    }

    pub fn open_producers(&self) -> Vec<i64> {
        self.open_producers.iter().copied().collect()
    }

    /// Goes on from the end of a segment that had these producers open.
    pub fn resume(&mut self, open_producers: &[i64]) {
        self.open_producers = open_producers.iter().copied().collect();
    }

    /// Judges a batch without building its replacement.
    pub fn judge(&mut self, batch: &Batch<'_>) -> Result<&Sifted, BatchError> {
        let header = batch.header();
        let mut keys = std::mem::take(&mut self.sifted.keys);
        keys.clear();
        self.sifted = Sifted {
            keys,
            max_timestamp: -1,
            ..Sifted::default()
        };
        if header.is_control() {
            self.judge_marker(header);
        } else if header.last_offset() < self.rules.map_end && self.rules.aborted.contains(header) {
            self.sifted.removed = header.record_count.unsigned_abs();
        } else {
            self.judge_records(batch)?;
            if header.is_transactional() && self.sifted.kept > 0 {
                self.open_producers.insert(header.producer_id);
            }
        }
        Ok(&self.sifted)
    }

    /// Judges a batch and gives what replaces it: itself, a batch of its survivors, or nothing.
    pub fn sift<'b>(
        &'b mut self,
        batch: Batch<'b>,
    ) -> Result<(Option<Batch<'b>>, &'b Sifted), BatchError> {
        self.judge(&batch)?;
        let sifted = &self.sifted;
        let survivor = match (sifted.kept, sifted.removed) {
            (0, _) => None,
            (_, 0) => Some(batch),
            (kept, _) => {
                self.rebuilt.clear();
                batch::rebuild(
                    &batch,
                    &self.kept_records,
                    kept as i32,
                    sifted.max_timestamp,
                    &mut self.rebuilt,
                )?;
                Some(Batch::parse(&self.rebuilt)?)
            }
        };
        Ok((survivor, sifted))
    }

    fn judge_marker(&mut self, header: &Header) {
        let has_records = self.open_producers.remove(&header.producer_id);
        if !has_records && header.base_offset < self.rules.purge_end {
            self.sifted.removed = 1;
        } else {
            self.sifted.kept = 1;
            self.sifted.is_spent_marker = !has_records;
        }
    }

    fn judge_records(&mut self, batch: &Batch<'_>) -> Result<(), BatchError> {
        let (rules, sifted, kept_records) = (self.rules, &mut self.sifted, &mut self.kept_records);
        kept_records.clear();
        let base_offset = batch.header().base_offset;
        rules.for_each_hashed(batch, &mut self.scratch, |record, hash| {
            let superseded = hash.is_none_or(|hash| rules.map.supersedes(hash, record.offset));
            if superseded && record.offset < rules.map_end {
                sifted.removed += 1;
            } else if record.value.is_none() && record.offset < rules.purge_end {
                sifted.removed += 1;
                sifted.purged += 1;
                sifted.last_purged_offset = Some(record.offset);
            } else {
                sifted.keep(record, hash, (record.offset - base_offset) as i32);
                kept_records.extend_from_slice(record.raw);
            }
        })
    }
}

impl Rules {
    fn for_each_hashed(
        &self,
        batch: &Batch<'_>,
        scratch: &mut Vec<u8>,
        mut visit: impl FnMut(&Record<'_>, Option<KeyHash>),
    ) -> Result<(), BatchError> {
        let mut records = batch.records(scratch)?;
        let mut ahead = Vec::with_capacity(LOOKAHEAD);
        while hash_ahead(&mut records, &self.hasher, &self.map, &mut ahead)? {
            ahead.iter().for_each(|(record, hash)| visit(record, *hash));
        }
        Ok(())
    }
}

/// Refills `ahead` with the next records and their keys' hashes. Says whether there were any.
pub fn hash_ahead<'r>(
    records: &mut impl Iterator<Item = Result<Record<'r>, BatchError>>,
    hasher: &KeyHasher,
    map: &KeyMap,
    ahead: &mut Vec<(Record<'r>, Option<KeyHash>)>,
) -> Result<bool, BatchError> {
    ahead.clear();
    for record in records.take(LOOKAHEAD) {
        let record = record?;
        ahead.push((record, record.key.map(|key| hasher.hash(key))));
    }
    map.prefetch(ahead.iter().filter_map(|(_, hash)| *hash));
    Ok(!ahead.is_empty())
}

impl Sifted {
    fn keep(&mut self, record: &Record<'_>, hash: Option<KeyHash>, offset_delta: i32) {
        self.kept += 1;
        self.keys.extend(hash);
        self.record_bytes += record.raw.len();
        self.max_timestamp = self.max_timestamp.max(record.timestamp);
        if record.value.is_none() && hash.is_some() {
            if self.tombstones.count == 0 {
                self.tombstones.first_delta = offset_delta;
            }
            self.tombstones.count += 1;
            self.tombstones.last_delta = offset_delta;
        }
    }
}
