//! Deadlines hold under load, and an idle store does nothing. The scheduler runs by itself here.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Stall};

/// Work that should not happen would begin well within this.
const QUIET_TIME: Duration = Duration::from_millis(300);
/// These make a log too large for the small lane.
const LARGE_KEYS: usize = 8500;

/// A large log that the dirty ratio will clean, with no deadline.
fn routine(rig: &Rig, name: &str) -> Rig {
    let topic = TopicConfig {
        min_cleanable_dirty_ratio: 0.1,
        segment_bytes: 1 << 20,
        ..compacted()
    };
    let routine = rig.beside(name, topic);
    routine.fill(0..LARGE_KEYS);
    routine
}

fn stall_reads(rig: &Rig, topic: &'static str) -> Stall {
    Stall::when(&rig.machine.fs, move |call, path| {
        call == Call::Read && path.to_string_lossy().contains(topic)
    })
}

#[test]
fn a_deadline_pauses_a_routine_pass_and_neither_holds_up_a_small_or_an_internal_log() {
    let large = Rig::new(TopicConfig {
        segment_bytes: 1 << 20,
        ..compacted()
    });
    large.fill(0..LARGE_KEYS);
    large.append(batch().put("gone", "<large>").delete("gone"));
    let routines = ["routine1", "routine2"].map(|name| routine(&large, name));
    let small = large.beside(
        "small",
        TopicConfig {
            delete_retention_ms: 2 * RETENTION_MS,
            ..compacted()
        },
    );
    small.append((0..60_000).fold(batch(), |batch, _| batch.put("k", "")));
    small.append(batch().put("gone", "<small>").delete("gone"));
    let (fs, reads) = (&large.machine.fs, Arc::new(AtomicUsize::new(0)));
    let counted = reads.clone();
    fs.before_each(move |call, path| {
        let is_routine = call == Call::Read && path.to_string_lossy().contains("routine");
        counted.fetch_add(is_routine.into(), Ordering::Relaxed);
    });

    let (routine_stall, large_stall) =
        (stall_reads(&large, "routine"), stall_reads(&large, "users"));
    large.start();
    large.advance(large.machine.storage.cleaner_backoff_ms);
    routine_stall.wait_for(1);
    large.advance(RETENTION_MS);
    large_stall.wait_for(1);
    drop(routine_stall);

    let internal = large.store.logs.open_internal("busy").unwrap();
    for value in [&b"<internal>"[..], &[0; 600_000], b""] {
        let (key, value) = (b"k".to_vec(), Some(value.to_vec()));
        wait(internal.append(vec![crate::batch::Entry { key, value }])).unwrap();
    }
    large.advance(RETENTION_MS);
    wait_until(|| !large.machine.stores("<small>") && !large.machine.stores("<internal>"));
    std::thread::sleep(QUIET_TIME);
    // Each of its threads was in its first read.
    assert!(reads.load(Ordering::Relaxed) <= 4, "a routine pass went on");

    drop(large_stall);
    large.pass_time(0);
    assert!(!large.machine.stores("<large>"));
    assert!(routines.iter().all(|it| it.status().last_pass_ms.is_some()));
    large.stop(Stop::Clean);
}

#[test]
fn an_erasure_goes_ahead_of_routine_passes_on_the_same_log_too() {
    let mut machine = Machine::new(0, compacted());
    // The manual clock never pays off this debt, so the routine pass never ends by itself.
    machine.storage.cleaner_io_bytes_per_second = 1e6;
    let rig = machine.boot().unwrap();
    let busy = routine(&rig, "routine");
    rig.start();
    rig.advance(machine.storage.cleaner_backoff_ms);
    wait_until(|| busy.status().pass_progress.is_some());
    assert_eq!(wait(busy.partition.delete_before(1)).unwrap(), 1);
    assert_eq!(busy.status().last_pass_ms, None);
    rig.stop(Stop::Clean);

    let rig = Rig::new(compacted());
    rig.fill(0..LARGE_KEYS);
    rig.delete("k1");
    let (busy, stall) = (routine(&rig, "routine"), stall_reads(&rig, "routine"));
    rig.start();
    rig.advance(machine.storage.cleaner_backoff_ms);
    stall.wait_for(1);
    assert_eq!(wait(rig.partition.erase_now()).unwrap().records_removed, 1);
    assert_eq!(busy.status().last_pass_ms, None);
    drop(stall);
    rig.stop(Stop::Clean);
}

