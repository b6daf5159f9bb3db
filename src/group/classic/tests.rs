//! The classic protocol, one rule at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::group::error::GroupError;
use crate::group::record::Protocol;
use crate::group::request::{Join, Joined, MemberIdentity};
use crate::group::testing::{
    GROUP, REBALANCE_MS, Rig, SESSION_MS, answered, join_as, member, outsider, subscription,
};

fn identity(joined: &Joined) -> MemberIdentity {
    member(&joined.member_id, joined.generation)
}

/// Assigns each member its own id, as bytes.
fn lead(rig: &mut Rig, leader: &Joined) {
    let shares = leader
        .members
        .iter()
        .map(|it| (it.member_id.clone(), it.member_id.as_bytes().into()));
    answered(&mut rig.sync(identity(leader), shares.collect()).unwrap()).unwrap();
}

fn stable_alone(rig: &mut Rig, join: Join) -> Joined {
    let joined = answered(&mut rig.join(join).unwrap()).unwrap();
    lead(rig, &joined);
    joined
}

/// Returns the leader and the follower, at the end of the joining.
fn joined_pair(rig: &mut Rig, second: Join) -> (Joined, Joined) {
    let first = stable_alone(rig, join_as(""));
    let mut second = rig.join(second).unwrap();
    let mut first = rig.join(join_as(&first.member_id)).unwrap();
    (
        answered(&mut first).unwrap(),
        answered(&mut second).unwrap(),
    )
}

fn stable_pair(rig: &mut Rig, second: Join) -> (MemberIdentity, MemberIdentity) {
    let (leader, follower) = joined_pair(rig, second);
    lead(rig, &leader);
    answered(&mut rig.sync(identity(&follower), Vec::new()).unwrap()).unwrap();
    (identity(&leader), identity(&follower))
}

fn static_join(instance_id: &str) -> Join {
    Join {
        instance_id: Some(instance_id.to_owned()),
        ..join_as("")
    }
}

fn offering(names: &[&str], member_id: &str) -> Join {
    let protocol = |name: &&str| Protocol {
        name: (*name).to_owned(),
        metadata: Arc::default(),
    };
    Join {
        protocols: names.iter().map(protocol).collect(),
        ..join_as(member_id)
    }
}

#[test]
fn a_new_member_takes_an_id_and_then_joins_with_it() {
    let mut rig = Rig::new();
    let Err(GroupError::MemberIdRequired(id)) = rig.join(Join {
        takes_id_first: true,
        ..join_as("")
    }) else {
        panic!("no id was handed out");
    };
    assert_eq!(rig.state(), "classic Empty");
    let joined = answered(&mut rig.join(join_as(&id)).unwrap()).unwrap();
    assert_eq!(
        (joined.generation, &joined.leader, joined.members.len()),
        (1, &id, 1)
    );
    assert_eq!(
        rig.join(join_as("invented")).unwrap_err(),
        GroupError::UnknownMember
    );
}

#[test]
fn an_id_that_is_never_used_holds_up_a_rebalance_for_one_session() {
    let mut rig = Rig::new();
    let first = stable_alone(&mut rig, join_as(""));
    rig.join(Join {
        takes_id_first: true,
        ..join_as("")
    })
    .unwrap_err();
    let mut rejoin = rig.join(join_as(&first.member_id)).unwrap();
    rig.advance(SESSION_MS - 1);
    assert!(rejoin.is_empty());
    rig.advance(1);
    assert_eq!(answered(&mut rejoin).unwrap().members.len(), 1);
}

#[test]
fn a_follower_waits_for_the_leaders_assignment() {
    let mut rig = Rig::new();
    let (leader, follower) = joined_pair(&mut rig, join_as(""));
    assert_eq!((leader.members.len(), follower.members.len()), (2, 0));
    let mut waiting = rig.sync(identity(&follower), Vec::new()).unwrap();
    assert!(waiting.is_empty());
    lead(&mut rig, &leader);
    assert_eq!(
        *answered(&mut waiting).unwrap().assignment,
        *follower.member_id.as_bytes()
    );
}

