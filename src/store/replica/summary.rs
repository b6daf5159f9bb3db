//! The bucket's state as plain data. Times are on the wall clock.

use serde::{Deserialize, Serialize};

use super::tasks::Replication;
use crate::bucket::Requests;

/// Its fields are those of `status --json`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct BucketStatus {
    pub url: String,
    /// `wait` or `background`.
    pub acks: String,
    /// This broker's host, as the head has it.
    pub owner: String,
    pub epoch: u64,
    pub has_standby: bool,
    /// The age of the oldest write that a takeover would not find.
    pub lag_ms: u64,
    /// Writes that wait in memory.
    pub buffered_bytes: u64,
    pub last_checkpoint_ms: Option<i64>,
    pub requests: Requests,
    pub outage: Option<Outage>,
    /// Why checkpoints fail, and with them erasure in the bucket.
    pub failure: Option<String>,
}

/// Writes do not reach the bucket.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Outage {
    pub for_ms: u64,
    pub cause: String,
}

impl BucketStatus {
    pub(in crate::store) fn of(replication: &Replication) -> Self {
        let replica = &replication.replica;
        let (journal, ownership) = (&replica.journal, &replica.ownership);
        let (lag, buffered_bytes) = journal.lag();
        let failure = replica.agenda.failure().map(|it| it.to_string());
        Self {
            url: journal.client.url().to_owned(),
            acks: if replica.config.holds_acks {
                "wait"
            } else {
                "background"
            }
            .into(),
            owner: ownership.owner.clone(),
            epoch: ownership.epoch,
            has_standby: ownership.is_watched(),
            lag_ms: lag.as_millis() as u64,
            buffered_bytes: buffered_bytes as u64,
            last_checkpoint_ms: *replication.published_ms.lock(),
            requests: journal.client.requests(),
            outage: journal.outage().map(|it| Outage {
                for_ms: it.since.elapsed().as_millis() as u64,
                cause: it.cause,
            }),
            failure: replication.trouble().map(|it| it.cause).or(failure),
        }
    }

    /// In sentences for an operator.
    pub fn troubles(&self) -> Option<String> {
        let Self { url, .. } = self;
        let effect = match self.acks == "wait" {
            true => "writes are refused",
            false => "new writes are only on this disk",
        };
        let outage = self.outage.as_ref().map(|Outage { for_ms, cause }| {
            format!(
                "the bucket {url} has been down for {} s, so {effect}: {cause}",
                for_ms / 1000
            )
        });
        outage.or(self.failure.as_ref().map(|cause| {
            format!("checkpoints fail, so nothing is erased in the bucket {url}: {cause}")
        }))
    }
}
