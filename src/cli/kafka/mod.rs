//! The few Kafka commands that health checks and init jobs call inside a container.
//!
//! The image links their names to our binary, which acts as the one that it was called by. They
//! take the flags and print the lines of the originals.

mod client;
mod configs;
mod options;
mod probes;
mod quorum;
mod storage;
mod topics;
mod zookeeper;

use std::process::ExitCode;

use clap::Parser;

/// Why a command failed, as one line.
type Failure = String;

/// Runs the command called `program`, if there is one.
pub(super) fn run_as(program: &str) -> Option<ExitCode> {
    let printed = match program.trim_end_matches(".sh") {
        "kafka-topics" => options::run(topics::Arguments::run),
        "kafka-configs" => options::run(configs::Arguments::run),
        "kafka-storage" => storage::Command::parse().run(),
        "kafka-cluster" => probes::Cluster::parse().run(),
        "kafka-broker-api-versions" => options::run(probes::ApiVersions::run),
        "kafka-metadata-quorum" => quorum::Quorum::parse().run(),
        "kafka-features" => quorum::Features::parse().run(),
        "zookeeper-server-start" => zookeeper::run(),
        "cub" => probes::Cub::parse().run(),
        "nc" => probes::Netcat::parse().run(),
        _ => return None,
    };
    Some(printed.map_or_else(super::fail, super::print))
}
