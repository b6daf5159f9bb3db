//! What the commands print: answers and data on the standard output, and talk on the standard error.

use std::io::{self, IsTerminal, Write};

use rustix::event::{PollFd, PollFlags, poll};
use serde::Serialize;

use super::Options;
use super::client::ClientError;
use crate::inspect::text;

pub fn print<T: Serialize>(
    options: &Options,
    answer: &T,
    for_people: impl Fn(&T) -> String,
) -> Result<(), ClientError> {
    let output = if options.json {
        text::json_for_terminal(&serde_json::to_string_pretty(answer).map_err(unprintable)?)
    } else {
        text::for_terminal(for_people(answer).trim_end_matches('\n'))
    };
    // After `| head` has seen enough, the exit status still gives the answer.
    write((output + "\n").as_bytes()).map(drop)
}

/// One line of JSON for each item.
pub fn json_lines(items: &[impl Serialize]) -> Result<String, ClientError> {
    let mut lines = String::new();
    for item in items {
        lines += &text::json_for_terminal(&serde_json::to_string(item).map_err(unprintable)?);
        lines.push('\n');
    }
    Ok(lines)
}

/// The bytes alone. A terminal would obey them, so it gets them escaped.
pub fn raw(bytes: &[u8]) -> Result<(), ClientError> {
    if !io::stdout().is_terminal() {
        return write(bytes).map(drop);
    }
    let escaped = str::from_utf8(bytes).map_or_else(|_| text::printable(bytes), text::for_terminal);
    write((escaped + "\n").as_bytes()).map(drop)
}

/// Says whether anybody is still reading.
pub fn write(bytes: &[u8]) -> Result<bool, ClientError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(unprintable(error)),
    }
}

/// A command with nothing to print would never learn from a write that `| head` has ended.
pub fn exit_when_unread() {
    std::thread::spawn(|| {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        let is_closed = rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_ok()
            && (watched[0].revents()).intersects(PollFlags::ERR | PollFlags::HUP);
        if is_closed {
            std::process::exit(0);
        }
    });
}

fn unprintable(error: impl std::error::Error) -> ClientError {
    ClientError::Failed(format!("cannot print: {error}"))
}

pub fn say(line: &str) {
    let _nobody_to_tell = writeln!(io::stderr(), "{}", text::for_terminal(line));
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|note| say(&format!("note: {note}")));
}

/// Asks on the terminal. A refusal gives the end of a sentence that says that nothing was changed.
pub fn confirm(question: &str) -> Result<(), &'static str> {
    if !io::stdin().is_terminal() {
        return Err(": there is no terminal to ask on. To go ahead, pass --yes.");
    }
    let mut answer = String::new();
    let asked = write!(io::stderr(), "{} Type yes: ", text::for_terminal(question))
        .and_then(|()| io::stdin().read_line(&mut answer));
    let is_yes = asked.is_ok() && ["y", "yes"].contains(&&*answer.trim().to_lowercase());
    is_yes.then_some(()).ok_or(".")
}
