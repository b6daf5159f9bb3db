//! Transactions in the log and under the cleaner.

use super::rig::*;
use crate::batch::testing::BatchBuilder;
use crate::store::{AppendError, Obstacle};

fn in_transaction(rig: &Rig, producer: i64, batch: BatchBuilder) {
    wait(rig.partition.admit_transaction(producer, 0, false)).unwrap();
    rig.append(batch.producer(producer, 0, 0).transactional());
}

fn end(rig: &Rig, producer: i64, commit: bool) {
    rig.try_append(marker(producer, 0, commit)).unwrap();
}

fn markers(rig: &Rig) -> usize {
    let log = rig.log().unwrap();
    let mut markers = 0;
    for (meta, segment) in log.snapshot(|_, _| ()).0.segments() {
        let mut scanner = segment.scan_to(meta.extent).unwrap();
        while let Some(batch) = scanner.next_batch().unwrap() {
            markers += usize::from(batch.header().is_control());
        }
    }
    markers
}

#[test]
fn an_abort_deletes_nothing_and_has_the_deadline_of_a_delete() {
    let rig = Rig::new(compacted());
    rig.put("user1", "Alice");
    in_transaction(&rig, 1, batch().put("user2", "Mallory"));
    end(&rig, 1, false);
    rig.pass_time(RETENTION_MS);
    assert!(!rig.machine.stores("Mallory"));
    in_transaction(&rig, 2, batch().delete("user1"));
    end(&rig, 2, false);
    rig.pass_time(RETENTION_MS);
    assert_eq!(markers(&rig), 1);
    rig.pass_time(RETENTION_MS);
    assert_eq!(
        (rig.records(), markers(&rig)),
        (vec!["user1=Alice".to_owned()], 0)
    );
}

#[test]
fn an_open_transaction_holds_back_only_what_follows_it_and_is_named() {
    let rig = Rig::new(compacted());
    rig.append(
        batch()
            .put("user1", "Alice")
            .put("user2", "Bob")
            .delete("user1"),
    );
    in_transaction(&rig, 9, batch().put("user3", "Carol"));
    rig.delete("user2");
    let rig = rig.restart(Stop::Clean);
    rig.pass_time(RETENTION_MS);
    assert!(!rig.machine.stores("Alice") && rig.machine.stores("Bob"));
    let open = Obstacle::OpenTransaction {
        producer_id: 9,
        first_offset: 3,
    };
    assert_eq!(
        (rig.status().overdue.is_some(), rig.status().obstacles),
        (true, vec![open.clone()])
    );
    assert_eq!(rig.compact().obstacle, Some(open));
    end(&rig, 9, true);
    rig.pass_time(0);
    assert_eq!(rig.records(), ["user1=-", "user3=Carol", "user2=-"]);
}

#[test]
fn a_commit_marker_stays_as_long_as_one_of_its_records_in_any_segment() {
    let mut rig = Rig::new(compacted());
    rig.configure(|topic| topic.segment_bytes = 1);
    in_transaction(&rig, 1, batch().put("k", "1"));
    in_transaction(&rig, 2, batch().put("k", "2"));
    end(&rig, 1, true);
    end(&rig, 2, true);
    rig.compact();
    assert_eq!(markers(&rig), 2);
    rig.pass_time(RETENTION_MS);
    assert_eq!((rig.records(), markers(&rig)), (vec!["k=2".to_owned()], 1));
}

#[test]
fn a_late_batch_cannot_reopen_a_transaction() {
    let rig = Rig::new(compacted());
    let late = |sequence| {
        rig.try_append(
            batch()
                .producer(1, 0, sequence)
                .transactional()
                .put("k", "v")
                .checked(),
        )
    };
    assert!(matches!(late(0), Err(AppendError::NotInTransaction)));
    in_transaction(&rig, 1, batch().put("k", "v"));
    end(&rig, 1, true);
    assert!(matches!(late(1), Err(AppendError::NotInTransaction)));
    rig.try_append(marker(1, 1, false)).unwrap();
    assert!(matches!(late(1), Err(AppendError::InvalidEpoch)));
}

#[test]
fn records_behind_an_open_transaction_have_deadlines_of_their_own() {
    let rig = Rig::new(compacted());
    rig.append(batch().put("a", "1").put("b", "1").delete("a"));
    in_transaction(&rig, 1, batch().put("c", "1"));
    rig.pass_time(RETENTION_MS / 2);
    rig.delete("b");
    rig.pass_time(RETENTION_MS - 1);
    assert!(rig.status().overdue.is_none());
    rig.pass_time(1);
    assert!(rig.status().overdue.is_some());
}
