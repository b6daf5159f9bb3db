//! `groups reset` and `groups delete`. A reset takes the rights of a commit.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::list::no_group;
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::Topic;
use crate::group::{CommitOptions, CommitRequest, GroupError, NewOffset, TopicPartition};
use crate::inspect::report::{Changed, Reset, ResetPosition, ResetRequest, ResetTarget};
use crate::inspect::text::quoted;
use crate::inspect::write::no_partition;
use crate::inspect::{InspectError, Inspector};
use crate::store::{Partition, StorageError};

impl Inspector {
    pub async fn delete_group(&self, name: String) -> Result<Changed, InspectError> {
        self.check(Operation::Delete, ResourceType::Group, &name)?;
        let mut deleted = self
            .broker
            .admin(&self.caller)
            .delete_groups(&[&name])
            .await;
        deleted.remove(0).map_err(|error| refusal(&name, error))?;
        Ok(Changed {
            name,
            changed: true,
            notes: Vec::new(),
        })
    }

    pub async fn reset_group(&self, request: ResetRequest) -> Result<Reset, InspectError> {
        let group = Arc::<str>::from(&*request.group);
        self.check(Operation::Read, ResourceType::Group, &group)?;
        let old = HashMap::from_iter(self.broker.groups.offsets_of(&group, None));
        let topics = self.topics_to_reset(&request, &old).await?;
        if !self.readers(&group).is_empty() {
            return Err(refusal(&group, GroupError::NonEmptyGroup));
        }
        let (mut positions, mut cured, mut notes) = (Vec::new(), Vec::new(), BTreeSet::new());
        for topic in &topics {
            if let Some(index) = request
                .partition
                .filter(|&it| topic.partition(it).is_none())
            {
                return Err(InspectError::NotFound(no_partition(topic, index)));
            }
            let is_asked =
                |it: &&Arc<Partition>| request.partition.is_none_or(|only| only == it.id().index);
            for partition in topic.partitions.iter().filter(is_asked) {
                let (index, offset) = (partition.id().index, target(partition, request.to).await?);
                let is_at_start = offset == partition.offsets().await?.start;
                let has_missed = partition.missed(|it| it.contains_key(&group)).await?;
                if has_missed && is_at_start {
                    cured.push(partition);
                    notes.insert("empty the group's own copy of the data before it starts again: a replay alone keeps the deleted key");
                } else if has_missed {
                    notes.insert("the group has missed a delete, and only a reset to the earliest offset clears that");
                }
                if matches!(request.to, ResetTarget::Offset(asked) if asked != offset) {
                    notes.insert("a partition that does not have that offset gets the nearest one");
                }
                positions.push(ResetPosition {
                    topic: topic.name.to_string(),
                    partition: index,
                    old_offset: old.get(&TopicPartition::new(topic.id, index)).copied(),
                    offset,
                    clears_missed_delete: has_missed && is_at_start,
                });
            }
        }
        if old.is_empty() && cured.is_empty() {
            notes.insert("the group had no offsets before, so check its name");
        }
        if !request.dry_run {
            self.commit(&group, &positions).await?;
            let names = Vec::from_iter(topics.iter().map(|it| &*it.name)).join(", ");
            (self.caller).audit(format_args!(
                "reset group {group:?} to {:?} in {names}",
                request.to
            ));
            // A commit alone does not clear it for a group that stands at the start already.
            for partition in cured {
                partition
                    .forget_missed(std::slice::from_ref(&group))
                    .await?;
            }
        }
        Ok(Reset {
            group: request.group,
            dry_run: request.dry_run,
            positions,
            notes: notes.into_iter().map(String::from).collect(),
        })
    }

    async fn topics_to_reset(
        &self,
        request: &ResetRequest,
        offsets: &HashMap<TopicPartition, i64>,
    ) -> Result<Vec<Arc<Topic>>, InspectError> {
        let mut names = BTreeSet::from_iter(request.topics.iter().cloned());
        if names.is_empty() {
            let seen = self.broker.topics_seen_by(&self.caller);
            let ids = BTreeSet::from_iter(offsets.keys().map(|it| it.topic_id));
            names.extend(
                seen.iter()
                    .filter(|it| ids.contains(&it.id))
                    .map(|it| it.name.to_string()),
            );
            let (seen, only) = (Vec::from_iter(&seen), Some(&*request.group));
            let missed = self
                .missed_deletes(&seen, only, usize::MAX, &mut Default::default())
                .await;
            names.extend(missed.into_iter().map(|it| it.topic));
        }
        if names.is_empty() {
            return Err(InspectError::NotFound(format!(
                "there is no group {} with offsets to reset. To give it some, name a topic",
                quoted(&request.group)
            )));
        }
        names
            .iter()
            .map(|name| self.topic(name, Operation::Read))
            .collect()
    }

    async fn commit(&self, group: &str, positions: &[ResetPosition]) -> Result<(), InspectError> {
        let offsets = positions.iter().map(|it| NewOffset {
            topic: it.topic.as_str().into(),
            partition: it.partition,
            offset: it.offset,
            leader_epoch: -1,
            metadata: String::new(),
        });
        let request = CommitRequest::from_outside(group, offsets.collect());
        let results = self
            .broker
            .groups
            .commit_offsets(request, CommitOptions::default());
        (results.await.into_iter()).try_for_each(|it| it.map_err(|error| refusal(group, error)))
    }
}

async fn target(partition: &Partition, to: ResetTarget) -> Result<i64, StorageError> {
    let offsets = partition.offsets().await?;
    let wanted = match to {
        ResetTarget::Earliest => 0,
        ResetTarget::Latest => i64::MAX,
        ResetTarget::Offset(offset) => offset,
        ResetTarget::TimeMs(time) => {
            let found = partition.offset_for_time(time.max(0), false).await?;
            found.map_or(i64::MAX, |it| it.offset)
        }
    };
    Ok(wanted.min(offsets.high_watermark).max(offsets.start))
}

fn refusal(group: &str, error: GroupError) -> InspectError {
    match error {
        GroupError::GroupNotFound => no_group(group),
        // The second is what a commit from outside gets, if a member has just joined.
        GroupError::NonEmptyGroup | GroupError::UnknownMember => InspectError::Invalid(format!(
            "the group {} has members: stop its consumers first. One that was killed stays a member \
             until its session times out",
            quoted(group)
        )),
        GroupError::Unavailable | GroupError::TimedOut => {
            InspectError::Failed(format!("{error}. `lastword health` may say why"))
        }
        _ => InspectError::Invalid(error.to_string()),
    }
}
