//! Small writes share the journal's sync, and it keeps every promise that a segment does.

use std::path::{Path, PathBuf};

use super::rig::*;
use crate::config::TopicConfig;
use crate::format::journal::marker_of;
use crate::fs::sim::{Call, Fault, Stall};
use crate::fs::{Fs, read_file};
use crate::store::StorageError;
use crate::store::offline::{Amendments, Loss};

const FIVE_MINUTES_MS: i64 = 300_000;
const RECORDS: [&str; 3] = ["a=<first>", "b=<second>", "c=<third>"];

fn is_journal(path: &Path) -> bool {
    marker_of(&path.file_name().unwrap_or_default().to_string_lossy()).is_some()
}

fn journal_files(machine: &Machine) -> Vec<(PathBuf, Vec<u8>)> {
    let files = machine.fs.contents().into_iter();
    files.filter(|(path, _)| is_journal(path)).collect()
}

fn is_journaled(machine: &Machine, text: &str) -> bool {
    (journal_files(machine).iter()).any(|(_, bytes)| String::from_utf8_lossy(bytes).contains(text))
}

/// Of its [`RECORDS`], the last two are durable in the journal alone.
fn journaled(topic: TopicConfig) -> Rig {
    let rig = Rig::new(topic);
    rig.put("a", "<first>");
    // The first write to a segment is never copied, so it asks for no journal.
    rig.store.env.note_small_write();
    rig.pass_time(5000);
    rig.put("b", "<second>");
    rig.put("c", "<third>");
    assert!(is_journaled(&rig.machine, "<second>"));
    rig
}

/// After a power cut that took those two from their segment.
fn cut_short(rig: Rig) -> Machine {
    let has_lost = |it: &Machine| {
        let segment = read_file(&it.fs, it.files(".log").last().unwrap()).unwrap();
        segment.len() == batch().put("a", "<first>").build().len()
    };
    let mut cuts = std::iter::repeat_with(|| rig.machine.after(Stop::PowerCut));
    cuts.find(has_lost).unwrap()
}

#[test]
fn a_trickle_to_many_logs_costs_little_more_than_one_sync_a_write_and_a_bounded_journal() {
    let mut machine = Machine::new(0, TopicConfig::default());
    machine.storage.journal_bytes = 128 * 1024;
    let rig = machine.boot().unwrap();
    let logs = Vec::from_iter((0..20).map(|n| rig.beside(&format!("t{n}"), machine.topic.clone())));
    let trickle = |rounds| {
        for _ in 0..rounds {
            for log in &logs {
                log.put("key", "value");
                rig.pass_time(250);
            }
            let bytes: usize = journal_files(&machine).iter().map(|it| it.1.len()).sum();
            assert!(bytes <= 128 * 1024);
        }
    };
    trickle(3);
    let before = machine.fs.syncs();
    trickle(100);
    let syncs = machine.fs.syncs() - before;
    assert!((2000..2300).contains(&syncs), "{syncs}");
}

#[test]
fn logs_that_write_during_one_sync_share_the_next() {
    let rig = journaled(compacted());
    let logs = Vec::from_iter((0..30).map(|n| rig.beside(&format!("t{n}"), compacted())));
    logs.iter().for_each(|log| _ = log.put("key", "first"));
    let fs = &rig.machine.fs;
    let (stall, before) = (Stall::when(fs, |call, _| call.is_sync()), fs.syncs());
    let first = rig.partition.append(batch().put("d", "1").checked());
    stall.wait_for(1);
    let put = |log: &Rig| (log.partition).append(batch().put("key", "<next>").checked());
    let tickets = Vec::from_iter(logs.iter().map(put));
    wait_until(|| rig.store.env.journal_queue.unsynced() == logs.len());
    assert!(logs.iter().all(|log| log.records() == ["key=first"]));
    drop(stall);
    for ticket in tickets.into_iter().chain([first]) {
        wait(ticket).unwrap();
    }
    assert_eq!(fs.syncs() - before, 2);
}

