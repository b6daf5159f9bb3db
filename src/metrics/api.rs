//! The requests of each Kafka API, from all clients together.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::count::Count;
use super::latency::Latency;

/// More than Kafka has API keys. The last slot takes any key outside the others.
const SLOTS: usize = 128;

#[derive(Default)]
pub struct ApiTraffic {
    pub name: &'static str,
    pub requests: Count,
    pub received_bytes: Count,
    pub sent_bytes: Count,
    pub latency: Latency,
    errors: Mutex<BTreeMap<i16, u64>>,
}

impl ApiTraffic {
    pub(super) fn error(&self, code: i16) {
        *self.errors.lock().entry(code).or_default() += 1;
    }

    /// How often each error code has been sent.
    pub fn errors(&self) -> BTreeMap<i16, u64> {
        self.errors.lock().clone()
    }
}

/// By API key. An API takes memory only once it is used.
pub(super) struct Apis([OnceLock<Arc<ApiTraffic>>; SLOTS]);

impl Default for Apis {
    fn default() -> Self {
        Self([const { OnceLock::new() }; SLOTS])
    }
}

impl Apis {
    pub fn get(&self, key: i16, name: &'static str) -> &Arc<ApiTraffic> {
        let (slot, name) = match usize::try_from(key) {
            Ok(slot) if slot < SLOTS - 1 => (slot, name),
            _ => (SLOTS - 1, "Other"),
        };
        self.0[slot].get_or_init(|| {
            Arc::new(ApiTraffic {
                name,
                ..ApiTraffic::default()
            })
        })
    }

    pub fn used(&self) -> Vec<Arc<ApiTraffic>> {
        self.0.iter().filter_map(OnceLock::get).cloned().collect()
    }
}
