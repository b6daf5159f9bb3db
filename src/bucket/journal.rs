//! The batches that the bucket has yet to confirm, in the order of their appends. It does no I/O.
//!
//! All logs share this one order, so any unbroken run of objects ends at a moment that the broker
//! went through. If the bucket falls too far behind, and acks do not wait for it, the run is broken
//! off. A checkpoint then begins the next, past a number that is never used.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use super::client::{Client, Trouble};
use crate::clock::Clock;
use crate::config::BucketConfig;
use crate::format::bucket::{self as stored, JournalHeader, Stamp};
use crate::log::StorageError;

/// An object of this size goes at once.
const OBJECT_BYTES: usize = 4 * 1024 * 1024;
/// The bucket counts as down once a request has been failing for this long, or none has ended.
const FAILING_MAX: Duration = Duration::from_secs(2);
const SILENCE_MAX: Duration = Duration::from_secs(10);

/// Resolves when the bucket has a write. It fails if that will not be known soon, or ever.
pub type Confirmation = oneshot::Receiver<Result<(), StorageError>>;

pub struct Journal {
    /// Its troubles are the ones that keep writes from their acks.
    pub client: Client,
    epoch: u64,
    clock: Clock,
    holds_acks: bool,
    interval: Duration,
    bytes_max: usize,
    state: Mutex<State>,
    has_room: Condvar,
    /// Wakes the uploader.
    pub(super) has_news: Notify,
}

#[derive(Default)]
struct State {
    /// The first object of the run, unless it is broken off or has yet to begin.
    run: Option<u64>,
    is_closed: bool,
    /// The number of the first of `objects`. Those before it in the run are confirmed.
    first: u64,
    objects: VecDeque<Object>,
    /// How many of them are on their way, and whether the last one takes more batches.
    sent: usize,
    is_last_open: bool,
    bytes: usize,
    bytes_since_cut: u64,
    last_sent: Option<Instant>,
    last_confirmed: Option<Instant>,
    /// The oldest write that a broken run has cost the bucket.
    gap_since: Option<Instant>,
}

struct Object {
    began: Instant,
    wall_ms: i64,
    /// Empty once it is sent.
    body: Vec<u8>,
    bytes: usize,
    /// How far each log reaches in it.
    ends: BTreeMap<Arc<str>, i64>,
    waiters: Vec<Waiter>,
}

struct Waiter {
    sender: oneshot::Sender<Result<(), StorageError>>,
    outlasts_outages: bool,
}

impl Journal {
    pub fn new(client: Client, epoch: u64, clock: Clock, config: &BucketConfig) -> Self {
        Self {
            client,
            epoch,
            clock,
            holds_acks: config.holds_acks,
            interval: Duration::from_millis(config.journal_interval_ms),
            bytes_max: config.buffer_bytes,
            state: Mutex::default(),
            has_room: Condvar::new(),
            has_news: Notify::new(),
        }
    }

    /// Takes a batch, and says whether readers must wait for its confirmation.
    pub fn push(&self, log: &Arc<str>, batch: &[&[u8]], end_offset: i64) -> bool {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        if !self.holds_acks && state.bytes >= self.bytes_max {
            state.break_off();
            self.has_news.notify_one();
        }
        if state.run.is_none() {
            state.gap_since.get_or_insert(now);
            return self.holds_acks && state.is_closed;
        }
        if !mem::replace(&mut state.is_last_open, true) {
            state.objects.push_back(Object {
                began: now,
                wall_ms: self.clock.wall_ms(),
                body: Vec::new(),
                bytes: 0,
                ends: BTreeMap::new(),
                waiters: Vec::new(),
            });
            self.has_news.notify_one();
        }
        let object = state.objects.back_mut().expect("the last one is open");
        stored::push_batch(&mut object.body, log, batch);
        object.ends.insert(log.clone(), end_offset);
        let added = object.body.len() - mem::replace(&mut object.bytes, object.body.len());
        state.bytes += added;
        state.bytes_since_cut += added as u64;
        if object.bytes >= OBJECT_BYTES {
            state.is_last_open = false;
            self.has_news.notify_one();
        }
        self.holds_acks
    }

    /// Refuses a write that could not be confirmed soon.
    pub fn admit(&self) -> Result<(), StorageError> {
        match self.holds_acks && self.outage().is_some() {
            true => Err(StorageError::BucketDown),
            false => Ok(()),
        }
    }

    /// The same for a client's batch, which first waits for room. It blocks.
    pub fn admit_when_room(&self) -> Result<(), StorageError> {
        loop {
            self.admit()?;
            let mut state = self.state.lock();
            if !self.holds_acks || state.bytes < self.bytes_max {
                return Ok(());
            }
            self.has_room.wait_for(&mut state, FAILING_MAX / 8);
        }
    }

    /// What an acknowledgement of all that `log` holds has to wait for, if anything.
    pub fn confirmation(&self, log: &str, outlasts_outages: bool) -> Option<Confirmation> {
        if !self.holds_acks {
            return None;
        }
        let mut state = self.state.lock();
        if state.is_closed {
            return Some(oneshot::channel().1);
        }
        let object = (state.objects.iter_mut()).rfind(|it| it.ends.contains_key(log))?;
        Some(object.wait(outlasts_outages))
    }

    /// How long a write to `log` has been waiting for its confirmation.
    pub fn holds_for(&self, log: &str) -> Option<Duration> {
        let state = self.holds_acks.then(|| self.state.lock())?;
        let oldest = state.objects.iter().find(|it| it.ends.contains_key(log))?;
        Some(oldest.began.elapsed())
    }

