//! A broker on threads of its own, and the handle through which a program drives it.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Builder, Error, ErrorKind, Running, runtime};
use crate::clock::Clock;
use crate::config::Config;
use crate::fs::Fs;
use crate::store::Obstacle;

/// Enough to keep requests flowing, and few enough for a hundred brokers in one process.
const WORKERS: usize = 2;

/// A broker inside this process. Dropping it stops it, and removes its temporary directory.
///
/// It runs on threads of its own, so it works the same from plain and from async code, under any
/// runtime. Its methods block the calling thread until they are done.
#[derive(Debug)]
pub struct Broker {
    addresses: Addresses,
    data_dir: PathBuf,
    /// Why it stopped by itself.
    failure: Arc<OnceLock<Error>>,
    /// `None` once it has been stopped.
    supervisor: Option<Supervisor>,
    _temporary: Option<TempDir>,
}

#[derive(Debug)]
struct Addresses {
    bound: SocketAddr,
    advertised: String,
    http: Option<SocketAddr>,
}

/// The thread that owns the runtime. It stops the broker when `orders` is dropped.
#[derive(Debug)]
struct Supervisor {
    orders: UnboundedSender<(Order, Reply)>,
    thread: JoinHandle<Result<(), Error>>,
}

enum Order {
    Compact(String),
    AdvanceClock(Duration),
}

type Reply = mpsc::Sender<Result<(), Error>>;

impl Broker {
    /// Starts a broker on a free port, with a temporary directory and the default settings.
    ///
    /// # Errors
    /// If the system has no port, directory or thread to give.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    /// Begins a broker with settings or topics of your choice.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// What to give clients as `bootstrap.servers`: the address that the first listener advertises.
    pub fn bootstrap_servers(&self) -> &str {
        &self.addresses.advertised
    }

    /// The address that the first listener is bound to.
    pub fn address(&self) -> SocketAddr {
        self.addresses.bound
    }

    /// The address of the HTTP port, if `http.listen` was set.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.addresses.http
    }

    /// The directory that holds the broker's data.
    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// Compacts every partition of a topic, its newest records included, and returns when that is
    /// done. Tombstones stay for their `delete.retention.ms`: see [`Broker::advance_clock`].
    ///
    /// # Errors
    /// If the topic does not exist or is not compacted, its cleaning is off, or a pass fails.
    /// Records that `min.compaction.lag.ms` or an open transaction protects stay, with no error.
    pub fn compact(&self, topic: &str) -> Result<(), Error> {
        self.order(Order::Compact(topic.to_owned()))
    }

    /// Moves the broker's clock forward, and returns when all the compaction and retention that
    /// this makes due are done. Sessions and timeouts keep real time, so no client is evicted.
    ///
    /// # Errors
    /// If the broker has stopped.
    pub fn advance_clock(&self, by: Duration) -> Result<(), Error> {
        self.order(Order::AdvanceClock(by))
    }

    /// Stops the broker, as dropping it does, and says whether all was well.
    ///
    /// # Errors
    /// If the broker had already stopped by itself, because of a failed sync or a panic.
    pub fn shutdown(mut self) -> Result<(), Error> {
        self.supervisor.take().map_or(Ok(()), Supervisor::stop)
    }

    pub(super) fn spawn(
        config: Config,
        fs: Arc<dyn Fs>,
        temporary: Option<TempDir>,
    ) -> Result<Self, Error> {
        let data_dir = config.storage.data_dir.clone();
        let (orders, inbox) = unbounded_channel();
        let (ready, addresses) = mpsc::channel();
        let failure = Arc::<OnceLock<Error>>::default();
        let supervision = supervise(config, fs, ready, inbox, failure.clone());
        // A runtime can be neither run nor dropped inside another, and the caller may be in one.
        let thread = thread::Builder::new()
            .name("lastword".to_owned())
            .spawn(move || runtime(Some(WORKERS))?.block_on(supervision))
            .map_err(|error| {
                ErrorKind::System.because(format!("cannot start a thread: {error}"))
            })?;
        let supervisor = Supervisor { orders, thread };
        match addresses.recv() {
            Ok(addresses) => Ok(Self {
                addresses,
                data_dir,
                failure,
                supervisor: Some(supervisor),
                _temporary: temporary,
            }),
            Err(_) => supervisor.stop().and(Err(stopped())),
        }
    }

    fn order(&self, order: Order) -> Result<(), Error> {
        let (reply, outcome) = mpsc::channel();
        let stopped = || self.failure.get().cloned().unwrap_or_else(stopped);
        let supervisor = self.supervisor.as_ref().ok_or_else(stopped)?;
        supervisor
            .orders
            .send((order, reply))
            .map_err(|_| stopped())?;
        outcome.recv().map_err(|_| stopped())?
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.supervisor.take().map(Supervisor::stop) {
            tracing::error!("{error}");
        }
    }
}

