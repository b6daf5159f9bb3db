//! The memory budget for requests and replies in flight.
//!
//! It is cut into equal shares, so that clients who exhaust one kind of memory hold up only others
//! who need the same kind. Within a share, takers wait in line until it is under its limit and
//! then take what they need, so a share overshoots by one taker's bite at most. Whoever holds a
//! [`Charge`] while waiting on a client also asks [`Charge::has_outstayed`], which keeps the line
//! moving. Small amounts are never charged, so a heartbeat never waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// How long a holder may keep one other waiting. It shrinks as the line grows.
const PATIENCE_MS: i64 = 4000;

/// Each may fill `max.decompressed.batch.bytes`, which is outside the shares.
const LARGE_CHECKS_MAX: usize = 2;

/// The shares of one server.
#[derive(Debug)]
pub struct Budget {
    /// Frames of an ordinary size.
    pub frames: Arc<Share>,
    /// Frames far larger than any that clients send by default.
    pub huge_frames: Arc<Share>,
    /// What requests with many fields inflate to.
    pub decoded: Arc<Share>,
    pub replies: Arc<Share>,
    /// Turns at checking a batch that decompresses to a lot.
    pub(super) large_checks: Arc<Semaphore>,
}

impl Budget {
    /// What a request or a reply may use without being charged.
    pub const FREE_BYTES: usize = 16 * 1024;
    /// The least that a holder is given to make progress.
    pub const PATIENCE_STEP_MS: i64 = 500;

    pub fn new(total_bytes: usize) -> Self {
        let share = || Arc::new(Share::new(total_bytes / 4));
        Self {
            frames: share(),
            huge_frames: share(),
            decoded: share(),
            replies: share(),
            large_checks: Arc::new(Semaphore::new(LARGE_CHECKS_MAX)),
        }
    }
}

/// One kind of memory.
#[derive(Debug)]
pub struct Share {
    limit: usize,
    used: AtomicUsize,
    waiting: AtomicUsize,
    /// Takers wait for this first, so that a release wakes one of them and not all.
    head_of_line: Semaphore,
    released: Notify,
    /// Half-read frames can fill a share and then wait for each other. One may overdraw it.
    overdraft: Arc<Semaphore>,
}

impl Share {
    fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(1),
            used: AtomicUsize::new(0),
            waiting: AtomicUsize::new(0),
            head_of_line: Semaphore::new(1),
            released: Notify::new(),
            overdraft: Arc::new(Semaphore::new(1)),
        }
    }

    /// An empty charge on this share.
    pub fn charge(self: &Arc<Self>) -> Charge {
        Charge {
            share: Arc::clone(self),
            bytes: 0,
            overdraft: None,
        }
    }

    /// Whether a taker would be let through at once.
    pub fn has_room(&self) -> bool {
        self.is_under_limit() && self.waiting.load(Ordering::Relaxed) == 0
    }

    /// Waits in line until the share is under its limit. Charge it before the next `await`.
    pub async fn room(&self) {
        if self.has_room() {
            return;
        }
        let _waiting = Waiting::join(&self.waiting);
        let _turn = self.head_of_line.acquire().await;
        while !self.is_under_limit() {
            self.released.notified().await;
        }
    }

    fn is_under_limit(&self) -> bool {
        self.used.load(Ordering::Relaxed) < self.limit
    }
}

/// A place in a share's line, given up on drop.
struct Waiting<'a>(&'a AtomicUsize);

impl<'a> Waiting<'a> {
    fn join(waiting: &'a AtomicUsize) -> Self {
        waiting.fetch_add(1, Ordering::Relaxed);
        Self(waiting)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Bytes taken from a share until this is dropped.
#[derive(Debug)]
pub struct Charge {
    share: Arc<Share>,
    bytes: usize,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Charge {
    /// Counts memory that is already in use, whatever the limit.
    pub fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.share.used.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Waits for room, or for the share's one overdraft, and takes `bytes` more.
    pub async fn grow(&mut self, bytes: usize) {
        if self.overdraft.is_none() {
            tokio::select! {
                biased;
                () = self.share.room() => {}
                permit = Arc::clone(&self.share.overdraft).acquire_owned() => {
                    self.overdraft = permit.ok();
                }
            }
        }
        self.add(bytes);
    }

    /// Whether the other holders alone have taken the share twice over.
    pub fn is_beyond_reason(&self) -> bool {
        let others = self.share.used.load(Ordering::Relaxed) - self.bytes;
        self.bytes > 0 && others / 2 > self.share.limit
    }

    /// Whether a holder that has made no progress for `stalled_ms` should give way to those who
    /// wait. Ask again every [`Budget::PATIENCE_STEP_MS`].
    pub fn has_outstayed(&self, stalled_ms: i64) -> bool {
        let waiting = self.share.waiting.load(Ordering::Relaxed) as i64;
        !self.is_empty()
            && stalled_ms >= Budget::PATIENCE_STEP_MS
            && stalled_ms.saturating_mul(waiting) >= PATIENCE_MS
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.share.used.fetch_sub(self.bytes, Ordering::Relaxed);
            self.share.released.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::{Pin, pin};
    use std::task::{Context, Waker};

    use super::*;

    fn is_done(future: Pin<&mut impl Future>) -> bool {
        future
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_ready()
    }

    fn full_share() -> (Arc<Share>, Charge) {
        let share = Arc::new(Share::new(100));
        let mut holder = share.charge();
        holder.add(100);
        (share, holder)
    }

    #[test]
    fn takers_go_in_order_once_there_is_room() {
        let (share, holder) = full_share();
        let (mut first, mut second) = (pin!(share.room()), pin!(share.room()));
        assert!(!is_done(first.as_mut()) && !is_done(second.as_mut()));
        drop(holder);
        assert!(!is_done(second.as_mut()));
        assert!(is_done(first) && is_done(second));
    }

    #[test]
    fn only_one_frame_overdraws_a_full_share() {
        let (share, _holder) = full_share();
        let (mut first, mut second) = (share.charge(), share.charge());
        assert!(is_done(pin!(first.grow(50))) && is_done(pin!(first.grow(50))));
        let mut waiting = pin!(second.grow(50));
        assert!(!is_done(waiting.as_mut()));
        drop(first);
        assert!(is_done(waiting));
    }

    #[test]
    fn a_holder_gives_way_only_to_someone_who_waits() {
        let (share, holder) = full_share();
        assert!(!holder.has_outstayed(i64::MAX));
        let mut waiting = pin!(share.room());
        assert!(!is_done(waiting.as_mut()));
        assert!(!holder.has_outstayed(PATIENCE_MS - 1));
        assert!(holder.has_outstayed(PATIENCE_MS));
    }
}
