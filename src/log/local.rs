//! An open log. Its end passes three marks in turn:
//!
//! - **written**: [`Log::append`] has put the batch in the page cache.
//! - **durable**: it is synced, in its segment or in the [`Journal`]. [`Log::publish`] then shows it
//!   to readers, in an immutable [`View`], which is all that they use.
//! - **checkpointed**: [`Log::commit`] has put it in the manifest, so recovery need not check it.
//!
//! With a [`Follower`](super::Follower), readers may have to wait for its confirmation too.
//!
//! A commit is also the only way that segments come and go. It syncs what it names, writes its
//! edits, applies them, and only then unlinks what they removed.
//!
//! Locks are taken in the order `appending`, `manifest`, `syncing`, `live`, `view`. The first three
//! are held through I/O. The others never are, so the runtime's workers may take them.

use std::io::ErrorKind;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::disk::Disk;
use super::epochs::EpochHistory;
use super::error::{AppendError, AtPath, Offsets, ReadError, StorageError, Wait};
use super::files;
use super::follower::Remote;
use super::holder::{Holder, RetiredFile};
use super::journal::Journal;
use super::journal_file::JournalFile;
use super::manifest::Manifest;
use super::meta::{Arrivals, SegmentMeta};
use super::names::{self, INDEX_EXTENSION, SegmentId};
use super::producers::Producers;
use super::recover::{Recovered, recover};
use super::retired::Retired;
use super::segment::Segment;
use super::state::{Edit, LogState};
use super::version::{CleanerCheckpoint, Version};
use super::view::{Fetched, ReadRequest, View};
use super::visibility::Visibility;
use crate::batch::{Batch, Checked, Header, Marker, Tombstones};
use crate::fs::File;

/// The journal writes each byte three times. Beyond this, that costs more than a sync of one's own.
const JOURNALED_BYTES_MAX: u64 = 32 * 1024;

pub struct Log {
    disk: Arc<Disk>,
    journal: Arc<Journal>,
    dir: PathBuf,
    name: Arc<str>,
    /// The broker's, which appends stamp on their batches.
    leader_epoch: i32,
    /// Held through an append, so that the active segment stays the active one.
    appending: Mutex<()>,
    /// Held through a commit. The directory and the manifest appear with the first append.
    manifest: Mutex<Option<Manifest>>,
    /// Held through a sync, so that no one takes another's unfinished sync for a finished one. It
    /// holds the descriptor through which the oldest bytes that only the journal has were written.
    syncing: Mutex<Option<Weak<dyn File>>>,
    live: Mutex<Live>,
    /// Replaced under `live`.
    view: Mutex<Arc<View>>,
    retired: Retired,
    had_set_aside: bool,
}

struct Live {
    state: LogState,
    /// One for each segment of `state`, in its order.
    segments: Arc<[Arc<Segment>]>,
    is_created: bool,
    /// Why the log takes no more changes.
    closed: Option<StorageError>,
    durable: Offsets,
    visibility: Visibility,
    /// The last segment and its length, at the last sync or copy to the journal.
    flushed: Option<(SegmentId, u64)>,
    /// The segments themselves are synced up to here.
    synced_offset: i64,
    checkpointed_offset: i64,
    /// A segment has been created since the directory was last synced.
    has_unsynced_name: bool,
    /// The cleaner's checkpoint has changed since the last commit.
    is_amended: bool,
    backlog: Backlog,
}

/// What the disk does not have yet, by the monotonic time of the oldest such write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    pub unsynced_since_ms: Option<i64>,
    pub uncheckpointed_since_ms: Option<i64>,
    /// Something since the checkpoint has no copy in the journal.
    pub has_unjournaled: bool,
    /// Wall time minus monotonic time as the manifest has it.
    pub clock_gap_ms: i64,
}

