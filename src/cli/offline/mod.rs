//! The commands that read files, with no broker running.
//!
//! Each exits 0 if all is sound, 1 if something is damaged, and 2 for an error.

mod dump;
mod verify;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Subcommand;

use crate::inspect::text;
use crate::store::StorageError;

/// A command for files.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the batches and records of a segment, a partition or a data directory, or a manifest
    Dump {
        /// A .log file, a manifest, a partition's directory or a data directory
        path: PathBuf,
    },
    /// Check every byte of a stopped broker's data, and name each damaged file and offset
    Verify {
        /// The data directory, or a backup
        data_dir: PathBuf,
        /// Say what a repair would lose, ask, and then mend the damage
        #[arg(long)]
        repair: bool,
        /// Repair without asking
        #[arg(long, requires = "repair")]
        yes: bool,
    },
}

#[derive(Debug, thiserror::Error)]
enum OfflineError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot print: {0}")]
    Output(#[from] io::Error),
    #[error("{} is not a segment, a manifest, a partition's directory or a data directory", .0.display())]
    Unknown(PathBuf),
}

/// Runs the command.
pub fn run(command: Command) -> ExitCode {
    let mut out = BufWriter::new(io::stdout().lock());
    let is_sound = match &command {
        Command::Dump { path } => dump::run(path, &mut out),
        Command::Verify {
            data_dir,
            repair: false,
            ..
        } => verify::check(data_dir, &mut out),
        Command::Verify { data_dir, yes, .. } => verify::repair(data_dir, *yes, &mut out),
    };
    let flushed = out.flush();
    match is_sound.and_then(|is_sound| Ok(flushed.map(|()| is_sound)?)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        // `dump | head` has seen enough. A verdict that was cut short must not pass for a good one.
        Err(OfflineError::Output(error))
            if error.kind() == io::ErrorKind::BrokenPipe
                && matches!(command, Command::Dump { .. }) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", text::for_terminal(&error.to_string()));
            ExitCode::from(2)
        }
    }
}