#[test]
fn heartbeats_fail_while_joining_and_commits_fail_while_syncing() {
    let mut rig = Rig::new();
    let first = identity(&stable_alone(&mut rig, join_as("")));
    let _second = rig.join(join_as("")).unwrap();
    assert_eq!(rig.heartbeat(&first), Err(GroupError::RebalanceInProgress));
    assert_eq!(rig.commit(&first, "a", 1), Ok(()));

    let next = identity(&answered(&mut rig.join(join_as(&first.member_id)).unwrap()).unwrap());
    assert_eq!(rig.heartbeat(&next), Ok(()));
    assert_eq!(
        rig.commit(&next, "a", 2),
        Err(GroupError::RebalanceInProgress)
    );
    assert_eq!(
        rig.commit(&first, "a", 2),
        Err(GroupError::IllegalGeneration)
    );
    assert_eq!(
        rig.commit(&outsider(), "a", 2),
        Err(GroupError::UnknownMember)
    );
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    let mut rig = Rig::new();
    let (leader, follower) = stable_pair(&mut rig, join_as(""));
    rig.advance(SESSION_MS - 1);
    assert_eq!(rig.heartbeat(&follower), Ok(()));
    rig.advance(1);
    assert_eq!(rig.heartbeat(&leader), Err(GroupError::UnknownMember));
    let joined = answered(&mut rig.join(join_as(&follower.member_id)).unwrap()).unwrap();
    assert_eq!(joined.leader, follower.member_id);
}

#[test]
fn a_member_that_lives_but_does_not_rejoin_is_removed_at_the_rebalance_timeout() {
    let mut rig = Rig::new();
    let stuck = identity(&stable_alone(&mut rig, join_as("")));
    let mut newcomer = rig.join(join_as("")).unwrap();
    for _ in 0..REBALANCE_MS / 1000 {
        assert!(newcomer.is_empty());
        assert_eq!(rig.heartbeat(&stuck), Err(GroupError::RebalanceInProgress));
        rig.advance(1000);
    }
    assert_eq!(answered(&mut newcomer).unwrap().members.len(), 1);
    assert_eq!(rig.heartbeat(&stuck), Err(GroupError::UnknownMember));
}

#[test]
fn a_leader_that_lives_but_never_assigns_is_removed() {
    let mut rig = Rig::new();
    let (leader, follower) = joined_pair(&mut rig, join_as(""));
    let mut waiting = rig.sync(identity(&follower), Vec::new()).unwrap();
    for _ in 0..REBALANCE_MS / 1000 {
        assert_eq!(rig.heartbeat(&identity(&leader)), Ok(()));
        rig.advance(1000);
    }
    assert_eq!(
        answered(&mut waiting).unwrap_err(),
        GroupError::RebalanceInProgress
    );
    let joined = answered(&mut rig.join(join_as(&follower.member_id)).unwrap()).unwrap();
    assert_eq!(joined.leader, follower.member_id);
}

#[test]
fn the_initial_delay_is_renewed_by_each_arrival() {
    let mut rig = Rig::with(|config| config.initial_rebalance_delay_ms = 3000);
    let mut first = rig.join(join_as("")).unwrap();
    rig.advance(2000);
    let _second = rig.join(join_as("")).unwrap();
    rig.advance(2999);
    assert!(first.is_empty());
    rig.advance(1);
    let joined = answered(&mut first).unwrap();
    assert_eq!((joined.generation, joined.members.len()), (1, 2));
}

#[test]
fn the_protocol_is_the_favourite_among_those_that_all_offer() {
    let mut rig = Rig::with(|config| config.initial_rebalance_delay_ms = 1);
    let mut first = rig.join(offering(&["x", "y", "z"], "")).unwrap();
    let _second = rig.join(offering(&["x", "z", "y"], "")).unwrap();
    let _third = rig.join(offering(&["z", "y"], "")).unwrap();
    assert_eq!(
        rig.join(offering(&["x"], "")).unwrap_err(),
        GroupError::InconsistentProtocol
    );
    let other_type = Join {
        protocol_type: "connect".to_owned(),
        ..offering(&["z"], "")
    };
    assert_eq!(
        rig.join(other_type).unwrap_err(),
        GroupError::InconsistentProtocol
    );
    rig.advance(1);
    assert_eq!(answered(&mut first).unwrap().protocol, "z");
}

