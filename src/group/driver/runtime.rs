//! The coordinator together with the log that it is rebuilt from.
//!
//! Every write is a job in the log's queue: it plans under the coordinator's lock, appends without
//! it, and applies under it again. So the log has the records in the order in which they took
//! effect, and a stalled write holds up no heartbeat.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::group::coordinator::Coordinator;
use crate::group::error::GroupError;
use crate::group::record::{Item, Key, Record, TopicPartition, decode, entry};
use crate::group::step::Now;
use crate::store::{Appender, InternalLog, Partition, StorageError, Ticket};

/// How long membership waits after a failed write, so that heartbeats do not each try again.
const RETRY_MS: i64 = 1000;
const WARNING_INTERVAL_MS: i64 = 60_000;
/// Bounds the size of one write when a large group goes.
const REMOVALS_PER_WRITE: usize = 512;

pub struct Runtime {
    state: Mutex<State>,
    pub log: InternalLog,
    pub catalog: Arc<Catalog>,
    pub clock: Clock,
}

struct State {
    coordinator: Coordinator,
    /// How many jobs have changed a part of a group, and are not yet known to be durable.
    in_flight: HashMap<(Arc<str>, Part), usize>,
    /// A job that will save the membership is queued.
    is_save_queued: bool,
    retry_at: i64,
    quiet_until: i64,
}

/// The two parts of a group are waited for apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    Membership,
    Offsets,
}

/// What a job writes.
pub enum Records {
    AllOrNone(Vec<Record>),
    /// These may stop half way.
    Removals(Vec<Record>),
}

/// What became of a job. Its groups count as in flight until this is dropped.
pub struct Done<T> {
    pub planned: T,
    pub written: Result<(), StorageError>,
    _in_flight: InFlight,
}

struct InFlight(Arc<Runtime>, Vec<(Arc<str>, Part)>);

impl Runtime {
    /// Members' sessions start now.
    pub fn replay(
        log: InternalLog,
        mut coordinator: Coordinator,
        catalog: Arc<Catalog>,
        clock: Clock,
    ) -> Result<Arc<Self>, StorageError> {
        log.replay(|key, value| Ok(coordinator.apply(decode(key, value)?)?))?;
        let state = State {
            coordinator,
            in_flight: HashMap::new(),
            is_save_queued: false,
            retry_at: 0,
            quiet_until: 0,
        };
        let runtime = Self {
            state: Mutex::new(state),
            log,
            catalog,
            clock,
        };
        runtime.state.lock().coordinator.resume(runtime.now());
        Ok(Arc::new(runtime))
    }

    pub fn now(&self) -> Now {
        Now {
            liveness_ms: self.clock.liveness_ms(),
            wall_ms: self.clock.wall_ms(),
        }
    }

    pub fn partition(&self, at: TopicPartition) -> Option<Arc<Partition>> {
        self.catalog
            .topic_by_id(at.topic_id)?
            .partition(at.index)
            .cloned()
    }

    pub fn read<T>(&self, look: impl FnOnce(&Coordinator) -> T) -> T {
        look(&self.state.lock().coordinator)
    }

    pub fn follow_for(&self, duration_ms: i64) {
        self.state.lock().coordinator.followed_until_ms = self.now().after(duration_ms);
    }

    /// Lets an event change a group's membership, and has the change saved if the disk allows.
    pub fn change<T>(self: &Arc<Self>, event: impl FnOnce(&mut Coordinator, Now) -> T) -> T {
        let (mut state, now) = (self.state.lock(), self.now());
        let outcome = event(&mut state.coordinator, now);
        let needs_save = !state.coordinator.unsaved.is_empty() && now.liveness_ms >= state.retry_at;
        if needs_save && !mem::replace(&mut state.is_save_queued, true) {
            // Under the lock, so that whoever sees the change also queues behind its save.
            drop(self.write(|_, _| ((), Records::AllOrNone(Vec::new()))));
        }
        outcome
    }