/// What an append must respect.
#[derive(Clone, Copy, Debug)]
pub struct AppendRules {
    pub segment_bytes: u64,
    pub segment_ms: i64,
    /// Above 1, records are shown and acknowledged before they are synced.
    pub flush_messages: i64,
    pub producers_max: usize,
    /// An earlier batch of the same producer was refused, and has yet to be sent again.
    pub overtakes: bool,
}

/// A batch is in the page cache.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub base_offset: i64,
    pub start_offset: i64,
    /// It may be acknowledged only once it is durable. If not, readers can see it already.
    pub needs_sync: bool,
    /// It started a timer of the backlog.
    pub began_backlog: bool,
    /// It began a segment, or is the first delete in one.
    pub began_deadline: bool,
}

/// What [`Log::journal`] did. After the last two, the log must be synced itself.
pub enum Journaled {
    /// All is durable already.
    Nothing,
    /// The log is durable this far after the journal's next sync, unless that file has failed.
    Copied(Offsets, Arc<JournalFile>),
    /// The bytes are too many, or begin a segment.
    Unsuited,
    NoRoom,
}

/// A log's segments at one moment. Their files may be unlinked meanwhile.
pub struct Snapshot {
    pub version: Version,
    files: Arc<[Arc<Segment>]>,
}

impl Snapshot {
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = (&SegmentMeta, &Arc<Segment>)> {
        self.version.segments.iter().zip(&*self.files)
    }
}

impl Log {
    /// A log with no records. It touches the disk at its first append.
    pub fn empty(journal: Arc<Journal>, dir: PathBuf, leader_epoch: i32) -> Self {
        Self::new(journal, dir, leader_epoch, Recovered::default())
    }

    pub fn open(
        journal: Arc<Journal>,
        dir: PathBuf,
        leader_epoch: i32,
    ) -> Result<Self, StorageError> {
        let recovered = recover(&journal, &dir, leader_epoch)?;
        Ok(Self::new(journal, dir, leader_epoch, recovered))
    }

    fn new(journal: Arc<Journal>, dir: PathBuf, leader_epoch: i32, found: Recovered) -> Self {
        let disk = journal.disk().clone();
        let has_tail = found.state.version.end_offset > found.checkpointed_offset;
        let mut visibility = Visibility::default();
        visibility.allow(written(&found.state));
        let live = Live {
            durable: written(&found.state),
            visibility,
            flushed: last_byte(&found.state),
            synced_offset: found.state.version.end_offset,
            state: found.state,
            segments: found.segments.into_values().collect(),
            is_created: found.manifest.is_some(),
            closed: None,
            checkpointed_offset: found.checkpointed_offset,
            has_unsynced_name: false,
            is_amended: false,
            backlog: Backlog {
                unsynced_since_ms: None,
                uncheckpointed_since_ms: has_tail.then(|| disk.clock.monotonic_ms()),
                has_unjournaled: has_tail,
                clock_gap_ms: found.manifest.as_ref().map_or(0, Manifest::clock_gap_ms),
            },
        };
        Self {
            disk,
            journal,
            name: names::of_log(&dir),
            dir,
            leader_epoch,
            appending: Mutex::new(()),
            manifest: Mutex::new(found.manifest),
            syncing: Mutex::new(None),
            view: Mutex::new(live.view().into()),
            live: Mutex::new(live),
            retired: Retired::default(),
            had_set_aside: found.has_set_aside,
        }
    }