#[test]
fn a_follower_starts_a_rebalance_only_with_new_metadata() {
    let mut rig = Rig::new();
    let (leader, follower) = stable_pair(&mut rig, join_as(""));
    let repeated = answered(&mut rig.join(join_as(&follower.member_id)).unwrap()).unwrap();
    assert_eq!(repeated.generation, follower.generation);
    assert_eq!(rig.heartbeat(&leader), Ok(()));
    let _changed = rig.join(offering(&["range"], &follower.member_id)).unwrap();
    assert_eq!(rig.heartbeat(&leader), Err(GroupError::RebalanceInProgress));
}

#[test]
fn a_static_member_comes_back_without_a_rebalance_and_fences_its_old_self() {
    let mut rig = Rig::new();
    let (leader, old) = stable_pair(&mut rig, static_join("s"));
    let new = answered(&mut rig.join(static_join("s")).unwrap()).unwrap();
    rig.restart();
    let synced = answered(&mut rig.sync(identity(&new), Vec::new()).unwrap()).unwrap();
    assert_eq!(*synced.assignment, *old.member_id.as_bytes());
    assert_eq!(rig.heartbeat(&leader), Ok(()));
    let old = MemberIdentity {
        instance_id: Some("s".to_owned()),
        ..old
    };
    assert_eq!(rig.heartbeat(&old), Err(GroupError::FencedInstance));
    assert_eq!(rig.leave("", Some("s")), Ok(()));
    assert_eq!(rig.heartbeat(&leader), Err(GroupError::RebalanceInProgress));
}

#[test]
fn a_static_leader_that_comes_back_is_kept_from_assigning() {
    let mut rig = Rig::new();
    stable_alone(&mut rig, static_join("s"));
    let modern = answered(&mut rig.join(static_join("s")).unwrap()).unwrap();
    assert!(modern.skip_assignment && modern.leader == modern.member_id);
    let old_client = Join {
        can_skip_assignment: false,
        ..static_join("s")
    };
    let old_client = answered(&mut rig.join(old_client).unwrap()).unwrap();
    assert!(!old_client.skip_assignment && old_client.leader != old_client.member_id);
    assert_eq!(rig.state(), "classic Stable");
}

#[test]
fn a_static_member_that_comes_back_with_other_topics_causes_a_rebalance() {
    let mut rig = Rig::new();
    let (leader, _) = stable_pair(&mut rig, static_join("s"));
    let mut join = static_join("s");
    join.protocols[0].metadata = subscription(&["b"], &BTreeSet::new(), &*rig.topics);
    let _parked = rig.join(join).unwrap();
    assert_eq!(rig.heartbeat(&leader), Err(GroupError::RebalanceInProgress));
}

#[test]
fn a_restart_keeps_a_stable_group_and_gives_it_fresh_sessions() {
    let mut rig = Rig::new();
    let (leader, follower) = stable_pair(&mut rig, join_as(""));
    let written = rig.written();
    rig.advance(SESSION_MS - 1);
    assert_eq!(rig.heartbeat(&leader), Ok(()));
    assert_eq!(rig.written(), written);
    rig.restart();
    rig.advance(SESSION_MS - 1);
    assert_eq!(
        (rig.heartbeat(&leader), rig.heartbeat(&follower)),
        (Ok(()), Ok(()))
    );
    rig.advance(SESSION_MS);
    assert_eq!(rig.state(), "classic Empty");
    assert_eq!(rig.coordinator.next_deadline(), None);
}

#[test]
fn a_full_group_refuses_newcomers_and_keeps_its_members() {
    let mut rig = Rig::with(|config| config.members_max = 2);
    stable_pair(&mut rig, static_join("s"));
    assert_eq!(
        rig.join(join_as("")).unwrap_err(),
        GroupError::LimitReached("group.max.size")
    );
    answered(&mut rig.join(static_join("s")).unwrap()).unwrap();
    assert_eq!(
        rig.coordinator
            .describe_classic(GROUP)
            .unwrap()
            .members
            .len(),
        2
    );
}
