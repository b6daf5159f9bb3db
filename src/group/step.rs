//! What a group may see and touch while it handles one event.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::Add;
use std::sync::Arc;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::error::GroupError;
use super::record::{Client, Item, Key, TopicPartition, Value};
use super::view::AssignedTopic;
use crate::config::GroupConfig;

/// Old versions of the protocol cannot carry a longer string, so one longer name would make the
/// list of groups unreadable to their clients.
pub const NAME_BYTES_MAX: usize = i16::MAX as usize;

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// For sessions and timeouts.
    pub liveness_ms: i64,
    /// For what must outlast a restart: the age of offsets.
    pub wall_ms: i64,
}

impl Now {
    pub fn after(self, timeout_ms: impl Into<i64>) -> i64 {
        self.liveness_ms.saturating_add(timeout_ms.into())
    }
}

#[derive(Clone, Debug)]
pub struct TopicShape {
    pub id: Uuid,
    pub name: Arc<str>,
    pub partitions: i32,
    pub is_compacted: bool,
}

/// The topics that exist.
pub trait Topics: Send + Sync {
    fn by_name(&self, name: &str) -> Option<TopicShape>;
    fn by_id(&self, id: Uuid) -> Option<TopicShape>;
    /// Whether a topic is gone for good, and not merely unknown for now.
    fn is_deleted(&self, id: Uuid) -> bool;
    fn all(&self) -> Vec<TopicShape>;
    /// Changes after any of the answers above has.
    fn version(&self) -> u64;
}

impl dyn Topics + '_ {
    /// Gathers sorted partitions under their topics, leaving out topics that are gone.
    pub fn name_all<'a>(
        &self,
        partitions: impl IntoIterator<Item = &'a TopicPartition>,
    ) -> Vec<AssignedTopic> {
        let partitions: Vec<_> = partitions.into_iter().collect();
        partitions
            .chunk_by(|left, right| left.topic_id == right.topic_id)
            .filter_map(|run| {
                let topic = self.by_id(run[0].topic_id)?;
                Some(AssignedTopic {
                    id: topic.id,
                    name: topic.name,
                    partitions: run.iter().map(|partition| partition.index).collect(),
                })
            })
            .collect()
    }

    pub fn partition(&self, topic: &str, index: i32) -> Option<TopicPartition> {
        let topic = self.by_name(topic)?;
        (0..topic.partitions)
            .contains(&index)
            .then(|| TopicPartition::new(topic.id, index))
    }
}

/// What counts against the broker-wide limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub members: usize,
    pub bytes: usize,
}

impl Usage {
    /// A member's map nodes, timers and parked answers, beside what it sent.
    const MEMBER_BYTES: usize = 512;
    /// A string's header and its node in a set.
    pub const STRING_BYTES: usize = 64;

    pub fn member(bytes: usize) -> Self {
        Self {
            members: 1,
            bytes: Self::MEMBER_BYTES + bytes,
        }
    }

    pub fn bytes(bytes: usize) -> Self {
        Self { members: 0, bytes }
    }

    /// The difference, where it is positive.
    pub fn less(self, other: Self) -> Self {
        Self {
            members: self.members.saturating_sub(other.members),
            bytes: self.bytes.saturating_sub(other.bytes),
        }
    }

    /// Taking `self` as the room that is left, whether `growth` fits in it.
    pub fn admit(self, growth: Self) -> Result<(), GroupError> {
        if growth.members > self.members {
            return Err(GroupError::LimitReached("max.group.members"));
        }
        if growth.bytes > self.bytes {
            return Err(GroupError::LimitReached("max.group.state.bytes"));
        }
        Ok(())
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            members: self.members + other.members,
            bytes: self.bytes + other.bytes,
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

impl Client {
    pub(super) fn bytes(&self) -> usize {
        self.id.len() + self.host.len()
    }

    /// Kafka's form of a classic member id, which tools show: a name, then a UUID.
    pub(super) fn new_member_id(&self, instance_id: Option<&str>) -> String {
        // Cut, because the name alone may be as long as a string can be.
        let name: String = instance_id.unwrap_or(&self.id).chars().take(255).collect();
        format!("{name}-{}", Uuid::new_v4())
    }
}

pub struct Step<'a> {
    pub group: &'a Arc<str>,
    pub now: Now,
    pub config: &'a GroupConfig,
    pub topics: &'a dyn Topics,
    /// What is left of the broker-wide limits.
    pub room: Usage,
    pub unsaved: &'a mut BTreeMap<Key, Option<Value>>,
}

impl Step<'_> {
    /// Queues a change for the log. All that one step saves is written at once.
    pub fn save(&mut self, item: Item, value: Option<Value>) {
        self.unsaved.insert(item.of(self.group), value);
    }
}

/// Where an answer goes once the rest of the group has caught up.
pub type Reply<T> = oneshot::Sender<Result<T, GroupError>>;
pub type Answer<T> = oneshot::Receiver<Result<T, GroupError>>;

/// Answers a parked request, if there is one. Its client may have gone, which changes nothing.
pub fn reply<T>(parked: &mut Option<Reply<T>>, answer: Result<T, GroupError>) {
    if let Some(parked) = parked.take() {
        let _client_gone = parked.send(answer);
    }
}

/// Parks a request. An earlier one in its place was given up on by its client.
pub fn park<T>(parked: &mut Option<Reply<T>>) -> Answer<T> {
    reply(parked, Err(GroupError::RebalanceInProgress));
    let (sender, answer) = oneshot::channel();
    *parked = Some(sender);
    answer
}

pub fn at_once<T>(value: T) -> Answer<T> {
    let mut parked = None;
    let answer = park(&mut parked);
    reply(&mut parked, Ok(value));
    answer
}
