//! The commands that ask a running broker, over its HTTP port.
//!
//! Each exits 0 for yes or done, 1 for no or not done, and 2 for an error.

mod backup;
mod client;
mod encoding;
mod forget;
mod groups;
mod https;
mod keys;
mod load;
mod output;
mod people;
mod progress;
mod read;
mod receipts;
mod show;
mod topics;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand};

use self::client::{Client, ClientError};
use self::keys::KeyArguments;
use self::output::print;
use crate::inspect::report::{
    Clients, ClockMoved, ClockRequest, Compaction, Erased, Explanation, Failure, Health,
    HealthState, Progress, Status, TopicRequest,
};
use crate::inspect::text;

const SHARED: &str = "Options of every command for a running broker";

/// A command for a running broker.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Say whether the broker is ready, and if it is degraded, why
    Health {
        /// Exit 0 whenever the broker is serving, even degraded
        #[arg(long)]
        ready: bool,
        /// Take any certificate and send no token or password, as a probe on the broker's machine may
        #[arg(long)]
        insecure: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Show sizes, deadlines, group lag, and deletes that missed a group or their key
    Status {
        /// Show this topic's partitions too, and look for stray tombstones
        topic: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// List who is connected, busiest first, with user, client id, software and rates
    Clients {
        /// List this many, up to 10000
        #[arg(long, value_name = "N", default_value_t = Clients::LIMIT_DEFAULT)]
        limit: usize,
        #[command(flatten)]
        options: Options,
    },
    /// Print a key's value; exit 1 if it is deleted or absent
    Get(keys::Get),
    /// Write a value where its key lives, or else where Java's producer would
    Put(keys::Put),
    /// Write a tombstone to each partition that has the key; exit 1 if none has
    Delete(KeyArguments),
    /// Follow a topic, or read it from the start, with tombstones marked
    Tail(read::Tail),
    /// Print each live key of a topic, as JSON Lines
    Export(read::Export),
    /// Write JSON Lines to a topic, once every line has passed its checks
    Load(load::Load),
    /// List, describe, create, change and delete topics
    Topics(topics::Topics),
    /// List, describe, reset and delete consumer groups
    Groups(groups::Groups),
    /// List every stored version of a key, and say when each goes or what it waits for
    Explain(KeyArguments),
    /// Compact a topic now, its active segments too
    Compact {
        /// The topic's name
        topic: String,
        #[command(flatten)]
        options: Options,
    },
    /// Delete a key, remove its values from the disk, and check that none is left
    Erase(KeyArguments),
    /// Find a person's records in every topic; exit 1 if there are none
    Find(forget::Find),
    /// Remove a person's records from every topic, check that none is left, and sign a receipt
    Forget(forget::Forget),
    /// List, show and verify the receipts of forget and erase, or apply them to a backup
    #[command(subcommand)]
    Receipts(receipts::Command),
    /// Copy the running broker's data into a directory that can be served
    Backup {
        /// A new or empty directory, on the broker's machine
        #[arg(value_name = "DIR")]
        directory: PathBuf,
        /// DIR is a path that only the broker sees, as in its container or behind a tunnel
        #[arg(long)]
        remote: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Move the clock of a broker that runs with --temporary, and wait for what that makes due
    AdvanceClock {
        /// How far, such as 90s, 12h or 2d
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
        #[command(flatten)]
        options: Options,
    },
}

/// How to reach the broker and how to print its answer. They are global for the sake of subcommands.
#[derive(Debug, Args)]
pub struct Options {
    /// The broker's HTTP port (its http.listen), with https:// before it if it speaks TLS
    #[arg(
        long,
        global = true, help_heading = SHARED,
        value_name = "HOST:PORT",
        env = "LASTWORD_HTTP",
        default_value = "127.0.0.1:9192"
    )]
    http: String,
    /// The broker's http.token; other users can see a flag, so prefer the variable
    #[arg(
        long,
        global = true, help_heading = SHARED,
        env = "LASTWORD_HTTP_TOKEN",
        hide_env_values = true
    )]
    token: Option<String>,
    /// Log in as this user instead, with the password in LASTWORD_HTTP_PASSWORD
    #[arg(long, global = true, help_heading = SHARED, value_name = "NAME", env = "LASTWORD_HTTP_USER")]
    user: Option<String>,
    /// A PEM file with the broker's certificate or its authority, in place of this machine's authorities
    #[arg(
        long,
        global = true, help_heading = SHARED,
        value_name = "FILE",
        env = "LASTWORD_HTTP_CA_FILE"
    )]
    ca_file: Option<OsString>,
    /// Print JSON
    #[arg(long, global = true, help_heading = SHARED)]
    json: bool,
}

