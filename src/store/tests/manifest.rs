//! The manifest as a list of edits: its size, its damage and its invariants.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Fault};
use crate::fs::{Fs, read_file};
use crate::log::Edit;
use crate::log::names::SegmentId;

#[test]
fn every_flipped_byte_and_every_cut_of_a_manifest_is_damage_and_never_an_older_state() {
    let rig = Rig::new(compacted());
    for key in ["a", "b", "c"] {
        rig.put(key, "v");
        rig.pass_time(5000);
    }
    wait(rig.partition.delete_before(1)).unwrap();
    let machine = rig.stop(Stop::Kill);
    let path = &machine.files("manifest")[0];
    let sound = read_file(&machine.fs, path).unwrap();
    for position in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[position] ^= 1;
        for bytes in [&flipped, &sound[..position]] {
            machine
                .fs
                .create(path)
                .unwrap()
                .write_at(&[bytes], 0)
                .unwrap();
            assert!(
                !machine.offline().found.problems.is_empty(),
                "byte {position}"
            );
        }
    }
}

#[test]
fn a_manifest_stays_small_and_whole_through_many_commits_and_restarts() {
    let topic = TopicConfig {
        segment_bytes: 5000,
        ..TopicConfig::default()
    };
    let mut machine = Machine::new(0, topic);
    // So that each write gets a commit.
    machine.storage.journal_bytes = 0;
    let mut rig = machine.boot().unwrap();
    for round in 0..600 {
        rig.append(
            batch()
                .producer(round % 7, 0, round as i32 / 7)
                .put("k", "v"),
        );
        rig.pass_time(5000);
        if round % 100 == 99 {
            let state = |rig: &Rig| {
                let seen =
                    |it: &crate::log::LogState| (it.version.clone(), it.producers.describe());
                let (mut version, producers) = rig.log().unwrap().inspect(seen);
                // Onto the wall clock, which the two runs share.
                for meta in &mut version.segments {
                    meta.arrivals.first_ms += rig.machine.clock.gap_ms();
                    meta.arrivals.last_ms += rig.machine.clock.gap_ms();
                }
                (version, producers)
            };
            let before = state(&rig);
            rig = rig.restart(Stop::PowerCut);
            assert_eq!(state(&rig), before);
        }
    }
    let path = &rig.machine.files("manifest")[0];
    assert!(read_file(&rig.machine.fs, path).unwrap().len() <= 16 * 1024);
}

#[test]
fn an_edit_that_breaks_an_invariant_stops_the_broker_and_never_reaches_the_disk() {
    let active = SegmentId::appended(0);
    let unknown = SegmentId::appended(7);
    for edit in [
        Edit::Start(2),
        Edit::RemoveSegment(active),
        Edit::RemoveSegment(unknown),
    ] {
        let rig = Rig::new(compacted());
        rig.put("k", "v");
        let commit = || rig.log().unwrap().commit(vec![edit], &[], None);
        assert!(catch_unwind(AssertUnwindSafe(commit)).is_err());
        assert!(rig.store.failure().is_some());
        assert_eq!(rig.restart(Stop::Kill).records(), ["k=v"]);
    }
}

#[test]
fn a_commit_is_appended_when_the_disk_has_no_room_to_replace_the_manifest() {
    let rig = Rig::new(TopicConfig::default());
    rig.put("k", "v");
    rig.machine.fs.fail_when(|call, path| {
        let is_manifest = path.to_string_lossy().contains("manifest");
        (call == Call::Create && is_manifest).then_some(Fault::NoSpace)
    });
    for start in 1..=600 {
        rig.put("k", "v");
        wait(rig.partition.delete_before(start)).unwrap();
    }
    let path = &rig.machine.files("manifest")[0];
    assert!(read_file(&rig.machine.fs, path).unwrap().len() > 16 * 1024);
    assert_eq!(rig.restart(Stop::PowerCut).records(), ["k=v"]);
}
