//! Batches that were refused and will be sent again.
//!
//! An idempotent producer has several batches in flight, and takes the success of one as proof
//! that all earlier ones are stored. A partition that knows the producer refuses a gap in its
//! sequence. For one that does not, or that does not exist yet, only this table shows the gap.
//! It need not outlast the process: a client that reconnects starts again with its oldest batch.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::batch::{Header, is_later_sequence};
use crate::clock::Clock;

const ENTRIES_MAX: usize = 65_536;
/// A producer that has not tried again for this long has nothing in flight.
const KEPT_MS: i64 = 3_600_000;

/// A topic's name, a partition's index and a producer id.
type Key = (Arc<str>, i32, i64);

pub struct Refusals {
    oldest: Mutex<HashMap<Key, Refused>>,
    clock: Clock,
}

/// The batches of one connection. If a refusal among them cannot be remembered, all that are queued
/// behind it are refused too, and the connection must close.
#[derive(Clone, Default)]
pub struct Pipeline(Arc<AtomicBool>);

impl Pipeline {
    pub fn is_broken(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    pub(super) fn break_off(&self) {
        self.0.store(true, Ordering::Release);
    }
}

struct Refused {
    epoch: i16,
    sequence: i32,
    at_ms: i64,
    /// The first later sequence that has come since.
    follower: Option<i32>,
}

impl Refused {
    fn precedes(&self, batch: &Header) -> bool {
        batch.producer_epoch == self.epoch && is_later_sequence(batch.base_sequence, self.sequence)
    }

    fn follows(&self, batch: &Header) -> bool {
        batch.producer_epoch == self.epoch
            && is_later_sequence(self.sequence, batch.last_sequence())
    }
}

impl Refusals {
    pub(super) fn new(clock: Clock) -> Self {
        Self {
            oldest: Mutex::default(),
            clock,
        }
    }

    /// Remembers a refusal. If it says that there is no room, the batches in flight must be
    /// stopped in another way.
    #[must_use]
    pub fn add(&self, topic: &str, index: i32, batch: &Header) -> bool {
        if batch.producer_id < 0 || batch.is_control() {
            return true;
        }
        let key = (topic.into(), index, batch.producer_id);
        let mut oldest = self.oldest.lock();
        let is_full = oldest.len() >= ENTRIES_MAX;
        match oldest.get_mut(&key) {
            Some(known) if known.precedes(batch) => {
                known.follower.get_or_insert(batch.base_sequence);
            }
            Some(known) if known.epoch > batch.producer_epoch => {}
            None if is_full => return false,
            _ => {
                let refused = Refused {
                    epoch: batch.producer_epoch,
                    sequence: batch.base_sequence,
                    at_ms: self.clock.liveness_ms(),
                    follower: None,
                };
                oldest.insert(key, refused);
            }
        }
        true
    }

    /// Whether an earlier batch of the same producer has yet to be sent again.
    pub(super) fn is_overtaken_by(&self, topic: &Arc<str>, index: i32, batch: &Header) -> bool {
        batch.producer_id >= 0 && {
            let key = (topic.clone(), index, batch.producer_id);
            (self.oldest.lock().get(&key)).is_some_and(|refused| refused.precedes(batch))
        }
    }

    /// Whether an overtaking batch has come for the second time. A producer sends its oldest batch
    /// first, so it has then given up the refused one.
    pub(super) fn is_given_up(&self, topic: &Arc<str>, index: i32, batch: &Header) -> bool {
        let key = (topic.clone(), index, batch.producer_id);
        (self.oldest.lock().get(&key)).is_some_and(|it| it.follower == Some(batch.base_sequence))
    }

    /// The partition has taken a batch, so from now on it knows the producer's sequence itself.
    pub(super) fn remove(&self, topic: &Arc<str>, index: i32, batch: &Header) {
        if batch.producer_id >= 0 && !batch.is_control() {
            let key = (topic.clone(), index, batch.producer_id);
            let mut oldest = self.oldest.lock();
            // A later batch may have been refused while this one was queued.
            if oldest.get(&key).is_some_and(|it| !it.follows(batch)) {
                oldest.remove(&key);
            }
        }
    }

    pub(super) fn expire(&self) {
        let cutoff_ms = self.clock.liveness_ms() - KEPT_MS;
        let mut oldest = self.oldest.lock();
        oldest.retain(|_, refused| refused.at_ms > cutoff_ms);
        oldest.shrink_to_fit();
    }
}
