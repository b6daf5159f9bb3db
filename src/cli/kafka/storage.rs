//! `kafka-storage`, which start scripts call although lastword has no format step.

use clap::Parser;

use super::Failure;
use crate::store::random_cluster_id;

/// A stand-in for Kafka's tool, served by lastword.
#[derive(Parser)]
pub(super) enum Command {
    /// Print a new cluster id
    RandomUuid,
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
            Self::Format { flags }
                if flags
                    .iter()
                    .any(|it| it.starts_with("--add-scram") || it.starts_with("-S")) =>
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
