//! What clients have used of their quotas: a token bucket each, which may go into debt.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;

/// Clients choose their own ids. Beyond this many, the rest share one account.
const ACCOUNTS_MAX: usize = 100_000;
const SWEEP_MS: i64 = 1000;

/// Bytes or microseconds.
#[derive(Clone, Copy)]
pub struct Rate {
    pub per_ms: f64,
    /// How long an idle client saves up for.
    pub burst_ms: f64,
}

#[derive(Default)]
pub struct Account {
    /// What was used and has not yet been earned back, as of `at_ms`.
    used: f64,
    at_ms: i64,
    /// When `used` will be zero, and the account as good as new.
    clear_ms: i64,
}

impl Account {
    /// Returns how long the client must wait to be within its quota again, up to `wait_ms_max`.
    /// Debt beyond that is forgiven.
    pub fn charge(&mut self, amount: f64, rate: Rate, wait_ms_max: f64, now_ms: i64) -> f64 {
        let earned = (now_ms - self.at_ms).max(0) as f64 * rate.per_ms;
        let used = (self.used - earned).max(0.0) + amount;
        let used_ms = (used / rate.per_ms).min(rate.burst_ms + wait_ms_max);
        self.used = used_ms * rate.per_ms;
        self.at_ms = self.at_ms.max(now_ms);
        self.clear_ms = self.at_ms.saturating_add(used_ms as i64);
        (used_ms - rate.burst_ms).max(0.0)
    }
}

/// The accounts that are in use or in debt, under a hash of whose they are.
#[derive(Default)]
pub struct Accounts {
    hasher: RandomState,
    by_owner: HashMap<u64, Arc<Mutex<Account>>>,
    swept_ms: i64,
}

impl Accounts {
    pub fn of(&mut self, owner: impl Hash, now_ms: i64) -> Arc<Mutex<Account>> {
        if now_ms - self.swept_ms >= SWEEP_MS {
            self.swept_ms = now_ms;
            self.by_owner
                .retain(|_, it| Arc::strong_count(it) > 1 || it.lock().clear_ms > now_ms);
        }
        let key = self.hasher.hash_one(owner);
        let has_place = self.by_owner.len() < ACCOUNTS_MAX || self.by_owner.contains_key(&key);
        let key = if has_place { key } else { 0 };
        Arc::clone(self.by_owner.entry(key).or_default())
    }
}
