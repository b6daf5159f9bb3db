//! A commit that spans partitions and offsets is whole or absent, wherever the power fails.

use std::ops::Range;

use super::rig::{ID, Outcome, Rig};
use crate::fs::sim::{Call, SimFs};
use crate::txn::Producer;

const WALL_MS: i64 = 1 << 40;
/// The transactions of the story that are meant to commit. The others are aborted or fenced.
const COMMITS: [u8; 3] = [1, 3, 5];

/// What the client knew when the power failed.
#[derive(Default)]
struct Told {
    producer: Option<Producer>,
    /// How many commits it had asked for, and how many of those were acknowledged.
    asked: usize,
    acknowledged: usize,
}

async fn story(rig: &Rig, told: &mut Told) -> Outcome {
    for numbers in [1..=4, 5..=5] {
        let producer = *told.producer.insert(rig.start().await?);
        for (sequence, number) in (0..).zip(numbers) {
            rig.write_everywhere(producer, sequence, number).await?;
            if COMMITS.contains(&number) {
                told.asked += 1;
                rig.transactions.end(ID, producer, true).await?;
                told.acknowledged += 1;
            } else if number == 2 {
                rig.transactions.end(ID, producer, false).await?;
            }
        }
    }
    Ok(())
}

/// Plays the story until the power fails at its `call`th I/O call. `None` if it has fewer.
async fn interrupt(fs: &SimFs, call: u64) -> Option<Told> {
    let rig = Rig::open(fs.clone(), WALL_MS, &[]).await.unwrap();
    fs.cut_power_at(fs.calls() + call);
    let mut told = Told::default();
    let played = story(&rig, &mut told).await;
    rig.store.shutdown().await;
    assert!(
        played.is_ok() || !fs.is_powered(),
        "call {call}: {played:?}"
    );
    (!fs.is_powered()).then_some(told)
}

async fn check(fs: SimFs, told: &Told) -> Outcome {
    let rig = Rig::open(fs, WALL_MS, &[]).await?;
    let count = check_whole(&rig, told.acknowledged..told.asked + 1).await?;

    // A new producer ends whatever is open, and its own commit must bring nothing old with it.
    let producer = rig.start().await?;
    if told
        .producer
        .is_some_and(|old| producer.id != old.id || producer.epoch <= old.epoch)
    {
        return Err(format!("{producer:?} does not fence {:?}", told.producer).into());
    }
    rig.transactions
        .add_partitions(ID, producer, &rig.partitions)
        .await?;
    rig.transactions.add_offsets(ID, producer).await?;
    rig.transactions.end(ID, producer, true).await?;
    check_whole(&rig, count..count + 1).await?;
    Ok(rig
        .is_stable()
        .await
        .then_some(())
        .ok_or("a transaction hangs")?)
}

/// Returns how many commits took effect.
async fn check_whole(rig: &Rig, allowed: Range<usize>) -> Outcome<usize> {
    let (numbers, offset) = (rig.committed().await, rig.offset());
    let shows = |count: &usize| {
        let expected = &COMMITS[..*count];
        numbers.iter().all(|seen| seen == expected)
            && offset == expected.last().map(|last| i64::from(*last))
    };
    let count = allowed.clone().find(shows);
    Ok(count.ok_or_else(|| {
        format!("{numbers:?} and the offset {offset:?} are not {allowed:?} whole commits")
    })?)
}

/// Tries every call of the story, each with several of the disks that the cut could leave.
async fn first_violation(prepare: impl Fn(&SimFs)) -> Option<String> {
    for call in 0.. {
        let fs = SimFs::new(call);
        prepare(&fs);
        let Some(told) = interrupt(&fs, call).await else {
            assert!(call > 50, "the story made only {call} calls");
            break;
        };
        for _ in 0..3 {
            if let Err(violation) = check(fs.power_cut(), &told).await {
                return Some(format!("call {call}: {violation}"));
            }
        }
    }
    None
}

#[tokio::test]
async fn a_commit_is_whole_or_absent_wherever_the_power_fails() {
    assert_eq!(first_violation(|_| {}).await, None);
}

#[tokio::test]
async fn the_power_may_fail_again_anywhere_in_recovery() {
    for call in (0..).step_by(7) {
        let fs = SimFs::new(call);
        let Some(told) = interrupt(&fs, call).await else {
            break;
        };
        for recovery_call in 0.. {
            let recovering = fs.power_cut();
            recovering.cut_power_at(recovery_call);
            drop(Rig::open(recovering.clone(), WALL_MS, &[]).await);
            if recovering.is_powered() {
                break;
            }
            let checked = check(recovering.power_cut(), &told).await;
            assert!(
                checked.is_ok(),
                "calls {call} and {recovery_call}: {checked:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_check_fails_if_any_log_is_not_synced() {
    for log in ["transactions", "groups", "orders"] {
        let forget_syncs = |fs: &SimFs| {
            fs.skip_syncs(move |call, path| {
                let is_in_log = path
                    .parent()
                    .and_then(|it| it.file_name())
                    .is_some_and(|it| it.to_string_lossy().contains(log));
                call == Call::SyncFile
                    && is_in_log
                    && path.extension().is_some_and(|it| it == "log")
            });
        };
        assert!(first_violation(forget_syncs).await.is_some(), "{log}");
    }
}

/// The same commits in version 2, through the end of the producer's epochs. `asked` is its last
/// request to end a transaction, until that is answered.
async fn renewing_story(rig: &Rig, told: &mut Told, asked: &mut Option<bool>) -> Outcome {
    for number in 1..=5 {
        let (producer, commit) = (told.producer.unwrap(), COMMITS.contains(&number));
        rig.write_everywhere(producer, 0, number).await?;
        told.asked += usize::from(*asked.insert(commit));
        told.producer = Some(rig.end(producer, commit).await?);
        *asked = None;
    }
    Ok(())
}

#[tokio::test]
async fn a_producer_that_repeats_its_last_end_goes_on_wherever_the_power_fails() {
    for call in 0.. {
        let rig = Rig::open(SimFs::new(call), WALL_MS, &[]).await.unwrap();
        let first = rig.start_late(2).await;
        rig.fs.cut_power_at(rig.fs.calls() + call);
        let (mut told, mut asked) = (Told::default(), None);
        told.producer = Some(first);
        let played = renewing_story(&rig, &mut told, &mut asked).await;
        rig.store.shutdown().await;
        let last = told.producer.unwrap();
        if rig.fs.is_powered() {
            played.unwrap();
            return assert!(call > 50 && last.id != first.id, "{call} calls, {last:?}");
        }

        println!("call {call}");
        let rig = rig.restart(0).await;
        let next = rig.end(last, asked.unwrap_or(false)).await.unwrap();
        assert_ne!(next, last);
        assert!(rig.is_stable().await);
        // Its next commit must bring nothing old with it.
        (rig.transactions.enrol(ID, next, &rig.partitions).await).unwrap();
        rig.transactions.add_offsets(ID, next).await.unwrap();
        rig.end(next, true).await.unwrap();
        check_whole(&rig, told.asked..told.asked + 1).await.unwrap();
    }
}
