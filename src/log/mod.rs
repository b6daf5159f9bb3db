//! One partition's log: append, roll, read, swap and recover.
//!
//! Appends go to the page cache under a short lock. [`Log::sync`] makes them durable and then
//! publishes an immutable [`View`], which is all that readers use. The manifest is the one commit
//! point: [`Log::commit`] syncs what it names, renames it into place, publishes, and only then
//! unlinks what it no longer names. Recovery trusts the manifest, adopts the whole batches that
//! continue it, and deletes what they replaced.
//!
//! Locks are taken in the order `committing`, `syncing`, `state`.

mod aborted;
mod append;
mod audit;
mod commit;
mod copy;
mod disk;
mod envelope;
mod error;
mod index;
mod ledger;
mod lookup;
mod manifest;
pub mod names;
mod producers;
mod read;
mod recover;
mod repair;
mod retention;
mod salvage;
mod scan;
mod segment;
mod summary;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

pub use aborted::AbortedSet;
pub use append::AppendRules;
pub use audit::{Audit, Loss, Problem, segment_ids};
pub use copy::{Copied, Cut, Hold, copy_files};
pub use disk::{Disk, PanicGuard};
pub use envelope::Envelope;
pub use error::{AppendError, AtPath, Offsets, ReadError, StorageError, Wait};
pub use index::Extent;
pub use ledger::{AbortedRange, LastPass, Ledger, Mark, MissedDelete, Progress, Stored};
pub use lookup::TimedOffset;
pub use manifest::Manifest;
pub use producers::{ProducerInfo, Producers};
pub use read::{Fetched, FetchedRecords, FileRange, ReadRequest, View};
pub use scan::Scanner;
pub use segment::{INDEX_FILE, SMALL_SEGMENT_BYTES, Segment};
pub use summary::{Arrivals, Summary};
pub use writer::SegmentWriter;

use names::SegmentId;

/// The committed offset of each group on a log, asked for at the moment that tombstones go.
pub type Positions<'a> = &'a dyn Fn() -> Vec<(String, i64)>;

pub struct Log {
    disk: Arc<Disk>,
    dir: PathBuf,
    state: Mutex<State>,
    view: ArcSwap<View>,
    /// Held through a sync, so that no one takes another's unfinished sync for a finished one.
    syncing: Mutex<()>,
    /// Held through a change of the manifest.
    committing: Mutex<Retired>,
    had_set_aside: bool,
}

struct State {
    ledger: Ledger,
    producers: Producers,
    /// The directory and a manifest exist. They appear with the first append.
    created: bool,
    /// Why the log takes no more changes.
    closed: Option<StorageError>,
    synced: Offsets,
    /// A segment has been created since the directory was last synced.
    has_unsynced_name: bool,
    backlog: Backlog,
    /// Retired segments, for as long as a reader may hold one open.
    retired: Vec<Weak<Segment>>,
    /// How many retired segments are not yet unlinked.
    lingering: usize,
}

/// Segments that the manifest no longer names and that are still in the directory.
#[derive(Default)]
struct Retired {
    linked: Vec<SegmentId>,
    /// While a backup reads the log, nothing is unlinked.
    backups: usize,
}

/// What the disk does not have yet, by the monotonic time of the oldest such write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub unsynced_since_ms: Option<i64>,
    /// The manifest's recovery point is behind.
    pub uncommitted_since_ms: Option<i64>,
    /// Wall time minus monotonic time as the manifest on disk has it.
    pub clock_gap_ms: i64,
}

impl Log {
    /// A log with no records. It touches the disk at its first append.
    pub fn empty(disk: Arc<Disk>, dir: PathBuf) -> Self {
        Self::with_state(disk, dir, Ledger::default(), Producers::default(), false)
    }

    fn with_state(
        disk: Arc<Disk>,
        dir: PathBuf,
        ledger: Ledger,
        producers: Producers,
        created: bool,
    ) -> Self {
        let mut state = State {
            ledger,
            producers,
            created,
            closed: None,
            synced: Offsets::default(),
            has_unsynced_name: false,
            backlog: Backlog::default(),
            retired: Vec::new(),
            lingering: 0,
        };
        state.synced = state.written();
        Self {
            view: ArcSwap::from_pointee(View::new(&state.ledger, state.synced, None)),
            disk,
            dir,
            state: Mutex::new(state),
            syncing: Mutex::new(()),
            committing: Mutex::default(),
            had_set_aside: false,
        }
    }

    pub fn disk(&self) -> &Arc<Disk> {
        &self.disk
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub fn offsets(&self) -> Offsets {
        self.view.load().offsets
    }

    /// Looks at the state under the append lock, so `look` must be quick.
    pub fn inspect<T>(&self, look: impl FnOnce(&Ledger, &Producers) -> T) -> T {
        let state = self.state.lock();
        look(&state.ledger, &state.producers)
    }

    pub fn ledger(&self) -> Ledger {
        self.inspect(|ledger, _| ledger.clone())
    }

    pub fn backlog(&self) -> Backlog {
        self.state.lock().backlog
    }

    /// Changes what is remembered of producers. The next manifest stores it.
    pub fn update_producers(&self, update: impl FnOnce(&mut Producers)) {
        update(&mut self.state.lock().producers);
    }

    /// Shows readers the current segments, and records up to `reach` if that is further than before.
    fn publish(&self, state: &State, reach: Offsets) {
        let shown = self.view.load();
        let offsets = Offsets {
            start: state.ledger.progress.start_offset,
            high_watermark: reach.high_watermark.max(shown.offsets.high_watermark),
            last_stable: reach
                .last_stable
                .max(shown.offsets.last_stable)
                .max(state.ledger.progress.start_offset),
        };
        self.view
            .store(Arc::new(View::new(&state.ledger, offsets, Some(&shown))));
    }
}

impl State {
    /// The offsets as they will be once all that is written is synced.
    fn written(&self) -> Offsets {
        let progress = &self.ledger.progress;
        let oldest_open = self.producers.oldest_open().map(|(offset, _)| offset);
        Offsets {
            start: progress.start_offset,
            high_watermark: progress.end_offset,
            last_stable: oldest_open
                .unwrap_or(progress.end_offset)
                .max(progress.start_offset),
        }
    }

    fn check_open(&self) -> Result<(), StorageError> {
        self.closed.clone().map_or(Ok(()), Err)
    }
}