    pub fn disk(&self) -> &Arc<Disk> {
        &self.disk
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether a repair or a recovery had set files aside when the log opened.
    pub fn had_set_aside(&self) -> bool {
        self.had_set_aside
    }

    pub fn is_created(&self) -> bool {
        self.live.lock().is_created
    }

    /// What readers may see.
    pub fn offsets(&self) -> Offsets {
        self.view.lock().offsets
    }

    pub fn epochs(&self) -> EpochHistory {
        let view = self.view.lock().clone();
        (view.epochs).history(self.leader_epoch, view.offsets.high_watermark)
    }

    pub fn durable_offset(&self) -> i64 {
        self.live.lock().durable.high_watermark
    }

    /// Like [`Log::inspect`], with the first offset that the follower has yet to confirm.
    pub fn inspect_confirmed<T>(&self, look: impl FnOnce(&LogState, Option<i64>) -> T) -> T {
        let live = self.live.lock();
        look(&live.state, live.visibility.first_unconfirmed())
    }

    /// The follower has all below `end_offset`.
    pub fn confirm(&self, end_offset: i64) {
        let mut live = self.live.lock();
        live.visibility.confirm(end_offset);
        self.show(&mut live, Offsets::default());
    }

    /// Whether a read at `offset` begins in a segment that is not on the disk.
    pub fn is_remote_at(&self, offset: i64) -> bool {
        let live = self.live.lock();
        let place = (live.state.version.segments).partition_point(|it| it.next_offset() <= offset);
        live.segments.get(place).is_some_and(|it| it.is_remote())
    }

    /// Where the last segment ends that is not on the disk.
    pub fn remote_end(&self) -> Option<i64> {
        let live = self.live.lock();
        let place = live.segments.iter().rposition(|it| it.is_remote())?;
        Some(live.state.version.segments[place].next_offset())
    }

    pub fn backlog(&self) -> Backlog {
        self.live.lock().backlog
    }

    /// Appends wait for `look`, so it must be quick.
    pub fn inspect<T>(&self, look: impl FnOnce(&LogState) -> T) -> T {
        look(&self.live.lock().state)
    }

    /// The segments, and what `look` makes of them and of the state at the same moment.
    pub fn snapshot<T>(&self, look: impl FnOnce(&Snapshot, &LogState) -> T) -> (Snapshot, T) {
        let live = self.live.lock();
        let snapshot = Snapshot {
            version: live.state.version.clone(),
            files: live.segments.clone(),
        };
        let seen = look(&snapshot, &live.state);
        (snapshot, seen)
    }

    /// For work that keeps other commits from removing it.
    pub fn segment(&self, id: SegmentId) -> Result<Arc<Segment>, StorageError> {
        let live = self.live.lock();
        live.check_open()?;
        let place = live.state.version.place_of(id).expect("it is in the log");
        Ok(live.segments[place].clone())
    }

    pub fn find_segment(&self, id: SegmentId) -> Option<Arc<Segment>> {
        let live = self.live.lock();
        Some(live.segments[live.state.version.place_of(id).ok()?].clone())
    }

    /// Changes what is remembered of producers. The next commit stores it.
    pub fn update_producers(&self, update: impl FnOnce(&mut Producers)) {
        update(&mut self.live.lock().state.producers);
    }

    /// Replaces the cleaner's checkpoint by one that differs only in its times. The next commit
    /// stores it.
    pub fn amend(&self, cleaned: CleanerCheckpoint) {
        let mut live = self.live.lock();
        live.state.apply([Edit::Cleaned(cleaned)]);
        live.is_amended = true;
    }

    pub fn read(&self, request: ReadRequest, wait: Wait) -> Result<Fetched, ReadError> {
        let missing =
            |error: &ReadError| matches!(error, ReadError::Storage(error) if error.is_not_found());
        self.with_view(missing, |view| view.read(request, wait))
    }

    /// Runs `read` on the current view, and again if a commit unlinked one of that view's files.
    pub(super) fn with_view<T, E>(
        &self,
        is_missing_file: impl Fn(&E) -> bool,
        read: impl Fn(&View) -> Result<T, E>,
    ) -> Result<T, E> {
        loop {
            let view = self.view.lock().clone();
            let is_old = || !Arc::ptr_eq(&view.segments, &self.view.lock().segments);
            match read(&view) {
                Err(error) if is_missing_file(&error) && is_old() => {}
                result => return result,
            }
        }
    }

    pub fn append(&self, batch: &Checked, rules: AppendRules) -> Result<Written, AppendError> {
        let _appending = self.appending.lock();
        self.disk.check_running()?;
        self.create()?;
        let now_ms = self.disk.clock.monotonic_ms();
        let always_sync = always_syncs(&batch.header, rules.flush_messages);

        let live = self.live.lock();
        let (version, producers) = (&live.state.version, &live.state.producers);
        let header = Header {
            base_offset: version.end_offset,
            leader_epoch: self.leader_epoch,
            ..batch.header
        };
        let epoch_start =
            (live.state.epochs).start_of_current(self.leader_epoch, version.end_offset);
        let mut written = Written {
            base_offset: header.base_offset,
            start_offset: version.start_offset,
            needs_sync: always_sync,
            began_backlog: false,
            began_deadline: false,
        };
        if let Some(original) = producers.check(&header, rules.overtakes, epoch_start)? {
            return Ok(Written {
                base_offset: original,
                ..written
            });
        }
        producers.check_room(&header, rules.producers_max)?;
        let fitting = version.active().filter(|active| {
            let age_ms = now_ms.saturating_sub(active.arrivals.first_ms);
            let bytes = active.bytes() + header.size as u64;
            active.bytes() == 0 || (bytes <= rules.segment_bytes && age_ms < rules.segment_ms)
        });
        let (position, deletes) = fitting.map_or((0, None), |it| (it.bytes(), it.arrivals.deletes));
        let segment = fitting.and(live.segments.last()).cloned();
        drop(live);

        let segment = segment.map_or_else(|| self.roll(header.base_offset, now_ms), Ok)?;
        let index = segment.index(Wait::Yes)?;
        segment.write(&header, &batch.bytes, position)?;

        // Before anyone can see it, so that whatever it causes comes later in the second copy.
        let is_held = self.disk.follower().is_some_and(|follower| {
            let stamp = header.stamp();
            let parts = [&stamp, &batch.bytes[stamp.len()..]];
            follower.appended(&self.name, &parts, header.last_offset() + 1)
        });

        let live = &mut *self.live.lock();
        let before = self::written(&live.state);
        index.write().push(&header);
        (live.state).take_in(
            &header,
            batch.tombstones,
            batch.marker,
            Arrivals::at(now_ms),
        );
        if is_held {
            live.visibility.hold(before, self::written(&live.state));
        }
        let (version, backlog) = (&live.state.version, &mut live.backlog);
        let has_deletes = version
            .active()
            .is_some_and(|it| it.arrivals.deletes.is_some());
        written.began_deadline = position == 0 || (has_deletes && deletes.is_none());
        written.began_backlog = backlog.uncheckpointed_since_ms.is_none()
            || (!always_sync && backlog.unsynced_since_ms.is_none());
        backlog.uncheckpointed_since_ms.get_or_insert(now_ms);
        backlog.unsynced_since_ms.get_or_insert(now_ms);
        written.needs_sync |=
            version.end_offset - live.durable.high_watermark >= rules.flush_messages;
        if !written.needs_sync {
            written.began_backlog |= !mem::replace(&mut live.backlog.has_unjournaled, true);
            let reach = self::written(&live.state);
            self.show(live, reach);
        }
        Ok(written)
    }

    /// Adds another broker's batch at its own offset, which may leave a hole. It goes to a sealed
    /// segment, which must not be continued after a checkpoint.
    pub fn append_copy(
        &self,
        batch: &Batch,
        tombstones: Tombstones,
        marker: Option<Marker>,
        continues: impl FnOnce(&SegmentMeta) -> bool,
    ) -> Result<(), StorageError> {
        let _appending = self.appending.lock();
        self.create()?;
        let arrived = Arrivals::at(self.disk.clock.monotonic_ms());
        let header = Header {
            leader_epoch: self.leader_epoch,
            ..*batch.header()
        };
        let (end_offset, last) = self.inspect(|LogState { version, .. }| {
            let last = version.segments.last().filter(|it| continues(it));
            (version.end_offset, last.map(|it| (it.id, it.bytes())))
        });
        assert!(header.base_offset >= end_offset, "a copy's offsets ascend");
        let segment = match last {
            Some((id, _)) => self.segment(id)?,
            None => Segment::create(&self.disk, &self.dir, self.next_segment_id(end_offset)?)?,
        };
        let index = segment.index(Wait::Yes)?;
        segment.write(&header, batch.bytes(), last.map_or(0, |(_, bytes)| bytes))?;

        let live = &mut *self.live.lock();
        if last.is_none() {
            let version = &mut live.state.version;
            version
                .segments
                .push(SegmentMeta::empty(segment.id, arrived));
            live.segments = live.segments.iter().chain([&segment]).cloned().collect();
            (version.has_active, live.has_unsynced_name) = (false, true);
        }
        index.write().push(&header);
        live.state.take_in(&header, tombstones, marker, arrived);
        live.backlog.uncheckpointed_since_ms = Some(arrived.last_ms);
        Ok(())
    }

    /// Moves the end of a copy over a hole. The next commit stores it.
    pub fn skip_to(&self, end_offset: i64) -> Result<(), StorageError> {
        let _appending = self.appending.lock();
        if end_offset > self.inspect(|state| state.version.end_offset) {
            self.create()?;
            let live = &mut *self.live.lock();
            let version = &mut live.state.version;
            (version.end_offset, version.has_active) = (end_offset, false);
            live.backlog.uncheckpointed_since_ms = Some(self.disk.clock.monotonic_ms());
        }
        Ok(())
    }

    /// Makes the directory and its first manifest, so that segments without one always mean damage.
    fn create(&self) -> Result<(), StorageError> {
        let live = self.live.lock();
        live.check_open()?;
        if live.is_created {
            return Ok(());
        }
        drop(live);
        let mut manifest = self.manifest.lock();
        match self.disk.fs.create_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => created.at(&self.dir)?,
        }
        let created = Manifest::create(&self.disk, &self.dir, &[])?;
        for dir in self.dir.ancestors().take(2) {
            self.disk.sync_dir(dir)?;
        }
        let mut live = self.live.lock();
        (live.is_created, live.backlog.clock_gap_ms) = (true, created.clock_gap_ms());
        *manifest = Some(created);
        Ok(())
    }

