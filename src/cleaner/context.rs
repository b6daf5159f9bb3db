//! What every stage of a pass is given, and how the pass reports to whoever runs it.

use std::sync::Arc;

use super::keymap::KeyHasher;
use crate::config::TopicConfig;
use crate::log::{Edit, Log, Segment, StorageError};

/// No other pass and no retention may run on the log meanwhile.
#[derive(Clone, Copy)]
pub struct PassContext<'a> {
    pub log: &'a Log,
    pub config: &'a TopicConfig,
    pub hasher: KeyHasher,
    /// How many threads each stage may use.
    pub threads: usize,
    pub supervisor: &'a dyn Supervisor,
}

/// Any call may wait, while more urgent work runs. An error from one ends the pass, safely.
pub trait Supervisor: Sync {
    /// How many of `wanted` bytes the key map may take.
    fn reserve_map(&self, wanted: usize) -> usize;
    /// The pass has got through `done` more bytes of segments, and found `found` more to do.
    fn progress(&self, done: u64, found: u64);
    /// It has read and written this much more.
    fn throttle(&self, read: usize, written: usize) -> Result<(), StorageError>;
    /// The settings or the groups may have changed since the pass began, and forbid this.
    fn commit(&self, swap: Swap) -> Result<(), StorageError>;
}

/// One commit of a pass.
#[derive(Default)]
pub struct Swap {
    pub edits: Vec<Edit>,
    /// The segments that the edits add.
    pub added: Vec<Arc<Segment>>,
    /// It drops what the records below this offset supersede.
    pub clean_end: i64,
    /// The last tombstone that it purges.
    pub last_purged_offset: Option<i64>,
}
