//! Fifty members join, leave and die at random while the broker restarts and topics grow.
//!
//! The members are small models of real clients. After every step no partition may be owned
//! twice, and whenever the churn pauses every partition must find an owner.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::oneshot::error::TryRecvError;

use super::consumer_protocol;
use super::error::GroupError;
use super::record::TopicPartition;
use super::request::{ConsumerHeartbeat, Join, Joined, Synced};
use super::step::Answer;
use super::testing::{Rig, SESSION_MS, enter_as, join_as, member, subscription};

const MEMBERS: usize = 50;
const TICK_MS: i64 = 500;
const TOPICS: [&str; 2] = ["a", "b"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Eager,
    Cooperative,
    Consumer(&'static str),
}

enum Doing {
    Starting,
    Joining(Answer<Joined>),
    Syncing(Answer<Synced>),
    Reading,
}

struct Model {
    kind: Kind,
    id: String,
    epoch: i32,
    doing: Doing,
    owned: BTreeSet<TopicPartition>,
}

/// `None` while the request is parked. A broker that restarts drops the connection.
fn poll<T>(answer: &mut Answer<T>) -> Option<Result<T, GroupError>> {
    match answer.try_recv() {
        Ok(answer) => Some(answer),
        Err(TryRecvError::Empty) => None,
        Err(TryRecvError::Closed) => Some(Err(GroupError::Unavailable)),
    }
}

impl Model {
    fn new(kind: Kind, random: &mut fastrand::Rng) -> Self {
        let id = match kind {
            Kind::Consumer(_) => random.u64(..).to_string(),
            Kind::Eager | Kind::Cooperative => String::new(),
        };
        Self {
            kind,
            id,
            epoch: 0,
            doing: Doing::Starting,
            owned: BTreeSet::new(),
        }
    }

    fn act(&mut self, rig: &mut Rig, random: &mut fastrand::Rng) {
        if let Kind::Consumer(assignor) = self.kind {
            return self.beat(assignor, rig, random);
        }
        match self.advance(rig) {
            Some(Ok(doing)) => self.doing = doing,
            Some(Err(error)) => self.start_over(error),
            None => {}
        }
    }

    fn beat(&mut self, assignor: &str, rig: &mut Rig, random: &mut fastrand::Rng) {
        let request = ConsumerHeartbeat {
            epoch: self.epoch,
            owned: Some(self.owned.clone()),
            assignor: Some(assignor.to_owned()),
            ..enter_as(&self.id, &TOPICS)
        };
        match rig.beat(request) {
            Ok(_lost_on_the_way) if random.u8(..20) == 0 => {}
            Ok(answer) => {
                self.epoch = answer.epoch;
                self.owned = answer.assignment.unwrap().into_iter().collect();
            }
            Err(error) => {
                // Only two lost answers in a row can get a live member fenced.
                assert_eq!(error, GroupError::FencedMemberEpoch);
                self.epoch = 0;
                self.owned.clear();
            }
        }
    }

    fn advance(&mut self, rig: &mut Rig) -> Option<Result<Doing, GroupError>> {
        Some(match &mut self.doing {
            Doing::Starting => self.join(rig),
            Doing::Joining(answer) => poll(answer)?.and_then(|joined| self.sync(&joined, rig)),
            Doing::Syncing(answer) => poll(answer)?.map(|synced| {
                let assigned =
                    consumer_protocol::assignment(&synced.assignment, &*rig.topics).unwrap();
                let revoked = !self.owned.is_subset(&assigned);
                self.owned = assigned;
                if revoked {
                    Doing::Starting
                } else {
                    Doing::Reading
                }
            }),
            Doing::Reading => rig
                .heartbeat(&member(&self.id, self.epoch))
                .map(|()| Doing::Reading),
        })
    }

    fn join(&mut self, rig: &mut Rig) -> Result<Doing, GroupError> {
        if self.kind == Kind::Eager {
            self.owned.clear();
        }
        let mut join = Join {
            takes_id_first: true,
            ..join_as(&self.id)
        };
        join.protocols[0].metadata = subscription(&TOPICS, &self.owned, &*rig.topics);
        rig.join(join).map(Doing::Joining)
    }

    fn sync(&mut self, joined: &Joined, rig: &mut Rig) -> Result<Doing, GroupError> {
        self.epoch = joined.generation;
        let assignments = assign(joined, rig);
        rig.sync(member(&self.id, self.epoch), assignments)
            .map(Doing::Syncing)
    }

    fn start_over(&mut self, error: GroupError) {
        self.doing = Doing::Starting;
        match error {
            GroupError::MemberIdRequired(id) => self.id = id,
            GroupError::RebalanceInProgress | GroupError::Unavailable => {}
            GroupError::IllegalGeneration => self.owned.clear(),
            GroupError::UnknownMember => {
                self.id.clear();
                self.owned.clear();
            }
            other => panic!("a classic member was told: {other}"),
        }
    }

    fn leave(&self, rig: &mut Rig) {
        let _perhaps_not_a_member_yet = match self.kind {
            Kind::Consumer(_) => rig
                .beat(ConsumerHeartbeat {
                    epoch: -1,
                    ..enter_as(&self.id, &[])
                })
                .map(drop),
            Kind::Eager | Kind::Cooperative => rig.leave(&self.id, None),
        };
    }
}

fn all_partitions(rig: &Rig) -> BTreeSet<TopicPartition> {
    TOPICS
        .iter()
        .flat_map(|topic| rig.topics.partitions(topic))
        .collect()
}

/// A leader's round robin, which holds back what another member still owns.
fn assign(joined: &Joined, rig: &Rig) -> Vec<(String, Arc<[u8]>)> {
    let topics = &*rig.topics;
    let owned: Vec<_> = (joined.members.iter())
        .map(|it| {
            consumer_protocol::subscription(&it.metadata, topics)
                .unwrap()
                .owned
        })
        .collect();
    let taken: BTreeSet<_> = owned.iter().flatten().collect();
    let partitions = all_partitions(rig);
    let share = |place: usize| {
        let turn = partitions.iter().skip(place).step_by(owned.len());
        let share = turn.filter(|it| owned[place].contains(it) || !taken.contains(it));
        (
            joined.members[place].member_id.clone(),
            consumer_protocol::encode_assignment(share, &[], topics),
        )
    };
    (0..owned.len()).map(share).collect()
}

struct World {
    seed: u64,
    random: fastrand::Rng,
    rig: Rig,
    models: Vec<Model>,
}

impl World {
    /// Lets each member act once, in a random order.
    fn tick(&mut self) {
        self.rig.advance(TICK_MS);
        self.random.shuffle(&mut self.models);
        for at in 0..self.models.len() {
            let before = self.models[at].owned.clone();
            self.models[at].act(&mut self.rig, &mut self.random);
            for gained in self.models[at].owned.difference(&before) {
                let owners = self
                    .models
                    .iter()
                    .filter(|it| it.owned.contains(gained))
                    .count();
                assert_eq!(owners, 1, "seed {}: {gained:?} is owned twice", self.seed);
            }
        }
    }

    fn churn(&mut self, kinds: &[Kind]) {
        match self.random.u8(..12) {
            0..=2 if self.models.len() > 1 => self.models.swap_remove(0).leave(&mut self.rig),
            3..=4 if self.models.len() > 1 => drop(self.models.swap_remove(0)),
            5 => self.rig.restart(),
            6..=9 if self.models.len() < MEMBERS => self.add(kinds),
            _ => {}
        }
    }

    fn add(&mut self, kinds: &[Kind]) {
        let kind = *self.random.choice(kinds).unwrap();
        self.models.push(Model::new(kind, &mut self.random));
    }

    fn settle(&mut self) {
        let all = all_partitions(&self.rig);
        let is_settled = |world: &Self| {
            let owned: BTreeSet<_> = world
                .models
                .iter()
                .flat_map(|it| &it.owned)
                .copied()
                .collect();
            let members = world.rig.coordinator.sizes(None)[0].1;
            owned == all && members == world.models.len() && world.rig.state().ends_with("Stable")
        };
        for _ in 0..6 * SESSION_MS / TICK_MS {
            self.tick();
            if is_settled(self) {
                return;
            }
        }
        panic!(
            "seed {}: the group is stuck as {}",
            self.seed,
            self.rig.state()
        );
    }
}

/// Each era has its own kinds of newcomer, and by its end has replaced every other kind.
fn simulate(eras: &[&[Kind]]) {
    let seeds = std::env::var("LASTWORD_GROUP_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let random = fastrand::Rng::with_seed(seed);
        let mut world = World {
            seed,
            random,
            rig: Rig::new(),
            models: Vec::new(),
        };
        for (era, kinds) in (0..).zip(eras) {
            world.rig.topics.set("a", 40 + 9 * era);
            world.rig.topics.set("b", 23);
            while world.models.len() < MEMBERS {
                world.add(kinds);
            }
            for _ in 0..40 {
                world.churn(kinds);
                world.tick();
            }
            world.settle();
            for model in world.models.extract_if(.., |it| !kinds.contains(&it.kind)) {
                model.leave(&mut world.rig);
            }
            // A classic leader would see the topics grow, and ask for this rebalance itself.
            world.add(kinds);
            world.settle();
            let protocol = if matches!(kinds[0], Kind::Consumer(_)) {
                "consumer"
            } else {
                "classic"
            };
            assert_eq!(
                world.rig.state(),
                format!("{protocol} Stable"),
                "seed {seed}"
            );
            world.models.swap_remove(0).leave(&mut world.rig);
        }
    }
}

#[test]
fn fifty_classic_members_never_share_or_drop_a_partition() {
    simulate(&[
        &[Kind::Eager],
        &[Kind::Eager, Kind::Cooperative],
        &[Kind::Cooperative],
    ]);
}

#[test]
fn fifty_consumer_members_never_share_or_drop_a_partition() {
    let (uniform, range) = (Kind::Consumer("uniform"), Kind::Consumer("range"));
    simulate(&[&[uniform], &[uniform, range], &[range]]);
}

#[test]
fn fifty_members_change_protocol_and_back_without_sharing_a_partition() {
    let classic = [Kind::Eager, Kind::Cooperative];
    simulate(&[&classic, &[Kind::Consumer("uniform")], &classic]);
}
