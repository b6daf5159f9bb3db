//! `backup`, and serving what it wrote.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::support::{BatchBuilder, Broker, lastword, run, wait_until};
use crate::tools::{Transaction, assert_mentions, on_disk, segments, table};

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
    let refusal = |path: &Path| broker.cli(&["backup", path.to_str().unwrap()]).exits(2);
    assert_mentions(refusal(&occupied), &["not empty"]);
    assert_eq!(fs::read_dir(&occupied).unwrap().count(), 1);
    assert_mentions(
        refusal(&broker.data_dir().join("inside")),
        &["inside the data directory"],
    );
}

#[test]
fn a_url_or_another_host_is_no_directory() {
    let broker = Broker::start();
    let backup = |target| {
        let mut command = lastword();
        command.current_dir(broker.scratch());
        run(command.args(["backup", target, "--http", &broker.http_address()]))
    };
    for target in ["s3://bucket/x", "file:///tmp/x", "ann@host:backups", "~/x"] {
        assert_mentions(backup(target).exits(2), &["not to a URL"]);
    }
    assert_eq!(fs::read_dir(broker.scratch()).unwrap().count(), 1);
    backup("2030-01-01T12:30").exits(0);
}

#[test]
fn a_backup_names_damage_and_copies_the_rest() {
    let harms: [fn(&Path); 2] = [
        |segment| fs::remove_file(segment.with_file_name("manifest")).unwrap(),
        |segment| {
            let mut bytes = fs::read(segment).unwrap();
            bytes[65] ^= 1;
            fs::write(segment, bytes).unwrap();
        },
    ];
    for harm in harms {
        let mut broker = Broker::start();
        for topic in ["harmed", "sound"] {
            let mut client = table(&broker, topic, 1, &[]);
            ["first", "second"]
                .iter()
                .for_each(|key| _ = client.put(topic, key, "v"));
        }
        assert!(broker.stop().success());
        harm(&segments(broker.data_dir(), "harmed")[0]);
        broker.restart();
        let copy = broker.scratch().join("copy");
        let printed = broker.cli(&["backup", copy.to_str().unwrap()]).exits(2);
        assert_mentions(printed, &["harmed-0.", "can be served"]);

        let mut restored = Broker::builder().data_dir(&copy).start();
        assert_eq!(restored.client().contents("sound"), ["first=v", "second=v"]);
        assert_ne!(restored.client().fetch("harmed", 0, 0).error_code, 0);
        assert!(restored.stop().success());
        run(lastword()
            .arg("verify")
            .arg(&copy)
            .args(["--repair", "--yes"]))
        .exits(0);
        restored.restart();
        restored.cli(&["get", "harmed", "second"]).exits(0);
    }
}
