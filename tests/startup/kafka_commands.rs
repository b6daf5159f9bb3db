//! The binary under the names of Kafka's tools, as the image links it.

use std::fs;
use std::os::unix::process::CommandExt;

use crate::support::{Broker, Finished, Port, Process, lastword, run};

/// Runs a command line in which `@` is the broker's address.
fn call(broker: &Broker, line: &str) -> Finished {
    let line = line.replace('@', &broker.address());
    let (program, arguments) = line.split_once(' ').unwrap();
    run(lastword().arg0(program).args(arguments.split_whitespace()))
}

#[test]
fn kafka_topics_creates_lists_describes_grows_and_deletes() {
    let broker = Broker::start();
    let topics = |arguments: &str| {
        call(
            &broker,
            &format!("/opt/kafka/bin/kafka-topics.sh --bootstrap-server @ {arguments}"),
        )
    };
    let create = "--create --topic users --partitions 2 --replication-factor 1 --config cleanup.policy=compact";
    assert_eq!(topics(create).success(), "Created topic users.\n");
    assert!(topics(create).failure().contains("already exists"));
    assert_eq!(topics(&format!("{create} --if-not-exists")).success(), "");
    assert!(
        topics("--create --topic bad --config retention.ms=soon")
            .failure()
            .contains("retention.ms")
    );
    topics("--create --topic orders").success();
    assert_eq!(topics("--list").success(), "orders\nusers\n");

    topics("--alter --topic users --partitions 3").success();
    let described = topics("--describe --topic users").success();
    assert!(
        described.contains(
            "\tPartitionCount: 3\tReplicationFactor: 1\tConfigs: cleanup.policy=compact\n"
        ),
        "{described}"
    );
    assert!(
        described.ends_with("\tTopic: users\tPartition: 2\tLeader: 1\tReplicas: 1\tIsr: 1\n"),
        "{described}"
    );

    topics("--delete --topic us.*").success();
    assert!(
        topics("--describe --topic users")
            .failure()
            .contains("does not exist")
    );
    topics("--delete --topic users --if-exists").success();
    assert_eq!(topics("--list").success(), "orders\n");
}

#[test]
fn kafka_configs_changes_and_shows_a_topics_settings() {
    let broker = Broker::start();
    broker
        .client()
        .create_topic("users", 1, &[("retention.ms", "5000")]);
    let configs = |arguments: &str| {
        call(
            &broker,
            &format!(
                "kafka-configs --bootstrap-server @ --entity-type topics --entity-name users {arguments}"
            ),
        )
    };
    configs("--alter --add-config cleanup.policy=[compact,delete],tombstone.hold.max.ms=9 --delete-config retention.ms").success();
    assert_eq!(
        configs("--describe").success(),
        "Dynamic configs for topic users are:\n  cleanup.policy=compact,delete\n  tombstone.hold.max.ms=9\n"
    );
    assert!(
        configs("--alter --add-config nonsense=1")
            .failure()
            .contains("nonsense")
    );
}

#[test]
fn health_checks_pass_while_the_broker_runs_and_fail_after() {
    let mut broker = Broker::with(&["cluster.id=aGVhbHRoLWNoZWNrcy1vaw"]);
    let impatient = broker.scratch().join("client.properties");
    fs::write(&impatient, "default.api.timeout.ms=1").unwrap();
    let port_check = format!("nc -zv -w 5 127.0.0.1 {}", broker.port());
    for (line, expected) in [
        (
            "kafka-cluster.sh cluster-id -b @",
            "Cluster ID: aGVhbHRoLWNoZWNrcy1vaw\n",
        ),
        (
            "kafka-broker-api-versions --bootstrap-server=PLAINTEXT://@",
            "\tFetch(1): ",
        ),
        (
            "kafka-metadata-quorum --bootstrap-server @ describe --status",
            "LeaderId:",
        ),
        ("cub kafka-ready -b @ 1 60", ""),
        (&port_check, "succeeded"),
    ] {
        let printed = call(&broker, line).success();
        assert!(printed.contains(expected), "{line}: {printed}");
    }
    assert!(
        call(&broker, "cub kafka-ready -b @ 3 60")
            .failure()
            .contains("found only 1")
    );

    broker.kill();
    call(&broker, &port_check).failure();
    let list = format!(
        "kafka-topics --list --bootstrap-server @ --command-config {}",
        impatient.display()
    );
    assert!(call(&broker, &list).failure().contains("cannot connect"));
}

#[test]
fn an_init_job_outwaits_the_brokers_start() {
    let port = Port::reserve();
    let arguments = [
        "--create",
        "--topic",
        "users",
        "--bootstrap-server",
        &port.address(),
    ];
    let mut job = Process::spawn(lastword().arg0("kafka-topics").args(arguments));
    let _broker = Broker::with(&[&format!("listeners=PLAINTEXT://{}", port.address())]);
    assert_eq!(job.wait().success(), "Created topic users.\n");
}

#[test]
fn kafka_storage_makes_ids_and_refuses_to_lose_users() {
    let storage =
        |arguments: &str| run(lastword().arg0("kafka-storage").args(arguments.split(' ')));
    assert_eq!(storage("random-uuid").success().trim().len(), 22);
    storage("format --ignore-formatted -t id -c /etc/kafka/kafka.properties").success();
    assert!(
        storage("format --add-scram SCRAM-SHA-256=[name=a,password=b]")
            .failure()
            .contains("sasl.users")
    );
}
