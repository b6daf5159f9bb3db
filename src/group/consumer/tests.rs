//! The consumer protocol and its assignors, one rule at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use uuid::Uuid;

use super::assignor::Subscriber;
use crate::group::consumer_protocol;
use crate::group::error::GroupError;
use crate::group::record::{Assignor, TopicPartition};
use crate::group::request::{ConsumerHeartbeat, Join, Sight};
use crate::group::testing::{REBALANCE_MS, Rig, SESSION_MS, answered, enter_as, join_as, member};

type Share = BTreeSet<TopicPartition>;

/// A client that sends only what a steady member sends, and obeys at once.
struct Consumer {
    id: String,
    epoch: i32,
    owned: Share,
    sight: Option<Sight>,
}

impl Consumer {
    fn enter(rig: &mut Rig, request: ConsumerHeartbeat) -> Self {
        let sight = request.sight.clone();
        let answer = rig.beat(request).unwrap();
        Self {
            sight,
            id: answer.member_id,
            epoch: answer.epoch,
            owned: answer.assignment.unwrap().into_iter().collect(),
        }
    }

    fn request(&self) -> ConsumerHeartbeat {
        ConsumerHeartbeat {
            member_id: self.id.clone(),
            epoch: self.epoch,
            owned: Some(self.owned.clone()),
            sight: self.sight.clone(),
            ..ConsumerHeartbeat::default()
        }
    }

    /// Returns how many partitions it has afterwards.
    fn beat(&mut self, rig: &mut Rig) -> usize {
        let answer = rig.beat(self.request()).unwrap();
        self.epoch = answer.epoch;
        if let Some(assignment) = answer.assignment {
            self.owned = assignment.into_iter().collect();
        }
        self.owned.len()
    }
}

fn pair(rig: &mut Rig) -> (Consumer, Consumer) {
    (
        Consumer::enter(rig, enter_as("x", &["a"])),
        Consumer::enter(rig, enter_as("y", &["a"])),
    )
}

fn static_entry(id: &str) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        instance_id: Some("s".to_owned()),
        ..enter_as(id, &["a"])
    }
}

fn by_regex(pattern: &str) -> ConsumerHeartbeat {
    ConsumerHeartbeat {
        topic_regex: Some(pattern.to_owned()),
        ..enter_as("x", &[])
    }
}

#[test]
fn a_partition_moves_only_after_its_owner_has_given_it_up() {
    let mut rig = Rig::new();
    let (mut first, mut second) = pair(&mut rig);
    assert_eq!((first.owned.len(), second.owned.len()), (4, 0));
    assert_eq!(first.beat(&mut rig), 2);
    assert!(first.epoch < second.epoch);
    rig.restart();
    assert_eq!(second.beat(&mut rig), 0);
    assert_eq!(rig.state(), "consumer Reconciling");
    assert_eq!((first.beat(&mut rig), second.beat(&mut rig)), (2, 2));
    assert!(first.owned.is_disjoint(&second.owned));
    assert_eq!(rig.state(), "consumer Stable");
}

#[test]
fn a_steady_group_writes_nothing_even_after_a_restart() {
    let mut rig = Rig::new();
    let consumer = Consumer::enter(&mut rig, enter_as("x", &["a"]));
    rig.restart();
    let written = rig.written();
    rig.topics.set("unrelated", 1);
    let answer = rig.beat(consumer.request()).unwrap();
    assert_eq!((answer.epoch, answer.assignment), (consumer.epoch, None));
    assert_eq!(rig.written(), written);
}

#[test]
fn a_member_that_will_not_give_up_is_removed_at_its_rebalance_timeout() {
    let mut rig = Rig::new();
    let (stuck, mut second) = pair(&mut rig);
    for _ in 0..REBALANCE_MS / 1000 {
        rig.beat(stuck.request()).unwrap();
        assert_eq!(second.beat(&mut rig), 0);
        rig.advance(1000);
    }
    assert_eq!(
        rig.beat(stuck.request()).unwrap_err(),
        GroupError::UnknownMember
    );
    assert_eq!(second.beat(&mut rig), 4);
}

