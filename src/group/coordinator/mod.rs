//! The table of all groups: their records, timers and shared limits. It does no I/O.
//!
//! State changes in two ways, because the two kinds of state fail differently.
//!
//! - **Offsets** are promises. A request yields records, the driver writes them, and only then
//!   does [`Coordinator::apply`] take them in, exactly as it does in a replay.
//! - **Membership** can be rebuilt by the members. It changes first and leaves its records in
//!   `unsaved`, where they stay until a write succeeds. So consumers can still join and read when
//!   the disk is full.

mod commit;
mod expired;
mod group;
mod listing;
mod membership;
mod removal;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use uuid::Uuid;

use super::classic::ClassicGroup;
use super::error::GroupError;
use super::record::{Committed, Item, Key, Record, TopicPartition, Value};
use super::step::{NAME_BYTES_MAX, Now, Step, Topics, Usage};
use crate::config::GroupConfig;
use expired::Expired;
use group::{Group, Membership};

/// The groups that have something to do with a topic or a transaction.
type Index<K> = HashMap<K, BTreeSet<Arc<str>>>;

pub struct Coordinator {
    config: GroupConfig,
    topics: Arc<dyn Topics>,
    groups: BTreeMap<Arc<str>, Group>,
    /// When each group next needs attention, or earlier: heartbeats do not move their timer.
    timers: BTreeSet<(i64, Arc<str>)>,
    by_topic: Index<Uuid>,
    by_transaction: Index<i64>,
    pub expired: Expired,
    /// An earlier run may have had groups that it could not save. So a member of an unknown group
    /// is told to join again, where "no such group" would end its client.
    pub is_restarted: bool,
    /// Until then a monitor follows the log, and tells a stuck group from a dead one by its commits.
    pub followed_until_ms: i64,
    usage: Usage,
    pub unsaved: BTreeMap<Key, Option<Value>>,
}

impl Coordinator {
    pub fn new(config: GroupConfig, topics: Arc<dyn Topics>) -> Self {
        Self {
            config,
            topics,
            groups: BTreeMap::new(),
            timers: BTreeSet::new(),
            by_topic: Index::new(),
            by_transaction: Index::new(),
            expired: Expired::default(),
            is_restarted: false,
            followed_until_ms: i64::MIN,
            usage: Usage::default(),
            unsaved: BTreeMap::new(),
        }
    }

