//! A real file system of 16 MiB, mounted where only the broker sees it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::STORAGE_ERROR;
use crate::support::{BatchBuilder, Broker, Client, Process, wait_until};

const DISK_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 100_000;

struct SmallDisk {
    /// The mount lasts as long as this process.
    holder: Process,
    mount_point: TempDir,
}

impl SmallDisk {
    fn mount() -> Self {
        Self::with_inodes(10_000)
    }

    fn with_inodes(inodes: usize) -> Self {
        let mount_point = TempDir::new().unwrap();
        let script = format!(
            r#"mount -t tmpfs -o size={DISK_BYTES},nr_inodes={inodes} none "$1" && echo mounted && exec cat"#
        );
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"]);
        let mut holder = Process::spawn(command.arg(mount_point.path()));
        holder.wait_for_output("mounted");
        Self {
            holder,
            mount_point,
        }
    }

    fn broker(&self) -> Broker {
        let pid = self.holder.pid().to_string();
        Broker::builder()
            .wrapped_in(&[
                "nsenter",
                "--target",
                &pid,
                "--user",
                "--mount",
                "--preserve-credentials",
            ])
            .data_dir(self.mount_point.path().join("data"))
            .start()
    }

    /// The path by which the test reaches a file on the disk.
    fn path(&self, name: &str) -> PathBuf {
        let (pid, mount_point) = (self.holder.pid(), self.mount_point.path().display());
        format!("/proc/{pid}/root{mount_point}/{name}").into()
    }

    /// Takes every free byte, as another program might, and returns the file that holds them.
    fn fill(&self) -> PathBuf {
        let path = self.path("filler");
        let error = fs::write(&path, vec![1; DISK_BYTES]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        path
    }
}

fn is_accepted(client: &mut Client, topic: &str) -> bool {
    let batch = BatchBuilder::new().put("key", "v".repeat(VALUE_BYTES));
    let code = client
        .try_produce(topic, 0, batch.build())
        .unwrap()
        .error_code;
    assert!([0, STORAGE_ERROR].contains(&code), "error {code}");
    code == 0
}

/// Returns how many records were acknowledged.
fn write_until_refused(client: &mut Client, topic: &str) -> usize {
    let attempts = 0..DISK_BYTES / VALUE_BYTES;
    let accepted = attempts
        .clone()
        .take_while(|_| is_accepted(client, topic))
        .count();
    assert!(accepted > 0 && accepted < attempts.len(), "{accepted}");
    accepted
}

#[test]
#[ignore = "needs user namespaces"]
fn producers_stop_at_the_reserve_and_compaction_makes_room() {
    let disk = SmallDisk::mount();
    let mut broker = disk.broker();
    let mut client = broker.client();
    client.create_topic("users", 1, &[("cleanup.policy", "compact")]);
    let accepted = write_until_refused(&mut client, "users");
    assert!(broker.cli(&["health"]).failure().contains("full"));
    client.commit("readers", "users", 0, 1);

    broker.restart();
    let mut client = broker.client();
    assert_eq!(client.read_all("users", 0).len(), accepted);
    assert!(!is_accepted(&mut client, "users"));

    broker.cli(&["compact", "users"]).success();
    wait_until("room", || is_accepted(&mut client, "users"));
    assert_eq!(client.end_offset("users", 0), accepted as i64 + 1);
    broker.cli(&["health"]).success();
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_byte_free_it_restarts_and_serves_reads_then_recovers_unaided() {
    let disk = SmallDisk::mount();
    let mut broker = disk.broker();
    let mut client = broker.client();
    client.create_topic("users", 1, &[]);
    client.put("users", "user1", "Alice");
    let filler = disk.fill();

    broker.restart();
    let mut client = broker.client();
    assert!(!is_accepted(&mut client, "users"));
    assert_eq!(client.contents("users"), ["user1=Alice"]);

    fs::remove_file(filler).unwrap();
    wait_until("room", || is_accepted(&mut client, "users"));
    broker.restart();
    assert_eq!(broker.client().read_all("users", 0).len(), 2);
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_byte_free_a_topic_can_be_deleted_to_make_room() {
    let disk = SmallDisk::mount();
    let broker = disk.broker();
    let mut client = broker.client();
    client.create_topic("kept", 1, &[]);
    client.create_topic("bulky", 1, &[]);
    write_until_refused(&mut client, "bulky");
    disk.fill();

    assert_eq!(client.delete_topic("bulky"), 0);
    wait_until("room", || is_accepted(&mut client, "kept"));
}

#[test]
#[ignore = "needs user namespaces"]
fn with_no_inode_free_health_is_degraded_until_there_are_some() {
    let disk = SmallDisk::with_inodes(100);
    let broker = disk.broker();
    let mut client = broker.client();
    client.create_topic("users", 1, &[]);
    let fillers = (0..).map(|number| disk.path(&format!("filler-{number}")));
    let fillers = Vec::from_iter(fillers.take_while(|path| fs::write(path, "").is_ok()));
    assert!(!is_accepted(&mut client, "users"));
    assert!(broker.cli(&["health"]).failure().contains("inodes"));

    fillers
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    assert!(is_accepted(&mut client, "users"));
    wait_until("health", || broker.cli(&["health"]).status.success());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_backup_that_only_the_broker_can_see_is_no_success() {
    let disk = SmallDisk::mount();
    let broker = disk.broker();
    let path = |name| disk.mount_point.path().join(name).display().to_string();
    let refusal = broker.cli(&["backup", &path("private")]).failure();
    assert!(
        refusal.contains("NOT here") && !refusal.contains("Copied"),
        "{refusal}"
    );
    broker
        .cli(&["backup", "--remote", &path("meant")])
        .success();
    assert!(disk.path("meant/lastword.meta").exists());
}
