//! Listeners and connections: frames in, ordered replies out.
//!
//! Each socket has a task that accepts ([`listener`]), and each connection a task of its own
//! ([`connection`]) that reads [`frames`], hands them to `api`, and sends the [`replies`].

mod admission;
mod advice;
mod bind;
mod buffers;
mod closed;
mod connection;
mod frames;
mod listener;
mod replies;
mod security;
mod socket;
mod timeouts;

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::admission::Admission;
pub use self::bind::BindError;
use self::buffers::BufferPool;
use self::listener::Listener;
use self::security::ListenerSecurity;
use crate::api::{Budget, FetchSessions};
use crate::auth::{LogLimit, Realm};
use crate::broker::Broker;
use crate::config::Config;

/// Where a listener is.
#[derive(Clone, Debug)]
pub struct ListenerAddress {
    pub name: String,
    /// Its first socket, with the port that the system chose if it was asked to.
    pub bound: SocketAddr,
    /// `HOST:PORT`, as a client on this machine is told.
    pub advertised: String,
}

/// All the Kafka listeners of one broker. Dropping it closes them and their connections.
pub struct Server {
    addresses: Vec<ListenerAddress>,
    unserved: Vec<(Arc<Listener>, Vec<TcpListener>)>,
    admission: Arc<Admission>,
    accepting: JoinSet<()>,
    stop: watch::Sender<()>,
}

/// What every connection of a server uses.
struct Shared {
    broker: Arc<Broker>,
    budget: Arc<Budget>,
    fetch_sessions: Arc<FetchSessions>,
    admission: Arc<Admission>,
    buffers: Arc<BufferPool>,
    closed_log: LogLimit,
}

impl Server {
    /// Fails as [`Server::bind`] would on the listeners' key stores and users, but takes no port.
    pub fn check(config: &Config) -> Result<(), BindError> {
        let mut listeners = config.network.listeners.iter();
        listeners
            .try_for_each(|listener| ListenerSecurity::load(listener, &config.security).map(drop))
    }

    /// Takes the ports. Clients that connect wait until [`Server::serve`].
    pub async fn bind(config: &Config) -> Result<Self, BindError> {
        let mut server = Self {
            addresses: Vec::new(),
            unserved: Vec::new(),
            admission: Arc::new(Admission::new(&config.network).await?),
            accepting: JoinSet::new(),
            stop: watch::Sender::new(()),
        };
        for (index, settings) in config.network.listeners.iter().enumerate() {
            let (sockets, bound) = bind::sockets(&settings.bind, config.network.backlog).await?;
            let listener = Listener::new(config, index, bound)?;
            server.addresses.push(listener.address.clone());
            server.unserved.push((Arc::new(listener), sockets));
        }
        Ok(server)
    }

    /// The listeners, in the order of the `listeners` setting.
    pub fn addresses(&self) -> Vec<ListenerAddress> {
        self.addresses.clone()
    }

    /// The users of the listeners on which a password is enough. Ask before [`Server::serve`].
    pub fn password_realms(&self, config: &Config) -> Vec<Arc<Realm>> {
        let listeners = self.unserved.iter().zip(&config.network.listeners);
        let realms = listeners.filter_map(|((listener, _), settings)| {
            let security = config.security.listeners.get(&settings.name)?;
            let needs_certificate =
                settings.protocol.has_tls() && security.client_auth == "required";
            listener.realm().filter(|_| !needs_certificate)
        });
        realms.collect()
    }

    /// Starts to answer clients, in the background.
    pub fn serve(&mut self, broker: Arc<Broker>) {
        let network = &broker.config.network;
        let shared = Arc::new(Shared {
            budget: Arc::new(Budget::new(network.memory_budget_bytes)),
            admission: Arc::clone(&self.admission),
            fetch_sessions: Arc::default(),
            buffers: Arc::default(),
            closed_log: LogLimit::new("closed connections", broker.clock.clone()),
            broker,
        });
        for (listener, sockets) in self.unserved.drain(..) {
            listener.announce(&shared.broker);
            for socket in sockets {
                let (listener, shared) = (Arc::clone(&listener), Arc::clone(&shared));
                self.accepting
                    .spawn(listener.accept(socket, shared, self.stop.subscribe()));
            }
        }
    }

    /// Stops accepting, lets connections send the answers that they owe, and closes them.
    pub async fn shutdown(self) {
        drop(self.stop);
        let mut accepting = self.accepting;
        while accepting.join_next().await.is_some() {}
    }
}
