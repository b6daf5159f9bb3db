//! Committing and fetching offsets, in and out of transactions.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use super::Coordinator;
use super::group::{Group, Membership};
use crate::group::error::GroupError;
use crate::group::offsets::{Offsets, Positions};
use crate::group::record::{Committed, Item, Record, TopicPartition, Value};
use crate::group::request::{CommitOptions, CommitRequest, FetchRequest, NewOffset};
use crate::group::step::{Now, Usage};
use crate::group::view::{FetchedOffset, TopicOffsets};

/// One commit is one write, made under the lock. This is room for about 100,000 partitions.
const COMMIT_BYTES_MAX: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct CommitPlan {
    /// One for each offset of the request, provided that the records are written.
    pub results: Vec<Result<(), GroupError>>,
    pub records: Vec<Record>,
    /// Offsets that were chosen, rather than reached by reading or only sent again.
    pub resets: Vec<(TopicPartition, i64)>,
}

impl CommitPlan {
    /// Fails every offset whose partition exists.
    pub fn fail(&mut self, error: &GroupError) {
        for result in &mut self.results {
            if *result != Err(GroupError::UnknownPartition) {
                *result = Err(error.clone());
            }
        }
        self.records.clear();
        self.resets.clear();
    }
}

impl Coordinator {
    pub fn plan_commit(
        &mut self,
        request: &CommitRequest,
        options: CommitOptions,
        now: Now,
    ) -> CommitPlan {
        let mut wanted = Positions::new();
        let mut plan = CommitPlan::default();
        for offset in &request.offsets {
            let checked = self.check_offset(offset, options, now);
            plan.results
                .push(checked.map(|checked| wanted.extend([checked])));
        }
        match self.admit_commit(request, &wanted, options, now) {
            Ok(()) => self.plan_records(request, wanted, &mut plan, now),
            Err(error) => plan.fail(&error),
        }
        plan
    }

    fn check_offset(
        &self,
        new: &NewOffset,
        options: CommitOptions,
        now: Now,
    ) -> Result<(TopicPartition, Committed), GroupError> {
        let partition = self.topics.partition(&new.topic, new.partition);
        let partition = partition.ok_or(GroupError::UnknownPartition)?;
        // Kafka's limit counts Java's characters.
        if new.metadata.encode_utf16().count() > self.config.offset_metadata_bytes_max {
            return Err(GroupError::MetadataTooLarge);
        }
        let committed = Committed {
            offset: new.offset,
            leader_epoch: new.leader_epoch,
            metadata: new.metadata.clone(),
            committed_ms: now.wall_ms,
            expires_ms: options
                .retention_ms
                .map(|it| now.wall_ms.saturating_add(it)),
        };
        Ok((partition, committed))
    }

    fn admit_commit(
        &mut self,
        request: &CommitRequest,
        wanted: &Positions,
        options: CommitOptions,
        now: Now,
    ) -> Result<(), GroupError> {
        let (name, from) = (request.group_id.as_str(), &request.identity);
        let transactional = request.transaction.is_some();
        match self.groups.get_mut(name).map(|group| &mut group.membership) {
            Some(Membership::Classic(group)) => group.admit_commit(from, transactional, now)?,
            Some(Membership::Consumer(group)) => {
                group.admit_commit(from, wanted.keys(), transactional, options.knows_epochs)?;
            }
            None if from.generation < 0 => self.admit_group(name)?,
            None if options.knows_epochs && self.is_restarted => {
                return Err(GroupError::UnknownMember);
            }
            None if options.knows_epochs => return Err(GroupError::GroupNotFound),
            None => return Err(GroupError::IllegalGeneration),
        }
        let bytes: usize = wanted.values().map(|it| it.bytes(name)).sum();
        if bytes > COMMIT_BYTES_MAX {
            return Err(GroupError::CommitTooLarge);
        }
        // A transaction's offset is about to replace the committed one, so a group that is not
        // growing can go on when the broker is at its limit.
        let offsets = self.groups.get(name).map(|group| &group.offsets);
        let replaced = wanted
            .keys()
            .filter_map(|partition| offsets?.get(None, partition));
        let replaced = replaced.map(|it| Usage::bytes(it.bytes(name))).sum();
        self.room().admit(Usage::bytes(bytes).less(replaced))
    }

