//! When a segment with nothing to drop is copied all the same, to merge it with its neighbours.
//!
//! A segment joins only a file at least as large as itself, so each copy of a byte at least
//! doubles the file that it is in, and merging costs a few writes of each byte in all.

use crate::log::Stored;

/// A segment this small joins any neighbour: copying it costs less than a file of its own.
const TRIVIAL_BYTES: u64 = 64 * 1024;
/// Tombstones stay out of a file above this share of a full segment, which their purge would
/// have to write again.
const PURGE_CHEAP_SHARE: u64 = 64;
/// This many small segments in a row merge even in a pass that drops nothing from them.
pub const CROWD: usize = 8;

/// Whether `stored` should join a file that has `bytes` so far.
pub fn joins(stored: &Stored, bytes: u64, segment_bytes: u64) -> bool {
    let total = bytes + stored.bytes();
    stored.bytes() <= bytes.max(TRIVIAL_BYTES)
        && total <= segment_bytes
        && (stored.summary.first_expirable().is_none()
            || total <= TRIVIAL_BYTES.max(segment_bytes / PURGE_CHEAP_SHARE))
}

/// How many of the last of `earlier` should join a file of `bytes` that follows them.
pub fn joining_count(earlier: &[Stored], mut bytes: u64, segment_bytes: u64) -> usize {
    let joining = earlier.iter().rev().take_while(|stored| {
        let joins = joins(stored, bytes, segment_bytes);
        bytes += stored.bytes();
        joins
    });
    joining.count()
}
