//! `lastword config`, the files that we ship, and the help.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{lastword, repository, run};

fn effective(command: &mut Command) -> Value {
    serde_json::from_str(&run(command.arg("--json")).success()).unwrap()
}

#[test]
fn flags_win_over_variables_over_the_file_over_defaults() {
    let directory = TempDir::new().unwrap();
    fs::write(
        directory.path().join("a.properties"),
        "node.id=2\nnum.partitions=2\nlog.retention.hours=2\n",
    )
    .unwrap();
    let mut command = lastword();
    command
        .current_dir(&directory)
        .envs([("KAFKA_NODE_ID", "3"), ("KAFKA_NUM_PARTITIONS", "3")]);
    let shown = effective(command.args(["config", "a.properties", "--override", "node.id=4"]));
    for (name, value, source) in [
        ("node.id", "4", "--override"),
        ("num.partitions", "3", "$KAFKA_NUM_PARTITIONS"),
        ("log.retention.hours", "2", "a.properties:3"),
        ("log.retention.ms", "7200000", "follows log.retention.hours"),
        ("listeners", "PLAINTEXT://localhost:9092", "default"),
    ] {
        assert_eq!(
            shown["settings"][name],
            json!({"value": value, "source": source})
        );
    }
}

#[test]
fn secrets_are_hidden_even_under_a_mistyped_name() {
    let mut command = lastword();
    command.envs([
        ("KAFKA_HTTP_TOKEN", "hunter2-hunter2-hunter2"),
        ("KAFKA_SSL_KEYSTORE_PASWORD", "hunter2"),
    ]);
    let shown = run(command.args(["config", "--override", "sasl.users.alice=hunter2"]));
    assert!(shown.stdout.contains("http.token = [hidden]"), "{shown:?}");
    assert!(
        shown
            .stderr
            .contains("the nearest is ssl.keystore.password"),
        "{shown:?}"
    );
    assert!(!(shown.stdout + &shown.stderr).contains("hunter2"));
}

#[test]
fn a_bad_configuration_fails_the_check() {
    let output = run(lastword()
        .arg("config")
        .env("KAFKA_COMPRESSION_TYPE", "none"))
    .failure();
    assert!(
        output.starts_with(
            "error: $KAFKA_COMPRESSION_TYPE: compression.type cannot be \"none\": it takes one of"
        ),
        "{output}"
    );
}

#[test]
fn a_key_store_that_would_stop_the_start_fails_the_check() {
    let output = run(lastword()
        .arg("config")
        .env("KAFKA_LISTENERS", "SSL://localhost:9093")
        .env("KAFKA_SSL_KEYSTORE_LOCATION", "missing.pem"))
    .failure();
    assert!(output.contains("missing.pem"), "{output}");
}

#[test]
fn the_settings_page_is_up_to_date() {
    let page = fs::read_to_string(repository("docs/settings.md")).unwrap();
    assert!(
        run(lastword().args(["config", "--reference"])).success() == page,
        "run: cargo run -- config --reference > docs/settings.md"
    );
}

#[test]
fn the_files_that_we_ship_pass_without_a_warning() {
    for (file, name, value) in [
        (
            "config/demo.toml",
            "log.cleaner.delete.retention.ms",
            "30000",
        ),
        ("config/lastword.toml", "log.dirs", "/var/lib/lastword"),
    ] {
        let shown = effective(lastword().arg("config").arg(repository(file)));
        assert_eq!(shown["settings"][name]["value"], value);
        assert_eq!(shown["warnings"], json!([]));
    }
}

#[test]
fn help_has_examples_and_completions_know_the_commands() {
    assert!(
        run(lastword().arg("--help"))
            .success()
            .contains("Examples:")
    );
    for shell in ["bash", "zsh", "fish"] {
        let script = run(lastword().args(["completions", shell])).success();
        assert!(
            script.contains("erase") && script.contains("data-dir"),
            "{shell}"
        );
    }
}

#[test]
fn certificates_asked_of_a_listener_that_is_not_there_get_a_warning() {
    let shown = effective(
        lastword()
            .env("KAFKA_TLS_CLEINT_CLIENT_AUTH", "required")
            .arg("config"),
    );
    let warning = shown["warnings"][0].as_str().unwrap();
    assert!(warning.starts_with("$KAFKA_TLS_CLEINT_CLIENT_AUTH") && warning.contains("no effect"));
}
