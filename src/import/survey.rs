//! All that the source holds but for its records, at about one moment.

use std::collections::BTreeMap;
use std::ops::Range;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{
    BrokerId, DescribeAclsRequest, DescribeConfigsRequest, ListGroupsRequest, ListOffsetsRequest,
    OffsetFetchRequest,
};
use uuid::Uuid;

use super::choice::{Pattern, is_chosen};
use super::fault::{Fault, apart};
use super::source::{Source, check};
use crate::client::{TOPIC_RESOURCE, text};

pub const EARLIEST: i64 = -2;
pub const LATEST: i64 = -1;
const CONSUMER: BrokerId = BrokerId(-1);
const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// In a filter of ACLs.
const ANY: i8 = 1;
/// Each topic's settings take some kilobytes of the answer.
const TOPICS_PER_REQUEST: usize = 200;

/// Each topic or group, or why it cannot be read.
pub struct Survey {
    pub topics: BTreeMap<String, Result<SourceTopic, String>>,
    pub groups: BTreeMap<String, Result<SourceGroup, String>>,
}

#[derive(PartialEq)]
pub struct SourceTopic {
    pub id: Uuid,
    /// By name: the value that is in force, and the code of where it was set.
    pub settings: BTreeMap<String, (String, i8)>,
    /// Each partition's start and high watermark.
    pub partitions: Vec<Range<i64>>,
}

/// An offset and its metadata, by topic and partition.
pub type Positions = BTreeMap<(String, i32), (i64, String)>;

pub struct SourceGroup {
    pub has_members: bool,
    /// An open transaction has offsets for it.
    pub is_unstable: bool,
    /// In the chosen topics.
    pub positions: Positions,
}

impl Survey {
    /// Groups come first, so that none has read further than its topic is then found to reach.
    pub fn take(source: &mut Source, chosen: &[Pattern]) -> Result<Self, Fault> {
        source.retrying(|source| {
            source.refresh()?;
            let groups = groups(source, chosen)?;
            let topics = topics(source, chosen)?;
            Ok(Self { topics, groups })
        })
    }
}

/// `None` if the user may not describe the cluster. The source then hides groups too.
pub fn has_acls(source: &mut Source) -> Result<Option<bool>, Fault> {
    let request = DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(None)
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY);
    let answer = source.retrying(|source| source.call(any_broker(source), 1..=3, &request))?;
    let is_denied = answer.error_code == ResponseError::ClusterAuthorizationFailed.code();
    Ok((!is_denied).then_some(!answer.resources.is_empty()))
}

fn any_broker(source: &Source) -> i32 {
    *(source.layout.brokers.keys().next()).expect("a layout has a broker")
}

fn groups(
    source: &mut Source,
    chosen: &[Pattern],
) -> Result<BTreeMap<String, Result<SourceGroup, String>>, Fault> {
    let layout = source.layout.clone();
    // Nobody would list the groups of a partition that has no leader.
    let partitions = layout.topics.get(OFFSETS_TOPIC).map(|it| it.leaders.len());
    for index in 0..partitions.unwrap_or(0) {
        source.leader_of(OFFSETS_TOPIC, index as i32)?;
    }
    let mut groups = BTreeMap::new();
    for &broker in layout.brokers.keys() {
        let answer = source.call(broker, 0..=5, &ListGroupsRequest::default())?;
        check(answer.error_code, || "list the groups".to_owned())?;
        for listed in answer.groups {
            let group = match listed.group_type.eq_ignore_ascii_case("share") {
                true => Err("it is a share group, which lastword does not have".to_owned()),
                false => apart(group(source, broker, &listed, chosen))?,
            };
            if !group
                .as_ref()
                .is_ok_and(|it| it.positions.is_empty() && !it.is_unstable)
            {
                groups.insert(listed.group_id.to_string(), group);
            }
        }
    }
    Ok(groups)
}

fn group(
    source: &mut Source,
    coordinator: i32,
    listed: &ListedGroup,
    chosen: &[Pattern],
) -> Result<SourceGroup, Fault> {
    let what = || {
        format!(
            "read the offsets of the group {:?}",
            listed.group_id.as_str()
        )
    };
    let mut fetch = |require_stable| {
        let request = OffsetFetchRequest::default()
            .with_group_id(listed.group_id.clone())
            .with_topics(None)
            .with_require_stable(require_stable);
        let mut answer = source.call(coordinator, 7..=7, &request)?;
        answer.topics.retain(|it| is_chosen(chosen, &it.name));
        check(answer.error_code, what).map(|()| answer.topics)
    };
    let mut topics = fetch(true)?;
    let mut partitions = topics.iter().flat_map(|it| &it.partitions);
    let is_unstable =
        partitions.any(|it| it.error_code == ResponseError::UnstableOffsetCommit.code());
    if is_unstable {
        topics = fetch(false)?;
    }
    let mut positions = Positions::new();
    for topic in topics {
        for partition in &topic.partitions {
            check(partition.error_code, what)?;
            let metadata = partition.metadata.as_deref().unwrap_or_default();
            if partition.committed_offset >= 0 {
                let place = (topic.name.to_string(), partition.partition_index);
                positions.insert(place, (partition.committed_offset, metadata.to_owned()));
            }
        }
    }
    Ok(SourceGroup {
        has_members: !matches!(&*listed.group_state, "" | "Empty" | "Dead"),
        is_unstable,
        positions,
    })
}

