//! Serving a directory that an import has filled.

use super::Broker;
use crate::store::Ledger;
use crate::txn::Producer;

/// Aborts the transactions that were open in the source. No coordinator here knows of them, so they
/// would hold back readers and the cleaner for ever. After a failure the next start tries again.
pub async fn abort_open_transactions(broker: &Broker, ledger: &Ledger) {
    for imported in ledger.topics.values() {
        let Some(topic) = imported.id.and_then(|id| broker.catalog.topic_by_id(id)) else {
            continue;
        };
        for &index in &imported.in_transaction {
            let found = topic
                .partition(index)
                .zip(imported.ends.get(index as usize));
            let Some((partition, &end)) = found else {
                continue;
            };
            for open in partition.producers().await.unwrap_or_default() {
                let Some(start) = open.transaction_start.filter(|&start| start < end) else {
                    continue;
                };
                let producer = Producer {
                    id: open.producer_id,
                    epoch: open.epoch,
                };
                let partitions = std::slice::from_ref(partition);
                let outcomes = (broker.transactions).force_markers(producer, false, partitions);
                let verb = match outcomes.await.iter().all(Result::is_ok) {
                    true => "aborted",
                    false => "could not abort",
                };
                tracing::warn!(
                    "{verb} the transaction at offset {start} of {}, which was open when it was imported",
                    partition.id()
                );
            }
        }
    }
}
