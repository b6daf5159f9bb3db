//! Power cuts at every I/O call of one life of a topic, and again during the recovery.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::model::{FIRST_IDEMPOTENT, Model, Write, require};
use super::rig::{Machine, RETENTION_MS, Refusal, Rig, Stop, compacted, wait};
use crate::batch::Codec;
use crate::config::TopicConfig;
use crate::fs::Fs;
use crate::fs::sim::Fault;
use crate::log::{Disk, Log, Manifest};
use crate::store::StorageError;

/// What the broker had promised when the power went.
#[derive(Clone, Default)]
struct Promised {
    model: Model,
    cluster_id: Option<String>,
    deletion_began: bool,
    deletion_ended: bool,
    /// Each log's recovery point is at least here.
    recovery_points: Vec<(PathBuf, i64)>,
    removed_dir: Option<PathBuf>,
}

/// None, and one whose files hold two entries each.
const JOURNAL_BYTES: [u32; 2] = [0, 3000];

fn machine(seed: u64, journal_bytes: u32) -> Machine {
    let topic = TopicConfig {
        segment_bytes: 250,
        ..compacted()
    };
    let mut machine = Machine::new(seed, topic);
    machine.storage.disk_reserve_bytes = Some(1 << 20);
    machine.storage.journal_bytes = journal_bytes;
    machine
}

/// Appends, rolls, swaps, a purge, transactions, retention and the topic's deletion.
fn live(machine: &Machine, promised: &mut Promised) -> Result<(), StorageError> {
    let mut rig = machine.boot()?;
    promised.cluster_id = Some(rig.store.cluster_id().to_owned());
    let model = &mut promised.model;
    let write = |model: &mut Model, rig: &Rig, keys: &[(u8, bool)], producer| {
        let (keys, codec) = (keys.to_vec(), Codec::None);
        // Gives the journal its next file.
        rig.pass_time(0);
        model.write(
            rig,
            &Write::Records {
                keys,
                codec,
                producer,
            },
        )
    };
    let mut pass_time = |rig: &Rig| {
        rig.pass_time(5000);
        if machine.fs.is_powered() && machine.storage.journal_bytes == 0 {
            let end = |log: &Log| (log.dir().to_owned(), log.offsets().high_watermark);
            let logs = rig.store.logs.all();
            promised.recovery_points = logs
                .iter()
                .filter_map(|partition| partition.handle.log_if_open())
                .map(end)
                .collect();
        }
        rig.pass_time(RETENTION_MS);
    };
    write(model, &rig, &[(1, false), (2, false), (3, false)], None)?;
    write(model, &rig, &[(4, false)], None)?;
    write(model, &rig, &[(5, false), (2, false), (6, false)], None)?;
    write(model, &rig, &[(3, true), (7, false)], Some(1))?;
    write(model, &rig, &[(1, true), (5, true)], None)?;
    write(model, &rig, &[(4, true), (8, false)], Some(2))?;
    model.write(
        &rig,
        &Write::End {
            producer: 1,
            commit: false,
        },
    )?;
    model.write(
        &rig,
        &Write::End {
            producer: 2,
            commit: true,
        },
    )?;
    pass_time(&rig);
    write(model, &rig, &[(6, false), (9, false)], None)?;
    pass_time(&rig);
    model.delete_before(&rig, 5)?;
    write(model, &rig, &[(2, true)], None)?;

    model.start_max = model.end_offset - 1;
    rig.configure(|topic| (topic.delete, topic.retention_bytes) = (true, 1));
    rig.pass_time(0);
    model.start_min = wait(rig.partition.offsets())?.start;

    promised.deletion_began = true;
    rig.delete_topic()?;
    promised.deletion_ended = true;
    promised.removed_dir = machine
        .fs
        .is_powered()
        .then(|| rig.partition.handle.dir.clone());
    Ok(())
}

/// An idempotent and a transactional producer, both new to the partition, have three batches in
/// flight when the first is refused. Then the middle one is.
fn live_refused(
    machine: &Machine,
    promised: &mut Promised,
    refusal: Refusal,
) -> Result<(), StorageError> {
    let rig = machine.boot()?;
    promised.cluster_id = Some(rig.store.cluster_id().to_owned());
    for producer in [FIRST_IDEMPOTENT, 1] {
        let writes = [
            &[(1, false), (2, false)][..],
            &[(3, true)],
            &[(3, false), (4, false)],
        ]
        .map(|keys| Write::Records {
            keys: keys.to_vec(),
            codec: Codec::None,
            producer: Some(producer),
        });
        rig.pass_time(0);
        // The first batch needs a new file.
        rig.log()?.seal_if(|_| true);
        let mut sends = 0..;
        let refuses = || {
            sends
                .next()
                .filter(|send| [0, 4].contains(send))
                .map(|_| refusal)
        };
        promised.model.pipeline(&rig, &writes, refuses)?;
    }
    let (producer, commit) = (1, true);
    promised.model.write(&rig, &Write::End { producer, commit })
}

