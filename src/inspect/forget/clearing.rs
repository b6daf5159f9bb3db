//! Removing what matches from one partition: search, write tombstones, rewrite, and search again.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::jobs::Job;
use super::tally::set_aside;
use crate::inspect::Inspector;
use crate::inspect::text::count;
use crate::receipt::Erasure;
use crate::selector::Selector;
use crate::store::{
    Findings, Forgetting, Obstacle, Partition, Query, Searched, StorageError, Survey,
};

/// How often a partition is cleared again for what an ended transaction or a producer has left.
const RETRIES_MAX: usize = 3;
/// How long one job waits, in all, for open transactions.
const TRANSACTION_WAIT_MAX: Duration = Duration::from_secs(3);
/// A reader that holds a replaced file is cut off well within this. A backup may take longer.
const RETIRED_WAIT_MAX: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

const SPARED: &str = "other people's records may need these schemas. To remove them all the same, \
                      name this topic in --topics";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    /// Rewrites only the segments that hold a match.
    Forget,
    /// Compacts the log first, so that the key's tombstone begins its retention at once.
    Erase,
    /// In a copy: aborts the transactions that are in the way, and records no erasure.
    Repeat,
}

/// What became of one partition.
#[derive(Default)]
pub struct Cleared {
    pub before: Findings,
    pub after: Findings,
    /// The last search.
    pub searched: Option<Searched>,
    pub records_removed: u64,
    pub tombstones_written: u64,
    /// The last tombstone that deletes a match, and the last one whose own key matches.
    pub last_tombstone: Option<i64>,
    pub last_matching_tombstone: Option<i64>,
    /// Why something that matches is left, or may be, apart from records that could not be judged.
    pub reasons: Vec<String>,
}

/// One job's way through its partitions.
pub(super) struct Clearing<'a> {
    inspector: &'a Inspector,
    job: &'a Job,
    method: Method,
    erasures_recorded: u32,
    transaction_wait: Duration,
    retired_wait: Duration,
}

impl<'a> Clearing<'a> {
    pub fn new(inspector: &'a Inspector, job: &'a Job, method: Method) -> Self {
        Self {
            inspector,
            job,
            method,
            erasures_recorded: 0,
            transaction_wait: TRANSACTION_WAIT_MAX,
            retired_wait: RETIRED_WAIT_MAX,
        }
    }

    /// A partition that `is_spared` is only searched.
    pub async fn clear(
        &mut self,
        partition: &Arc<Partition>,
        query: Query,
        is_spared: bool,
        cleared: &mut Cleared,
    ) {
        let hindrance = is_spared.then(|| SPARED.to_owned());
        match self.rounds(partition, query, hindrance, cleared).await {
            Ok(()) => {}
            // Its files go with it, and the job looks for any that are left.
            Err(StorageError::Removed) => cleared.after = Findings::default(),
            Err(StorageError::Cancelled) if self.job.control.is_cancelled() => {}
            Err(StorageError::Cancelled) => {
                (cleared.reasons).push("the topic's settings changed during the job".into())
            }
            Err(error) if cleared.searched.is_none() => {
                (cleared.reasons).push(format!("it could not be searched: {error}"))
            }
            Err(error) => cleared
                .reasons
                .push(format!("it could not be cleared: {error}")),
        }
    }

    async fn rounds(
        &mut self,
        partition: &Arc<Partition>,
        query: Query,
        mut hindrance: Option<String>,
        cleared: &mut Cleared,
    ) -> Result<(), StorageError> {
        let control = &self.job.control;
        let forgetting = Forgetting { partition, control };
        let mut retries = 0;
        loop {
            let survey = forgetting.survey(query.clone()).await?;
            let is_first = cleared.searched.replace(survey.searched()).is_none();
            if is_first {
                cleared.before = survey.findings.clone();
            }
            cleared.after = survey.findings.clone();
            cleared.note_tombstones(&survey);
            if cleared.after.unwanted() == 0 || hindrance.is_some() || retries > RETRIES_MAX {
                break;
            }
            let (is_cut_short, removed) = (survey.disposal.is_cut_short, cleared.records_removed);
            let compacts = is_first && self.method == Method::Erase;
            hindrance = self.round(&forgetting, survey, compacts, cleared).await?;
            retries += usize::from(!is_cut_short || cleared.records_removed == removed);
            control.expect(partition.status().await?.size_bytes);
        }
        let after = &cleared.after;
        if after.unwanted() > 0 {
            let noun = if after.values == after.unwanted() {
                "value"
            } else {
                "record"
            };
            let why = hindrance.unwrap_or_else(|| "producers go on writing more".into());
            (cleared.reasons).push(format!(
                "{} left, because {why}",
                count(after.unwanted(), noun)
            ));
        }
        cleared.reasons.extend(self.retired_files(partition).await?);
        cleared
            .reasons
            .extend(set_aside(partition.damaged_files().await));
        Ok(())
    }

