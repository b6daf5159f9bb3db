//! One connection's way to its quotas.

use std::sync::Arc;

use parking_lot::Mutex;

use super::account::{Account, Rate};
use super::{Quota, Quotas};

/// Remembers which limits apply, so that a request with none costs one atomic load.
pub struct Throttle {
    quotas: Arc<Quotas>,
    /// The version of the limits that `accounts` were found in. `None` after a change of client.
    version: Option<u64>,
    accounts: [Option<(Rate, Arc<Mutex<Account>>)>; 3],
}

impl Throttle {
    pub fn new(quotas: Arc<Quotas>) -> Self {
        Self {
            quotas,
            version: None,
            accounts: Default::default(),
        }
    }

    /// Notes that the user or the client id has changed.
    pub fn reset(&mut self) {
        (self.version, self.accounts) = Default::default();
    }

    /// Resolves once the limits are no longer those of the last refresh.
    pub async fn outdated(&self) {
        let changed = self.quotas.changed.notified();
        if self.version == Some(self.quotas.version()) {
            changed.await;
        }
    }

    /// Finds the limits again, if they or the client may have changed.
    pub fn refresh(&mut self, user: &str, client_id: &str) {
        let version = Some(self.quotas.version());
        if self.version != version {
            self.version = version;
            self.accounts = Quota::EACH.map(|quota| self.quotas.find(quota, user, client_id));
        }
    }

    pub fn has(&self, quota: Quota) -> bool {
        self.accounts[quota as usize].is_some()
    }

    /// The most that may be used at once, if there is a limit. Each window's worth of debt halves
    /// it, so that the waits stay short however many connections share the account.
    pub fn ration(&self, quota: Quota) -> Option<usize> {
        let (rate, _) = self.accounts[quota as usize].as_ref()?;
        let windows = f64::from(self.charge(quota, 0)) / rate.burst_ms;
        Some((rate.per_ms * rate.burst_ms / windows.exp2()) as usize)
    }

    /// Charges bytes or microseconds, and returns how many milliseconds the client must now wait.
    pub fn charge(&self, quota: Quota, amount: usize) -> i32 {
        let Some((rate, account)) = &self.accounts[quota as usize] else {
            return 0;
        };
        // As in Kafka, one slow request does not shut a client out for long.
        let wait_ms_max = match quota {
            Quota::Request => rate.burst_ms,
            Quota::Produce | Quota::Fetch => i32::MAX.into(),
        };
        let (mut account, now_ms) = (account.lock(), self.quotas.clock.liveness_ms());
        account.charge(amount as f64, *rate, wait_ms_max, now_ms) as i32
    }
}
