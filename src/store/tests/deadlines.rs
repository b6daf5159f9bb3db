//! Erasure has a deadline, and a tombstone lives for its retention and then goes.

use super::rig::*;
use crate::batch::Codec;
use crate::config::TopicConfig;
use crate::fs::sim::Call;
use crate::store::Obstacle;

const YEAR_MS: i64 = 365 * 24 * 3_600_000;

fn story(rig: &Rig) {
    rig.put("user1", "Alice");
    rig.put("user2", "Bob");
    rig.delete("user1");
}

const WRITTEN: [&str; 3] = ["user1=Alice", "user2=Bob", "user1=-"];
const ERASED: [&str; 2] = ["user2=Bob", "user1=-"];
const PURGED: [&str; 1] = ["user2=Bob"];

/// `before` is there until a millisecond short of `ms`, and `after` from then on.
#[track_caller]
fn assert_changes_after(rig: &Rig, ms: i64, before: &[&str], after: &[&str]) {
    rig.pass_time(ms - 1);
    assert_eq!(rig.records(), before);
    rig.pass_time(1);
    assert_eq!(rig.records(), after);
}

#[test]
fn an_idle_topic_meets_both_deadlines_whatever_the_codec_or_the_records_dates() {
    for (codec, date_ms) in Codec::ALL
        .into_iter()
        .zip([-YEAR_MS, 0, YEAR_MS].into_iter().cycle())
    {
        let rig = Rig::new(compacted());
        let dated = || batch().codec(codec).timestamp(WALL_MS + date_ms);
        rig.append(dated().put("user1", "Alice").put("user2", "Bob"));
        rig.append(dated().delete("user1"));
        assert_changes_after(&rig, RETENTION_MS, &WRITTEN, &ERASED);
        assert!(!rig.machine.stores("Alice"));
        assert_changes_after(&rig, RETENTION_MS, &ERASED, &PURGED);
        assert!(!rig.machine.stores("user1"));
    }
}

#[test]
fn only_a_null_value_is_a_tombstone() {
    let rig = Rig::new(compacted());
    rig.append(
        batch()
            .put("empty", "")
            .put("text", "null")
            .put("", "first")
            .put("", "second")
            .delete("gone"),
    );
    rig.pass_time(RETENTION_MS);
    rig.pass_time(RETENTION_MS);
    assert_eq!(rig.records(), ["empty=", "text=null", "=second"]);
}

#[test]
fn an_overwrite_has_a_deadline_only_with_a_maximum_lag() {
    let mut rig = Rig::new(compacted());
    rig.put("k", "old");
    rig.put("k", "new");
    rig.pass_time(2 * RETENTION_MS);
    rig.configure(|topic| topic.max_compaction_lag_ms = 3 * RETENTION_MS);
    assert_changes_after(&rig, RETENTION_MS, &["k=old", "k=new"], &["k=new"]);
}

#[test]
fn a_deadline_under_a_second_counts_as_a_second() {
    let rig = Rig::new(TopicConfig {
        delete_retention_ms: 0,
        max_compaction_lag_ms: 1,
        ..compacted()
    });
    story(&rig);
    assert_changes_after(&rig, 1000, &WRITTEN, &ERASED);
    assert_changes_after(&rig, 1000, &ERASED, &PURGED);
}

#[test]
fn a_shortened_retention_applies_to_what_is_stored_and_an_endless_one_never_ends() {
    let mut rig = Rig::new(TopicConfig {
        delete_retention_ms: i64::MAX,
        ..compacted()
    });
    story(&rig);
    rig.compact();
    rig.pass_time(YEAR_MS);
    assert_eq!(rig.records(), ERASED);
    rig.configure(|topic| topic.delete_retention_ms = YEAR_MS + 5000);
    assert_changes_after(&rig, 5000, &ERASED, &PURGED);
}

#[test]
fn deadlines_survive_every_kind_of_stop() {
    for stop in [Stop::Clean, Stop::Kill, Stop::PowerCut] {
        let rig = Rig::new(compacted());
        story(&rig);
        rig.machine
            .clock
            .advance(std::time::Duration::from_millis(1000));
        let rig = rig.restart(stop);
        assert_changes_after(&rig, RETENTION_MS - 1000, &WRITTEN, &ERASED);
    }
}

#[test]
fn after_a_start_consumers_get_five_minutes_before_any_purge() {
    let rig = Rig::new(TopicConfig {
        delete_retention_ms: 3_600_000,
        ..compacted()
    });
    story(&rig);
    rig.compact();
    let machine = rig.stop(Stop::Clean);
    machine.clock.jump_wall(YEAR_MS);
    assert_changes_after(&machine.boot().unwrap(), 300_000, &ERASED, &PURGED);
}

#[test]
fn a_jump_of_the_wall_clock_moves_no_deadline_even_across_a_crash() {
    for jump_ms in [-YEAR_MS, YEAR_MS] {
        let rig = Rig::new(compacted());
        story(&rig);
        rig.pass_time(10_000);
        rig.machine.clock.jump_wall(jump_ms);
        rig.pass_time(10_000);
        let rig = rig.restart(Stop::PowerCut);
        assert_changes_after(&rig, RETENTION_MS - 20_000, &WRITTEN, &ERASED);
    }
}

#[test]
fn a_clock_set_back_while_stopped_postpones_nothing() {
    let rig = Rig::new(compacted());
    story(&rig);
    let machine = rig.stop(Stop::Clean);
    machine.clock.jump_wall(-YEAR_MS);
    assert_changes_after(&machine.boot().unwrap(), RETENTION_MS, &WRITTEN, &ERASED);
}

