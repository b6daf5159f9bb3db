//! Wording a job's receipt.

use super::jobs::Job;
use super::mask::Mask;
use super::order::{Order, Target};
use super::run::Outcome;
use super::tally::at;
use crate::config::BucketConfig;
use crate::inspect::report::{
    Receipt, SearchRequest, SelectorDigest, Tally, TopicForgotten, UnreadIn,
};
use crate::inspect::text::time;
use crate::inspect::{InspectError, Inspector};
use crate::selector::Fingerprint;

const STATED_BYTES_MAX: usize = 1000;
const GROUPS_LISTED_MAX: usize = 1000;
const REASONS_MAX: usize = 1000;

const OUT_OF_REACH: [&str; 3] = [
    "backups and snapshots of the data directory",
    "copies that consumers keep, other topics among them",
    "blocks that the file system has freed but not yet overwritten",
];
const OUT_OF_REACH_WITH_BUCKET: [&str; 2] = [
    "the disks of brokers that have served this bucket before",
    "copies that the bucket's provider keeps, such as replicas and soft-deleted objects",
];
const OLD_VERSIONS: &str = "old versions of the bucket's objects";
const NOT_SEARCHED: [&str; 2] = [
    "data that a client encrypted, compressed or encoded inside a record, as in base64",
    "the names of topics, groups, clients, transactions and users",
];

const BEYOND_RIGHTS: &str =
    "topics that the user may not describe, and offsets' metadata in groups that it may not delete";

/// Where copies may be that no erasure finds.
pub fn out_of_reach(bucket: &BucketConfig) -> impl Iterator<Item = &'static str> + use<> {
    let versions = bucket.allows_versions.then_some(OLD_VERSIONS);
    let of_bucket = OUT_OF_REACH_WITH_BUCKET.into_iter().chain(versions);
    (OUT_OF_REACH.into_iter()).chain(
        bucket
            .url
            .is_some()
            .then_some(of_bucket)
            .into_iter()
            .flatten(),
    )
}

/// Who asked, and why.
#[derive(Default)]
pub struct Requester {
    pub name: Option<String>,
    pub reason: Option<String>,
    pub skipped_rows: Vec<u64>,
}

impl Requester {
    pub(super) fn of(request: &SearchRequest) -> Result<Self, InspectError> {
        let stated = [&request.reason, &request.requested_by];
        if stated
            .into_iter()
            .flatten()
            .any(|it| it.len() > STATED_BYTES_MAX)
        {
            let limit = format!("a reason or a name takes {STATED_BYTES_MAX} bytes at most");
            return Err(InspectError::Invalid(limit));
        }
        Ok(Self {
            name: request.requested_by.clone(),
            reason: request.reason.clone(),
            skipped_rows: request.skipped_rows.clone(),
        })
    }
}

/// What a receipt says whatever becomes of its job.
pub(super) struct Statement<'a> {
    inspector: &'a Inspector,
    job: &'a Job,
    order: &'a Order,
    requester: Requester,
    fingerprints: &'a [Fingerprint],
    mask: Mask,
    started_at_ms: i64,
}

impl<'a> Statement<'a> {
    pub fn new(
        inspector: &'a Inspector,
        job: &'a Job,
        order: &'a Order,
        requester: Requester,
        fingerprints: &'a [Fingerprint],
    ) -> Self {
        Self {
            inspector,
            job,
            order,
            requester,
            fingerprints,
            mask: Mask::new(&order.selectors),
            started_at_ms: inspector.now_ms(),
        }
    }

    /// The receipt of a job that the broker's stop ends.
    pub fn draft(&self) -> String {
        let unfinished = "the broker stopped before the job had ended, so the counts say nothing. \
                          Run the command again";
        let mut draft = self.receipt(&Outcome {
            reasons: vec![unfinished.into()],
            ..Outcome::default()
        });
        draft.tally.fields_not_seen.clear();
        serde_json::to_string(&draft).expect("our own types serialize")
    }