    /// A roll syncs nothing: the next sync covers both files and the directory.
    fn roll(&self, base_offset: i64, now_ms: i64) -> Result<Arc<Segment>, StorageError> {
        let segment = Segment::create(&self.disk, &self.dir, SegmentId::appended(base_offset))?;
        let mut live = self.live.lock();
        live.state.roll(Arrivals::at(now_ms));
        live.segments = live.segments.iter().chain([&segment]).cloned().collect();
        live.has_unsynced_name = true;
        Ok(segment)
    }

    /// Ends the active segment if `is_due`, so that the cleaner or retention can take it.
    pub fn seal_if(&self, is_due: impl FnOnce(&LogState) -> bool) {
        let _appending = self.appending.lock();
        let state = &mut self.live.lock().state;
        if state.version.active().is_some_and(|it| it.bytes() > 0) && is_due(state) {
            state.version.has_active = false;
        }
    }

    /// Copies what is not durable yet to the journal, if it is little. The caller waits until one
    /// call's reach is durable before it makes the next.
    pub fn journal(&self) -> Result<Journaled, StorageError> {
        let mut descriptor = self.syncing.lock();
        let mut live = self.live.lock();
        live.check_open()?;
        self.disk.check_running()?;
        let (reach, end) = (written(&live.state), last_byte(&live.state));
        // A new segment is synced once itself, so the journal never has to make a file.
        let (from, bytes) = match (live.flushed, end) {
            _ if reach.high_watermark == live.durable.high_watermark => {
                return Ok(Journaled::Nothing);
            }
            (Some((flushed, from)), Some((id, to))) if flushed == id => (from, to - from),
            _ => return Ok(Journaled::Unsuited),
        };
        if bytes > JOURNALED_BYTES_MAX {
            return Ok(Journaled::Unsuited);
        }
        let segment = live.segments[live.segments.len() - 1].clone();
        (live.flushed, live.backlog.unsynced_since_ms) = (end, None);
        drop(live);
        if descriptor.is_none()
            && let Ok(file) = segment.file(Wait::Yes)
        {
            *descriptor = Some(Arc::downgrade(&file));
        }
        let read = segment.read(from, bytes as usize, Wait::Yes).ok();
        let file = read.and_then(|bytes| self.journal.record(&self.dir, segment.id, from, &bytes));
        Ok(file.map_or(Journaled::NoRoom, |file| Journaled::Copied(reach, file)))
    }

