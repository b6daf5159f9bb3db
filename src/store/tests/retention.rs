//! Retention by time and size, deletion of records and topics, and backups.

use std::path::Path;

use super::rig::*;
use crate::config::TopicConfig;
use crate::store::{ReadError, StorageError};

/// Three segments of one record each, a minute apart.
fn three_segments(topic: TopicConfig) -> Rig {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 1,
        ..topic
    });
    for (key, minutes) in [("a", 0), ("b", 1), ("c", 2)] {
        rig.append(
            batch()
                .timestamp(WALL_MS + minutes * 60_000)
                .put(key, format!("<{key}>")),
        );
    }
    rig
}

#[test]
fn time_takes_whole_segments_and_at_last_the_active_one() {
    let rig = three_segments(TopicConfig {
        retention_ms: 90_000,
        ..TopicConfig::default()
    });
    rig.pass_time(90_001);
    assert_eq!(rig.records(), ["b=<b>", "c=<c>"]);
    rig.pass_time(120_000);
    let rig = rig.restart(Stop::PowerCut);
    assert_eq!(
        (rig.status().offsets.start, rig.machine.files(".log").len()),
        (3, 0)
    );
    assert_eq!(rig.put("d", "1"), 3);
}

#[test]
fn size_keeps_at_least_the_limit_and_compact_alone_ignores_both() {
    let mut rig = three_segments(TopicConfig {
        retention_bytes: 100,
        ..compacted()
    });
    rig.pass_time(1000);
    assert_eq!(rig.records().len(), 3);
    rig.configure(|topic| topic.delete = true);
    rig.pass_time(0);
    assert_eq!(rig.records(), ["b=<b>", "c=<c>"]);
}

#[test]
fn records_can_be_deleted_up_to_any_offset_in_the_log() {
    let rig = Rig::new(TopicConfig::default());
    rig.append(batch().put("a", "1").put("b", "1").put("c", "1"));
    assert_eq!(wait(rig.partition.delete_before(2)).unwrap(), 2);
    assert_eq!(wait(rig.partition.delete_before(1)).unwrap(), 2);
    assert!(matches!(
        wait(rig.partition.delete_before(4)),
        Err(ReadError::OutOfRange(_))
    ));
    let rig = rig.restart(Stop::PowerCut);
    assert_eq!(rig.records(), ["c=1"]);
    assert!(matches!(
        rig.try_fetch(1, 1000),
        Err(ReadError::OutOfRange(_))
    ));
}

#[test]
fn a_deleted_topic_leaves_no_file_and_takes_no_write() {
    let rig = three_segments(compacted());
    rig.delete_topic().unwrap();
    assert!(rig.machine.files("").is_empty());
    assert!(matches!(
        rig.try_fetch(0, 1000),
        Err(ReadError::Storage(StorageError::Removed))
    ));
    assert!(rig.try_append(batch().put("k", "v").checked()).is_err());
}

#[test]
fn a_backup_is_served_as_it_stood_and_then_meets_its_deadlines() {
    let rig = three_segments(compacted());
    rig.delete("a");
    assert_eq!(rig.store.backup(Path::new("/copy")).unwrap().logs, 2);
    assert!(
        rig.store.backup(Path::new("/copy")).is_err(),
        "nothing is overwritten"
    );
    rig.put("later", "1");
    let cluster_id = rig.store.cluster_id().to_owned();
    let mut machine = rig.stop(Stop::PowerCut);
    machine.storage.data_dir = "/copy".into();
    machine.clock.jump_wall(RETENTION_MS);
    let restored = machine.boot().unwrap();
    assert_eq!(
        (restored.store.cluster_id(), restored.records().len()),
        (&*cluster_id, 4)
    );
    restored.pass_time(0);
    assert_eq!(restored.records(), ["b=<b>", "c=<c>", "a=-"]);
}

fn is_stored(rig: &Rig) -> [bool; 3] {
    ["<a>", "<b>", "<c>"].map(|value| rig.machine.stores(value))
}