fn topics(
    source: &mut Source,
    chosen: &[Pattern],
) -> Result<BTreeMap<String, Result<SourceTopic, String>>, Fault> {
    let layout = source.layout.clone();
    let wanted = layout.topics.iter();
    let wanted =
        Vec::from_iter(wanted.filter(|(name, it)| !it.is_internal && is_chosen(chosen, name)));
    let partitions = wanted.iter().flat_map(|(name, topic)| {
        (0..topic.leaders.len() as i32).map(|index| (name.as_str(), index))
    });
    let partitions = Vec::from_iter(partitions);
    let starts = list_offsets(source, &partitions, EARLIEST)?;
    let ends = list_offsets(source, &partitions, LATEST)?;
    let mut ranges = starts
        .into_iter()
        .zip(ends)
        .map(|(start, end)| Ok(start?..end?));

    let mut topics = BTreeMap::new();
    for some in wanted.chunks(TOPICS_PER_REQUEST) {
        let names = Vec::from_iter(some.iter().map(|(name, _)| name.as_str()));
        for (&(name, layout), settings) in some.iter().zip(settings(source, &names)?) {
            let partitions = Vec::from_iter(ranges.by_ref().take(layout.leaders.len()));
            let topic = settings.and_then(|settings| {
                Ok(SourceTopic {
                    id: layout.id,
                    settings,
                    partitions: partitions.into_iter().collect::<Result<_, Fault>>()?,
                })
            });
            topics.insert(name.clone(), apart(topic)?);
        }
    }
    Ok(topics)
}

/// One for each of `partitions`, in their order.
pub fn list_offsets(
    source: &mut Source,
    partitions: &[(&str, i32)],
    timestamp: i64,
) -> Result<Vec<Result<i64, Fault>>, Fault> {
    let mut by_leader = BTreeMap::<i32, BTreeMap<&str, Vec<_>>>::new();
    for &(topic, index) in partitions {
        let partition = ListOffsetsPartition::default()
            .with_partition_index(index)
            .with_timestamp(timestamp);
        let topics = by_leader
            .entry(source.leader_of(topic, index)?)
            .or_default();
        topics.entry(topic).or_default().push(partition);
    }
    let mut found = BTreeMap::new();
    for (leader, topics) in by_leader {
        let topics = topics.into_iter().map(|(name, partitions)| {
            ListOffsetsTopic::default()
                .with_name(text(name).into())
                .with_partitions(partitions)
        });
        let request = ListOffsetsRequest::default()
            .with_replica_id(CONSUMER)
            .with_topics(topics.collect());
        for topic in source.call(leader, 2..=7, &request)?.topics {
            for it in topic.partitions {
                let place = (topic.name.to_string(), it.partition_index);
                found.insert(place, (it.error_code, it.offset));
            }
        }
    }
    let offset_of = |&(topic, index): &(&str, i32)| {
        let answer = found.get(&(topic.to_owned(), index));
        let (code, offset) = answer.copied().unwrap_or((0, -1));
        check(code, || format!("list the offsets of {topic}-{index}"))?;
        let missing = || Fault::Passing(format!("the source gave no offset for {topic}-{index}"));
        (offset >= 0).then_some(offset).ok_or_else(missing)
    };
    Ok(partitions.iter().map(offset_of).collect())
}

type Settings = BTreeMap<String, (String, i8)>;

/// One for each of `topics`, in their order.
fn settings(source: &mut Source, topics: &[&str]) -> Result<Vec<Result<Settings, Fault>>, Fault> {
    let resources = topics.iter().map(|name| {
        DescribeConfigsResource::default()
            .with_resource_type(TOPIC_RESOURCE)
            .with_resource_name(text(name))
            .with_configuration_keys(None)
    });
    let request = DescribeConfigsRequest::default().with_resources(resources.collect());
    let results = source.call(any_broker(source), 1..=4, &request)?.results;
    let settings_of = |&topic: &&str| {
        let result = results.iter().find(|it| *it.resource_name == *topic);
        let result = result.ok_or_else(|| Fault::refused("the source gave no settings for it"))?;
        check(result.error_code, || {
            format!("read the settings of {topic}")
        })?;
        let known = result.configs.iter().filter_map(|it| {
            Some((
                it.name.to_string(),
                (it.value.as_ref()?.to_string(), it.config_source),
            ))
        });
        Ok(known.collect())
    };
    Ok(topics.iter().map(settings_of).collect())
}
