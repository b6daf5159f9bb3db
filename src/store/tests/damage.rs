//! Damaged files: never served, always named, and repaired at a stated loss.

use std::path::{Path, PathBuf};

use super::rig::*;
use crate::config::TopicConfig;
use crate::format::identity;
use crate::fs::{Fs, read_file};
use crate::log::files;
use crate::store::offline::{Amendments, Loss, Problem};
use crate::store::{ReadError, StorageError};

/// A cleaned segment, a dirty one and the active one, with two batches each.
fn stopped() -> Machine {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 160,
        ..compacted()
    });
    rig.append(batch().put("b", "0").put("a", "1"));
    rig.put("b", "1");
    rig.compact();
    ["c", "d", "e", "f"]
        .iter()
        .for_each(|key| _ = rig.put(key, "1"));
    let machine = rig.stop(Stop::Clean);
    assert_eq!(machine.files(".log").len(), 3);
    machine
}

fn problems(machine: &Machine) -> Vec<Problem> {
    machine.offline().found.problems
}

fn repaired(machine: &Machine) -> Rig {
    machine.offline().repair(Amendments::default()).unwrap();
    assert_eq!(problems(machine), []);
    machine.after(Stop::PowerCut).boot().unwrap()
}

#[track_caller]
fn assert_refused(machine: &Machine, file: &Path) {
    let rig = machine.boot().unwrap();
    match rig.try_read_all() {
        Err(ReadError::Storage(StorageError::Damaged { path, .. })) => assert_eq!(path, file),
        served => panic!("{served:?}"),
    }
    wait(rig.store.shutdown());
    assert_eq!(problems(machine)[0].file, file);
}

#[test]
fn a_flipped_bit_anywhere_in_a_segment_is_found_and_costs_little() {
    for (segment, position) in
        (0..3).flat_map(|segment| (0..140).map(move |position| (segment, position)))
    {
        // No check covers the leader epoch, and nothing depends on it.
        if (12..16).contains(&(position % 70)) {
            continue;
        }
        let machine = stopped();
        let file = &machine.files(".log")[segment];
        machine.flip(file, position);
        assert_refused(&machine, file);
        let rig = repaired(&machine);
        assert!(
            rig.records().len() >= 4,
            "segment {segment}, byte {position}"
        );
        assert_eq!(rig.put("next", "1"), 7);
    }
}

#[test]
fn a_repair_names_its_loss_and_keeps_the_damaged_bytes() {
    let machine = stopped();
    machine.flip(&machine.files(".log")[1], 65);
    let found = problems(&machine);
    assert_eq!(
        (found.len(), found[0].position, found[0].offset),
        (1, 0, Some(3))
    );
    assert_eq!(found[0].loss, Loss::Records(3..4));
    let rig = repaired(&machine);
    assert_eq!(rig.records(), ["a=1", "b=1", "d=1", "e=1", "f=1"]);
    let aside = wait(rig.partition.damaged_files()).unwrap();
    assert_eq!(rig.machine.fs.open(&aside[0]).unwrap().size().unwrap(), 70);
}

#[test]
fn a_cut_or_missing_segment_is_damage_and_is_never_truncated() {
    for (segment, size) in [
        (0, Some(100)),
        (2, Some(70)),
        (2, Some(100)),
        (1, None),
        (2, None),
    ] {
        let machine = stopped();
        let file = &machine.files(".log")[segment];
        match size {
            Some(size) => machine.fs.open(file).unwrap().truncate(size).unwrap(),
            None => machine.fs.remove_file(file).unwrap(),
        }
        assert_refused(&machine, file);
        assert_eq!(
            machine.fs.open(file).ok().map(|file| file.size().unwrap()),
            size
        );
        assert_eq!(
            repaired(&machine).records().len(),
            if size.is_some() { 5 } else { 4 }
        );
    }
}

#[test]
fn a_damaged_or_missing_manifest_is_rebuilt_from_the_segments() {
    for is_missing in [false, true] {
        let machine = stopped();
        let manifest = &machine.files("manifest")[0];
        if is_missing {
            machine.fs.remove_file(manifest).unwrap()
        } else {
            machine.flip(manifest, 20)
        }
        assert_refused(&machine, manifest);
        assert_eq!(problems(&machine)[0].loss, Loss::Bookkeeping);
        let rig = repaired(&machine);
        assert_eq!((rig.records().len(), rig.put("next", "1")), (6, 7));
    }
}

#[test]
fn a_torn_tail_is_cut_and_is_no_damage() {
    let machine = stopped();
    let active = machine.fs.open(&machine.files(".log")[2]).unwrap();
    active
        .write_at(
            &[&batch().base_offset(7).put("torn", "1").build()[..66]],
            140,
        )
        .unwrap();
    let found = machine.offline().found;
    assert_eq!((found.problems.len(), found.torn_tails[0].1), (0, 66));
    let rig = machine.boot().unwrap();
    assert_eq!((rig.records().len(), active.size().unwrap()), (6, 140));
}

