//! Who is connected, and what all clients together have asked for.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::activity::Activity;
use super::api::{ApiTraffic, Apis};
use super::client::{Client, Connection};
use super::count::Count;

const QUOTAS: [&str; 3] = ["produce", "fetch", "request"];

/// Clones share their counts.
#[derive(Clone, Default)]
pub struct Traffic(Arc<Shared>);

#[derive(Default)]
struct Shared {
    apis: Apis,
    denied: Count,
    /// In the order of [`QUOTAS`]: how many delays, and their sum in milliseconds.
    throttled: [(Count, Count); QUOTAS.len()],
    roster: Mutex<Roster>,
}

#[derive(Default)]
struct Roster {
    listeners: BTreeMap<Arc<str>, ListenerTraffic>,
    connections: BTreeMap<u64, Arc<Mutex<Connection>>>,
    next_number: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ListenerTraffic {
    pub open: u64,
    pub opened: u64,
    pub failed_logins: u64,
}

/// The delays that one kind of quota has imposed.
pub struct Throttling {
    pub quota: &'static str,
    pub requests: u64,
    pub total_ms: u64,
}

impl Traffic {
    pub fn connect(&self, listener: &str, peer: SocketAddr) -> Client {
        let listener = Arc::<str>::from(listener);
        let connection = Arc::new(Mutex::new(Connection {
            listener: Arc::clone(&listener),
            peer,
            user: None,
            client_id: None,
            software: None,
            last_request: None,
            activity: Activity::new(Instant::now()),
        }));
        let mut roster = self.0.roster.lock();
        let counts = roster.listeners.entry(listener).or_default();
        counts.open += 1;
        counts.opened += 1;
        let number = roster.next_number;
        roster.next_number += 1;
        roster.connections.insert(number, Arc::clone(&connection));
        Client {
            traffic: self.clone(),
            number,
            connection,
        }
    }

    pub(super) fn disconnect(&self, number: u64) {
        let roster = &mut *self.0.roster.lock();
        if let Some(connection) = roster.connections.remove(&number)
            && let Some(counts) = roster.listeners.get_mut(&connection.lock().listener)
        {
            counts.open -= 1;
        }
    }

    /// A failed SASL login or TLS handshake, or a wrong token on the listener "http".
    pub fn login_failed(&self, listener: &str) {
        let listeners = &mut self.0.roster.lock().listeners;
        listeners.entry(listener.into()).or_default().failed_logins += 1;
    }

    /// The authorizer refused something.
    pub fn denied(&self) {
        self.0.denied.add(1);
    }

    pub(super) fn api(&self, key: i16, name: &'static str) -> &Arc<ApiTraffic> {
        self.0.apis.get(key, name)
    }

    pub(super) fn throttled(&self, quota: &str, ms: u64) {
        if let Some(index) = QUOTAS.iter().position(|it| *it == quota) {
            let (requests, total_ms) = &self.0.throttled[index];
            requests.add(1);
            total_ms.add(ms as usize);
        }
    }

    /// The APIs that have been used.
    pub fn apis(&self) -> Vec<Arc<ApiTraffic>> {
        self.0.apis.used()
    }

    /// The listeners that have been used.
    pub fn listeners(&self) -> BTreeMap<Arc<str>, ListenerTraffic> {
        self.0.roster.lock().listeners.clone()
    }

    /// The open connections, oldest first.
    pub fn connections(&self) -> Vec<Connection> {
        let open = Vec::from_iter(self.0.roster.lock().connections.values().cloned());
        open.iter().map(|it| it.lock().clone()).collect()
    }

    pub fn denials(&self) -> u64 {
        self.0.denied.get()
    }

    pub fn throttling(&self) -> impl Iterator<Item = Throttling> {
        let quotas = QUOTAS.into_iter().zip(&self.0.throttled);
        quotas.map(|(quota, (requests, total_ms))| Throttling {
            quota,
            requests: requests.get(),
            total_ms: total_ms.get(),
        })
    }
}
