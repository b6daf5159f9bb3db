//! Runs that are cut short, on either side.

use std::fs;

use crate::scenarios::COMPACT;
use crate::support::{BatchBuilder, Broker, Process, files_below, lastword, run, wait_until};
use crate::target::Target;

/// Six megabytes in each of two partitions, with a hole in every batch.
fn source() -> Broker {
    let source = Broker::start();
    let mut client = source.client();
    client.create_topic("table", 2, &[COMPACT, ("segment.bytes", "1048576")]);
    for number in 0..120 {
        let batch = BatchBuilder::new()
            .put("hot", "1")
            .put(number.to_string(), vec![b'x'; 100_000]);
        client.produce("table", number % 2, batch.build());
    }
    source.cli(&["compact", "table"]).success();
    client.commit("readers", "table", 1, 77);
    source
}

fn slow_down(source: &Broker, bytes_per_second: f64) {
    (source.client()).set_quota(
        ("client-id", "lastword"),
        "consumer_byte_rate",
        bytes_per_second,
    );
}

fn copied_bytes(target: &Target) -> u64 {
    let directory = target.broker.data_dir();
    let files = directory
        .join("lastword.import")
        .exists()
        .then(|| files_below(directory));
    let segments = files
        .into_iter()
        .flatten()
        .filter(|it| it.to_string_lossy().contains("table-"));
    segments
        .filter_map(|it| fs::metadata(it).ok())
        .map(|it| it.len())
        .sum()
}

fn finish(target: &mut Target) {
    target.import(&["--final"]);
    assert_eq!(target.serve().committed("readers", "table", 1), Some(77));
    target.assert_same("table", 2);
    assert!(target.broker.cli(&["health"]).status.success());
}

#[test]
fn a_killed_import_cannot_be_served_and_the_next_one_finishes_it() {
    let source = source();
    slow_down(&source, 3e6);
    let mut target = Target::of(&source.address());
    for bytes in [1, 2_000_000, 9_000_000] {
        let mut import = Process::spawn(&mut target.command(&[]));
        wait_until("progress", || {
            assert!(import.is_running(), "{}", import.output());
            copied_bytes(&target) >= bytes
        });
        import.kill();
        target.assert_cannot_serve("table");
    }
    slow_down(&source, 1e12);
    finish(&mut target);
}

#[test]
fn without_its_source_an_unfinished_copy_can_be_served_as_it_is() {
    let source = source();
    slow_down(&source, 3e6);
    let mut target = Target::of(&source.address());
    let mut import = Process::spawn(&mut target.command(&[]));
    wait_until("progress", || copied_bytes(&target) > 1_000_000);
    import.kill();
    let verify = || run(lastword().arg("verify").arg(target.broker.data_dir())).stdout;
    assert!(verify().contains("the import of the topic table is unfinished"));
    // A repair removes one that is damaged.
    fs::write(target.broker.data_dir().join("lastword.import"), "LWIM").unwrap();
    assert!(verify().contains("No import can then catch up"));
    target.broker.repair();
    let read = |broker: &Broker| [0, 1].map(|it| broker.client().read_all("table", it));
    let (ours, theirs) = (read(&target.broker), read(&source));
    assert!(ours.iter().any(|it| !it.is_empty()));
    assert!(
        theirs
            .iter()
            .zip(&ours)
            .all(|(theirs, ours)| theirs.starts_with(ours))
    );
}

#[test]
fn it_waits_for_a_source_that_restarts_and_says_so() {
    let mut source = source();
    slow_down(&source, 3e6);
    let mut target = Target::of(&source.address());
    let mut import = Process::spawn(&mut target.command(&[]));
    wait_until("progress", || copied_bytes(&target) > 0);
    source.kill();
    import.wait_for_output("waiting: cannot connect");
    source.restart();
    slow_down(&source, 1e12);
    assert!(
        import
            .wait()
            .success()
            .contains("The copy is the same as the source.")
    );
    finish(&mut target);
}

#[test]
fn a_disk_that_refuses_writes_ends_the_run_and_loses_nothing() {
    let source = source();
    let mut target = Target::of(&source.address());
    let import = target.command(&[]);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 600; exec \"$@\"", "sh"]);
    let finished = run(limited.arg(import.get_program()).args(import.get_args()));
    assert_eq!(finished.status.code(), Some(2), "{finished:?}");
    target.assert_cannot_serve("table");
    finish(&mut target);
}
