//! Kafka's own consumer and group tool under `group.protocol=consumer`.

use crate::support::{Broker, Kafka, Process, kafka, run, wait_until};

#[test]
#[ignore = "needs Java"]
fn the_console_consumer_reads_through_a_restart_and_the_tool_shows_it() {
    let kafka = Kafka::version(kafka::CURRENT);
    let mut broker = Broker::with(&["group.consumer.heartbeat.interval.ms=500"]);
    let address = broker.address();
    let tool = |arguments: &[&str]| {
        let mut tool = kafka.tool("kafka-consumer-groups");
        run(tool
            .args(["--bootstrap-server", &address, "--group", "g"])
            .args(arguments))
        .success()
    };
    broker.client().create_topic("users", 2, &[]);
    broker.client().put("users", "user1", "Alice");
    let mut consumer = Process::spawn(
        (kafka.tool("kafka-console-consumer"))
            .args([
                "--bootstrap-server",
                &address,
                "--group",
                "g",
                "--from-beginning",
            ])
            .args([
                "--topic",
                "users",
                "--command-property",
                "group.protocol=consumer",
            ])
            .args(["--command-property", "auto.commit.interval.ms=200"]),
    );
    consumer.wait_for_output("Alice");

    broker.restart();
    broker.client().put("users", "user2", "Bob");
    consumer.wait_for_output("Bob");
    wait_until("the commit", || {
        broker.client().committed("g", "users", 0) == Some(2)
    });
    let state = tool(&["--describe", "--state"]);
    assert!(
        state.contains("uniform") && state.contains("Stable"),
        "{state}"
    );

    assert_eq!(consumer.terminate().stdout, "Alice\nBob\n");
    wait_until("the member to leave", || {
        broker.client().list_groups(&[]) == ["g consumer Empty"]
    });
    tool(&[
        "--reset-offsets",
        "--to-earliest",
        "--all-topics",
        "--execute",
    ]);
    assert_eq!(broker.client().committed("g", "users", 0), Some(0));
}
