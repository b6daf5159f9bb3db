//! Two brokers and a bucket, from our compose file.

use std::fs;

use crate::engine::{Container, Project, docker, image};
use crate::support::{Port, Record, rd, repository, toolchain, wait_until};

/// The release that `docker/minio/Dockerfile` names.
const MINIO: &str = "2025.01.20.14.49.07";

/// An image with the MinIO that `scripts/setup` has fetched, so that the build needs no network.
fn minio_builder() -> &'static str {
    const NAME: &str = "lastword-test-minio-builder";
    let context = tempfile::tempdir().unwrap();
    let binary = toolchain::get("scripts/get-minio", MINIO).join("bin/minio");
    fs::copy(binary, context.path().join("minio")).unwrap();
    let recipe = "FROM debian:bookworm-slim\nCOPY minio /minio/bin/minio\n";
    fs::write(context.path().join("Dockerfile"), recipe).unwrap();
    docker(&["build", "-t", NAME, context.path().to_str().unwrap()]).success();
    NAME
}

fn write(addresses: &str, key: &str, value: Option<&str>) {
    let producer = rd::Producer::new(addresses, &[("enable.idempotence", "true")]);
    producer.send("users", key, value);
    producer.flush();
}

fn read(port: &Port) -> Vec<String> {
    let records = rd::read_all(&port.address(), "users", 0, &[]);
    records.iter().map(Record::to_string).collect()
}

#[test]
#[ignore = "needs Docker"]
fn the_standby_serves_after_a_lost_volume_and_a_fenced_broker_stands_by() {
    let port_b = Port::reserve();
    let mut project = Project::new("docker/compose.bucket.yaml");
    project.set("LASTWORD_PORT_B", port_b.number());
    if cfg!(target_os = "linux") {
        project.set("MINIO_BUILDER", minio_builder());
    }
    let compose = |arguments: &[&str]| project.compose(arguments).success();
    let serves = |name| {
        let health = ["exec", "-T", name, "lastword", "health", "--ready"];
        project.compose(&health).status.success()
    };
    let both = format!("{},{}", project.port.address(), port_b.address());

    // This waits for the health of the standby too.
    compose(&["up", "--wait"]);
    write(&both, "user1", Some("Alice"));
    write(&both, "user1", None);
    assert!(serves("a") && !serves("b"));

    compose(&["kill", "a"]);
    compose(&["rm", "--force", "a"]);
    docker(&["volume", "rm", &format!("{}_data-a", project.name())]).success();
    wait_until("b to take over", || serves("b"));
    assert_eq!(read(&port_b), ["user1=Alice", "user1 deleted"]);
    write(&both, "user2", Some("Bob"));

    // It may start a cluster, and must not while there is one.
    compose(&["up", "--wait", "--no-deps", "a"]);
    assert!(serves("b") && !serves("a"));

    compose(&["pause", "b"]);
    wait_until("a to take over", || serves("a"));
    compose(&["unpause", "b"]);
    let b = compose(&["ps", "--all", "--quiet", "b"]);
    wait_until("b to be restarted, and healthy", || {
        let format = "{{.RestartCount}} {{.State.Health.Status}}";
        docker(&["inspect", "--format", format, b.trim()]).success() == "1 healthy\n"
    });
    assert!(serves("a") && !serves("b"));
    let all = ["user1=Alice", "user1 deleted", "user2=Bob"];
    assert_eq!(read(&project.port), all);
}

#[test]
#[ignore = "needs Docker"]
fn a_standby_that_has_never_reached_its_bucket_is_not_healthy() {
    let id = docker(&[
        "run",
        "--detach",
        "--network=none",
        "--env=KAFKA_BUCKET_URL=s3://lastword/cluster",
        "--env=KAFKA_BUCKET_STANDBY=true",
        "--env=AWS_ENDPOINT_URL=https://127.0.0.1:9000",
        "--env=AWS_ACCESS_KEY_ID=made-up-key-id",
        "--env=AWS_SECRET_ACCESS_KEY=made-up-secret-key",
        image(),
        "bash",
        "-c",
        "while true; do lastword serve; sleep 1; done",
    ]);
    let container = Container(id.success().trim().to_owned());
    wait_until("three health checks", || {
        let codes = container.inspect("{{range .State.Health.Log}}{{.ExitCode}} {{end}}");
        assert!(codes.split(' ').all(|it| it != "0"), "{codes}");
        codes.split(' ').count() >= 3
    });
}

#[test]
#[ignore = "needs Docker"]
fn the_image_has_its_builders_ca_certificates() {
    const BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
    let [builder, image] = ["lastword-test-ca-builder", "lastword-test-ca"];
    let context = tempfile::tempdir().unwrap();
    let recipe = format!(
        "FROM debian:bookworm-slim\n\
         RUN cp /bin/true /lastword && mkdir -p /etc/ssl/certs && echo roots >{BUNDLE}\n"
    );
    fs::write(context.path().join("Dockerfile"), recipe).unwrap();
    docker(&["build", "-t", builder, context.path().to_str().unwrap()]).success();
    let [file, root] = ["docker/Dockerfile", ""].map(|it| repository(it).display().to_string());
    let builder = format!("--build-arg=BUILDER={builder}");
    docker(&["build", "-f", &file, &builder, "-t", image, &root]).success();
    let bundle = docker(&["run", "--rm", image, "cat", BUNDLE]).success();
    assert_eq!(bundle, "roots\n");
}
