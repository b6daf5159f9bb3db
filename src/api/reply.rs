//! An answer on its way to the socket.

use bytes::Bytes;

/// A piece of a frame.
#[derive(Debug)]
pub enum Part {
    Bytes(Bytes),
}

/// One response frame, length prefix included.
#[derive(Debug, Default)]
pub struct Reply {
    pub parts: Vec<Part>,
}

impl Reply {
    pub(super) fn of_frame(frame: Vec<u8>) -> Self {
        Self {
            parts: vec![Part::Bytes(frame.into())],
        }
    }
}