#[test]
fn a_hold_and_an_open_transaction_are_not_polled_and_end_when_the_client_acts() {
    let rig = Rig::new(TopicConfig {
        tombstone_hold_max_ms: 100 * RETENTION_MS,
        ..compacted()
    });
    let groups = &rig.machine.groups;
    *groups.0.lock() = vec![("slow".into(), 1)];
    rig.append(batch().put("held", "1").delete("held"));
    rig.pass_time(RETENTION_MS);
    wait(rig.partition.admit_transaction(1, 0, false)).unwrap();
    rig.append(batch().producer(1, 0, 0).transactional().put("k", "<open>"));
    rig.delete("k");
    rig.pass_time(RETENTION_MS);
    rig.pass_time(RETENTION_MS);
    let asked = groups.1.load(Ordering::Relaxed);
    let run_what_is_woken = |ms| {
        rig.machine.clock.advance(Duration::from_millis(ms));
        wait(rig.store.env.scheduler.drain());
    };
    (0..10).for_each(|_| run_what_is_woken(1000));
    rig.partition.group_moved(Some(0), Some(1));
    run_what_is_woken(0);
    assert_eq!(groups.1.load(Ordering::Relaxed), asked);

    *groups.0.lock() = vec![("slow".into(), 2)];
    rig.partition.group_moved(Some(1), Some(2));
    run_what_is_woken(0);
    assert!(!rig.machine.stores("held") && rig.machine.stores("<open>"));
    rig.try_append(marker(1, 0, true)).unwrap();
    run_what_is_woken(0);
    assert!(!rig.machine.stores("<open>"));
}

#[test]
fn rebuilding_an_index_holds_up_only_the_write_that_needs_it() {
    let rig = Rig::new(compacted());
    rig.fill(0..1000);
    let machine = rig.stop(Stop::Clean);
    crate::fs::Fs::remove_file(&machine.fs, &machine.files(".idx")[0]).unwrap();
    let rig = machine.boot().unwrap();
    rig.status();
    let stall = stall_reads(&rig, ".log");
    let ticket = rig.partition.append(batch().put("k", "v").checked());
    stall.wait_for(1);
    assert_eq!(rig.status().offsets.high_watermark, 1000);
    rig.beside("other", compacted()).put("k", "v");
    drop(stall);
    assert_eq!(wait(ticket).unwrap().base_offset, 1000);
}

#[test]
fn a_purge_ends_a_routine_pass_on_its_own_log_and_goes_first() {
    let first = Rig::new(compacted());
    let rig = routine(&first, "routine");
    rig.delete("<tombstone>");
    rig.compact();
    rig.fill(0..LARGE_KEYS);
    let clean_offset = || {
        rig.log()
            .unwrap()
            .inspect(|it| it.version.cleaned.clean_offset)
    };
    let (before, stall) = (clean_offset(), stall_reads(&rig, "routine"));
    rig.start();
    rig.advance(rig.machine.storage.cleaner_backoff_ms);
    stall.wait_for(1);
    assert!(rig.machine.stores("<tombstone>"));
    rig.advance(2 * RETENTION_MS);
    std::thread::sleep(QUIET_TIME);
    let unlinking = Stall::when(&rig.machine.fs, |call, path| {
        call == Call::RemoveFile && path.extension().is_some_and(|it| it == "log")
    });
    drop(stall);
    unlinking.wait_for(1);
    let purged = rig
        .log()
        .unwrap()
        .inspect(|it| it.version.cleaned.purged_offset);
    assert_eq!((purged, clean_offset()), (before, before));
    drop(unlinking);
    wait_until(|| !rig.machine.stores("<tombstone>") && clean_offset() > before);
    rig.stop(Stop::Clean);
}