#[test]
fn an_index_is_rebuilt_and_with_one_the_damage_stays_local() {
    let rig = Rig::new(TopicConfig::default());
    rig.fill(0..1000);
    let machine = rig.stop(Stop::Clean);
    machine.flip(&machine.files(".idx")[0], 30);
    assert_eq!(problems(&machine)[0].loss, Loss::Nothing);
    let rig = machine.boot().unwrap();
    assert_eq!(rig.records().len(), 1000);
    let machine = rig.stop(Stop::Clean);
    assert_eq!(problems(&machine), []);
    machine.flip(&machine.files(".log")[0], 500_000);
    let rig = machine.boot().unwrap();
    assert!(rig.try_fetch(0, 100_000).is_ok() && rig.try_fetch(900, 100_000).is_ok());
    assert!(rig.try_fetch(400, 200_000).is_err());
    assert!(rig.status().damage.unwrap().contains("(offset 450)"));
}

#[test]
fn no_tombstone_is_purged_while_a_segment_before_it_cannot_be_read() {
    let machine = stopped();
    machine.flip(&machine.files(".log")[0], 135);
    let rig = machine.boot().unwrap();
    let tombstone = rig.delete("b");
    (0..4).for_each(|_| rig.pass_time(RETENTION_MS));
    assert!(rig.status().overdue.is_some() && rig.store.stats().failures > 1);
    assert_eq!(rig.poll(tombstone, 1000).unwrap().0.len(), 1);
}

#[test]
fn a_directory_that_cannot_be_served_is_refused_by_name_and_left_as_it_is() {
    let refusal = |spoil: &dyn Fn(&Machine)| {
        let machine = stopped();
        spoil(&machine);
        let before = machine.fs.contents();
        let reason = machine.boot().err().unwrap().to_string();
        assert_eq!(machine.fs.contents(), before);
        reason
    };
    let identity = Path::new("/data/lastword.meta");
    let mut newer = identity::FILE;
    newer.version = 3;
    assert!(
        refusal(&|machine| files::replace(&machine.fs, identity, &newer.encode(&())).unwrap())
            .contains("format version 3")
    );
    assert!(
        refusal(&|machine| machine.fs.remove_file(identity).unwrap()).contains("no lastword.meta")
    );
    let catalog = Path::new("/data/catalog.internal");
    assert!(
        refusal(&|machine| crate::fs::remove_dir_all(&machine.fs, catalog).unwrap())
            .contains("list of topics")
    );
    let machine = stopped();
    let _running = machine.boot().unwrap();
    assert!(machine.boot().err().unwrap().to_string().contains("locked"));
}

#[test]
fn sound_batches_beyond_a_bad_one_in_the_tail_are_set_aside() {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 240,
        ..compacted()
    });
    ["first", "flipped", "same file", "next file"]
        .iter()
        .for_each(|value| _ = rig.put("k", value));
    let machine = rig.stop(Stop::Kill);
    machine.flip(&machine.files(".log")[0], 140);
    machine.fs.set_capacity(Some(machine.fs.used_bytes()));
    let rig = machine.boot().unwrap();
    assert_eq!(rig.records(), ["k=first"]);
    assert!(rig.status().had_set_aside);
    let kept = wait(rig.partition.damaged_files()).unwrap();
    let text = |path: &PathBuf| {
        String::from_utf8_lossy(&read_file(&machine.fs, path).unwrap()).into_owned()
    };
    assert!(text(&kept[0]).contains("same file") && text(&kept[1]).contains("next file"));
}

#[test]
fn segments_that_an_old_manifest_does_not_list_are_kept_and_a_repair_takes_them_in() {
    for overwrites in [false, true] {
        let rig = Rig::new(compacted());
        rig.fill(0..100);
        rig.compact();
        let manifest = rig.machine.files("manifest").remove(0);
        let old = read_file(&rig.machine.fs, &manifest).unwrap();
        rig.append(
            batch()
                .put("new", "1")
                .put(if overwrites { "k0" } else { "new" }, "2"),
        );
        rig.compact();
        let records = rig.records();
        let machine = rig.stop(Stop::Clean);
        machine
            .fs
            .create(&manifest)
            .unwrap()
            .write_at(&[&old], 0)
            .unwrap();

        let files = machine.files(".log");
        let rig = machine.boot().unwrap();
        assert!(rig.try_read_all().is_err());
        wait(rig.store.shutdown());
        assert_eq!(machine.files(".log"), files);
        assert_eq!(repaired(&machine).records(), records);
    }
}

#[test]
fn a_repair_keeps_the_segments_that_follow_a_lost_one() {
    let rig = Rig::new(TopicConfig {
        segment_bytes: 160,
        ..compacted()
    });
    rig.put("a", "1");
    rig.pass_time(5000);
    ["b", "c"].iter().for_each(|key| _ = rig.put(key, "1"));
    let machine = rig.stop(Stop::Kill);
    machine.fs.remove_file(&machine.files(".log")[0]).unwrap();
    assert_eq!(repaired(&machine).records(), ["c=1"]);
}

#[test]
fn a_repair_puts_no_deadline_off() {
    let rig = Rig::new(compacted());
    rig.put("flipped", "1");
    rig.append(batch().put("user1", "Alice").delete("user1"));
    rig.pass_time(RETENTION_MS - 1);
    let machine = rig.stop(Stop::Clean);
    machine.flip(&machine.files(".log")[0], 65);
    let rig = repaired(&machine);
    rig.pass_time(1);
    assert_eq!(rig.records(), ["user1=-"]);
}
