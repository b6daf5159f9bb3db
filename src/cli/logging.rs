//! The broker's log, on the standard output, or with `--temporary` on the standard error.
//!
//! Whoever logs only adds the line to a queue, and one thread writes the queue out. So a full pipe
//! or a frozen file system costs lines of the log, and holds up no client.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;
use std::{mem, thread};

use parking_lot::{Condvar, Mutex};
use tracing::Metadata;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::NodeConfig;

/// The target of the lines that scripts wait for.
pub(super) const READY: &str = "ready";
/// The target of the line that counts dropped ones.
const DROPPED: &str = "dropped";
/// No level hides these targets, and a full queue still takes them.
const ESSENTIAL: [&str; 2] = [READY, DROPPED];

/// The writer holds as much again while it is blocked.
const QUEUED_BYTES_MAX: usize = 512 * 1024;
/// How long a process that is ending waits for an output to take its last lines.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    lines: Vec::new(),
    dropped: 0,
    is_busy: false,
});
/// Announces each change of `is_busy`.
static CHANGED: Condvar = Condvar::new();

struct Queue {
    lines: Vec<u8>,
    dropped: u64,
    /// Whether any line is queued or being written.
    is_busy: bool,
}

/// Dropping it waits until every line is written, for [`EXIT_TIMEOUT`] at most.
#[must_use]
pub(super) struct Flush;

impl Drop for Flush {
    fn drop(&mut self) {
        CHANGED.wait_while_for(&mut QUEUE.lock(), |queue| queue.is_busy, EXIT_TIMEOUT);
    }
}

pub(super) fn start(node: &NodeConfig) -> io::Result<Flush> {
    let writer = thread::Builder::new().name("lastword-log".to_owned());
    let (is_terminal, output, name): (_, Box<dyn Write + Send>, _) = if node.is_temporary {
        (io::stderr().is_terminal(), Box::new(io::stderr()), "error")
    } else {
        (io::stdout().is_terminal(), Box::new(io::stdout()), "output")
    };
    writer.spawn(move || write_out(output, name))?;
    let level = node.log_level.parse().unwrap_or(LevelFilter::INFO);
    let filter = Targets::new()
        // Below this, the S3 client's libraries would log its requests.
        .with_default(level.min(LevelFilter::WARN))
        .with_target(env!("CARGO_CRATE_NAME"), level)
        .with_target(crate::auth::AUDIT, LevelFilter::INFO)
        .with_targets(ESSENTIAL.map(|target| (target, LevelFilter::INFO)));
    let registry = tracing_subscriber::registry().with(filter);
    // Internal errors would go straight to the standard error, which can block as well.
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Lines)
        .log_internal_errors(false);
    if node.log_format == "json" {
        registry.with(lines.json().flatten_event(true)).init();
    } else {
        let colour = is_terminal && std::env::var_os("NO_COLOR").is_none();
        registry
            .with(lines.with_target(false).with_ansi(colour))
            .init();
    }
    Ok(Flush)
}

fn write_out(mut output: impl Write, name: &str) {
    loop {
        let mut queue = QUEUE.lock();
        if queue.lines.is_empty() {
            queue.is_busy = false;
            CHANGED.notify_all();
            CHANGED.wait_while(&mut queue, |queue| !queue.is_busy);
        }
        let (lines, dropped) = (mem::take(&mut queue.lines), mem::take(&mut queue.dropped));
        drop(queue);
        if dropped > 0 {
            tracing::warn!(target: DROPPED, "dropped {dropped} log lines, because the standard {name} did not take them in time");
        }
        // With the output closed there is nobody left to tell.
        let _ = output.write_all(&lines);
    }
}

struct Lines;

/// Takes one whole line in each write.
struct Line {
    is_essential: bool,
}

impl MakeWriter<'_> for Lines {
    type Writer = Line;

    fn make_writer(&self) -> Line {
        Line {
            is_essential: false,
        }
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Line {
        Line {
            is_essential: ESSENTIAL.contains(&event.target()),
        }
    }
}

impl Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = QUEUE.lock();
        if self.is_essential || queue.lines.len() < QUEUED_BYTES_MAX {
            queue.lines.extend_from_slice(line);
            queue.is_busy = true;
            CHANGED.notify_all();
        } else {
            queue.dropped += 1;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
