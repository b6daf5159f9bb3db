//! Listing a log's live records, each key's last committed value, in bounded memory.
//!
//! It goes window by window. It maps as many keys as its memory holds, strikes out those that
//! come again later in the log, and then reads the window again for the records that are left.
//! The part of the log that is compacted needs no map of its own if all the rest fits in one.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::corpus::FilterCache;
use super::reading::{End, IsLate, read_committed};
use crate::batch::Record;
use crate::cleaner::{KeyHasher, KeyMap};
use crate::log::{Log, StorageError};

/// The map counts offsets in 32 bits.
const WINDOW_OFFSETS_MAX: i64 = i32::MAX as i64;

/// How far a listing has come. It is all that is needed to go on.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Place {
    next: i64,
    end: End,
}

impl Place {
    fn from(log: &Log, next: i64) -> Self {
        let offsets = log.offsets();
        Self {
            next: next.max(offsets.start),
            end: End::at(log, offsets.high_watermark),
        }
    }
}

/// A listing of one log. It holds hashes and offsets: no file, and nothing that an erasure removes.
pub struct Listing {
    /// `None` before the first step.
    pub place: Option<Place>,
    map_bytes: usize,
    window: Option<Window>,
}

struct Window {
    map: KeyMap,
    /// Where the map begins.
    first: i64,
    /// Where the window ends, if the map has filled.
    full_at: Option<i64>,
    /// The map knows of the records before this.
    read_to: i64,
}

impl Listing {
    pub fn new(place: Option<Place>, map_bytes: usize) -> Self {
        Self {
            place,
            map_bytes,
            window: None,
        }
    }

    /// Offers live records, and those without a key, to `take` until it refuses one or the time
    /// is up. It says whether the log is done. A place that is not in the log gives `Cancelled`.
    pub fn advance(
        &mut self,
        log: &Log,
        filters: &FilterCache,
        is_late: IsLate<'_>,
        mut take: impl FnMut(&Record<'_>) -> bool,
    ) -> Result<bool, StorageError> {
        let hasher = &filters.hasher;
        let place = self.place.get_or_insert_with(|| Place::from(log, 0));
        let last = place.end.offset;
        if !(0..=last).contains(&place.next) || last > log.offsets().high_watermark {
            return Err(StorageError::Cancelled);
        }
        loop {
            let last = place.end.offset;
            if place.next >= last {
                if place.end.holds(log) {
                    return Ok(true);
                }
                *place = Place::from(log, last);
                continue;
            }
            if self.window.is_none() {
                place.next = place.next.max(log.offsets().start).min(last);
            }
            let dirty = place.next.max(clean_offset(log));
            let new = |first| Window::new(log, first..last, self.map_bytes);
            let window = self.window.get_or_insert_with(|| new(dirty));
            if window.full_at.is_none() && window.fill(log, hasher, last, is_late)? {
                if window.first > place.next {
                    // The compacted part's keys must be in the map too, to be struck out.
                    self.window = None;
                    self.window = Some(new(place.next));
                    continue;
                }
                window.full_at = Some(window.read_to);
            }
            window.strike(log, hasher, last, is_late)?;
            if window.read_to < last {
                return Ok(false);
            }
            let end = window.full_at.unwrap_or(last);
            place.next = read_committed(log, place.next..end, is_late, |record| {
                let is_superseded = |key| window.map.supersedes(hasher.hash(key), record.offset);
                record.is_tombstone() || record.key.is_some_and(is_superseded) || take(record)
            })?;
            if place.next < end {
                return Ok(false);
            }
            self.window = None;
            if place.next < last && is_late() {
                return Ok(false);
            }
        }
    }
}

fn clean_offset(log: &Log) -> i64 {
    log.inspect(|state| state.version.cleaned.clean_offset)
}

impl Window {
    fn new(log: &Log, offsets: Range<i64>, map_bytes: usize) -> Self {
        let records = log.inspect(|state| {
            let segments = state.version.segments.iter();
            let later = segments.filter(|it| it.next_offset() > offsets.start);
            later.map(|it| it.records).sum::<u64>()
        });
        Self {
            map: KeyMap::new(records.min(offsets.end.abs_diff(offsets.start)), map_bytes),
            first: offsets.start,
            full_at: None,
            read_to: offsets.start,
        }
    }

    /// Maps more keys, and says whether the map has filled.
    fn fill(
        &mut self,
        log: &Log,
        hasher: &KeyHasher,
        end: i64,
        is_late: IsLate<'_>,
    ) -> Result<bool, StorageError> {
        let limit = end.min(self.first.saturating_add(WINDOW_OFFSETS_MAX));
        let mut has_room = true;
        self.read_to = read_committed(log, self.read_to..limit, is_late, |record| {
            has_room =
                (record.key).is_none_or(|key| self.map.insert(hasher.hash(key), record.offset));
            has_room
        })?;
        Ok(!has_room || (self.read_to == limit && limit < end))
    }

    /// Marks the keys that come again after a full window.
    fn strike(
        &mut self,
        log: &Log,
        hasher: &KeyHasher,
        end: i64,
        is_late: IsLate<'_>,
    ) -> Result<(), StorageError> {
        let Some(full_at) = self.full_at else {
            return Ok(());
        };
        let later = self.read_to.max(clean_offset(log))..end;
        self.read_to = read_committed(log, later, is_late, |record| {
            let hash = record.key.map(|key| hasher.hash(key));
            if let Some(known) = hash.filter(|&hash| self.map.supersedes(hash, -1)) {
                self.map.insert(known, full_at);
            }
            true
        })?;
        Ok(())
    }
}
