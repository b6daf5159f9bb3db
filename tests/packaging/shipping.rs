//! The crate, the tarball, the wheel and a git URL, each used from outside the checkout.
//!
//! All are debug builds that share the checkout's compiled dependencies.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;

use crate::recipes::recipe;
use crate::support::{Process, repository, run};
use crate::temporary::Announced;

/// A build may have to wait for the others.
const LIMIT: Duration = Duration::from_secs(1800);

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs here. What Cargo builds lands here too, and never replaces the binary under test.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // `cargo test` sets these, and some build scripts run again when they change.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                command.env_remove(name);
            }
        }
        let built = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        command.env("CARGO_BUILD_BUILD_DIR", built);
        command.env("CARGO_TARGET_DIR", self.path("target"));
        command.env("CARGO_INCREMENTAL", "0").current_dir(&self.0);
        command
    }

    /// Unpacks the one file in `folder` that has this ending, into the new folder `name`.
    fn unpack(&self, folder: &str, ending: &str, name: &str) {
        fs::create_dir(self.path(name)).unwrap();
        // With their own dates, Cargo would take the files for ones that it has compiled.
        let mut tar = self.command("tar");
        tar.args(["--extract", "--touch", "--strip-components=1", "-C", name]);
        succeed(tar.arg("--file").arg(self.only(folder, ending)));
    }

    fn only(&self, folder: &str, ending: &str) -> PathBuf {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let mut found = Vec::from_iter(paths.filter(|it| it.to_string_lossy().ends_with(ending)));
        assert_eq!(found.len(), 1, "*{ending} in {folder}: {found:?}");
        found.remove(0)
    }

    /// `pip install`, in a new virtual environment called `venv`.
    fn pip_install(&self) -> Command {
        succeed(self.command("python3").args(["-m", "venv", "venv"]));
        let mut pip = self.command(self.path("venv/bin/pip"));
        pip.arg("install");
        pip
    }

    /// Checks that this binary serves a client, and has the page built in.
    fn assert_serves(&self, binary: &str) {
        let mut command = self.command(self.path(binary));
        let mut process = Process::spawn(command.args(["serve", "--temporary"]).env_clear());
        let broker = Announced::by(&mut process);
        let mut client = broker.client();
        client.create_topic("users", 1, &[]);
        client.put("users", "bob", "Bob");
        assert_eq!(client.contents("users"), ["bob=Bob"]);
        let mut curl = self.command("curl");
        let page = succeed(curl.args(["--fail", "--noproxy", "*", &broker.http]));
        assert!(page.contains("<title>"), "{page}");
        process.wait().success();
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    Process::spawn(command).wait_within(LIMIT).success()
}

/// One chain, so that one compilation shows that each link holds all that the next one needs.
#[test]
#[ignore = "needs Python, readelf and curl"]
fn the_packaged_crate_builds_a_release_whose_tarball_and_wheel_work() {
    let scratch = Scratch::new();
    let mut package = scratch.command("cargo");
    package.args(["package", "--locked", "--no-verify", "--allow-dirty"]);
    succeed(package.current_dir(repository("")));
    scratch.unpack("target/package", ".crate", "crate");
    let mut release = scratch.command(scratch.path("crate/scripts/release"));
    succeed(release.args(["--profile", "dev", "--out", "dist"]));

    let mut check = scratch.command("sha256sum");
    check.args(["--check", "SHA256SUMS"]);
    let checked = succeed(check.current_dir(scratch.path("dist")));
    assert_eq!(checked.lines().count(), 2);
    scratch.unpack("dist", ".tar.gz", "tarball");
    for name in [
        "LICENSE",
        "README.md",
        "config/lastword.toml",
        "config/lastword.service",
    ] {
        assert!(scratch.path("tarball").join(name).is_file(), "{name}");
    }
    scratch.assert_serves("tarball/lastword");

    let mut pip = scratch.pip_install();
    pip.arg(scratch.only("dist", ".whl")).arg("--requirement");
    succeed(pip.arg(repository("tests/packaging/requirements.txt")));
    scratch.assert_serves("venv/bin/lastword");
    fs::write(scratch.path("recipe_test.py"), recipe("python")).unwrap();
    let tests = repository("tests/packaging/fixture_test.py");
    fs::copy(tests, scratch.path("fixture_test.py")).unwrap();
    // With no PATH, it has neither Rust nor an activated environment.
    let mut pytest = scratch.command(scratch.path("venv/bin/pytest"));
    pytest.args(["--numprocesses=2", "recipe_test.py", "fixture_test.py"]);
    succeed(pytest.env_clear());
}

/// pip goes first, as Cargo never looks for changes in a git source: it takes what pip compiled
/// from the same commit.
#[test]
#[ignore = "needs git, Python and curl"]
fn pip_installs_a_checkout_and_cargo_a_git_url() {
    let scratch = Scratch::new();
    let checkout = scratch.path("checkout");
    fs::create_dir(&checkout).unwrap();
    let git = |arguments: &[&str]| {
        let mut git = scratch.command("git");
        git.env_clear().current_dir(&checkout);
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        succeed(git.args(arguments))
    };
    git(&["init"]);
    git(&["--work-tree", env!("CARGO_MANIFEST_DIR"), "add", "--all"]);
    git(&["commit", "--message", "The files under test"]);
    git(&["checkout", "."]);

    let mut pip = scratch.pip_install();
    pip.env("MATURIN_PEP517_ARGS", "--profile dev");
    succeed(pip.arg(".").current_dir(&checkout));
    assert_eq!(git(&["status", "--porcelain"]), "");
    scratch.assert_serves("venv/bin/lastword");
    let script = "import lastword\nwith lastword.Broker() as broker: broker.advance_clock('1d')";
    let mut python = scratch.command(scratch.path("venv/bin/python"));
    succeed(python.args(["-c", script]));

    let url = format!("file://{}", checkout.display());
    let mut install = scratch.command("cargo");
    install.args(["install", "--locked", "--debug", "--root", "."]);
    succeed(install.args(["--git", &url]));
    scratch.assert_serves("bin/lastword");
}

#[test]
#[ignore = "needs readelf"]
fn a_binary_that_needs_more_than_an_old_glibc_is_not_released() {
    let mut check = Command::new(repository("scripts/check-binary"));
    let said = run(check.args([env!("CARGO_BIN_EXE_lastword"), "2.3"])).failure();
    assert!(said.contains("which is newer than 2.3"), "{said}");
    assert!(said.contains("libgcc_s.so.1, which is no part"), "{said}");
}
