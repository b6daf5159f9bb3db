//! Frame buffers kept for reuse, since fresh pages cost more to fill than warm ones.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;

/// A frame is done with as soon as it is written, so few are in use at a time.
const BUFFERS_MAX: usize = 4;
const CAPACITY_BYTES: std::ops::RangeInclusive<usize> = 64 * 1024..=2 * 1024 * 1024;

#[derive(Default)]
pub(super) struct BufferPool(Mutex<Vec<BytesMut>>);

struct Lent<T> {
    buffer: BytesMut,
    pool: Arc<BufferPool>,
    _held: T,
}

impl BufferPool {
    /// An empty buffer for at least `capacity` bytes, and at most twice that.
    pub fn take(&self, capacity: usize) -> BytesMut {
        if CAPACITY_BYTES.contains(&capacity) {
            let mut spare = self.0.lock();
            let fits = |buffer: &BytesMut| (capacity..=2 * capacity).contains(&buffer.capacity());
            if let Some(index) = spare.iter().rposition(fits) {
                return spare.remove(index);
            }
        }
        BytesMut::with_capacity(capacity)
    }

    /// The buffer comes back, and `held` is dropped, when the last slice of the result goes.
    pub fn lend(self: &Arc<Self>, buffer: BytesMut, held: impl Send + 'static) -> Bytes {
        Bytes::from_owner(Lent {
            buffer,
            pool: Arc::clone(self),
            _held: held,
        })
    }
}

impl<T> AsRef<[u8]> for Lent<T> {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        if CAPACITY_BYTES.contains(&self.buffer.len()) {
            self.buffer.clear();
            let mut spare = self.pool.0.lock();
            if spare.len() == BUFFERS_MAX {
                spare.remove(0);
            }
            spare.push(std::mem::take(&mut self.buffer));
        }
    }
}
