//! A running broker, Kafka or lastword, behind one interface.

mod launch;
mod syncs;
mod tls;
mod usage;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fmt, fs, io};

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{DeleteTopicsRequest, MetadataRequest};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

use crate::support::{BatchBuilder, Client, PATIENCE, Port, Process, topic_name, wait_until};
use crate::{frames, machine};
pub use launch::kafka_tool;
use tls::{TlsClient, TlsListener};
pub use usage::{Usage, proc_field};

/// The topic setting that turns syncing off. It is Kafka's default.
pub const UNSYNCED: (&str, &str) = ("flush.messages", "9223372036854775807");

const FIRST_TOPIC: &str = "first-ack";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Kafka,
    Lastword,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Kind::Kafka => "Kafka",
            Kind::Lastword => "lastword",
        })
    }
}

/// How a broker differs from the default one.
#[derive(Clone, Default, PartialEq)]
pub struct Recipe {
    /// As `KEY=VALUE`.
    pub settings: Vec<String>,
    /// Variables, for lastword.
    pub environment: Vec<(&'static str, String)>,
    pub tls: bool,
    /// A limit on open files, for lastword.
    pub descriptors: Option<u32>,
    /// Whether [`Broker::syncs`] works, for lastword.
    pub counts_syncs: bool,
}

/// Dropping it kills the process and removes its files.
pub struct Broker {
    pub recipe: Recipe,
    /// From the latest exec to the first acknowledged write.
    pub start_time: Duration,
    process: Option<Process>,
    kind: Kind,
    binary: PathBuf,
    port: Port,
    /// Kafka's controller, or lastword's HTTP port.
    second_port: Port,
    tls: Option<TlsListener>,
    directory: TempDir,
}

/// A broker that gets no CPU until this is dropped.
pub struct Frozen<'a>(&'a Broker);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        kill_process(self.0.pid(), Signal::CONT).unwrap();
    }
}

impl Broker {
    pub fn start(kind: Kind, binary: &Path, parent: &Path, recipe: Recipe) -> Broker {
        let mut broker = Broker::new(kind, binary, parent, recipe);
        broker.launch(&[]);
        broker
    }

    /// A second lastword on this one's bucket, which waits for this one to fall silent.
    pub fn standby(&self) -> Broker {
        let parent = self.directory.path().parent().unwrap();
        let mut standby = Broker::new(self.kind, &self.binary, parent, self.recipe.clone());
        standby.process = Some(Process::spawn(standby.lastword_command().arg("--standby")));
        standby
    }

    fn new(kind: Kind, binary: &Path, parent: &Path, recipe: Recipe) -> Broker {
        let directory = TempDir::new_in(parent).unwrap();
        Broker {
            start_time: Duration::ZERO,
            process: None,
            kind,
            binary: binary.to_owned(),
            port: Port::reserve(),
            second_port: Port::reserve(),
            tls: recipe.tls.then(|| TlsListener::new(directory.path())),
            recipe,
            directory,
        }
    }

    /// Stops with SIGTERM and starts again.
    pub fn restart(&mut self) {
        self.restart_after(|_| {});
    }

    /// [`Broker::restart`], with `step` run on the data directory while the broker is down.
    pub fn restart_after(&mut self, step: impl FnOnce(&Path)) {
        self.process.take().unwrap().terminate().success();
        step(&self.data_directory());
        self.launch(&[]);
    }

    pub fn kill_and_restart(&mut self) {
        self.process = None;
        self.launch(&[]);
    }

    /// Kills lastword, deletes its data directory, and starts it on what the bucket has.
    pub fn kill_and_take_over(&mut self) {
        self.process = None;
        fs::remove_dir_all(self.data_directory()).unwrap();
        self.launch(&["--take-over"]);
    }

    /// Returns once every thread has left its system call and stopped.
    pub fn freeze(&self) -> Frozen<'_> {
        kill_process(self.pid(), Signal::STOP).unwrap();
        let states = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(self.pid()), states).unwrap();
        Frozen(self)
    }

    /// It stays the broker's even after a crash, because only a stop reaps the process.
    fn pid(&self) -> Pid {
        Pid::from_raw(self.usage().pid() as i32).unwrap()
    }

    fn launch(&mut self, flags: &[&str]) {
        let mut command = match self.kind {
            Kind::Kafka => self.kafka_command(),
            Kind::Lastword => self.lastword_command(),
        };
        machine::flush_disk();
        let start = Instant::now();
        let mut process = Process::spawn(command.args(flags));
        while !self.acknowledges_a_write().unwrap_or(false) {
            assert!(process.is_running(), "{} did not start", self.kind);
            assert!(start.elapsed() < PATIENCE, "{} takes no writes", self.kind);
            // Often enough to time it to a hundredth, and no more: this competes for the CPU.
            sleep(start.elapsed() / 100);
        }
        self.start_time = start.elapsed();
        self.process = Some(process);
    }

    /// Does what a producer does first: asks for its topic, which creates it, and writes.
    pub fn acknowledges_a_write(&self) -> io::Result<bool> {
        let mut client = Client::try_connect(&self.address())?;
        let topic = MetadataRequestTopic::default().with_name(Some(topic_name(FIRST_TOPIC)));
        client.try_call(
            9,
            &MetadataRequest::default().with_topics(Some(vec![topic])),
        )?;
        let batch = BatchBuilder::new().put("key", "value").build();
        Ok(client.try_produce(FIRST_TOPIC, 0, batch)?.error_code == 0)
    }

    pub fn address(&self) -> String {
        self.port.address()
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.address())
    }

    pub fn tls_client(&self) -> TlsClient {
        self.tls.as_ref().expect("no TLS listener").connect()
    }

    pub fn usage(&self) -> Usage {
        Usage(self.process.as_ref().unwrap().pid())
    }

    pub fn data_directory(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    /// The end of what the broker has printed.
    pub fn last_output(&self) -> String {
        let output = self.process.as_ref().unwrap().output();
        let lines: Vec<&str> = output.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }

    /// Runs one of lastword's commands, which must succeed, and returns what it printed.
    pub fn command(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(&self.binary);
        command.env_clear().args(arguments);
        command.args(["--json", "--http", &self.second_port.address()]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Creates a topic with a new name, and waits until every partition serves.
    pub fn topic(&self, partitions: i32, settings: &[(&str, &str)]) -> String {
        let name = format!("bench-{:08x}", fastrand::u32(..));
        let mut client = self.client();
        client.create_topic(&name, partitions, settings);
        wait_until("a new topic's partitions", || {
            let answers = frames::fetch_each(&mut client, &name, 0..partitions, 0);
            answers.iter().all(|answer| answer.error_code == 0)
        });
        name
    }

    /// The files of a topic's partitions, with their sizes.
    pub fn files_of(&self, topic: &str) -> Vec<(PathBuf, u64)> {
        let mut files = machine::files(&self.data_directory());
        files.retain(|(path, _)| path.to_string_lossy().contains(topic));
        files
    }

    /// Deletes a topic, and waits until the disk is done with it.
    pub fn delete_topic(&self, topic: &str) {
        let request = DeleteTopicsRequest::default()
            .with_topic_names(vec![topic_name(topic)])
            .with_timeout_ms(60_000);
        let result = self.client().call(5, &request).responses.remove(0);
        assert_eq!(result.error_code, 0, "{result:?}");
        wait_until("a topic's files to go", || self.files_of(topic).is_empty());
        machine::flush_disk();
    }
}
