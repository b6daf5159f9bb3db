//! An output that nobody reads costs lines of the log, and nothing else.

use std::fs::File;
use std::net::TcpListener;
use std::process::Command;

use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use tempfile::TempDir;

use crate::support::{Client, Port, Process, lastword, run, topic_name, wait_for};

/// Each logs two lines of some 300 bytes, so together they overflow the pipe and the broker's 1 MiB.
const TOPICS: usize = 3000;
/// Each logs over 100 bytes, so together they overflow the pipe alone.
const UNKNOWN_SETTINGS: usize = 1000;

/// A broker whose standard output and error are one pipe, unread until [`Piped::read`].
struct Piped {
    broker: Process,
    _pipe: File,
    directory: TempDir,
}

impl Piped {
    fn serve(address: &str, unknown_settings: usize) -> Piped {
        let directory = TempDir::new().unwrap();
        let pipe = directory.path().join("pipe");
        run(Command::new("mkfifo").arg(&pipe)).success();
        let mut command = Command::new("/bin/sh");
        command
            .current_dir(&directory)
            .env_clear()
            .args(["-c", r#"exec "$0" "$@" >pipe 2>&1"#])
            .arg(lastword().get_program())
            .args(["serve", "--listen", address, "--override=http.listen=off"])
            .args((0..unknown_settings).map(|it| format!("--override=unknown.{it:040}=1")));
        Piped {
            broker: Process::spawn(&mut command),
            _pipe: File::open(pipe).unwrap(),
            directory,
        }
    }

    /// A broker that has logged the creation of [`TOPICS`] topics, and still serves.
    fn flooded(port: &Port) -> Piped {
        let piped = Piped::serve(&port.address(), 0);
        let mut client = wait_for("the port", || Client::try_connect(&port.address()).ok());
        let topics = Vec::from_iter((0..TOPICS).map(|number| {
            CreatableTopic::default()
                .with_name(topic_name(&name(number)))
                .with_num_partitions(1)
                .with_replication_factor(1)
        }));
        for topics in topics.chunks(500) {
            let request = CreateTopicsRequest::default().with_topics(topics.to_vec());
            let results = client.call(7, &request).topics;
            assert!(results.iter().all(|topic| topic.error_code == 0));
        }
        assert_eq!(client.end_offset(&name(0), 0), 0);
        piped
    }

    fn read(&self) -> Process {
        Process::spawn(Command::new("cat").arg(self.directory.path().join("pipe")))
    }
}

fn name(number: usize) -> String {
    format!("{number:0200}")
}

#[test]
fn clients_are_served_while_the_output_is_blocked_and_dropped_lines_are_counted() {
    let port = Port::reserve();
    let mut piped = Piped::flooded(&port);
    let mut reader = piped.read();
    reader.wait_for_output(" log lines, because");
    piped.broker.terminate().success();

    let log = reader.wait().success();
    let named = |words| Vec::from_iter(log.lines().filter_map(|it| Some(it.split_once(words)?.1)));
    let kept = ["INFO created topic ", "audit: created topic "].map(named);
    assert!(kept.iter().all(|it| it.is_sorted_by(|a, b| a < b)));
    let count = |rest: &str| rest.split(' ').next().unwrap().parse::<usize>().unwrap();
    let dropped: usize = named("dropped ").into_iter().map(count).sum();
    assert_eq!(kept.concat().len() + dropped, 2 * TOPICS);
    assert!(log.trim_end().ends_with("stopped"));
}

#[test]
fn a_blocked_output_does_not_keep_it_from_stopping() {
    let port = Port::reserve();
    Piped::flooded(&port).broker.terminate().success();
}

#[test]
fn a_blocked_output_does_not_keep_it_from_failing() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut piped = Piped::serve(&address, UNKNOWN_SETTINGS);
    assert_eq!(piped.broker.wait().status.code(), Some(1));
}

#[test]
fn the_error_that_ends_it_follows_every_line_of_the_log() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let piped = Piped::serve(&address, UNKNOWN_SETTINGS);
    let log = piped.read().wait().success();
    assert_eq!(log.matches("WARN").count(), UNKNOWN_SETTINGS);
    assert!(log.lines().last().unwrap().starts_with("error: "));
}
