//! Notices clients that cannot use the address that a listener advertises.
//!
//! A client may bootstrap through any address that reaches us, but does its work at the advertised
//! one. So when a machine came by another address, asked for ours, and then does no work, the
//! setting is the likely cause. A client that only lists topics looks the same, which is why the
//! line is given once and says "if".

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;

use crate::config::HostPort;

/// How long a client has to come back by the advertised address.
const RETURN_TIME: Duration = Duration::from_secs(3);
/// With this many machines at work, the address is fine.
const WORKING_MAX: usize = 256;

/// What one listener has seen of its clients.
pub(super) struct Advice {
    listener: String,
    /// An empty host stands for the address that each connection arrived at.
    advertised: HostPort,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    working: HashSet<IpAddr>,
    is_watching: bool,
    has_advised: bool,
}

/// One connection's part in that.
pub(super) struct Visit {
    /// `None` once there is nothing more to learn from the connection.
    advice: Option<Arc<Advice>>,
    peer: IpAddr,
    local: SocketAddr,
}

impl Advice {
    pub fn new(listener: &str, advertised: HostPort) -> Self {
        Self {
            listener: listener.to_owned(),
            advertised,
            seen: Mutex::default(),
        }
    }

    /// What a client is told whose connection arrived at `local`.
    pub fn advertised_at(&self, local: SocketAddr) -> HostPort {
        let mut advertised = self.advertised.clone();
        if advertised.host.is_empty() {
            advertised.host = local.ip().to_string();
        }
        advertised
    }

    /// Starts to follow a connection from `peer` that arrived at `local`.
    pub fn visit(self: &Arc<Self>, peer: IpAddr, local: SocketAddr) -> Visit {
        let HostPort { host, port } = self.advertised_at(local);
        let is_same_host = match host.eq_ignore_ascii_case("localhost") {
            true => local.ip().is_loopback(),
            false => host.parse() == Ok(local.ip()),
        };
        // Behind a port mapping, a client reaches our own address only by way of another.
        let is_guessed = self.advertised.host.is_empty() && !peer.is_loopback();
        let came_by_advertised = is_same_host && port == local.port() && !is_guessed;
        Visit {
            advice: (!came_by_advertised).then(|| Arc::clone(self)),
            peer,
            local,
        }
    }

    fn watch(self: &Arc<Self>, peer: IpAddr, local: SocketAddr) {
        let mut seen = self.seen.lock();
        if seen.is_watching || seen.has_advised || !seen.is_in_doubt(peer) {
            return;
        }
        seen.is_watching = true;
        let advice = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(RETURN_TIME).await;
            if let Some(advice) = advice.upgrade() {
                advice.conclude(peer, local);
            }
        });
    }

    fn conclude(&self, peer: IpAddr, local: SocketAddr) {
        let mut seen = self.seen.lock();
        seen.is_watching = false;
        seen.has_advised = seen.is_in_doubt(peer);
        if seen.has_advised {
            let (name, advertised) = (&self.listener, self.advertised_at(local));
            tracing::warn!(
                "a client at {peer} reached {local}, was told to use {advertised}, and has not been \
                 seen working since. If it cannot connect, set advertised.listeners \
                 (KAFKA_ADVERTISED_LISTENERS) to {name}://HOST:PORT with an address that it can \
                 reach, or add a listener for its network"
            );
        }
    }
}

impl Seen {
    fn is_in_doubt(&self, peer: IpAddr) -> bool {
        self.working.len() < WORKING_MAX && !self.working.contains(&machine(peer))
    }
}

/// One client may come by both loopback addresses.
fn machine(address: IpAddr) -> IpAddr {
    match address.is_loopback() {
        true => std::net::Ipv4Addr::LOCALHOST.into(),
        false => address,
    }
}

impl Visit {
    /// Notes a request.
    pub fn note(&mut self, api_key: i16) {
        use ApiKey::*;
        let Some(advice) = &self.advice else { return };
        match ApiKey::try_from(api_key) {
            Ok(Metadata) => advice.watch(self.peer, self.local),
            // Clients send these to a bootstrap address too.
            Ok(
                ApiVersions | SaslHandshake | SaslAuthenticate | FindCoordinator | InitProducerId,
            ) => {}
            _ => {
                let mut seen = advice.seen.lock();
                if seen.is_in_doubt(self.peer) {
                    seen.working.insert(machine(self.peer));
                }
                drop(seen);
                self.advice = None;
            }
        }
    }
}