#[test]
fn the_minimum_lag_holds_erasure_back_and_says_so() {
    let rig = Rig::new(TopicConfig {
        min_compaction_lag_ms: 3 * RETENTION_MS,
        ..compacted()
    });
    story(&rig);
    let waits = Obstacle::MinLag {
        until_ms: WALL_MS + 3 * RETENTION_MS,
    };
    assert_eq!(rig.compact().obstacle, Some(waits.clone()));
    rig.pass_time(RETENTION_MS);
    assert!(rig.status().overdue.is_some());
    assert_eq!(rig.status().obstacles, [waits]);
    assert_changes_after(&rig, 2 * RETENTION_MS, &WRITTEN, &ERASED);
}

#[test]
fn steady_writes_do_not_let_the_minimum_lag_push_a_deadline_back() {
    let rig = Rig::new(TopicConfig {
        min_compaction_lag_ms: 20_000,
        ..compacted()
    });
    story(&rig);
    for second in 0..RETENTION_MS / 1000 {
        rig.put(&format!("other{second}"), "value");
        rig.pass_time(1000);
    }
    assert!(!rig.machine.stores("Alice"));
}

#[test]
fn the_dirty_ratio_starts_a_pass_over_sealed_segments_only() {
    let rig = Rig::new(TopicConfig {
        min_cleanable_dirty_ratio: 0.5,
        segment_bytes: 1,
        ..compacted()
    });
    let backoff_ms = rig.machine.storage.cleaner_backoff_ms;
    for (key, value) in [("a", "1"), ("b", "1"), ("c", "1"), ("a", "2"), ("a", "3")] {
        rig.put(key, value);
    }
    let cleaned = ["b=1", "c=1", "a=2", "a=3"];
    assert_changes_after(
        &rig,
        backoff_ms,
        &["a=1", "b=1", "c=1", "a=2", "a=3"],
        &cleaned,
    );
    rig.put("d", "1");
    rig.pass_time(backoff_ms);
    assert_eq!(rig.records()[..4], cleaned, "a quarter is dirty");
}

#[test]
fn a_steady_stream_of_deletes_loses_each_tombstone_within_a_tenth_of_its_retention() {
    let retention_ms = 200_000;
    let rig = Rig::new(TopicConfig {
        delete_retention_ms: retention_ms,
        max_compaction_lag_ms: 1000,
        ..compacted()
    });
    for second in 1..=300 {
        rig.delete(&format!("k{second}"));
        rig.pass_time(1000);
        let kept = rig.records().len() as i64;
        assert!(
            (second.min(200)..=220).contains(&kept),
            "{kept} tombstones after {second} s"
        );
    }
    assert!(
        rig.log()
            .unwrap()
            .inspect(|it| it.version.cleaned.horizons.len())
            <= 65
    );
}

#[test]
fn a_change_of_policy_cleans_the_whole_log_and_drops_null_keys() {
    let mut rig = Rig::new(TopicConfig {
        delete_retention_ms: RETENTION_MS,
        ..TopicConfig::default()
    });
    rig.append(batch().record(None, Some(b"keyless")));
    story(&rig);
    rig.pass_time(RETENTION_MS);
    assert_eq!(rig.compact().obstacle, Some(Obstacle::NotCompacted));
    assert_eq!(rig.records().len(), 4);
    rig.configure(|topic| *topic = compacted());
    rig.pass_time(0);
    assert_eq!(rig.records(), ERASED);
}

#[test]
fn a_disabled_cleaner_is_named_as_the_obstacle() {
    let mut machine = Machine::new(0, compacted());
    machine.storage.cleaner_enabled = false;
    let rig = machine.boot().unwrap();
    story(&rig);
    rig.pass_time(RETENTION_MS);
    assert_eq!(rig.records(), WRITTEN);
    assert!(rig.status().overdue.is_some());
    assert_eq!(rig.status().obstacles, [Obstacle::CleanerOff]);
}

#[test]
fn after_a_pause_erasures_catch_up_and_purges_get_a_grace_period() {
    let rig = Rig::new(compacted());
    story(&rig);
    rig.machine.clock.suspend(RETENTION_MS);
    rig.pass_time(0);
    assert_eq!(rig.records(), ERASED);
    rig.machine.clock.suspend(10 * RETENTION_MS);
    rig.pass_time(0);
    // A hiccup neither ends the grace period nor starts another.
    rig.machine.clock.suspend(2000);
    assert_changes_after(&rig, RETENTION_MS - 2000, &ERASED, &PURGED);
}

#[test]
fn a_pass_commits_only_what_the_settings_then_allow() {
    type Change = fn(&mut TopicConfig);
    let changes: [(Change, bool); 5] = [
        (|topic| topic.delete_retention_ms = YEAR_MS, true),
        (|topic| topic.tombstone_hold_max_ms = YEAR_MS, true),
        (|topic| topic.min_compaction_lag_ms = YEAR_MS, false),
        (|topic| topic.cleanup_paused = true, false),
        (|topic| topic.compact = false, false),
    ];
    for (change, is_purge) in changes {
        let rig = Rig::new(compacted());
        *rig.machine.groups.0.lock() = vec![("behind".into(), 1)];
        story(&rig);
        if is_purge {
            rig.pass_time(RETENTION_MS);
        }
        let (before, mut changed) = (rig.records(), compacted());
        change(&mut changed);
        // The pass has written its segment, and is about to swap it in.
        let partition = rig.partition.clone();
        rig.machine.fs.fail_when(move |call, path| {
            if call == Call::SyncFile
                && path.extension().is_some_and(|it| it == "log")
                && !path.to_string_lossy().ends_with(".0.log")
            {
                partition.set_config(changed.clone().into());
            }
            None
        });
        rig.pass_time(RETENTION_MS);
        assert_ne!(*rig.partition.config(), compacted());
        assert_eq!((rig.records(), rig.store.stats().failures), (before, 0));
    }
}
