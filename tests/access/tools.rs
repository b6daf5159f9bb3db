//! Kafka's own tools for ACLs and quotas.

use std::process::Command;

use crate::guarded::Guarded;
use crate::support::kafka::{self, jvm_turn};
use crate::support::{Finished, Kafka, run, run_with_input};

/// A tool's command line, as `user` would type it.
fn tool(guarded: &Guarded, user: &str, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Kafka::version(kafka::CURRENT).tool(words.next().unwrap());
    command.args(["--bootstrap-server", &guarded.address()]);
    command
        .arg("--command-config")
        .arg(guarded.login_file(user));
    command.args(words);
    command
}

#[track_caller]
fn assert_printed(finished: Finished, text: &str) {
    let output = finished.stdout + &finished.stderr;
    assert!(output.contains(text), "{output}");
}

#[test]
#[ignore = "needs Java"]
fn the_console_clients_obey_what_kafka_acls_adds_and_removes() {
    let _turn = jvm_turn();
    let guarded = Guarded::start(&[
        ("admin", &["Allow Alter Cluster"]),
        ("alice", &[]),
        ("bob", &[]),
    ]);
    let acls = |user, line: &str| run(&mut tool(&guarded, user, &format!("kafka-acls {line}")));
    let produce = |user, value| {
        let line = "kafka-console-producer --topic orders --sync";
        run_with_input(&mut tool(&guarded, user, line), value)
    };
    let consume = |user, group| {
        let line = format!(
            "kafka-console-consumer --topic orders --from-beginning --max-messages 1 --group {group}"
        );
        run(&mut tool(&guarded, user, &line))
    };
    let producer = "--allow-principal User:alice --producer --topic orders";
    let consumer = "--allow-principal User:bob --consumer --topic ord --group team- --resource-pattern-type prefixed";

    assert_printed(
        acls("alice", &format!("--add {producer}")),
        "ClusterAuthorizationException",
    );
    acls("admin", &format!("--add {producer}")).success();
    acls("admin", &format!("--add {consumer}")).success();
    let listed = || {
        let output = acls(
            "admin",
            "--list --topic orders --resource-pattern-type match",
        )
        .success();
        let entries = output
            .lines()
            .filter_map(|it| it.trim().strip_prefix("(principal=User:"));
        let mut entries = Vec::from_iter(entries.map(str::to_owned));
        entries.sort();
        entries
    };
    let allowed =
        |user, operation| format!("{user}, host=*, operation={operation}, permissionType=ALLOW)");
    let for_alice = ["CREATE", "DESCRIBE", "WRITE"].map(|it| allowed("alice", it));
    let for_bob = ["DESCRIBE", "READ"].map(|it| allowed("bob", it));
    assert_eq!(listed(), [&for_alice[..], &for_bob].concat());

    produce("alice", "first\n").success();
    assert_printed(produce("bob", "forbidden\n"), "AuthorizationException");
    assert_eq!(consume("bob", "team-1").success(), "first\n");
    assert_printed(consume("bob", "other"), "GroupAuthorizationException");

    acls("admin", &format!("--remove --force {producer}")).success();
    assert_eq!(listed(), for_bob);
    assert_printed(produce("alice", "too late\n"), "AuthorizationException");
    assert_eq!(guarded.broker.client().end_offset("orders", 0), 1);
}

#[test]
#[ignore = "needs Java"]
fn kafka_configs_sets_describes_and_deletes_quotas() {
    let _turn = jvm_turn();
    // To describe a user, the tool also asks for their SCRAM credentials.
    let rights = ["Allow AlterConfigs Cluster", "Allow Describe Cluster"];
    let guarded = Guarded::start(&[("admin", &rights), ("alice", &[])]);
    let configs =
        |user, line: &str| run(&mut tool(&guarded, user, &format!("kafka-configs {line}")));
    let admin = |line: &str| configs("admin", line).success();

    let limit = "--alter --user alice --add-config producer_byte_rate=1024,request_percentage=50";
    assert_printed(configs("alice", limit), "ClusterAuthorizationException");
    admin(limit);
    admin("--alter --user-defaults --client app --add-config consumer_byte_rate=2048");
    assert_eq!(
        admin("--describe --entity-type users --entity-type clients"),
        "Quota configs for the default user-principal, client-id 'app' are consumer_byte_rate=2048.0\n"
    );

    admin("--alter --user alice --delete-config request_percentage");
    assert_eq!(
        admin("--describe --user alice"),
        "Quota configs for user-principal 'alice' are producer_byte_rate=1024.0\n"
    );
    admin("--alter --user alice --delete-config producer_byte_rate");
    assert_eq!(admin("--describe --user alice"), "");
}

#[test]
#[ignore = "needs Java"]
fn the_quorum_needs_describe_on_the_cluster_and_the_features_need_nothing() {
    let _turn = jvm_turn();
    let guarded = Guarded::start(&[("admin", &["Allow Describe Cluster"]), ("alice", &[])]);
    let quorum = |user| {
        run(&mut tool(
            &guarded,
            user,
            "kafka-metadata-quorum describe --status",
        ))
    };
    assert!(quorum("admin").success().contains("CurrentVoters"));
    assert_printed(quorum("alice"), "ClusterAuthorizationException");
    let features = run(&mut tool(&guarded, "alice", "kafka-features describe"));
    assert!(features.success().contains("transaction.version"));
}