    /// Syncs the segments with all that was written before the call, and says how far that is.
    pub fn sync(&self) -> Result<Offsets, StorageError> {
        let note = |live: &mut Live| {
            let is_all_durable = live.state.version.end_offset == live.durable.high_watermark;
            live.backlog.has_unjournaled |= !is_all_durable;
        };
        Ok(self.sync_noting(note)?.0)
    }

    /// `note` sees the log at the very moment that the sync's reach is fixed.
    fn sync_noting<T>(
        &self,
        note: impl FnOnce(&mut Live) -> T,
    ) -> Result<(Offsets, T), StorageError> {
        let mut descriptor = self.syncing.lock();
        // While a file is closed, the kernel may fail to write it and then forget that.
        let kept_open = descriptor.as_ref().map(Weak::upgrade);
        self.live.lock().check_open()?;
        let is_whole = !matches!(kept_open, Some(None)) || self.journal.restore(&self.dir).is_ok();
        let mut live = self.live.lock();
        self.disk.check_running()?;
        let (reach, segments) = (written(&live.state), &live.state.version.segments);
        let first = segments.partition_point(|meta| meta.next_offset() <= live.synced_offset);
        let unsynced = live.segments[first..].to_vec();
        let has_unsynced_name = mem::take(&mut live.has_unsynced_name);
        (live.flushed, live.backlog.unsynced_since_ms) = (last_byte(&live.state), None);
        let noted = note(&mut live);
        drop(live);

        unsynced.iter().try_for_each(|segment| segment.sync())?;
        if has_unsynced_name {
            self.disk.sync_dir(&self.dir)?;
        }
        let mut live = self.live.lock();
        (live.durable, live.synced_offset) = (reach, reach.high_watermark);
        drop(live);
        if is_whole {
            *descriptor = None;
            self.journal.release(&self.dir);
        }
        Ok((reach, noted))
    }

