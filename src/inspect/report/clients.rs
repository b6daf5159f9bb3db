//! Who is connected.

use serde::{Deserialize, Serialize};

use super::Identity;

#[derive(Debug, Deserialize)]
pub struct ClientsRequest {
    pub limit: Option<usize>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Clients {
    #[serde(flatten)]
    pub broker: Identity,
    pub now_ms: i64,
    /// All that are open, listed or not.
    pub connections: usize,
    /// Busiest first.
    pub clients: Vec<ClientReport>,
    /// How many less busy ones are left out.
    pub omitted: usize,
}

impl Clients {
    pub const LIMIT_DEFAULT: usize = 100;
    pub const LIMIT_MAX: usize = 10_000;
}

/// The open connections that have one listener, host, user, client id and software.
#[derive(Debug, Deserialize, Serialize)]
pub struct ClientReport {
    pub listener: String,
    /// Of the busiest connection, as is `last_api`.
    pub address: String,
    pub user: Option<String>,
    pub client_id: Option<String>,
    pub software_name: Option<String>,
    pub software_version: Option<String>,
    pub connections: usize,
    /// When the oldest connection was made.
    pub connected_ms: i64,
    pub last_request_ms: Option<i64>,
    pub last_api: Option<String>,
    /// Over the last few seconds.
    pub per_second: ClientUsage<f64>,
    pub total: ClientUsage<u64>,
}

/// Bytes are received and sent by the broker.
#[derive(Debug, Deserialize, Serialize)]
pub struct ClientUsage<T> {
    pub requests: T,
    pub errors: T,
    pub received_bytes: T,
    pub sent_bytes: T,
    pub throttled_ms: T,
}
