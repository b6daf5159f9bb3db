//! The memory budget for requests and replies in flight.
//!
//! It is cut into equal shares, so that clients who exhaust one kind of memory hold up only others
//! who need the same kind. Within a share, takers wait in line until it is under its limit and
//! then take what they need, so a share overshoots by one taker's bite at most. Whoever holds a
//! [`Charge`] while waiting on a client also watches [`Charge::outstayed`], which keeps the line
//! moving. Small amounts are never charged, so a heartbeat never waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// How long a holder may keep one other waiting. It shrinks as the line grows.
const PATIENCE: Duration = Duration::from_secs(4);
const PATIENCE_STEP: Duration = Duration::from_millis(200);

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
}

impl Budget {
    /// What a request or a reply may use without being charged.
    pub const FREE_BYTES: usize = 16 * 1024;

    pub fn new(total_bytes: usize) -> Self {
        let share = || Arc::new(Share::new(total_bytes / 4));
        Self {
            frames: share(),
            huge_frames: share(),
            decoded: share(),
            replies: share(),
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

    /// Resolves once this charge has kept others waiting for too long. `held` is for how long it
    /// has been held so far, and is kept up to date for the next call.
    pub async fn outstayed(&self, held: &mut Duration) {
        if self.bytes == 0 {
            return std::future::pending().await;
        }
        loop {
            let started = tokio::time::Instant::now();
            let _count = CountTime { started, held };
            tokio::time::sleep(PATIENCE_STEP).await;
            drop(_count);
            let waiting = self.share.waiting.load(Ordering::Relaxed);
            if held.saturating_mul(waiting.try_into().unwrap_or(u32::MAX)) >= PATIENCE {
                return;
            }
        }
    }
}

/// Adds the time since `started` to `held`, even when the wait is cancelled.
struct CountTime<'a> {
    started: tokio::time::Instant,
    held: &'a mut Duration,
}

impl Drop for CountTime<'_> {
    fn drop(&mut self) {
        *self.held += self.started.elapsed();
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