    /// Shows readers all that is durable, which includes what the journal has `synced`.
    pub fn publish(&self, synced: Option<Offsets>) {
        let mut live = self.live.lock();
        if let Some(reach) = synced.filter(|it| it.high_watermark > live.durable.high_watermark) {
            live.durable = reach;
        }
        let reach = live.durable;
        self.show(&mut live, reach);
    }

    /// Shows readers the current segments, and records up to `reach` if that is further than before.
    fn show(&self, live: &mut Live, reach: Offsets) {
        live.visibility.allow(reach);
        let view = Arc::new(live.view());
        let _dropped_unlocked = mem::replace(&mut *self.view.lock(), view);
    }

    /// Moves the checkpoint to the end of the log.
    pub fn checkpoint(&self) -> Result<(), StorageError> {
        self.commit(Vec::new(), &[], None)
    }

    /// Applies `edits` durably, after a checkpoint. After an error nothing has changed, or else the
    /// broker is stopping.
    ///
    /// `added` are the segments that they add, synced already, names too. Those that they remove
    /// had to be gone by `deadline_ms`.
    pub fn commit(
        &self,
        edits: Vec<Edit>,
        added: &[Arc<Segment>],
        deadline_ms: Option<i64>,
    ) -> Result<(), StorageError> {
        let _fatal = self.disk.stop_on_panic("a change to a manifest");
        let mut manifest = self.manifest.lock();
        let Some(manifest) = manifest.as_mut() else {
            return Ok(());
        };
        let (reach, (frame, whole, indexes, producers, is_amended, since_ms)) =
            self.sync_noting(|live| {
                if !edits.is_empty() {
                    live.state.assert_allows(&edits);
                }
                let producers = mem::take(&mut live.state.producers.unsaved);
                let (state, offset) = (&live.state, live.checkpointed_offset);
                let mut frame = state.appended_since(offset, &producers);
                frame.extend(
                    live.is_amended
                        .then(|| Edit::Cleaned(state.version.cleaned.clone())),
                );
                frame.extend_from_slice(&edits);
                let frame = manifest.prepare(&self.disk, &frame);
                let whole = (!frame.as_ref().is_some_and(|it| it.fits()))
                    .then(|| [state.to_edits(), edits.clone()].concat());
                let grown = live.segments[state.first_reaching(offset)..].iter();
                let indexes = grown.filter_map(|it| Some((it.clone(), it.unsaved_index()?)));
                let indexes = Vec::from_iter(indexes);
                let is_amended = mem::take(&mut live.is_amended);
                let since_ms = live.backlog.uncheckpointed_since_ms.take();
                live.backlog.has_unjournaled = false;
                (frame, whole, indexes, producers, is_amended, since_ms)
            })?;
        let stored = (self.disk).timed(|| manifest.store(&self.disk, &self.dir, frame, whole));

        let mut live = self.live.lock();
        if stored.is_err() {
            live.state.producers.unsaved.extend(producers);
            live.is_amended |= is_amended;
            if since_ms.is_some() {
                live.backlog.uncheckpointed_since_ms = since_ms;
                live.backlog.has_unjournaled = true;
            }
            return stored;
        }
        live.checkpointed_offset = reach.high_watermark;
        live.backlog.clock_gap_ms = manifest.clock_gap_ms();
        if !edits.is_empty() {
            live.state.apply(edits);
            self.swap_segments(&mut live, added, deadline_ms);
        }
        drop(live);
        for (segment, index) in indexes.into_iter().filter(|(it, _)| !it.is_retired()) {
            segment.save_index(&index);
        }
        self.sweep();
        Ok(())
    }

