//! `lastword serve`: how it starts, refuses to start, logs and stops.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{Broker, Client, PATIENCE, Port, Process, lastword, repository, run};

const READY: &str = "Kafka Server started";

/// A broker on a free port, with its data under `directory`.
fn serve(directory: &TempDir) -> Command {
    let mut command = lastword();
    command
        .current_dir(directory)
        .env("KAFKA_HTTP_LISTEN", "off");
    command.args(["serve", "--listen", "127.0.0.1:0"]);
    command
}

/// The one line that a failed start prints.
#[track_caller]
fn refusal(command: &mut Command) -> String {
    let finished = run(command);
    assert_eq!(finished.status.code(), Some(1), "{finished:?}");
    let output = finished.failure();
    assert!(
        output.starts_with("error: ") && output.lines().count() == 1,
        "{output}"
    );
    output
}

#[test]
fn with_no_arguments_it_serves_localhost_from_a_new_directory() {
    let (directory, port) = (TempDir::new().unwrap(), Port::reserve());
    let mut command = lastword();
    command
        .current_dir(&directory)
        .env("KAFKA_HTTP_LISTEN", "off");
    command.env(
        "KAFKA_LISTENERS",
        format!("PLAINTEXT://localhost:{}", port.number()),
    );
    let mut process = Process::spawn(&mut command);
    process.wait_for_output(READY);

    Client::connect(&port.address()).create_topic("users", 1, &[]);
    if TcpListener::bind("[::1]:0").is_ok() {
        assert_eq!(
            Client::connect(&format!("[::1]:{}", port.number())).end_offset("users", 0),
            0
        );
    }
    assert!(directory.path().join("lastword-data").is_dir());
}

#[test]
fn sigterm_and_ctrl_c_stop_it_cleanly_with_clients_connected() {
    let mut broker = Broker::start();
    broker.client().create_topic("users", 1, &[]);
    for (offset, signal) in [(0, Signal::TERM), (1, Signal::INT)] {
        let mut client = broker.client();
        assert_eq!(client.put("users", "user1", "Alice"), offset);
        broker.process().signal(signal);
        assert!(
            broker
                .process()
                .wait()
                .success()
                .trim_end()
                .ends_with("stopped")
        );
        broker.restart();
    }
}

#[test]
fn a_port_in_use_is_one_line_and_leaves_no_directory() {
    let (directory, taken) = (
        TempDir::new().unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = taken.local_addr().unwrap().to_string();
    let line = refusal(
        serve(&directory).args(["--override", &format!("listeners=PLAINTEXT://{address}")]),
    );
    assert!(line.contains(&address) && line.contains("in use"), "{line}");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn a_locked_directory_is_one_line_and_its_owner_goes_on() {
    let (directory, owner) = (TempDir::new().unwrap(), Broker::start());
    let line = refusal(serve(&directory).arg("--data-dir").arg(owner.data_dir()));
    assert!(line.contains(owner.data_dir().to_str().unwrap()), "{line}");
    owner.client().create_topic("users", 1, &[]);
}

#[test]
fn a_bad_setting_or_file_is_one_line() {
    let directory = TempDir::new().unwrap();
    fs::write(
        directory.path().join("bad.toml"),
        "\nlog.cleaner.delete.retention.ms = -5\n",
    )
    .unwrap();
    fs::write(
        directory.path().join("topic.toml"),
        "[[topics]]\nname = 'a b'\n",
    )
    .unwrap();
    for (arguments, expected) in [
        (
            &["bad.toml"][..],
            "bad.toml:2: log.cleaner.delete.retention.ms cannot be \"-5\": it takes a whole number, 0 or more",
        ),
        (&["topic.toml"], "topic.toml:1: "),
        (&["missing.toml"], "cannot read missing.toml"),
        (&["--data-dir", "bad.toml"], "bad.toml"),
        (
            &["--override", "authorizer.class.name=x.StandardAuthorizer"],
            "it takes org.apache.kafka.metadata.authorizer.standardauthorizer",
        ),
    ] {
        let line = refusal(serve(&directory).args(arguments));
        assert!(line.to_lowercase().contains(expected), "{line}");
    }
}

#[test]
fn declared_topics_exist_once_it_is_ready_and_keep_their_data() {
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("topics.toml");
    fs::write(
        &file,
        "[[topics]]\nname = 'users'\npartitions = 3\ncleanup.policy = 'compact'\n",
    )
    .unwrap();
    let mut broker = (Broker::builder().file(file))
        .set("auto.create.topics.enable", false)
        .env("KAFKA_CREATE_TOPICS", "orders:2:3")
        .start();
    let mut client = broker.client();
    assert_eq!(
        (
            client.end_offset("users", 2),
            client.end_offset("orders", 1)
        ),
        (0, 0)
    );
    client.put("users", "user1", "Alice");
    broker.restart();
    assert_eq!(broker.client().contents("users"), ["user1=Alice"]);
}

#[test]
fn kafkas_stock_file_starts_it_without_a_warning() {
    let port = Port::reserve();
    let broker = (Broker::builder().file(repository("tests/startup/server.properties")))
        .set(
            "listeners",
            format!("PLAINTEXT://{},CONTROLLER://:9093", port.address()),
        )
        .start();
    Client::connect(&port.address()).create_topic("users", 1, &[]);
    assert!(!broker.log().contains("is ignored"), "{}", broker.log());
}

#[test]
fn the_log_is_json_on_request() {
    let mut broker = Broker::with(&["logging.format=JSON", "num.partition=3"]);
    broker.stop();
    let log = broker.log();
    let lines: Vec<serde_json::Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let warning = lines.iter().find(|line| line["level"] == "WARN").unwrap();
    assert!(
        warning["message"]
            .as_str()
            .unwrap()
            .ends_with("the nearest is num.partitions")
    );
}

#[test]
fn no_log_level_hides_the_ready_line() {
    let broker = Broker::builder()
        .env("KAFKA_LOG4J_ROOT_LOGLEVEL", "FATAL")
        .start();
    assert_eq!(broker.log().lines().count(), 1);
}

#[test]
fn systemd_is_told_when_it_is_ready() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut process = Process::spawn(serve(&directory).env("NOTIFY_SOCKET", path));
    let mut message = [0; 64];
    let length = socket.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1");
    process.wait_for_output(READY);
}

#[test]
#[cfg(target_os = "linux")]
fn systemd_is_told_on_an_abstract_socket() {
    use std::os::linux::net::SocketAddrExt;

    let directory = TempDir::new().unwrap();
    let name = directory.path().to_str().unwrap();
    let address = std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap();
    let socket = UnixDatagram::bind_addr(&address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let _process = Process::spawn(serve(&directory).env("NOTIFY_SOCKET", format!("@{name}")));
    let mut message = [0; 64];
    let length = socket.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1");
}

#[test]
fn a_health_probe_in_http_1_0_needs_no_host() {
    use std::io::{Read, Write};

    let broker = Broker::start();
    let mut stream = std::net::TcpStream::connect(broker.http_address()).unwrap();
    stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 200"), "{answer}");
}

#[test]
fn signals_that_ask_for_a_reload_or_a_dump_do_not_end_it() {
    let mut broker = Broker::start();
    for (signal, name) in [
        (Signal::HUP, "SIGHUP"),
        (Signal::QUIT, "SIGQUIT"),
        (Signal::USR1, "SIGUSR1"),
        (Signal::USR2, "SIGUSR2"),
    ] {
        broker.process().signal(signal);
        broker.wait_for_log(&format!("ignoring {name}"));
    }
    broker.client().create_topic("users", 1, &[]);
    assert!(broker.stop().success());
}