    /// Queues a job that writes the unsaved membership and what `plan` gives, and applies that.
    pub fn write<T: Send + 'static>(
        self: &Arc<Self>,
        plan: impl FnOnce(&mut Coordinator, Now) -> (T, Records) + Send + 'static,
    ) -> Ticket<Done<T>> {
        let runtime = Arc::clone(self);
        self.log.submit(move |log| Ok(runtime.run(log, plan)))
    }

    fn run<T>(
        self: Arc<Self>,
        log: &Appender<'_>,
        plan: impl FnOnce(&mut Coordinator, Now) -> (T, Records),
    ) -> Done<T> {
        let mut state = self.state.lock();
        let (planned, records) = plan(&mut state.coordinator, self.now());
        let (records, per_write) = match records {
            Records::AllOrNone(records) => (records, usize::MAX),
            Records::Removals(records) => (records, REMOVALS_PER_WRITE),
        };
        let unsaved = mem::take(&mut state.coordinator.unsaved);
        state.is_save_queued = false;
        let keys = unsaved.keys().chain(records.iter().map(|(key, _)| key));
        let mut parts = Vec::from_iter(keys.map(|key| (key.group.clone(), Part::of(key))));
        parts.dedup();
        for part in &parts {
            *state.in_flight.entry(part.clone()).or_default() += 1;
        }
        drop(state);

        let mut entries = Vec::from_iter(unsaved.iter().map(|(key, it)| entry(key, it.as_ref())));
        let (mut unsaved, mut records) = (Some(unsaved), records.into_iter().peekable());
        let mut written = Ok(());
        while written.is_ok() && (unsaved.is_some() || records.peek().is_some()) {
            let part = Vec::from_iter(records.by_ref().take(per_write));
            entries.extend(part.iter().map(|(key, value)| entry(key, value.as_ref())));
            written = log.append(&mem::take(&mut entries));
            match (&written, unsaved.take()) {
                (Ok(()), _) => self.apply(part),
                (Err(error), unsaved) => self.keep_unsaved(unsaved.into_iter().flatten(), error),
            }
        }
        Done {
            planned,
            written,
            _in_flight: InFlight(self, parts),
        }
    }

    fn apply(&self, records: Vec<Record>) {
        let coordinator = &mut self.state.lock().coordinator;
        for (key, value) in records {
            let (group, moved) = match key.item {
                // A member has come since the plan. Its own records will bring the group back.
                Item::Group if value.is_none() && coordinator.has_members(&key.group) => continue,
                Item::Offset(at) | Item::ExpiredOffset(at) => (key.group.clone(), Some(at)),
                _ => (key.group.clone(), None),
            };
            let before = moved.and_then(|at| coordinator.offset_of(&group, at));
            let applied = coordinator.apply((key, value));
            debug_assert_eq!(applied, Ok(()));
            if let Some((at, partition)) = moved.and_then(|at| Some((at, self.partition(at)?))) {
                partition.group_moved(before, coordinator.offset_of(&group, at));
            }
        }
    }

    fn keep_unsaved(&self, records: impl Iterator<Item = Record>, error: &StorageError) {
        let mut state = self.state.lock();
        for (key, value) in records {
            state.coordinator.unsaved.entry(key).or_insert(value);
        }
        state.retry_at = self.now().after(RETRY_MS);
        let has_unsaved = !state.coordinator.unsaved.is_empty();
        drop(state);
        if has_unsaved && self.may_warn() {
            tracing::warn!("groups go on, but would have to rejoin after a restart: {error}");
        }
    }

    /// Waits until what has changed in a part of the group is on the disk, or could not be written.
    /// Taking the lock also waits out the step that sent a parked request's response.
    pub async fn settled(
        &self,
        group: &str,
        part: Part,
        limit: Duration,
    ) -> Result<(), GroupError> {
        let (name, is_settled) = (Arc::<str>::from(group), |state: &State, name: &Arc<str>| {
            let first = state
                .coordinator
                .unsaved
                .range(Item::Group.of(name)..)
                .next();
            let is_unsaved =
                part == Part::Membership && first.is_some_and(|it| it.0.group == *name);
            !(is_unsaved && state.is_save_queued
                || state.in_flight.contains_key(&(name.clone(), part)))
        });
        if is_settled(&self.state.lock(), &name) {
            return Ok(());
        }
        (self.within(limit, || self.log.barrier()).await?).map_err(|_| GroupError::Unavailable)
    }

    /// Starts work that needs the log, and waits for it. In a stall that has already lasted for
    /// `limit` it starts nothing, so that retries neither wait nor pile up.
    pub async fn within<F: Future>(
        &self,
        limit: Duration,
        start: impl FnOnce() -> F,
    ) -> Result<F::Output, GroupError> {
        let left = limit
            .checked_sub(self.log.stalled_for())
            .ok_or(GroupError::TimedOut)?;
        (tokio::time::timeout(left, start()).await).map_err(|_| GroupError::TimedOut)
    }

    /// Keeps clients that retry from flooding the broker's log.
    pub fn may_warn(&self) -> bool {
        let (mut state, now) = (self.state.lock(), self.now());
        let may = now.liveness_ms >= state.quiet_until;
        if may {
            state.quiet_until = now.after(WARNING_INTERVAL_MS);
        }
        may
    }
}

impl Part {
    fn of(key: &Key) -> Self {
        match key.item {
            Item::Group | Item::Member(_) => Self::Membership,
            _ => Self::Offsets,
        }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let in_flight = &mut self.0.state.lock().in_flight;
        for part in self.1.drain(..) {
            let count = in_flight.get_mut(&part).expect("every job is counted");
            *count -= 1;
            if *count == 0 {
                in_flight.remove(&part);
            }
        }
    }
}