    /// Takes in a record that is in the log. Fails on a value of the wrong kind for its key.
    pub fn apply(&mut self, (Key { group, item }, value): Record) -> Result<(), &'static str> {
        if let Item::ExpiredOffset(partition) = item {
            self.expired.put(group, partition, offset(value)?);
            return Ok(());
        }
        if value.is_none() && !self.groups.contains_key(&group) {
            return Ok(());
        }
        let name = self.create(&group);
        let membership = &mut self.groups.entry(group).or_default().membership;
        match (item, value) {
            (Item::Group, None) => self.remove(&name),
            (Item::Group, Some(Value::Classic(state))) => {
                *membership = Membership::Classic(ClassicGroup::restore(state));
            }
            (Item::Group, Some(Value::Consumer(state))) => {
                membership.as_consumer(|group| group.set_state(state));
            }
            (Item::Member(id), Some(Value::Member(member))) => {
                membership.as_consumer(|group| group.set_member(&id, Some(*member)));
            }
            (Item::Member(id), None) => {
                if let Membership::Consumer(group) = membership {
                    group.set_member(&id, None);
                }
            }
            (Item::Offset(partition), value) => self.put(&name, None, partition, offset(value)?),
            (Item::PendingOffset(producer_id, partition), value) => {
                self.put(&name, Some(producer_id), partition, offset(value)?);
            }
            (Item::Group | Item::Member(_) | Item::ExpiredOffset(_), _) => return Err(WRONG_KIND),
        }
        Ok(())
    }

    /// Ends a replay by starting every member's session.
    pub fn resume(&mut self, now: Now) {
        for name in self.groups.keys().cloned().collect::<Vec<_>>() {
            self.step(&name, now, |membership, step| membership.resume(step));
        }
    }

    /// Acts on the earliest deadline, if it has passed. Returns whether it had.
    pub fn expire_next(&mut self, now: Now) -> bool {
        let Some((_, name)) = self.timers.first().filter(|(at, _)| *at <= now.liveness_ms) else {
            return false;
        };
        self.step(&Arc::clone(name), now, |membership, step| {
            membership.expire(step)
        });
        true
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Lets a group handle an event, then brings its timer and usage up to date. `None` if there
    /// is no such group.
    fn step<T>(
        &mut self,
        name: &str,
        now: Now,
        event: impl FnOnce(&mut Membership, &mut Step) -> T,
    ) -> Option<T> {
        let outcome = self.touch(name, now, |membership, step| {
            let outcome = event(membership, step);
            membership.downgrade_if_all_classic(step);
            outcome
        })?;
        self.measure(name);
        Some(outcome)
    }

    /// The quick form of [`Self::step`], for an event that at most extends a session.
    fn touch<T>(
        &mut self,
        name: &str,
        now: Now,
        event: impl FnOnce(&mut Membership, &mut Step) -> T,
    ) -> Option<T> {
        let room = self.room();
        let name = Arc::clone(self.groups.get_key_value(name)?.0);
        let mut step = Step {
            group: &name,
            now,
            config: &self.config,
            topics: &*self.topics,
            room,
            unsaved: &mut self.unsaved,
        };
        Some(event(
            &mut self.groups.get_mut(&name)?.membership,
            &mut step,
        ))
    }

    fn measure(&mut self, name: &str) -> Option<()> {
        let name = Arc::clone(self.groups.get_key_value(name)?.0);
        let group = self.groups.get_mut(&name)?;
        let usage = Group::overhead(&name) + group.membership.usage();
        self.usage = self.usage.less(group.usage) + usage;
        group.usage = usage;
        if let Some(at) = group.timer {
            self.timers.remove(&(at, Arc::clone(&name)));
        }
        group.timer = group.membership.next_deadline();
        self.timers.extend(group.timer.map(|at| (at, name)));
        Some(())
    }

    fn room(&self) -> Usage {
        let limits = Usage {
            members: self.config.all_members_max,
            bytes: self.config.state_bytes_max,
        };
        limits.less(self.usage)
    }

    fn admit_group(&self, name: &str) -> Result<(), GroupError> {
        if self.groups.contains_key(name) {
            return Ok(());
        }
        if name.len() > NAME_BYTES_MAX {
            return Err(GroupError::InvalidGroupId);
        }
        if self.groups.len() >= self.config.groups_max {
            return Err(GroupError::LimitReached("max.groups"));
        }
        self.room().admit(Group::overhead(name))
    }

    /// Makes sure that the group exists, and returns the one copy of its name.
    fn create(&mut self, name: &str) -> Arc<str> {
        if let Some((name, _)) = self.groups.get_key_value(name) {
            return Arc::clone(name);
        }
        let name: Arc<str> = name.into();
        self.groups.insert(Arc::clone(&name), Group::default());
        self.measure(&name);
        name
    }

    /// Its offsets have been removed by records of their own.
    fn remove(&mut self, name: &Arc<str>) {
        let Some(group) = self.groups.remove(name) else {
            return;
        };
        self.usage = self.usage.less(group.usage);
        if let Some(at) = group.timer {
            self.timers.remove(&(at, Arc::clone(name)));
        }
    }

    fn put(
        &mut self,
        name: &Arc<str>,
        transaction: Option<i64>,
        partition: TopicPartition,
        value: Option<Committed>,
    ) {
        let Some(Group { offsets, .. }) = self.groups.get_mut(name) else {
            return;
        };
        let usage = |value: Option<&Committed>| Usage::bytes(value.map_or(0, |it| it.bytes(name)));
        let added = usage(value.as_ref());
        let removed = usage(offsets.put(transaction, partition, value).as_ref());
        self.usage = self.usage.less(removed) + added;
        let topic = partition.topic_id;
        match transaction {
            Some(id) => index(
                &mut self.by_transaction,
                id,
                name,
                offsets.pending.contains_key(&id),
            ),
            None => index(&mut self.by_topic, topic, name, offsets.has_topic(topic)),
        }
    }
}

const WRONG_KIND: &str = "a group record's value is of the wrong kind for its key";

fn offset(value: Option<Value>) -> Result<Option<Committed>, &'static str> {
    match value {
        None => Ok(None),
        Some(Value::Offset(committed)) => Ok(Some(committed)),
        Some(_) => Err(WRONG_KIND),
    }
}

fn index<K: Copy + Eq + Hash>(index: &mut Index<K>, key: K, group: &Arc<str>, belongs: bool) {
    let groups = index.entry(key).or_default();
    if belongs {
        groups.insert(Arc::clone(group));
    } else {
        groups.remove(group);
    }
    if groups.is_empty() {
        index.remove(&key);
    }
}
