//! The commands that health checks use to ask whether a broker is up.

use std::time::Duration;

use clap::{Parser, Subcommand};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};

use super::Failure;
use super::client::{Client, Target};
use crate::client::{ClientSettings, check, open};

/// Print the cluster's id. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
pub(super) enum Cluster {
    /// Print the cluster's id
    #[command(infer_long_args = true, mut_arg("bootstrap_server", |it| it.short('b')))]
    #[command(mut_arg("command_config", |it| it.short('c').alias("config")))]
    ClusterId(Target),
}

impl Cluster {
    pub fn run(self) -> Result<String, Failure> {
        let Self::ClusterId(target) = self;
        let id = target.connect()?.cluster()?.cluster_id;
        Ok(format!("Cluster ID: {}\n", id.unwrap_or_default()))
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

/// Print the cluster's id and leader. A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_long_args = true)]
pub(super) struct Quorum {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: QuorumCommand,
}

#[derive(Subcommand)]
enum QuorumCommand {
    /// Print the cluster's id and leader
    Describe {
        /// The only report that there is
        #[arg(long, required = true)]
        status: bool,
    },
}

impl Quorum {
    pub fn run(self) -> Result<String, Failure> {
        let cluster = self.target.connect()?.cluster()?;
        let (id, leader) = (
            cluster.cluster_id.unwrap_or_default(),
            cluster.controller_id.0,
        );
        Ok(format!(
            "ClusterId:              {id}\nLeaderId:               {leader}\n"
        ))
    }
}

/// Wait for the broker. A stand-in for Confluent's tool, served by lastword.
#[derive(Parser)]
pub(super) enum Cub {
    /// Wait until the broker answers
    KafkaReady {
        /// The broker's listener
        #[arg(
            short,
            long = "bootstrap_broker_list",
            value_name = "HOST:PORT",
            required = true,
            value_delimiter = ','
        )]
        brokers: Vec<String>,
        /// How many brokers there must be
        expected_brokers: usize,
        /// How many seconds to wait
        timeout: u64,
    },
}

impl Cub {
    pub fn run(self) -> Result<String, Failure> {
        let Self::KafkaReady {
            brokers,
            expected_brokers,
            timeout,
        } = self;
        let found = Client::connect(
            &brokers,
            &ClientSettings::plaintext(Duration::from_secs(timeout)),
        )?
        .cluster()?
        .brokers
        .len();
        if found < expected_brokers {
            return Err(format!(
                "Expected {expected_brokers} brokers but found only {found}."
            ));
        }
        Ok(String::new())
    }
}

/// Exit 0 if a TCP port accepts a connection. A stand-in for `nc -z`, served by lastword.
#[derive(Parser)]
pub(super) struct Netcat {
    /// Only connect. No data is ever sent, with or without it
    #[arg(short = 'z')]
    _only_connect: bool,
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
        open(
            (host.as_str(), *port),
            Duration::from_secs(self.wait.max(1)),
        )
        .map_err(|error| format!("connect to {host} port {port} (tcp) failed: {error}"))?;
        Ok(match self.verbose {
            true => format!("Connection to {host} {port} port [tcp/*] succeeded!\n"),
            false => String::new(),
        })
    }
}