    /// Brings the open segments and the view in line with the state.
    fn swap_segments(&self, live: &mut Live, added: &[Arc<Segment>], deadline_ms: Option<i64>) {
        let (version, now_ms) = (&live.state.version, self.disk.clock.monotonic_ms());
        let (mut kept, gone): (Vec<_>, Vec<_>) = (live.segments.iter().chain(added).cloned())
            .partition(|segment| version.place_of(segment.id).is_ok());
        kept.sort_by_key(|segment| segment.id);
        assert_eq!(kept.len(), version.segments.len(), "a segment has no file");
        let removed = gone.first().map(|_| RetiredFile {
            holder: Holder::Bucket,
            retired_ms: now_ms,
            deadline_ms,
        });
        (self.disk.follower()).inspect(|it| it.committed(&self.name, removed));
        for segment in gone {
            self.retired.add(segment, now_ms, deadline_ms);
        }
        live.segments = kept.into();
        self.show(live, Offsets::default());
    }

    /// Takes the files of these segments off the disk, if each is still sealed and as it was.
    pub fn evict(&self, copies: Vec<(SegmentMeta, Arc<dyn Remote>)>) -> Result<(), StorageError> {
        // Recovery looks for whatever the manifest does not call sealed.
        let sealed = |meta: &SegmentMeta| self.inspect(|it| it.version.sealed().contains(meta));
        let copies = Vec::from_iter(copies.into_iter().filter(|it| sealed(&it.0)));
        if !copies.is_empty() {
            self.checkpoint()?;
        }
        let _no_commit_meanwhile = self.manifest.lock();
        for (meta, remote) in copies {
            if let Some(segment) = self.find_segment(meta.id) {
                self.journal.erase(&self.dir, Some(meta.id))?;
                segment.set_remote(Some(remote));
                files::remove(&*self.disk.fs, segment.path())
                    .inspect_err(|_| segment.set_remote(None))?;
            }
        }
        Ok(())
    }

