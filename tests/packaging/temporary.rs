//! `lastword serve --temporary` and `lastword advance-clock`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde::Deserialize;
use tempfile::TempDir;

use crate::support::{Broker, Client, Finished, Process, lastword, run, wait_for, wait_until};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Announced {
    pub bootstrap_servers: String,
    pub http: String,
    data_dir: PathBuf,
}

impl Announced {
    #[track_caller]
    pub fn by(process: &mut Process) -> Self {
        wait_until("the line of JSON", || {
            assert!(process.is_running(), "the broker has ended");
            process.stdout().ends_with('\n')
        });
        serde_json::from_str(&process.stdout()).unwrap()
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.bootstrap_servers)
    }

    fn cli(&self, arguments: &[&str]) -> Finished {
        run(lastword().args(arguments).args(["--http", &self.http]))
    }
}

/// A temporary broker that makes its directory in `scratch`, which is its working directory too.
fn temporary(scratch: &TempDir) -> Command {
    let mut command = lastword();
    command.args(["serve", "--temporary"]);
    command.env("TMPDIR", scratch.path()).current_dir(scratch);
    command
}

fn is_empty(directory: impl AsRef<Path>) -> bool {
    fs::read_dir(directory).unwrap().next().is_none()
}

fn write_and_delete_alice(client: &mut Client) {
    client.create_topic("users", 1, &[("cleanup.policy", "compact")]);
    client.put("users", "alice", "Alice");
    client.delete("users", "alice");
    client.put("users", "bob", "Bob");
}

#[test]
fn it_prints_one_line_and_leaves_nothing_however_it_is_stopped() {
    let ways: [&[Signal]; 4] = [
        &[],
        &[Signal::TERM],
        &[Signal::INT],
        &[Signal::INT, Signal::TERM],
    ];
    for signals in ways {
        let scratch = TempDir::new().unwrap();
        let mut process = Process::spawn(&mut temporary(&scratch));
        let broker = Announced::by(&mut process);
        assert_eq!(broker.data_dir.parent(), Some(scratch.path()));
        let mode = fs::metadata(&broker.data_dir).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0);
        process.write("input is not its end\n");
        let mut connected = broker.client();
        write_and_delete_alice(&mut connected);
        broker.cli(&["erase", "users", "bob"]).success();

        for &signal in signals {
            process.signal(signal);
        }
        if !signals.is_empty() {
            wait_until("the broker to end", || !process.is_running());
        }
        let finished = process.wait();
        assert!(finished.stderr.contains("Kafka Server started"));
        assert_eq!(finished.success().lines().count(), 1);
        assert!(is_empty(&scratch), "after {signals:?}");
    }
}

#[test]
fn its_clock_moves_and_that_of_the_one_beside_it_does_not() {
    let scratch = TempDir::new().unwrap();
    let mut processes = [(); 2].map(|()| Process::spawn(&mut temporary(&scratch)));
    let [moved, other] = processes.each_mut().map(Announced::by);
    for broker in [&moved, &other] {
        write_and_delete_alice(&mut broker.client());
        broker.cli(&["compact", "users"]).success();
    }
    let with_tombstone = ["alice deleted", "bob=Bob"];
    moved.cli(&["advance-clock", "23h"]).success();
    assert_eq!(moved.client().contents("users"), with_tombstone);
    moved.cli(&["advance-clock", "2d"]).success();
    assert_eq!(moved.client().contents("users"), ["bob=Bob"]);
    assert_eq!(other.client().contents("users"), with_tombstone);

    for bad in ["2", "soon", ""] {
        assert_eq!(moved.cli(&["advance-clock", bad]).status.code(), Some(2));
    }
}

#[test]
fn the_page_is_told_the_port_that_the_system_chose() {
    let scratch = TempDir::new().unwrap();
    let mut process = Process::spawn(&mut temporary(&scratch));
    let broker = Announced::by(&mut process);
    let mut stream = TcpStream::connect(&broker.http).unwrap();
    let request = b"GET /api/outline HTTP/1.0\r\nHost: localhost\r\n\r\n";
    stream.write_all(request).unwrap();
    let reply = io::read_to_string(stream).unwrap();
    let (_, port) = broker.bootstrap_servers.split_once(':').unwrap();
    assert!(reply.contains(&format!("\"kafka_port\":{port}")), "{reply}");
}

#[test]
fn no_other_broker_moves_its_clock() {
    let broker = Broker::start();
    write_and_delete_alice(&mut broker.client());
    broker.cli(&["compact", "users"]).success();
    let refused = broker.cli(&["advance-clock", "2d"]);
    assert_eq!(refused.status.code(), Some(2));
    assert!(refused.stderr.contains("serve --temporary"));
    broker.cli(&["compact", "users"]).success();
    let contents = broker.client().contents("users");
    assert_eq!(contents, ["alice deleted", "bob=Bob"]);
}

