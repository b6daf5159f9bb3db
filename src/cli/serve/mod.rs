//! `lastword serve`: run the broker until a signal stops it.

mod temporary;

use std::ffi::OsStr;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::ExitCode;
use std::sync::Arc;
use std::{io, process, thread};

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tracing::{info, warn};

use super::logging::{self, READY};
use super::settings::Settings;
use crate::clock::Clock;
use crate::config::Environment;
use crate::embed::{self, Error, ErrorKind, Running};
use crate::fs::RealFs;
use crate::tls::Certificates;

/// Operators send these to rotate a log, or to ask a JVM for its threads.
const IGNORED_SIGNALS: [(SignalKind, &str); 3] = [
    (SignalKind::quit(), "SIGQUIT"),
    (SignalKind::user_defined1(), "SIGUSR1"),
    (SignalKind::user_defined2(), "SIGUSR2"),
];

pub(super) fn run(settings: &Settings) -> ExitCode {
    let Err(error) = serve(settings) else {
        return ExitCode::SUCCESS;
    };
    // The standard error may be blocked, and a broker that has failed must still exit.
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(logging::EXIT_TIMEOUT);
        process::exit(1);
    });
    super::fail(error)
}

fn serve(settings: &Settings) -> Result<(), Error> {
    let environment = Environment::of_process();
    let (config, directory) = settings.load(&environment)?;
    let no_thread = |error| ErrorKind::System.because(format!("cannot start a thread: {error}"));
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    super::allocator::tune().map_err(no_thread)?;
    let _flush = logging::start(&config.node).map_err(no_thread)?;
    let is_temporary = config.node.is_temporary;
    let input = is_temporary.then(temporary::end_of_input);
    let input = input.transpose().map_err(no_thread)?;
    let runtime = embed::runtime(None)?;
    let outcome = runtime.block_on(async {
        // Before the start, so that a signal during it is answered with a clean stop after it.
        let no_signals = |error| ErrorKind::System.because(format!("cannot handle signals: {error}"));
        let mut stop = StopSignals::new().map_err(no_signals)?;
        let hangups = signal(SignalKind::hangup()).map_err(no_signals)?;
        let (has_bucket, stands_by) = (config.bucket.url.is_some(), config.bucket.stands_by);
        if stands_by {
            tell_systemd();
        }
        let running = tokio::select! {
            running = Running::start(config, Arc::new(RealFs), Clock::system()) => running?,
            // That start may take for ever, and is safe to leave at any point.
            name = stop.next(), if has_bucket => {
                info!("stopped on {name}");
                return Ok(());
            }
        };
        tokio::spawn(reload_on(hangups, Arc::clone(&running.broker().certificates)));
        announce(&running, environment.is_image());
        if is_temporary {
            temporary::announce(&running)?;
        } else {
            tell_systemd();
        }
        tokio::select! {
            error = running.failed() => return Err(error),
            name = stop.next() => info!("stopping on {name}"),
            () = closing_of(input) => info!("stopping, because the standard input is closed"),
        }
        tokio::select! {
            stopped = running.shutdown() => stopped?,
            // Test runners close the input and signal too, and the directory must be at rest to go.
            name = stop.next(), if !is_temporary => return Err(ErrorKind::Stopped.because(format!("a second signal, {name}, cut the stop short"))),
        }
        info!("stopped");
        Ok(())
    });
    // All that matters is on disk, or can no longer get there. A thread stuck in I/O must not keep us.
    runtime.shutdown_background();
    let removed = directory.map_or(Ok(()), temporary::remove);
    outcome.and(removed)
}

async fn closing_of(input: Option<oneshot::Receiver<()>>) {
    match input {
        Some(input) => drop(input.await),
        None => std::future::pending().await,
    }
}

async fn reload_on(mut hangups: Signal, certificates: Arc<Certificates>) {
    while hangups.recv().await.is_some() {
        if !certificates.reload().await {
            info!(
                "ignoring SIGHUP: no key store or trust store is in a file, and settings are read only at the start"
            );
        }
    }
}

/// Prints the phrases that scripts written for Kafka wait for.
fn announce(running: &Running, is_image: bool) {
    let config = &running.broker().config;
    if is_image {
        let id = config.node.id;
        info!(target: READY, "for Testcontainers: [KafkaServer id={id}] started, Transitioning from RECOVERY to RUNNING, Creating new log file");
    }
    let (version, directory) = (env!("CARGO_PKG_VERSION"), config.storage.data_dir.display());
    info!(target: READY, "lastword {version} is ready, with data in {directory} (Kafka Server started)");
}

/// Sends what a unit with `Type=notify` waits for.
fn tell_systemd() {
    let tell = |name: &OsStr| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &socket_at(name)?);
    if let Some(name) = std::env::var_os("NOTIFY_SOCKET")
        && let Err(error) = tell(&name)
    {
        warn!("cannot tell systemd that the broker is ready: {error}");
    }
}

/// A name that begins with `@` is in Linux's abstract namespace.
fn socket_at(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn new() -> io::Result<Self> {
        for (kind, name) in IGNORED_SIGNALS {
            let mut ignored = signal(kind)?;
            tokio::spawn(async move {
                while ignored.recv().await.is_some() {
                    info!(
                        "ignoring {name}: settings are read only at the start, and SIGTERM stops the broker"
                    );
                }
            });
        }
        // With a handler, a write beyond `ulimit -f` fails like any other and ends nothing.
        drop(signal(SignalKind::from_raw(
            rustix::process::Signal::XFSZ.as_raw(),
        ))?);
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }
}
