//! Offsets, transactions, expiry and the limits that all groups share.

use crate::group::error::GroupError;
use crate::group::request::{
    CommitOptions, CommitRequest, ConsumerHeartbeat, Join, MemberIdentity,
};
use crate::group::step::Usage;
use crate::group::testing::{
    GROUP, Rig, SESSION_MS, commit_request, enter_as, join_as, member, outsider,
};

const WEEK_MS: i64 = 7 * 24 * 3_600_000;

fn commit_in_transaction(rig: &mut Rig, producer_id: i64, offset: i64) {
    let request = commit_request(&outsider(), "a", offset);
    rig.send(&CommitRequest {
        transaction: Some(producer_id),
        ..request
    })
    .unwrap();
}

fn end_transaction(rig: &mut Rig, producer_id: i64, commit: bool) {
    let records = rig.coordinator.plan_transaction_end(producer_id, commit);
    rig.write(records);
}

/// A member that reads topic `a`.
fn reader(rig: &mut Rig) -> MemberIdentity {
    member("x", rig.beat(enter_as("x", &["a"])).unwrap().epoch)
}

#[test]
fn a_commit_is_refused_for_each_of_its_own_faults() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.commit(&member("x", 1), "a", 1),
        Err(GroupError::GroupNotFound)
    );
    assert_eq!(
        rig.commit(&member("x", 1), "missing", 1),
        Err(GroupError::UnknownPartition)
    );
    let mut request = commit_request(&outsider(), "a", 1);
    request.offsets[0].metadata = "é".repeat(4097);
    assert_eq!(rig.send(&request), Err(GroupError::MetadataTooLarge));
    assert_eq!(rig.written(), 0);
    request.offsets[0].metadata.pop();
    assert_eq!(rig.send(&request), Ok(()));
}

#[test]
fn a_reader_that_commits_the_same_offset_again_rarely_causes_a_write() {
    let mut rig = Rig::new();
    let reader = reader(&mut rig);
    rig.commit(&reader, "a", 5).unwrap();
    let written = rig.written();
    rig.commit(&reader, "a", 5).unwrap();
    assert_eq!(rig.written(), written);
    rig.commit(&reader, "a", 6).unwrap();
    assert_eq!(rig.written(), written + 1);
    rig.now.wall_ms += WEEK_MS / 100 + 1;
    rig.commit(&reader, "a", 6).unwrap();
    assert_eq!(rig.written(), written + 2);
}

#[test]
fn a_transactions_offset_is_unstable_until_it_ends_and_ending_twice_is_harmless() {
    let mut rig = Rig::new();
    for (offset, commit, expected) in [(1, false, None), (2, true, Some(2)), (3, false, Some(2))] {
        commit_in_transaction(&mut rig, 9, offset);
        rig.restart();
        assert_eq!(rig.committed("a"), Err(GroupError::UnstableOffset));
        end_transaction(&mut rig, 9, commit);
        assert!(rig.coordinator.plan_transaction_end(9, true).is_empty());
        rig.restart();
        assert_eq!(rig.committed("a"), Ok(expected));
    }
}

#[test]
fn a_plain_commit_made_during_a_transaction_outlasts_it() {
    let mut rig = Rig::new();
    commit_in_transaction(&mut rig, 9, 10);
    rig.commit(&outsider(), "a", 20).unwrap();
    end_transaction(&mut rig, 9, true);
    assert_eq!(rig.committed("a"), Ok(Some(20)));
}

#[test]
fn offsets_expire_a_retention_after_the_group_empties_and_take_the_group_along() {
    let mut rig = Rig::new();
    let reader = reader(&mut rig);
    rig.commit(&reader, "a", 1).unwrap();
    rig.commit(&reader, "b", 2).unwrap();
    rig.now.wall_ms += WEEK_MS;
    rig.sweep();
    assert_eq!(
        (rig.committed("a"), rig.committed("b")),
        (Ok(Some(1)), Ok(None))
    );

    rig.advance(SESSION_MS);
    rig.restart();
    rig.advance(WEEK_MS - 1);
    rig.sweep();
    assert_eq!(rig.committed("a"), Ok(Some(1)));
    rig.advance(1);
    rig.sweep();
    assert_eq!((rig.committed("a"), rig.state().as_str()), (Ok(None), ""));
    assert_eq!(rig.coordinator.usage, Usage::default());
    assert!(rig.coordinator.by_topic.is_empty());
    rig.restart();
    assert_eq!(rig.written(), 0);
}

#[test]
fn an_open_transaction_keeps_an_offset_from_expiring() {
    let mut rig = Rig::new();
    rig.commit(&outsider(), "a", 1).unwrap();
    commit_in_transaction(&mut rig, 9, 2);
    rig.advance(WEEK_MS);
    rig.sweep();
    end_transaction(&mut rig, 9, false);
    assert_eq!(rig.committed("a"), Ok(Some(1)));
}

