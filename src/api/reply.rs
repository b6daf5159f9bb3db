//! An answer on its way to the socket.

use std::pin::Pin;

use bytes::Bytes;

use super::{Budget, Charge, Refusal};
use crate::store::FileRange;

/// A piece of a frame.
pub enum Part {
    Bytes(Bytes),
    File(FileRange),
}

impl Part {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::File(range) => range.len,
        }
    }
}

pub type Pending = Pin<Box<dyn Future<Output = Result<Reply, Refusal>> + Send + Sync>>;

/// One response frame, length prefix included. It has no parts if the client wants no answer.
#[derive(Default)]
pub struct Reply {
    pub parts: Vec<Part>,
    /// Gives the reply that takes this one's place, once its writes are done.
    pub pending: Option<Pending>,
    /// What the parts take in memory, if they are large.
    pub charge: Option<Charge>,
    /// Why to close the connection once the frame is sent.
    pub closing: Option<Refusal>,
}

impl Reply {
    pub(super) fn new(parts: Vec<Part>, budget: &Budget) -> Self {
        let mut reply = Self {
            parts,
            ..Self::default()
        };
        let bytes = reply.memory_bytes();
        if bytes > Budget::FREE_BYTES {
            reply.charge.insert(budget.replies.charge()).add(bytes);
        }
        reply
    }

    pub(super) fn then_close(mut self, why: &str) -> Self {
        self.closing = Some(Refusal::Denied(why.to_owned()));
        self
    }

    /// The size of the parts that are not in files.
    pub fn memory_bytes(&self) -> usize {
        let size = |part: &Part| match part {
            Part::Bytes(bytes) => bytes.len(),
            Part::File(_) => 0,
        };
        self.parts.iter().map(size).sum()
    }
}