#[test]
fn large_writes_pass_it_by_and_a_clean_stop_or_the_setting_leaves_none() {
    let rig = journaled(compacted());
    rig.fill(0..50);
    assert!(!is_journaled(&rig.machine, "<v0>"));
    let mut machine = rig.stop(Stop::Clean);
    assert_eq!(journal_files(&machine), []);
    machine.storage.journal_bytes = 0;
    let rig = machine.boot().unwrap();
    (0..3).for_each(|_| rig.pass_time(rig.put("a", "1")));
    assert_eq!(journal_files(&machine), []);
}

#[test]
fn a_copied_write_is_checkpointed_within_minutes_and_any_other_within_seconds() {
    let rig = journaled(TopicConfig::default());
    let is_checkpointed = || (rig.log().unwrap().backlog().uncheckpointed_since_ms).is_none();
    rig.pass_time(FIVE_MINUTES_MS - 1);
    assert!(!is_checkpointed());
    rig.pass_time(1);
    assert!(is_checkpointed());
    rig.put("d", "1");
    rig.fill(0..50);
    rig.pass_time(4000);
    assert!(is_checkpointed());
}

#[test]
fn a_start_restores_what_the_segment_lost_even_with_the_journal_turned_off() {
    for journal_bytes in [0, 65_536] {
        let mut machine = cut_short(journaled(compacted()));
        machine.storage.journal_bytes = journal_bytes;
        let rig = machine.boot().unwrap();
        assert_eq!(rig.records(), RECORDS);
        assert_eq!(rig.machine.files(".damaged"), [] as [PathBuf; 0]);
        assert_eq!(journal_files(&machine), []);
        assert_eq!(rig.restart(Stop::PowerCut).records(), RECORDS);
    }
}

#[test]
fn a_log_that_has_no_room_to_be_restored_waits_and_loses_nothing() {
    let machine = cut_short(journaled(compacted()));
    let rig = machine.boot().unwrap();
    (machine.fs).fail_when(|call, _| (call == Call::Write).then_some(Fault::NoSpace));
    assert!(rig.try_read_all().is_err());
    rig.pass_time(FIVE_MINUTES_MS);
    assert_eq!(rig.restart(Stop::Clean).records(), RECORDS);
}

#[test]
fn whatever_removes_a_value_removes_its_copy_and_no_power_cut_brings_that_back() {
    let removals: [fn(&mut Rig); 4] = [
        |rig| {
            rig.delete("b");
            rig.pass_time(RETENTION_MS);
        },
        |rig| {
            wait(rig.partition.delete_before(2)).unwrap();
            rig.pass_time(RETENTION_MS);
        },
        |rig| {
            rig.configure(|topic| (topic.delete, topic.retention_ms) = (true, 1));
            rig.pass_time(1000);
        },
        |rig| rig.delete_topic().unwrap(),
    ];
    for remove in removals {
        let mut rig = journaled(compacted());
        let other = rig.beside("other", TopicConfig::default());
        (0..2).for_each(|_| _ = other.put("k", "<stays>"));
        remove(&mut rig);
        assert!(!rig.machine.stores("<second>"));
        assert!(is_journaled(&rig.machine, "<stays>"));
        for _ in 0..20 {
            let machine = rig.machine.after(Stop::PowerCut);
            machine.boot().unwrap().pass_time(0);
            assert!(!machine.stores("<second>"));
        }
    }
}

#[test]
fn a_copy_that_cannot_be_erased_is_reported_until_it_is() {
    let rig = journaled(compacted());
    rig.delete("b");
    let fs = &rig.machine.fs;
    fs.fail_when(|call, path| (call == Call::Write && is_journal(path)).then_some(Fault::Io));
    rig.pass_time(RETENTION_MS);
    assert!(is_journaled(&rig.machine, "<second>") && rig.status().overdue.is_some());
    fs.heal();
    rig.pass_time(1000);
    assert!(!rig.machine.stores("<second>") && rig.status().overdue.is_none());
}

