//! One partition's log: its segments, its manifest, and recovery. [`Log`] is the way in.
//!
//! Nothing here knows a topic's settings, a consumer group or a deadline's rules.

mod aborted;
mod copy;
mod disk;
mod epochs;
mod error;
pub mod files;
mod follower;
mod holder;
mod index;
mod journal;
mod journal_file;
mod local;
mod lookup;
mod manifest;
mod meta;
pub mod names;
mod outline;
mod producers;
mod recover;
mod retired;
mod right_of_way;
pub mod salvage;
mod scan;
mod segment;
mod state;
pub mod tail;
mod version;
mod view;
mod visibility;
mod writer;

pub use aborted::{AbortedRange, AbortedSet};
pub use copy::{Copied, Cut, copy_files};
pub use disk::{Disk, PanicGuard};
pub use epochs::{EpochEnd, EpochHistory};
pub use error::{AppendError, AtPath, Offsets, ReadError, StorageError, Wait};
pub use follower::{Follower, Remote};
pub use holder::{Holder, RetiredFile};
pub use index::Extent;
pub use journal::{JOURNAL_FILES, Journal};
pub use local::{AppendRules, Journaled, Log, Snapshot, Written, always_syncs};
pub use lookup::{TimedOffset, max_timestamp, offset_for_time};
pub use manifest::Manifest;
pub use meta::{Arrivals, SegmentMeta};
pub use outline::Outline;
pub use producers::ProducerInfo;
pub use scan::Scanner;
pub use segment::{SMALL_SEGMENT_BYTES, Segment};
pub use state::{Edit, LogState, MissedDelete};
pub use version::{CleanerCheckpoint, DeleteHorizon, Version};
pub use view::{Fetched, FetchedRecords, FileRange, ReadRequest};
pub use writer::{NewSegment, SegmentWriter};
