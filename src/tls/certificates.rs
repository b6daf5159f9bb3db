//! Keeps the stores of every port that speaks TLS up to date, and knows when they expire.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Acceptor;

/// How often the files are read.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Certificates(Mutex<Vec<Arc<Acceptor>>>);

impl Certificates {
    pub fn add(&self, port: &Arc<Acceptor>) {
        port.warn_of_trouble();
        self.0.lock().push(Arc::clone(port));
    }

    /// The name of each TLS listener, or `http`, with the earliest `notAfter` of its chain in
    /// seconds since the Unix epoch.
    pub fn expiries(&self) -> Vec<(String, i64)> {
        let expiry = |port: &Arc<Acceptor>| (port.name.clone(), port.validity().not_after);
        self.0.lock().iter().map(expiry).collect()
    }

    /// A sentence for each port whose certificate is out of date.
    pub fn troubles(&self) -> Vec<String> {
        self.0.lock().iter().filter_map(|it| it.trouble()).collect()
    }

    /// Loads every file again, and says whether there are any.
    pub async fn reload(&self) -> bool {
        self.refresh(true).await
    }

    /// Loads files when they change. Add the ports first: with none it returns.
    pub async fn watch(self: Arc<Self>) {
        while !self.0.lock().is_empty() {
            self.refresh(false).await;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn refresh(&self, even_if_unchanged: bool) -> bool {
        let ports = self.0.lock().clone();
        let refresh = move || {
            let mut has_files = false;
            for port in ports {
                has_files |= port.refresh(even_if_unchanged);
                port.warn_of_trouble();
            }
            has_files
        };
        tokio::task::spawn_blocking(refresh).await.unwrap_or(true)
    }
}
