//! The command line. It is public only so that `main` can call it.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod help;
mod import;
mod kafka;
mod logging;
mod offline;
mod remote;
mod serve;
mod settings;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::settings::Settings;

const SERVE_EXAMPLES: &str = "\
Later wins: defaults, FILE, KAFKA_* variables, flags.

Examples:
  lastword serve --data-dir /var/lib/lastword
  lastword serve --listen 0.0.0.0:9092 --override advertised.listeners=PLAINTEXT://myhost:9092
  lastword serve config/demo.toml --override logging.format=json";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  lastword completions bash > ~/.local/share/bash-completion/completions/lastword
  lastword completions zsh > ~/.zfunc/_lastword
  lastword completions fish > ~/.config/fish/completions/lastword.fish";

/// A single-machine broker that speaks Kafka's protocol and gets compaction and deletes right.
#[derive(Parser)]
#[command(name = "lastword", version, override_help = help::OVERVIEW)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the broker; this is also what `lastword` alone does
    #[command(after_help = SERVE_EXAMPLES)]
    Serve(Settings),
    #[command(flatten)]
    Remote(remote::Command),
    #[command(flatten)]
    Offline(offline::Command),
    /// Copy a Kafka cluster into a data directory, with every offset unchanged
    Import(import::Arguments),
    /// Check a configuration, and print each effective value with its source
    Config(settings::Show),
    /// Print a script that completes these commands in a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let program = std::env::args_os().next().unwrap_or_default();
    let program = Path::new(&program).file_name().unwrap_or_default();
    if let Some(status) = kafka::run_as(&program.to_string_lossy()) {
        return status;
    }
    match Arguments::parse().command {
        None => serve::run(&Settings::default()),
        Some(Command::Serve(settings)) => serve::run(&settings),
        Some(Command::Remote(command)) => remote::run(command),
        Some(Command::Offline(command)) => offline::run(command),
        Some(Command::Import(arguments)) => arguments.run(),
        Some(Command::Config(show)) => show.run(),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lastword", &mut script);
            print(&script)
        }
    }
}

/// Writes to the standard output. A reader that has seen enough, such as `head`, is no failure.
fn print(output: impl AsRef<[u8]>) -> ExitCode {
    let mut stdout = io::stdout();
    match stdout
        .write_all(output.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(error),
        _ => ExitCode::SUCCESS,
    }
}

/// Says in one line why the command failed.
fn fail(reason: impl Display) -> ExitCode {
    // With the standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "error: {reason}");
    ExitCode::FAILURE
}

fn key_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => {
            Ok((key.trim().to_owned(), value.trim().to_owned()))
        }
        _ => Err("a setting must be written KEY=VALUE".to_owned()),
    }
}
