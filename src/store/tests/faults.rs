//! Failed writes, failed syncs, a full disk and panics.

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Fault};
use crate::store::{AppendError, Obstacle, StorageError};

fn story() -> Rig {
    let rig = Rig::new(compacted());
    rig.append(batch().put("user1", "Alice").put("user2", "Bob"));
    rig.delete("user1");
    rig
}

#[test]
fn a_failed_write_is_reported_and_leaves_no_trace() {
    for fault in [Fault::Io, Fault::NoSpace, Fault::ShortWrite] {
        let rig = story();
        let lost = || batch().producer(1, 0, 0).put("user3", "Carol").checked();
        rig.machine.fs.fail_at(rig.machine.fs.calls(), fault);
        assert!(matches!(
            rig.try_append(lost()),
            Err(AppendError::Storage(_))
        ));
        assert_eq!(rig.try_append(lost()).unwrap(), 3);
        assert_eq!(rig.restart(Stop::PowerCut).records().len(), 4);
    }
}

#[test]
fn a_failed_sync_acknowledges_nothing_and_stops_the_store() {
    let rig = story();
    rig.machine
        .fs
        .fail_when(|call, _| (call == Call::SyncFile).then_some(Fault::Io));
    assert!(
        rig.try_append(batch().put("user3", "Carol").checked())
            .is_err()
    );
    rig.machine.fs.heal();
    assert!(wait(rig.store.failed()).contains("a sync failed"));
    assert!(
        rig.try_append(batch().put("user4", "Dave").checked())
            .is_err()
    );
    assert_eq!(rig.records().len(), 3);
}

#[test]
fn a_pass_that_fails_at_any_call_loses_nothing_and_is_tried_again() {
    let mut retried = 0;
    for call in 0.. {
        let mut rig = story();
        rig.pass_time(RETENTION_MS - 1);
        let failing_call = rig.machine.fs.calls() + call;
        rig.machine.fs.fail_at(failing_call, Fault::Io);
        rig.pass_time(1);
        if rig.machine.fs.calls() <= failing_call {
            break;
        } else if rig.store.env.disk.failure().is_some() {
            rig = rig.restart(Stop::PowerCut);
        } else if rig.machine.stores("Alice") {
            let obstacles = rig.status().obstacles;
            assert!(
                matches!(
                    obstacles[..],
                    [Obstacle::Failed(_) | Obstacle::RetiredFiles(..)]
                ),
                "{obstacles:?}"
            );
            retried += 1;
        }
        rig.pass_time(1000);
        assert_eq!(rig.records(), ["user2=Bob", "user1=-"], "call {call}");
        assert!(
            !rig.machine.stores("Alice") && rig.machine.files(".log").len() == 1,
            "call {call}"
        );
        assert_eq!(rig.status().obstacles, []);
    }
    assert!(retried >= 5);
}

#[test]
fn a_full_disk_refuses_writes_serves_reads_restarts_and_is_freed_by_compaction() {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 100_000,
        ..compacted()
    });
    rig.machine.fs.set_capacity(Some(1_000_000));
    let overwrite = |rig: &Rig| rig.try_append(batch().put("k", vec![b'x'; 10_000]).checked());
    let refusal = (0..200).find_map(|_| overwrite(&rig).err());
    assert!(matches!(
        refusal,
        Some(AppendError::Storage(StorageError::DiskFull))
    ));
    assert!(wait(rig.store.disk_usage()).is_full);
    let stored = rig.records().len();
    let rig = rig.restart(Stop::Kill);
    assert_eq!(rig.records().len(), stored);
    rig.delete("other");
    rig.pass_time(RETENTION_MS);
    overwrite(&rig).unwrap();
    assert!(!wait(rig.store.disk_usage()).is_full);
}

#[test]
fn a_disk_that_something_else_filled_still_restarts_cleans_and_deletes_topics() {
    let machine = story().stop(Stop::Kill);
    machine.fs.set_capacity(Some(machine.fs.used_bytes()));
    let rig = machine.boot().unwrap();
    assert_eq!(rig.records().len(), 3);
    rig.pass_time(RETENTION_MS);
    assert!(!machine.stores("Alice"));

    let rig = story();
    rig.machine
        .fs
        .set_capacity(Some(rig.machine.fs.used_bytes()));
    rig.delete_topic().unwrap();
    assert!(!rig.machine.stores("Bob"));
}

#[test]
fn a_pass_with_no_room_says_so_and_runs_once_there_is_some() {
    let rig = story();
    rig.machine.fs.set_capacity(Some(0));
    rig.pass_time(RETENTION_MS);
    assert_eq!(rig.status().obstacles, [Obstacle::DiskFull]);
    rig.machine.fs.set_capacity(None);
    rig.pass_time(1000);
    assert!(!rig.machine.stores("Alice"));
}

#[test]
fn a_panic_in_a_sync_or_in_a_pass_stops_the_store() {
    for is_pass in [false, true] {
        let rig = story();
        let doomed = if is_pass { Call::Read } else { Call::SyncFile };
        rig.machine.fs.fail_when(move |call, _| {
            assert_ne!(call, doomed, "a bug");
            None
        });
        if is_pass {
            assert!(rig.try_compact().is_err());
        } else {
            assert!(rig.try_append(batch().put("k", "v").checked()).is_err());
        }
        assert!(wait(rig.store.failed()).contains("panicked"));
        assert!(rig.troubles()[0].contains("panicked"));
    }
}

#[test]
fn failing_writes_reads_and_checkpoints_are_troubles_until_they_stop() {
    let rig = story();
    let fail = |doomed| {
        rig.machine
            .fs
            .fail_when(move |call, _| (call == doomed).then_some(Fault::Io))
    };
    let is_troubled = |words: &str| rig.troubles().iter().any(|it| it.contains(words));
    [Call::Write, Call::Read].into_iter().for_each(fail);
    assert!(rig.try_append(batch().put("k", "v").checked()).is_err());
    assert!(rig.try_read_all().is_err());
    rig.pass_time(5000);
    assert!(is_troubled("users partition 0: writes fail") && is_troubled("reads fail"));
    assert!(is_troubled(
        "the internal log catalog: its manifest cannot be written"
    ));

    rig.machine.fs.heal();
    rig.put("k", "v");
    rig.pass_time(1000);
    assert!(!is_troubled("writes") && !is_troubled("manifest"));
    rig.pass_time(15_000);
    assert_eq!(rig.troubles(), [""; 0]);
}

#[test]
fn files_of_a_deleted_topic_that_cannot_be_removed_are_a_trouble_until_they_are() {
    let rig = story();
    (rig.machine.fs).fail_when(|call, _| (call == Call::RemoveFile).then_some(Fault::Io));
    rig.delete_topic().unwrap();
    assert!(rig.troubles()[0].contains("still on the disk"));
    rig.machine.fs.heal();
    assert!(wait(rig.store.logs.remove_deleted()));
    assert!(rig.troubles().is_empty() && !rig.machine.stores("Bob"));
}
