//! The first manifest: a log's whole state in one envelope. It is only read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::segment::{Extent, SegmentId};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub written_wall_ms: i64,
    pub written_monotonic_ms: i64,
    pub start_offset: i64,
    pub end_offset: i64,
    pub has_active: bool,
    pub clean_offset: i64,
    pub purged_offset: i64,
    pub horizons: Vec<DeleteHorizon>,
    pub generation: u64,
    /// Its wall time, and the live keys and tombstones that it left.
    pub last_pass: Option<(i64, u64, u64)>,
    pub missed_deletes: Vec<MissedDelete>,
    pub segments: Vec<SegmentMeta>,
    pub aborted: Vec<AbortedRange>,
    pub producers: Vec<(i64, Producer)>,
    /// The first offset and the producer of each, which `producers` also gives.
    pub open_transactions: Vec<(i64, i64)>,
}

#[derive(Serialize, Deserialize)]
pub struct DeleteHorizon {
    pub offset: i64,
    pub first_ms: i64,
    pub last_ms: i64,
}

#[derive(Serialize, Deserialize)]
pub struct MissedDelete {
    pub group: Arc<str>,
    pub committed_offset: i64,
    pub tombstone_offset: i64,
    pub wall_ms: i64,
}

#[derive(Serialize, Deserialize)]
pub struct SegmentMeta {
    pub id: SegmentId,
    pub extent: Extent,
    pub records: u64,
    pub max_timestamp: i64,
    pub tombstones: u64,
    pub tombstone_offsets: Option<(i64, i64)>,
    pub first_spent_marker: Option<i64>,
    pub open_producers: Vec<i64>,
    pub arrivals: Arrivals,
}

#[derive(Serialize, Deserialize)]
pub struct Arrivals {
    pub first_ms: i64,
    pub last_ms: i64,
    pub deletes: Option<Deletes>,
}

#[derive(Serialize, Deserialize)]
pub struct Deletes {
    pub first_ms: i64,
    pub last_offset: i64,
}

#[derive(Serialize, Deserialize)]
pub struct AbortedRange {
    pub producer_id: i64,
    pub first_offset: i64,
    pub last_offset: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Producer {
    pub epoch: i16,
    pub recent: Vec<RecentBatch>,
    pub last_seen_ms: i64,
    pub last_timestamp: i64,
    pub coordinator_epoch: i32,
    pub transaction_start: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct RecentBatch {
    pub first_sequence: i32,
    pub last_sequence: i32,
    pub base_offset: i64,
}
