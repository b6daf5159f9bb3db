//! Turns subscriptions into topics, and topics into each member's target.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::rc::Rc;

use siphasher::sip::SipHasher13;
use uuid::Uuid;

use super::assignor::Subscriber;
use super::{ConsumerGroup, Member};
use crate::config::GroupConfig;
use crate::group::record::{Assignor, ConsumerMember, ConsumerState, Subscription};
use crate::group::request::Sight;
use crate::group::step::{Step, TopicShape, Topics, Usage};
use crate::pattern::name_pattern;

/// The topics that the members' subscriptions stand for at this moment.
#[derive(Default)]
struct Resolution {
    topics: BTreeMap<Uuid, TopicShape>,
    /// In the order of the members. Most have the same subscription, and share its set.
    by_member: Vec<Rc<BTreeSet<Uuid>>>,
    /// Likewise, what each has subscribed to and may not see.
    hidden: Vec<Rc<BTreeSet<Uuid>>>,
}

impl Resolution {
    fn of(members: &BTreeMap<String, Member>, step: &Step) -> Self {
        // After a start, a member that has yet to be heard from is shown nothing new.
        let targets = members.values().flat_map(|it| &it.stored.target);
        let shown = LazyCell::new(|| BTreeSet::from_iter(targets.map(|it| it.topic_id)));
        let mut resolution = Self::default();
        let (mut known, mut matched) = (BTreeMap::new(), BTreeMap::new());
        for Member { stored, sight, .. } in members.values() {
            let is_seen = |topic: &&TopicShape| match sight {
                Some(sight) => (sight.sees)(&topic.name),
                None => !step.config.hides_topics || shown.contains(&topic.id),
            };
            let (seen, hidden) = known
                .entry((&stored.subscription, sight.as_ref().map(|it| it.stamp)))
                .or_insert_with(|| {
                    let topics = (matched.entry(&stored.subscription))
                        .or_insert_with(|| subscribed(&stored.subscription, step.topics));
                    let (seen, hidden): (Vec<_>, Vec<_>) = topics.iter().partition(is_seen);
                    let ids =
                        |topics: &[&TopicShape]| Rc::new(topics.iter().map(|it| it.id).collect());
                    let sets = (ids(&seen), ids(&hidden));
                    for topic in seen {
                        (resolution.topics.entry(topic.id)).or_insert_with(|| topic.clone());
                    }
                    sets
                });
            resolution.by_member.push(Rc::clone(seen));
            resolution.hidden.push(Rc::clone(hidden));
        }
        resolution
    }

    fn hash(&self) -> u64 {
        let mut hasher = SipHasher13::new();
        for topic in self.topics.values() {
            hasher.write(topic.id.as_bytes());
            hasher.write(&topic.partitions.to_be_bytes());
        }
        for (place, hidden) in (0_u64..).zip(&self.hidden) {
            // A topic that no member sees must not move the epoch, which would tell of it.
            for id in hidden.iter().filter(|id| self.topics.contains_key(id)) {
                hasher.write(id.as_bytes());
                hasher.write(&place.to_be_bytes());
            }
        }
        if self.topics.is_empty() {
            0
        } else {
            hasher.finish()
        }
    }
}

fn subscribed(subscription: &Subscription, catalog: &dyn Topics) -> Vec<TopicShape> {
    let named = subscription.names.iter();
    let named = named.filter_map(|name| catalog.by_name(name));
    named
        .chain(matching(&subscription.regex, catalog))
        .collect()
}

fn matching(pattern: &str, catalog: &dyn Topics) -> Vec<TopicShape> {
    if pattern.is_empty() {
        return Vec::new();
    }
    let Ok(regex) = name_pattern(pattern) else {
        return Vec::new();
    };
    catalog
        .all()
        .into_iter()
        .filter(|topic| regex.is_match(&topic.name))
        .collect()
}

