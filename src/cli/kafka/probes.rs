//! The commands that health checks use to ask whether a broker is up.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};

use super::Failure;
use super::client::{Client, NO_OTHER_PORT, Target};
use crate::client::{ClientSettings, check, open};
use crate::config::Sources;

/// Describe the cluster. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_subcommands = true, mut_subcommands(with_short_options))]
pub(super) enum Cluster {
    /// Print the cluster's id
    #[command(name = "cluster-id")]
    Id(Target),
    /// Print the broker's address
    ListEndpoints {
        #[command(flatten)]
        target: Target,
        /// The one broker is never fenced
        #[arg(long)]
        include_fenced_brokers: bool,
    },
    /// List the APIs that the broker serves
    ApiVersions(Target),
}

fn with_short_options(command: clap::Command) -> clap::Command {
    (command.infer_long_args(true))
        .mut_arg("bootstrap_server", |it| it.short('b'))
        .mut_arg("elsewhere", |it| it.short('C'))
        .mut_arg("command_config", |it| it.short('c').alias("config"))
}

impl Cluster {
    pub fn run(self) -> Result<String, Failure> {
        match self {
            Self::Id(target) => {
                let id = target.connect()?.cluster()?.cluster_id;
                Ok(format!("Cluster ID: {}\n", id.unwrap_or_default()))
            }
            Self::ListEndpoints { target, .. } => {
                let brokers = target.connect()?.cluster()?.brokers;
                let broker = brokers.first().ok_or("the answer lists no broker")?;
                let (id, port) = (broker.node_id.to_string(), broker.port.to_string());
                let rack = broker.rack.as_deref().unwrap_or("null");
                let (host_width, rack_width) = (broker.host.len().max(4), rack.len().max(4));
                let row = |[id, host, port, rack, state, kind]: [&str; 6]| {
                    format!(
                        "{id:10} {host:host_width$} {port:10} {rack:rack_width$} {state:10} {kind}\n"
                    )
                };
                Ok(
                    row(["ID", "HOST", "PORT", "RACK", "STATE", "ENDPOINT_TYPE"])
                        + &row([&id, &broker.host, &port, rack, "unfenced", "broker"]),
                )
            }
            Self::ApiVersions(target) => ApiVersions { target }.run(),
        }
    }
}

/// List the APIs that the broker serves. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true)]
pub(super) struct ApiVersions {
    #[command(flatten)]
    target: Target,
}

impl ApiVersions {
    pub fn run(self) -> Result<String, Failure> {
        let mut client = self.target.connect()?;
        let answer = client.call(0, &ApiVersionsRequest::default())?;
        check(answer.error_code, &None)?;
        let mut lines = Vec::new();
        for api in answer.api_keys {
            let name =
                ApiKey::try_from(api.api_key).map_or("UNKNOWN".to_owned(), |it| format!("{it:?}"));
            let (key, min, max) = (api.api_key, api.min_version, api.max_version);
            lines.push(format!("\t{name}({key}): {min} to {max} [usable: {max}]"));
        }
        let brokers = client.cluster()?.brokers;
        let broker = brokers.first().ok_or("the answer lists no broker")?;
        let rack = broker.rack.as_deref().unwrap_or("null");
        let (host, port, id) = (&broker.host, broker.port, broker.node_id.0);
        Ok(format!(
            "{host}:{port} (id: {id} rack: {rack}) -> (\n{}\n)\n",
            lines.join(",\n")
        ))
    }
}

/// Wait for the broker. A stand-in for Confluent's tool, served by lastword.
#[derive(Parser)]
pub(super) enum Cub {
    /// Wait until the broker answers
    KafkaReady(KafkaReady),
    /// Succeed: lastword needs no ZooKeeper
    ZkReady {
        /// Confluent's arguments
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

#[derive(clap::Args)]
#[command(infer_long_args = true)]
pub(super) struct KafkaReady {
    /// The broker's listener
    #[arg(short, long = "bootstrap_broker_list")]
    #[arg(value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(required_unless_present_any = ["config", "zookeeper"])]
    brokers: Vec<String>,
    #[arg(short, long = "zookeeper_connect", hide = true)]
    zookeeper: Option<String>,
    /// Client properties, of which those for TLS and SASL, and bootstrap.servers, are read
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The file's security.protocol is what counts
    #[arg(short, long, value_name = "PROTOCOL")]
    security_protocol: Option<String>,
    /// How many brokers there must be
    expected_brokers: usize,
    /// How many seconds to wait
    timeout: u64,
}

impl Cub {
    pub fn run(self) -> Result<String, Failure> {
        match self {
            Self::KafkaReady(arguments) => arguments.run().map(|()| String::new()),
            Self::ZkReady { .. } => Ok(String::new()),
        }
    }
}

impl KafkaReady {
    fn run(mut self) -> Result<(), Failure> {
        let mut file = Sources::default();
        if let Some(path) = &self.config {
            file.add_file(path).map_err(|it| it.to_string())?;
        }
        let protocol = file.text_of("security.protocol").unwrap_or("PLAINTEXT");
        if let Some(asked) =
            (self.security_protocol).filter(|it| !it.eq_ignore_ascii_case(protocol.trim()))
        {
            return Err(format!(
                "{asked} needs security.protocol={asked} in the file of --config"
            ));
        }
        if self.brokers.is_empty() {
            let servers = file.text_of("bootstrap.servers").ok_or(NO_OTHER_PORT)?;
            self.brokers.extend(servers.split(',').map(str::to_owned));
        }
        let mut settings = ClientSettings::read(self.config.as_deref())?;
        settings.patience = Duration::from_secs(self.timeout);
        let found = Client::connect(&self.brokers, &settings)?
            .cluster()?
            .brokers;
        match (self.expected_brokers, found.len()) {
            (expected, found) if found < expected => Err(format!(
                "Expected {expected} brokers but found only {found}."
            )),
            _ => Ok(()),
        }
    }
}

/// Exit 0 if a TCP port accepts a connection. A stand-in for `nc -z`, served by lastword.
#[derive(Parser)]
pub(super) struct Netcat {
    /// Only connect. No data is ever sent, with or without it
    #[arg(short = 'z')]
    _only_connect: bool,
    /// Use only IPv4
    #[arg(short = '4')]
    only_v4: bool,
    /// Use only IPv6
    #[arg(short = '6')]
    only_v6: bool,
    /// Names are looked up, with or without it
    #[arg(short = 'n')]
    _numeric: bool,
    /// Say so when it succeeds
    #[arg(short)]
    verbose: bool,
    /// How long to wait
    #[arg(short = 'w', value_name = "SECONDS", default_value_t = 5)]
    wait: u64,
    host: String,
    port: u16,
}

impl Netcat {
    pub fn run(self) -> Result<String, Failure> {
        let Self { host, port, .. } = &self;
        let fits = |it: &SocketAddr| {
            if it.is_ipv4() {
                !self.only_v6
            } else {
                !self.only_v4
            }
        };
        let wait = Duration::from_secs(self.wait.max(1));
        ((host.as_str(), *port).to_socket_addrs())
            .and_then(|addresses| open(&Vec::from_iter(addresses.filter(fits))[..], wait))
            .map_err(|error| format!("connect to {host} port {port} (tcp) failed: {error}"))?;
        Ok(match self.verbose {
            true => format!("Connection to {host} {port} port [tcp/*] succeeded!\n"),
            false => String::new(),
        })
    }
}
