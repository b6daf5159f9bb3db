//! One connection, and one request on it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::activity::Activity;
use super::api::ApiTraffic;
use super::traffic::Traffic;

/// A client chooses these texts, and may make each 32 KiB long.
const TEXT_BYTES_MAX: usize = 200;

/// What is known of a connection.
#[derive(Clone, Debug)]
pub struct Connection {
    pub listener: Arc<str>,
    pub peer: SocketAddr,
    pub user: Option<Arc<str>>,
    pub client_id: Option<Arc<str>>,
    /// Its name and version.
    pub software: Option<(Arc<str>, Arc<str>)>,
    /// The API of the latest request, and when that came.
    pub last_request: Option<(&'static str, Instant)>,
    pub activity: Activity,
}

/// Lists a connection until it is dropped.
pub struct Client {
    pub(super) traffic: Traffic,
    pub(super) number: u64,
    /// Only the connection's own task and a listing take this lock, so it costs what an atomic does.
    pub(super) connection: Arc<Mutex<Connection>>,
}

impl Client {
    pub fn set_user(&self, user: &str) {
        self.connection.lock().user = Some(cut(user));
    }

    pub fn set_client_id(&self, client_id: &str) {
        self.connection.lock().client_id = Some(cut(client_id));
    }

    /// Old versions of ApiVersions give no name, which changes nothing.
    pub fn set_software(&self, name: &str, version: &str) {
        if !name.is_empty() {
            self.connection.lock().software = Some((cut(name), cut(version)));
        }
    }

    /// Counts a request of `bytes`. `name` is like "Produce".
    pub fn request(&self, api: i16, name: &'static str, bytes: usize) -> Meter {
        let (api, started) = (self.traffic.api(api, name), Instant::now());
        api.requests.add(1);
        api.received_bytes.add(bytes);
        let mut connection = self.connection.lock();
        connection.last_request = Some((name, started));
        let usage = connection.activity.at(started);
        usage.requests += 1;
        usage.received_bytes += bytes as u64;
        Meter {
            api: Arc::clone(api),
            connection: Arc::clone(&self.connection),
            started,
        }
    }

    /// `quota` is "produce", "fetch" or "request". A delay of 0 counts for nothing.
    pub fn throttled(&self, quota: &'static str, ms: i32) {
        if let Ok(ms @ 1..) = u64::try_from(ms) {
            self.traffic.throttled(quota, ms);
            let mut connection = self.connection.lock();
            connection.activity.at(Instant::now()).throttled_ms += ms;
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.traffic.disconnect(self.number);
    }
}

/// Times a request until it is dropped.
pub struct Meter {
    api: Arc<ApiTraffic>,
    connection: Arc<Mutex<Connection>>,
    started: Instant,
}

impl Meter {
    /// For each error code in the answer, other than 0.
    pub fn error(&self, code: i16) {
        self.api.error(code);
        self.connection.lock().activity.at(Instant::now()).errors += 1;
    }

    pub fn sent(&self, bytes: usize) {
        self.api.sent_bytes.add(bytes);
        let mut connection = self.connection.lock();
        connection.activity.at(Instant::now()).sent_bytes += bytes as u64;
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.api.latency.record(self.started.elapsed());
    }
}

fn cut(text: &str) -> Arc<str> {
    if text.len() <= TEXT_BYTES_MAX {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(TEXT_BYTES_MAX)]).into()
}