impl Supervisor {
    fn stop(self) -> Result<(), Error> {
        drop(self.orders);
        self.thread
            .join()
            .unwrap_or_else(|_| Err(ErrorKind::Stopped.because("the broker panicked")))
    }
}

fn stopped() -> Error {
    ErrorKind::Stopped.because("the broker has stopped")
}

async fn supervise(
    config: Config,
    fs: Arc<dyn Fs>,
    ready: mpsc::Sender<Addresses>,
    mut inbox: UnboundedReceiver<(Order, Reply)>,
    failure: Arc<OnceLock<Error>>,
) -> Result<(), Error> {
    let running = Running::start(config, fs, Clock::system()).await?;
    let first = running.listeners().swap_remove(0);
    let addresses = Addresses {
        bound: first.bound,
        advertised: first.advertised,
        http: running.http_address(),
    };
    // A send fails only if the caller is gone, and then the inbox closes too.
    let _ = ready.send(addresses);
    // A caller that finds its answer dropped reads the failure, so this outlives the setting of it.
    let mut waiting = None;
    let obey = async {
        while let Some((order, reply)) = inbox.recv().await {
            waiting = Some(reply);
            // A task of its own, so that a panic in it leaves this one to stop the broker.
            let outcome = tokio::spawn(carry_out(running.broker().clone(), order)).await;
            if let (Ok(outcome), None) = (outcome, running.broker().store.failure()) {
                let _ = waiting.take().map(|reply| reply.send(outcome));
            }
        }
    };
    tokio::select! {
        () = obey => {}
        error = running.failed() => {
            tracing::error!("the broker stops: {error}");
            failure.get_or_init(|| error);
        }
    }
    running.shutdown().await
}

async fn carry_out(broker: Arc<crate::broker::Broker>, order: Order) -> Result<(), Error> {
    let _fatal = broker.store.stop_on_panic("work for the embedding program");
    match order {
        Order::Compact(name) => {
            let topic = broker.catalog.topic(&name).ok_or_else(|| {
                ErrorKind::UnknownTopic.because(format!("there is no topic {name:?}"))
            })?;
            if !topic.config.compact {
                return Err(ErrorKind::NotCompacted.because(format!(
                    "the cleanup.policy of the topic {name:?} lacks compact"
                )));
            }
            for partition in &topic.partitions {
                let pass = partition
                    .compact_now()
                    .await
                    .map_err(|error| ErrorKind::Storage.because(error))?;
                if let Some(Obstacle::CleanerOff | Obstacle::Paused) = pass.obstacle {
                    return Err(ErrorKind::CleaningOff.because(format!(
                        "the topic {name:?} is not cleaned: see log.cleaner.enable, log.cleaner.threads and cleanup.paused"
                    )));
                }
            }
        }
        Order::AdvanceClock(by) => broker.advance_clock(by).await,
    }
    Ok(())
}
