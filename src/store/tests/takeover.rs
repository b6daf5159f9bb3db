//! A store that opens a copy of itself: the leader epoch, where it begins, and gaps in sequences.

use std::path::Path;

use super::rig::*;
use crate::fs::sim::Fault;
use crate::fs::{self, Fs};
use crate::store::offline::Amendments;
use crate::store::{AppendError, IDENTITY_NAME};

/// The seconds from the start of 2026 to [`WALL_MS`].
const EPOCH: i32 = 32_774_400;

/// The machine with a backup in place of its data directory.
fn copy_of(rig: Rig) -> Machine {
    let (copy, data) = (Path::new("/copy"), Path::new(DATA_DIR));
    rig.store.backup(copy).unwrap();
    let machine = rig.stop(Stop::Clean);
    fs::remove_dir_all(&machine.fs, data).unwrap();
    machine.fs.rename(copy, data).unwrap();
    machine.fs.sync_dir(Path::new("/")).unwrap();
    machine
}

fn take_over(machine: Machine) -> Rig {
    let rig = machine.boot().unwrap();
    assert!(rig.store.is_behind());
    wait(rig.store.mark_taken_over()).unwrap();
    rig
}

/// Has `a=1` in epoch 0, and is taken over.
fn restored() -> Rig {
    let rig = Rig::new(compacted());
    rig.put("a", "1");
    take_over(copy_of(rig))
}

fn end_of(rig: &Rig, epoch: i32) -> Option<(i32, i64)> {
    let end = wait(rig.partition.epochs()).unwrap().end_of(epoch);
    end.map(|end| (end.epoch, end.offset))
}

fn stamped(rig: &Rig, offset: i64) -> i32 {
    rig.headers(offset, 1)[0].leader_epoch
}

fn send(rig: &Rig, id: i64, epoch: i16, sequence: i32) -> Result<i64, AppendError> {
    let batch = batch().producer(id, epoch, sequence).put("k", "v");
    rig.try_append(batch.checked())
}

fn is_out_of_order(sent: Result<i64, AppendError>) -> bool {
    matches!(sent, Err(AppendError::OutOfOrderSequence))
}

#[test]
fn the_epoch_follows_the_clock_and_rises_at_each_opening_until_the_takeover_ends() {
    let rig = Rig::new(compacted()).restart(Stop::PowerCut);
    assert_eq!(rig.store.leader_epoch(), 0);
    let rig = copy_of(rig).boot().unwrap();
    assert_eq!(rig.store.leader_epoch(), EPOCH);

    let mut machine = rig.stop(Stop::PowerCut);
    machine.offline().repair(Amendments::default()).unwrap();
    machine.clock = crate::clock::Clock::manual(0);
    let rig = take_over(machine).restart(Stop::PowerCut);
    assert!(!rig.store.is_behind());
    assert_eq!(rig.store.leader_epoch(), EPOCH + 1);
}

#[test]
fn an_epoch_ends_where_a_later_one_begins_after_any_stop() {
    for stop in [Stop::Clean, Stop::Kill, Stop::PowerCut] {
        let rig = restored();
        assert_eq!(end_of(&rig, 0), Some((0, 1)));
        assert_eq!(end_of(&rig, EPOCH), Some((EPOCH, 1)));
        rig.put("b", "1");
        let rig = take_over(copy_of(rig.restart(stop)));
        rig.put("c", "1");
        let rig = rig.restart(stop);
        for (asked, end) in [
            (-1, None),
            (0, Some((0, 1))),
            (EPOCH - 1, Some((0, 1))),
            (EPOCH, Some((EPOCH, 2))),
            (EPOCH + 1, Some((EPOCH + 1, 3))),
            (EPOCH + 2, None),
        ] {
            assert_eq!(end_of(&rig, asked), end, "{stop:?}, epoch {asked}");
        }
    }
}

#[test]
fn a_rewritten_batch_keeps_its_epoch_and_the_cover_has_that_of_its_offset() {
    let rig = restored();
    rig.append(batch().put("b", "1").put("c", "1"));
    rig.delete("b");
    rig.compact();
    rig.pass_time(20 * RETENTION_MS);
    rig.pass_time(20 * RETENTION_MS);
    assert_eq!(rig.records(), ["a=1", "c=1"]);
    assert_eq!([0, 1, 3].map(|it| stamped(&rig, it)), [0, EPOCH, EPOCH]);
    assert_eq!(stamped(&take_over(copy_of(rig)), 3), EPOCH);
}

#[test]
fn a_flipped_epoch_in_the_tail_begins_no_epoch() {
    let rig = Rig::new(compacted());
    rig.put("a", "1");
    rig.partition.handle.sync().unwrap();
    let machine = rig.stop(Stop::Kill);
    machine.flip(&machine.files(".log")[0], 12);
    machine.flip(&machine.files(".log")[0], 13);
    let rig = machine.boot().unwrap();
    assert_ne!(stamped(&rig, 0), 0);
    assert_eq!(end_of(&rig, 0), Some((0, 1)));
    assert_eq!(end_of(&rig, 1), None);
}

#[test]
fn a_repair_finds_the_epochs_again_and_never_lowers_the_current_one() {
    let rig = restored();
    rig.put("b", "1");
    rig.advance(5000);
    let manifest = rig.log().unwrap().dir().join("manifest");
    let machine = rig.stop(Stop::Clean);
    let identity = Path::new(DATA_DIR).join(IDENTITY_NAME);
    for lost in [&manifest, &identity] {
        machine.fs.remove_file(lost).unwrap();
    }
    machine.offline().repair(Amendments::default()).unwrap();
    let rig = take_over(machine);
    assert!(rig.store.leader_epoch() > EPOCH);
    assert_eq!(end_of(&rig, 0), Some((0, 1)));
    assert_eq!(end_of(&rig, EPOCH), Some((EPOCH, 2)));
}

#[test]
fn each_producer_may_skip_ahead_once() {
    let rig = Rig::new(compacted());
    for id in 1..=4 {
        send(&rig, id, 0, 10).unwrap();
    }
    let rig = take_over(copy_of(rig));
    assert_eq!(send(&rig, 1, 0, 10).unwrap(), 0, "a resent batch");
    assert!(is_out_of_order(send(&rig, 1, 0, 5)));
    assert_eq!(send(&rig, 1, 0, 20).unwrap(), 4);
    send(&rig, 2, 0, 11).unwrap();

    let rig = rig.restart(Stop::PowerCut);
    assert!(is_out_of_order(send(&rig, 1, 0, 30)));
    assert!(is_out_of_order(send(&rig, 2, 0, 30)));
    send(&rig, 3, 2, 5).unwrap();
    assert!(is_out_of_order(send(&rig, 3, 3, 5)));

    let refusal = Some(Refusal::Fault(Fault::Io));
    rig.refusing(refusal, || send(&rig, 4, 0, 20)).unwrap_err();
    assert!(matches!(send(&rig, 4, 0, 21), Err(AppendError::Overtaking)));
    send(&rig, 4, 0, 20).unwrap();
}