#[test]
fn an_old_client_chooses_its_own_retention() {
    let mut rig = Rig::new();
    let options = CommitOptions {
        retention_ms: Some(1000),
        knows_epochs: false,
    };
    let plan = rig
        .coordinator
        .plan_commit(&commit_request(&outsider(), "a", 1), options, rig.now);
    rig.write(plan.records);
    assert_eq!(rig.committed("a"), Ok(Some(1)));
    rig.advance(1000);
    rig.sweep();
    assert_eq!(rig.committed("a"), Ok(None));
}

#[test]
fn a_topic_made_again_under_its_name_inherits_no_offsets() {
    let mut rig = Rig::new();
    rig.commit(&outsider(), "a", 1).unwrap();
    commit_in_transaction(&mut rig, 9, 2);
    rig.topics.delete("a");
    rig.topics.set("a", 4);
    assert_eq!(rig.committed("a"), Ok(None));
    rig.sweep();
    rig.restart();
    assert_eq!(rig.written(), 0);
}

#[test]
fn only_what_no_member_needs_can_be_deleted() {
    let mut rig = Rig::new();
    let reader = reader(&mut rig);
    rig.commit(&reader, "a", 1).unwrap();
    rig.commit(&reader, "b", 2).unwrap();
    assert_eq!(
        rig.coordinator.plan_group_deletion(GROUP),
        Err(GroupError::NonEmptyGroup)
    );
    let (results, records) = rig
        .coordinator
        .plan_offset_deletion(GROUP, &[("a", 0), ("b", 0)])
        .unwrap();
    assert_eq!(results, [Err(GroupError::SubscribedToTopic), Ok(())]);
    rig.write(records);
    assert_eq!(
        (rig.committed("a"), rig.committed("b")),
        (Ok(Some(1)), Ok(None))
    );

    rig.advance(SESSION_MS);
    let records = rig.coordinator.plan_group_deletion(GROUP).unwrap();
    rig.write(records);
    rig.restart();
    assert_eq!(
        rig.coordinator.plan_group_deletion(GROUP),
        Err(GroupError::GroupNotFound)
    );
}

#[test]
fn a_member_resets_only_by_going_back_and_an_outsider_by_any_commit() {
    let is_reset = |rig: &mut Rig, from: &MemberIdentity, offset| {
        let options = CommitOptions {
            retention_ms: None,
            knows_epochs: true,
        };
        let plan =
            rig.coordinator
                .plan_commit(&commit_request(from, "a", offset), options, rig.now);
        rig.write(plan.records);
        !plan.resets.is_empty()
    };
    let mut rig = Rig::new();
    assert!(is_reset(&mut rig, &outsider(), 3));
    let reader = reader(&mut rig);
    assert!(!is_reset(&mut rig, &reader, 5));
    assert!(is_reset(&mut rig, &reader, 0));
}

#[test]
fn positions_are_those_of_one_partition() {
    let mut rig = Rig::new();
    rig.commit(&outsider(), "a", 3).unwrap();
    rig.commit(&outsider(), "b", -1).unwrap();
    let positions = |topic| {
        let partitions = rig.topics.partitions(topic).into_iter();
        partitions
            .flat_map(|it| rig.coordinator.positions(it))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (positions("a"), positions("b")),
        (vec![(GROUP.into(), 3)], vec![])
    );
}

#[test]
fn at_the_limit_of_groups_only_new_ones_are_refused() {
    let mut rig = Rig::with(|config| config.groups_max = 1);
    rig.commit(&outsider(), "a", 1).unwrap();
    let full = GroupError::LimitReached("max.groups");
    let other = CommitRequest {
        group_id: "other".to_owned(),
        ..commit_request(&outsider(), "a", 1)
    };
    assert_eq!(rig.send(&other), Err(full.clone()));
    assert_eq!(
        rig.coordinator
            .join("other", join_as(""), rig.now)
            .unwrap_err(),
        full
    );
    assert!(rig.join(join_as("")).is_ok());
}

#[test]
fn ids_that_are_handed_out_count_as_members_until_they_lapse() {
    let mut rig = Rig::with(|config| config.all_members_max = 1);
    rig.join(Join {
        takes_id_first: true,
        ..join_as("")
    })
    .unwrap_err();
    let refused = rig
        .coordinator
        .consumer_heartbeat("other", enter_as("x", &["a"]), rig.now);
    assert_eq!(
        refused.unwrap_err().error,
        GroupError::LimitReached("max.group.members")
    );
    rig.advance(SESSION_MS);
    assert!(rig.join(join_as("")).is_ok());
}

