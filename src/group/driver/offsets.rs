//! Writing and reading offsets, and telling the store when a group starts afresh.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::runtime::{Part, Records};
use super::{Groups, duration};
use crate::group::error::GroupError;
use crate::group::record::TopicPartition;
use crate::group::request::{CommitOptions, CommitRequest, FetchRequest};
use crate::group::view::TopicOffsets;
use crate::store::StorageError;

/// One for each offset of a request, in its order.
type Results = Vec<Result<(), GroupError>>;

impl Groups {
    /// A member's heartbeats wait behind its commit on one connection. So through a stall of the
    /// disk its commit fails, retriably, well within its session. It may still be stored later.
    pub async fn commit_offsets(&self, request: CommitRequest, options: CommitOptions) -> Results {
        let (group, member, count) = (
            &request.group_id,
            &request.identity.member_id,
            request.offsets.len(),
        );
        let limit = match self.read(|it| it.session_timeout_ms(group, member)) {
            Some(session_ms) => duration(self.config.commit_timeout_ms.min(session_ms / 3)),
            None if request.identity.generation >= 0 => duration(self.config.commit_timeout_ms),
            None => Duration::MAX,
        };
        let results = (self.runtime).within(limit, || self.queue_commit(request, options));
        results
            .await
            .unwrap_or_else(|error| vec![Err(error); count])
    }

    /// Queues a commit at once, so that a caller can order it under a lock of its own.
    pub fn queue_commit(
        &self,
        request: CommitRequest,
        options: CommitOptions,
    ) -> impl Future<Output = Results> {
        let (group, count) = (Arc::<str>::from(&*request.group_id), request.offsets.len());
        let ticket = self.runtime.write(move |coordinator, now| {
            let mut plan = coordinator.plan_commit(&request, options, now);
            let records = mem::take(&mut plan.records);
            (plan, Records::AllOrNone(records))
        });
        async move {
            let Ok(mut done) = ticket.await else {
                return vec![Err(GroupError::Unavailable); count];
            };
            let mut plan = mem::take(&mut done.planned);
            if done.written.is_err() {
                plan.fail(&GroupError::Unavailable);
            }
            drop(done);
            for error in plan.results.iter().filter_map(|it| it.as_ref().err()) {
                self.note(&group, error);
            }
            for (at, offset) in plan.resets {
                if let Err(error) = self.forget_missed_if_at_start(&group, at, offset).await {
                    tracing::warn!(?group, "could not clear missed deletes: {error}");
                }
            }
            plan.results
        }
    }

    /// A group that is sent back to the start builds its copy anew, so what it missed is history.
    /// An offset between 0 and the start is only a stale one.
    async fn forget_missed_if_at_start(
        &self,
        group: &Arc<str>,
        at: TopicPartition,
        offset: i64,
    ) -> Result<(), StorageError> {
        if let Some(partition) = self.runtime.partition(at)
            && partition
                .missed(|listed| listed.contains_key(group))
                .await?
            && [0, partition.offsets().await?.start].contains(&offset)
        {
            partition.forget_missed(std::slice::from_ref(group)).await?;
        }
        Ok(())
    }

    /// Commits or drops a producer's pending offsets in every group, all at once. Doing it again
    /// changes nothing.
    pub async fn end_transaction(
        &self,
        producer_id: i64,
        commit: bool,
    ) -> Result<(), StorageError> {
        let ticket = (self.runtime).write(move |it, _| {
            (
                (),
                Records::AllOrNone(it.plan_transaction_end(producer_id, commit)),
            )
        });
        ticket.await?.written
    }

    /// The producers whose open transactions hold offsets.
    pub fn pending_producers(&self) -> Vec<i64> {
        self.read(|it| it.pending_producers())
    }

    pub async fn fetch_offsets(
        &self,
        request: &FetchRequest,
    ) -> Result<Vec<TopicOffsets>, GroupError> {
        let limit = duration(self.config.commit_timeout_ms);
        let settled = || (self.runtime).settled(&request.group_id, Part::Offsets, limit);
        // First for a commit that was admitted before this member took over, and is being written.
        settled().await?;
        let offsets = self.read(|it| it.fetch(request))?;
        settled().await?;
        Ok(offsets)
    }
}
