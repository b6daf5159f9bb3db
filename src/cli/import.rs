//! `lastword import`: its arguments, its progress and its report.

use std::process::ExitCode;

use clap::Args;

#[derive(Args)]
pub(super) struct Arguments {
    /// A broker of the Kafka cluster
    #[arg(long, value_name = "HOST:PORT")]
    from: String,
}

impl Arguments {
    pub fn run(&self) -> ExitCode {
        super::fail(format!("cannot import from {} yet", self.from))
    }
}
