//! The subscriptions and assignments that classic consumers pass through the broker as bytes.
//!
//! The broker needs them only to know which topics a group reads, and to let classic members
//! share a group with members of the consumer protocol.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::{Buf, BufMut};

use super::record::TopicPartition;
use super::step::Topics;

/// The protocol type whose bytes are laid out as below.
pub const PROTOCOL_TYPE: &str = "consumer";

/// The newest layout that we know. Later ones only add fields at the end.
const VERSION_MAX: i16 = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Subscription {
    pub topics: BTreeSet<String>,
    pub owned: BTreeSet<TopicPartition>,
    pub rack_id: Option<String>,
}

/// The topics alone, which every version starts with.
pub fn subscribed_topics(metadata: &[u8]) -> Option<BTreeSet<String>> {
    let mut reader = Reader(metadata);
    reader.version()?;
    reader.names()
}

/// The topics that a member's subscription and assignment name, as far as they can be read.
pub fn named_topics(protocol_type: &str, metadata: &[u8], assignment: &[u8]) -> BTreeSet<String> {
    if protocol_type != PROTOCOL_TYPE {
        return BTreeSet::new();
    }
    let (mut subscription, mut assignment) = (Reader(metadata), Reader(assignment));
    let version = subscription.version();
    let mut names = version
        .and_then(|_| subscription.names())
        .unwrap_or_default();
    let mut add = |topic: &str, _| {
        if !names.contains(topic) {
            names.insert(topic.to_owned());
        }
    };
    // Either may be cut short.
    if version >= Some(1) && subscription.user_data().is_some() {
        subscription.each_partition(&mut add);
    }
    if assignment.version().is_some() {
        assignment.each_partition(add);
    }
    names
}

/// The partitions that a member's assignment names, as far as it can be read.
pub fn assigned_partitions(protocol_type: &str, assignment: &[u8]) -> Vec<(Arc<str>, i32)> {
    let (mut reader, mut partitions) = (Reader(assignment), Vec::<(Arc<str>, _)>::new());
    if protocol_type == PROTOCOL_TYPE && reader.version().is_some() {
        reader.each_partition(|topic, index| {
            let same = partitions.last().filter(|it| *it.0 == *topic);
            partitions.push((same.map_or_else(|| topic.into(), |it| it.0.clone()), index));
        });
    }
    partitions
}

pub fn subscription(metadata: &[u8], topics: &dyn Topics) -> Option<Subscription> {
    let mut reader = Reader(metadata);
    let version = reader.version()?;
    let mut subscription = Subscription {
        topics: reader.names()?,
        ..Subscription::default()
    };
    reader.user_data()?;
    if version >= 1 {
        subscription.owned = reader.partitions(topics)?;
    }
    if version >= 3 {
        let _generation = reader.0.try_get_i32().ok()?;
        subscription.rack_id = reader.nullable_text()?.map(str::to_owned);
    }
    Some(subscription)
}

/// `None` also for an assignment with user data, which only the client's own assignor can remake.
pub fn assignment(bytes: &[u8], topics: &dyn Topics) -> Option<BTreeSet<TopicPartition>> {
    if bytes.is_empty() {
        return Some(BTreeSet::new());
    }
    let mut reader = Reader(bytes);
    reader.version()?;
    let partitions = reader.partitions(topics)?;
    reader.user_data()?.is_empty().then_some(partitions)
}

/// Writes sorted partitions in the version that the member's `metadata` is in.
pub fn encode_assignment<'a>(
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    metadata: &[u8],
    topics: &dyn Topics,
) -> Arc<[u8]> {
    let named = topics.name_all(partitions);
    let mut bytes = Vec::new();
    bytes.put_i16(Reader(metadata).version().unwrap_or(0).min(VERSION_MAX));
    bytes.put_i32(named.len() as i32);
    for topic in named {
        bytes.put_i16(topic.name.len() as i16);
        bytes.put_slice(topic.name.as_bytes());
        bytes.put_i32(topic.partitions.len() as i32);
        for index in topic.partitions {
            bytes.put_i32(index);
        }
    }
    bytes.put_i32(-1);
    bytes.into()
}

/// Reserves nothing ahead of the bytes, so a false count only runs out of input.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn version(&mut self) -> Option<i16> {
        self.0.try_get_i16().ok().filter(|version| *version >= 0)
    }

    fn count(&mut self) -> Option<u32> {
        self.0.try_get_i32().ok()?.try_into().ok()
    }

    fn nullable_text(&mut self) -> Option<Option<&'a str>> {
        let Ok(length) = usize::try_from(self.0.try_get_i16().ok()?) else {
            return Some(None);
        };
        str::from_utf8(self.0.split_off(..length)?).ok().map(Some)
    }

    fn user_data(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.0.try_get_i32().ok()?).unwrap_or(0);
        self.0.split_off(..length)
    }

    fn names(&mut self) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for _ in 0..self.count()? {
            names.insert(self.nullable_text()??.to_owned());
        }
        Some(names)
    }

    fn each_partition(&mut self, mut visit: impl FnMut(&str, i32)) -> Option<()> {
        for _ in 0..self.count()? {
            let name = self.nullable_text()??;
            for _ in 0..self.count()? {
                visit(name, self.0.try_get_i32().ok()?);
            }
        }
        Some(())
    }

    /// Leaves out partitions that do not exist.
    fn partitions(&mut self, topics: &dyn Topics) -> Option<BTreeSet<TopicPartition>> {
        let mut partitions = BTreeSet::new();
        self.each_partition(|name, index| partitions.extend(topics.partition(name, index)))?;
        Some(partitions)
    }
}