    pub fn receipt(&self, outcome: &Outcome) -> Receipt {
        let (order, requester, mask) = (self.order, &self.requester, &self.mask);
        let (at_ms, caller) = (self.inspector.now_ms(), &self.inspector.caller);
        let mut reasons = Vec::from_iter(outcome.reasons.iter().map(|it| mask.sentence(it)));
        let (mut tally, mut topics, mut groups) = (Tally::new(order), self.topics(), Vec::new());
        tally.matching_offset_metadata = outcome.offset_metadata;
        for (partition, cleared) in &outcome.partitions {
            let id = partition.id();
            tally.add(order, &cleared.before);
            cleared.searched.inspect(|&it| tally.searched.add(it));
            reasons.extend(
                cleared
                    .reasons
                    .iter()
                    .map(|it| at(partition, mask.sentence(it))),
            );
            let place = topics.partition_point(|it| *it.topic < *id.topic);
            topics[place].matches += cleared.before.records;
            topics[place].records_removed += cleared.records_removed;
            topics[place].tombstones_written += cleared.tombstones_written;
            topics[place].matches_left += cleared.after.unwanted();
            let behind = cleared
                .last_tombstone
                .map(|it| self.inspector.groups_before(partition, it));
            groups.extend(
                behind
                    .into_iter()
                    .flatten()
                    .map(|(group, offset)| UnreadIn {
                        group: mask.name(&group),
                        topic: id.topic.to_string(),
                        partition: id.index,
                        offset,
                    }),
            );
        }
        tally.fields_not_seen = tally
            .fields_not_seen
            .iter()
            .map(|it| mask.sentence(it))
            .collect();
        if reasons.len() > REASONS_MAX {
            let more = reasons.drain(REASONS_MAX..).count();
            reasons.push(format!("and {more} more"));
        }
        let groups_omitted = groups.drain(GROUPS_LISTED_MAX.min(groups.len())..).count() as u64;
        let digest = |(it, &row): (&Fingerprint, _)| SelectorDigest {
            kind: it.kind().to_owned(),
            keyed_hash: hex::encode(it.digest()),
            row,
        };
        let removal = outcome.key_removal.as_ref();
        Receipt {
            id: self.job.id,
            command: self.job.command.to_owned(),
            broker: self.inspector.identity(),
            complete: reasons.is_empty(),
            cancelled: outcome.is_cancelled,
            reasons,
            started_at_ms: self.started_at_ms,
            at_ms,
            time: time(at_ms),
            requested_by: requester.name.as_deref().map(|it| mask.name(it)),
            requested_from: caller.address().to_string(),
            user: self.job.user.clone(),
            reason: requester.reason.as_deref().map(|it| mask.name(it)),
            selectors: self
                .fingerprints
                .iter()
                .zip(&order.rows)
                .map(digest)
                .collect(),
            partial: order.partial,
            skipped_rows: requester.skipped_rows.clone(),
            tally,
            topics,
            topics_not_searched: order.withheld.topics.clone(),
            limited_by_acls: caller.is_bound(),
            groups_yet_to_read: groups,
            groups_omitted,
            key_goes_at_ms: removal.and_then(|it| it.goes_at_ms),
            key_fate: removal.map(|it| {
                format!(
                    "A key that matches is still in its tombstone. {}",
                    mask.sentence(&it.sentence)
                )
            }),
            cannot_reach: Vec::from_iter(
                out_of_reach(&self.inspector.broker.config.bucket)
                    .chain(NOT_SEARCHED)
                    .chain(caller.is_bound().then_some(BEYOND_RIGHTS))
                    .map(String::from),
            ),
        }
    }

    fn topics(&self) -> Vec<TopicForgotten> {
        let same_topic = |a: &Target, b: &Target| a.partition.id().topic == b.partition.id().topic;
        let topic = |targets: &[Target]| TopicForgotten {
            topic: targets[0].partition.id().topic.to_string(),
            end_offsets: targets
                .iter()
                .map(|it| it.end_offset.clone().unwrap_or(0))
                .collect(),
            ..TopicForgotten::default()
        };
        self.order.targets.chunk_by(same_topic).map(topic).collect()
    }
}
