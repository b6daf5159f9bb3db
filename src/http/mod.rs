//! The HTTP port: the commands' routes, the page and the metrics, behind one guard.

mod auth;
mod listener;
mod login;
mod metrics;
mod page;
mod routes;
mod stream;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tracing::{info, warn};

use self::auth::Guard;
use self::listener::{Activity, BoundedListener};
use self::login::Logins;
use crate::auth::Realm;
use crate::broker::Broker;
use crate::config::{Config, HostPort, HttpConfig};
use crate::inspect::Inspector;
use crate::tls::Acceptor;

/// The port that `http.listen` names cannot be had.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address} for http.listen: {cause}; choose another address, or off")]
pub struct HttpError {
    address: HostPort,
    cause: io::Error,
}

/// The running port. Dropping it stops it too.
pub struct HttpServer {
    address: SocketAddr,
    running: watch::Sender<()>,
    task: JoinHandle<io::Result<()>>,
}

impl HttpServer {
    /// `None` if the port is off, or is the default one and taken.
    pub async fn start(
        broker: Arc<Broker>,
        tls: Option<Arc<Acceptor>>,
        mut realms: Vec<Arc<Realm>>,
        kafka_port: u16,
    ) -> Result<Option<Self>, HttpError> {
        let Some((socket, address)) = bind(&broker.config.http).await? else {
            return Ok(None);
        };
        // Without ACLs, a login here would give every user more than its Kafka clients have.
        realms.retain(|_| broker.access.authorizer.is_some());
        let guard = guard_for(&broker.config, address, !realms.is_empty());
        match &tls {
            Some(tls) => {
                info!("https on {address}");
                broker.certificates.add(tls);
            }
            None => info!("http on {address}"),
        }
        if let Some(lockout) = guard.lockout() {
            info!("{lockout}");
        }
        let (running, mut stopped) = watch::channel(());
        let listener = BoundedListener::new(socket, tls, stopped.clone());
        let task = tokio::spawn(async move {
            let gate = routes::Gate {
                guard,
                logins: Logins::new(Arc::clone(&broker), realms),
                inspector: Inspector::new(broker),
            };
            let router = routes::router(gate, kafka_port);
            axum::serve(
                listener,
                router.into_make_service_with_connect_info::<Activity>(),
            )
            .with_graceful_shutdown(async move { while stopped.changed().await.is_ok() {} })
            .await
        });
        Ok(Some(Self {
            address,
            running,
            task,
        }))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns once the port and every connection to it are closed.
    pub async fn shutdown(self) {
        drop(self.running);
        let _nothing_left_to_stop = self.task.await;
    }
}

async fn bind(config: &HttpConfig) -> Result<Option<(TcpListener, SocketAddr)>, HttpError> {
    let Some(address) = &config.listen else {
        return Ok(None);
    };
    let host = if address.host.is_empty() {
        "0.0.0.0"
    } else {
        &address.host
    };
    let bound = TcpListener::bind((host, address.port)).await;
    match bound.and_then(|socket| socket.local_addr().map(|local| (socket, local))) {
        Ok(bound) => Ok(Some(bound)),
        Err(cause) if config.listen_is_default => {
            warn!(
                "the HTTP port {address} is taken or unusable ({cause}), so this broker serves Kafka \
                 without it. Commands such as `lastword erase` may reach ANOTHER broker there: set \
                 http.listen to a free port and pass that as --http"
            );
            Ok(None)
        }
        Err(cause) => Err(HttpError {
            address: address.clone(),
            cause,
        }),
    }
}

fn guard_for(config: &Config, address: SocketAddr, has_users: bool) -> Guard {
    Guard {
        has_users,
        on_loopback: address.ip().to_canonical().is_loopback(),
        kafka_authenticates: config.security.has_authentication(&config.network),
        token: config
            .http
            .token
            .as_ref()
            .map(|token| token.expose().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_taken_port_is_survived_only_if_nobody_chose_it() {
        let holder = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let taken = holder.local_addr().unwrap().to_string();
        let mut config = HttpConfig {
            listen: taken.parse().ok(),
            ..HttpConfig::default()
        };
        assert!(bind(&config).await.unwrap().is_none());

        config.listen_is_default = false;
        assert!(
            bind(&config)
                .await
                .unwrap_err()
                .to_string()
                .contains(&taken)
        );
    }
}
