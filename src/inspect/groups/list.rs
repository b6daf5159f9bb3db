//! `groups list` and `describe`: each group's state, its members and its lag in each partition.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Room;
use crate::auth::acl::{Operation, ResourceType};
use crate::catalog::Topic;
use crate::group::{Client, GroupListing, assigned_partitions};
use crate::inspect::report::{GroupList, GroupMember, GroupPosition, GroupReport, Omitted};
use crate::inspect::text::quoted;
use crate::inspect::{InspectError, Inspector};

/// A member, and the partitions that it reads.
type Reader = (GroupMember, Vec<(Arc<str>, i32)>);

/// The topics that the caller may describe.
struct Seen<'a> {
    by_id: HashMap<uuid::Uuid, &'a Topic>,
    by_name: HashMap<&'a str, &'a Topic>,
}

impl Inspector {
    /// Every group that the caller may see, or `only` one.
    pub async fn list_groups(&self, only: Option<&str>) -> Result<GroupList, InspectError> {
        if let Some(group) = only {
            self.check(Operation::Describe, ResourceType::Group, group)?;
        }
        let is_asked = |group: &str| only.is_none_or(|only| only == group);
        let lists_all = self.caller.may_cluster(Operation::Describe);
        let mut all = self.broker.groups.list();
        all.retain(|it| is_asked(&it.name) && (lists_all || self.sees_group(&it.name)));
        all.sort_by_key(|it| it.state == "Empty");

        let topics = self.broker.topics_seen_by(&self.caller);
        let seen = Seen {
            by_id: topics.iter().map(|it| (it.id, &**it)).collect(),
            by_name: topics.iter().map(|it| (&*it.name, &**it)).collect(),
        };
        // The limit is for lists that grow with the number of groups.
        let limit = only.map_or(self.broker.config.http.listed_max, |_| usize::MAX);
        let (mut for_groups, mut for_details) = (Room(limit), Room(limit));
        let (mut groups, mut omitted) = (Vec::new(), Omitted::default());
        for listing in all {
            if !for_groups.take(&listing.name, 1) {
                omitted.groups += 1;
                continue;
            }
            tokio::task::coop::consume_budget().await;
            let mut group = self.report(listing, &seen).await;
            if !for_details.take(&group.group, group.positions.len().max(group.members.len())) {
                omitted.positions += group.positions.len();
                (group.positions, group.members) = Default::default();
            }
            groups.push(group);
        }
        groups.sort_by(|a, b| a.group.cmp(&b.group));
        let topics = Vec::from_iter(&topics);
        let missed_deletes = (self.missed_deletes(&topics, only, limit, &mut omitted)).await;
        match only {
            Some(group) if groups.is_empty() && missed_deletes.is_empty() => Err(no_group(group)),
            _ => Ok(GroupList {
                now_ms: self.now_ms(),
                groups,
                missed_deletes,
                omitted,
            }),
        }
    }

    async fn report(&self, listing: GroupListing, seen: &Seen<'_>) -> GroupReport {
        let mut report = GroupReport {
            group: listing.name.to_string(),
            state: listing.state.into(),
            kind: listing.kind.into(),
            protocol_type: listing.protocol_type,
            member_count: None,
            members: Vec::new(),
            lag: None,
            positions: Vec::new(),
        };
        if !self.sees_group(&report.group) {
            return report;
        }
        let mut places = BTreeMap::<(&str, i32), (Option<i64>, Option<usize>)>::new();
        for (at, offset) in self.broker.groups.offsets_of(&report.group, None) {
            if let Some(topic) = seen.by_id.get(&at.topic_id) {
                places.insert((&topic.name, at.index), (Some(offset), None));
            }
        }
        for (member, assigned) in self.readers(&report.group) {
            for (topic, index) in assigned {
                if let Some(topic) = seen.by_name.get(&*topic) {
                    places.entry((&topic.name, index)).or_default().1 = Some(report.members.len());
                }
            }
            report.members.push(member);
        }
        for ((topic, index), (offset, member)) in places {
            let Some(partition) = seen.by_name[topic].partition(index) else {
                continue;
            };
            let end_offset = match partition.opens_promptly().await {
                true => partition.offsets().await.ok().map(|it| it.high_watermark),
                false => None,
            };
            report.positions.push(GroupPosition {
                topic: topic.into(),
                partition: index,
                offset,
                end_offset,
                lag: end_offset.zip(offset).map(|(end, at)| (end - at).max(0)),
                member,
            });
        }
        report.member_count = Some(report.members.len());
        report.lag = Some(report.positions.iter().filter_map(|it| it.lag).sum());
        report
    }

    pub(super) fn readers(&self, group: &str) -> Vec<Reader> {
        let member = |member_id, instance_id, client: Client| GroupMember {
            member_id,
            instance_id,
            client_id: client.id,
            host: client.host.trim_start_matches('/').into(),
        };
        let mut readers = Vec::new();
        if let Ok(classic) = self.broker.groups.describe_classic(group) {
            readers.extend(classic.members.into_iter().map(|it| {
                let assigned = assigned_partitions(&classic.protocol_type, &it.assignment);
                (member(it.member_id, it.instance_id, it.client), assigned)
            }));
        } else if let Ok(consumer) = self.broker.groups.describe_consumer(group) {
            readers.extend(consumer.members.into_iter().map(|it| {
                let assigned = (it.assigned.iter())
                    .flat_map(|it| it.partitions.iter().map(|&index| (it.name.clone(), index)));
                let assigned = assigned.collect();
                (member(it.member_id, it.instance_id, it.client), assigned)
            }));
        }
        readers
    }
}

pub(super) fn no_group(group: &str) -> InspectError {
    InspectError::NotFound(format!("there is no group {}", quoted(group)))
}
