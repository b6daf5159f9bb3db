//! Reading a partition's records for the commands, a bounded step at a time. No call blocks.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::partition::Partition;
use crate::batch::Record;
use crate::log::{Log, StorageError};
use crate::search::{self, End, FilterCache, Listing, Presence};

/// Gathers records until it is full.
pub trait Page: Send + 'static {
    /// Says whether it had room for the record.
    fn take(&mut self, partition: i32, record: &Record<'_>) -> bool;

    /// When to stop reading, full or not.
    fn deadline(&self) -> Option<Instant>;
}

pub struct Browsing<'a>(pub &'a Partition);

impl Browsing<'_> {
    /// Adds the committed records among `offsets`, and gives the offset to go on from.
    pub async fn committed<P: Page>(
        &self,
        offsets: Range<i64>,
        mut page: P,
    ) -> Result<(P, i64), StorageError> {
        let (index, is_late) = (self.0.id().index, is_late(&page));
        self.with_log(move |log, _| {
            let next = search::read_committed(log, offsets, &is_late, |it| page.take(index, it))?;
            Ok((page, next))
        })
        .await
    }

    /// Where the committed records end now, unless the `earlier` answer still holds.
    pub async fn end(&self, earlier: Option<End>) -> Result<End, StorageError> {
        let log = self.0.handle.opened().await?;
        let earlier = earlier.filter(|it| it.holds(log));
        let end = earlier.unwrap_or_else(|| End::at(log, log.offsets().last_stable));
        self.0.handle.check_present().and(Ok(end))
    }

    /// Below this offset no tombstone is left.
    pub async fn purged_offset(&self) -> Result<i64, StorageError> {
        let log = self.0.handle.opened().await?;
        Ok(log.inspect(|state| state.version.cleaned.purged_offset))
    }

    /// Adds live records, and says whether those were the last.
    pub async fn live<P: Page>(
        &self,
        mut listing: Listing,
        mut page: P,
    ) -> Result<(P, Listing, bool), StorageError> {
        let (index, is_late) = (self.0.id().index, is_late(&page));
        self.with_log(move |log, filters| {
            let is_done = listing.advance(log, filters, &is_late, |it| page.take(index, it))?;
            Ok((page, listing, is_done))
        })
        .await
    }

    /// Those of `keys` that it knows.
    pub async fn presence(
        &self,
        keys: Arc<[Vec<u8>]>,
    ) -> Result<HashMap<Vec<u8>, Presence>, StorageError> {
        (self.with_log(move |log, filters| search::presence(log, filters, &keys))).await
    }

    async fn with_log<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Log, &FilterCache) -> Result<T, StorageError> + Send + 'static,
    ) -> Result<T, StorageError> {
        let cleaning = self.0.cleaning.clone();
        let read = self.0.handle.with_log(move |handle, log| {
            let read = read(log, &cleaning.filters);
            // A deleted topic's log looks empty.
            handle.check_present().and(read)
        });
        read.await
    }
}

fn is_late<P: Page>(page: &P) -> impl Fn() -> bool + use<P> {
    let deadline = page.deadline();
    move || deadline.is_some_and(|it| Instant::now() >= it)
}