impl Command {
    fn options(&self) -> &Options {
        match self {
            Self::Health { options, .. }
            | Self::Status { options, .. }
            | Self::Clients { options, .. }
            | Self::Compact { options, .. }
            | Self::AdvanceClock { options, .. }
            | Self::Backup { options, .. } => options,
            Self::Get(keys::Get { key, .. })
            | Self::Put(keys::Put { key, .. })
            | Self::Delete(key)
            | Self::Explain(key)
            | Self::Erase(key) => &key.options,
            Self::Tail(tail) => &tail.options,
            Self::Export(export) => &export.options,
            Self::Load(load) => &load.options,
            Self::Topics(topics) => &topics.options,
            Self::Groups(groups) => &groups.options,
            Self::Find(find) => &find.selectors.options,
            Self::Forget(forget) => &forget.selectors.options,
            Self::Receipts(command) => command.options(),
        }
    }
}

/// Runs the command and prints its answer.
pub fn run(command: Command) -> ExitCode {
    let options = command.options();
    match answer(&command, options) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            let error = error.to_string();
            output::say(&format!("error: {error}"));
            // Every line of these is a record.
            if options.json && !matches!(command, Command::Tail(_) | Command::Export(_)) {
                let _already_failing = print(options, &Failure { error }, |_| String::new());
            }
            ExitCode::from(2)
        }
    }
}

/// Whether the answer is yes.
fn answer(command: &Command, options: &Options) -> Result<bool, ClientError> {
    let is_insecure = matches!(command, Command::Health { insecure: true, .. });
    let client = Client::new(options, is_insecure)?;
    match command {
        Command::Health { ready, .. } => {
            let health = health(&client)?;
            print(options, &health, show::health)?;
            Ok(health.state == HealthState::Ready || (*ready && health.ready))
        }
        Command::Status { topic, .. } => {
            let status: Status = client.get("/api/status", topic.as_deref())?;
            print(options, &status, |it| show::status(it, &options.http))?;
            Ok(true)
        }
        Command::Clients { limit, .. } => {
            let clients: Clients = client.get(&format!("/api/clients?limit={limit}"), None)?;
            print(options, &clients, show::clients)?;
            Ok(true)
        }
        Command::Get(get) => get.run(&client),
        Command::Put(put) => put.run(&client),
        Command::Delete(key) => key.delete(&client),
        Command::Tail(tail) => tail.run(&client),
        Command::Export(export) => export.run(&client),
        Command::Load(load) => load.run(&client),
        Command::Topics(topics) => topics.run(&client),
        Command::Groups(groups) => groups.run(&client),
        Command::Explain(key) => {
            let explanation: Explanation = client.post("/api/explain", &key.request()?)?;
            print(options, &explanation, show::explanation)?;
            Ok(true)
        }
        Command::Compact { topic, .. } => {
            let progress = || {
                let progress: Progress = client.get("/api/progress", Some(topic)).ok()?;
                Some((progress.done_bytes, progress.total_bytes))
            };
            let request = TopicRequest {
                topic: topic.clone(),
            };
            let compact = || client.post("/api/compact", &request);
            let compaction: Compaction = progress::with_bar("compacting", progress, compact)?;
            print(options, &compaction, show::compaction)?;
            Ok(compaction.done)
        }
        Command::Erase(key) => {
            let receipt: Erased = client.post("/api/erase", &key.request()?)?;
            print(options, &receipt, |it| show::erased(it, &options.http))?;
            Ok(receipt.erased)
        }
        Command::Find(find) => find.run(&client),
        Command::Forget(forget) => forget.run(&client),
        Command::Receipts(command) => command.run(&client),
        Command::Backup {
            directory, remote, ..
        } => {
            let backup = backup::make(&client, directory, *remote || !client.is_local())?;
            print(options, &backup, show::backup)?;
            Ok(true)
        }
        Command::AdvanceClock { duration, .. } => {
            let by_ms = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
            let moved: ClockMoved = client.post("/api/advance-clock", &ClockRequest { by_ms })?;
            let say = |it: &ClockMoved| format!("The broker's time is {}.", text::time(it.now_ms));
            print(options, &moved, say)?;
            Ok(true)
        }
    }
}

/// A broker that does not answer is not ready: for `health` that is an answer and not an error.
fn health(client: &Client) -> Result<Health, ClientError> {
    match client.health() {
        Err(error @ ClientError::Unreachable { .. }) => Ok(Health {
            state: HealthState::NotReady,
            ready: false,
            reasons: vec![error.to_string()],
        }),
        other => other,
    }
}
