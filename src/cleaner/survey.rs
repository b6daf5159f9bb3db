//! Finds out, as cheaply as it can, whether a segment holds anything that the pass drops.

use super::Pass;
use super::filter::{KeyFilter, spans_to_read};
use super::keymap::KeyHash;
use super::sieve::{Rules, Sieve, Tally};
use crate::log::{SMALL_SEGMENT_BYTES, StorageError, Stored};

/// With this many keys, four parts in ten match by chance, and probing costs as much as reading.
const PROBE_KEYS_MAX: usize = 32 * 1024;

pub struct Survey<'a> {
    pass: &'a Pass<'a>,
    rules: &'a Rules,
    /// Where the log was clean up to when the pass began.
    clean_offset: i64,
    /// The mapped keys, if they are few enough to ask the filters.
    probe_keys: Option<Vec<KeyHash>>,
}

impl<'a> Survey<'a> {
    pub fn new(pass: &'a Pass<'a>, rules: &'a Rules, clean_offset: i64) -> Self {
        Self {
            pass,
            rules,
            clean_offset,
            probe_keys: (rules.map.len() <= PROBE_KEYS_MAX).then(|| rules.map.hashes().collect()),
        }
    }

    /// The segment, with its summary brought up to date, if it can stay as it is.
    pub fn unchanged(
        &self,
        stored: &Stored,
        open_producers: &[i64],
    ) -> Result<Option<Stored>, StorageError> {
        if stored
            .summary
            .first_expirable()
            .is_some_and(|offset| offset < self.rules.purge_end)
        {
            return Ok(None);
        }
        let is_clean = stored.next_offset() <= self.clean_offset;
        if is_clean && self.rules.map.len() == 0 {
            return Ok(Some(stored.clone()));
        }
        let fs = &*self.pass.log.disk().fs;
        let filter = is_clean
            .then(|| KeyFilter::load(fs, stored, &self.rules.hasher))
            .flatten();
        if filter.is_none() && (!is_clean || stored.bytes() >= SMALL_SEGMENT_BYTES) {
            return self.read_whole(stored, open_producers);
        }
        Ok((!self.holds_superseded(stored, filter)?).then(|| stored.clone()))
    }

    /// Reads until the first record to drop. If there is none, the segment gets its filter.
    fn read_whole(
        &self,
        stored: &Stored,
        open_producers: &[i64],
    ) -> Result<Option<Stored>, StorageError> {
        let mut sieve = Sieve::new(self.rules);
        sieve.resume(open_producers);
        let mut tally = Tally::new(stored.id().base_offset, stored.summary.arrivals);
        let first_drop = stored
            .segment
            .scan_to(stored.summary.extent)?
            .find(|batch| {
                self.pass.pace.read(batch.header().size)?;
                let sifted = sieve.judge(&batch)?;
                tally.push(batch.header(), sifted);
                Ok((sifted.removed > 0).then_some(()))
            })?;
        if first_drop.is_some() {
            return Ok(None);
        }
        tally.summary.open_producers = sieve.open_producers();
        let surveyed = Stored {
            segment: stored.segment.clone(),
            summary: tally.summary,
        };
        tally
            .filter
            .save(&*self.pass.log.disk().fs, &surveyed, &self.rules.hasher);
        Ok(Some(surveyed))
    }

    /// In a clean segment with nothing to purge, only a newer record of its key can drop a record.
    fn holds_superseded(
        &self,
        stored: &Stored,
        filter: Option<KeyFilter>,
    ) -> Result<bool, StorageError> {
        let filter = filter.filter(|_| self.probe_keys.is_some());
        let keys = self.probe_keys.as_deref().unwrap_or_default();
        let mut sieve = Sieve::new(self.rules);
        for span in spans_to_read(stored, filter.as_ref(), keys) {
            let found = stored.segment.scan(span)?.find(|batch| {
                self.pass.pace.read(batch.header().size)?;
                let drops = !batch.header().is_control() && sieve.judge(&batch)?.removed > 0;
                Ok(drops.then_some(()))
            })?;
            if found.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
