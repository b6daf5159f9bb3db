//! The cost of cleaning follows the change, not the log.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::rig::*;
use crate::config::TopicConfig;
use crate::fs::Fs;
use crate::fs::sim::{Call, Fault};

const SEGMENT_BYTES: u64 = 512 * 1024;

/// A clean log of eight segments.
fn clean_log() -> Rig {
    let rig = Rig::new(TopicConfig {
        segment_bytes: SEGMENT_BYTES,
        ..compacted()
    });
    rig.fill(0..4000);
    let (segments, written) = (rig.machine.files(".log"), rig.machine.fs.bytes_written());
    rig.compact();
    assert_eq!(
        rig.machine.files(".log"),
        segments,
        "a pass with nothing to drop rewrites nothing"
    );
    assert!(
        rig.machine.fs.bytes_written() - written < 40_000,
        "only filters and the manifest"
    );
    rig
}

#[test]
fn one_delete_reads_and_writes_about_one_segment_its_purge_included() {
    let rig = clean_log();
    let fs = &rig.machine.fs;
    let (read, written) = (fs.bytes_read(), fs.bytes_written());
    rig.delete("k3990");
    rig.pass_time(RETENTION_MS);
    rig.pass_time(RETENTION_MS);
    assert!(fs.bytes_written() - written < SEGMENT_BYTES + 20_000);
    assert!(fs.bytes_read() - read < 4 * SEGMENT_BYTES);
    assert_eq!(rig.records().len(), 3999);
    assert!(!rig.machine.stores("k3990"));
}

#[test]
fn a_pass_over_very_many_new_keys_reads_no_clean_segment() {
    let rig = clean_log();
    let clean = rig.machine.files(".log");
    for first in (0..100_000).step_by(10_000) {
        rig.append(
            (first..first + 10_000).fold(batch(), |it, key| it.put(format!("new{key}"), "")),
        );
    }
    (rig.machine.fs).fail_when(move |call, path| {
        (call == Call::Read && clean.iter().any(|it| it == path)).then_some(Fault::Io)
    });
    assert_eq!(rig.compact().records_removed, 0);
    assert_eq!(rig.status().live_keys, Some(104_000));
}

#[test]
fn an_idle_store_does_no_io() {
    let rig = clean_log();
    rig.pass_time(10_000);
    let fs = &rig.machine.fs;
    let before = (fs.calls(), fs.bytes_read());
    (0..5).for_each(|_| rig.pass_time(RETENTION_MS));
    assert_eq!((fs.calls(), fs.bytes_read()), before);
}

#[test]
fn a_missing_damaged_or_foreign_filter_hides_no_key() {
    let rig = clean_log();
    let (fs, filters) = (&rig.machine.fs, rig.machine.files(".keys"));
    fs.remove_file(&filters[0]).unwrap();
    rig.machine.flip(&filters[1], 100);
    fs.rename(&filters[7], &filters[2]).unwrap();
    rig.append(batch().delete("k10").delete("k510").delete("k1010"));
    rig.compact();
    assert!(
        !["<v10>", "<v510>", "<v1010>"]
            .iter()
            .any(|value| rig.machine.stores(value))
    );
    assert_eq!(
        rig.machine.files(".keys").len(),
        8,
        "the filters are built again"
    );
}

#[test]
fn a_pass_cuts_a_large_segment_that_it_inherits() {
    let mut rig = Rig::new(TopicConfig::default());
    rig.fill(0..2000);
    rig.delete("k0");
    rig.configure(|topic| (topic.compact, topic.segment_bytes) = (true, SEGMENT_BYTES));
    rig.compact();
    let segments = rig.status().segments;
    assert!(
        segments.len() >= 4
            && segments
                .iter()
                .all(|segment| segment.bytes <= SEGMENT_BYTES)
    );
    assert_eq!(rig.records().len(), 2000);
}

#[test]
fn a_full_key_map_takes_more_passes_and_gives_the_same_table() {
    let mut machine = Machine::new(0, compacted());
    machine.storage.dedupe_buffer_bytes = 4096;
    let rig = machine.boot().unwrap();
    rig.fill(0..1000);
    rig.fill(500..1000);
    rig.delete("k0");
    rig.pass_time(RETENTION_MS);
    assert!(rig.store.stats().passes > 5 && rig.store.stats().largest_map_share <= 1.0);
    assert_eq!(
        (rig.status().live_keys, rig.records().len()),
        (Some(999), 1000)
    );
}

