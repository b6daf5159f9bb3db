//! The real binary's calls to the kernel, watched and held up by `disk.c`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::support::{
    BatchBuilder, Broker, Client, lastword, repository, run, wait_for, wait_until,
};

/// An answer that did not wait for its sync would come well within this.
const EARLY_ANSWER_TIME: Duration = Duration::from_millis(200);

struct Watched {
    broker: Broker,
    control: TempDir,
}

impl Watched {
    fn start() -> Self {
        let control = TempDir::new().unwrap();
        let library = control.path().join("disk.so");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o"]);
        run(compile.arg(&library).arg(repository("tests/faults/disk.c"))).success();
        let broker = Broker::builder()
            .env("LD_PRELOAD", library.to_str().unwrap())
            .env("DISK_CONTROL", control.path().to_str().unwrap())
            .start();
        Self { broker, control }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.control.path().join(name)
    }

    /// Holds up the sync of `pattern` that `request` needs, and runs `meanwhile`. Checks that the
    /// file was written before that sync, and that the answer came only after it.
    #[track_caller]
    fn hold(
        &self,
        pattern: &str,
        request: impl FnOnce(&mut Client) + Send + 'static,
        meanwhile: impl FnOnce(),
    ) {
        let data_dir = self.broker.data_dir().canonicalize().unwrap();
        fs::write(self.file("held"), "").unwrap();
        fs::write(
            self.file("hold"),
            format!("{}/{pattern}", data_dir.display()),
        )
        .unwrap();
        let (mut client, (answer, answered)) = (self.broker.client(), mpsc::channel());
        thread::spawn(move || {
            request(&mut client);
            answer.send(())
        });
        let held = wait_for("a sync or the answer", || {
            assert!(
                answered.try_recv().is_err(),
                "{pattern} was not synced before the answer"
            );
            let held = fs::read_to_string(self.file("held")).unwrap();
            Some(held.split_once('\n')?.0.to_owned())
        });
        assert_eq!(
            answered.recv_timeout(EARLY_ANSWER_TIME),
            Err(RecvTimeoutError::Timeout)
        );
        let (size, path) = held.split_once(' ').unwrap();
        meanwhile();
        fs::remove_file(self.file("hold")).unwrap();
        answered.recv().unwrap();
        if path.ends_with(".log") {
            assert_eq!(size, fs::metadata(path).unwrap().len().to_string());
        }
    }
}

#[test]
fn nothing_is_acknowledged_or_shown_before_its_sync() {
    let watched = Watched::start();
    let put = |client: &mut Client| _ = client.put("users", "k", "v");
    let is_shown = |count| {
        let broker = &watched.broker;
        move || assert_eq!(broker.client().contents("users").len(), count)
    };
    watched.hold(
        "catalog.internal/*.log",
        |client| client.create_topic("users", 1, &[]),
        || {},
    );
    watched.hold("users-0.*", put, is_shown(0));
    watched.hold("users-0.*/*.log", put, is_shown(1));
    watched.hold(
        "groups.internal/*.log",
        |client| client.commit("readers", "users", 0, 1),
        || {},
    );
}

#[test]
fn a_sync_that_hangs_degrades_health_until_it_ends() {
    let watched = Watched::start();
    let health = || watched.broker.cli(&["health"]);
    watched.broker.client().create_topic("users", 1, &[]);
    let put = |client: &mut Client| _ = client.put("users", "k", "v");
    watched.hold("users-0.*/*.log", put, || {
        wait_until("degraded health", || !health().status.success());
        assert!(health().failure().contains("a sync has been waiting"));
    });
    health().success();
}

#[test]
fn a_panic_in_a_pass_stops_the_broker() {
    let mut watched = Watched::start();
    let mut client = watched.broker.client();
    client.create_topic(
        "users",
        1,
        &[("cleanup.policy", "compact"), ("delete.retention.ms", "1")],
    );
    fs::write(watched.file("overread"), "").unwrap();
    client.delete("users", "k");
    let finished = watched.broker.process().wait();
    assert_eq!(finished.status.code(), Some(1));
    assert!(finished.failure().contains("panicked, which is a bug"));
}

#[test]
fn a_backup_leaves_out_all_of_a_topic_that_is_deleted_meanwhile() {
    let watched = Watched::start();
    let mut client = watched.broker.client();
    for (topic, partitions) in [("doomed", 2), ("kept", 1)] {
        client.create_topic(topic, partitions, &[]);
        for index in 0..partitions {
            client.produce(topic, index, BatchBuilder::new().put("k", "v").build());
        }
    }
    let copy = watched
        .broker
        .scratch()
        .canonicalize()
        .unwrap()
        .join("copy");
    fs::write(
        watched.file("hold"),
        format!("{}/doomed-0.*", copy.display()),
    )
    .unwrap();
    let printed = thread::scope(|scope| {
        let backup = scope.spawn(|| watched.broker.cli(&["backup", copy.to_str().unwrap()]));
        wait_until("the first partition's copy", || {
            watched.file("held").exists()
        });
        assert_eq!(client.delete_topic("doomed"), 0);
        fs::remove_file(watched.file("hold")).unwrap();
        backup.join().unwrap().success()
    });
    assert!(
        printed.contains("doomed was deleted meanwhile"),
        "{printed}"
    );
    run(lastword().arg("verify").arg(&copy)).success();
    let restored = Broker::builder().data_dir(&copy).start();
    assert_eq!(restored.client().contents("kept"), ["k=v"]);
    assert!(!restored.cli(&["status"]).success().contains("doomed"));
}
