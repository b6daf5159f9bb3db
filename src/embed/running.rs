//! The broker with its listeners and its HTTP port, started and stopped in the right order.

use std::net::SocketAddr;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

use super::{Error, ErrorKind};
use crate::broker::{Broker, StartError};
use crate::bucket::{self, Client};
use crate::catalog::{CatalogError, check_topic_name};
use crate::clock::Clock;
use crate::config::{Config, Sources};
use crate::fs::Fs;
use crate::http::HttpServer;
use crate::server::{BindError, ListenerAddress, Server};
use crate::tls::Acceptor;

/// Linux's usual ceiling for descriptors, then that of macOS.
const DESCRIPTOR_CEILINGS: [u64; 2] = [1 << 20, 10_240];

/// The configuration, with every check that can be made before a start.
pub(crate) fn checked(sources: Sources) -> Result<Config, Error> {
    let config = sources
        .into_config()
        .map_err(|error| ErrorKind::InvalidSetting.because(error))?;
    for topic in &config.declared_topics {
        check_topic_name(&topic.name).map_err(|error| {
            ErrorKind::InvalidSetting.because(format!("{}: {error}", topic.origin))
        })?;
    }
    Ok(config)
}

/// The threads that a broker runs on: this many workers, or one for each core.
pub(crate) fn runtime(workers: Option<usize>) -> Result<Runtime, Error> {
    raise_descriptor_limit();
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if let Some(workers) = workers {
        builder.worker_threads(workers);
    }
    let runtime = builder.enable_all().thread_name("lastword").build();
    runtime.map_err(|error| ErrorKind::System.because(format!("cannot start threads: {error}")))
}

/// The usual soft limit of 1,024 exists for `select`, which we do not use. The JVM lifts it too.
fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    for ceiling in DESCRIPTOR_CEILINGS {
        let wanted = maximum.map_or(ceiling, |it| it.min(ceiling));
        let raised = Rlimit {
            current: Some(wanted),
            maximum,
        };
        if current.is_none_or(|it| it >= wanted) || setrlimit(Resource::Nofile, raised).is_ok() {
            return;
        }
    }
}

/// A broker that is serving.
pub(crate) struct Running {
    broker: Arc<Broker>,
    server: Server,
    http: Option<HttpServer>,
    /// Reloads key stores and trust stores until it is dropped.
    _watching: JoinSet<()>,
}

impl Running {
    pub async fn start(config: Config, fs: Arc<dyn Fs>, clock: Clock) -> Result<Self, Error> {
        let bucket = config.bucket.url.as_ref().map(bucket::connect).transpose();
        let bucket = bucket.map_err(|error| ErrorKind::InvalidSetting.because(error))?;
        Self::start_on(bucket, config, fs, clock).await
    }

    /// The same on this bucket, wherever the settings say that it is.
    pub async fn start_on(
        bucket: Option<Client>,
        config: Config,
        fs: Arc<dyn Fs>,
        clock: Clock,
    ) -> Result<Self, Error> {
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }
        let https = Acceptor::for_http(&config.http);
        let https = https.map_err(|error| ErrorKind::InvalidSetting.because(error))?;
        // Ports first: one in use must fail the start before the data directory is touched, and a
        // client that comes early then waits in the backlog instead of being refused.
        let server = Server::bind(&config).await.map_err(bind_error)?;
        // A standby must refuse them, so that they go on to the owner.
        let server = Some(server).filter(|_| !config.bucket.stands_by);
        let broker = Broker::start_on(bucket.as_ref(), config, fs, clock)
            .await
            .map_err(start_error)?;
        let serving = Self::serve(Arc::clone(&broker), server, https).await;
        if serving.is_err() {
            broker.shutdown().await;
        }
        serving
    }

    async fn serve(
        broker: Arc<Broker>,
        server: Option<Server>,
        https: Option<Arc<Acceptor>>,
    ) -> Result<Self, Error> {
        let mut server = match server {
            Some(server) => server,
            None => Server::bind(&broker.config).await.map_err(bind_error)?,
        };
        let realms = server.password_realms(&broker.config);
        let kafka_port = server.addresses()[0].bound.port();
        let http = HttpServer::start(Arc::clone(&broker), https, realms, kafka_port).await;
        let http = http.map_err(|error| ErrorKind::Listen.because(error))?;
        server.serve(Arc::clone(&broker));
        let mut watching = JoinSet::new();
        watching.spawn(Arc::clone(&broker.certificates).watch());
        Ok(Self {
            broker,
            server,
            http,
            _watching: watching,
        })
    }

    pub fn broker(&self) -> &Arc<Broker> {
        &self.broker
    }

    pub fn listeners(&self) -> Vec<ListenerAddress> {
        self.server.addresses()
    }

    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref().map(HttpServer::address)
    }

    /// Resolves if the disk or the broker's own state can no longer be trusted. Nothing more should then be written.
    pub async fn failed(&self) -> Error {
        ErrorKind::Stopped.because(self.broker.store.failed().await)
    }

    /// Fails if the broker has failed, before or while it stopped.
    pub async fn shutdown(self) -> Result<(), Error> {
        let stop_http = async {
            if let Some(http) = self.http {
                http.shutdown().await;
            }
        };
        tokio::join!(stop_http, self.server.shutdown());
        self.broker.shutdown().await;
        self.broker
            .store
            .failure()
            .map_or(Ok(()), |cause| Err(ErrorKind::Stopped.because(cause)))
    }
}

fn bind_error(error: BindError) -> Error {
    match error {
        BindError::InUse { .. } | BindError::Socket { .. } => ErrorKind::Listen.because(error),
        BindError::Security { .. } | BindError::Host { .. } => {
            ErrorKind::InvalidSetting.because(error)
        }
    }
}

fn start_error(error: StartError) -> Error {
    match &error {
        StartError::Catalog(CatalogError::Declared { cause, .. })
            if !matches!(**cause, CatalogError::Storage(_)) =>
        {
            ErrorKind::InvalidSetting.because(error)
        }
        _ => ErrorKind::Storage.because(error),
    }
}