impl ConsumerGroup {
    /// Has the subscriptions looked up again if the members' rights may have changed.
    pub(super) fn set_sight(&mut self, id: &str, sight: Option<&Sight>) {
        if let (Some(member), Some(sight)) = (self.members.get_mut(id), sight)
            && (member.sight.as_ref().map(|it| it.stamp) != Some(sight.stamp)
                || sight.acls_version > self.acls_version)
        {
            self.acls_version = self.acls_version.max(sight.acls_version);
            member.sight = Some(sight.clone());
            self.resolved = None;
        }
    }

    /// Raises the epoch if the members' wishes or their topics have changed, and brings the
    /// targets up to the epoch.
    pub(super) fn update_targets(&mut self, wishes_changed: bool, step: &mut Step) {
        let version = step.topics.version();
        let topics_unchanged = self
            .resolved
            .as_ref()
            .is_some_and(|(seen, _)| *seen == version);
        if topics_unchanged && !wishes_changed && self.state.epoch == self.state.assignment_epoch {
            return;
        }
        let resolution = Resolution::of(&self.members, step);
        let names = resolution.topics.values().map(|topic| topic.name.clone());
        self.resolved = Some((version, names.collect()));
        let topics_hash = resolution.hash();
        let epoch = match wishes_changed || topics_hash != self.state.topics_hash {
            true => self.next_epoch(),
            false => self.state.epoch,
        };
        if epoch == self.state.assignment_epoch {
            return;
        }
        let state = ConsumerState {
            epoch,
            topics_hash,
            ..self.state
        };
        match step.room.admit(self.growth(&resolution)) {
            Ok(()) => {
                self.assign(resolution, step);
                self.write_state(
                    ConsumerState {
                        assignment_epoch: epoch,
                        ..state
                    },
                    step,
                );
                tracing::info!(group = ?step.group, epoch, members = self.size(), "group is reassigned");
            }
            Err(error) if state != self.state => {
                self.write_state(state, step);
                tracing::warn!(group = ?step.group, "group keeps its old assignment: {error}");
            }
            Err(_still_no_room) => {}
        }
    }

    /// How much more the targets will take once they cover these topics.
    fn growth(&self, resolution: &Resolution) -> Usage {
        let wanted = resolution
            .topics
            .values()
            .map(|topic| (0..topic.partitions).len());
        let covered = self
            .members
            .values()
            .map(|member| member.stored.target.len());
        let added = wanted.sum::<usize>().saturating_sub(covered.sum());
        Usage::bytes(added * ConsumerMember::PARTITION_BYTES)
    }

    fn assign(&mut self, resolution: Resolution, step: &mut Step) {
        let sizes = resolution
            .topics
            .values()
            .map(|topic| (topic.id, topic.partitions));
        let subscribers: Vec<_> = (self.members.values().zip(&resolution.by_member))
            .map(|(member, topics)| Subscriber {
                instance_id: member.stored.instance_id.as_deref(),
                topics,
                previous: &member.stored.target,
            })
            .collect();
        let targets = self
            .assignor(step.config)
            .assign(&subscribers, &sizes.collect());
        let changed: Vec<_> = (self.members.iter().zip(targets))
            .filter(|((_, member), target)| member.stored.target != *target)
            .map(|((id, member), target)| {
                (
                    id.clone(),
                    ConsumerMember {
                        target,
                        ..member.stored.clone()
                    },
                )
            })
            .collect();
        for (id, member) in changed {
            self.write_member(&id, Some(member), step);
        }
    }

    /// The one that most members ask for. A tie goes to the first that the broker offers.
    pub(super) fn assignor(&self, config: &GroupConfig) -> Assignor {
        let votes = |assignor| {
            let voters = self.members.values();
            voters
                .filter(|member| member.stored.assignor == Some(assignor))
                .count()
        };
        let offered = config
            .consumer_assignors
            .iter()
            .filter_map(|name| Assignor::named(name));
        offered
            .min_by_key(|assignor| Reverse(votes(*assignor)))
            .unwrap_or_default()
    }
}
