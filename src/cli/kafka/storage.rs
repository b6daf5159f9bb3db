//! `kafka-storage`, which start scripts call although lastword has no format step.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::Parser;

use super::Failure;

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
            Self::RandomUuid => Ok(random_id() + "\n"),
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

/// An id that began with a dash would be taken for a flag.
fn random_id() -> String {
    loop {
        let id = URL_SAFE_NO_PAD.encode(uuid::Uuid::new_v4());
        if !id.starts_with('-') {
            return id;
        }
    }
}