#[test]
fn it_refuses_by_name_what_would_lead_to_data_that_is_not_its_own() {
    let (scratch, kept) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let file = kept.path().join("server.properties");
    fs::write(&file, format!("\nlog.dirs={}", kept.path().display())).unwrap();
    let (file, directory) = (file.to_str().unwrap(), kept.path().to_str().unwrap());
    let cases: [(&[&str], &str); 8] = [
        (&["--data-dir", directory], "--data-dir"),
        (&[file], "server.properties:2: log.dirs cannot be used"),
        (&["--override", "LOG.DIR=data"], "log.dir cannot be used"),
        (&["--override", "bucket.url=s3://a/b"], "bucket.url cannot"),
        (&["--standby"], "--standby"),
        (&["--override", "advertised.port=1"], "another broker"),
        (&["--override", "http.listen=off"], "cannot be off"),
        (&["--override", "num.partitions=0"], "num.partitions"),
    ];
    for (arguments, cause) in cases {
        let mut command = temporary(&scratch);
        command.env("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
        command.envs([("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")]);
        let finished = run(command.args(arguments));
        assert_eq!(finished.stdout, "");
        let said = finished.failure();
        assert!(said.contains(cause), "{arguments:?}: {said}");
        assert!(is_empty(&scratch), "after {arguments:?}");
    }
    assert_eq!(fs::read_dir(&kept).unwrap().count(), 1);
}

#[test]
fn it_says_what_is_wrong_with_the_place_for_its_directory() {
    let scratch = TempDir::new().unwrap();
    let (missing, list) = (scratch.path().join("missing"), scratch.path().join("a,b"));
    fs::create_dir(&list).unwrap();
    for (place, cause) in [(&missing, "/missing/"), (&list, "set TMPDIR")] {
        let said = run(temporary(&scratch).env("TMPDIR", place)).failure();
        assert!(said.contains(cause), "{said}");
    }
    assert!(is_empty(list));
}

#[test]
fn it_takes_a_file_and_flags_but_no_variables() {
    let (scratch, kept) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let file = scratch.path().join("broker.toml");
    fs::write(&file, "[[topics]]\nname = 'users'").unwrap();
    let mut command = temporary(&scratch);
    command.arg(file).args(["--listen", "localhost:0"]);
    command.env("KAFKA_LOG_DIRS", kept.path());
    command.env("KAFKA_LISTENERS", "nonsense");
    let mut process = Process::spawn(&mut command);
    let broker = Announced::by(&mut process);
    assert!(broker.bootstrap_servers.starts_with("localhost:"));
    broker.cli(&["status", "users"]).success();
    process.wait_for_output("ignores KAFKA_LISTENERS, KAFKA_LOG_DIRS");
    process.wait().success();
    assert!(is_empty(&kept));
}

#[test]
fn it_cleans_up_when_its_parent_is_killed() {
    let scratch = TempDir::new().unwrap();
    // The shell holds the broker's input open, and then waits on its own.
    let script = r#"exec 3> >(exec "$0" serve --temporary); read -r"#;
    let mut parent = Command::new("bash");
    parent.args(["-c", script, env!("CARGO_BIN_EXE_lastword")]);
    let mut parent = Process::spawn(parent.env("TMPDIR", scratch.path()));
    write_and_delete_alice(&mut Announced::by(&mut parent).client());
    parent.kill();
    wait_until("the directory to go", || is_empty(&scratch));
}

#[test]
fn neither_an_unread_log_nor_an_input_that_does_not_block_troubles_it() {
    let scratch = TempDir::new().unwrap();
    let (mut log, _unread) = UnixStream::pair().unwrap();
    log.set_nonblocking(true).unwrap();
    while log.write(&[0; 1024]).is_ok() {}
    log.set_nonblocking(false).unwrap();
    let (input, held_open) = UnixStream::pair().unwrap();
    input.set_nonblocking(true).unwrap();
    // Should this test fail, the end of `held_open` stops the broker.
    let mut child = temporary(&scratch)
        .stdin(OwnedFd::from(input))
        .stdout(Stdio::piped())
        .stderr(OwnedFd::from(log))
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let broker: Announced = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
    write_and_delete_alice(&mut broker.client());
    broker.cli(&["advance-clock", "1d"]).success();

    drop(held_open);
    wait_for("the broker to end", || child.try_wait().unwrap());
    assert!(child.wait().unwrap().success());
    assert!(is_empty(&scratch));
}

#[test]
fn it_fails_and_cleans_up_if_nobody_can_learn_its_ports() {
    let scratch = TempDir::new().unwrap();
    let (input, _held_open) = io::pipe().unwrap();
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = temporary(&scratch)
        .stdin(input)
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("cannot write to the standard output")
    );
    assert!(is_empty(&scratch));
}
