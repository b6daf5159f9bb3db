//! Idempotent producers: a resent batch is stored once, and a gap is refused.

use super::rig::*;
use crate::store::AppendError;

fn send(rig: &Rig, id: i64, epoch: i16, sequence: i32) -> Result<i64, AppendError> {
    rig.try_append(
        batch()
            .producer(id, epoch, sequence)
            .put("k", "1")
            .put("k", "2")
            .checked(),
    )
}

#[test]
fn a_resent_batch_gets_its_first_offset_after_compaction_and_any_stop() {
    for stop in [Stop::Clean, Stop::Kill, Stop::PowerCut] {
        let rig = Rig::new(compacted());
        (0..3).for_each(|n| assert_eq!(send(&rig, 1, 0, 2 * n).unwrap(), i64::from(2 * n)));
        rig.compact();
        (3..6).for_each(|n| assert_eq!(send(&rig, 1, 0, 2 * n).unwrap(), i64::from(2 * n)));
        let rig = rig.restart(stop);
        (1..6).for_each(|n| assert_eq!(send(&rig, 1, 0, 2 * n).unwrap(), i64::from(2 * n)));
        assert!(
            matches!(send(&rig, 1, 0, 0), Err(AppendError::OutOfOrderSequence)),
            "six back"
        );
        assert_eq!(rig.status().offsets.high_watermark, 12);
    }
}

#[test]
fn sequences_follow_on_within_an_epoch_and_wrap() {
    let rig = Rig::new(compacted());
    send(&rig, 1, 5, i32::MAX - 1).unwrap();
    assert!(matches!(
        send(&rig, 1, 5, 1),
        Err(AppendError::OutOfOrderSequence)
    ));
    send(&rig, 1, 5, 0).unwrap();
    assert!(matches!(
        send(&rig, 1, 4, 2),
        Err(AppendError::InvalidEpoch)
    ));
    assert!(matches!(
        send(&rig, 1, 6, 2),
        Err(AppendError::OutOfOrderSequence)
    ));
    assert_eq!(send(&rig, 1, 6, 0).unwrap(), 4);
}

#[test]
fn quiet_producers_are_forgotten_by_age_and_by_number() {
    let mut machine = Machine::new(0, compacted());
    machine.storage.producers_per_partition_max = 3;
    let rig = machine.boot().unwrap();
    let known = || {
        wait(rig.partition.producers())
            .unwrap()
            .iter()
            .map(|known| known.producer_id)
            .collect::<Vec<_>>()
    };
    for id in [4, 3, 2, 1] {
        send(&rig, id, 0, 0).unwrap();
        rig.pass_time(1000);
    }
    assert_eq!(known(), [1, 2, 3]);
    rig.pass_time(machine.storage.producer_id_expiration_ms - 2000);
    assert_eq!(known(), [1]);
    send(&rig, 2, 0, 77).unwrap();
}
