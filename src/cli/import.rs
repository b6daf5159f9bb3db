//! `lastword import`: its arguments, its progress and its report.
//!
//! It exits 0 if all was copied, 1 if something was refused, and 2 for an error.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clap::{Args, ValueHint};
use indicatif::ProgressBar;
use serde_json::json;

use crate::client::ClientSettings;
use crate::config::{Environment, Origin, Sources};
use crate::embed;
use crate::fs::RealFs;
use crate::import::{self, Glance, Order, Pattern, Progress, Report};
use crate::inspect::text;

const EXAMPLES: &str = "\
Examples:
  lastword import --from kafka-1:9092 --data-dir data           copy, while the clients go on
  lastword import --from kafka-1:9092 --data-dir data --final   catch up, once they have stopped";
/// How often a terminal is told of progress, and how often a log is.
const INTERVALS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
const NAMED_MAX: usize = 10;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A broker of the cluster to copy; of several, the first that answers is used
    #[arg(long, value_name = "HOST:PORT", required = true, value_delimiter = ',')]
    from: Vec<String>,
    /// A new directory, or one that an import from this cluster has filled
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    data_dir: String,
    /// A client's properties, for TLS and SASL
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    command_config: Option<PathBuf>,
    /// Copy only these: names or regular expressions, with commas between them
    #[arg(long, value_name = "TOPICS", value_delimiter = ',')]
    topics: Vec<Pattern>,
    /// First delete these topics from the copy, so that they are copied afresh
    #[arg(long, value_name = "TOPICS", value_delimiter = ',')]
    drop: Vec<Pattern>,
    /// The settings that the broker will serve with, for their defaults and limits
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// Exit 1 unless the source has stood still, and has no open transaction
    #[arg(long = "final")]
    is_final: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(&self) -> ExitCode {
        let (output, status) = match self.import() {
            Ok(report) => {
                let is_done =
                    report.refused.is_empty() && (!self.is_final || report.pending.is_empty());
                let output = match self.json {
                    true => text::json_for_terminal(&format!("{:#}", json!(report))),
                    false => text::for_terminal(&show(&report)),
                };
                (Some(output), u8::from(!is_done))
            }
            Err(error) => {
                super::fail(text::for_terminal(&error));
                (self.json.then(|| json!({ "error": error }).to_string()), 2)
            }
        };
        match output.map(|output| super::print(output + "\n")) {
            Some(printed) if printed != ExitCode::SUCCESS => ExitCode::from(2),
            _ => ExitCode::from(status),
        }
    }

    fn import(&self) -> Result<Report, String> {
        let mut sources = Sources::default();
        if let Some(path) = &self.config {
            sources.add_file(path).map_err(|it| it.to_string())?;
        }
        let variables = Environment::of_process().about_logs();
        sources
            .add_environment(&variables)
            .map_err(|it| it.to_string())?;
        sources.set("log.dirs", &self.data_dir, Origin::Flag("--data-dir"));
        let config = embed::checked(sources).map_err(|it| it.to_string())?;
        let order = Order {
            servers: self.from.clone(),
            client: ClientSettings::read(self.command_config.as_deref())?,
            topics: self.topics.clone(),
            drop: self.drop.clone(),
        };
        let runtime = embed::runtime(None).map_err(|it| it.to_string())?;
        let progress = &Progress::default();
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel();
            scope.spawn(move || follow(progress, &ended));
            import::import(&order, config, Arc::new(RealFs), runtime.handle(), progress)
                .map_err(|fault| fault.to_string())
        })
    }
}

/// Shows progress on the standard error: in one line on a terminal, and else line by line.
fn follow(progress: &Progress, ended: &Receiver<()>) {
    let line = io::stderr().is_terminal().then(ProgressBar::new_spinner);
    let interval = INTERVALS[usize::from(line.is_none())];
    loop {
        let Glance {
            percent,
            copied_bytes,
            obstacle,
        } = progress.glance();
        let mut words = percent.map_or("looking at the source".to_owned(), |percent| {
            format!(
                "copying and comparing: {percent}%, {}",
                text::size(copied_bytes)
            )
        });
        words.extend(obstacle.map(|it| format!("; waiting: {}", text::for_terminal(&it))));
        match &line {
            Some(line) => line.set_message(words),
            None => drop(writeln!(io::stderr(), "{words}")),
        }
        if ended.recv_timeout(interval) != Err(RecvTimeoutError::Timeout) {
            return line.iter().for_each(ProgressBar::finish_and_clear);
        }
    }
}

fn show(report: &Report) -> String {
    let Report {
        topics,
        refused,
        pending,
        ..
    } = report;
    let mut out = String::new();
    let mut say = |line: String| out.extend([line.as_str(), "\n"]);
    let width = topics
        .iter()
        .map(|it| it.topic.len())
        .fold("TOPIC".len(), usize::max);
    if !topics.is_empty() {
        say(format!(
            "{:width$}  PARTITIONS  NEW RECORDS    NEW BYTES",
            "TOPIC"
        ));
    }
    for it in topics {
        let (partitions, size) = (it.end_offsets.len(), text::size(it.bytes));
        say(format!(
            "{:width$}  {partitions:>10}  {:>11}  {size:>11}",
            it.topic, it.records
        ));
    }
    for (note, names) in &report.notes {
        say(match names.is_empty() {
            true => format!("Note: {note}."),
            false => format!("Note: {note}: {}.", some_of(names, ", ")),
        });
    }
    for it in refused {
        say(format!(
            "Refused the {} {}: {}.",
            it.kind,
            text::quoted(&it.name),
            it.reason.trim_end_matches('.')
        ));
    }
    say(format!(
        "Copied and compared in {}: topics: {}, groups: {}.",
        text::span(report.elapsed_ms as i64),
        topics.len(),
        report.groups.len()
    ));
    out + &match (refused.len(), pending.is_empty()) {
        (0, true) => "The copy is the same as the source.".to_owned(),
        (0, false) => format!(
            "The source has moved on: {}. Stop its clients, and run this again to catch up.",
            some_of(pending, "; ")
        ),
        (count, _) => format!("The copy is NOT complete. Refused: {count}."),
    }
}

fn some_of(items: &[String], separator: &str) -> String {
    let (named, others) = items.split_at(items.len().min(NAMED_MAX));
    match others.len() {
        0 => named.join(separator),
        count => format!("{}{separator}and {count} more", named.join(separator)),
    }
}
