//! The benchmark's command line.

use std::path::PathBuf;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::broker::Kind;
use crate::workloads;

/// Measures lastword beside Apache Kafka, prints the tables and draws a chart.
#[derive(Parser)]
#[command(bin_name = "cargo bench --")]
pub struct Options {
    /// The workloads to run; all of them if none is named
    #[arg(value_parser = workload_names(), hide_possible_values = true)]
    pub workloads: Vec<String>,

    /// List the workloads
    #[arg(long)]
    pub list: bool,

    /// Run tiny sizes once, to show that each workload works; the figures mean nothing
    #[arg(long)]
    pub smoke: bool,

    /// Leave one broker out
    #[arg(long, value_name = "BROKER")]
    pub skip: Option<Kind>,

    /// Measure each row this often, in place of its own count
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    pub repeats: Option<u32>,

    /// Take the rows that this run does not measure from the run before
    #[arg(long)]
    pub keep: bool,

    /// Put the tables into docs/benchmark.md and the chart beside it
    #[arg(long, conflicts_with = "smoke")]
    pub write_docs: bool,

    /// Where the data and the results go; its disk is the one that is measured
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_TARGET_TMPDIR"))]
    pub directory: PathBuf,

    /// The lastword binary to measure
    #[arg(long, value_name = "PATH", env = "BENCH_LASTWORD")]
    #[arg(default_value = env!("CARGO_BIN_EXE_lastword"))]
    pub binary: PathBuf,

    /// Another binary, for the side of `acls` that has no authorizer
    #[arg(long, value_name = "PATH")]
    pub baseline: Option<PathBuf>,

    /// Cargo passes this
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

fn workload_names() -> PossibleValuesParser {
    PossibleValuesParser::new(workloads::ALL.iter().map(|workload| workload.name))
}
