//! What the manifest knows of a segment, so that most decisions need not read it.

use super::index::Extent;
use super::names::SegmentId;
use crate::batch::{Header, Marker, Tombstones};
use crate::format::manifest::v1;
use crate::format::mirror;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentMeta {
    pub id: SegmentId,
    pub extent: Extent,
    /// Records other than transaction markers.
    pub records: u64,
    /// The largest record timestamp, or -1.
    pub max_timestamp: i64,
    pub tombstones: u64,
    /// The offsets of the first and the last tombstone.
    pub tombstone_offsets: Option<(i64, i64)>,
    /// The first transaction marker whose records are all gone. The cleaner finds it.
    pub first_spent_marker: Option<i64>,
    /// Producers with records here or earlier whose marker comes later. The cleaner finds them.
    pub open_producers: Vec<i64>,
    pub arrivals: Arrivals,
}

/// When a segment's records reached the broker, on its monotonic clock. Where the time is not
/// known, deadlines count from the earliest that it can be, and lags and expiry from the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrivals {
    pub first_ms: i64,
    pub last_ms: i64,
    pub deletes: Option<Deletes>,
}

/// The tombstones and aborts of a segment: both promise that something will be erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deletes {
    pub first_ms: i64,
    pub last_offset: i64,
}

mirror!(struct SegmentMeta = v1::SegmentMeta {
    id, extent, records, max_timestamp, tombstones, tombstone_offsets, first_spent_marker,
    open_producers, arrivals,
});
mirror!(struct Arrivals = v1::Arrivals { first_ms, last_ms, deletes });
mirror!(struct Deletes = v1::Deletes { first_ms, last_offset });

impl Arrivals {
    pub fn at(now_ms: i64) -> Self {
        Self::between(now_ms, now_ms)
    }

    pub fn between(first_ms: i64, last_ms: i64) -> Self {
        Self {
            first_ms,
            last_ms,
            deletes: None,
        }
    }

    /// These arrivals and those of the records that follow them.
    pub fn followed_by(self, later: Self) -> Self {
        let deletes = match (self.deletes, later.deletes) {
            (Some(earlier), Some(later)) => Some(Deletes {
                first_ms: earlier.first_ms.min(later.first_ms),
                last_offset: later.last_offset,
            }),
            (earlier, later) => earlier.or(later),
        };
        Self {
            first_ms: self.first_ms.min(later.first_ms),
            last_ms: self.last_ms.max(later.last_ms),
            deletes,
        }
    }

    pub(super) fn shift(&mut self, by_ms: i64) {
        self.first_ms = self.first_ms.saturating_add(by_ms);
        self.last_ms = self.last_ms.saturating_add(by_ms);
        if let Some(deletes) = &mut self.deletes {
            deletes.first_ms = deletes.first_ms.saturating_add(by_ms);
        }
    }
}

impl SegmentMeta {
    pub fn empty(id: SegmentId, arrivals: Arrivals) -> Self {
        Self {
            id,
            extent: Extent::starting_at(id.base_offset),
            records: 0,
            max_timestamp: -1,
            tombstones: 0,
            tombstone_offsets: None,
            first_spent_marker: None,
            open_producers: Vec::new(),
            arrivals,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.extent.bytes
    }

    pub fn base_offset(&self) -> i64 {
        self.id.base_offset
    }

    pub fn next_offset(&self) -> i64 {
        self.extent.next_offset
    }

    /// Counts a batch that is stored at the end of the segment.
    pub fn push(&mut self, header: &Header, tombstones: Tombstones) {
        self.extent.push(header);
        self.max_timestamp = self.max_timestamp.max(header.max_timestamp);
        if !header.is_control() {
            self.records += u64::from(header.record_count.unsigned_abs());
        }
        if tombstones.count > 0 {
            self.tombstones += u64::from(tombstones.count);
            let offset = |delta: i32| header.base_offset + i64::from(delta);
            let first = self
                .tombstone_offsets
                .map_or(offset(tombstones.first_delta), |(first, _)| first);
            self.tombstone_offsets = Some((first, offset(tombstones.last_delta)));
        }
    }

    /// Counts a batch that has just arrived, and starts its deadlines.
    pub fn arrive(
        &mut self,
        header: &Header,
        tombstones: Tombstones,
        marker: Option<Marker>,
        arrived: Arrivals,
    ) {
        let deletes = tombstones.count > 0 || marker.is_some_and(|marker| !marker.commit);
        let arrival = Arrivals {
            deletes: deletes.then(|| Deletes {
                first_ms: arrived.first_ms,
                last_offset: header.last_offset(),
            }),
            ..arrived
        };
        self.arrivals = match self.extent.bytes {
            0 => arrival,
            _ => self.arrivals.followed_by(arrival),
        };
        self.push(header, tombstones);
    }

    /// The first record that a purge would remove.
    pub fn first_expirable(&self) -> Option<i64> {
        let first_tombstone = self.tombstone_offsets.map(|(first, _)| first);
        first_tombstone
            .into_iter()
            .chain(self.first_spent_marker)
            .min()
    }
}
