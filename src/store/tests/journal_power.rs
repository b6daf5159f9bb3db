//! Power cuts at every I/O call while three logs go round a small journal.

use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::sim::{Call, Fault};
use crate::log::names::is_set_aside;
use crate::store::PartitionId;

const LOGS: usize = 3;
const WRITES: usize = 36;

fn machine(seed: u64) -> Machine {
    let mut machine = Machine::new(seed, TopicConfig::default());
    // Two entries to a file.
    machine.storage.journal_bytes = 2400;
    machine
}

fn boot(machine: &Machine) -> Option<Vec<Rig>> {
    let rig = machine.boot().ok()?;
    let log = |index| PartitionId {
        topic: "events".into(),
        topic_id: Uuid::from_u128(7),
        index,
    };
    let logs = (0..LOGS as i32).map(|index| rig.with(log(index), machine.topic.clone()));
    Some(logs.collect())
}

/// Gives how many writes were acknowledged. The clock stands still, so only the journal's size
/// brings a checkpoint.
fn live(machine: &Machine) -> usize {
    let logs = boot(machine).unwrap_or_default();
    let is_acknowledged = |(number, log): &(usize, &Rig)| {
        let appended = log.try_append(batch().put("k", number.to_string()).checked());
        log.pass_time(0);
        appended.is_ok()
    };
    let writes = (0..WRITES).zip(logs.iter().cycle());
    writes.take_while(is_acknowledged).count()
}

/// Whether the logs have the first `acknowledged` writes, and at most one more.
fn is_whole(machine: &Machine, acknowledged: usize) -> bool {
    let logs = boot(machine).unwrap();
    let holds = |writes: usize| {
        logs.iter().enumerate().all(|(first, log)| {
            let seen = log
                .try_read_all()
                .map(|it| it.into_iter().map(|it| it.value));
            let sent = (first..writes).step_by(LOGS).map(|it| Some(it.to_string()));
            seen.is_ok_and(|seen| seen.eq(sent))
        })
    };
    holds(acknowledged) || holds(acknowledged + 1)
}

/// Each mutating call of an undisturbed life, and the extension of its file.
fn calls() -> Vec<(Call, String)> {
    let (machine, calls) = (machine(0), Arc::new(Mutex::new(Vec::new())));
    let seen = calls.clone();
    machine.fs.fail_when(move |call, path| {
        let extension = path.extension().unwrap_or_default().display().to_string();
        seen.lock()
            .extend(call.is_mutating().then_some((call, extension)));
        None
    });
    assert_eq!(live(&machine), WRITES);
    let calls = std::mem::take(&mut *calls.lock());
    let removals = (calls.iter()).filter(|it| it.0 == Call::RemoveFile && it.1 == "journal");
    assert!(removals.count() > 8, "{calls:?}");
    calls
}

#[test]
fn a_cut_at_any_call_and_another_during_the_recovery_lose_nothing() {
    for call in 0..calls().len() as u64 {
        let machine = machine(call);
        machine.fs.cut_power_at(call);
        let acknowledged = live(&machine);
        for second_call in 0.. {
            let recovering = machine.after(Stop::PowerCut);
            recovering.fs.cut_power_at(second_call);
            (boot(&recovering).iter().flatten()).for_each(|log| _ = log.log());
            let (is_recovered, last) =
                (recovering.fs.is_powered(), recovering.after(Stop::PowerCut));
            let found = (acknowledged > 0).then(|| last.offline().found);
            assert!(
                found.is_none_or(|it| it.problems.is_empty()),
                "cuts at {call} and {second_call}"
            );
            assert!(
                is_whole(&last, acknowledged),
                "cuts at {call} and {second_call}"
            );
            // Only the write in flight can be torn, in the offset that no checksum covers.
            let in_flight = batch().put("k", acknowledged.to_string()).build();
            for (path, bytes) in last.fs.contents() {
                assert!(
                    !is_set_aside(&path.to_string_lossy())
                        || bytes
                            .get(16..)
                            .is_none_or(|it| in_flight[16..].starts_with(it))
                );
            }
            if is_recovered {
                break;
            }
        }
        let killed = machine.after(Stop::Kill);
        assert!(is_whole(&killed, acknowledged), "a kill at {call}");
        assert!(
            is_whole(&killed.after(Stop::PowerCut), acknowledged),
            "a kill at {call}"
        );
    }
}

/// Proves that the test above can fail.
#[test]
fn dropping_the_syncs_of_the_journal_or_its_name_or_the_checkpointed_segments_is_caught() {
    let calls = calls();
    let first = calls.iter().position(|it| it.1 == "journal").unwrap() as u64;
    for dropped in ["journal", "", "log"] {
        let is_caught = |cut: u64| {
            let (machine, mut numbers) = (machine(cut), 0..);
            machine.fs.cut_power_at(cut);
            machine.fs.fail_when(move |call, path| {
                let is_late = call.is_mutating() && numbers.next() > Some(first);
                let is_dropped = path.extension().unwrap_or_default() == dropped;
                let is_hit = is_late && call.is_sync() && is_dropped && !path.ends_with("manifest");
                is_hit.then_some(Fault::SkipSync)
            });
            let acknowledged = live(&machine);
            !is_whole(&machine.after(Stop::PowerCut), acknowledged)
        };
        assert!((first..calls.len() as u64).any(is_caught), "{dropped:?}");
    }
}
