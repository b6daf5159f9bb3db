//! The values that a copy has and its source has dropped, until a later record explains each.

use std::collections::HashMap;

use crate::batch::{Batch, BatchError, Record};
use crate::cleaner::{KeyHash, KeyHasher};

pub struct Orphans {
    hasher: KeyHasher,
    /// By key.
    offsets: HashMap<KeyHash, i64>,
    /// What matters of each open transaction, by its producer.
    undecided: HashMap<i64, Vec<Write>>,
}

struct Write {
    key: KeyHash,
    offset: i64,
    is_dropped: bool,
}

impl Orphans {
    pub fn new() -> Self {
        Self {
            hasher: KeyHasher::new(uuid::Uuid::new_v4().as_bytes()),
            offsets: HashMap::new(),
            undecided: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty() && self.undecided.is_empty()
    }

    /// Takes a record that is committed.
    pub fn take(&mut self, record: &Record, is_dropped: bool) {
        if let Some(key) = record.key.map(|key| self.hasher.hash(key)) {
            match is_dropped && record.value.is_some() {
                true => self.offsets.insert(key, record.offset),
                false => self.offsets.remove(&key),
            };
        }
    }

    /// Takes a record whose transaction has not ended yet.
    pub fn take_undecided(&mut self, producer: i64, record: &Record, is_dropped: bool) {
        let Some(key) = record.key.map(|key| self.hasher.hash(key)) else {
            return;
        };
        if is_dropped && record.value.is_some() {
            self.offsets.entry(key).or_insert(record.offset);
        }
        if is_dropped || self.offsets.contains_key(&key) {
            self.undecided.entry(producer).or_default().push(Write {
                key,
                offset: record.offset,
                is_dropped,
            });
        }
    }

    /// Takes a batch that the source has beyond the copy's end.
    pub fn take_later(&mut self, batch: &Batch, scratch: &mut Vec<u8>) -> Result<(), BatchError> {
        let header = batch.header();
        if let Some(marker) = batch.marker()? {
            self.end_transaction(header.producer_id, marker.commit);
        } else if !header.is_control() {
            for record in batch.records(scratch)? {
                match header.is_transactional() {
                    true => self.take_undecided(header.producer_id, &record?, false),
                    false => self.take(&record?, false),
                }
            }
        }
        Ok(())
    }

    fn end_transaction(&mut self, producer: i64, is_commit: bool) {
        for write in self.undecided.remove(&producer).unwrap_or_default() {
            let is_explained = |&orphan: &i64| match is_commit {
                true => orphan < write.offset && !write.is_dropped,
                false => orphan == write.offset,
            };
            if self.offsets.get(&write.key).is_some_and(is_explained) {
                self.offsets.remove(&write.key);
            }
        }
    }

    /// The first of them. The source's retention explains all below `start`.
    pub fn first(&self, start: i64) -> Option<i64> {
        self.offsets
            .values()
            .copied()
            .filter(|&it| it >= start)
            .min()
    }

    /// The first record that the source has dropped from a transaction that seems open. No cleaner
    /// touches an open one, so it has ended.
    pub fn first_undecided(&self, start: i64) -> Option<i64> {
        let dropped = self.undecided.values().flatten().filter(|it| it.is_dropped);
        dropped.map(|it| it.offset).filter(|&it| it >= start).min()
    }
}
