//! The story with kcat and with kafka-python.

use std::process::Command;

use crate::stages::{self, TOPIC};
use crate::support::{Broker, run, run_with_input, toolchain};

#[test]
#[ignore = "needs kcat"]
fn with_kcat() {
    let broker = Broker::start();
    stages::create_topic(&broker, TOPIC);
    let kcat = |flags: &[&str]| {
        let mut command = Command::new("kcat");
        command
            .args(["-b", &broker.address(), "-t", TOPIC, "-Z"])
            .args(flags);
        command
    };
    run_with_input(
        &mut kcat(&["-P", "-K:"]),
        "user1:Alice\nuser2:Bob\nuser1:\n",
    )
    .success();
    stages::play(&broker, |_| {
        let printed = run(&mut kcat(&["-C", "-e", "-f", "%k=%s\n"])).success();
        printed
            .lines()
            .map(|line| line.replace("=NULL", " deleted"))
            .collect()
    });
}

#[test]
#[ignore = "needs Python"]
fn with_kafka_python() {
    let broker = Broker::start();
    stages::create_topic(&broker, "users");
    let python = |command: &str| {
        let mut script = toolchain::python("tests/story/users.py");
        run(script.args([command, &broker.address()])).success()
    };
    python("write");
    assert_eq!(
        python("read"),
        "b'user123' b'Alice'\nb'user456' b'Bob'\nb'user123' None\n"
    );
    stages::compact(&broker, "users", &["user456=Bob", "user123 deleted"]);
    assert_eq!(python("read"), "b'user456' b'Bob'\nb'user123' None\n");
    stages::purge(&broker, "users", &["user456=Bob"]);
    assert_eq!(python("read"), "b'user456' b'Bob'\n");
}