#[test]
fn an_expired_record_leaves_within_a_tenth_though_its_segment_is_written_to() {
    const HOUR_MS: i64 = 3_600_000;
    // Whether the retention held when the records were written, or was lowered afterwards.
    for written_under_ms in [10 * HOUR_MS, -1] {
        let mut rig = Rig::new(TopicConfig {
            retention_ms: written_under_ms,
            ..TopicConfig::default()
        });
        let put = |rig: &Rig, key: &str| {
            let now_ms = rig.machine.clock.wall_ms();
            rig.append(batch().timestamp(now_ms).put(key, format!("<{key}>")))
        };
        put(&rig, "a");
        rig.pass_time(2 * HOUR_MS);
        put(&rig, "b");
        rig.configure(|topic| topic.retention_ms = 10 * HOUR_MS);
        rig.pass_time(8 * HOUR_MS);
        assert_eq!(is_stored(&rig), [true, true, false], "none goes early");
        put(&rig, "c");
        rig.pass_time(HOUR_MS + 1);
        assert_eq!(is_stored(&rig), [false, true, true]);
        let rig = rig.restart(Stop::PowerCut);
        assert_eq!(rig.records(), ["b=<b>", "c=<c>"]);
        assert_eq!((rig.status().offsets.start, put(&rig, "d")), (1, 3));
    }
}

#[test]
fn a_record_with_no_timestamp_is_not_taken_for_an_expired_one() {
    let rig = Rig::new(TopicConfig::default());
    for (key, timestamp) in [("a", 5), ("b", -1), ("c", WALL_MS)] {
        rig.append(batch().timestamp(timestamp).put(key, format!("<{key}>")));
    }
    rig.pass_time(0);
    assert_eq!(is_stored(&rig), [false, true, true]);
}

#[test]
fn records_that_were_cut_off_leave_the_disk_by_their_deadline_through_a_restart_too() {
    for restarts in [false, true] {
        let mut rig = Rig::new(TopicConfig {
            delete_retention_ms: 60_000,
            ..TopicConfig::default()
        });
        rig.append(batch().put("a", "<a>").put("b", "<b>").put("c", "<c>"));
        wait(rig.partition.delete_before(2)).unwrap();
        if restarts {
            rig = rig.restart(Stop::PowerCut);
        }
        rig.pass_time(60_000);
        assert_eq!(is_stored(&rig), [false, false, true]);

        // The batch still begins below the start, and that is no reason to rewrite it again.
        let (files, rig) = (rig.machine.files(".log"), rig.restart(Stop::Clean));
        rig.pass_time(60_000);
        assert_eq!(
            (rig.machine.files(".log"), rig.records()),
            (files, vec!["c=<c>".into()])
        );
    }
}

#[test]
fn a_paused_topic_keeps_what_has_expired_or_been_cut_off() {
    let mut rig = Rig::new(TopicConfig {
        cleanup_paused: true,
        ..TopicConfig::default()
    });
    rig.append(batch().timestamp(5).put("a", "<a>").put("b", "<b>"));
    rig.append(batch().timestamp(WALL_MS).put("c", "<c>"));
    wait(rig.partition.delete_before(1)).unwrap();
    rig.pass_time(2 * 86_400_000);
    assert_eq!(is_stored(&rig), [true; 3]);
    rig.configure(|topic| topic.cleanup_paused = false);
    rig.pass_time(0);
    assert_eq!(is_stored(&rig), [false, false, true]);
}

#[test]
fn a_large_segment_is_trimmed_too() {
    let rig = Rig::new(TopicConfig::default());
    rig.put("a", "<a>");
    for _ in 0..10 {
        rig.put("b", &"x".repeat(900_000));
    }
    rig.put("c", "<c>");
    wait(rig.partition.delete_before(1)).unwrap();
    rig.pass_time(TopicConfig::default().delete_retention_ms);
    assert_eq!(is_stored(&rig), [false, false, true]);
}
