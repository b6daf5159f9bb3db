//! One group: members under either protocol, and offsets that belong to neither.

use crate::group::classic::ClassicGroup;
use crate::group::consumer::ConsumerGroup;
use crate::group::consumer_protocol;
use crate::group::offsets::Offsets;
use crate::group::step::{Step, Usage};

#[derive(Debug, Default)]
pub struct Group {
    pub membership: Membership,
    pub offsets: Offsets,
    /// Its entry among the coordinator's timers.
    pub timer: Option<i64>,
    /// What the coordinator has counted for it, offsets apart.
    pub usage: Usage,
}

impl Group {
    /// The group itself, and the first node of each of its maps.
    const BYTES: usize = 2048;

    pub fn overhead(name: &str) -> Usage {
        Usage::bytes(Self::BYTES + name.len())
    }
}

#[derive(Debug)]
pub enum Membership {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

/// A group that only stores offsets is, as in Kafka, an empty classic one.
impl Default for Membership {
    fn default() -> Self {
        Self::Classic(ClassicGroup::default())
    }
}

impl Membership {
    /// For a replay, in which any record of a consumer group may be the first to say that it is one.
    pub fn as_consumer(&mut self, change: impl FnOnce(&mut ConsumerGroup)) {
        if let Self::Classic(_) = self {
            *self = Self::Consumer(ConsumerGroup::default());
        }
        if let Self::Consumer(group) = self {
            change(group);
        }
    }

    pub fn downgrade_if_all_classic(&mut self, step: &mut Step) {
        if let Self::Consumer(group) = self
            && let Some(state) = group.downgrade(step)
        {
            let mut group = ClassicGroup::restore(state);
            group.resume(step.now);
            group.save(step);
            group.rebalance("only classic members are left", step);
            *self = Self::Classic(group);
        }
    }

    pub fn resume(&mut self, step: &Step) {
        match self {
            Self::Classic(group) => group.resume(step.now),
            Self::Consumer(group) => group.resume(step),
        }
    }

    pub fn expire(&mut self, step: &mut Step) {
        match self {
            Self::Classic(group) => group.expire(step),
            Self::Consumer(group) => group.expire(step),
        }
    }

    pub fn next_deadline(&self) -> Option<i64> {
        match self {
            Self::Classic(group) => group.next_deadline(),
            Self::Consumer(group) => group.next_deadline(),
        }
    }

    pub fn usage(&self) -> Usage {
        match self {
            Self::Classic(group) => group.usage(),
            Self::Consumer(group) => group.usage(),
        }
    }

    pub fn may_read(&self, topic: &str) -> bool {
        match self {
            Self::Classic(group) => group.may_read(topic),
            Self::Consumer(group) => group.may_read(topic),
        }
    }

    /// The wall time at which the last member went, or `None` while there are members.
    pub fn empty_since_ms(&self) -> Option<i64> {
        match self {
            Self::Classic(group) => group.empty_since_ms(),
            Self::Consumer(group) => group.empty_since_ms(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.empty_since_ms().is_some()
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Classic(group) => group.size(),
            Self::Consumer(group) => group.size(),
        }
    }

    pub fn state(&self) -> &'static str {
        match self {
            Self::Classic(group) => group.state(),
            Self::Consumer(group) => group.state(),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Classic(_) => "classic",
            Self::Consumer(_) => "consumer",
        }
    }

    pub fn protocol_type(&self) -> &str {
        match self {
            Self::Classic(group) => group.protocol_type(),
            Self::Consumer(_) => consumer_protocol::PROTOCOL_TYPE,
        }
    }
}
