//! Programs in Python, Node and Go, with the client libraries that `tests/` pins.
//!
//! Libraries are fetched on first use, into a cache outside the checkout. Paths are relative to
//! the repository.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use super::Process;

/// The first use downloads and compiles.
const SET_UP_LIMIT: Duration = Duration::from_secs(900);

/// The absolute form of a path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a set-up step, and returns what it printed.
#[track_caller]
pub(super) fn set_up(command: &mut Command) -> String {
    Process::spawn(command).wait_within(SET_UP_LIMIT).success()
}

/// Runs one of the `get-*` scripts, and returns the folder that it filled.
#[track_caller]
pub fn get(script: &str, argument: &str) -> PathBuf {
    set_up(Command::new(repository(script)).arg(argument))
        .trim_end()
        .into()
}

/// Where the compiled form of `source` goes.
pub(super) fn build_path(source: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(source.replace('/', "-"))
}

/// Runs a script with the packages of `tests/requirements.txt`.
pub fn python(script: &str) -> Command {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| get("scripts/get-clients", "python"));
    let mut command = Command::new(HOME.join("bin/python"));
    command.args(["-u", "-B"]).arg(repository(script));
    command
}

/// Runs a CommonJS script with the packages of `tests/package.json`.
pub fn node(script: &str) -> Command {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| get("scripts/get-clients", "node"));
    let mut command = Command::new("node");
    command
        .env("NODE_PATH", HOME.join("node_modules"))
        .arg(repository(script));
    command
}

/// Builds and runs the `main` package in a folder under `tests/`, whose `go.mod` they all share.
pub fn go(package: &str) -> Command {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| get("scripts/get-clients", "go"));
    // Tests share the binary, so none may replace it while another starts it.
    static BUILDING: Mutex<()> = Mutex::new(());
    let _building = BUILDING.lock();
    let binary = build_path(package);
    let mut build = Command::new(HOME.join("bin/go"));
    build.args(["build", "-buildvcs=false", "-o"]).arg(&binary);
    set_up(build.current_dir(repository(package)));
    Command::new(binary)
}