    /// Gives a segment the files of `download`, which has the same batches and is synced.
    pub fn bring_back(&self, segment: &Segment, download: &Segment) -> Result<(), StorageError> {
        let (fs, _no_commit_meanwhile) = (&*self.disk.fs, self.manifest.lock());
        if segment.is_retired() {
            return Ok(());
        }
        let [index, new_index] = [segment, download].map(|it| it.sibling(INDEX_EXTENSION));
        let _else_rebuilt = fs.rename(&new_index, &index);
        fs.rename(download.path(), segment.path())
            .at(segment.path())?;
        segment.set_remote(None);
        Ok(())
    }

    /// A name that no segment of this log has had.
    pub(super) fn next_segment_id(&self, base_offset: i64) -> Result<SegmentId, StorageError> {
        let mut live = self.live.lock();
        live.check_open()?;
        live.state.version.generation += 1;
        Ok(SegmentId {
            base_offset,
            generation: live.state.version.generation,
        })
    }

    /// Removes the files of a rewrite, unless a commit has taken it in.
    pub(super) fn discard(&self, segment: Arc<Segment>) {
        let is_taken = self.inspect(|state| state.version.place_of(segment.id).is_ok());
        // After a failed sync the manifest on disk may name it. Recovery decides.
        if !is_taken && self.disk.failure().is_none() {
            (self.retired).add(segment, self.disk.clock.monotonic_ms(), None);
            self.sweep();
        }
    }

    /// The segments that have left the log and still exist.
    pub fn retired_files(&self) -> Vec<RetiredFile> {
        self.retired.files()
    }

    pub fn has_retired_files(&self) -> bool {
        !self.retired.is_empty()
    }

    /// Removes those of them that nothing holds any more.
    pub fn sweep(&self) {
        let erase = |it: &Segment| self.journal.erase(&self.dir, Some(it.id));
        self.retired
            .sweep(|it| it.unlink().and_then(|()| erase(it)));
    }

    /// Refuses every later change with `reason`, once those under way have ended.
    pub fn close(&self, reason: StorageError) {
        let _idle = (
            self.appending.lock(),
            self.manifest.lock(),
            self.syncing.lock(),
        );
        let mut live = self.live.lock();
        let mut closed_unlocked = Arc::default();
        if matches!(reason, StorageError::Removed) {
            live.state.version.segments.clear();
            live.state.version.has_active = false;
            closed_unlocked = mem::take(&mut live.segments);
            closed_unlocked.iter().for_each(|segment| segment.retire());
            self.show(&mut live, Offsets::default());
        }
        live.closed = Some(reason);
        drop(live);
        drop(closed_unlocked);
    }
}

impl Live {
    fn view(&self) -> View {
        View {
            offsets: self.visibility.offsets(self.state.version.start_offset),
            segments: self.segments.clone(),
            aborted: self.state.aborted.clone(),
            epochs: self.state.epochs.clone(),
        }
    }

    fn check_open(&self) -> Result<(), StorageError> {
        self.closed.clone().map_or(Ok(()), Err)
    }
}

/// Whether a batch is synced before it is acknowledged, however few records wait. A transaction
/// spans logs, so it is whole after a power cut only if every part is synced.
pub fn always_syncs(batch: &Header, flush_messages: i64) -> bool {
    flush_messages <= 1 || batch.is_transactional()
}

fn last_byte(state: &LogState) -> Option<(SegmentId, u64)> {
    (state.version.segments.last()).map(|it| (it.id, it.bytes()))
}

/// The offsets as they will be once all that is written is synced.
fn written(state: &LogState) -> Offsets {
    let (start, end) = (state.version.start_offset, state.version.end_offset);
    let oldest_open = state.producers.oldest_open().map(|(offset, _)| offset);
    Offsets {
        start,
        high_watermark: end,
        last_stable: oldest_open.unwrap_or(end).max(start),
    }
}
