//! Checkpoints: every log's state at one moment, with its segments, under one name in the head.
//!
//! A pass may replace a segment before it is sent. That log is then taken at a later moment, and
//! the checkpoint waits until the journal has the other logs' writes up to that moment too.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::follower::{Copies, Replica, copies_in};
use super::hold::{self, Hold};
use super::upload::{Upload, Uploads};
use crate::bucket::{self, Client, names};
use crate::format::Mirror;
use crate::format::bucket::{CHECKPOINT, Checkpoint, LogCopy, SegmentCopy, Stamp};
use crate::log::names::{SEGMENT_EXTENSIONS, SegmentId};
use crate::log::{Outline, SegmentMeta, StorageError, Wait};
use crate::store::directory::CATALOG_LOG;
use crate::store::env::{Env, blocking};
use crate::store::handle::LogHandle;
use crate::store::table::LogTable;

const LOGS_AT_ONCE: usize = 64;
const SEGMENTS_AT_ONCE: usize = 16;
/// A log that passes have changed under this many tries has them held back.
const TRIES_UNHELD: usize = 2;
/// After this many it fails the checkpoint, which says so.
const TRIES_MAX: usize = 16;

pub struct Checkpointer {
    env: Arc<Env>,
    logs: Arc<LogTable>,
    replica: Arc<Replica>,
    uploads: Uploads,
    /// What the last checkpoint has, and what has been sent since.
    uploaded: Mutex<Copies>,
    /// `None` while the head may name some other checkpoint.
    last: Mutex<Option<Published>>,
}

/// A checkpoint that the head has named.
#[derive(Clone, Copy)]
struct Published {
    stamp: Stamp,
    next_journal: Stamp,
}

struct Moment {
    at: Instant,
    next_journal: u64,
    outlines: Vec<(Arc<LogHandle>, Outline)>,
}

/// What a checkpoint has of one log.
struct Copied {
    /// `None` if its topic was deleted.
    copy: Option<LogCopy>,
    is_later: bool,
}

impl Checkpointer {
    pub fn new(env: Arc<Env>, logs: Arc<LogTable>, replica: Arc<Replica>) -> Self {
        Self {
            uploads: Uploads::new(replica.ownership.epoch),
            uploaded: Mutex::new(Copies::clone(&replica.published.load())),
            last: Mutex::new(None),
            env,
            logs,
            replica,
        }
    }

    /// `may_trail` says that writes may be acknowledged, from now on, before the bucket has them.
    pub async fn checkpoint(&self, client: &Client, may_trail: bool) -> Result<(), StorageError> {
        let (replica, journal) = (&self.replica, &self.replica.journal);
        let (at, next_journal, logs) = loop {
            let (env, logs, replica) = (self.env.clone(), self.logs.clone(), replica.clone());
            let moment = blocking(move || take_moment(&env, &logs, &replica)).await??;
            let copies = stream::iter(moment.outlines);
            let copies = copies.map(|(handle, outline)| self.copy_log(client, handle, outline));
            let copies: Vec<_> = copies.buffer_unordered(LOGS_AT_ONCE).collect().await;
            let copies = match copies.into_iter().collect::<Result<Vec<_>, _>>() {
                Err(StorageError::Cancelled) => continue,
                copies => copies?,
            };
            // It also keeps an object from before the cut from landing after the sweep.
            if journal.drain(moment.next_journal).await || !copies.iter().any(|it| it.is_later) {
                let logs = copies.into_iter().filter_map(|it| it.copy);
                break (moment.at, moment.next_journal, Vec::from_iter(logs));
            }
        };
        let checkpoint = Checkpoint {
            identity: self.identity(&logs).await?,
            next_journal,
            may_trail,
            logs,
        };
        let stamp = self.uploads.next_stamp();
        let bytes = CHECKPOINT.encode(&checkpoint);
        client.put(&names::checkpoint(stamp), bytes.into()).await?;
        *self.last.lock() = None;
        replica.ownership.publish(client, stamp).await?;
        *self.uploaded.lock() = copies_in(&checkpoint);
        replica.published.store(self.uploaded.lock().clone().into());
        journal.note_published(next_journal, at);
        let next_journal = Stamp {
            serial: next_journal,
            ..stamp
        };
        *self.last.lock() = Some(Published {
            stamp,
            next_journal,
        });
        Ok(())
    }

    /// Deletes what the last checkpoint does not need, nor the next. None may be under way.
    pub async fn sweep(&self, client: &Client) -> Result<(), StorageError> {
        let Some(last) = *self.last.lock() else {
            return Ok(());
        };
        let mut needed = HashSet::from([names::checkpoint(last.stamp)]);
        needed.extend(self.replica.reader.objects_in_use());
        let published = self.replica.published.load_full();
        for (log, segments) in published.iter().chain(&*self.uploaded.lock()) {
            needed.extend(
                segments
                    .iter()
                    .flat_map(|(&id, it)| objects_of(log, id, it)),
            );
        }
        let missing = bucket::sweep(client, &needed, last.next_journal).await?;
        if let Some(name) = missing.iter().min() {
            // A successor deletes them rightly.
            self.replica.ownership.check(client).await?;
            let (error, count) = (client.missing(name), missing.len());
            tracing::error!("{error} ({count} in all). What the disk still has is sent again");
            self.send_again(&missing, last);
        }
        Ok(())
    }

