//! `backup`, and serving what it wrote.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::{BatchBuilder, Broker, lastword, run, wait_until};
use crate::tools::{Transaction, assert_mentions, on_disk, table};

#[test]
fn a_backup_of_a_busy_broker_is_whole_and_can_be_served() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[("internal.segment.bytes", "1000")]);
    client.put("t", "k", "v");
    client.commit("g", "t", 0, 1);
    table(&broker, "pending", 1, &[]);
    let _open = Transaction::begin(
        &broker,
        "open",
        "pending",
        BatchBuilder::new().put("k", "v"),
    );
    let copy = broker.scratch().join("new/copy");

    let finished = AtomicBool::new(false);
    let (acknowledged, backup) = thread::scope(|scope| {
        scope.spawn(|| {
            let mut writer = broker.client();
            for number in (0..20_000).take_while(|_| !finished.load(Ordering::Relaxed)) {
                writer.put("t", &format!("n{number}"), "v");
            }
        });
        wait_until("some segments", || client.end_offset("t", 0) > 50);
        let acknowledged = client.end_offset("t", 0);
        let mut command = lastword();
        command.current_dir(broker.scratch()).args([
            "backup",
            "new/copy",
            "--http",
            &broker.http_address(),
        ]);
        let backup = run(&mut command);
        finished.store(true, Ordering::Relaxed);
        (acknowledged, backup)
    });
    assert_mentions(backup.exits(0), &[copy.to_str().unwrap(), "brings back"]);
    broker.cli(&["erase", "t", "k"]).exits(0);

    run(lastword().arg("verify").arg(&copy)).exits(0);
    let restored = Broker::builder().data_dir(&copy).start();
    let contents = restored.client().contents("t");
    assert!(contents.len() as i64 >= acknowledged);
    assert!(
        contents[1..]
            .iter()
            .enumerate()
            .all(|(number, record)| *record == format!("n{number}=v"))
    );
    assert_eq!(restored.json(&["get", "t", "k"], 0)["value"], "v");
    assert_eq!(
        restored.json(&["get", "pending", "k"], 1)["state"],
        "absent"
    );
    assert_eq!(restored.client().committed("g", "t", 0), Some(1));
}

#[test]
fn a_deadline_that_passed_in_a_backup_is_met_once_it_is_served() {
    let broker = Broker::start();
    let mut client = table(&broker, "t", 1, &[]);
    client.put("t", "k", "old-value");
    client.delete("t", "k");
    let copy = broker.scratch().join("copy");
    broker.cli(&["backup", copy.to_str().unwrap()]).exits(0);
    assert!(on_disk(&copy, "old-value"));

    let _restored = Broker::builder()
        .data_dir(&copy)
        .set("log.cleaner.delete.retention.ms", 1)
        .start();
    wait_until("the erasure", || !on_disk(&copy, "old-value"));
}

#[test]
fn a_backup_goes_neither_over_other_files_nor_into_the_data() {
    let broker = Broker::start();
    let occupied = broker.scratch().join("occupied");
    fs::create_dir(&occupied).unwrap();
    fs::write(occupied.join("precious"), "x").unwrap();
    let refusal = |path: &std::path::Path| broker.cli(&["backup", path.to_str().unwrap()]).exits(2);
    assert_mentions(refusal(&occupied), &["not empty"]);
    assert_eq!(fs::read_dir(&occupied).unwrap().count(), 1);
    assert_mentions(
        refusal(&broker.data_dir().join("inside")),
        &["inside the data directory"],
    );
}