#[test]
fn only_the_current_epoch_and_the_one_before_are_let_in() {
    let mut rig = Rig::new();
    let (mut first, _) = pair(&mut rig);
    let owning_all = first.request();
    first.beat(&mut rig);
    let answer_was_lost = first.request();
    first.beat(&mut rig);
    assert_eq!(rig.beat(answer_was_lost).unwrap().epoch, first.epoch);
    assert_eq!(
        rig.beat(owning_all).unwrap_err(),
        GroupError::FencedMemberEpoch
    );
    first.epoch += 1;
    assert_eq!(
        rig.beat(first.request()).unwrap_err(),
        GroupError::FencedMemberEpoch
    );
}

#[test]
fn an_earlier_epoch_may_commit_what_the_member_has_held_since() {
    let mut rig = Rig::new();
    let mut consumer = Consumer::enter(&mut rig, enter_as("x", &["a", "late"]));
    let earlier = member("x", consumer.epoch);
    rig.topics.set("late", 1);
    assert_eq!(consumer.beat(&mut rig), 5);
    assert_eq!(rig.commit(&earlier, "a", 1), Ok(()));
    assert_eq!(
        rig.commit(&earlier, "late", 1),
        Err(GroupError::StaleMemberEpoch)
    );
    assert_eq!(rig.commit(&member("x", consumer.epoch), "late", 1), Ok(()));
    assert_eq!(
        rig.commit(&member("x", consumer.epoch + 1), "a", 1),
        Err(GroupError::StaleMemberEpoch)
    );
}

#[test]
fn a_regex_matches_whole_names_and_follows_the_topics() {
    let mut rig = Rig::new();
    rig.topics.set("ab", 7);
    let mut consumer = Consumer::enter(&mut rig, by_regex("a|new-.*"));
    assert_eq!(consumer.owned, rig.topics.partitions("a"));
    rig.topics.set("new-1", 3);
    assert_eq!(consumer.beat(&mut rig), 7);
    rig.topics.delete("a");
    assert_eq!(consumer.beat(&mut rig), 3);
}

fn seeing(stamp: u64, prefix: &'static str) -> Option<Sight> {
    Some(Sight {
        stamp,
        acls_version: 0,
        sees: Arc::new(move |topic: &str| topic.starts_with(prefix)),
    })
}

#[test]
fn each_member_is_assigned_only_what_its_user_may_describe() {
    let mut rig = Rig::with(|config| config.hides_topics = true);
    rig.topics.set("x1", 2);
    rig.topics.set("y1", 3);
    let [mut x, mut y] = [("x", 1), ("y", 2)].map(|(id, stamp)| {
        let (member_id, sight) = (id.to_owned(), seeing(stamp, id));
        Consumer::enter(
            &mut rig,
            ConsumerHeartbeat {
                member_id,
                sight,
                ..by_regex(".*")
            },
        )
    });
    assert_eq!((x.beat(&mut rig), y.beat(&mut rig)), (2, 3));
    let epoch = x.epoch;
    rig.topics.set("hidden", 1);
    assert_eq!((x.beat(&mut rig), x.epoch), (2, epoch));

    // Until y is heard from, nobody knows what it may see.
    rig.restart();
    for _ in 0..2 {
        x.beat(&mut rig);
    }
    for _ in 0..2 {
        y.beat(&mut rig);
        x.beat(&mut rig);
    }
    assert_eq!(x.owned, rig.topics.partitions("x1"));
    assert_eq!(y.owned, rig.topics.partitions("y1"));

    y.sight = seeing(2, "hidden");
    y.sight.as_mut().unwrap().acls_version += 1;
    for _ in 0..2 {
        y.beat(&mut rig);
    }
    assert_eq!(y.owned, rig.topics.partitions("hidden"));
}

#[test]
fn a_bad_or_huge_regex_is_refused() {
    for pattern in ["(", "a)(b", "(a{1000}){1000}"] {
        assert_eq!(
            Rig::new().beat(by_regex(pattern)).unwrap_err(),
            GroupError::InvalidRegex
        );
    }
}

