//! Readying many partitions for a write at once. Making a log takes three syncs and opening one
//! takes one, so a request to a hundred new partitions should not wait for each in turn.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::partition::Partition;
use crate::log::Log;

const AT_ONCE_MAX: usize = 16;
/// A directory and a manifest.
const NEW_LOG_BYTES: usize = 8 * 1024;

impl Partition {
    /// Opens or makes the logs that need it. A failure is left for the append to meet and report.
    pub async fn prepare_for_appends(partitions: &[&Arc<Self>]) {
        let mut preparing = JoinSet::new();
        for partition in partitions {
            if partition.log_if_open().is_some_and(Log::is_created) {
                continue;
            }
            if partition.shared.room.claim(NEW_LOG_BYTES, false).is_err() {
                break;
            }
            if preparing.len() == AT_ONCE_MAX {
                preparing.join_next().await;
            }
            let partition = Arc::clone(partition);
            preparing.spawn_blocking(move || partition.open_log().and_then(Log::create));
        }
        while preparing.join_next().await.is_some() {}
    }
}
