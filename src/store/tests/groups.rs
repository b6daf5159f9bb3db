//! Tombstones that are held for groups, and deletes that groups miss.

use super::rig::*;
use crate::config::TopicConfig;

/// Alice at 0, Bob at 1, and Alice's tombstone at 2.
fn deleted(topic: TopicConfig, positions: &[(&str, i64)]) -> Rig {
    let rig = Rig::new(topic);
    rig.append(
        batch()
            .put("user1", "Alice")
            .put("user2", "Bob")
            .delete("user1"),
    );
    commit(&rig, positions);
    rig
}

fn commit(rig: &Rig, positions: &[(&str, i64)]) {
    *rig.machine.groups.0.lock() = positions
        .iter()
        .map(|&(group, offset)| (group.to_owned(), offset))
        .collect();
}

fn holding() -> TopicConfig {
    TopicConfig {
        tombstone_hold_max_ms: 10 * RETENTION_MS,
        ..compacted()
    }
}

#[test]
fn a_purge_lists_the_groups_that_it_passes_by_until_they_are_forgotten() {
    let rig = deleted(
        compacted(),
        &[
            ("unstarted", 0),
            ("behind", 1),
            ("just short", 2),
            ("done", 3),
        ],
    );
    rig.pass_time(RETENTION_MS);
    assert_eq!(rig.missed(), [""; 0]);
    rig.pass_time(RETENTION_MS);
    assert_eq!(rig.store.stats().missed_deletes, 2);
    let rig = rig.restart(Stop::PowerCut);
    assert_eq!(rig.missed(), ["behind", "just short"]);
    wait(rig.partition.forget_missed(&["behind".into()])).unwrap();
    assert_eq!(rig.restart(Stop::PowerCut).missed(), ["just short"]);
}

#[test]
fn a_tombstone_that_a_newer_value_replaces_is_not_missed() {
    let rig = deleted(compacted(), &[("behind", 1)]);
    rig.compact();
    rig.put("user1", "Alice again");
    rig.machine
        .clock
        .advance(std::time::Duration::from_secs(3600));
    rig.compact();
    assert_eq!((rig.records().len(), rig.missed().len()), (2, 0));
}

#[test]
fn retention_that_takes_a_tombstone_lists_the_groups_too() {
    let topic = TopicConfig {
        delete: true,
        retention_ms: 1000,
        ..compacted()
    };
    let rig = deleted(topic, &[("behind", 1), ("done", 3)]);
    rig.pass_time(1001);
    assert_eq!(
        (rig.records().len(), rig.missed()),
        (0, vec!["behind".to_owned()])
    );
}

#[test]
fn a_held_tombstone_goes_once_the_group_has_read_it_while_older_values_go_on_time() {
    let rig = deleted(holding(), &[("behind", 1), ("done", 3)]);
    rig.pass_time(RETENTION_MS);
    rig.pass_time(5 * RETENTION_MS);
    assert_eq!(rig.records(), ["user2=Bob", "user1=-"]);
    assert_eq!(rig.status().held_by, ["behind".into()]);
    commit(&rig, &[("behind", 3)]);
    rig.pass_time(0);
    assert_eq!((rig.records().len(), rig.missed().len()), (1, 0));
}

#[test]
fn a_hold_ends_at_its_limit() {
    let rig = deleted(holding(), &[("behind", 1)]);
    rig.compact();
    rig.pass_time(11 * RETENTION_MS - 1);
    assert_eq!(rig.records().len(), 2);
    rig.pass_time(1);
    assert_eq!((rig.records().len(), rig.missed().len()), (1, 1));
}

#[test]
fn restarts_do_not_prolong_a_hold() {
    let mut rig = deleted(holding(), &[("behind", 1)]);
    rig.compact();
    for _ in 0..2 {
        rig.pass_time(4 * RETENTION_MS);
        rig = rig.restart(Stop::Kill);
    }
    rig.pass_time(3 * RETENTION_MS - 1);
    assert_eq!(rig.records().len(), 2);
    assert_eq!(
        rig.status().purge_due_ms,
        Some(rig.machine.clock.wall_ms() + 1)
    );
    rig.pass_time(1);
    assert_eq!((rig.records().len(), rig.missed().len()), (1, 1));
}

#[test]
fn moving_the_start_lists_only_groups_that_lose_a_tombstone() {
    let rig = Rig::new(compacted());
    rig.append(batch().put("a", "1").delete("a").put("b", "1"));
    wait(rig.partition.admit_transaction(1, 0, false)).unwrap();
    rig.append(batch().producer(1, 0, 0).transactional().delete("b"));
    rig.try_append(marker(1, 0, false)).unwrap();
    assert_eq!(rig.delete("c"), 5);
    commit(&rig, &[("before the first", 1), ("before the aborted", 2)]);
    wait(rig.partition.delete_before(5)).unwrap();
    assert_eq!(rig.missed(), ["before the first"]);
}
