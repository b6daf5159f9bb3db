//! The memory budget for requests and replies in flight.
//!
//! It is cut into pools, so that clients who exhaust one kind of memory hold up only others
//! who need the same kind. Within a pool, takers wait in line until it is under its limit and
//! then take what they need, so a pool overshoots by one taker's bite at most. Whoever holds a
//! [`Charge`] while waiting on a client also asks [`Charge::has_outstayed`], which keeps the line
//! moving. Small amounts are never charged, so a heartbeat never waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::{Notify, Semaphore};

/// How long a holder may keep one other waiting. It shrinks as the line grows.
const OUTSTAY_MS: i64 = 4000;

/// Each may fill `max.decompressed.batch.bytes`, which is outside the pools, and keep a core busy.
const LARGE_CHECKS_MAX: usize = 1;

/// The pools of one server.
#[derive(Debug)]
pub struct Budget {
    /// Produce requests of an ordinary size, until they are written. A stalled disk can fill this.
    pub writes: Arc<Pool>,
    /// Produce requests far larger than any that clients send by default.
    pub huge_writes: Arc<Pool>,
    /// Other requests, until they are decoded.
    pub frames: Arc<Pool>,
    /// Large requests once they are decoded, for as long as they are being served.
    pub decoded: Arc<Pool>,
    pub replies: Arc<Pool>,
    /// Turns at checking a batch that decompresses to a lot.
    pub(super) large_checks: Arc<Semaphore>,
}

impl Budget {
    /// What a request or a reply may use without being charged.
    pub const FREE_BYTES: usize = 16 * 1024;
    /// The least that a holder is given to make progress.
    pub const RECHECK_MS: i64 = 500;

    pub fn new(total_bytes: usize) -> Self {
        let pool = |sixteenths: usize| Arc::new(Pool::new(total_bytes / 16 * sixteenths));
        Self {
            writes: pool(4),
            huge_writes: pool(3),
            frames: pool(1),
            decoded: pool(4),
            replies: pool(4),
            large_checks: Arc::new(Semaphore::new(LARGE_CHECKS_MAX)),
        }
    }
}

/// One kind of memory.
#[derive(Debug)]
pub struct Pool {
    limit: usize,
    used: AtomicUsize,
    waiting: AtomicUsize,
    /// Takers wait for this first, so that a release wakes one of them and not all.
    head_of_line: Semaphore,
    released: Notify,
}

impl Pool {
    fn new(limit: usize) -> Self {
        Self {
            limit: limit.max(1),
            used: AtomicUsize::new(0),
            waiting: AtomicUsize::new(0),
            head_of_line: Semaphore::new(1),
            released: Notify::new(),
        }
    }

    /// An empty charge on this pool.
    pub fn charge(self: &Arc<Self>) -> Charge {
        Charge {
            pool: Arc::clone(self),
            bytes: 0,
        }
    }

    /// Whether a taker would be let through at once.
    pub fn has_room(&self) -> bool {
        self.is_under_limit() && self.waiting.load(Ordering::Relaxed) == 0
    }

    /// Waits in line until the pool is under its limit. Charge it before the next `await`.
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

    /// Whether twice the limit is in use, apart from `own_bytes`.
    pub fn is_twice_over(&self, own_bytes: usize) -> bool {
        (self.used.load(Ordering::Relaxed) - own_bytes) / 2 > self.limit
    }

    fn is_under_limit(&self) -> bool {
        self.used.load(Ordering::Relaxed) < self.limit
    }
}

/// A place in a pool's line, given up on drop.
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

/// Bytes taken from a pool until this is dropped.
#[derive(Debug)]
pub struct Charge {
    pool: Arc<Pool>,
    bytes: usize,
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts memory that is already in use, whatever the limit.
    pub fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.pool.used.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Takes `step` more bytes on the way to `rest` more, or else all of `rest`, and says which.
    ///
    /// Holders that wait for more could fill the pool and then wait for each other. So steps come
    /// only from its first half, and the other half goes to holders that will need nothing more.
    pub async fn grow(&mut self, step: usize, rest: usize) -> usize {
        let fits = |pool: &Pool| pool.used.load(Ordering::Relaxed) + step <= pool.limit / 2;
        if !fits(&self.pool) {
            self.pool.room().await;
        }
        let taken = if fits(&self.pool) { step } else { rest };
        self.add(taken);
        taken
    }

    /// Whether the other holders alone have taken the pool twice over.
    pub fn is_beyond_reason(&self) -> bool {
        self.bytes > 0 && self.pool.is_twice_over(self.bytes)
    }

    /// Whether a holder that has made no progress for `stalled_ms` should give way to those who
    /// wait. Ask again every [`Budget::RECHECK_MS`].
    pub fn has_outstayed(&self, stalled_ms: i64) -> bool {
        let waiting = self.pool.waiting.load(Ordering::Relaxed) as i64;
        stalled_ms >= Budget::RECHECK_MS && stalled_ms.saturating_mul(waiting) >= OUTSTAY_MS
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.pool.used.fetch_sub(self.bytes, Ordering::Relaxed);
            self.pool.released.notify_one();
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

    fn full_pool() -> (Arc<Pool>, Charge) {
        let pool = Arc::new(Pool::new(100));
        let mut holder = pool.charge();
        holder.add(100);
        (pool, holder)
    }

    #[test]
    fn takers_go_in_order_once_there_is_room() {
        let (pool, holder) = full_pool();
        let (mut first, mut second) = (pin!(pool.room()), pin!(pool.room()));
        assert!(!is_done(first.as_mut()) && !is_done(second.as_mut()));
        drop(holder);
        assert!(!is_done(second.as_mut()));
        assert!(is_done(first) && is_done(second));
    }

    #[tokio::test]
    async fn past_half_a_pool_a_frame_takes_all_that_it_needs_or_waits() {
        let pool = Arc::new(Pool::new(100));
        let (mut first, mut second) = (pool.charge(), pool.charge());
        assert_eq!(first.grow(30, 500).await, 30);
        assert_eq!(second.grow(30, 500).await, 500);
        let mut waiting = pin!(first.grow(30, 470));
        assert!(!is_done(waiting.as_mut()));
        drop(second);
        assert_eq!(waiting.await, 470);
    }

    #[test]
    fn a_holder_gives_way_only_to_someone_who_waits() {
        let (pool, holder) = full_pool();
        assert!(!holder.has_outstayed(i64::MAX));
        let mut waiting = pin!(pool.room());
        assert!(!is_done(waiting.as_mut()));
        assert!(!holder.has_outstayed(OUTSTAY_MS - 1));
        assert!(holder.has_outstayed(OUTSTAY_MS));
    }
}
