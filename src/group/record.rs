//! What groups keep in their internal log.
//!
//! The log is compacted, so records of different keys can be replayed in any order, and each value
//! is the whole state of its key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

use crate::batch::Entry;
use crate::format::record::Record as _;
use crate::format::{group as stored, mirror};

/// A new value for a key, or its removal.
pub type Record = (Key, Option<Value>);

pub fn entry(key: &Key, value: Option<&Value>) -> Entry {
    Entry {
        key: stored::Key::encode(key),
        value: value.map(stored::Value::encode),
    }
}

pub fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Record, String> {
    let value = value.map(stored::Value::decode).transpose()?;
    Ok((stored::Key::decode(key)?, value))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub group: Arc<str>,
    pub item: Item,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Group,
    /// A member of a consumer-protocol group. A classic group's are part of its `Group` value.
    Member(String),
    Offset(TopicPartition),
    /// An offset in the open transaction of a producer id.
    PendingOffset(i64, TopicPartition),
    /// Where the group stood on a compacted topic when its offset expired. It outlives the group.
    ExpiredOffset(TopicPartition),
}

impl Item {
    /// No member has this id. Its removal marks where a classic group became a consumer group.
    pub const CLASSIC_MEMBERS: Self = Self::Member(String::new());

    pub fn of(self, group: &Arc<str>) -> Key {
        Key {
            group: Arc::clone(group),
            item: self,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Classic(ClassicState),
    Consumer(ConsumerState),
    Member(Box<ConsumerMember>),
    Offset(Committed),
}

/// A partition by topic id, so that a topic made again under the same name inherits nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicPartition {
    pub topic_id: Uuid,
    pub index: i32,
}

impl TopicPartition {
    pub fn new(topic_id: Uuid, index: i32) -> Self {
        Self { topic_id, index }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Committed {
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: String,
    pub committed_ms: i64,
    /// Old clients can choose their own retention.
    pub expires_ms: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    pub id: String,
    pub host: String,
}

/// One way of assigning that a classic member offers, with its input.
#[derive(Clone, Debug, PartialEq)]
pub struct Protocol {
    pub name: String,
    pub metadata: Arc<[u8]>,
}

/// A classic group as it was when it last became stable or empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClassicState {
    pub generation: i32,
    /// Empty for a group that has only ever stored offsets.
    pub protocol_type: String,
    pub protocol: String,
    pub leader: String,
    pub empty_since_ms: i64,
    pub members: BTreeMap<String, ClassicMember>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClassicMember {
    pub instance_id: Option<String>,
    pub client: Client,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    /// In order of preference, and never empty.
    pub protocols: Vec<Protocol>,
    pub assignment: Arc<[u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConsumerState {
    /// Goes up whenever the members, their subscriptions or their topics change.
    pub epoch: i32,
    /// The epoch that the members' targets were computed for.
    pub assignment_epoch: i32,
    /// Of the subscribed topics' ids and sizes, to notice a change across a restart.
    pub topics_hash: u64,
    pub empty_since_ms: i64,
}

/// Partitions, each with the member epoch at which it was handed over.
pub type Held = BTreeMap<TopicPartition, i32>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConsumerMember {
    pub instance_id: Option<String>,
    pub rack_id: Option<String>,
    pub client: Client,
    pub rebalance_timeout_ms: i32,
    pub subscription: Subscription,
    pub assignor: Option<Assignor>,
    /// Set for a member that speaks the classic protocol, while a group changes over.
    pub classic: Option<ClassicSession>,
    pub epoch: i32,
    pub previous_epoch: i32,
    /// What the assignor wants it to have.
    pub target: BTreeSet<TopicPartition>,
    /// What it has been told that it has.
    pub assigned: Held,
    /// What it has been told to give up, and has not yet said that it has.
    pub revoking: Held,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subscription {
    pub names: BTreeSet<String>,
    /// Empty for none.
    pub regex: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClassicSession {
    pub session_timeout_ms: i32,
    /// In order of preference, and never empty.
    pub protocols: Vec<Protocol>,
}

/// How the broker shares out the partitions of a consumer-protocol group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Assignor {
    #[default]
    Uniform,
    Range,
}

mirror!(struct Key = stored::Key { group, item });
mirror!(enum Item = stored::Item {
    Group, Member(id), Offset(at), PendingOffset(producer_id, at), ExpiredOffset(at),
});
mirror!(enum Value = stored::Value { Classic(it), Consumer(it), Member(it), Offset(it) });
mirror!(struct TopicPartition = stored::TopicPartition { topic_id, index });
mirror!(struct Committed = stored::Committed {
    offset, leader_epoch, metadata, committed_ms, expires_ms,
});
mirror!(struct Client = stored::Client { id, host });
mirror!(struct Protocol = stored::Protocol { name, metadata });
mirror!(struct ClassicState = stored::ClassicState {
    generation, protocol_type, protocol, leader, empty_since_ms, members,
});
mirror!(struct ClassicMember = stored::ClassicMember {
    instance_id, client, session_timeout_ms, rebalance_timeout_ms, protocols, assignment,
});
mirror!(struct ConsumerState = stored::ConsumerState {
    epoch, assignment_epoch, topics_hash, empty_since_ms,
});
mirror!(struct ConsumerMember = stored::ConsumerMember {
    instance_id, rack_id, client, rebalance_timeout_ms, subscription, assignor, classic, epoch,
    previous_epoch, target, assigned, revoking,
});
mirror!(struct Subscription = stored::Subscription { names, regex });
mirror!(struct ClassicSession = stored::ClassicSession { session_timeout_ms, protocols });
mirror!(enum Assignor = stored::Assignor { Uniform, Range });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_of_an_offset_never_changes() {
        let partition = TopicPartition::new(Uuid::from_bytes([b'i'; 16]), 1);
        let value = Value::Offset(Committed {
            offset: 2,
            leader_epoch: -1,
            metadata: "m".into(),
            committed_ms: 3,
            expires_ms: None,
        });
        for (item, tag) in [
            (Item::Offset(partition), "\x02"),
            (Item::PendingOffset(4, partition), "\x03\x08"),
            (Item::ExpiredOffset(partition), "\x04"),
        ] {
            let stored = entry(&item.of(&"g".into()), Some(&value));
            assert_eq!(
                stored.key,
                format!("\x01\x01g{tag}\x10iiiiiiiiiiiiiiii\x02").as_bytes()
            );
            assert_eq!(stored.value.unwrap(), b"\x01\x03\x04\x01\x01m\x06\x00");
        }
    }
}
