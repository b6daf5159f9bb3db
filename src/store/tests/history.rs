//! What a write, an abort and a purge cost does not grow with the log's history.

use super::rig::*;
use crate::config::TopicConfig;

/// The bytes written for 20 rounds of `work`, each with its checkpoint, after `history` has made
/// this many of something.
fn cost(
    topic: &TopicConfig,
    count: i64,
    history: impl Fn(&Rig, i64),
    work: impl Fn(&Rig, i64),
) -> u64 {
    let rig = Rig::new(topic.clone());
    (0..count).for_each(|number| history(&rig, number));
    rig.pass_time(5000);
    let rig = rig.restart(Stop::Clean);
    let before = rig.machine.fs.bytes_written();
    for round in 0..20 {
        work(&rig, count + round);
        rig.pass_time(5000);
    }
    rig.machine.fs.bytes_written() - before
}

#[track_caller]
fn assert_flat(topic: TopicConfig, history: impl Fn(&Rig, i64), work: impl Fn(&Rig, i64)) {
    let [few, many] = [100, 1000].map(|count| cost(&topic, count, &history, &work));
    assert!(many < few * 12 / 10, "{few} bytes became {many}");
}

fn put(rig: &Rig, _: i64) {
    rig.put("k", "v");
}

#[test]
fn a_write_costs_the_same_with_ten_times_the_producers_or_segments() {
    let produce = |rig: &Rig, id| _ = rig.append(batch().producer(id, 0, 0).put("k", "v"));
    assert_flat(TopicConfig::default(), produce, produce);
    assert_flat(
        TopicConfig {
            segment_bytes: 1,
            ..TopicConfig::default()
        },
        put,
        put,
    );
}

#[test]
fn an_abort_costs_the_same_with_ten_times_the_aborts() {
    let abort = |rig: &Rig, number: i64| {
        wait(rig.partition.admit_transaction(1, 0, false)).unwrap();
        rig.append(
            batch()
                .producer(1, 0, number as i32)
                .transactional()
                .put("k", "v"),
        );
        rig.try_append(marker(1, 0, false)).unwrap();
    };
    assert_flat(TopicConfig::default(), abort, abort);
}

#[test]
fn a_purge_costs_the_same_with_ten_times_the_abandoned_groups_and_lists_each_once() {
    let purge = |rig: &Rig| {
        rig.append(batch().put("k", "v").delete("k"));
        (0..2).for_each(|_| rig.pass_time(RETENTION_MS));
    };
    let [few, many] = [100, 1000].map(|groups| {
        let rig = Rig::new(compacted());
        *rig.machine.groups.0.lock() = (0..groups).map(|it| (format!("group{it}"), 1)).collect();
        purge(&rig);
        let before = rig.machine.fs.bytes_written();
        (0..3).for_each(|_| purge(&rig));
        assert_eq!(
            (rig.store.stats().missed_deletes, rig.records().len()),
            (groups, 0)
        );
        rig.machine.fs.bytes_written() - before
    });
    assert_eq!(few, many);
}
