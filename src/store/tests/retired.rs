//! A replaced file that still holds an erased value is accounted for.

use std::path::Path;

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Fault, Stall};
use crate::log::Holder;
use crate::store::Obstacle;
use crate::store::reserve::BALLAST_NAME;

/// Each value has a segment of its own.
fn three_segments() -> Rig {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 1,
        ..compacted()
    });
    ["a", "b", "c"]
        .iter()
        .for_each(|key| _ = rig.put(key, &format!("<{key}>")));
    rig
}

/// The ballast's random bytes can hold so short a value by chance.
fn in_data(rig: &Rig, value: &str) -> bool {
    let mut files = rig.machine.fs.contents().into_iter();
    files.any(|(path, bytes)| {
        path.starts_with(DATA_DIR)
            && !path.ends_with(BALLAST_NAME)
            && String::from_utf8_lossy(&bytes).contains(value)
    })
}

/// What keeps the partition overdue, and whether a deadline has passed.
fn overdue(rig: &Rig) -> Option<(Option<Obstacle>, bool)> {
    rig.status()
        .overdue
        .map(|it| (it.cause, it.is_past_deadline))
}

#[test]
fn a_backup_keeps_only_what_it_has_yet_to_copy_and_that_shows_as_overdue() {
    let rig = three_segments();
    let stall = Stall::when(&rig.machine.fs, |call, path| {
        call == Call::Create
            && path.starts_with("/copy")
            && path.ends_with("00000000000000000002.0.log")
    });
    std::thread::scope(|scope| {
        let backup = scope.spawn(|| rig.store.backup(Path::new("/copy")));
        stall.wait_for(1);
        rig.put("d", "<d>");
        rig.append(batch().delete("a").delete("c").delete("d"));
        rig.compact();
        assert_eq!(
            ["<a>", "<c>", "<d>"].map(|it| in_data(&rig, it)),
            [false, true, false]
        );
        let cause = Some(Obstacle::RetiredFiles(1, Holder::Backup));
        assert_eq!(overdue(&rig), Some((cause.clone(), false)));
        rig.pass_time(RETENTION_MS);
        assert_eq!(overdue(&rig), Some((cause, true)));
        drop(stall);
        assert!(backup.join().unwrap().unwrap().damage.is_empty());
    });
    assert_eq!((overdue(&rig), in_data(&rig, "<c>")), (None, false));
    let mut restored = rig.stop(Stop::Clean);
    restored.storage.data_dir = "/copy".into();
    assert_eq!(
        restored.boot().unwrap().records(),
        ["a=<a>", "b=<b>", "c=<c>"]
    );
}

#[test]
fn a_reader_or_a_failed_unlink_shows_as_overdue_until_the_file_is_gone() {
    let rig = three_segments();
    let reader = rig.log().unwrap().snapshot(|_, _| ());
    rig.delete("a");
    rig.pass_time(RETENTION_MS);
    assert_eq!(overdue(&rig), None, "a read takes a moment");
    rig.pass_time(1000);
    assert!(matches!(
        overdue(&rig),
        Some((Some(Obstacle::RetiredFiles(_, Holder::Reader)), true))
    ));
    drop(reader);
    rig.pass_time(250);
    assert_eq!((overdue(&rig), in_data(&rig, "<a>")), (None, false));

    rig.delete("b");
    (rig.machine.fs).fail_when(|call, _| (call == Call::RemoveFile).then_some(Fault::Io));
    rig.pass_time(RETENTION_MS);
    assert!(matches!(
        overdue(&rig),
        Some((Some(Obstacle::RetiredFiles(_, Holder::Failure(_))), true))
    ));
    assert!(in_data(&rig, "<b>"));
    let rig = rig.restart(Stop::Kill);
    assert_eq!((overdue(&rig), in_data(&rig, "<b>")), (None, false));
}

#[test]
fn a_backup_that_waits_for_a_stalled_write_holds_up_no_other_log() {
    let rig = three_segments();
    let other = rig.beside("other", compacted());
    let stall = Stall::when(&rig.machine.fs, |call, path| {
        call == Call::Write && path.to_string_lossy().contains("users")
    });
    std::thread::scope(|scope| {
        scope.spawn(|| rig.put("d", "<d>"));
        stall.wait_for(1);
        let backup = scope.spawn(|| rig.store.backup(Path::new("/copy")));
        wait_until(|| rig.store.env.append_gate.try_read().is_none());
        other.put("k", "v");
        assert!(!backup.is_finished());
        drop(stall);
        assert!(backup.join().unwrap().unwrap().damage.is_empty());
    });
}
