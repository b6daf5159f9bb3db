//! The image by itself.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::engine::{Container, docker, image};

#[test]
#[ignore = "needs Docker"]
fn it_starts_with_no_settings_not_as_root_and_stops_within_a_second() {
    let container = Container::start(&[]);
    assert_eq!(container.shell("id -un"), "appuser\n");
    container.shell("lastword status");
    // Docker kills what is still running after the second, which shows as status 137.
    docker(&["stop", "-t", "1", &container.0]).success();
    assert_eq!(container.inspect("{{.State.ExitCode}}"), "0");
}

#[test]
#[ignore = "needs Docker"]
fn it_runs_under_any_uid_on_a_read_only_root_beside_lost_and_found() {
    let volume = tempfile::tempdir().unwrap();
    let lost = volume.path().join("lost+found");
    fs::create_dir(&lost).unwrap();
    fs::set_permissions(&lost, Permissions::from_mode(0o700)).unwrap();
    fs::set_permissions(&volume, Permissions::from_mode(0o777)).unwrap();
    let mount = format!("--volume={}:/var/lib/kafka/data", volume.path().display());
    let container = Container::start(&[
        "--user=54321:54321",
        "--read-only",
        &mount,
        "--env=KAFKA_CREATE_TOPICS=users:2:1:compact",
    ]);
    let described = container.shell("kafka-topics.sh --bootstrap-server localhost:9092 --describe");
    assert!(
        described.contains("PartitionCount: 2") && described.contains("cleanup.policy=compact"),
        "{described}"
    );
    assert!(lost.exists());
    // Only that uid can remove its files.
    container
        .shell("find /var/lib/kafka/data -mindepth 1 -maxdepth 1 -user 54321 -exec rm -r {} +");
}

#[test]
#[ignore = "needs Docker"]
fn the_health_check_follows_a_mounted_file_that_turns_http_off() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        "http.listen=off\nlisteners=CONTROLLER://:9093,PLAINTEXT://:1234\n",
    )
    .unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    let mount = format!(
        "--volume={}:/mnt/shared/config/server.properties:ro",
        file.path().display()
    );
    Container::start(&[&mount]).shell("nc -z localhost 1234");
}

#[test]
#[ignore = "needs Docker"]
fn it_adds_under_25_mb_to_its_base() {
    // Counted from inside, because what `docker inspect` calls size depends on the storage driver.
    let kilobytes = |image| {
        let usage = docker(&["run", "--rm", "--user=0", image, "du", "-sxk", "/"]).success();
        usage
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let added = kilobytes(image()) - kilobytes("debian:bookworm-slim");
    assert!(added * 1024 < 25_000_000, "{added} KiB");
}

#[test]
#[ignore = "needs Docker"]
fn kafkas_start_script_can_go_to_the_background() {
    let printed = Container::start(&[]).shell(
        "cd /tmp && printf 'listeners=PLAINTEXT://localhost:1234\\nlog.dirs=second\\nhttp.listen=off' >a.properties \
         && kafka-server-start.sh -daemon a.properties && cub kafka-ready -b localhost:1234 1 60 \
         && kafka-server-start --version",
    );
    assert!(printed.starts_with("4.4.0"), "{printed}");
}
