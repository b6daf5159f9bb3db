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
