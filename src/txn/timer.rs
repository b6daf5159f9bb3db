//! What happens when nobody asks: timeouts, unfinished transactions, and ids that expire.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tracing::{debug, info};

use super::id_lock::IdLock;
use super::transaction::RETRY_MS;
use super::{CONCURRENT_IDS, Phase, Transaction, Transactions};
use crate::store::StorageError;

impl Transactions {
    /// Serves each deadline as it comes, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        loop {
            self.step().await;
            let next_ms = self.table.lock().set_alarm();
            let wait_ms =
                u64::try_from(next_ms.saturating_sub(self.clock.liveness_ms())).unwrap_or(0);
            let moved = self.deadline_moved.notified();
            let _either_way = tokio::time::timeout(Duration::from_millis(wait_ms), moved).await;
        }
    }

    /// Does all that is due now.
    pub(super) async fn step(self: &Arc<Self>) {
        let now_ms = self.clock.liveness_ms();
        let due: Vec<_> = self.table.lock().due(now_ms).collect();
        for ids in due.chunks(CONCURRENT_IDS) {
            let serve = |id: &Arc<str>| Arc::clone(self).serve_deadline(id.clone(), now_ms);
            ids.iter()
                .map(serve)
                .collect::<JoinSet<()>>()
                .join_all()
                .await;
        }
    }

    /// Aborts a producer's open transaction now, as its timeout would.
    pub async fn abort(&self, producer_id: i64) -> Result<(), StorageError> {
        let Some(id) = self.transactional_id(producer_id) else {
            return Ok(());
        };
        let lock = self.locks.take(&id).await;
        match self.describe(&id).filter(|it| it.phase == Phase::Ongoing) {
            Some(open) => {
                self.decide(&lock, open.time_out(self.clock.wall_ms()))
                    .await
            }
            None => Ok(()),
        }
    }

    async fn serve_deadline(self: Arc<Self>, id: Arc<str>, now_ms: i64) {
        let lock = self.locks.take(&id).await;
        let is_due = || {
            self.table
                .lock()
                .due_ms(&id)
                .is_some_and(|due_ms| due_ms <= now_ms)
        };
        // A request may have moved it on while we waited.
        let Some(current) = self.describe(&id).filter(|_| is_due()) else {
            return;
        };
        if let Err(error) = self.act(&lock, &current).await {
            debug!("the deadline of the transactional id {id:?} must wait: {error}");
            self.table
                .lock()
                .postpone(&id, self.clock.liveness_ms() + RETRY_MS);
        }
    }

    async fn act(&self, lock: &IdLock<'_>, current: &Transaction) -> Result<(), StorageError> {
        match current.phase {
            Phase::Ongoing => {
                self.decide(lock, current.time_out(self.clock.wall_ms()))
                    .await?;
                info!(
                    "aborted the transaction of {:?}: it was open for its whole timeout of {} ms",
                    lock.id(),
                    current.timeout_ms
                );
                Ok(())
            }
            Phase::Decided { .. } => self.finish(lock).await,
            Phase::Empty | Phase::Complete { .. } => {
                self.save_lazily(lock, None);
                Ok(())
            }
        }
    }
}
