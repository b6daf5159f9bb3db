//! `receipts`: listing, showing, checking and repeating what `forget` and `erase` did.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::Value;

use super::client::{Client, ClientError};
use super::progress::Job;
use super::{Options, encoding, print, show};
use crate::inspect;
use crate::inspect::report::{Applied, ApplyRequest, JobRequest, ReceiptList, RunningJob};
use crate::receipt::Document;

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List the receipts and the running jobs, and give the broker's public key
    List {
        #[command(flatten)]
        options: Options,
    },
    /// Print one receipt
    Show {
        /// The receipt's id
        id: uuid::Uuid,
        #[command(flatten)]
        options: Options,
    },
    /// Check the signatures of what `forget`, `receipts show` or `receipts list` printed with
    /// --json; it needs no broker
    Verify {
        /// The file
        file: PathBuf,
        /// The public key that must have signed, as `receipts list` gives it
        #[arg(long, value_name = "HEX")]
        key: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Repeat the running broker's erasures on a backup or a stopped copy, and copy the receipts
    Apply {
        /// The copy, on the broker's machine
        data_dir: PathBuf,
        #[command(flatten)]
        options: Options,
    },
    /// Stop a running job; what it has removed stays removed
    Cancel {
        /// The job's id, from `receipts list`
        id: String,
        #[command(flatten)]
        options: Options,
    },
}

impl Command {
    pub fn options(&self) -> &Options {
        match self {
            Self::List { options }
            | Self::Show { options, .. }
            | Self::Verify { options, .. }
            | Self::Apply { options, .. }
            | Self::Cancel { options, .. } => options,
        }
    }

    pub fn run(&self, client: &Client) -> Result<bool, ClientError> {
        let options = self.options();
        match self {
            Self::List { .. } => print(options, &list(client)?, show::receipts).map(|()| true),
            Self::Show { id, .. } => {
                let receipt: Value = client.get(&format!("/api/receipts/{id}"), None)?;
                print(options, &receipt, show::receipt).map(|()| true)
            }
            Self::Verify { file, key, .. } => {
                let verified = inspect::verify(&read_json(file)?.0, key.as_deref());
                print(options, &verified, |it| show::verified(it, key.is_some()))?;
                Ok(verified.valid)
            }
            Self::Apply { data_dir, .. } => {
                let applied = apply(client, data_dir)?;
                print(options, &applied, show::applied).map(|()| applied.complete)
            }
            Self::Cancel { id, .. } => {
                let job: RunningJob =
                    client.post("/api/jobs/cancel", &JobRequest { job: id.clone() })?;
                print(options, &job, |it| {
                    format!("Cancelled {} {}.", it.command, it.id)
                })
                .map(|()| true)
            }
        }
    }
}

fn list(client: &Client) -> Result<ReceiptList, ClientError> {
    let mut list: ReceiptList = client.get("/api/receipts", None)?;
    while let Some(after) = list.next_after {
        let page: ReceiptList = client.get(&format!("/api/receipts?after={after}"), None)?;
        list.receipts.extend(page.receipts);
        list.next_after = page.next_after;
    }
    Ok(list)
}

fn failed(path: &Path, why: impl std::fmt::Display) -> ClientError {
    ClientError::Failed(format!("{}: {why}", path.display()))
}

/// Editors and PowerShell add a byte order mark, and the latter may write UTF-16.
fn read_json(file: &Path) -> Result<Document, ClientError> {
    let bytes = std::fs::read(file).map_err(|error| failed(file, error))?;
    let json = encoding::unicode(&bytes);
    let not_json = |error| format!("it is not what a command printed with --json: {error}");
    serde_json::from_str(&json).map_err(|error| failed(file, not_json(error)))
}

fn apply(client: &Client, data_dir: &Path) -> Result<Applied, ClientError> {
    if data_dir.is_relative() && !client.is_local() {
        return Err(failed(
            data_dir,
            "a path on another machine must be absolute",
        ));
    }
    // The broker has its own working directory.
    let absolute = std::path::absolute(data_dir).map_err(|error| failed(data_dir, error))?;
    let job = Job::new(client);
    let request = ApplyRequest {
        directory: absolute.to_string_lossy().into_owned(),
        job: Some(job.name.clone()),
    };
    job.cancel_on_interrupt()
        .map_err(|error| failed(data_dir, error))?;
    job.run("applying", "/api/receipts/apply", &request)
}
