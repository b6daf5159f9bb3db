//! Holding back one log's passes, so that a checkpoint can catch up with them. Else a partition
//! that is rewritten faster than it is sent would keep every topic's erasures from the bucket.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::timeout;

use crate::bucket::Client;
use crate::store::handle::LogHandle;

/// An outage must not delay the disk's deadline, so a hold ends if nothing is sent for this long.
const STALL: Duration = Duration::from_secs(5);

pub struct Hold<'a>(&'a LogHandle);

impl<'a> Hold<'a> {
    pub fn on(handle: &'a LogHandle) -> Self {
        handle.is_held.store(true, Ordering::SeqCst);
        Self(handle)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.is_held.store(false, Ordering::SeqCst);
        self.0.wake_tasks();
    }
}

/// Runs `upload`, and gives up the hold if the client's requests fail or stall.
pub async fn while_flowing<T>(
    hold: &mut Option<Hold<'_>>,
    client: &Client,
    upload: impl Future<Output = T>,
) -> T {
    let mut upload = pin!(upload);
    while hold.is_some() {
        let sent = client.requests().bytes_sent;
        if let Ok(ended) = timeout(STALL, &mut upload).await {
            return ended;
        }
        if client.trouble().is_some() || client.requests().bytes_sent == sent {
            *hold = None;
        }
    }
    upload.await
}
