//! `clients`: who is connected, and how busy each keeps the broker.

use std::time::Instant;

use super::report::{ClientReport, ClientUsage, Clients};
use super::{InspectError, Inspector};
use crate::auth::acl::{CLUSTER, Operation, ResourceType};
use crate::metrics::{Connection, Usage};

/// Serving a request takes about as long as moving this many bytes.
const BYTES_PER_REQUEST: u64 = 16 * 1024;

impl Inspector {
    /// The `limit` busiest clients. One that spreads its load over many connections counts once.
    pub fn clients(&self, limit: Option<usize>) -> Result<Clients, InspectError> {
        // The right that lists the ACLs, which name users and hosts too.
        if !(self.caller).check(Operation::Describe, ResourceType::Cluster, CLUSTER) {
            return Err(self.denied("Describe on the cluster".to_owned()));
        }
        let limit = limit.map_or(Clients::LIMIT_DEFAULT, |it| it.min(Clients::LIMIT_MAX));
        let mut connections = self.broker.traffic.connections();
        let (now, now_ms) = (Instant::now(), self.now_ms());
        connections.sort_by(|a, b| identity(a).cmp(&identity(b)));
        let clients = connections.chunk_by(|a, b| identity(a) == identity(b));
        let mut clients = Vec::from_iter(clients.map(|client| {
            let load: f64 = client.iter().map(|it| load(it, now)).sum();
            (load, client)
        }));
        clients.sort_by(|a, b| b.0.total_cmp(&a.0));
        let listed = clients.iter().take(limit);
        Ok(Clients {
            broker: self.identity(),
            now_ms,
            connections: connections.len(),
            clients: listed.map(|(_, it)| report(it, now, now_ms)).collect(),
            omitted: clients.len().saturating_sub(limit),
        })
    }
}

fn identity(it: &Connection) -> impl Ord {
    let host = it.peer.ip();
    (&it.user, &it.client_id, host, &it.software, &it.listener)
}

fn load(connection: &Connection, now: Instant) -> f64 {
    connection.activity.rate(now, |it| {
        it.requests * BYTES_PER_REQUEST + it.received_bytes + it.sent_bytes
    })
}

fn report(client: &[Connection], now: Instant, now_ms: i64) -> ClientReport {
    let busiest = (client.iter())
        .max_by(|a, b| load(a, now).total_cmp(&load(b, now)))
        .expect("a client has a connection");
    let date = |at: Instant| now_ms - (now - at).as_millis() as i64;
    let activities = || client.iter().map(|it| &it.activity);
    let last_requests = client.iter().filter_map(|it| it.last_request);
    let software = busiest.software.as_ref();
    ClientReport {
        listener: busiest.listener.to_string(),
        address: busiest.peer.to_string(),
        user: busiest.user.as_deref().map(Into::into),
        client_id: busiest.client_id.as_deref().map(Into::into),
        software_name: software.map(|(name, _)| name.to_string()),
        software_version: software.map(|(_, version)| version.to_string()),
        connections: client.len(),
        connected_ms: date(activities().map(|it| it.since).fold(now, Instant::min)),
        last_request_ms: last_requests.map(|(_, at)| date(at)).max(),
        last_api: busiest.last_request.map(|(api, _)| api.into()),
        per_second: usage(|field| activities().map(|it| it.rate(now, field)).sum()),
        total: usage(|field| activities().map(|it| field(&it.total)).sum()),
    }
}

fn usage<T>(sum: impl Fn(fn(&Usage) -> u64) -> T) -> ClientUsage<T> {
    ClientUsage {
        requests: sum(|it| it.requests),
        errors: sum(|it| it.errors),
        received_bytes: sum(|it| it.received_bytes),
        sent_bytes: sum(|it| it.sent_bytes),
        throttled_ms: sum(|it| it.throttled_ms),
    }
}
