//! Reading a log's committed records in order, a bounded stretch at a time.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use super::corpus::Standing;
use super::walk::Walk;
use crate::batch::Record;
use crate::log::{Log, StorageError};

/// Is asked between batches whether the time is up.
pub type IsLate<'a> = &'a dyn Fn() -> bool;

/// Where a reading of a log that goes on changing is to stop.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct End {
    pub offset: i64,
    /// Of the segments before `offset`.
    stamp: u64,
}

impl End {
    pub fn at(log: &Log, offset: i64) -> Self {
        let mut hasher = SipHasher13::new();
        log.inspect(|state| {
            let segments = state.version.segments.iter();
            for meta in segments.take_while(|it| it.base_offset() < offset) {
                meta.id.hash(&mut hasher);
            }
        });
        let stamp = hasher.finish();
        Self { offset, stamp }
    }

    /// If not, segments have been replaced, and the reading must go further: compaction may have
    /// removed a record that was yet to be read, for one that came after this end.
    pub fn holds(self, log: &Log) -> bool {
        self == Self::at(log, self.offset)
    }
}

/// Offers each committed record among `offsets` to `take`, until that refuses one or the time is
/// up. It gives the offset to go on from. No file is held once it has returned.
pub fn read_committed(
    log: &Log,
    offsets: Range<i64>,
    is_late: IsLate<'_>,
    mut take: impl FnMut(&Record<'_>) -> bool,
) -> Result<i64, StorageError> {
    let (mut walk, refused) = (Walk::starting_at(offsets.start), Cell::new(None));
    let has_begun = Cell::new(false);
    let pace = |_| match refused.get().is_some() || (has_begun.replace(true) && is_late()) {
        true => Err(StorageError::Cancelled),
        false => Ok(()),
    };
    let walked = walk.advance(log, offsets.end, &pace, |standings, header, records| {
        for record in records {
            let record = record?;
            if offsets.contains(&record.offset)
                && standings.of(header, record.offset) == Standing::Committed
                && !take(&record)
            {
                refused.set(Some(record.offset));
                break;
            }
        }
        Ok(())
    });
    let reached = match walked {
        Ok(()) => offsets.end,
        Err(StorageError::Cancelled) => walk.next_offset().min(offsets.end),
        Err(error) => return Err(error),
    };
    Ok(refused.get().unwrap_or(reached))
}
