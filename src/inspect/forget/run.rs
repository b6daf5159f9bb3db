//! One job of `forget` or `erase`, from its draft to its signed receipt.

use std::sync::Arc;

use serde_json::Value;

use super::clearing::{Cleared, Clearing, Method};
use super::jobs::Job;
use super::order::{Order, Target};
use super::receipt::{Requester, Statement};
use super::tally::{set_aside, unjudged};
use crate::auth::acl::Operation;
use crate::batch::{Checked, Delete};
use crate::group::MetadataFilter;
use crate::inspect::removal::{Forecast, Removal};
use crate::inspect::report::SearchRequest;
use crate::inspect::text::count;
use crate::inspect::{InspectError, Inspector};
use crate::receipt::Erasure;
use crate::selector::Selector;
use crate::store::{Partition, Query, Search, StorageError};

/// What a job did.
#[derive(Default)]
pub struct Outcome {
    pub partitions: Vec<(Arc<Partition>, Cleared)>,
    pub(super) offset_metadata: u64,
    pub(super) is_cancelled: bool,
    /// Those that are about no one partition.
    pub reasons: Vec<String>,
    /// Of the last tombstone whose own key matches.
    pub key_removal: Option<Removal>,
}

impl Inspector {
    /// Gives the signed receipt.
    pub async fn forget(&self, request: SearchRequest) -> Result<Value, InspectError> {
        let job = self.start_job("forget", request.job.as_deref())?;
        let requester = Requester::of(&request)?;
        let order = self.order(&request, Operation::Delete).await?;
        Ok(self.run(&job, &order, Method::Forget, requester).await?.1)
    }

    pub(in crate::inspect) async fn run_erase(
        &self,
        order: &Order,
    ) -> Result<(Outcome, Value), InspectError> {
        let job = self.start_job("erase", None)?;
        self.run(&job, order, Method::Erase, Requester::default())
            .await
    }

    async fn run(
        &self,
        job: &Job,
        order: &Order,
        method: Method,
        requester: Requester,
    ) -> Result<(Outcome, Value), InspectError> {
        let receipts = &self.broker.receipts;
        let fingerprint = |it: &Selector| it.fingerprint(&receipts.fingerprint_key);
        let end = |it: &Target| {
            let id = it.partition.id();
            Some(((id.topic_id, id.index), it.end_offset.clone().ok()?))
        };
        // What the job has to leave here must not go from a backup.
        let spare = |it: &Arc<Partition>| ((it.id().topic_id, it.id().index), Erasure::SPARED);
        let withheld = order.withheld.all.iter().flat_map(|it| &it.partitions);
        let ends = order.targets.iter().filter_map(end);
        let mut erasure = Erasure {
            fingerprints: order.selectors.iter().map(fingerprint).collect(),
            partial: order.partial,
            topics: Some(order.pattern.text.clone()),
            end_offsets: ends.chain(withheld.map(spare)).collect(),
        };
        let statement = Statement::new(self, job, order, requester, &erasure.fingerprints);
        let begun = receipts
            .begin(job.id, statement.draft(), erasure.clone())
            .await;
        begun.map_err(|error| {
            InspectError::Failed(format!(
                "nothing was changed, since no receipt could be stored: {error}"
            ))
        })?;

        let mut outcome = self.clear_all(job, order, method).await;
        let settled = self.broker.store.settle_bucket().await;
        let doubt = |error| format!("the bucket may still hold what was removed: {error}");
        outcome.reasons.extend(settled.as_ref().err().map(doubt));
        let receipt = statement.receipt(&outcome);
        drop(statement);
        let verdict = if receipt.complete {
            "complete"
        } else {
            "NOT complete"
        };
        let removed = outcome
            .partitions
            .iter()
            .map(|(_, it)| it.records_removed)
            .sum();
        // Not even a selector's digest is logged: a short one can be guessed from it.
        let removed = count(removed, "record");
        let scope = match &receipt.topics[..] {
            [only] => format!("topic {}", only.topic),
            all => count(all.len() as u64, "topic"),
        };
        (self.caller).audit(format_args!(
            "{} {}: {removed} removed, {verdict}, in {scope}",
            job.command, job.id
        ));
        let spared = outcome.partitions.iter().filter(|it| !it.1.took_effect());
        let spared = Vec::from_iter(spared.map(|it| spare(&it.0)));
        let stored = async {
            if !spared.is_empty() {
                erasure.end_offsets.extend(spared);
                receipts.add(job.id, 0, erasure).await?;
            }
            let receipt = serde_json::to_value(receipt).expect("our own types serialize");
            receipts.finish(job.id, receipt).await
        };
        let receipt = stored.await.map_err(|error| {
            InspectError::Failed(format!(
                "job {} has ended, but its receipt could not be stored: {error}. Run it again",
                job.id
            ))
        })?;
        if settled.is_ok()
            && !self.broker.config.bucket.holds_acks
            && let Err(error) = self.broker.store.settle_bucket().await
        {
            tracing::warn!(
                "the receipt of {} is only on this disk for now: {error}",
                job.id
            );
        }
        Ok((outcome, receipt))
    }