    /// Has the next checkpoint replace the objects that something else has deleted, where it can.
    fn send_again(&self, missing: &HashSet<String>, last: Published) {
        let mut is_due = missing.contains(&names::checkpoint(last.stamp));
        for (name, segments) in &mut *self.uploaded.lock() {
            let is_local = |id| {
                let partition = self.logs.named(name);
                let segment = partition.and_then(|it| it.handle.log_if_open()?.find_segment(id));
                segment.is_some_and(|it| !it.is_remote())
            };
            let is_lost = |&id: &_, copy: &mut _| {
                objects_of(name, id, copy).any(|it| missing.contains(&it)) && is_local(id)
            };
            is_due |= segments.extract_if(.., is_lost).count() > 0;
        }
        if is_due {
            self.replica.agenda.ask_within(Duration::ZERO);
        }
    }

    /// It lists no internal log that the checkpoint lacks, which would pass for a lost one.
    async fn identity(&self, logs: &[LogCopy]) -> Result<Vec<u8>, StorageError> {
        let env = self.env.clone();
        let mut identity = blocking(move || env.identity.lock().clone()).await?;
        let has = |name: String| logs.iter().any(|it| *it.name == name);
        (identity.internal_logs).retain(|it| has(crate::store::directory::internal_dir_name(it)));
        Ok(identity.encode())
    }

    async fn copy_log(
        &self,
        client: &Client,
        handle: Arc<LogHandle>,
        mut outline: Outline,
    ) -> Result<Copied, StorageError> {
        let mut is_later = false;
        let mut hold = None;
        for tries in 0..TRIES_MAX {
            if tries >= TRIES_UNHELD {
                hold.get_or_insert_with(|| Hold::on(&handle));
            }
            let copied = self.copy_outline(client, &handle, &outline);
            match hold::while_flowing(&mut hold, client, copied).await {
                // A later catalog might have forgotten a topic that the journal still has writes for.
                Err(StorageError::Cancelled) if !is_catalog(&handle) => is_later = true,
                copy => {
                    let copy = Some(copy?);
                    return Ok(Copied { copy, is_later });
                }
            }
            let later = handle.log(Wait::No).ok().and_then(Outline::of);
            match later.filter(|_| handle.check_present().is_ok()) {
                Some(later) => outline = later,
                None => {
                    return Ok(Copied {
                        copy: None,
                        is_later,
                    });
                }
            }
        }
        let name = &handle.name;
        Err(client.error(format!("{name} is rewritten faster than it can be sent")))
    }

    async fn copy_outline(
        &self,
        client: &Client,
        handle: &Arc<LogHandle>,
        outline: &Outline,
    ) -> Result<LogCopy, StorageError> {
        let name = &handle.name;
        let ids = HashSet::<_>::from_iter(outline.segments.iter().map(|it| it.0.id));
        if let Some(uploaded) = self.uploaded.lock().get_mut(name) {
            uploaded.retain(|id, _| ids.contains(id));
        }
        let copy_segment = async |(meta, is_sealed): (SegmentMeta, bool)| {
            let upload = Upload {
                uploads: &self.uploads,
                client,
                handle,
                meta: &meta,
                is_sealed,
            };
            let known = (self.uploaded.lock().get(name)).and_then(|it| it.get(&meta.id).cloned());
            let copy = upload.extend(known.unwrap_or_default()).await?;
            let mut uploaded = self.uploaded.lock();
            (uploaded.entry(name.clone()).or_default()).insert(meta.id, copy.clone());
            Ok((meta.id.freeze(), copy))
        };
        let copies = stream::iter(outline.segments.clone()).map(copy_segment);
        let copies: Vec<Result<_, StorageError>> =
            copies.buffered(SEGMENTS_AT_ONCE).collect().await;
        let segments = copies.into_iter().collect::<Result<_, _>>()?;
        // Else a power cut could leave the log behind its own copy.
        if (handle.log(Wait::No)).is_ok_and(|it| it.durable_offset() < outline.end_offset) {
            let handle = handle.clone();
            blocking(move || handle.sync()).await??;
        }
        Ok(LogCopy {
            name: name.clone(),
            manifest: outline.manifest(&self.env.disk),
            segments,
        })
    }
}

fn objects_of<'a>(
    log: &'a str,
    id: SegmentId,
    copy: &'a SegmentCopy,
) -> impl Iterator<Item = String> {
    let files = SEGMENT_EXTENSIONS.map(|it| names::pieces(log, id, copy, it));
    files.into_iter().flatten().map(|(name, _)| name)
}

fn is_catalog(handle: &LogHandle) -> bool {
    handle.is_internal() && *handle.id.topic == *CATALOG_LOG
}

/// The catalog comes first, so that it is read before a pass can change it.
fn take_moment(env: &Env, table: &LogTable, replica: &Replica) -> Result<Moment, StorageError> {
    loop {
        let no_appends = env.pause_appends();
        let handles = Vec::from_iter(table.all().iter().map(|it| it.handle.clone()));
        let Some(unopened) = handles.iter().find(|it| it.log_if_open().is_none()) else {
            let outline = |it: Arc<LogHandle>| Some((Outline::of(it.log_if_open()?)?, it));
            let outlines = handles.into_iter().filter_map(outline);
            let mut outlines = Vec::from_iter(outlines.map(|(outline, it)| (it, outline)));
            outlines.sort_by_key(|it| !is_catalog(&it.0));
            return Ok(Moment {
                at: Instant::now(),
                next_journal: replica.journal.cut(),
                outlines,
            });
        };
        drop(no_appends);
        unopened.log(Wait::Yes)?;
    }
}
