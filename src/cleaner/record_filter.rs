//! Decides, record by record, what a pass keeps. It does no I/O.

use std::collections::BTreeSet;

use super::keymap::{KeyHash, KeyHasher, KeyMap, LOOKAHEAD};
use super::redaction::{Fate, Redaction};
use crate::batch::{self, Batch, BatchError, Record, Tombstones};
use crate::log::AbortedSet;

/// What a pass knows when it judges a record.
pub struct Criteria<'a> {
    pub hasher: KeyHasher,
    pub map: KeyMap,
    /// Where the log was clean up to when the pass began.
    pub clean_offset: i64,
    /// The map covers the dirty records below this offset. Later ones are kept, and supersede nothing.
    pub map_end: i64,
    /// Tombstones and spent markers below this offset go. Earlier passes removed what they delete.
    pub purge_end: i64,
    pub aborted: AbortedSet,
    pub redaction: Option<&'a Redaction>,
}

/// Takes the batches of a log in offset order.
pub struct RecordFilter<'a> {
    criteria: &'a Criteria<'a>,
    /// Producers with kept records whose marker is yet to come. That marker stays as long as they do.
    open_producers: BTreeSet<i64>,
    scratch: Vec<u8>,
    kept_records: Vec<u8>,
    rebuilt: Vec<u8>,
    verdict: Verdict,
}

/// What is left of one batch.
#[derive(Default)]
pub struct Verdict {
    pub kept: u32,
    pub removed: u32,
    pub purged: u32,
    pub last_purged_offset: Option<i64>,
    /// These four describe the kept records.
    pub keys: Vec<KeyHash>,
    pub record_bytes: usize,
    pub tombstones: Tombstones,
    max_timestamp: i64,
    has_stripped: bool,
}

impl<'a> RecordFilter<'a> {
    /// `open_producers` are those that may be open before its first batch.
    pub fn new(criteria: &'a Criteria<'a>, open_producers: &[i64]) -> Self {
        Self {
            criteria,
            open_producers: open_producers.iter().copied().collect(),
            scratch: Vec::new(),
            kept_records: Vec::new(),
            rebuilt: Vec::new(),
            verdict: Verdict::default(),
        }
    }

    /// Judges a batch without building its replacement.
    pub fn judge(&mut self, batch: &Batch<'_>) -> Result<&Verdict, BatchError> {
        let (header, criteria) = (batch.header(), self.criteria);
        let mut keys = std::mem::take(&mut self.verdict.keys);
        keys.clear();
        self.verdict = Verdict {
            keys,
            max_timestamp: -1,
            ..Verdict::default()
        };
        if header.is_control() {
            let has_records = self.open_producers.remove(&header.producer_id);
            let stays = has_records || header.base_offset >= criteria.purge_end;
            (self.verdict.kept, self.verdict.removed) = (stays.into(), (!stays).into());
        } else if header.last_offset() < criteria.map_end && criteria.aborted.contains(header) {
            self.verdict.removed = header.record_count.unsigned_abs();
        } else {
            self.judge_records(batch)?;
            if header.is_transactional() && self.verdict.kept > 0 {
                self.open_producers.insert(header.producer_id);
            }
        }
        Ok(&self.verdict)
    }

    /// Judges a batch and gives what replaces it: itself, a batch of its survivors, or nothing.
    pub fn filter<'b>(
        &'b mut self,
        batch: Batch<'b>,
    ) -> Result<(Option<Batch<'b>>, &'b Verdict), BatchError> {
        self.judge(&batch)?;
        let verdict = &self.verdict;
        let survivor = match (verdict.kept, verdict.removed) {
            (0, _) => None,
            (_, 0) if !verdict.has_stripped => Some(batch),
            (kept, _) => {
                let (records, rebuilt) = (&self.kept_records, &mut self.rebuilt);
                rebuilt.clear();
                batch::rebuild(&batch, records, kept as i32, verdict.max_timestamp, rebuilt)?;
                Some(Batch::parse(rebuilt)?)
            }
        };
        Ok((survivor, verdict))
    }

    fn judge_records(&mut self, batch: &Batch<'_>) -> Result<(), BatchError> {
        let (criteria, verdict) = (self.criteria, &mut self.verdict);
        let (map, base_offset) = (&criteria.map, batch.header().base_offset);
        self.kept_records.clear();
        let (mut records, mut ahead) = (batch.records(&mut self.scratch)?, Vec::new());
        while hash_ahead(&mut records, &criteria.hasher, map, &mut ahead)? {
            for (record, hash) in &ahead {
                let superseded = hash.is_none_or(|hash| map.supersedes(hash, record.offset));
                let fate = (criteria.redaction).map_or(Fate::Kept, |it| it.fate(record));
                if (superseded && record.offset < criteria.map_end) || fate == Fate::Removed {
                    verdict.removed += 1;
                } else if record.value.is_none() && record.offset < criteria.purge_end {
                    verdict.removed += 1;
                    verdict.purged += 1;
                    verdict.last_purged_offset = Some(record.offset);
                } else {
                    verdict.kept += 1;
                    verdict.keys.extend(*hash);
                    verdict.record_bytes += record.raw.len();
                    verdict.max_timestamp = verdict.max_timestamp.max(record.timestamp);
                    if record.is_tombstone() {
                        verdict.tombstones.add((record.offset - base_offset) as i32);
                    }
                    if fate == Fate::Stripped {
                        verdict.has_stripped = true;
                        record.put_stripped(&mut self.kept_records);
                    } else {
                        self.kept_records.extend_from_slice(record.raw);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Refills `ahead` with the next records and their keys' hashes. Says whether there were any.
fn hash_ahead<'r>(
    records: &mut impl Iterator<Item = Result<Record<'r>, BatchError>>,
    hasher: &KeyHasher,
    map: &KeyMap,
    ahead: &mut Vec<(Record<'r>, Option<KeyHash>)>,
) -> Result<bool, BatchError> {
    ahead.clear();
    ahead.reserve(LOOKAHEAD);
    for record in records.take(LOOKAHEAD) {
        let record = record?;
        ahead.push((record, record.key.map(|key| hasher.hash(key))));
    }
    map.prefetch(ahead.iter().filter_map(|(_, hash)| *hash));
    Ok(!ahead.is_empty())
}
