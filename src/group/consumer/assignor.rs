//! The two ways of sharing out partitions.
//!
//! **Range** gives each subscriber of a topic a run of its partitions, in the same order for every
//! topic, so that topics of one size can be joined.
//!
//! **Uniform** evens out the members' totals and moves as little as it can. Members keep what
//! they had, each loose partition goes to its least loaded subscriber, and then the most loaded
//! members give to the least loaded until no move would narrow a gap.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use uuid::Uuid;

use crate::group::record::{Assignor, TopicPartition};

type Share = BTreeSet<TopicPartition>;

pub struct Subscriber<'a> {
    pub instance_id: Option<&'a str>,
    pub topics: &'a BTreeSet<Uuid>,
    pub previous: &'a Share,
}

impl Assignor {
    const ALL: [Self; 2] = [Self::Uniform, Self::Range];

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|assignor| assignor.name() == name)
    }

    /// Returns each member's share. `sizes` has the number of partitions of each topic.
    pub(super) fn assign(self, members: &[Subscriber], sizes: &BTreeMap<Uuid, i32>) -> Vec<Share> {
        match self {
            Self::Uniform => uniform(members, sizes),
            Self::Range => range(members, sizes),
        }
    }
}

fn range(members: &[Subscriber], sizes: &BTreeMap<Uuid, i32>) -> Vec<Share> {
    // Static members go by instance id, so that a restart under a new member id moves nothing.
    let mut order: Vec<usize> = (0..members.len()).collect();
    order.sort_by_key(|&at| (members[at].instance_id.is_none(), members[at].instance_id));
    let mut subscribers: BTreeMap<Uuid, Vec<usize>> = BTreeMap::new();
    for member in order {
        for topic in members[member].topics {
            subscribers.entry(*topic).or_default().push(member);
        }
    }
    let mut shares = vec![Share::new(); members.len()];
    for (topic, subscribers) in subscribers {
        let mut indexes = 0..sizes.get(&topic).copied().unwrap_or(0);
        for (served, &member) in subscribers.iter().enumerate() {
            let count = indexes.len().div_ceil(subscribers.len() - served);
            let run = indexes.by_ref().take(count);
            shares[member].extend(run.map(|index| TopicPartition::new(topic, index)));
        }
    }
    shares
}

fn uniform(members: &[Subscriber], sizes: &BTreeMap<Uuid, i32>) -> Vec<Share> {
    let mut taken = HashSet::new();
    let kept = members.iter().map(|member| {
        let valid = member
            .previous
            .iter()
            .filter(|it| member.topics.contains(&it.topic_id));
        valid
            .copied()
            .filter(|partition| taken.insert(*partition))
            .collect()
    });
    let mut table = Assignments::new(members, kept.collect());

    // Topics with few subscribers first, while those few still have room.
    let mut topics: Vec<_> = sizes.iter().collect();
    topics.sort_by_cached_key(|(id, _)| members.iter().filter(|it| it.topics.contains(id)).count());
    for (&topic, &size) in topics {
        let partitions = (0..size).map(|index| TopicPartition::new(topic, index));
        for partition in partitions.filter(|partition| !taken.contains(partition)) {
            table.give_to_least_loaded(partition);
        }
    }
    while table.level() {}
    table.shares
}

struct Assignments<'a> {
    members: &'a [Subscriber<'a>],
    shares: Vec<Share>,
    /// Each member's load and place in `members`.
    by_load: BTreeSet<(usize, usize)>,
}

impl<'a> Assignments<'a> {
    fn new(members: &'a [Subscriber<'a>], shares: Vec<Share>) -> Self {
        let by_load = shares.iter().map(Share::len).zip(0..).collect();
        Self {
            members,
            shares,
            by_load,
        }
    }

    fn change(&mut self, member: usize, change: impl FnOnce(&mut Share) -> bool) {
        self.by_load.remove(&(self.shares[member].len(), member));
        change(&mut self.shares[member]);
        self.by_load.insert((self.shares[member].len(), member));
    }

    fn give_to_least_loaded(&mut self, partition: TopicPartition) {
        let mut members = self.by_load.iter().map(|&(_, member)| member);
        if let Some(member) =
            members.find(|&it| self.members[it].topics.contains(&partition.topic_id))
        {
            self.change(member, |share| share.insert(partition));
        }
    }

    /// Has each member give what it can, the most loaded first. Returns whether anything moved.
    /// Each move lowers the sum of the squared loads, so this ends.
    fn level(&mut self) -> bool {
        let mut moved = false;
        // Every member above this one in `by_load` has nothing to give.
        let mut ceiling = (usize::MAX, 0);
        while let Some(&(load, donor)) = self.by_load.range(..ceiling).next_back() {
            match self.find_move(donor) {
                Some((receiver, partition)) => {
                    self.change(donor, |share| share.remove(&partition));
                    self.change(receiver, |share| share.insert(partition));
                    moved = true;
                }
                None => ceiling = (load, donor),
            }
        }
        moved
    }

    fn find_move(&self, donor: usize) -> Option<(usize, TopicPartition)> {
        let share = &self.shares[donor];
        let mut poorer = self
            .by_load
            .iter()
            .take_while(|(load, _)| load + 1 < share.len());
        poorer.find_map(|&(_, receiver)| {
            let topics = self.members[receiver].topics;
            let partition = share.iter().rfind(|it| topics.contains(&it.topic_id))?;
            Some((receiver, *partition))
        })
    }
}
