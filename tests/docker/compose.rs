//! Our own compose file, and those that people wrote for Kafka's images.

use crate::engine::{KAFKA_IMAGE, Project, docker};
use crate::support::{Record, rd};

fn read_from_host(project: &Project, topic: &str) -> Vec<String> {
    let records = rd::read_all(&project.port.address(), topic, 0, &[]);
    records.iter().map(Record::to_string).collect()
}

fn works_with_only_the_image_changed(file: &'static str) {
    let project = Project::new(file);
    project.compose(&["up", "--wait", "kafka"]).success();
    project.compose(&["run", "--rm", "init"]).success();
    let log = project.compose(&["logs", "kafka"]).success();
    assert!(!log.contains("is ignored"), "{log}");

    let producer = rd::Producer::new(&project.port.address(), &[]);
    producer.send("users", "user1", Some("Alice"));
    producer.send("users", "user1", None);
    producer.flush();
    drop(producer);

    project.compose(&["down"]).success();
    project.compose(&["up", "--wait", "kafka"]).success();
    project.compose(&["run", "--rm", "init"]).success();
    assert_eq!(
        read_from_host(&project, "users"),
        ["user1=Alice", "user1 deleted"]
    );

    let consumer = "/opt/kafka/bin/kafka-console-consumer.sh --bootstrap-server kafka:19092 --topic users \
                    --from-beginning --max-messages 2 --timeout-ms 60000 --formatter-property print.key=true";
    let read = docker(&[
        "run",
        "--rm",
        "--network",
        &project.network(),
        KAFKA_IMAGE,
        "bash",
        "-c",
        consumer,
    ])
    .success();
    assert!(read.contains("user1\tAlice\nuser1\tnull\n"), "{read}");
}

#[test]
#[ignore = "needs Docker"]
fn a_file_for_apache_kafka_works() {
    works_with_only_the_image_changed("tests/docker/compose/apache.yaml");
}

#[test]
#[ignore = "needs Docker"]
fn a_file_for_confluent_kafka_works() {
    works_with_only_the_image_changed("tests/docker/compose/confluent.yaml");
}

#[test]
#[ignore = "needs Docker"]
fn a_file_for_bitnami_kafka_works() {
    works_with_only_the_image_changed("tests/docker/compose/bitnami.yaml");
}

#[test]
#[ignore = "needs Docker"]
fn the_demo_sees_all_three_stages() {
    let project = Project::new("docker/compose.yaml");
    project.compose(&["up", "--detach"]).success();
    project.compose(&["wait", "demo"]).success();
    let shown = project.compose(&["logs", "demo"]).success();
    for text in [
        "Stage 1",
        "user1 Alice",
        "Stage 2",
        "Stage 3",
        "Saw all three stages",
    ] {
        assert!(shown.contains(text), "{shown}");
    }
    assert_eq!(read_from_host(&project, "users-demo"), ["user2=Bob"]);
}