#[test]
fn a_failed_copy_falls_back_to_the_segment_and_a_failed_sync_stops_the_broker() {
    for (call, is_stored) in [(Call::Write, true), (Call::SyncFile, false)] {
        let rig = journaled(compacted());
        (rig.machine.fs)
            .fail_when(move |it, path| (it == call && is_journal(path)).then_some(Fault::Io));
        let appended = rig.try_append(batch().put("d", "1").checked());
        assert_eq!(appended.is_ok(), is_stored);
        assert_eq!(rig.store.failure().is_none(), is_stored);
        let records = rig.restart(Stop::PowerCut).records();
        assert!(records.len() >= RECORDS.len() + usize::from(is_stored));
    }
}

#[test]
fn verify_counts_its_records_and_changes_nothing_and_a_repair_keeps_them() {
    let machine = cut_short(journaled(compacted()));
    let (calls, found) = (machine.fs.calls(), machine.offline().found);
    assert_eq!((found.problems, found.torn_tails), (vec![], vec![]));
    assert_eq!(machine.fs.calls(), calls);
    machine.flip(&machine.files("manifest")[0], 20);
    machine.offline().repair(Amendments::default()).unwrap();
    let machine = machine.after(Stop::PowerCut);
    assert_eq!(journal_files(&machine), []);
    assert!(
        machine
            .boot()
            .unwrap()
            .records()
            .ends_with(&RECORDS.map(String::from))
    );
}

#[test]
fn a_backup_has_its_records_those_of_a_directory_that_no_topic_claims_too() {
    let rig = journaled(compacted());
    let lost = rig.beside("lost", TopicConfig::default());
    (0..5).for_each(|n| _ = lost.put("k", &format!("<lost{n}>")));
    for _ in 0..10 {
        let mut machine = rig.machine.after(Stop::PowerCut);
        let rig = machine.boot().unwrap();
        rig.start();
        rig.store.backup("/backup".as_ref()).unwrap();
        wait(rig.store.shutdown());
        assert_eq!(journal_files(&machine), []);
        crate::fs::remove_dir_all(&machine.fs, DATA_DIR.as_ref()).unwrap();
        assert!(machine.stores("<lost4>"));
        machine.storage.data_dir = "/backup".into();
        assert_eq!(machine.boot().unwrap().records(), RECORDS);
    }
}

#[test]
fn entries_beyond_a_cut_never_overwrite_what_is_written_there_later() {
    let rig = journaled(TopicConfig::default());
    // It keeps the journal's file in existence.
    let other = rig.beside("other", TopicConfig::default());
    (0..2).for_each(|_| _ = other.put("k", "v"));
    let machine = cut_short(rig);
    let (path, bytes) = journal_files(&machine).remove(0);
    machine.flip(
        &path,
        memchr::memmem::find(&bytes, b"<second>").unwrap() as u64,
    );
    machine.fs.open(&path).unwrap().sync().unwrap();
    let rig = machine.boot().unwrap();
    assert_eq!(rig.records(), RECORDS[..1]);
    assert_eq!(machine.files(".damaged").len(), 1, "the third is set aside");
    rig.fill(0..50);
    for _ in 0..20 {
        let rig = machine.after(Stop::PowerCut).boot().unwrap();
        assert_eq!(rig.records().len(), 51);
    }
}

#[test]
fn a_backup_has_what_could_not_be_restored() {
    let mut machine = cut_short(journaled(compacted()));
    let rig = machine.boot().unwrap();
    (machine.fs).fail_when(|call, path| {
        (call == Call::Write && path.starts_with(DATA_DIR)).then_some(Fault::NoSpace)
    });
    rig.store.backup("/backup".as_ref()).unwrap();
    machine.storage.data_dir = "/backup".into();
    assert_eq!(
        machine.after(Stop::PowerCut).boot().unwrap().records(),
        RECORDS
    );
}

