//! What `--temporary` adds to a broker: a line for the program that started it, and an end with
//! that program.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::embed::{Error, ErrorKind, Running};

/// How often an input that was inherited in non-blocking mode is read.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Serialize)]
struct Announcement {
    bootstrap_servers: String,
    /// As `--http` takes it.
    http: String,
    data_dir: String,
}

/// Prints the only line of the standard output.
pub(super) fn announce(running: &Running) -> Result<(), Error> {
    let config = &running.broker().config;
    let scheme = config.http.tls.as_ref().map_or("", |_| "https://");
    let http = running.http_address().expect("the port cannot be off");
    let announcement = Announcement {
        bootstrap_servers: running.listeners().swap_remove(0).advertised,
        http: format!("{scheme}{http}"),
        data_dir: config.storage.data_dir.display().to_string(),
    };
    let line = serde_json::to_string(&announcement).expect("strings are valid JSON") + "\n";
    io::stdout().write_all(line.as_bytes()).map_err(|error| {
        ErrorKind::System.because(format!("cannot write to the standard output: {error}"))
    })
}

/// Resolves when the standard input closes, as it does however the program that holds it ends.
pub(super) fn end_of_input() -> io::Result<oneshot::Receiver<()>> {
    let (is_open, closed) = oneshot::channel();
    let reader = thread::Builder::new().name("lastword-input".to_owned());
    reader.spawn(move || {
        while io::copy(&mut io::stdin(), &mut io::sink())
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            thread::sleep(POLL_INTERVAL);
        }
        drop(is_open);
    })?;
    Ok(closed)
}

pub(super) fn remove(directory: TempDir) -> Result<(), Error> {
    match directory.close() {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(ErrorKind::Storage.because(format!("cannot remove the temporary data: {error}")))
        }
        _ => Ok(()),
    }
}