#[test]
fn a_static_members_partitions_wait_for_it_for_one_session() {
    let mut rig = Rig::new();
    let old = Consumer::enter(&mut rig, static_entry("old"));
    assert_eq!(
        rig.beat(static_entry("new")).unwrap_err(),
        GroupError::UnreleasedInstance
    );
    rig.beat(ConsumerHeartbeat {
        epoch: -2,
        ..static_entry("old")
    })
    .unwrap();
    rig.restart();
    let new = Consumer::enter(&mut rig, static_entry("new"));
    assert_eq!((new.epoch, &new.owned), (old.epoch, &old.owned));
    let zombie = ConsumerHeartbeat {
        epoch: old.epoch,
        ..static_entry("old")
    };
    assert_eq!(rig.beat(zombie).unwrap_err(), GroupError::FencedInstance);

    rig.beat(ConsumerHeartbeat {
        epoch: -2,
        ..static_entry("new")
    })
    .unwrap();
    rig.advance(SESSION_MS);
    assert_eq!(rig.state(), "consumer Empty");
}

#[test]
fn a_full_group_refuses_newcomers() {
    let mut rig = Rig::with(|config| config.consumer_members_max = 2);
    pair(&mut rig);
    let refused = rig.beat(enter_as("z", &["a"])).unwrap_err();
    assert_eq!(refused, GroupError::LimitReached("group.consumer.max.size"));
    Consumer::enter(&mut rig, enter_as("x", &["a"]));
}

#[test]
fn an_empty_group_changes_protocol_and_keeps_its_offsets() {
    let mut rig = Rig::new();
    let consumer = Consumer::enter(&mut rig, enter_as("x", &["a"]));
    rig.commit(&member("x", consumer.epoch), "a", 7).unwrap();
    rig.advance(SESSION_MS);
    let _joined = rig.join(join_as("")).unwrap();
    rig.restart();
    assert_eq!(
        (rig.state().as_str(), rig.committed("a")),
        ("classic Empty", Ok(Some(7)))
    );
    Consumer::enter(&mut rig, enter_as("y", &["a"]));
    rig.restart();
    assert_eq!(
        (rig.state().as_str(), rig.committed("a")),
        ("consumer Stable", Ok(Some(7)))
    );
}

#[test]
fn a_running_classic_group_keeps_its_assignment_through_the_upgrade() {
    let mut rig = Rig::new();
    let joined = answered(&mut rig.join(join_as("")).unwrap()).unwrap();
    let classic = member(&joined.member_id, joined.generation);
    let all = consumer_protocol::encode_assignment(&rig.topics.partitions("a"), &[], &*rig.topics);
    rig.sync(classic.clone(), vec![(joined.member_id.clone(), all)])
        .unwrap();

    let mut modern = Consumer::enter(&mut rig, enter_as("x", &["a"]));
    assert_eq!(modern.beat(&mut rig), 0);
    assert_eq!(
        rig.heartbeat(&classic),
        Err(GroupError::RebalanceInProgress)
    );
    assert_eq!(rig.commit(&classic, "a", 1), Ok(()));
    answered(&mut rig.join(join_as(&joined.member_id)).unwrap()).unwrap();
    assert_eq!(modern.beat(&mut rig), 2);
}

#[test]
fn under_acls_a_classic_member_joins_again_after_a_start_to_show_its_rights() {
    let mut rig = Rig::with(|config| config.hides_topics = true);
    let _modern = Consumer::enter(&mut rig, enter_as("x", &[]));
    let join = |rig: &mut Rig, id: &str| {
        let sight = seeing(1, "a");
        let joined = answered(
            &mut rig
                .join(Join {
                    sight,
                    ..join_as(id)
                })
                .unwrap(),
        )
        .unwrap();
        let classic = member(&joined.member_id, joined.generation);
        rig.sync(classic.clone(), Vec::new()).unwrap();
        assert_eq!(rig.heartbeat(&classic), Ok(()));
        classic
    };
    let classic = join(&mut rig, "");
    rig.restart();
    assert_eq!(
        rig.heartbeat(&classic),
        Err(GroupError::RebalanceInProgress)
    );
    join(&mut rig, &classic.member_id);
}

