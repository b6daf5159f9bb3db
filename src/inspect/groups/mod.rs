//! The groups' part of `status` and of the metrics. Each list has a limit, since a broker may hold
//! a million offsets and be asked every second.

mod change;
mod list;

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::Inspector;
use super::report::{GroupStatus, MissedDelete, Omitted, Position, TopicStatus, TopicTotal};
use super::text::shell_word;
use crate::catalog::Topic;
use crate::group::repair::LOST_GROUPS;

/// An entry counts once more for each this many bytes of its group's name.
const NAME_UNIT_BYTES: usize = 128;

/// What is left of a list's limit.
struct Room(usize);

impl Room {
    /// Takes all of a group's entries, or none.
    fn take(&mut self, group: &str, entries: usize) -> bool {
        let left = self
            .0
            .checked_sub(entries * (1 + group.len() / NAME_UNIT_BYTES));
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}

impl Inspector {
    /// The groups in the order of their names, with their positions in `topics`. Under the limit,
    /// those that have members come first.
    pub(super) async fn groups(
        &self,
        topics: &HashMap<Uuid, &TopicStatus>,
        only: Option<Uuid>,
        limit: usize,
        omitted: &mut Omitted,
    ) -> Vec<GroupStatus> {
        let (mut listed, mut all) = (Vec::new(), self.broker.groups.sizes(only));
        all.retain(|(name, _)| self.sees_group(name));
        all.sort_by_key(|&(_, members)| members == 0);
        let (mut for_groups, mut for_totals, mut for_positions) =
            (Room(limit), Room(limit), Room(limit));
        for (name, members) in all {
            if !for_groups.take(&name, 1) {
                omitted.groups += 1;
                continue;
            }
            tokio::task::coop::consume_budget().await;
            let mut offsets = self.broker.groups.offsets_of(&name, only);
            offsets.retain(|(at, _)| topics.contains_key(&at.topic_id));
            let has_positions = for_positions.take(&name, offsets.len());
            let (mut positions, mut totals) = (Vec::new(), Vec::new());
            for run in offsets.chunk_by(|a, b| a.0.topic_id == b.0.topic_id) {
                let topic = topics[&run[0].0.topic_id];
                let mut total = TopicTotal {
                    topic: topic.topic.clone(),
                    offset: 0,
                    lag: 0,
                };
                for &(at, offset) in run {
                    let end_offset = topic
                        .partitions
                        .get(at.index as usize)
                        .map_or(0, |it| it.end_offset);
                    let (partition, lag) = (at.index, (end_offset - offset).max(0));
                    (total.offset, total.lag) =
                        (total.offset.saturating_add(offset), total.lag + lag);
                    let topic = || total.topic.clone();
                    positions.extend(has_positions.then(|| Position {
                        topic: topic(),
                        partition,
                        offset,
                        lag,
                    }));
                }
                totals.push(total);
            }
            omitted.positions += if has_positions { 0 } else { offsets.len() };
            positions.sort_by(|a, b| a.topic.cmp(&b.topic));
            listed.push(GroupStatus {
                group: name.to_string(),
                members,
                lag: totals.iter().map(|total| total.lag).sum(),
                positions,
                totals: if for_totals.take(&name, totals.len()) {
                    totals
                } else {
                    Vec::new()
                },
            });
        }
        listed.sort_by(|a, b| a.group.cmp(&b.group));
        listed
    }

    /// In the order of their groups and topics.
    pub(super) async fn missed_deletes(
        &self,
        topics: &[&Arc<Topic>],
        only: Option<&str>,
        limit: usize,
        omitted: &mut Omitted,
    ) -> Vec<MissedDelete> {
        let (mut listed, mut room) = (Vec::new(), Room(limit));
        for topic in topics {
            for partition in &topic.partitions {
                let some = partition.missed(|all| {
                    let is_asked = |group: &str| only.is_none_or(|only| only == group);
                    let asked = || all.values().filter(|it| is_asked(&it.group));
                    let seen = || asked().filter(|it| self.sees_group(&it.group));
                    let some = seen().take_while(|it| room.take(&it.group, 1));
                    (Vec::from_iter(some.cloned()), seen().count())
                });
                let (some, count) = some.await.unwrap_or_default();
                omitted.missed_deletes += count - some.len();
                listed.extend(some.into_iter().map(|missed| MissedDelete {
                    group: missed.group.to_string(),
                    topic: topic.name.to_string(),
                    partition: partition.id().index,
                    at_ms: missed.wall_ms,
                    cure: cure(&missed.group, &topic.name),
                }));
            }
        }
        listed.sort_by(|a, b| (&a.group, &a.topic).cmp(&(&b.group, &b.topic)));
        listed
    }
}

fn cure(group: &str, topic: &str) -> String {
    if group == LOST_GROUPS {
        return format!(
            "It stands for the groups whose offsets a repair lost. Have each that was behind empty \
             its own copy of the data and replay. Then: lastword groups delete {}",
            shell_word(group)
        );
    }
    format!(
        "Stop the group and empty its own copy of the data, then replay: a replay alone keeps the \
         deleted key. To replay: lastword groups reset --topic {topic} {}{}",
        if group.starts_with('-') { "-- " } else { "" },
        shell_word(group)
    )
}
