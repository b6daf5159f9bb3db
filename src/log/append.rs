//! Appending a batch, and rolling to a new segment.

use std::sync::Arc;

use super::error::{AppendError, AtPath, StorageError, Wait};
use super::ledger::{Ledger, Stored};
use super::names::SegmentId;
use super::producers::Producers;
use super::segment::Segment;
use super::summary::{Arrivals, Summary};
use super::{Log, State};
use crate::batch::{Checked, Header, Marker, Tombstones};

/// The base offset, the length and the leader epoch: the start of a batch, outside its CRC.
const STAMPED_BYTES: usize = 16;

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
    /// It may be acknowledged only after the next [`Log::sync`].
    pub needs_sync: bool,
    /// Readers can see it already.
    pub published: bool,
    /// It started a timer: a deadline, a flush or a recovery point.
    pub started_timer: bool,
}

impl Log {
    pub fn append(
        &self,
        batch: &Checked,
        rules: AppendRules,
        wait: Wait,
    ) -> Result<Written, AppendError> {
        let _fatal = self.disk.stop_on_panic("a write");
        self.disk.check_running()?;
        let mut state = self.state.lock();
        if !state.created {
            drop(state);
            wait.allow()?;
            self.create()?;
            state = self.state.lock();
        }
        state.check_open()?;
        // A transaction spans logs, so it is whole after a power cut only if every part is synced.
        let always_sync = rules.flush_messages <= 1 || batch.header.is_transactional();
        let mut written = Written {
            base_offset: state.ledger.progress.end_offset,
            start_offset: state.ledger.progress.start_offset,
            needs_sync: always_sync,
            published: false,
            started_timer: false,
        };
        if let Some(original) = state.producers.check(&batch.header, rules.overtakes)? {
            written.base_offset = original;
            return Ok(written);
        }
        let now_ms = self.disk.clock.monotonic_ms();
        let header = Header {
            base_offset: written.base_offset,
            ..batch.header
        };
        state.producers.check_room(&header, rules.producers_max)?;
        let active = self.segment_for(&mut state, &header, rules, now_ms, wait)?;
        let (position, deletes_before) = (active.bytes(), active.summary.arrivals.deletes);
        self.write(active, batch, &header, wait)?;

        let State {
            ledger,
            producers,
            backlog,
            ..
        } = &mut *state;
        take_in(
            ledger,
            producers,
            &header,
            batch.tombstones,
            batch.marker,
            Arrivals::at(now_ms),
        );
        let deletes = ledger
            .active()
            .and_then(|active| active.summary.arrivals.deletes);
        written.started_timer = position == 0
            || deletes.is_some() != deletes_before.is_some()
            || backlog.uncommitted_since_ms.is_none()
            || (!always_sync && backlog.unsynced_since_ms.is_none());
        backlog.uncommitted_since_ms.get_or_insert(now_ms);
        backlog.unsynced_since_ms.get_or_insert(now_ms);

        let unsynced_records = state.ledger.progress.end_offset - state.synced.high_watermark;
        written.needs_sync |= unsynced_records >= rules.flush_messages;
        if !written.needs_sync {
            self.publish(&state, state.written());
            written.published = true;
        }
        Ok(written)
    }

    /// The active segment, after a roll if the batch does not belong in the present one.
    /// A roll syncs nothing: the next sync covers both files and the directory.
    fn segment_for<'a>(
        &self,
        state: &'a mut State,
        header: &Header,
        rules: AppendRules,
        now_ms: i64,
        wait: Wait,
    ) -> Result<&'a Stored, StorageError> {
        let fits = state.ledger.active().is_some_and(|active| {
            let age_ms = now_ms.saturating_sub(active.summary.arrivals.first_ms);
            active.bytes() == 0
                || (active.bytes() + header.size as u64 <= rules.segment_bytes
                    && age_ms < rules.segment_ms)
        });
        if !fits {
            wait.allow()?;
            let id = SegmentId::appended(header.base_offset);
            state.ledger.segments.push(Stored {
                segment: Segment::create(&self.disk, &self.dir, id)?,
                summary: Summary::empty(id.base_offset, Arrivals::at(now_ms)),
            });
            state.ledger.progress.has_active = true;
            state.has_unsynced_name = true;
        }
        Ok(state
            .ledger
            .active()
            .expect("there is an active segment by now"))
    }

    fn write(
        &self,
        active: &Stored,
        batch: &Checked,
        header: &Header,
        wait: Wait,
    ) -> Result<(), StorageError> {
        let segment = &active.segment;
        let index = segment.index(wait)?;
        let file = segment.file()?;
        // The leader epoch, in the last four bytes, is 0 for ever.
        let mut stamp = [0; STAMPED_BYTES];
        stamp[..8].copy_from_slice(&header.base_offset.to_be_bytes());
        stamp[8..12].copy_from_slice(&batch.bytes[8..12]);
        let parts = [&stamp, &batch.bytes[STAMPED_BYTES..]];
        if let Err(error) = file.write_at(&parts, active.bytes()).at(segment.path()) {
            self.disk
                .or_stop(|| file.truncate(active.bytes()).at(segment.path()))?;
            return Err(error);
        }
        index.write().push(header);
        Ok(())
    }

    /// Ends the active segment, so that the cleaner or retention can take it.
    pub fn seal(&self) {
        let ledger = &mut self.state.lock().ledger;
        if ledger.active().is_some_and(|active| active.bytes() > 0) {
            ledger.progress.has_active = false;
        }
    }
}

/// Accounts for a batch that now ends the last segment. Appends and recovery share it.
pub(super) fn take_in(
    ledger: &mut Ledger,
    producers: &mut Producers,
    header: &Header,
    tombstones: Tombstones,
    marker: Option<Marker>,
    arrived: Arrivals,
) {
    let last = ledger
        .segments
        .last_mut()
        .expect("the batch is in a segment");
    last.summary.arrive(header, tombstones, marker, arrived);
    ledger.progress.end_offset = last.next_offset();
    if let Some(aborted) = producers.apply(header, marker, arrived.last_ms) {
        Arc::make_mut(&mut ledger.aborted).push(aborted);
    }
}
