//! Making a log durable: syncing its records, changing its manifest, and unlinking what is retired.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;

use super::error::{AtPath, Offsets, StorageError};
use super::ledger::{Ledger, Stored};
use super::manifest::Manifest;
use super::names::{SEGMENT_EXTENSIONS, SegmentId};
use super::producers::Producers;
use super::{Log, Retired, State};

impl Log {
    /// Makes all that was written before the call durable and visible, and says how far that is.
    pub fn sync(&self) -> Result<Offsets, StorageError> {
        self.sync_noting(|_| ()).map(|(offsets, ())| offsets)
    }

    /// `note` sees the state at the very moment that the sync's reach is fixed.
    fn sync_noting<T>(
        &self,
        note: impl FnOnce(&mut State) -> T,
    ) -> Result<(Offsets, T), StorageError> {
        let _syncing = self.syncing.lock();
        let mut state = self.state.lock();
        state.check_open()?;
        self.disk.check_running()?;
        let reach = state.written();
        let synced_end = state.synced.high_watermark;
        let newest_first = state.ledger.segments.iter().rev();
        let unsynced: Vec<_> = newest_first
            .take_while(|stored| stored.next_offset() > synced_end)
            .map(|stored| stored.segment.clone())
            .collect();
        let has_unsynced_name = std::mem::take(&mut state.has_unsynced_name);
        state.backlog.unsynced_since_ms = None;
        let noted = note(&mut state);
        drop(state);

        unsynced.iter().try_for_each(|segment| segment.sync())?;
        if has_unsynced_name {
            self.disk.sync_dir(&self.dir)?;
        }
        let mut state = self.state.lock();
        state.synced = reach;
        self.publish(&state, reach);
        Ok((reach, noted))
    }

    /// Applies `edit` durably, and moves the recovery point to the end of the log.
    ///
    /// `edit` runs twice: on the copy that is written, and then on the live ledger, which may have
    /// grown meanwhile. Segments that it adds must be synced already, names too. After an error
    /// nothing has changed, or else the broker is stopping.
    pub fn commit(&self, edit: impl Fn(&mut Ledger)) -> Result<(), StorageError> {
        let _fatal = self.disk.stop_on_panic("a change to a manifest");
        let mut retired = self.committing.lock();
        if !self.state.lock().created {
            return Ok(());
        }
        let (_, (mut ledger, producers, indexes, uncommitted_since_ms)) =
            self.sync_noting(|state| {
                let indexes: Vec<_> = (state.ledger.segments.iter())
                    .filter_map(|stored| {
                        Some((stored.segment.clone(), stored.segment.unsaved_index()?))
                    })
                    .collect();
                let since_ms = state.backlog.uncommitted_since_ms.take();
                (
                    state.ledger.clone(),
                    state.producers.clone(),
                    indexes,
                    since_ms,
                )
            })?;
        edit(&mut ledger);
        let manifest = Manifest::new(ledger, producers, &self.disk.clock);
        if let Err(error) = self.write_manifest(&manifest) {
            let backlog = &mut self.state.lock().backlog;
            backlog.uncommitted_since_ms = uncommitted_since_ms.or(backlog.uncommitted_since_ms);
            return Err(error);
        }

        let mut state = self.state.lock();
        state.backlog.clock_gap_ms = manifest.written_wall_ms - manifest.written_monotonic_ms;
        let before: Vec<_> = state
            .ledger
            .segments
            .iter()
            .map(|stored| stored.segment.clone())
            .collect();
        edit(&mut state.ledger);
        let kept: HashSet<SegmentId> = state.ledger.segments.iter().map(Stored::id).collect();
        self.publish(&state, state.synced);
        state.retired.retain(|segment| segment.strong_count() > 0);
        for segment in before.iter().filter(|segment| !kept.contains(&segment.id)) {
            segment.retire();
            state.retired.push(Arc::downgrade(segment));
            retired.linked.push(segment.id);
        }
        state.lingering = retired.linked.len();
        drop(state);

        self.unlink(&mut retired);
        for (segment, index) in indexes.iter().filter(|(segment, _)| !segment.is_retired()) {
            segment.save_index(index);
        }
        Ok(())
    }

    fn write_manifest(&self, manifest: &Manifest) -> Result<(), StorageError> {
        let write = || manifest.write(&*self.disk.fs, &self.dir);
        self.disk.timed(|| self.disk.with_descriptors(write))?;
        self.disk.sync_dir(&self.dir)
    }

    pub fn is_created(&self) -> bool {
        self.state.lock().created
    }

    /// Makes the directory and its first manifest, so that segments without one always mean damage.
    pub fn create(&self) -> Result<(), StorageError> {
        let _committing = self.committing.lock();
        let state = self.state.lock();
        state.check_open()?;
        if state.created {
            return Ok(());
        }
        drop(state);
        match self.disk.fs.create_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => created.at(&self.dir)?,
        }
        self.write_manifest(&Manifest::new(
            Ledger::default(),
            Producers::default(),
            &self.disk.clock,
        ))?;
        if let Some(parent) = self.dir.parent() {
            self.disk.sync_dir(parent)?;
        }
        let mut state = self.state.lock();
        state.created = true;
        state.backlog.clock_gap_ms = self.disk.clock.gap_ms();
        Ok(())
    }

    /// Needs no sync: if a power cut brings a name back, recovery removes it again.
    pub(super) fn unlink(&self, retired: &mut Retired) {
        if retired.backups == 0 {
            retired
                .linked
                .retain(|&id| self.remove_segment_files(id).is_err());
        }
        self.state.lock().lingering = retired.linked.len();
    }

    fn remove_segment_files(&self, id: SegmentId) -> Result<(), StorageError> {
        for extension in SEGMENT_EXTENSIONS {
            let path = self.dir.join(id.file_name(extension));
            match self.disk.fs.remove_file(&path).at(&path) {
                Err(error) if !error.is_not_found() => {
                    tracing::warn!("a retired file stays for now: {error}");
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Removes the files of a rewrite that will not be committed.
    pub fn discard(&self, id: SegmentId) {
        // After a failed directory sync the manifest on disk may name them. Recovery decides.
        if self.disk.failure().is_none() {
            let mut retired = self.committing.lock();
            retired.linked.push(id);
            self.unlink(&mut retired);
        }
    }

    /// Tries again to unlink retired files that are still in the directory.
    pub fn sweep(&self) {
        self.unlink(&mut self.committing.lock());
    }

    /// Whether [`Log::sweep`] has work to do.
    pub fn has_lingering_files(&self) -> bool {
        self.state.lock().lingering > 0
    }

    /// How many retired segments can still be read: not yet unlinked, or held open by a reader.
    pub fn pinned_files(&self) -> usize {
        let state = self.state.lock();
        let held = state
            .retired
            .iter()
            .filter(|segment| segment.strong_count() > 0);
        held.count().max(state.lingering)
    }

    /// Refuses every later change with `reason`, once those under way have ended.
    pub fn close(&self, reason: StorageError) {
        let _committing = self.committing.lock();
        let _syncing = self.syncing.lock();
        let mut state = self.state.lock();
        if matches!(reason, StorageError::Removed) {
            state
                .ledger
                .segments
                .drain(..)
                .for_each(|stored| stored.segment.retire());
            state.ledger.progress.has_active = false;
            self.publish(&state, state.synced);
        }
        state.closed = Some(reason);
    }
}