    async fn clear_all(&self, job: &Job, order: &Order, method: Method) -> Outcome {
        let (mut outcome, mut clearing) = (Outcome::default(), Clearing::new(self, job, method));
        order.announce_size(&job.control).await;
        let mut begun = Vec::new();
        for Target { partition, .. } in &order.targets {
            begun.push(match (method, &order.selectors[..]) {
                (Method::Erase, [Selector::Key(key)]) => self.delete_at_once(partition, key).await,
                _ => Cleared::default(),
            });
        }
        for (target, mut cleared) in order.targets.iter().zip(begun) {
            if job.control.is_cancelled() {
                break;
            }
            let partition = &target.partition;
            match &target.end_offset {
                Ok(end_offset) => {
                    let query = Query {
                        matcher: order.matcher.clone(),
                        // `erase` says that no value is left, whenever it came.
                        end_offset: if method == Method::Erase {
                            i64::MAX
                        } else {
                            *end_offset
                        },
                        listed_max: 0,
                    };
                    let is_spared = order.pattern.spares(&partition.id().topic);
                    clearing
                        .clear(partition, query, is_spared, &mut cleared)
                        .await;
                    cleared.reasons.extend(unjudged(&cleared.after));
                }
                Err(error) => cleared
                    .reasons
                    .push(format!("it could not be searched: {error}")),
            }
            outcome.partitions.push((partition.clone(), cleared));
        }
        if order.has_texts() && !job.control.is_cancelled() {
            let [own, seen] = [Operation::Delete, Operation::Describe]
                .map(|right| self.metadata_filter(&order.matcher, &order.pattern, right));
            outcome.offset_metadata = self.clear_metadata(own.clone(), &mut outcome.reasons).await;
            if self.caller.is_bound() {
                outcome.reasons.extend(self.metadata_left(own, seen).await);
            }
        }
        outcome.reasons.extend(order.withheld.reasons.clone());
        outcome.reasons.extend(self.stray_dirs(&order.pattern));
        outcome.is_cancelled = job.control.is_cancelled();
        (outcome.reasons).extend(outcome.is_cancelled.then(|| "the job was cancelled".into()));
        for (partition, cleared) in &outcome.partitions {
            let removal = self
                .removal_of(partition, cleared.last_matching_tombstone)
                .await;
            let removals = outcome.key_removal.take().into_iter().chain(removal);
            outcome.key_removal = removals.max_by_key(|it| it.goes_at_ms.unwrap_or(i64::MAX));
        }
        outcome
    }

    /// Consumers learn of an `erase` before its slow search, and even if that fails.
    async fn delete_at_once(&self, partition: &Arc<Partition>, key: &[u8]) -> Cleared {
        let mut cleared = Cleared::default();
        if !partition.config().compact {
            return cleared;
        }
        let column_family = match partition.find_key(key, Search::Latest).await {
            Ok(mut found) => match found.versions.pop().filter(|it| it.value.is_some()) {
                Some(live) => live.column_family,
                None => return cleared,
            },
            Err(_) => None,
        };
        let key = key.to_vec();
        let tombstone = Checked::from_deletes(&[Delete { key, column_family }], self.now_ms());
        // The search finds what a refusal has left, and gives the reason.
        if let Ok(appended) = partition.append(tombstone).await {
            cleared.tombstones_written = 1;
            cleared.last_tombstone = Some(appended.base_offset);
            cleared.last_matching_tombstone = cleared.last_tombstone;
        }
        cleared
    }

    /// Says how many offsets had metadata that matches.
    pub(super) async fn clear_metadata(
        &self,
        filter: MetadataFilter,
        reasons: &mut Vec<String>,
    ) -> u64 {
        let (groups, mut matches) = (&self.broker.groups, 0);
        let cleared = async {
            let mut found = groups.find_metadata(filter.clone()).await?;
            matches = found.count();
            if matches > 0 {
                groups.clear_metadata(found, filter.clone()).await?;
                found = groups.find_metadata(filter).await?;
            }
            let left = (found.count() > 0).then(|| {
                let left = count(found.count(), "offset");
                format!("{left} left, in an open transaction or committed again")
            });
            let retired = groups.retired_files().await?;
            let retired = retired.iter().map(|obstacle| self.describe(obstacle));
            let damaged = set_aside(groups.damaged_files().await);
            Ok::<_, StorageError>(Vec::from_iter(retired.chain(left).chain(damaged)))
        };
        let doubts = cleared
            .await
            .unwrap_or_else(|error| vec![error.to_string()]);
        reasons.extend(
            doubts
                .iter()
                .map(|it| format!("the metadata of committed offsets: {it}")),
        );
        matches
    }

    /// Why `find` would still show the caller some metadata.
    async fn metadata_left(&self, own: MetadataFilter, seen: MetadataFilter) -> Option<String> {
        let others: MetadataFilter =
            Arc::new(move |group, at, text| seen(group, at, text) && !own(group, at, text));
        let why = match self.broker.groups.find_metadata(others).await {
            Ok(found) => format!(
                "the user lacks Delete on group {:?}",
                found.iter().next()?.0
            ),
            Err(error) => error.to_string(),
        };
        Some(format!("the metadata of committed offsets: {why}"))
    }

    async fn removal_of(&self, partition: &Partition, tombstone: Option<i64>) -> Option<Removal> {
        let estimate = partition.estimate(tombstone?).await.ok()?;
        let forecast = Forecast {
            inspector: self,
            partition,
            config: &partition.config(),
            status: partition.status().await.ok()?,
        };
        Some(forecast.tombstone(tombstone?, estimate))
    }
}
