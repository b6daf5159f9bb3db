//! Compares what a `read_committed` consumer gets with the writers' histories.

use std::sync::Arc;
use std::time::Instant;

use crate::history::{Change, History, live_keys};
use crate::support::{Broker, rd, wait_for, wait_until};
use crate::{EVENTS, PARTITIONS, RETENTION, STATE};

/// The writers must be paused.
pub fn check_topics(broker: &Broker, histories: &[Arc<History>]) {
    for partition in 0..PARTITIONS {
        let events = read(broker, EVENTS, partition);
        // A scan that outlasts the retention may rightly see a value and miss its tombstone.
        let state = wait_for("a quick scan", || {
            let start = Instant::now();
            Some(read(broker, STATE, partition)).filter(|_| start.elapsed() < RETENTION)
        });
        for history in histories
            .iter()
            .filter(|history| history.partition == partition)
        {
            let committed = history.committed.lock();
            let writer = &history.writer;
            assert_eq!(
                fault_in_whole(&history.own(&events), &committed),
                None,
                "{writer} in {EVENTS}"
            );
            assert_eq!(
                fault_in_compacted(&history.own(&state), &committed),
                None,
                "{writer} in {STATE}"
            );
        }
    }
}

/// Waits until `STATE` holds the last value of each live key, and nothing else.
pub fn wait_until_compacted(broker: &Broker, histories: &[Arc<History>]) {
    broker
        .client()
        .alter_topic(STATE, &[("max.compaction.lag.ms", "1000")]);
    for history in histories {
        let committed = history.committed.lock();
        let mut live: Vec<Change> = live_keys(&committed).into_values().cloned().collect();
        live.sort();
        println!(
            "{}: {} changes committed, {} keys live",
            history.writer,
            committed.len(),
            live.len()
        );
        wait_until("the cleaner to finish", || {
            history.own(&read(broker, STATE, history.partition)) == live
        });
    }
}

fn read(broker: &Broker, topic: &str, partition: i32) -> Vec<Change> {
    let settings = [
        ("isolation.level", "read_committed"),
        ("check.crcs", "true"),
    ];
    rd::read_all(&broker.address(), topic, partition, &settings)
        .iter()
        .map(Change::from)
        .collect()
}

#[derive(Debug, PartialEq)]
enum Fault {
    /// Aborted, or altered on its way.
    NeverCommitted(Change),
    RepeatedOrReordered(Change),
    Lost(Change),
    Returned(Change),
}

/// A log that was not compacted has every committed change.
fn fault_in_whole(read: &[Change], committed: &[Change]) -> Option<Fault> {
    let lost = || {
        committed
            .iter()
            .find(|change| read.binary_search(change).is_err())
    };
    fault_in_order(read, committed).or_else(|| lost().cloned().map(Fault::Lost))
}

/// A compacted log has some of them, and leads to the same state.
fn fault_in_compacted(read: &[Change], committed: &[Change]) -> Option<Fault> {
    let (got, due) = (live_keys(read), live_keys(committed));
    let lost = due
        .iter()
        .find(|(key, change)| got.get(*key) != Some(change));
    let returned = got.iter().find(|(key, _)| !due.contains_key(*key));
    fault_in_order(read, committed)
        .or(lost.map(|(_, &change)| Fault::Lost(change.clone())))
        .or(returned.map(|(_, &change)| Fault::Returned(change.clone())))
}

fn fault_in_order(read: &[Change], committed: &[Change]) -> Option<Fault> {
    let stranger = read
        .iter()
        .find(|change| committed.binary_search(change).is_err());
    let misplaced = read
        .windows(2)
        .find(|pair| pair[0].number >= pair[1].number);
    (stranger.cloned().map(Fault::NeverCommitted))
        .or(misplaced.map(|pair| Fault::RepeatedOrReordered(pair[1].clone())))
}

#[test]
fn the_checker_notices_each_kind_of_fault() {
    let changes = [
        ("a", Some("1")),
        ("b", Some("2")),
        ("a", None),
        ("c", Some("aborted")),
    ];
    let change = |number: usize| {
        let (key, value) = changes[number];
        Change {
            number: number as u64,
            key: key.into(),
            value: value.map(String::from),
        }
    };
    let log = |numbers: &[usize]| {
        numbers
            .iter()
            .map(|&number| change(number))
            .collect::<Vec<_>>()
    };
    let whole = |numbers| fault_in_whole(&log(numbers), &log(&[0, 1, 2]));
    let compacted = |numbers| fault_in_compacted(&log(numbers), &log(&[0, 1, 2]));

    assert_eq!(whole(&[0, 1, 2]), None);
    assert_eq!(whole(&[1, 2]), Some(Fault::Lost(change(0))));
    assert_eq!(
        whole(&[0, 1, 1, 2]),
        Some(Fault::RepeatedOrReordered(change(1)))
    );
    assert_eq!(
        whole(&[1, 0, 2]),
        Some(Fault::RepeatedOrReordered(change(0)))
    );
    assert_eq!(whole(&[0, 1, 2, 3]), Some(Fault::NeverCommitted(change(3))));
    assert_eq!(compacted(&[1]), None);
    assert_eq!(compacted(&[2]), Some(Fault::Lost(change(1))));
    assert_eq!(compacted(&[0, 1]), Some(Fault::Returned(change(0))));
}
