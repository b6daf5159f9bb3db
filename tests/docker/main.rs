//! The container image, on a real engine. `docker/test` runs these.
//!
//! To try a change without compiling in Docker, name an image that holds the binary as `/lastword`,
//! and Debian's CA certificates, in `LASTWORD_BUILDER`.

#[path = "../support/mod.rs"]
mod support;

mod bucket;
mod compose;
mod engine;
mod image;

use std::process::Command;

use engine::{finish, image};

/// Each program starts the image twice, and prints what it read back each time.
const TWO_ROUND_TRIPS: &str = "user1=Alice\nuser1 deleted\nuser1=Alice\nuser1 deleted\n";

fn testcontainers(language: &str) -> String {
    let mut program = Command::new(support::repository("tests/docker/testcontainers"));
    // The programs remove their own containers, so the reaper's image need not be pulled.
    program.env("TESTCONTAINERS_RYUK_DISABLED", "true");
    finish(program.env("IMAGE", image()).arg(language)).success()
}

#[test]
#[ignore = "needs Docker and Java"]
fn testcontainers_for_java_round_trips_a_tombstone() {
    assert_eq!(testcontainers("java"), TWO_ROUND_TRIPS);
}

#[test]
#[ignore = "needs Docker and Python"]
fn testcontainers_for_python_round_trips_a_tombstone() {
    assert_eq!(testcontainers("python"), TWO_ROUND_TRIPS);
}

#[test]
#[ignore = "needs Docker"]
fn testcontainers_for_rust_round_trips_a_tombstone() {
    let report = testcontainers("rust");
    assert!(report.contains("2 passed"), "{report}");
}
