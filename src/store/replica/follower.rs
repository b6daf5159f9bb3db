//! What the logs know of the bucket: where their changes go, and what it holds of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;

use super::agenda::Agenda;
use crate::bucket::{Client, Journal, Ownership, Reader};
use crate::clock::Clock;
use crate::config::BucketConfig;
use crate::format::Mirror;
use crate::format::bucket::{Checkpoint, SegmentCopy};
use crate::log::names::SegmentId;
use crate::log::{Extent, Follower, Remote, RetiredFile, SegmentMeta};
use crate::store::directory::is_partition_dir;

/// Removals that come within this share a checkpoint, unless a deadline is nearer.
const REMOVAL_WAIT_MS_MAX: i64 = 5000;

/// The segments in the bucket, by their log's name.
pub type Copies = BTreeMap<Arc<str>, BTreeMap<SegmentId, SegmentCopy>>;

pub struct Replica {
    pub config: BucketConfig,
    pub ownership: Ownership,
    pub journal: Journal,
    pub reader: Arc<Reader>,
    pub agenda: Agenda,
    /// Those of the checkpoint that the head names.
    pub published: ArcSwap<Copies>,
    clock: Clock,
}

pub fn copies_in(checkpoint: &Checkpoint) -> Copies {
    let thaw = |(id, copy): &(_, SegmentCopy)| (SegmentId::thaw(*id), copy.clone());
    let logs = checkpoint.logs.iter();
    Copies::from_iter(logs.map(|it| (it.name.clone(), it.segments.iter().map(thaw).collect())))
}

/// How much of its segment a copy has.
pub fn reach(id: SegmentId, copy: &SegmentCopy) -> Extent {
    let end = copy.pieces.last().map(|it| Extent::thaw(it.end));
    end.unwrap_or(Extent::starting_at(id.base_offset))
}

impl Replica {
    pub fn new(
        client: &Client,
        ownership: Ownership,
        published: Copies,
        config: &BucketConfig,
        clock: Clock,
    ) -> Self {
        Self {
            journal: Journal::new(client.lane(None), ownership.epoch, clock.clone(), config),
            reader: Reader::new(client),
            agenda: Agenda::default(),
            published: ArcSwap::from_pointee(published),
            config: config.clone(),
            ownership,
            clock,
        }
    }

    pub fn checkpoint_interval(&self) -> Duration {
        Duration::from_millis(self.config.checkpoint_interval_ms)
    }
}

impl Follower for Replica {
    fn appended(&self, log: &Arc<str>, batch: &[&[u8]], end_offset: i64) -> bool {
        self.journal.push(log, batch, end_offset)
    }

    fn committed(&self, log: &Arc<str>, removed: Option<RetiredFile>) {
        self.agenda.ask_within(self.checkpoint_interval());
        // The broker's own logs are compacted all the time, and mostly to no one's benefit.
        let promised = removed.filter(|it| it.deadline_ms.is_some() || is_partition_dir(log));
        if let Some(removed) = promised {
            let now_ms = self.clock.monotonic_ms();
            let left_ms = (removed.deadline_ms).map_or(i64::MAX, |it| it.saturating_sub(now_ms));
            let wait_ms = (left_ms / 2).clamp(0, REMOVAL_WAIT_MS_MAX).unsigned_abs();
            self.agenda.owe(log, removed);
            self.agenda.ask_within(Duration::from_millis(wait_ms));
        }
    }

    fn copy_of(&self, log: &str, meta: &SegmentMeta) -> Option<Arc<dyn Remote>> {
        let published = self.published.load();
        let copy = published.get(log)?.get(&meta.id)?;
        (reach(meta.id, copy) == meta.extent).then(|| self.reader.segment(log, meta.id, copy))
    }
}
