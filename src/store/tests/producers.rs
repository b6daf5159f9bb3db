//! Idempotent producers: a resent batch is stored once, and a gap is refused.

use super::rig::*;
use crate::fs::sim::Fault;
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
fn a_full_table_refuses_newcomers_and_forgets_producers_only_by_age() {
    let mut machine = Machine::new(0, compacted());
    machine.storage.producers_per_partition_max = 3;
    let rig = machine.boot().unwrap();
    for id in [4, 3, 2] {
        send(&rig, id, 0, 0).unwrap();
        rig.pass_time(1000);
    }
    assert!(matches!(
        send(&rig, 1, 0, 0),
        Err(AppendError::TooManyProducers)
    ));
    assert!(rig.troubles()[0].contains("max.producers.per.partition"));
    assert_eq!(send(&rig, 4, 0, 0).unwrap(), 0);

    rig.pass_time(machine.storage.producer_id_expiration_ms - 2000);
    let known = wait(rig.partition.producers()).unwrap();
    assert_eq!(Vec::from_iter(known.iter().map(|it| it.producer_id)), [2]);
    send(&rig, 1, 0, 0).unwrap();
    send(&rig, 3, 0, 77).unwrap();
    assert_eq!(rig.troubles(), [""; 0]);
}

#[test]
fn a_refused_batch_is_overtaken_by_none_of_its_epoch() {
    for first in [0, 77, i32::MAX - 1] {
        let rig = Rig::new(compacted());
        let next = first.checked_add(2).unwrap_or(0);
        let refuse = |id| {
            rig.machine.fs.fail_at(rig.machine.fs.calls(), Fault::Io);
            assert!(matches!(
                send(&rig, id, 0, first),
                Err(AppendError::Storage(_))
            ));
            assert!(matches!(
                send(&rig, id, 0, next),
                Err(AppendError::Overtaking)
            ));
        };
        refuse(1);
        assert_eq!(
            [first, next].map(|it| send(&rig, 1, 0, it).unwrap()),
            [0, 2]
        );
        // A client that gives the batch up is told of the gap, and takes a new epoch.
        refuse(2);
        assert!(matches!(
            send(&rig, 2, 0, next),
            Err(AppendError::OutOfOrderSequence)
        ));
        assert_eq!(send(&rig, 2, 1, 0).unwrap(), 4);
    }
}

#[test]
fn a_resent_batch_is_recognised_on_a_full_disk() {
    let rig = Rig::new(compacted());
    send(&rig, 1, 0, 0).unwrap();
    let mut machine = rig.stop(Stop::Kill);
    machine.storage.disk_reserve_bytes = Some(u64::MAX / 2);
    let rig = machine.boot().unwrap();
    assert_eq!(send(&rig, 1, 0, 0).unwrap(), 0);
    assert!(send(&rig, 1, 0, 2).is_err());
}

#[test]
fn time_in_which_a_producer_could_not_resend_does_not_expire_it() {
    let day_ms = Machine::new(0, compacted())
        .storage
        .producer_id_expiration_ms;
    let outages: [fn(Rig, i64) -> Rig; 2] = [
        |rig, ms| {
            let machine = rig.stop(Stop::Kill);
            machine.clock.jump_wall(ms);
            machine.boot().unwrap()
        },
        |rig, ms| {
            rig.machine.clock.suspend(ms);
            rig
        },
    ];
    for outage in outages {
        let rig = Rig::new(compacted());
        send(&rig, 1, 0, 0).unwrap();
        rig.pass_time(5000);
        let rig = outage(rig, 2 * day_ms);
        (0..2).for_each(|_| rig.pass_time(1000));
        assert_eq!(send(&rig, 1, 0, 0).unwrap(), 0);
    }
}

#[test]
fn a_recovered_write_dates_its_producer_late_and_its_erasure_early() {
    let rig = Rig::new(compacted());
    rig.put("gone", "Alice");
    rig.pass_time(5000);
    rig.pass_time(2 * rig.machine.storage.producer_id_expiration_ms);
    let write = |rig: &Rig| rig.append(batch().producer(1, 0, 0).delete("gone"));
    assert_eq!(write(&rig), 1);
    let rig = rig.restart(Stop::Kill);
    rig.pass_time(0);
    assert!(!rig.machine.stores("Alice"));
    rig.pass_time(3_600_000);
    assert_eq!(write(&rig), 1);
}