#[test]
fn a_group_of_other_than_consumers_is_not_upgraded() {
    let mut rig = Rig::new();
    let _joined = rig
        .join(Join {
            protocol_type: "connect".to_owned(),
            ..join_as("")
        })
        .unwrap();
    assert_eq!(
        rig.beat(enter_as("x", &["a"])).unwrap_err(),
        GroupError::GroupNotFound
    );
    assert_eq!(rig.state(), "classic CompletingRebalance");
}

fn assign(
    assignor: Assignor,
    sizes: &[i32],
    wishes: &[BTreeSet<Uuid>],
    previous: &[Share],
) -> Vec<Share> {
    let nothing = Share::new();
    let members: Vec<_> = (wishes.iter().enumerate())
        .map(|(at, topics)| Subscriber {
            instance_id: None,
            topics,
            previous: previous.get(at).unwrap_or(&nothing),
        })
        .collect();
    let sizes: BTreeMap<_, _> = (0..)
        .map(Uuid::from_u128)
        .zip(sizes.iter().copied())
        .collect();
    assignor.assign(&members, &sizes)
}

fn everything(topics: u128, members: usize) -> Vec<BTreeSet<Uuid>> {
    vec![(0..topics).map(Uuid::from_u128).collect(); members]
}

#[test]
fn range_gives_a_member_the_same_run_of_each_topic() {
    let shares = assign(Assignor::Range, &[5, 5], &everything(2, 3), &[]);
    let indexes: Vec<Vec<_>> = shares
        .iter()
        .map(|it| it.iter().map(|it| it.index).collect())
        .collect();
    assert_eq!(indexes, [vec![0, 1, 0, 1], vec![2, 3, 2, 3], vec![4, 4]]);
}

#[test]
fn uniform_moves_only_what_a_newcomer_needs() {
    let mut shares = Vec::new();
    for members in 1..=30 {
        let next = assign(
            Assignor::Uniform,
            &[17, 40, 3],
            &everything(3, members),
            &shares,
        );
        assert!(
            next.iter()
                .zip(&shares)
                .all(|(after, before)| after.is_subset(before))
        );
        assert_eq!(next[members - 1].len(), 60 / members);
        shares = next;
    }
}

#[test]
fn any_subscriptions_get_each_partition_once_and_uniform_leaves_no_gap_to_narrow() {
    let mut random = fastrand::Rng::with_seed(1);
    let sizes = [1, 7, 12, 3, 20];
    let mut previous = Vec::new();
    for round in 0..200 {
        let members = random.usize(1..12);
        let wish = |_| {
            (0..5)
                .filter(|_| random.bool())
                .map(Uuid::from_u128)
                .collect()
        };
        let wishes: Vec<BTreeSet<_>> = (0..members).map(wish).collect();
        let assignor = [Assignor::Uniform, Assignor::Range][round % 2];
        let shares = assign(assignor, &sizes, &wishes, &previous);

        let wanted: BTreeSet<_> = wishes.iter().flatten().collect();
        let expected: i32 = wanted.iter().map(|id| sizes[id.as_u128() as usize]).sum();
        assert_eq!(shares.iter().flatten().count(), expected as usize);
        assert_eq!(
            shares.iter().flatten().collect::<BTreeSet<_>>().len(),
            expected as usize
        );
        for (share, wish) in shares.iter().zip(&wishes) {
            assert!(share.iter().all(|it| wish.contains(&it.topic_id)));
            let mut richer = shares
                .iter()
                .filter(|other| other.len() > share.len() + 1)
                .flatten();
            assert!(assignor == Assignor::Range || !richer.any(|it| wish.contains(&it.topic_id)));
        }
        previous = shares;
    }
}