    /// Removes what one search found, and says what kept it from that.
    async fn round(
        &mut self,
        forgetting: &Forgetting<'_>,
        survey: Survey,
        compacts: bool,
        cleared: &mut Cleared,
    ) -> Result<Option<String>, StorageError> {
        let (inspector, partition) = (self.inspector, forgetting.partition);
        let (mut survey, written, refusal) = forgetting.delete_keys(survey).await?;
        cleared.tombstones_written += written;
        cleared.note_tombstones(&survey);
        let refusal = refusal.map(|error| format!("a tombstone could not be written: {error}"));
        let (disposal, mut obstacle) = (&mut survey.disposal, None);
        let mut redaction = disposal.take_redaction();
        redaction.is_repeated = self.method == Method::Repeat;
        if compacts && !redaction.deleted_keys.is_empty() {
            let pass = partition.erase_now().await?;
            obstacle = pass.obstacle;
            cleared.records_removed +=
                redaction.removed.len() as u64 * u64::from(obstacle.is_none());
        } else if !redaction.is_empty() {
            self.record_keys(partition, &redaction.deleted_keys).await?;
            let (done, ended) = forgetting.redact(redaction, disposal.is_compacted).await;
            cleared.records_removed += done.records_removed;
            obstacle = ended.map(|()| done.obstacle)?;
        }
        if let Some((producer_id, offset)) = disposal.open_transaction()
            && obstacle.is_none()
        {
            obstacle = self.outwait(partition, producer_id, offset).await?;
        }
        Ok(refusal.or(obstacle.map(|obstacle| inspector.describe(&obstacle))))
    }

    /// In an older copy, such a key may have only values that do not match.
    async fn record_keys<'k>(
        &mut self,
        partition: &Partition,
        deleted: impl IntoIterator<Item = (&'k Vec<u8>, &'k i64)>,
    ) -> Result<(), StorageError> {
        let (receipts, id) = (&self.inspector.broker.receipts, partition.id());
        let fingerprint = |(key, &offset): (&Vec<u8>, &i64)| {
            (
                Selector::Key(key.clone()).fingerprint(&receipts.fingerprint_key),
                offset,
            )
        };
        let (fingerprints, tombstones): (Vec<_>, Vec<_>) =
            deleted.into_iter().map(fingerprint).unzip();
        let Some(&end) = tombstones
            .iter()
            .max()
            .filter(|_| self.method != Method::Repeat)
        else {
            return Ok(());
        };
        self.erasures_recorded += 1;
        let erasure = Erasure {
            fingerprints,
            partial: false,
            topics: None,
            end_offsets: [((id.topic_id, id.index), end)].into(),
        };
        receipts
            .add(self.job.id, self.erasures_recorded, erasure)
            .await
    }

    /// Waits for a transaction to end, and gives it as an obstacle if it does not.
    async fn outwait(
        &mut self,
        partition: &Partition,
        producer_id: i64,
        offset: i64,
    ) -> Result<Option<Obstacle>, StorageError> {
        if self.method == Method::Repeat {
            self.inspector
                .broker
                .transactions
                .abort(producer_id)
                .await?;
        }
        let end = partition.offsets().await?.high_watermark.max(offset + 1);
        loop {
            let producers = partition.producers().await?;
            let producer = producers.iter().find(|it| it.producer_id == producer_id);
            let open = producer
                .and_then(|it| it.transaction_start)
                .filter(|&it| it < end);
            match open {
                Some(_) if wait(&mut self.transaction_wait).await => {}
                open => {
                    return Ok(open.map(|first_offset| Obstacle::OpenTransaction {
                        producer_id,
                        first_offset,
                    }));
                }
            }
        }
    }

    /// No search sees replaced files, so these are counted after the last one.
    async fn retired_files(&mut self, partition: &Partition) -> Result<Vec<String>, StorageError> {
        loop {
            let retired = partition.retired_files().await?;
            if retired.is_empty() || !wait(&mut self.retired_wait).await {
                return Ok(retired
                    .iter()
                    .map(|it| self.inspector.describe(it))
                    .collect());
            }
        }
    }
}

/// Waits a moment, if `allowance` is not used up.
async fn wait(allowance: &mut Duration) -> bool {
    if allowance.is_zero() {
        return false;
    }
    let began = Instant::now();
    sleep(POLL).await;
    *allowance = allowance.saturating_sub(began.elapsed());
    true
}

impl Cleared {
    /// Whether the job removed something, or found that nothing had to go.
    pub(super) fn took_effect(&self) -> bool {
        self.records_removed + self.tombstones_written > 0 || self.after.unwanted() == 0
    }

    fn note_tombstones(&mut self, survey: &Survey) {
        let disposal = &survey.disposal;
        self.last_tombstone = self.last_tombstone.max(disposal.last_tombstone);
        self.last_matching_tombstone =
            (self.last_matching_tombstone).max(disposal.last_matching_tombstone);
    }
}
