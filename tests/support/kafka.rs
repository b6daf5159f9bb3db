//! Apache Kafka itself: its tools, its Java client and its broker, as `scripts/get-kafka` lays
//! them out.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kafka_protocol::messages::MetadataRequest;
use tempfile::TempDir;

use super::toolchain::{build_path, get, repository, set_up};
use super::{Client, Port, Process, run, wait_until};

/// The release whose answers lastword matches.
pub const CURRENT: &str = "4.4.0";
/// The last release whose tools take the flags of older tutorials.
pub const OLD: &str = "3.9.2";
/// The newest release for which Maven Central has MirrorMaker 2 and the file connectors.
pub const WITH_CONNECT: &str = "4.3.1";

/// These JVMs are short-lived, so the optimising compiler would only cost time.
const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData";

/// Held by each test that runs JVMs. Side by side on a small machine, they would miss their own
/// session timeouts.
pub fn jvm_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One release of Kafka.
pub struct Kafka {
    version: String,
    home: PathBuf,
}

impl Kafka {
    /// Fetches the release if this is its first use on the machine.
    #[track_caller]
    pub fn version(version: &str) -> Kafka {
        Kafka {
            version: version.to_owned(),
            home: get("scripts/get-kafka", version),
        }
    }

    /// The folder that holds `bin` and `libs`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// A stock tool, such as `kafka-topics`.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.home.join(format!("bin/{name}.sh")));
        command.env("KAFKA_JVM_PERFORMANCE_OPTS", QUICK_START);
        command
    }

    /// Runs a one-file Java program, in the default package, against this release's libraries.
    /// `source` is relative to the repository.
    pub fn java(&self, source: &str) -> Command {
        let mut class_path = OsString::from(self.home.join("libs/*"));
        class_path.push(":");
        class_path.push(self.compile(source));
        let mut command = Command::new("java");
        command
            .args(QUICK_START.split(' '))
            .args([
                "-Xmx512M",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",
            ])
            .arg(class_path)
            .arg(Path::new(source).file_stem().unwrap());
        command
    }

    /// Returns the folder of classes, compiling only if the source has changed.
    fn compile(&self, source: &str) -> PathBuf {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        let classes = build_path(&format!("{source}-{}", self.version));
        let compiled_from = classes.join("source");
        let text = fs::read(repository(source)).unwrap();
        if fs::read(&compiled_from).ok().as_ref() != Some(&text) {
            let mut javac = Command::new("javac");
            javac.args(QUICK_START.split(' ').map(|flag| format!("-J{flag}")));
            javac
                .args(["-proc:none", "-cp"])
                .arg(self.home.join("libs/*"));
            set_up(javac.arg("-d").arg(&classes).arg(repository(source)));
            fs::write(compiled_from, text).unwrap();
        }
        classes
    }

    /// Starts a one-node cluster with these `KEY=VALUE` settings, and waits until it serves.
    pub fn start_broker(&self, settings: &[&str]) -> KafkaBroker {
        self.start("", &settings.join("\n"))
    }

    /// The same, with a SASL listener beside the usual one.
    pub fn start_with_sasl(&self, sasl: &Port, settings: &[String]) -> KafkaBroker {
        let protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT";
        let settings = settings.join("\n");
        self.start(
            &format!("SASL_PLAINTEXT://{},", sasl.address()),
            &format!("listener.security.protocol.map={protocols}\n{settings}"),
        )
    }

    /// Starts a cluster whose first broker is also its controller, and waits until all serve.
    pub fn start_cluster(&self, size: usize, settings: &[&str]) -> Vec<KafkaBroker> {
        let first = self.launch("", &settings.join("\n"));
        let voter = first.controller_port.address();
        let others = (2..=size).map(|id| {
            let port = Port::reserve();
            let own = format!(
                "process.roles=broker\nnode.id={id}\ncontroller.quorum.voters=1@{voter}\nlisteners=PLAINTEXT://{}",
                port.address()
            );
            self.launch_on(port, "", &format!("{}\n{own}", settings.join("\n")))
        });
        let mut brokers = Vec::from_iter([first].into_iter().chain(Vec::from_iter(others)));
        brokers.iter_mut().for_each(|it| it.wait_for_brokers(size));
        brokers
    }

    fn start(&self, more_listeners: &str, settings: &str) -> KafkaBroker {
        let mut broker = self.launch(more_listeners, settings);
        broker.wait_for_brokers(1);
        broker
    }

    fn launch(&self, more_listeners: &str, settings: &str) -> KafkaBroker {
        self.launch_on(Port::reserve(), more_listeners, settings)
    }

    fn launch_on(&self, port: Port, more_listeners: &str, settings: &str) -> KafkaBroker {
        let (directory, controller_port) = (TempDir::new().unwrap(), Port::reserve());
        let file = directory.path().join("server.properties");
        let defaults = one_node_properties(&port, &controller_port, &directory.path().join("data"));
        let defaults = defaults.replace("listeners=", &format!("listeners={more_listeners}"));
        fs::write(&file, defaults + settings).unwrap();

        let mut format = self.tool("kafka-storage");
        run(format
            .args(["format", "-t", "bGFzdHdvcmQtdGVzdHMtMQ", "-c"])
            .arg(&file))
        .success();
        KafkaBroker {
            process: Process::spawn(self.tool("kafka-server-start").arg(&file)),
            port,
            controller_port,
            _directory: directory,
        }
    }
}

/// The least that makes Kafka run alone, as the text of a `server.properties`.
pub fn one_node_properties(port: &Port, controller_port: &Port, data: &Path) -> String {
    let (address, controller, data) = (port.address(), controller_port.address(), data.display());
    format!(
        "process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{address},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{address}
log.dirs={data}
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"
    )
}

/// A real Kafka broker. Dropping it kills the process and removes its files.
pub struct KafkaBroker {
    pub process: Process,
    port: Port,
    controller_port: Port,
    _directory: TempDir,
}

impl KafkaBroker {
    fn wait_for_brokers(&mut self, count: usize) {
        wait_until("Kafka to start", || {
            assert!(self.process.is_running(), "Kafka did not start");
            Client::try_connect(&self.port.address())
                .and_then(|mut client| client.try_call(9, &MetadataRequest::default()))
                .is_ok_and(|metadata| metadata.brokers.len() >= count)
        });
    }

    pub fn address(&self) -> String {
        self.port.address()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(&self.address())
    }
}