    /// Ends the open object for a checkpoint, and gives the next one's number. No append may be
    /// under way. After a break it begins a new run.
    pub fn cut(&self) -> u64 {
        let state = &mut *self.state.lock();
        (state.is_last_open, state.bytes_since_cut) = (false, 0);
        if !state.is_closed {
            state.run.get_or_insert(state.first);
        }
        self.has_news.notify_one();
        state.first + state.objects.len() as u64
    }

    /// Waits until all that it has taken is confirmed. False if the run has been broken since `cut`.
    pub async fn drain(&self, cut: u64) -> bool {
        let last = {
            let mut state = self.state.lock();
            if !state.continues_from(cut) {
                return false;
            }
            state.objects.back_mut().map(|it| it.wait(true))
        };
        match last {
            Some(last) => last.await.is_ok(),
            None => true,
        }
    }

    /// A checkpoint is published that was cut at `cut`, at the moment `at`.
    pub fn note_published(&self, cut: u64, at: Instant) {
        let mut state = self.state.lock();
        state.gap_since = (!state.continues_from(cut)).then_some(at);
    }

    /// What it has taken since the last cut, or `None` if only a checkpoint can help the bucket.
    pub fn bytes_since_cut(&self) -> Option<u64> {
        let state = self.state.lock();
        state.gap_since.is_none().then_some(state.bytes_since_cut)
    }

    /// The age of the oldest write that a takeover would not find, and the bytes in memory.
    pub fn lag(&self) -> (Duration, usize) {
        let state = self.state.lock();
        let since = (state.gap_since).or(state.objects.front().map(|it| it.began));
        (
            since.map(|it| it.elapsed()).unwrap_or_default(),
            state.bytes,
        )
    }

    pub fn outage(&self) -> Option<Trouble> {
        let failing = (self.client.trouble()).filter(|it| it.since.elapsed() >= FAILING_MAX);
        failing.or_else(|| {
            let state = self.state.lock();
            let due = state.objects.front()?.began + self.interval;
            let since = state.last_confirmed.map_or(due, |it| it.max(due));
            (since.elapsed() >= SILENCE_MAX).then(|| Trouble {
                since,
                cause: "it does not answer".into(),
            })
        })
    }

    /// Fails every confirmation, now and from now on.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.break_off();
        state.is_closed = true;
    }

    /// Names the run, so that the uploader can tell when it is broken off.
    pub(super) fn run(&self) -> Option<u64> {
        self.state.lock().run
    }

    /// The next object to send, or else when the open one falls due.
    pub(super) fn take(&self) -> Result<(JournalHeader, Vec<u8>), Option<Instant>> {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        let run = state.run.filter(|_| state.sent < state.objects.len());
        let stored = run.ok_or(None)?..state.first;
        if state.is_last_open && state.sent + 1 == state.objects.len() {
            match state.last_sent.map(|it| it + self.interval) {
                Some(due) if due > now => return Err(Some(due)),
                _ => state.is_last_open = false,
            }
        }
        let object = &mut state.objects[state.sent];
        let header = JournalHeader {
            stamp: Stamp {
                epoch: self.epoch,
                serial: state.first + state.sent as u64,
            },
            wall_ms: object.wall_ms,
            stored,
        };
        (state.sent, state.last_sent) = (state.sent + 1, Some(now));
        Ok((header, mem::take(&mut object.body)))
    }

    /// Lets go of the first object. Readers are shown its batches before its writers hear of them.
    pub(super) fn confirm(&self, serial: u64, show: impl Fn(&str, i64)) {
        let is_first = |state: &State| state.first == serial && state.sent > 0;
        let ends = Some(self.state.lock()).filter(|it| is_first(it));
        let Some(ends) = ends.map(|state| state.objects[0].ends.clone()) else {
            return;
        };
        if self.holds_acks {
            ends.iter().for_each(|(log, &end)| show(log, end));
        }
        let mut state = self.state.lock();
        let is_first = is_first(&state);
        let Some(object) = state.objects.pop_front_if(|_| is_first) else {
            return;
        };
        (state.first, state.sent) = (serial + 1, state.sent - 1);
        state.bytes -= object.bytes;
        state.last_confirmed = Some(Instant::now());
        drop(state);
        self.has_room.notify_all();
        for waiter in object.waiters {
            let _no_longer_waiting = waiter.sender.send(Ok(()));
        }
    }

    /// Tells clients that their writes are in doubt. The broker's own must wait: they are in their
    /// logs, and its memory has to follow.
    pub(super) fn fail_waiters(&self) {
        for object in &mut self.state.lock().objects {
            for waiter in object.waiters.extract_if(.., |it| !it.outlasts_outages) {
                let _no_longer_waiting = waiter.sender.send(Err(StorageError::Unconfirmed));
            }
            object.waiters.retain(|it| !it.sender.is_closed());
        }
    }
}

impl State {
    fn continues_from(&self, cut: u64) -> bool {
        self.run.is_some_and(|run| run <= cut)
    }

    fn break_off(&mut self) {
        let lost = mem::take(&mut self.objects);
        self.gap_since = self.gap_since.or(lost.front().map(|it| it.began));
        self.first += lost.len() as u64 + 1;
        (self.run, self.sent, self.is_last_open, self.bytes) = (None, 0, false, 0);
    }
}

impl Object {
    fn wait(&mut self, outlasts_outages: bool) -> Confirmation {
        let (sender, confirmation) = oneshot::channel();
        self.waiters.push(Waiter {
            sender,
            outlasts_outages,
        });
        confirmation
    }
}
