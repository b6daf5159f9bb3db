//! `export`: a topic's live keys, a page at a time.
//!
//! The cursor alone is enough to go on. But the map of a partition's keys takes long to make, so
//! a few are kept for a short while, for whoever brings their cursor.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::pages::{RecordPage, seal, unseal};
use super::report::{Keys, KeysRequest};
use super::{InspectError, Inspector};
use crate::auth::acl::Operation;
use crate::catalog::Topic;
use crate::store::{Browsing, Listing, Place, StorageError};

/// A map takes this share of `log.cleaner.dedupe.buffer.size`, so all together take less than that.
const MAP_SHARE: usize = 8;
const RUNNING_MAX: usize = 2;
const KEPT_MAX: usize = 4;
const KEPT_FOR: Duration = Duration::from_secs(20);

#[derive(Default, Deserialize, Serialize)]
struct Cursor {
    partition: usize,
    place: Option<Place>,
    /// The last page was spent on the map.
    is_mapping: bool,
}

pub(super) struct Listings {
    turns: Arc<Semaphore>,
    /// Each with its cursor and its expiry, the oldest first.
    kept: Mutex<VecDeque<(String, Instant, Listing)>>,
}

impl Default for Listings {
    fn default() -> Self {
        Self {
            turns: Arc::new(Semaphore::new(RUNNING_MAX)),
            kept: Mutex::default(),
        }
    }
}

impl Listings {
    fn take(&self, cursor: &str) -> Option<Listing> {
        let mut kept = self.kept.lock();
        let place = kept.iter().position(|it| it.0 == cursor)?;
        kept.remove(place).map(|it| it.2)
    }

    fn keep(self: &Arc<Self>, cursor: String, listing: Listing) {
        let (mut kept, expiry) = (self.kept.lock(), Instant::now() + KEPT_FOR);
        if kept.len() == KEPT_MAX {
            kept.pop_front();
        }
        kept.push_back((cursor, expiry, listing));
        let listings = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            if let Some(listings) = listings.upgrade() {
                listings.kept.lock().retain(|it| it.1 > expiry);
            }
        });
    }
}

impl Inspector {
    pub async fn keys(&self, request: KeysRequest) -> Result<Keys, InspectError> {
        let topic = self.topic(&request.topic, Operation::Read)?;
        let turn = Arc::clone(&self.listings.turns).acquire_owned().await;
        let this = self.clone();
        // The work outlives a caller who hangs up, and so must its turn.
        tokio::spawn(async move { (this.page_of_keys(&topic, request).await, turn).0 }).await?
    }

    async fn page_of_keys(&self, topic: &Topic, asked: KeysRequest) -> Result<Keys, InspectError> {
        let (mut at, mut kept) = match &asked.cursor {
            Some(cursor) => (unseal(topic, cursor)?, self.listings.take(cursor)),
            None => (Cursor::default(), None),
        };
        let mut page = RecordPage::new(asked.limit);
        page.keyless = Some(0);
        // Among more readers than there are kept maps, none would ever finish its own.
        page.deadline.take_if(|_| at.is_mapping && kept.is_none());
        let map_bytes = self.broker.config.storage.dedupe_buffer_bytes / MAP_SHARE;
        while let Some(partition) = topic.partitions.get(at.partition) {
            let listing = (kept.take()).unwrap_or_else(|| Listing::new(at.place, map_bytes));
            let (filled, listing, is_done) =
                (Browsing(partition).live(listing, page).await).map_err(explain)?;
            page = filled;
            if !is_done {
                (at.place, kept) = (listing.place, Some(listing));
                break;
            }
            (at.partition, at.place) = (at.partition + 1, None);
            if page.is_over() {
                break;
            }
        }
        at.is_mapping = kept.is_some() && page.records.is_empty();
        let cursor = (at.partition < topic.partitions.len()).then(|| seal(topic, &at));
        if let Some((cursor, listing)) = cursor.clone().zip(kept) {
            self.listings.keep(cursor, listing);
        }
        Ok(Keys {
            keyless: page.keyless.unwrap_or(0),
            records: page.finish()?,
            cursor,
        })
    }
}

fn explain(error: StorageError) -> InspectError {
    match error {
        StorageError::Cancelled => InspectError::Invalid(
            "the cursor lies outside the log, as after a restore from a backup: start again".into(),
        ),
        other => other.into(),
    }
}
