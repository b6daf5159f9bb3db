//! Following long work on the broker: a bar on the terminal, and Ctrl-C to cancel a job.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};

use super::client::{Client, ClientError};
use crate::inspect::report::{JobRequest, RunningJob};

const INTERVAL: Duration = Duration::from_millis(100);
/// What a shell reports of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Runs `work` and, on a terminal, draws what `progress` says of it: the bytes done, and their total.
pub fn with_bar<T>(
    label: &str,
    progress: impl Fn() -> Option<(u64, u64)> + Send,
    work: impl FnOnce() -> T,
) -> T {
    thread::scope(|scope| {
        let (running, finished) = mpsc::channel::<()>();
        let draw = move || {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = ProgressBar::new(1)
                .with_style(style)
                .with_message(label.to_owned());
            while finished.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Some((done, total)) = progress().filter(|&(_, total)| total > 0) {
                    bar.set_length(total);
                    bar.set_position(done.max(bar.position()));
                }
            }
            bar.finish_and_clear();
        };
        if io::stderr().is_terminal() {
            scope.spawn(draw);
        }
        let answer = work();
        drop(running);
        answer
    })
}

/// A job on the broker, under a name that only this process knows.
pub struct Job<'a> {
    client: &'a Client,
    pub name: String,
}

impl<'a> Job<'a> {
    pub fn new(client: &'a Client) -> Self {
        let name = uuid::Uuid::new_v4().simple().to_string();
        Self { client, name }
    }

    /// The request must carry the job's name.
    pub fn run<T: DeserializeOwned>(
        &self,
        label: &str,
        path: &str,
        request: &impl Serialize,
    ) -> Result<T, ClientError> {
        let progress = || {
            let jobs: Vec<RunningJob> = self.client.get("/api/jobs", None).ok()?;
            let job = jobs.iter().find(|it| it.job.as_ref() == Some(&self.name))?;
            Some((job.done_bytes, job.total_bytes))
        };
        with_bar(label, progress, || self.client.post(path, request))
    }

    /// The broker would go on without this process. So from now on Ctrl-C asks it to stop, and the
    /// answer says how far it came. A second one ends this process.
    pub fn cancel_on_interrupt(&self) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()?;
        let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
        let (client, job) = (self.client.clone(), self.name.clone());
        let cancel = move || {
            runtime.block_on(interrupts.recv());
            eprintln!("Cancelling. What has been removed stays removed.");
            // The request that starts the job may still be on its way.
            thread::spawn(move || {
                let request = JobRequest { job };
                while client
                    .post::<RunningJob>("/api/jobs/cancel", &request)
                    .is_err()
                {
                    thread::sleep(INTERVAL);
                }
            });
            runtime.block_on(interrupts.recv());
            std::process::exit(INTERRUPTED);
        };
        thread::Builder::new().spawn(cancel).map(drop)
    }
}
