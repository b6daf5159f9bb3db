//! A PostgreSQL server of the test's own, with logical decoding on.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::support::{Port, Process, run, run_with_input};

/// The name of both the user and the database.
pub const NAME: &str = "postgres";

pub struct Postgres {
    server: Process,
    port: Port,
    directory: TempDir,
}

impl Postgres {
    pub fn start() -> Postgres {
        let (directory, port) = (TempDir::new().unwrap(), Port::reserve());
        let home = directory.path();
        if let Some((user, group)) = stand_in_for_root() {
            chown(home, Some(user), Some(group)).unwrap();
        }
        run(program("initdb", home)
            .args(["--pgdata=data", "--auth=trust", "--no-sync"])
            .args(["--no-locale", "--encoding=UTF8", "--username", NAME]))
        .success();
        let mut server = Process::spawn(
            program("postgres", home)
                .args(["-D", "data", "-p", &port.number().to_string()])
                .args(["--listen_addresses=127.0.0.1", "--unix_socket_directories="])
                .args(["--wal_level=logical", "--fsync=off"]),
        );
        server.wait_for_output("ready to accept connections");
        Postgres {
            server,
            port,
            directory,
        }
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Runs statements, each in its own transaction, and returns the rows that they yield.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let mut psql = program("psql", self.directory.path());
        psql.args(["--host=127.0.0.1", "--port", &self.port().to_string()])
            .args(["--username", NAME, "--set=ON_ERROR_STOP=1", "--no-psqlrc"])
            .args(["--quiet", "--tuples-only", "--no-align"]);
        run_with_input(&mut psql, statements).success()
    }
}

impl Drop for Postgres {
    /// A killed server would leave its shared memory behind.
    fn drop(&mut self) {
        self.server.signal(Signal::QUIT);
        while self.server.is_running() {
            thread::yield_now();
        }
    }
}

/// One of PostgreSQL's programs, shielded from the developer's `PG*` settings and language.
fn program(name: &str, home: &Path) -> Command {
    let mut command = Command::new(programs().join(name));
    command.current_dir(home).env_clear();
    if let Some((user, group)) = stand_in_for_root() {
        command.uid(user).gid(group);
    }
    command
}

/// The folder that has `initdb`. Debian keeps it off the PATH.
fn programs() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let releases = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let debian = releases.map(|release| release.unwrap().path().join("bin"));
    let mut folders = debian.chain(env::split_paths(&path));
    let found = folders.find(|folder| folder.join("initdb").exists());
    found.expect("PostgreSQL is not installed (see scripts/setup)")
}

/// PostgreSQL refuses to run as root, which CI may be.
fn stand_in_for_root() -> Option<(u32, u32)> {
    let id = |flag| {
        let printed = run(Command::new("id").args([flag, "nobody"])).success();
        printed.trim().parse().unwrap()
    };
    geteuid().is_root().then(|| (id("-u"), id("-g")))
}
