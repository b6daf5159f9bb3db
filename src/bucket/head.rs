//! The head object, which names the owner and the checkpoint. It changes only by compare-and-swap.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::client::Client;
use super::names::HEAD;
use crate::format::bucket::{self as stored, Head, Nonce, Pulse, Stamp};
use crate::log::StorageError;

/// An idle owner reads the head this often: 900 times an hour.
pub(super) const IDLE_POLL: Duration = Duration::from_secs(4);

/// The head as it was at one moment.
#[derive(Clone, Debug)]
pub struct Seen {
    pub head: Head,
    pub(super) etag: String,
}

pub fn new_nonce() -> Nonce {
    uuid::Uuid::new_v4().into_bytes()
}

impl Seen {
    pub async fn read(client: &Client) -> Result<Option<Self>, StorageError> {
        let Some((bytes, etag)) = client.get(HEAD, None).await? else {
            return Ok(None);
        };
        let head = stored::HEAD.decode(&bytes);
        let head = head.map_err(|error| client.unreadable(HEAD, error))?;
        Self::with(client, head, etag).map(Some)
    }

    /// Stores `head` in the place of `before`. After `None` only the head can tell what happened.
    pub(super) async fn swap(
        client: &Client,
        before: Option<&Self>,
        mut head: Head,
    ) -> Result<Option<Self>, StorageError> {
        head.counter += 1;
        let (bytes, etag) = (stored::HEAD.encode(&head), before.map(|it| &*it.etag));
        let stored = client.put_if(HEAD, bytes, etag).await?;
        (stored.map(|it| Self::with(client, head, it.e_tag))).transpose()
    }

    fn with(client: &Client, head: Head, etag: Option<String>) -> Result<Self, StorageError> {
        let etag = etag.ok_or_else(|| client.error("the store gives no ETag"))?;
        Ok(Self { head, etag })
    }
}

/// One epoch's hold on the prefix.
pub struct Ownership {
    pub epoch: u64,
    pub owner: String,
    nonce: Nonce,
    /// Held through a swap.
    seen: tokio::sync::Mutex<Seen>,
    /// When the head was last read, and what it asked for.
    checked: Mutex<(Instant, Pulse)>,
    is_asked: Notify,
}

impl Ownership {
    /// Fences whoever owns `before`, unless the head has changed since.
    pub async fn claim(
        client: &Client,
        before: Option<&Seen>,
        head: Head,
    ) -> Result<Option<Self>, StorageError> {
        let nonce = head.nonce;
        let seen = match Seen::swap(client, before, head).await? {
            None => Seen::read(client).await?,
            swapped => swapped,
        };
        Ok(seen.filter(|it| it.head.nonce == nonce).map(|seen| Self {
            epoch: seen.head.epoch,
            owner: seen.head.owner.clone(),
            nonce,
            checked: Mutex::new((Instant::now(), seen.head.pulse)),
            seen: seen.into(),
            is_asked: Notify::new(),
        }))
    }

    /// Fails if a successor has come. If not, it will find all that was stored before the call.
    pub async fn check(&self, client: &Client) -> Result<Seen, StorageError> {
        let seen = Seen::read(client).await?;
        let seen = seen.ok_or_else(|| client.missing(HEAD))?;
        if seen.head.nonce != self.nonce {
            return Err(StorageError::Fenced {
                owner: seen.head.owner,
                epoch: seen.head.epoch,
            });
        }
        *self.checked.lock() = (Instant::now(), seen.head.pulse);
        if seen.head.pulse.beats_left > 0 && !seen.head.pulse.is_heard {
            self.is_asked.notify_one();
        }
        Ok(seen)
    }

    pub async fn publish(&self, client: &Client, checkpoint: Stamp) -> Result<(), StorageError> {
        (self.update(client, |head| head.checkpoint = Some(checkpoint))).await
    }

    /// It ends only with a swap that is known to have succeeded, which spoils every earlier try
    /// that is still on its way.
    async fn update(&self, client: &Client, edit: impl Fn(&mut Head)) -> Result<(), StorageError> {
        let mut seen = self.seen.lock().await;
        loop {
            let mut head = seen.head.clone();
            edit(&mut head);
            if let Some(swapped) = Seen::swap(client, Some(&seen), head).await? {
                *self.checked.lock() = (Instant::now(), swapped.head.pulse);
                *seen = swapped;
                return Ok(());
            }
            *seen = self.check(client).await?;
        }
    }

    /// Whether a standby has asked for signs of life lately.
    pub fn is_watched(&self) -> bool {
        self.checked.lock().1.beats_left > 0
    }

    /// Reads the head when nothing else does, and gives a standby its signs of life. It ends when
    /// the prefix is no longer ours.
    pub async fn keep(&self, client: &Client) -> StorageError {
        let mut beaten = Instant::now();
        loop {
            let (checked, pulse) = *self.checked.lock();
            let beat = (pulse.beats_left > 0).then(|| match pulse.is_heard {
                true => beaten + Duration::from_millis(pulse.interval_ms),
                false => beaten,
            });
            let (poll, now) = (checked + IDLE_POLL, Instant::now());
            let kept = if beat.is_some_and(|it| it <= now) {
                beaten = now;
                self.update(client, beat_once).await
            } else if poll <= now {
                self.check(client).await.map(drop)
            } else {
                let until = beat.map_or(poll, |it| it.min(poll));
                let _either_way = timeout_at(until, self.is_asked.notified()).await;
                Ok(())
            };
            if let Err(error) = kept {
                return error;
            }
        }
    }
}

fn beat_once(head: &mut Head) {
    head.pulse.beats_left = head.pulse.beats_left.saturating_sub(1);
    head.pulse.is_heard = true;
}