fn check_recovery(machine: &Machine, promised: &Promised) -> Result<(), String> {
    let removed_dir = promised.removed_dir.as_ref();
    require!(
        removed_dir.is_none_or(|dir| machine.fs.list(dir).is_err()),
        "a removed directory is back"
    );
    for (dir, end) in promised
        .recovery_points
        .iter()
        .filter(|_| !promised.deletion_began)
    {
        let disk = Disk::new(
            Arc::new(machine.fs.clone()),
            machine.clock.clone(),
            1,
            || {},
        );
        let (_, state) = Manifest::read(&disk, dir).map_err(|error| error.to_string())?;
        require!(
            state.version.end_offset >= *end,
            "a recovery point went back"
        );
    }
    let rig = machine.boot().map_err(|error| error.to_string())?;
    let cluster_id = promised.cluster_id.as_deref();
    require!(
        cluster_id.is_none_or(|id| id == rig.store.cluster_id()),
        "the cluster id changed"
    );
    if rig.exists == Some(false) {
        require!(promised.deletion_began, "the topic is gone");
        require!(
            !rig.machine.stores("<value"),
            "a deleted topic's records are still there"
        );
        return Ok(());
    }
    require!(!promised.deletion_ended, "the deleted topic is back");
    require!(
        cluster_id.is_none() || rig.exists.is_some(),
        "the topic was forgotten"
    );
    let mut model = promised.model.clone();
    model.check(&rig)?;
    // What a reader has now seen must survive the next cut too.
    let rig = rig
        .stop(Stop::PowerCut)
        .boot()
        .map_err(|error| error.to_string())?;
    model.check(&rig)?;
    model.check_settles(&rig)
}

/// Lives until `call`, where the process or the whole machine stops.
fn live_until(machine: &Machine, call: u64) -> Promised {
    machine.fs.cut_power_at(call);
    let mut promised = Promised::default();
    let _cut_short = live(machine, &mut promised);
    promised
}

/// Each mutating call of an undisturbed life: its description, and whether it is a sync.
fn calls(journal_bytes: u32) -> Vec<(String, bool)> {
    let (machine, calls) = (machine(0, journal_bytes), Arc::new(Mutex::new(Vec::new())));
    let seen = calls.clone();
    machine.fs.fail_when(move |call, path| {
        if call.is_mutating() {
            seen.lock()
                .push((format!("{call:?} {}", path.display()), call.is_sync()));
        }
        None
    });
    live(&machine, &mut Promised::default()).unwrap();
    std::mem::take(&mut calls.lock())
}

/// Each size of the journal, with the number and the description of each call of its life.
fn every_call() -> impl Iterator<Item = (u32, u64, String)> {
    JOURNAL_BYTES.into_iter().flat_map(|journal_bytes| {
        let calls = calls(journal_bytes);
        let is_journal_sync = |it: &&(String, bool)| it.1 && it.0.ends_with(".journal");
        assert!(calls.len() > 100, "{calls:?}");
        assert_eq!(
            calls.iter().filter(is_journal_sync).count() > 3,
            journal_bytes > 0
        );
        (0..)
            .zip(calls)
            .map(move |(call, it)| (journal_bytes, call, it.0))
    })
}

#[test]
fn a_power_cut_or_a_kill_at_any_call_breaks_no_promise() {
    for (journal_bytes, call, description) in every_call() {
        let machine = machine(call, journal_bytes);
        let promised = live_until(&machine, call);
        for stop in [
            Stop::PowerCut,
            Stop::PowerCut,
            Stop::PowerCut,
            Stop::PowerCut,
            Stop::Kill,
        ] {
            check_recovery(&machine.after(stop), &promised).unwrap_or_else(|reason| {
                panic!("{stop:?} at call {call}, {description}: {reason}")
            });
        }
    }
}

#[test]
fn refusals_among_pipelined_batches_and_a_cut_at_any_call_break_no_promise() {
    for refusal in Refusal::ALL {
        // Syncs race with the batches behind them, so the number of calls varies.
        let is_whole_life = |&call: &u64| {
            let (machine, mut promised) = (machine(call, JOURNAL_BYTES[1]), Promised::default());
            machine.fs.cut_power_at(call);
            let is_whole = live_refused(&machine, &mut promised, refusal).is_ok();
            for stop in [Stop::PowerCut, Stop::PowerCut, Stop::PowerCut, Stop::Kill] {
                check_recovery(&machine.after(stop), &promised).unwrap_or_else(|reason| {
                    panic!("{refusal:?}, {stop:?} at call {call}: {reason}")
                });
            }
            is_whole
        };
        assert!((0..1000).find(is_whole_life).unwrap() > 30);
    }
}

#[test]
fn a_second_cut_during_the_recovery_breaks_no_promise() {
    let mut second_cuts = 0;
    for (journal_bytes, call, _) in every_call() {
        for stop in [Stop::PowerCut, Stop::Kill] {
            for second_call in 0.. {
                let machine = machine(call, journal_bytes);
                let promised = live_until(&machine, call);
                let recovering = machine.after(stop);
                recovering.fs.cut_power_at(second_call);
                let _cut_short = recovering.boot().map(|rig| rig.log().is_ok());
                if recovering.fs.is_powered() {
                    break;
                }
                second_cuts += 1;
                check_recovery(&recovering.after(Stop::PowerCut), &promised).unwrap_or_else(
                    |reason| {
                        panic!("{stop:?} at call {call}, then a cut at {second_call}: {reason}")
                    },
                );
            }
        }
    }
    assert!(second_cuts > 200, "{second_cuts}");
}

/// Proves that the tests above can fail, and that no sync is made for nothing.
#[test]
fn dropping_any_one_sync_is_caught() {
    let calls = calls(0);
    let is_caught = |dropped: u64| {
        (dropped + 1..=calls.len() as u64).take(20).any(|cut| {
            let machine = machine(cut, 0);
            machine.fs.fail_at(dropped, Fault::SkipSync);
            let promised = live_until(&machine, cut);
            (0..24).any(|_| check_recovery(&machine.after(Stop::PowerCut), &promised).is_err())
        })
    };
    let syncs = (0..).zip(&calls).filter(|(_, (_, is_sync))| *is_sync);
    let uncaught: Vec<_> = syncs
        .filter(|&(call, _)| !is_caught(call))
        .map(|(call, (what, _))| format!("{call} {what} after {}", calls[call as usize - 1].0))
        .collect();
    assert_eq!(uncaught, [""; 0]);
}
