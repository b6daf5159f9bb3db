//! `kafka-storage`, which start scripts call although lastword has no format step.

use std::path::PathBuf;

use clap::Parser;

use super::Failure;
use crate::config::Sources;
use crate::store::random_cluster_id;

/// A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
#[command(infer_subcommands = true)]
pub(super) enum Command {
    /// Print a new cluster id
    RandomUuid,
    /// Print the data directory
    Info {
        /// The broker's settings
        #[arg(short, long, value_name = "FILE")]
        config: PathBuf,
    },
    /// Do nothing: the broker sets its directory up when it first starts
    Format {
        /// Kafka's flags
        #[arg(allow_hyphen_values = true)]
        flags: Vec<String>,
    },
}

impl Command {
    pub fn run(self) -> Result<String, Failure> {
        match self {
            Self::RandomUuid => Ok(random_cluster_id() + "\n"),
            Self::Info { config } => {
                let mut sources = Sources::default();
                let config = sources
                    .add_file(&config)
                    .and_then(|()| sources.into_config());
                let directory = config.map_err(|it| it.to_string())?.storage.data_dir;
                match directory.is_dir() {
                    true => Ok(format!("Found log directory:\n  {}\n", directory.display())),
                    false => Err(format!("{} does not exist", directory.display())),
                }
            }
            Self::Format { flags }
                if flags
                    .iter()
                    .any(|it| it.starts_with("--a") || it.starts_with("-S")) =>
            {
                Err(
                    "--add-scram is not supported; set sasl.users.NAME to the user's password"
                        .to_owned(),
                )
            }
            Self::Format { .. } => {
                Ok("lastword needs no formatting. CLUSTER_ID sets the cluster id.\n".to_owned())
            }
        }
    }
}
