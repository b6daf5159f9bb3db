//! Starting from a copy that may lack acknowledged writes. Any producer may then be within a
//! transaction whose records are lost, even one that the copy has as idle, so none may go on.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::{CONCURRENT_IDS, Transactions};
use crate::store::StorageError;

impl Transactions {
    /// Aborts the open transactions, finishes the decided ones, and fences every producer. Call it
    /// before serving clients. A marker that cannot be written yet is retried, as any other is.
    pub async fn fence_all(self: &Arc<Self>) -> Result<(), StorageError> {
        for some in self.list().chunks(CONCURRENT_IDS) {
            let fences = some.iter().cloned().map(|(id, current)| {
                let this = Arc::clone(self);
                async move {
                    let retired = current.retire(this.clock.wall_ms());
                    this.decide(&this.locks.take(&id).await, retired).await
                }
            });
            let fenced = JoinSet::from_iter(fences).join_all().await;
            fenced.into_iter().collect::<Result<(), _>>()?;
        }
        self.log.barrier().await
    }
}
