//! The seam between a log and its second copy. Without one, none of this is used.

use std::sync::Arc;

use super::holder::RetiredFile;
use super::meta::SegmentMeta;
use crate::fs::File;

/// Hears of every change to every log, each named as its directory is. No call blocks.
pub trait Follower: Send + Sync {
    /// A batch, in parts, is about to end a log. Says whether readers must wait for
    /// [`Log::confirm`](super::Log::confirm).
    fn appended(&self, log: &Arc<str>, batch: &[&[u8]], end_offset: i64) -> bool;
    /// A commit has changed more than the log's end. What it has `removed` must leave the copy too.
    fn committed(&self, log: &Arc<str>, removed: Option<RetiredFile>);
    /// The copy of a sealed segment, if it has all of it, and will for as long as the log does.
    fn copy_of(&self, log: &str, meta: &SegmentMeta) -> Option<Arc<dyn Remote>>;
}

/// A segment that is read from the second copy.
pub trait Remote: Send + Sync {
    /// One of its files, by extension. It does no I/O.
    fn open(&self, extension: &str) -> Option<Arc<dyn File>>;
}
