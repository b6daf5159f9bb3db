//! Reading a log's committed records in order, a bounded stretch at a time.

use std::cell::Cell;
use std::ops::Range;

use super::corpus::Standing;
use super::walk::Walk;
use crate::batch::Record;
use crate::log::{Log, StorageError};

/// Is asked between batches whether the time is up.
pub type IsLate<'a> = &'a dyn Fn() -> bool;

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
