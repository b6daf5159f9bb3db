//! Frame buffers kept for reuse, since fresh pages cost more to fill than warm ones.

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;

/// A frame is done with as soon as it is appended, so few are in use at a time.
const BUFFERS_MAX: usize = 4;
const CAPACITY_BYTES: std::ops::RangeInclusive<usize> = 64 * 1024..=2 * 1024 * 1024;

#[derive(Default)]
pub(super) struct SpareBuffers(Mutex<Vec<BytesMut>>);

impl SpareBuffers {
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

    /// Keeps the frame's buffer, unless a part of it is still in use.
    pub fn give_back(&self, frame: Bytes) {
        if CAPACITY_BYTES.contains(&frame.len())
            && let Ok(mut buffer) = frame.try_into_mut()
        {
            buffer.clear();
            let mut spare = self.0.lock();
            if spare.len() == BUFFERS_MAX {
                spare.remove(0);
            }
            spare.push(buffer);
        }
    }
}
