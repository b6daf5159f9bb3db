//! Giving groups the offsets that they have in the source.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::fault::{Fault, apart};
use super::report::Report;
use super::survey::{Positions, Survey};
use crate::broker::Broker;
use crate::group::{CommitOptions, CommitRequest, FetchRequest, GroupError, NewOffset};

pub struct GroupCopier<'a> {
    pub broker: &'a Broker,
    /// How many each copied topic has. Offsets in other topics are left alone.
    pub partitions: BTreeMap<&'a str, usize>,
    /// Whether a group that the source does not list is surely gone.
    pub may_delete: bool,
}

impl GroupCopier<'_> {
    /// `names` are the sorted groups of this survey and of earlier ones.
    pub async fn copy_all(
        &self,
        names: &[String],
        survey: &Survey,
        report: &mut Report,
    ) -> Result<(), Fault> {
        let mut wanted = Vec::new();
        for name in names {
            match survey.groups.get(name) {
                Some(Ok(group)) => wanted.push((name, self.within_copy(&group.positions))),
                Some(Err(reason)) => report.refuse("group", name, reason.clone()),
                None => wanted.extend(self.may_delete.then(|| (name, Positions::new()))),
            }
        }
        let outcomes = join_all(wanted.iter().map(|(name, it)| self.copy(name, it))).await;
        for ((name, positions), outcome) in wanted.into_iter().zip(outcomes) {
            match apart(outcome)? {
                Ok(has_lost) => {
                    (report.groups).extend((!positions.is_empty()).then(|| name.clone()));
                    if has_lost {
                        report.note("offsets that the source no longer has were removed", name);
                    }
                }
                Err(reason) => report.refuse("group", name, reason),
            }
        }
        for group in self.broker.groups.list() {
            let name = &*group.name;
            let is_imported = || names.binary_search_by_key(&name, |it| it).is_ok();
            let was_set = survey.groups.contains_key(name) || (self.may_delete && is_imported());
            if !was_set && self.positions(name).await.is_ok_and(|it| !it.is_empty()) {
                report.note("only the copy has offsets for the group", name);
            }
        }
        Ok(())
    }

    fn within_copy(&self, positions: &Positions) -> Positions {
        let mut positions = positions.clone();
        positions.retain(|(topic, index), _| {
            (self.partitions.get(&**topic)).is_some_and(|&count| (*index as usize) < count)
        });
        positions
    }

    /// The group's offsets here.
    async fn positions(&self, group: &str) -> Result<Positions, Fault> {
        let request = FetchRequest {
            group_id: group.to_owned(),
            member_id: None,
            member_epoch: -1,
            topics: None,
            require_stable: false,
        };
        let mut positions = Positions::new();
        for topic in self
            .broker
            .groups
            .fetch_offsets(&request)
            .await
            .map_err(fault)?
        {
            for (index, found) in topic.partitions {
                let position = found.map_err(fault)?.map(|it| (it.offset, it.metadata));
                positions.extend(position.map(|it| ((topic.topic.to_string(), index), it)));
            }
        }
        Ok(self.within_copy(&positions))
    }

    /// Makes its offsets equal to `wanted`, and reads them back. Says whether it has removed any.
    async fn copy(&self, group: &str, wanted: &Positions) -> Result<bool, Fault> {
        let groups = &self.broker.groups;
        let stale = self.positions(group).await?;
        let stale = stale.keys().filter(|place| !wanted.contains_key(place));
        let stale = Vec::from_iter(stale.map(|(topic, index)| (topic.as_str(), *index)));
        let mut results = Vec::new();
        if !stale.is_empty() {
            results = groups.delete_offsets(group, &stale).await.map_err(fault)?;
        }
        // Even if they are unchanged, since their retention counts from the commit.
        if !wanted.is_empty() {
            let committed = groups.commit_offsets(commit(group, wanted), CommitOptions::default());
            results.extend(committed.await);
        }
        Result::<(), _>::from_iter(results).map_err(fault)?;
        match self.positions(group).await? == *wanted {
            true => Ok(!stale.is_empty()),
            false => Err(Fault::refused(
                "its offsets were not stored as they were given",
            )),
        }
    }
}

fn commit(group: &str, positions: &Positions) -> CommitRequest {
    let offsets = positions
        .iter()
        .map(|((topic, index), (offset, metadata))| NewOffset {
            topic: topic.as_str().into(),
            partition: *index,
            offset: *offset,
            // With the source's, a consumer would wait for ever for this broker to reach it.
            leader_epoch: -1,
            metadata: metadata.clone(),
        });
    CommitRequest::from_outside(group, offsets.collect())
}

fn fault(error: GroupError) -> Fault {
    match error {
        GroupError::UnknownMember | GroupError::SubscribedToTopic => Fault::refused(
            "it had members when the copy was last served. Serve it until they have left",
        ),
        GroupError::Unavailable | GroupError::TimedOut => Fault::Failed(
            "cannot store the groups' offsets: the disk is full, or failing".to_owned(),
        ),
        other => Fault::refused(other),
    }
}