#[test]
fn at_the_limit_of_memory_only_growth_is_refused() {
    let mut rig = Rig::with(|config| config.state_bytes_max = 6000);
    let full = GroupError::LimitReached("max.group.state.bytes");
    let reader = reader(&mut rig);
    let mut large = commit_request(&reader, "a", 1);
    large.offsets[0].metadata = "m".repeat(2000);
    assert_eq!(rig.send(&large), Ok(()));
    large.offsets[0].offset = 2;
    assert_eq!(rig.send(&large), Ok(()));
    large.offsets[0].partition = 1;
    assert_eq!(rig.send(&large), Err(full.clone()));
    let long_name = "n".repeat(2000);
    let wordy = ConsumerHeartbeat {
        epoch: reader.generation,
        ..enter_as("x", &[&long_name])
    };
    assert_eq!(rig.beat(wordy).unwrap_err(), full);
}

#[test]
fn an_assignment_that_would_pass_the_limit_of_memory_waits_for_room() {
    let mut rig = Rig::with(|config| config.state_bytes_max = 6000);
    let reader = reader(&mut rig);
    let beat = |rig: &mut Rig| {
        let request = ConsumerHeartbeat {
            epoch: reader.generation,
            ..enter_as("x", &["a"])
        };
        rig.beat(request).unwrap().assignment.unwrap().len()
    };
    rig.topics.set("a", 1000);
    assert_eq!(
        (beat(&mut rig), rig.state().as_str()),
        (4, "consumer Assigning")
    );
    let written = rig.written();
    beat(&mut rig);
    assert_eq!(rig.written(), written);
    rig.topics.delete("a");
    rig.topics.set("a", 5);
    assert_eq!(
        (beat(&mut rig), rig.state().as_str()),
        (5, "consumer Stable")
    );
}

#[test]
fn the_offset_sent_last_wins_however_the_transactions_end() {
    let orders = [
        [1, 2, 3],
        [1, 3, 2],
        [2, 1, 3],
        [2, 3, 1],
        [3, 1, 2],
        [3, 2, 1],
    ];
    for (order, aborted) in orders
        .into_iter()
        .flat_map(|it| (0..4).map(move |id| (it, id)))
    {
        let mut rig = Rig::new();
        // Against the order of their ids, which a replay must not fall back on.
        (1..=3)
            .rev()
            .for_each(|id| commit_in_transaction(&mut rig, id, 10 * id));
        for id in order {
            rig.restart();
            end_transaction(&mut rig, id, id != aborted);
        }
        let last = if aborted == 1 { 20 } else { 10 };
        assert_eq!(rig.committed("a"), Ok(Some(last)), "{order:?}, {aborted}");
    }
}

#[test]
fn an_expired_offset_on_a_compacted_topic_leaves_a_position_until_that_has_served() {
    let expired = || {
        let mut rig = Rig::with(|config| config.groups_max = 1);
        rig.topics.set("compacted", 1);
        let partition = rig.topics.partitions("compacted").pop_first().unwrap();
        ["a", "compacted"]
            .iter()
            .for_each(|topic| rig.commit(&outsider(), topic, 5).unwrap());
        rig.advance(WEEK_MS);
        rig.sweep();
        rig.restart();
        assert_eq!(
            (rig.state().as_str(), rig.committed("compacted")),
            ("", Ok(None))
        );
        assert_eq!(rig.coordinator.positions(partition), [(GROUP.into(), 5)]);
        assert_eq!(rig.coordinator.expired.partitions(), [partition]);
        assert_eq!(
            rig.coordinator.plan_expired_removal(partition, &[].into()),
            []
        );
        assert_eq!(rig.coordinator.plan_expired_overflow(), []);
        (rig, partition)
    };
    let (mut rig, partition) = expired();
    rig.write(
        rig.coordinator
            .plan_expired_removal(partition, &[GROUP.into()].into()),
    );
    assert_eq!(rig.coordinator.positions(partition), []);

    let (mut rig, partition) = expired();
    rig.write(rig.coordinator.plan_group_deletion(GROUP).unwrap());
    assert_eq!(rig.coordinator.positions(partition), []);

    let (mut rig, partition) = expired();
    rig.commit(&outsider(), "compacted", 9).unwrap();
    assert_eq!(rig.coordinator.positions(partition), [(GROUP.into(), 9)]);

    let (mut rig, partition) = expired();
    rig.topics.set("compacted too", 1);
    rig.commit(&outsider(), "compacted too", 1).unwrap();
    rig.advance(WEEK_MS);
    rig.sweep();
    rig.write(rig.coordinator.plan_expired_overflow());
    assert_eq!(rig.coordinator.positions(partition), []);
    assert_eq!(rig.coordinator.expired.partitions().len(), 1);
}

#[test]
fn expired_offsets_stay_within_their_share_of_memory() {
    let mut rig = Rig::with(|config| config.state_bytes_max = 8 * 300);
    for topic in ["compacted 1", "compacted 2", "compacted 3"] {
        rig.topics.set(topic, 1);
        rig.commit(&outsider(), topic, 1).unwrap();
        rig.advance(WEEK_MS);
        rig.sweep();
    }
    rig.write(rig.coordinator.plan_expired_overflow());
    assert_eq!(rig.coordinator.expired.partitions().len(), 2);
}