#[test]
fn a_disk_too_full_even_to_overwrite_does_not_keep_a_killed_broker_from_its_records() {
    let machine = journaled(compacted()).stop(Stop::Kill);
    (machine.fs).fail_when(|call, _| (call == Call::Write).then_some(Fault::NoSpace));
    assert_eq!(machine.boot().unwrap().records(), RECORDS);
}

#[test]
fn what_the_kernel_may_have_dropped_from_a_closed_segment_is_written_again() {
    let mut machine = journaled(compacted()).stop(Stop::Clean);
    machine.storage.open_files_max = Some(1);
    let rig = machine.boot().unwrap();
    rig.pass_time(rig.put("d", "1"));
    rig.put("e", "<last>");
    rig.beside("other", compacted())
        .put("takes", "the descriptor");
    let path = &machine.files(".log")[0];
    machine.flip(path, machine.fs.open(path).unwrap().size().unwrap() - 3);
    assert_eq!(rig.restart(Stop::Clean).records()[4], "e=<last>");
}

#[test]
fn the_entries_of_a_topic_whose_directory_is_missing_are_set_aside() {
    let rig = journaled(compacted());
    let (dir, machine) = (rig.partition.handle.dir.clone(), rig.stop(Stop::PowerCut));
    crate::fs::remove_dir_all(&machine.fs, &dir).unwrap();
    assert_eq!(machine.offline().found.journaled, [(dir, false)]);
    let rig = machine.boot().unwrap();
    assert!(rig.status().had_set_aside && rig.records().is_empty());
    rig.put("new", "1");
    let rig = rig.restart(Stop::PowerCut);
    let kept = read_file(&rig.machine.fs, &rig.machine.files(".damaged")[0]).unwrap();
    assert_eq!(crate::batch::batches(&kept).flatten().count(), 2);
    assert_eq!(rig.records(), ["new=1"]);
}

#[test]
fn the_entries_of_a_missing_segment_are_set_aside_whether_or_not_the_manifest_lists_it() {
    for is_listed in [true, false] {
        let rig = journaled(compacted());
        if !is_listed {
            rig.log().unwrap().seal_if(|_| true);
            rig.put("d", "1");
        }
        rig.put("e", "<last>");
        let machine = rig.stop(Stop::PowerCut);
        let last = machine.files(".log").pop().unwrap();
        machine.fs.remove_file(&last).unwrap();
        assert_eq!(machine.boot().unwrap().log().is_err(), is_listed);
        let kept = read_file(&machine.fs, &last.with_extension("damaged")).unwrap();
        assert!(String::from_utf8_lossy(&kept).contains("<last>"));
    }
}

#[test]
fn a_start_zeroes_what_is_left_of_a_torn_entry_and_the_entries_of_no_topic_or_directory() {
    let rig = journaled(compacted());
    let gone = rig.beside("gone", TopicConfig::default());
    (0..2).for_each(|_| _ = gone.put("k", "<deleted>"));
    let machine = rig.stop(Stop::PowerCut);
    crate::fs::remove_dir_all(&machine.fs, &gone.partition.handle.dir).unwrap();
    machine.flip(&journal_files(&machine)[0].0, 0);
    machine.boot().unwrap().store.logs.settle_journal();
    let texts = ["<second>", "<third>", "<deleted>"];
    assert_eq!(
        texts.map(|it| is_journaled(&machine, it)),
        [false, true, false]
    );
}

#[test]
fn a_part_that_cannot_be_read_stops_the_start_until_a_repair() {
    let machine = journaled(compacted()).stop(Stop::Kill);
    (machine.fs)
        .fail_when(|call, path| (call == Call::Read && is_journal(path)).then_some(Fault::Io));
    assert!(matches!(machine.boot(), Err(StorageError::Damaged { path, .. }) if is_journal(&path)));
    let offline = machine.offline();
    assert_eq!(offline.found.problems[0].loss, Loss::RecentWrites);
    offline.repair(Amendments::default()).unwrap();
    assert_eq!(machine.boot().unwrap().records(), RECORDS);
}