    fn plan_records(
        &self,
        request: &CommitRequest,
        wanted: Positions,
        plan: &mut CommitPlan,
        now: Now,
    ) {
        let is_followed = now.liveness_ms < self.followed_until_ms;
        let name: Arc<str> = request.group_id.as_str().into();
        let new_group = Group::default();
        let group = self.groups.get(&name).unwrap_or(&new_group);
        for (partition, committed) in wanted {
            let record = |item: Item| (item.of(&name), Some(Value::Offset(committed.clone())));
            if let Some(producer_id) = request.transaction {
                plan.records
                    .push(record(Item::PendingOffset(producer_id, partition)));
                continue;
            }
            let old = group.offsets.get(None, &partition);
            let repeats = old.is_some_and(|it| it.offset == committed.offset && it.offset > 0);
            if (request.identity.generation < 0 && !repeats)
                || old.is_some_and(|it| it.offset > committed.offset)
            {
                plan.resets.push((partition, committed.offset));
            }
            if is_followed || !self.is_redundant(group, partition, &committed) {
                // The later commit wins, so an open transaction must not put its own back.
                let overtaken = group.offsets.transactions_on(partition);
                let overtaken = overtaken.map(|id| Item::PendingOffset(id, partition));
                plan.records.extend(
                    iter::once(Item::Offset(partition))
                        .chain(overtaken)
                        .map(record),
                );
            }
        }
    }

    /// Consumers commit every few seconds whether or not they have read anything. While the group
    /// reads the topic its offset cannot expire, so its time need only be roughly right, for the
    /// day that the group stops.
    fn is_redundant(&self, group: &Group, partition: TopicPartition, new: &Committed) -> bool {
        let slack_ms = self.retention_ms() / 100;
        let is_recent =
            |old: &Committed| new.committed_ms.saturating_sub(old.committed_ms) <= slack_ms;
        group
            .offsets
            .get(None, &partition)
            .is_some_and(|old| old.repeats(new) && is_recent(old))
            && !group.offsets.is_pending(partition)
            && self.may_read(group, partition)
    }

    pub(super) fn may_read(&self, group: &Group, partition: TopicPartition) -> bool {
        let topic = self.topics.by_id(partition.topic_id);
        topic.is_some_and(|topic| group.membership.may_read(&topic.name))
    }

    /// The producers whose open transactions hold offsets.
    pub fn pending_producers(&self) -> Vec<i64> {
        self.by_transaction.keys().copied().collect()
    }

    /// The records that end a producer's transaction in every group. None, if it has been ended.
    pub fn plan_transaction_end(&self, producer_id: i64, commit: bool) -> Vec<Record> {
        let mut records = Vec::new();
        for name in self.by_transaction.get(&producer_id).into_iter().flatten() {
            let Some(Group { offsets, .. }) = self.groups.get(name) else {
                continue;
            };
            for (&partition, committed) in offsets.pending.get(&producer_id).into_iter().flatten() {
                let record =
                    |item: Item, it: &Committed| (item.of(name), Some(Value::Offset(it.clone())));
                if commit && !self.topics.is_deleted(partition.topic_id) {
                    records.push(record(Item::Offset(partition), committed));
                    // The offset that was sent last wins, so those sent earlier become this one.
                    // Those sent later are written again, to stay later.
                    let mut is_earlier = true;
                    for other in offsets.transactions_on(partition) {
                        is_earlier &= other != producer_id;
                        let kept = offsets.get(Some(other), &partition).filter(|_| !is_earlier);
                        let item = Item::PendingOffset(other, partition);
                        records.extend(
                            (other != producer_id).then(|| record(item, kept.unwrap_or(committed))),
                        );
                    }
                }
                records.push((Item::PendingOffset(producer_id, partition).of(name), None));
            }
        }
        records
    }

    pub fn fetch(&self, request: &FetchRequest) -> Result<Vec<TopicOffsets>, GroupError> {
        let group = self.groups.get(request.group_id.as_str());
        if let Some(Membership::Consumer(group)) = group.map(|group| &group.membership) {
            group.admit_fetch(request.member_id.as_deref(), request.member_epoch)?;
        }
        let none = Offsets::default();
        let offsets = group.map_or(&none, |group| &group.offsets);
        let fetch = |partition: TopicPartition| -> FetchedOffset {
            if request.require_stable && offsets.is_pending(partition) {
                return Err(GroupError::UnstableOffset);
            }
            Ok(offsets.get(None, &partition).cloned())
        };
        let Some(topics) = &request.topics else {
            let all = self.topics.name_all(offsets.committed.keys()).into_iter();
            let all = all.map(|topic| {
                let fetch = |index| (index, fetch(TopicPartition::new(topic.id, index)));
                TopicOffsets {
                    partitions: topic.partitions.into_iter().map(fetch).collect(),
                    topic: topic.name,
                }
            });
            return Ok(all.collect());
        };
        // Answering a partition once keeps a small request from drawing a huge answer.
        let mut answered = HashSet::new();
        let named = topics.iter().map(|(topic, indexes)| {
            let fetch = |&index: &i32| match self.topics.partition(topic, index) {
                Some(partition) => answered
                    .insert(partition)
                    .then(|| (index, fetch(partition))),
                None => Some((index, Ok(None))),
            };
            TopicOffsets {
                topic: topic.as_str().into(),
                partitions: indexes.iter().filter_map(fetch).collect(),
            }
        });
        Ok(named.collect())
    }
}
