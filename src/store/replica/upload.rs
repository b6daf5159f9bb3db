//! Bringing the bucket's copy of one segment up to date.
//!
//! A piece is read into memory, and the file let go, before it is sent. So a bucket that is down
//! keeps nothing on the disk. A segment may then be gone before all of it is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::follower::reach;
use crate::bucket::{self, Client, names};
use crate::format::Mirror;
use crate::format::bucket::{Piece, SegmentCopy, Stamp};
use crate::log::names::{FILTER_EXTENSION, INDEX_EXTENSION, SEGMENT_EXTENSION};
use crate::log::{Extent, SMALL_SEGMENT_BYTES, Segment, SegmentMeta, StorageError, Wait};
use crate::store::env::blocking;
use crate::store::handle::LogHandle;

const MIB: u64 = 1024 * 1024;
/// A piece ends with the batch that takes it past this.
const PIECE_BYTES: u64 = 8 * MIB;
/// Each upload counts as 1 MiB at least.
const IN_MEMORY_MIB: usize = 64;
/// A smaller piece is sent again with what follows, once that is half its size. So a segment that
/// grows slowly has few pieces.
const MERGED_BYTES_MAX: u64 = MIB;
/// A successor reads this much of an active segment, at most, to complete its index.
const UNINDEXED_BYTES_MAX: u64 = 16 * MIB;

pub struct Uploads {
    epoch: u64,
    serial: AtomicU64,
    room: Arc<Semaphore>,
}

/// One segment's turn.
pub struct Upload<'a> {
    pub uploads: &'a Uploads,
    pub client: &'a Client,
    pub handle: &'a Arc<LogHandle>,
    pub meta: &'a SegmentMeta,
    pub is_sealed: bool,
}

type Puts = JoinSet<Result<(), StorageError>>;

impl Uploads {
    pub fn new(epoch: u64) -> Self {
        Self {
            epoch,
            serial: AtomicU64::new(0),
            room: Arc::new(Semaphore::new(IN_MEMORY_MIB)),
        }
    }

    pub fn next_stamp(&self) -> Stamp {
        Stamp {
            epoch: self.epoch,
            serial: self.serial.fetch_add(1, Ordering::Relaxed),
        }
    }
}

impl Upload<'_> {
    /// It fails with `Cancelled` if the segment has left its log. No request outlives it: one that
    /// ended after the sweep would leave erased bytes behind.
    pub async fn extend(&self, mut copy: SegmentCopy) -> Result<SegmentCopy, StorageError> {
        let mut puts = Puts::new();
        let read = self.send_all(&mut copy, &mut puts).await;
        let sent: Result<(), _> = puts.join_all().await.into_iter().collect();
        sent.and(read).map(|()| copy)
    }

    async fn send_all(&self, copy: &mut SegmentCopy, puts: &mut Puts) -> Result<(), StorageError> {
        let (id, end) = (self.meta.id, self.meta.extent);
        let mut unsent_bytes = end.bytes.saturating_sub(reach(id, copy).bytes);
        let is_merged = |it: &Piece, unsent| it.bytes < MERGED_BYTES_MAX.min(2 * unsent);
        while let Some(merged) = copy.pieces.pop_if(|it| is_merged(it, unsent_bytes)) {
            unsent_bytes += merged.bytes;
        }
        while reach(id, copy) != end {
            let from = reach(id, copy);
            let bytes = PIECE_BYTES.min(end.bytes.saturating_sub(from.bytes));
            let read = move |it: &Segment| read_batches(it, from, end, bytes).map(Some);
            copy.pieces
                .extend(self.send(SEGMENT_EXTENSION, bytes, read, puts).await?);
        }
        let unindexed_bytes = end
            .bytes
            .saturating_sub(copy.index.map_or(0, |it| it.end.bytes));
        let bytes_max = if self.is_sealed {
            SMALL_SEGMENT_BYTES
        } else {
            UNINDEXED_BYTES_MAX
        };
        if unindexed_bytes >= bytes_max {
            // A takeover would otherwise download every log's tail before it serves.
            let read = move |it: &Segment| match it.is_remote() {
                true => Ok(None),
                false => Ok(Some((it.encode_index(end.bytes)?, end))),
            };
            copy.index = (self.send(INDEX_EXTENSION, MIB, read, puts).await?).or(copy.index);
        }
        let may_have_filter = self.is_sealed && end.bytes >= SMALL_SEGMENT_BYTES;
        if may_have_filter && copy.filter.is_none() && self.handle.config().compact {
            let read =
                move |it: &Segment| Ok(it.read_sibling(FILTER_EXTENSION).map(|it| (it, end)));
            copy.filter = self.send(FILTER_EXTENSION, MIB, read, puts).await?;
        }
        Ok(())
    }

    /// `read` gives about `bytes`, and how far into the segment they reach.
    async fn send(
        &self,
        extension: &str,
        bytes: u64,
        read: impl FnOnce(&Segment) -> Result<Option<(Vec<u8>, Extent)>, StorageError> + Send + 'static,
        puts: &mut Puts,
    ) -> Result<Option<Piece>, StorageError> {
        let room = (self.uploads.room.clone()).acquire_many_owned(bytes.div_ceil(MIB) as u32);
        let room = room.await.expect("it is never closed");
        let (handle, id) = (self.handle.clone(), self.meta.id);
        let read = blocking(move || {
            let log = handle.log(Wait::Yes).ok();
            let segment = log.and_then(|it| it.find_segment(id));
            let segment = segment.ok_or(StorageError::Cancelled)?;
            read(&segment).map_err(|error| match segment.is_retired() {
                true => StorageError::Cancelled,
                false => {
                    handle.note(&error);
                    error
                }
            })
        });
        let Some((bytes, end)) = read.await?? else {
            return Ok(None);
        };
        let piece = Piece {
            stamp: self.uploads.next_stamp(),
            bytes: bytes.len() as u64,
            end: end.freeze(),
        };
        let name = names::piece(&self.handle.name, id, extension, piece.stamp);
        let client = self.client.clone();
        puts.spawn(async move {
            let _room = room;
            bucket::put_piece(&client, &name, bytes.into()).await
        });
        Ok(Some(piece))
    }
}

/// The scan checks each batch, and at the end that they were the ones that were written. So a
/// damaged file never replaces a sound copy.
fn read_batches(
    segment: &Segment,
    from: Extent,
    end: Extent,
    bytes: u64,
) -> Result<(Vec<u8>, Extent), StorageError> {
    let (mut piece, mut reached) = (Vec::with_capacity(bytes as usize), from);
    segment.scan(from..end)?.find(|batch| {
        piece.extend_from_slice(batch.bytes());
        reached.push(batch.header());
        Ok((piece.len() as u64 >= bytes && reached.bytes < end.bytes).then_some(()))
    })?;
    Ok((piece, reached))
}