#[test]
fn files_follow_the_live_keys_through_many_small_passes() {
    let rig = Rig::new(TopicConfig {
        max_compaction_lag_ms: 1000,
        delete_retention_ms: 5000,
        ..compacted()
    });
    for round in 0..300 {
        rig.put(&format!("new{round}"), "stays");
        if round >= 150 {
            rig.append(
                batch()
                    .put(format!("hot{}", round % 5), "changes")
                    .delete(format!("new{}", round - 150)),
            );
        }
        rig.pass_time(1000);
        assert!(rig.machine.files(".log").len() <= 8, "round {round}");
    }
    rig.pass_time(10_000);
    assert_eq!(rig.records().len(), 155);
    assert!(rig.status().size_bytes < 155 * 100);
}

#[test]
fn an_internal_log_stays_as_small_as_its_live_keys() {
    let rig = Rig::new(compacted());
    let log = rig.store.logs.open_internal("busy").unwrap();
    for round in 0..3000_u32 {
        let entry = crate::batch::Entry {
            key: vec![(round % 10) as u8],
            value: Some(vec![0; 1000]),
        };
        wait(log.append(vec![entry])).unwrap();
    }
    rig.pass_time(0);
    assert!(rig.machine.fs.used_bytes() < 750_000);
}

#[test]
fn the_io_limit_makes_a_pass_wait() {
    let mut machine = Machine::new(0, compacted());
    machine.clock = crate::clock::Clock::system();
    machine.storage.cleaner_io_bytes_per_second = 2e6;
    let rig = machine.boot().unwrap();
    rig.fill(0..300);
    rig.delete("k0");
    let began_ms = machine.clock.monotonic_ms();
    rig.compact();
    let stats = rig.store.stats();
    let owed_ms = (stats.bytes_read + stats.bytes_written) as i64 / 2000;
    assert!(owed_ms > 400 && machine.clock.monotonic_ms() - began_ms >= owed_ms - 60);
}

#[test]
fn threads_share_the_pass_over_a_large_log_and_a_cut_or_a_failure_anywhere_loses_nothing() {
    let dirty = |seed| {
        let topic = TopicConfig {
            segment_bytes: SEGMENT_BYTES,
            ..compacted()
        };
        let rig = Machine::new(seed, topic).boot().unwrap();
        rig.fill(0..9000);
        for first in (0..9000).step_by(300) {
            rig.append(
                (first..first + 300)
                    .step_by(3)
                    .fold(batch(), |it, key| it.delete(format!("k{key}"))),
            );
        }
        rig
    };
    let table = |rig: &Rig| {
        let mut table = BTreeMap::new();
        for seen in rig.try_read_all().unwrap() {
            table.insert(seen.key, seen.value.map(|_| seen.offset));
        }
        table
    };
    let rig = dirty(0);
    let (expected, fs, threads) = (
        table(&rig),
        &rig.machine.fs,
        Arc::new(Mutex::new(HashSet::new())),
    );
    let writers = threads.clone();
    fs.before_each(move |call, path| {
        if call == Call::Create && path.extension().is_some_and(|it| it == "log") {
            writers.lock().insert(std::thread::current().id());
        }
    });
    let before = fs.calls();
    assert_eq!(rig.compact().records_removed, 3000);
    assert!(threads.lock().len() > 1);
    assert_eq!((table(&rig), rig.records().len()), (expected.clone(), 9000));

    let calls = fs.calls() - before;
    for (seed, fault) in (1..9).zip([Fault::PowerCut, Fault::NoSpace].into_iter().cycle()) {
        let rig = dirty(seed);
        (rig.machine.fs).fail_at(rig.machine.fs.calls() + calls * seed / 9, fault);
        let _cut_short = rig.try_compact();
        let rig = rig.restart(Stop::PowerCut);
        assert_eq!(table(&rig), expected);
        rig.compact();
        assert_eq!((table(&rig), rig.records().len()), (expected.clone(), 9000));
        assert_eq!(rig.machine.files(".log").len(), rig.status().segments.len());
    }
}

#[test]
fn a_pass_syncs_a_mebibyte_at_a_time_only_while_clients_sync() {
    let syncs_after = |quiet_ms| {
        let rig = Rig::new(compacted());
        rig.fill(0..6000);
        rig.delete("k0");
        rig.advance(quiet_ms);
        let before = rig.machine.fs.syncs();
        rig.compact();
        rig.machine.fs.syncs() - before
    };
    assert!(syncs_after(0) >= syncs_after(100) + 4);
}
