//! The real `lastword` binary, serving from a temporary directory on ports of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, mem};

use tempfile::TempDir;

use super::{Client, Finished, Port, Process, run};

const READY: &str = "Kafka Server started";

/// The binary under test, shielded from settings in the developer's environment.
pub fn lastword() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lastword"));
    remove_inherited_settings(&mut command);
    command
}

fn remove_inherited_settings(command: &mut Command) {
    let prefixes = ["KAFKA_", "LASTWORD_", "CLUSTER_ID", "RUST_LOG", "AWS_"];
    for (name, _) in env::vars_os() {
        if prefixes
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    // Without keys, an S3 client would ask the cloud's metadata address for some.
    command.env("AWS_EC2_METADATA_DISABLED", "true");
}

/// How a [`Broker`] is started, the first time and at each restart.
#[derive(Default)]
pub struct BrokerBuilder {
    file: Option<PathBuf>,
    data_dir: Option<PathBuf>,
    settings: Vec<String>,
    environment: Vec<(String, String)>,
    wrapper: Vec<OsString>,
}

impl BrokerBuilder {
    /// Adds `--override KEY=VALUE`. A broker given `listeners` has only those, and
    /// [`Broker::address`] is then of no use: reserve a [`Port`] for each.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.push(format!("{key}={}", value.to_string()));
        self
    }

    /// Serves with this settings file.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// Serves this directory, and leaves it behind.
    pub fn data_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(path.into());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Starts the binary through a program that execs it, such as `["prlimit", "--nofile=64"]`.
    pub fn wrapped_in(mut self, words: &[&str]) -> Self {
        self.wrapper = words.iter().map(OsString::from).collect();
        self
    }

    /// Starts the broker and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Broker {
        let mut broker = self.build();
        broker.restart();
        broker
    }

    /// A broker that has its ports and has yet to start.
    pub fn build(self) -> Broker {
        let scratch = TempDir::new().unwrap();
        Broker {
            process: None,
            earlier_log: String::new(),
            port: Port::reserve(),
            http_port: Port::reserve(),
            data_dir: self.data_dir.clone().unwrap_or(scratch.path().join("data")),
            recipe: self,
            scratch,
        }
    }
}

/// A broker process. Dropping it kills the process and removes its files.
pub struct Broker {
    process: Option<Process>,
    earlier_log: String,
    port: Port,
    http_port: Port,
    data_dir: PathBuf,
    recipe: BrokerBuilder,
    scratch: TempDir,
}

impl Broker {
    pub fn builder() -> BrokerBuilder {
        BrokerBuilder::default()
    }

    /// A broker with the default settings.
    #[track_caller]
    pub fn start() -> Broker {
        Broker::builder().start()
    }

    /// A broker with these `KEY=VALUE` overrides.
    #[track_caller]
    pub fn with(settings: &[&str]) -> Broker {
        let settings = settings.iter().map(|setting| setting.to_string()).collect();
        BrokerBuilder {
            settings,
            ..Broker::builder()
        }
        .start()
    }

    /// `127.0.0.1:PORT`, the same after every restart.
    pub fn address(&self) -> String {
        self.port.address()
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn http_address(&self) -> String {
        self.http_port.address()
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// A directory for the test's own files.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(&self.address())
    }

    /// Runs `lastword ARGUMENTS --http ADDRESS` against this broker.
    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> Finished {
        run(lastword()
            .args(arguments)
            .args(["--http", &self.http_address()]))
    }

    #[track_caller]
    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("the broker was stopped")
    }

    /// All that the broker has printed, in this run and earlier ones.
    pub fn log(&self) -> String {
        let current = self.process.as_ref().map(Process::output);
        self.earlier_log.clone() + &current.unwrap_or_default()
    }

    /// Waits until the current run has printed `text`.
    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        self.process().wait_for_output(text);
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill();
            self.earlier_log += &process.output();
        }
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        let status = self.process().terminate().status;
        self.kill();
        status
    }

    /// Makes every write beyond this position in a file fail, until the next start.
    #[cfg(target_os = "linux")]
    pub fn limit_file_size(&mut self, bytes: Option<u64>) {
        use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
        let maximum = getrlimit(Resource::Fsize).maximum;
        let limit = Rlimit {
            current: bytes.or(maximum),
            maximum,
        };
        let pid = Pid::from_raw(self.process().pid() as i32);
        prlimit(pid, Resource::Fsize, limit).unwrap();
    }

    /// Adds an override for later restarts.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.recipe = mem::take(&mut self.recipe).set(key, value);
    }

    /// Starts again on the same ports and data, after a `kill -9` if it is still running.
    #[track_caller]
    pub fn restart(&mut self) {
        self.spawn(&[]);
        self.wait_until_ready();
    }

    /// [`Broker::restart`] with more arguments for this run, and without waiting.
    #[track_caller]
    pub fn spawn(&mut self, arguments: &[&str]) {
        self.kill();
        self.process = Some(Process::spawn(self.serve_command().args(arguments)));
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        self.wait_for_log(READY);
    }

    /// Whether the current run has begun to serve.
    pub fn is_ready(&self) -> bool {
        (self.process.as_ref()).is_some_and(|it| it.output().contains(READY))
    }

    /// `kill -9`, and the data directory goes too.
    pub fn lose_disk(&mut self) {
        self.kill();
        fs::remove_dir_all(&self.data_dir).unwrap();
    }

    /// Repairs a stopped broker's damaged data and starts it. Returns what the repair printed.
    #[track_caller]
    pub fn repair(&mut self) -> String {
        let verify = |more: &[&str]| run(lastword().arg("verify").arg(&self.data_dir).args(more));
        assert_eq!(verify(&[]).status.code(), Some(1));
        let printed = verify(&["--repair", "--yes"]).success();
        self.restart();
        printed
    }

    /// The command that [`Broker::restart`] runs, for tests of a start that must fail.
    pub fn serve_command(&self) -> Command {
        let recipe = &self.recipe;
        let mut command = lastword();
        if let Some((program, arguments)) = recipe.wrapper.split_first() {
            let binary = command.get_program().to_owned();
            command = Command::new(program);
            command.args(arguments).arg(binary);
            remove_inherited_settings(&mut command);
        }
        command.envs(recipe.environment.iter().cloned());
        command
            .arg("serve")
            .args(&recipe.file)
            .arg("--data-dir")
            .arg(&self.data_dir);
        if !recipe
            .settings
            .iter()
            .any(|setting| setting.starts_with("listeners="))
        {
            command.args(["--listen", &self.address()]);
        }
        let http = format!("http.listen={}", self.http_address());
        for setting in [&http].into_iter().chain(&recipe.settings) {
            command.args(["--override", setting]);
        }
        command
    }
}
