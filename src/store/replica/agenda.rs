//! When the next checkpoint is due, who waits for it, and which removals it has yet to carry to
//! the bucket. It does no I/O. A round is a checkpoint and the sweep after it.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::log::{RetiredFile, StorageError};

/// Rounds that nobody waits for begin no closer than this.
const SPACING: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);

type Waiter = oneshot::Sender<Result<(), StorageError>>;
/// For each log, the earliest of its removals.
type Debts = BTreeMap<Arc<str>, RetiredFile>;

#[derive(Default)]
pub struct Agenda {
    state: Mutex<State>,
    pub has_news: Notify,
}

#[derive(Default)]
struct State {
    due: Option<Instant>,
    rests_until: Option<Instant>,
    waiters: Vec<Waiter>,
    owed: Debts,
    /// Those from before the round that is under way, or that last failed.
    paying: Debts,
    failure: Option<StorageError>,
}

/// Those who wait for the round that is under way.
pub struct Round(Vec<Waiter>);

impl Agenda {
    pub fn ask_within(&self, wait: Duration) {
        let (due, at) = (&mut self.state.lock().due, Instant::now() + wait);
        if due.is_none_or(|due| at < due) {
            *due = Some(at);
            self.has_news.notify_one();
        }
    }

    /// Asks for a round that begins after this call, and at once.
    pub fn ask_now(&self) -> oneshot::Receiver<Result<(), StorageError>> {
        let (waiter, ended) = oneshot::channel();
        let waiters = &mut self.state.lock().waiters;
        waiters.retain(|it| !it.is_closed());
        waiters.push(waiter);
        self.has_news.notify_one();
        ended
    }

    pub fn owe(&self, log: &Arc<str>, removed: RetiredFile) {
        add(&mut self.state.lock().owed, log.clone(), removed);
    }

    /// What the bucket still holds that `log` has removed.
    pub fn debts(&self, log: &str) -> Vec<RetiredFile> {
        let state = self.state.lock();
        let debts = [&state.paying, &state.owed].map(|it| it.get(log).cloned());
        debts.into_iter().flatten().collect()
    }

    /// Why the last round failed.
    pub fn failure(&self) -> Option<StorageError> {
        self.state.lock().failure.clone()
    }

    pub fn begin_if_due(&self) -> Option<Round> {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        let is_due = state.due.is_some_and(|it| it <= now) && state.rests_until <= Some(now);
        if !is_due && state.waiters.is_empty() {
            return None;
        }
        (state.due, state.rests_until) = (None, Some(now + SPACING));
        for (log, removed) in mem::take(&mut state.owed) {
            add(&mut state.paying, log, removed);
        }
        Some(Round(mem::take(&mut state.waiters)))
    }

    pub fn end(&self, round: Round, outcome: Result<(), StorageError>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        match &outcome {
            Ok(()) => state.paying.clear(),
            Err(_) => (state.due, state.rests_until) = (Some(now), Some(now + RETRY)),
        }
        state.failure = outcome.clone().err();
        for waiter in round.0 {
            let _no_longer_waiting = waiter.send(outcome.clone());
        }
    }
}

fn add(debts: &mut Debts, log: Arc<str>, removed: RetiredFile) {
    let deadline_ms = removed.deadline_ms;
    let first = debts.entry(log).or_insert(removed);
    first.deadline_ms = first.deadline_ms.into_iter().chain(deadline_ms).min();
}
