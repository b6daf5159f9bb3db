//! One listener: what it tells clients, and the loop that accepts them.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::advice::Advice;
use super::closed::Closed;
use super::connection::Connection;
use super::security::ListenerSecurity;
use super::{BindError, ListenerAddress, Shared};
use crate::api::{Context, Endpoint};
use crate::auth::Realm;
use crate::broker::Broker;
use crate::config::{Config, HostPort};

/// How long a stopping server waits for answers that are owed.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);
/// How long to leave clients in the backlog when there is no descriptor for them.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

pub(super) struct Listener {
    pub address: ListenerAddress,
    /// Its place in the `listeners` setting.
    index: usize,
    advice: Arc<Advice>,
    security: ListenerSecurity,
}

impl Listener {
    pub fn new(config: &Config, index: usize, bound: SocketAddr) -> Result<Self, BindError> {
        let settings = &config.network.listeners[index];
        let advertised = HostPort {
            host: settings.advertised_host.clone().unwrap_or_default(),
            port: settings.advertised_port.unwrap_or(bound.port()),
        };
        let security = ListenerSecurity::load(settings, &config.security)?;
        let advice = Advice::new(&settings.name, advertised);
        let from_here = SocketAddr::new(Ipv4Addr::LOCALHOST.into(), bound.port());
        Ok(Self {
            address: ListenerAddress {
                name: settings.name.clone(),
                bound,
                advertised: advice.advertised_at(from_here).to_string(),
            },
            index,
            advice: Arc::new(advice),
            security,
        })
    }

    /// Logs where the listener is, and whether it lets in everyone or no one. From now on the
    /// broker watches its certificate.
    pub fn announce(&self, broker: &Broker) {
        let ListenerAddress {
            name,
            bound,
            advertised,
        } = &self.address;
        tracing::info!("{name} listening on {bound} and advertised as {advertised}");
        if let Some(tls) = &self.security.tls {
            broker.certificates.add(tls);
        }
        if !self.security.is_authenticated && !bound.ip().is_loopback() {
            tracing::warn!(
                "{name} is open beyond this machine without authentication: whoever reaches the \
                 port can read, write and delete every topic"
            );
        }
        let has_no_users = self
            .security
            .realm
            .as_ref()
            .is_some_and(|realm| !realm.has_users());
        if has_no_users && broker.credentials.describe().is_empty() {
            tracing::warn!(
                "{name} needs SASL and has no users: set sasl.users.NAME, or add one with \
                 kafka-configs through another listener"
            );
        }
    }

    pub fn realm(&self) -> Option<Arc<Realm>> {
        self.security.realm.clone()
    }

    fn endpoint(&self, broker: &Broker, local: SocketAddr) -> Endpoint {
        let config = &broker.config;
        let changed = config.readvertised(&broker.catalog.broker_overrides(), &self.address.name);
        let advertised = changed.unwrap_or_else(|| self.advice.advertised_at(local));
        Endpoint {
            name: self.address.name.clone(),
            node_id: config.node.id.into(),
            host: advertised.host.into(),
            port: advertised.port.into(),
            is_encrypted: self.security.is_encrypted(),
            realm: self.realm(),
        }
    }

    /// Accepts on one of the listener's sockets until `stop` closes.
    pub async fn accept(
        self: Arc<Self>,
        socket: TcpListener,
        shared: Arc<Shared>,
        mut stop: watch::Receiver<()>,
    ) {
        let _fatal = shared.broker.store.stop_on_panic("a listener");
        let mut connections = JoinSet::new();
        let mut is_failing = false;
        loop {
            let accepted = tokio::select! {
                biased;
                _ = stop.changed() => break,
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept() => accepted,
            };
            let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
            match accepted {
                Ok((stream, peer)) => {
                    let (listener, shared) = (Arc::clone(&self), Arc::clone(&shared));
                    connections.spawn(listener.serve(stream, peer, shared, stop.clone()));
                }
                Err(error) => {
                    if !was_failing {
                        let name = &self.address.name;
                        tracing::warn!("{name} cannot accept connections for now: {error}");
                    }
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
        drop(socket);
        let all_closed = async { while connections.join_next().await.is_some() {} };
        let _or_cut_short = tokio::time::timeout(SHUTDOWN_GRACE, all_closed).await;
        connections.shutdown().await;
    }

    async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        peer: SocketAddr,
        shared: Arc<Shared>,
        stop: watch::Receiver<()>,
    ) {
        let why = match shared.admission.admit(self.index, peer.ip()) {
            Ok(_seat) => self
                .serve_seated(stream, peer, &shared, stop)
                .await
                .unwrap_or_else(|why| why),
            Err(why) => why,
        };
        if matches!(why, Closed::Tls(_) | Closed::Nameless(_)) {
            shared.broker.traffic.login_failed(&self.address.name);
        }
        why.report(peer, &shared.closed_log);
    }

    async fn serve_seated(
        &self,
        stream: TcpStream,
        peer: SocketAddr,
        shared: &Arc<Shared>,
        stop: watch::Receiver<()>,
    ) -> Result<Closed, Closed> {
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_keepalive(true)?;
        let local = stream.local_addr()?;
        let broker = &shared.broker;
        let login_ms = broker.config.security.authentication_timeout_ms;
        let login_by_ms = broker.clock.liveness_ms().saturating_add(login_ms);
        let login_time = Duration::from_millis(login_ms.unsigned_abs());
        let opened = tokio::time::timeout(login_time, self.security.open(stream)).await;
        let (socket, certified_name) = opened.map_err(|_| Closed::NotAuthenticated)??;

        let endpoint = self.endpoint(broker, local);
        let mut context = Context::new(
            Arc::clone(broker),
            endpoint,
            Arc::clone(&shared.budget),
            Arc::clone(&shared.fetch_sessions),
            peer,
        );
        if let Some(name) = certified_name {
            tracing::debug!("{peer} logged in as {name:?} by its certificate");
            context.set_user(&name);
        }
        let visit = self.advice.visit(peer.ip(), local);
        let mut connection = Connection::new(socket, context, visit, Arc::clone(shared), stop);
        Ok(connection.run(login_by_ms).await)
    }
}
